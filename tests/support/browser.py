"""Real headless Chromium and Firefox, for tests and benchmarks. What is missing is installed."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_CHROMIUM = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FIREFOX = ("firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox")
_OURS = Path(tempfile.gettempdir(), f"tokenbook-browsers-{os.getuid()}")
# Without these it contacts its maker at every start.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _from_apt(package):
    if not (shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo"))):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"]
    # The update fails while another test's set-up runs one, and then the lists are fresh anyway.
    subprocess.run([*apt, "update"], check=False)
    subprocess.run([*apt, "install", "-y", package], check=True)


def _from_conda(package):
    if conda := shutil.which("micromamba") or shutil.which("conda"):
        subprocess.run([conda, "create", "-y", "-p", _OURS, "-c", "conda-forge", package], check=True)


def _program(names, install):
    """The first name is also the package's. Parallel test workers take turns, so one installs."""

    def find():
        return next(filter(None, map(shutil.which, (*names, _OURS / "bin" / names[0]))), None)

    with open(f"{_OURS}.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not find():
            install(names[0])
    if path := find():
        return str(path)
    raise RuntimeError(f"{names[0]} is missing and could not be installed. Put it on PATH.")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_program(_CHROMIUM, _from_apt), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def firefox(downloads):
    """Through Selenium, since Playwright drives only a build of its own. Debian has no geckodriver."""
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = _program(_FIREFOX, _from_apt)
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    service = webdriver.FirefoxService(_program(["geckodriver"], _from_conda))
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1280, 900)
        yield driver
