import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.databases import protobuf
from tests.support.databases import AT, DAY, AgentDatabase, days, totals
from tests.support.records import stored
from tokenbook.sources.protobuf import fields


def time(day):
    return protobuf((1, (AT + day * DAY) // 1000))


def usage(id="", *, model=246, input=100, output=10, more=()):
    return protobuf((1, model), (2, input), (3, output), (11, id), *more)


class Conversation(AgentDatabase):
    def __init__(self, home, name="one", edition="antigravity-cli"):
        super().__init__(home.path / f".gemini/{edition}/conversations/{name}.db")
        about = protobuf((1, protobuf((1, "file:///code/my%20shop"))), (2, time(0)))
        self.add("trajectory_metadata_blob", data=about)

    def generation(self, idx, main, *more, attempts=(), steps=b""):
        tries = [(17, protobuf((2, attempt))) for attempt in attempts]
        self.add("gen_metadata", idx=idx, data=protobuf((1, protobuf((4, main), *tries, *more)), (2, steps)))

    def step(self, idx, main, day, *more):
        self.add("steps", idx=idx, metadata=protobuf((1, time(day)), (9, main), *more))


@pytest.fixture
def db(home):
    return Conversation(home)


def test_copies_merge_and_failed_tries_and_background_calls_count(home, db, cli):
    db.generation(
        0, usage("a", output=5), attempts=[usage("failed", input=1000, output=0), usage("a", output=5)]
    )
    db.step(0, usage("a", input=90, output=20), 1)
    db.step(1, usage("background", input=3, output=0), 2)
    Conversation(home, "copy", "antigravity-backup").step(0, usage("a", output=20), 1)
    assert totals(cli, "events", "input", "output") == (3, 1103, 20)
    assert days(cli) == {"2026-03-10": 1000, "2026-03-11": 120, "2026-03-12": 3}


def test_calls_without_ids(db, cli):
    db.generation(0, usage(), attempts=[usage()], steps=bytes([4, 5]))
    db.step(5, usage(), 1)
    db.generation(1, usage())
    assert days(cli) == {"2026-03-10": 110, "2026-03-11": 110}


def test_output_from_its_parts_and_a_row_that_grows(db, cli):
    db.generation(0, usage("a", output=0, more=[(9, 7), (10, 2)]))
    assert totals(cli, "output", "reasoning") == (9, 7)
    db.run("DELETE FROM gen_metadata")
    db.generation(0, usage("a", output=30))
    assert totals(cli, "events", "output") == (1, 30)


def test_models_and_project(home, db, cli):
    db.generation(0, usage("a", model=1016), (19, "gemini-3-pro"), (21, "Pro"))
    db.generation(1, usage("b", model=1016))
    db.generation(2, usage("c", model=1020), (21, "Pro"))
    db.generation(3, usage("d", model=312), (19, "gemini-default"))
    db.generation(4, usage("e", model=1099))
    db.step(0, usage("f", model=1050), 0, (24, protobuf((12, "claude-sonnet-4-5"))))
    events = sorted(stored(home).events, key=lambda event: event.id)
    expected = [*["gemini-3-pro"] * 3, "gemini-2.5-flash", "antigravity-model-1099", "claude-sonnet-4-5"]
    assert [event.model for event in events] == expected
    assert {(event.origin.session, event.origin.directory) for event in events} == {("one", "/code/my shop")}


@pytest.mark.parametrize(
    "blob", [b"\x0a\x7fshort", b"\x08\x01", b"\xff" * 30, protobuf((1, protobuf((4, 5))))]
)
def test_a_broken_blob_costs_only_itself(db, cli, blob):
    db.add("gen_metadata", idx=0, data=blob)
    db.generation(1, usage("a"))
    report = cli.json("monthly")
    assert (report["totals"]["total"], len(report["incomplete"])) == (110, 1)


@settings(derandomize=True, database=None)
@given(st.dictionaries(st.integers(1, 2**20), st.integers(0, 2**64 - 1) | st.binary(max_size=300)))
def test_any_message_decodes_past_fields_of_fixed_width(message):
    assert fields(b"\x09" + bytes(8) + protobuf(*message.items()) + b"\x0d" + bytes(4)) == message
