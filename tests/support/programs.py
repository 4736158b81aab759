"""Finds the servers that tests run, and installs those that are missing."""

import fcntl
import glob
import os
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_INSTALLED_BY_US = Path(tempfile.gettempdir(), f"tokenbook-programs-{os.getuid()}")


def _find(program):
    places = [
        *filter(None, [shutil.which(program)]),
        *glob.glob(f"/usr/lib/postgresql/*/bin/{program}"),
        *glob.glob(f"/usr/sbin/{program}"),
        *glob.glob(f"/opt/homebrew/opt/postgresql*/bin/{program}"),
        *glob.glob(f"{_INSTALLED_BY_US}/*/*bin/{program}"),
        *glob.glob(f"{_INSTALLED_BY_US}/*/usr/sbin/{program}"),
    ]
    return Path(places[0]).resolve() if places else None


def _install(package):
    place = str(_INSTALLED_BY_US / package)
    if os.geteuid() == 0 and shutil.which("apt-get"):
        apt = ["apt-get", "-o", "DPkg::Lock::Timeout=600"]
        # The update fails while another test's set-up runs one, and then the lists are fresh anyway.
        subprocess.run([*apt, "update"], check=False)
        if package == "nginx":  # Only unpacked: installing would start one on port 80 of every network.
            os.makedirs(place, exist_ok=True)
            subprocess.run([*apt, "download", package], check=True, cwd=place)
            subprocess.run(["dpkg", "-x", *glob.glob(f"{place}/*.deb"), place], check=True)
            return
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run([*apt, "install", "-y", package], check=True, env=quiet)
    elif conda := shutil.which("micromamba") or shutil.which("conda"):
        subprocess.run([conda, "create", "-y", "-p", place, "-c", "conda-forge", package], check=True)
    elif shutil.which("brew"):
        subprocess.run(["brew", "install", package], check=True)


@cache
def installed(package, program):
    """The program's path. Parallel test workers take turns, so one installs."""
    with open(f"{_INSTALLED_BY_US}.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not _find(program):
            _install(package)
    if path := _find(program):
        return path
    raise RuntimeError(f"{package} is missing and could not be installed. Install it, or micromamba.")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
