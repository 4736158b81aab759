"""Ledgers, bundles and teams' databases know a request by its key, so today's readers must give the same.

keys.csv holds what the first release read from each made-up home: see scripts/make_released_fixtures.py.
"""

import csv
import json
from pathlib import Path

import pytest

from tests.support.samples import copy_logs

HERE = Path(__file__).parent
PINNED = list(csv.DictReader((HERE / "keys.csv").read_text().splitlines()))

# The ids in keys.csv that a reader no longer gives, on purpose, each with the reason. Stored requests
# still have them: test that those count once when their logs are read again, as test_ledger.py does.
SUPERSEDED = {
    **dict.fromkeys(["ff5a98063d740817", "1a88c6e20883fee5"], "Two Hermes sessions can have one id"),
    **dict.fromkeys(
        ["5d433d4b4fc42b23", "fe14396b8e835942", "8d4dc8ee2ebc79dc"],
        "Kilo Code forks a task under another id",
    ),
}


@pytest.mark.parametrize("folder", sorted({request["home"] for request in PINNED}))
def test_readers_give_the_released_keys(folder, home, cli):
    pinned = {request["id"]: request["time"] for request in PINNED if request["home"] == folder}
    copy_logs(HERE.parent / folder, home)

    today = map(json.loads, cli.run("events", "--all").out.splitlines())

    assert {request["id"]: request["time"] for request in today if request["id"] in pinned} == {
        id: time for id, time in pinned.items() if id not in SUPERSEDED
    }
