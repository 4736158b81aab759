import os
import time

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Cli  # noqa: E402
from tests.support.logs import Home  # noqa: E402

# Every other variable is removed, so that no agent's or user's setting reaches a test.
_KEPT = ("PATH", "SYSTEMROOT", "TMP", "TEMP", "LD_", "PYTEST_", "PYTHON", "COV", "PLAYWRIGHT_", "TEST_")


@pytest.fixture
def home(tmp_path):
    """An empty home folder, which is HOME for this test. The time zone is UTC."""
    path = tmp_path / "home"
    path.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if not name.startswith(_KEPT)]:
            patch.delenv(name)
        home = Home(path, patch)
        home.env(HOME=path, USERPROFILE=path, XDG_DATA_HOME=path / ".local" / "share", TZ="UTC")
        yield home
    if hasattr(time, "tzset"):
        time.tzset()


@pytest.fixture
def cli(home):
    return Cli()
