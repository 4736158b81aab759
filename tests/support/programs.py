"""Finds the servers and browsers that tests run, and installs those that are missing."""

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
_NOT_IN_DEBIAN = ("geckodriver",)
# A test may have emptied the environment by the time that it needs a program.
_ENVIRONMENT = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/sbin",
    "/opt/homebrew/opt/postgresql*/bin",
    f"{_INSTALLED_BY_US}/*/*bin",
    f"{_INSTALLED_BY_US}/*/usr/sbin",
)


def _find(*programs):
    path = os.pathsep.join([_ENVIRONMENT["PATH"], *(at for folder in _FOLDERS for at in glob.glob(folder))])
    return next(filter(None, (shutil.which(program, path=path) for program in programs)), None)


def _run(*command, check=True, **options):
    subprocess.run(command, check=check, env=_ENVIRONMENT, **options)


def _install(package):
    place, is_root = str(_INSTALLED_BY_US / package), os.geteuid() == 0
    if _find("apt-get") and (is_root or _find("sudo")) and package not in _NOT_IN_DEBIAN:
        as_root = [] if is_root else ["sudo", "--non-interactive", "env", "DEBIAN_FRONTEND=noninteractive"]
        apt = [*as_root, "apt-get", "-o", "DPkg::Lock::Timeout=600"]
        _run(*apt, "update", check=False)  # It fails while another runs, and then the lists are fresh anyway.
        if package == "nginx":  # Only unpacked: installing would start one on port 80 of every network.
            os.makedirs(place, exist_ok=True)
            _run("apt-get", "download", package, cwd=place)
            _run("dpkg", "-x", *glob.glob(f"{place}/*.deb"), place)
        else:
            _run(*apt, "install", "-y", package)
    elif conda := _find("micromamba", "conda"):
        _run(conda, "create", "-y", "-p", place, "-c", "conda-forge", package)
    elif _find("brew"):
        _run("brew", "install", package)


@cache
def installed(package, *programs):
    """The path of the first of these that is there. Parallel test workers take turns, so one installs."""
    with open(f"{_INSTALLED_BY_US}.lock", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not _find(*programs):
            _install(package)
    if path := _find(*programs):
        return Path(path)
    raise RuntimeError(f"{package} is missing and could not be installed. Install it, or micromamba.")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
