"""A home folder that nothing outside it affects."""

import os
import shlex
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support.logs import Home

# Every other variable is removed, so that no agent's or user's setting reaches a test.
_KEPT = ("PATH", "SYSTEMROOT", "TMP", "TEMP", "LD_", "PYTEST_", "PYTHON", "COV", "PLAYWRIGHT_", "TEST_")
_NO_BROWSER = f"{shlex.quote(sys.executable)} -c pass %s"  # Windows and macOS would open their own.


@contextmanager
def isolated_home(folder):
    path = folder / "home"
    path.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if not name.startswith(_KEPT)]:
            patch.delenv(name)
        home = Home(path, patch)
        home.env(HOME=path, USERPROFILE=path, XDG_DATA_HOME=path / ".local" / "share", TZ="UTC")
        home.env(BROWSER=_NO_BROWSER)
        yield home
    if hasattr(time, "tzset"):
        time.tzset()
