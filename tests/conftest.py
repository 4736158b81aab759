import sys

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cli import Cli  # noqa: E402
from tests.support.isolation import isolated_home  # noqa: E402

pytest_plugins = ["tests.support.windows"] if sys.platform == "win32" else []


@pytest.fixture
def home(tmp_path):
    """An empty home folder, which is HOME for this test. The time zone is UTC."""
    with isolated_home(tmp_path) as home:
        yield home


@pytest.fixture
def cli(home):
    return Cli()
