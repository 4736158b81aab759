import time

import pytest

from tests.support.clock import on_the_day


@pytest.fixture
def set_clock(monkeypatch):
    """Stops the clock at a time given as to `on_the_day`."""
    return lambda *when: monkeypatch.setattr(time, "time", on_the_day(*when).timestamp)
