"""Databases of a newer version, and upgrades that fail. Older ones are in tests/released."""

from contextlib import closing
from pathlib import Path

import pytest

from tests.capture.helpers import on_both, record
from tokenbook import Recorder, ReservationError
from tokenbook.capture.stores import schema

NEWER = f"newer tokenbook (schema 99; this one reads up to {schema.VERSION}). It has not been changed."


def make_newer(stored):
    with closing(stored.connect()) as connection:
        connection.execute("DROP VIEW tokenbook_capture_version")
        connection.execute("CREATE VIEW tokenbook_capture_version AS SELECT 99 AS version")


@on_both
def test_a_newer_database_is_refused_by_recorders_and_reports(stored, cli):
    with Recorder() as recorder:
        record(recorder, {"output": 4})
    make_newer(stored)
    contents = stored.rows if stored.is_postgres else Path(stored.location).read_bytes
    before = contents()

    with pytest.raises(ReservationError) as refusal:
        Recorder()
    assert NEWER in str(refusal.value)
    assert NEWER in " ".join(cli.run("calls", status=1).err.split())
    assert NEWER in " ".join(cli.json("monthly", status=None)["incomplete"])
    assert contents() == before


@on_both
def test_an_open_recorder_sends_no_call_once_the_database_is_newer(recorder, stored):
    sent = []
    record(recorder)
    make_newer(stored)
    for _ in range(2):
        with pytest.raises(ReservationError, match="newer tokenbook"):
            recorder.capture(lambda: sent.append(1))
    assert (sent, stored.column("state")) == ([], ["succeeded"])


@on_both
def test_a_call_under_way_gets_its_response_and_stays_pending(recorder, stored, caplog):
    assert recorder.capture(lambda: make_newer(stored) or "reply") == "reply"
    assert stored.only()["state"] == "pending"
    assert NEWER in caplog.text


@on_both
def test_an_upgrade_that_fails_leaves_nothing_behind(stored, monkeypatch):
    broken = dict.fromkeys(("sqlite", "postgres"), ("SELECT * FROM absent",))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, broken))
        with pytest.raises(ReservationError, match="absent"):
            Recorder()
    with pytest.raises(Exception, match="tokenbook_calls"):
        stored.rows()
    record(Recorder())
    assert stored.only()["state"] == "succeeded"
