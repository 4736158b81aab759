"""Processes that are killed or forked, and databases that go away."""

import json
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.capture.helpers import on_both, on_postgres, record
from tests.capture.provider import body
from tests.support.permissions import is_private
from tests.support.postgres import PASSWORD
from tokenbook import Recorder, ReservationError
from tokenbook.capture import writer

LOAD = """
import sys, threading, httpx2, tokenbook
client = tokenbook.Recorder(timeout=60).instrument(httpx2.Client(base_url=sys.argv[1]))
def work(thread):
    for number in range(2000):
        client.post("/v1/chat/completions", json={"model": f"m-{sys.argv[2]}-{thread}-{number}"})
for thread in range(16):
    threading.Thread(target=work, args=(thread,)).start()
"""
FORK = """
import os, threading, tokenbook
recorder = tokenbook.Recorder(timeout=60)
def calls(model):
    for _ in range(30):
        recorder.capture(lambda: None, model=model)
busy = threading.Thread(target=calls, args=("parent",))
busy.start()
parent_is_gone, parent = os.pipe()
for _ in range(3):
    if not os.fork():
        os.close(parent)
        calls("early")
        os.read(parent_is_gone, 1)
        calls("late")
        os._exit(0)
busy.join()
calls("parent")
"""


def python(script, *arguments, **options):
    return subprocess.Popen([sys.executable, "-W", "ignore", "-c", script, *arguments], **options)


@on_both
def test_sigkill_under_load_leaves_no_received_request_without_a_row(stored, provider):
    provider.usual = lambda _: body({"usage": {"prompt_tokens": 3, "completion_tokens": 1}})
    for round in range(3):
        target, deadline = len(provider.requests) + 100, time.monotonic() + 60
        with python(LOAD, provider.url, str(round)) as process:
            while len(provider.requests) < target and time.monotonic() < deadline:
                time.sleep(0.005)
            process.kill()

    received = {json.loads(request.body)["model"] for request in provider.requests if request.body}
    assert len(received) >= 250
    assert received <= set(stored.column("model"))
    states, totals = Counter(stored.column("state")), Recorder().report()["totals"]
    assert (totals["pending"], totals["output"]) == (states["pending"], states["succeeded"])


@on_both
def test_many_processes_can_start_at_once(stored):
    script = "from tokenbook import Recorder; print(flush=True); input(); Recorder(timeout=60).capture(int)"
    processes = [python(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda process: process.communicate(b"\n"), processes))
    assert [process.returncode for process in processes] == [0] * 8
    assert stored.column("state") == ["succeeded"] * 8


@on_both
def test_forked_children_record_beside_their_parent_and_after_it(stored):
    with python(FORK, stdout=subprocess.PIPE) as process:
        process.communicate(timeout=120)  # The pipe closes when the last child ends.
    outcomes = Counter((row["model"], row["state"]) for row in stored.rows())
    assert outcomes == {("parent", "succeeded"): 60, ("early", "succeeded"): 90, ("late", "succeeded"): 90}


@on_postgres
@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_an_outage_refuses_calls_within_the_bound_and_then_recovers(location, stored, postgres, outage):
    recorder, sent = Recorder(location, timeout=2), []
    record(recorder)

    def refused(_):
        began = time.monotonic()
        with pytest.raises(ReservationError) as refusal:
            recorder.capture(lambda: sent.append(1))
        assert PASSWORD not in str(refusal.value)
        return time.monotonic() - began

    with getattr(postgres, outage)(), ThreadPoolExecutor(9) as pool:
        opening = pool.submit(Recorder, location, timeout=2)
        assert max(pool.map(refused, range(8))) < 4
        assert isinstance(opening.exception(), ReservationError)
    record(recorder, model="after")
    assert not sent
    assert [row["model"] for row in stored.rows() if row["state"] == "succeeded"] == ["gpt-5", "after"]


@on_postgres
def test_a_restart_costs_no_call_whether_it_comes_before_or_during_one(recorder, stored, postgres):
    postgres.restart()
    recorder.capture(postgres.restart, metrics=lambda _: {"output": 4})
    assert stored.only()["metrics"] == [{"output": 4}]


@on_postgres
def test_endings_of_an_outage_are_written_when_it_is_over_up_to_a_limit(
    recorder, stored, postgres, monkeypatch, caplog
):
    assert writer.MAX_OWED == 10_000
    monkeypatch.setattr(writer, "MAX_OWED", 8)
    sending = threading.Barrier(9, action=postgres.stop)
    try:
        with ThreadPoolExecutor(9) as pool:
            for _ in range(9):
                pool.submit(recorder.capture, sending.wait, metrics=lambda _: {"output": 5})
        with pytest.raises(ReservationError):
            record(recorder)
    finally:
        postgres.start()

    deadline = time.monotonic() + 20  # No further call prompts it.
    while stored.column("state").count("pending") > 1 and time.monotonic() < deadline:
        time.sleep(0.02)
    assert Counter(stored.column("state")) == {"succeeded": 8, "pending": 1}
    assert recorder.report()["totals"]["output"] == 40
    assert "1 calls stay pending for good" in caplog.text


def add_trigger(stored, when, on_sqlite, on_postgres):
    """For the rows of the model `bad`."""
    trigger = f"CREATE TRIGGER meddle {when} ON tokenbook_calls FOR EACH ROW WHEN (new.model = 'bad')"
    sql = f"{trigger} BEGIN {on_sqlite}; END"
    if stored.is_postgres:
        function = (
            f"CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {on_postgres}; END $$"
        )
        sql = f"{function}; {trigger} EXECUTE FUNCTION meddle()"
    with closing(stored.connect()) as connection:
        connection.execute(sql)


@on_both
@pytest.mark.parametrize("when", ["BEFORE", "AFTER"])
def test_a_call_whose_row_is_discarded_is_refused_and_no_other(recorder, stored, when):
    delete, sent = "DELETE FROM tokenbook_calls WHERE id = new.id", []
    on_sqlite = "SELECT RAISE(IGNORE)" if when == "BEFORE" else delete
    add_trigger(stored, f"{when} INSERT", on_sqlite, f"{delete}; RETURN NULL")
    with ThreadPoolExecutor(16) as pool:
        calls = [
            pool.submit(recorder.capture, lambda model=model: sent.append(model), model=model)
            for model in ["good", "bad"] * 20
        ]
    assert sent == stored.column("model") == ["good"] * 20
    for call in calls[1::2]:
        with pytest.raises(ReservationError, match="discarded"):
            call.result()


@on_both
def test_an_ending_that_can_never_be_written_holds_up_nothing_else(location, stored, monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0.02)
    recorder, lock = Recorder(location, timeout=1), stored.locked()
    add_trigger(stored, "BEFORE UPDATE", "SELECT RAISE(ABORT, 'no')", "RAISE 'no'")
    record(recorder, model="bad")
    recorder.capture(lambda: (lock.__enter__(), None), model="held")
    recorder.close()
    lock.__exit__(None, None, None)

    deadline = time.monotonic() + 20
    while stored.column("state")[1] == "pending" and time.monotonic() < deadline:
        time.sleep(0.02)
    record(recorder)
    assert stored.column("state") == ["pending", "succeeded", "succeeded"]


def test_a_first_open_waits_for_another_that_took_no_flock(location, stored):
    Path(location).parent.mkdir()
    with ThreadPoolExecutor(1) as pool:
        with stored.locked():  # As the other has it while it switches the new file to WAL.
            opening = pool.submit(Recorder, location, timeout=60)
            time.sleep(0.3)
        record(opening.result())
    assert stored.only()["state"] == "succeeded"


@on_postgres
def test_commits_are_synchronous_whatever_the_url_says(location):
    from tokenbook.capture.stores.postgres_connection import connect

    with connect(f"{location}?options=-csynchronous_commit%3Doff") as connection:
        assert connection.rows("SHOW synchronous_commit") == [("on",)]


@on_postgres
def test_a_stricter_default_isolation_refuses_no_call(location):
    url = f"{location}?options=-cdefault_transaction_isolation%3Dserializable"

    def calls(_):
        with Recorder(url, timeout=30) as recorder:
            for _ in range(25):
                record(recorder, {"output": 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(calls, range(4)))
    assert Recorder(url).report()["totals"]["succeeded"] == 100


@on_postgres
def test_text_reaches_the_server_as_text_whatever_its_size(location):
    from tokenbook.capture.stores.postgres_connection import connect

    text = "é'); --\\%s" * 200_000
    with connect(location) as connection:
        assert connection.call("concat", [text, None]) == text


@on_postgres
def test_a_role_that_may_not_create_tables_can_record(recorder, location, stored):
    role = f"writer_{location.rpartition('/')[2]}"
    with stored.connect() as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO {role}")
    record(Recorder(location.replace("//tokenbook:", f"//{role}:")))
    assert stored.only()["state"] == "succeeded"


@pytest.mark.parametrize("password", ["canary", "canary%zz", "canary word", "canary%00"])
def test_a_failed_login_never_shows_the_password(home, postgres, password):
    with pytest.raises(ReservationError) as refusal:
        Recorder(postgres.url().replace(PASSWORD, password))
    assert "canary" not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_a_deleted_file_is_made_again(recorder, location, stored):
    record(recorder)
    shutil.rmtree(Path(location).parent)
    record(recorder, model="after")
    assert stored.only()["model"] == "after"


def test_what_is_not_a_database_is_refused_and_left_as_it_is(home, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes " * 100)
    for place, cause in [
        (notes, "not a database"),
        (notes / "calls.db", "notes.txt"),
        ("mysql://x", "a file"),
    ]:
        with pytest.raises(ReservationError, match=cause):
            Recorder(place)
    assert notes.read_text() == "my notes " * 100


def test_the_default_file_is_private_and_ignores_the_store_switch(home):
    home.env(TOKENBOOK_STORE=0)
    record(Recorder())
    assert is_private(home.path / ".local/share/tokenbook/calls.db")
