"""Real headless Chromium, for tests and benchmarks. It is installed if it is missing."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Without these it contacts its maker at every start.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _find():
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def _install():
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"]
    # The update fails while another test's set-up runs one, and then the lists are fresh anyway.
    subprocess.run([*apt, "update"], check=False)
    subprocess.run([*apt, "install", "-y", "chromium"], check=True)


def program():
    """Parallel test workers take turns, so one installs."""
    with Path(tempfile.gettempdir(), f"tokenbook-chromium-{os.getuid()}.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not _find() and shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
            _install()
    if path := _find():
        return path
    raise RuntimeError("Chromium is missing and could not be installed. Put `chromium` on PATH.")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()
