"""File modes that hold for root too."""

import ctypes
import os
import sys
from contextlib import contextmanager

_LINUX_CAPABILITY_VERSION_3 = 0x20080522
_DAC_OVERRIDE_AND_READ_SEARCH = 0b110


def is_private(path):
    """Windows has no modes: there a file has the rights of its folder."""
    return sys.platform == "win32" or path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600)


@contextmanager
def mode(path, bits):
    """Sets a mode for a while. Root's thread gives up its right to ignore modes for as long."""
    before = path.stat().st_mode
    path.chmod(bits)
    try:
        with _as_anyone():
            yield
    finally:
        path.chmod(before)


@contextmanager
def _as_anyone():
    if os.geteuid():
        yield
        return
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(_LINUX_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~_DAC_OVERRIDE_AND_READ_SEARCH
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        assert libc.capset(header, sets) == 0
