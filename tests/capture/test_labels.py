import asyncio
import enum
from contextlib import closing
from datetime import UTC, datetime
from random import Random
from uuid import UUID

import httpx
import pytest

from tests.capture.helpers import on_both, record
from tokenbook import Recorder, UsageError
from tokenbook.capture import labels, packs
from tokenbook.capture.lineage import new_id
from tokenbook.capture.rows import Call, Ending
from tokenbook.capture.stores import database_at
from tokenbook.capture.storing import store
from tokenbook.reports.calls import question, summary


def outputs(report, *names):
    return {tuple(row[name] for name in names): row["output"] for row in report["rows"]}


@pytest.fixture
def shop(recorder):
    """gpt-5 costs $10 for a million tokens of output."""
    with recorder.context(customer="c42"):
        with recorder.context(feature="search"):
            record(recorder, {"output": 1000})
        record(recorder, {"output": 200}, operation="title")
    with recorder.context(customer="c7", feature="search"):
        record(recorder, {"output": 30}, model="gpt-5-mini")
    record(recorder, {"output": 4})
    return recorder


@on_both
def test_calls_are_grouped_and_filtered_by_labels(shop, cli):
    def calls(*words):
        return cli.json("calls", *words)

    assert outputs(calls("--by", "feature"), "feature") == {("search",): 1030, ("",): 204}
    assert outputs(calls("--by", "operation"), "operation") == {("chat",): 1034, ("title",): 200}
    assert outputs(calls("--by", "customer,model"), "customer", "model") == {
        ("c42", "gpt-5"): 1200, ("c7", "gpt-5-mini"): 30, ("", "gpt-5"): 4,
    }  # fmt: skip
    one = calls("--by", "feature", "--label", "customer=c42")
    assert outputs(one, "feature") == {("search",): 1000, ("",): 200}
    assert (one["by"], one["filters"], one["totals"]["cost_usd"]) == (
        ["feature"],
        {"customer": ["c42"]},
        "0.012",
    )
    assert calls("--label", "customer=c42,c7,feature=search")["totals"]["output"] == 1030
    assert calls("--label", "customer=c42", "--label", "operation=title")["totals"]["output"] == 200
    assert outputs(calls("--by", "customer", "--model", "gpt-5-mini"), "customer") == {("c7",): 30}
    assert calls("--label", "customer=c4")["rows"] == []
    assert outputs(shop.report(by="feature", labels={"customer": "c7"}), "feature") == {("search",): 30}


def test_a_label_is_a_column_in_each_format(shop, cli):
    table = cli.run("calls", "--by", "feature").out
    assert all(text in table for text in ("Captured calls by feature", "Feature", "search", "(none)"))
    lines = cli.run("calls", "--by", "feature", "--by", "customer", "--csv").out.splitlines()
    assert [line.split(",")[:3] for line in lines[:2]] == [
        ["feature", "customer", "events"],
        ["search", "c42", "1"],
    ]
    assert "Did you mean feature?" in cli.run("calls", "--by", "featur").err
    assert "No call in this range matches" in cli.run("calls", "--label", "feature=absent").err


def test_a_public_report_shows_no_label(shop, cli):
    for flags in ([], ["--json"], ["--csv"], ["--markdown"]):
        shown = cli.run("calls", "--public", "--label", "customer=c42", *flags).out
        assert not any(text in shown for text in ("customer", "c42", "search"))
    assert shop.report(public=True, labels={"customer": "c42"})["totals"]["output"] == 1200
    assert outputs(shop.report(public=True, by="provider"), "provider") == {("openai",): 1234}
    for name in ("customer", "operation"):
        assert "public" in cli.run("calls", "--public", "--by", name, status=2).err


@pytest.mark.parametrize(
    "words",
    [
        ("--label", "customer"),
        ("--label", "customer="),
        ("--label", "=c"),
        ("--by", "total"),
        ("--by", "a b"),
    ],
)
def test_a_mistyped_question_is_refused(location, cli, words):
    assert "label" in cli.run("calls", *words, status=2).err


def test_contexts_add_up_and_reach_every_kind_of_call(recorder, stored):
    reply = httpx.Response(200, json={"usage": {"prompt_tokens": 1, "completion_tokens": 1}})
    client = recorder.instrument(httpx.Client(transport=httpx.MockTransport(lambda _: reply)))

    @recorder.context(b="2")
    def steps():
        yield record(recorder)
        yield record(recorder)

    with recorder.context(a="1"):
        for _ in steps():
            record(recorder)
        with recorder.context(a="3", b="4"), recorder.context(b=None):
            recorder.capture(lambda: client.post("http://mock.invalid/v1/chat/completions", json={}))
    record(recorder)

    both = {"a": "1", "b": "2"}
    assert stored.column("labels") == [both, {"a": "1"}, both, {"a": "1"}, {"a": "3"}, {"a": "3"}, None]


def test_tasks_that_share_a_context_object_keep_their_own_labels(recorder, stored):
    search = recorder.context(feature="search")

    async def serve(customer):
        with recorder.context(customer=customer):
            async with search:
                await asyncio.sleep(0)
            await recorder.acapture(lambda: asyncio.sleep(0), model=customer)

    async def main():
        await asyncio.gather(serve("a"), serve("b"))

    asyncio.run(main())
    assert {row["model"]: row["labels"] for row in stored.rows()} == {
        name: {"customer": name} for name in "ab"
    }


def test_values_are_screened_and_the_call_goes_on(location, stored, caplog):
    recorder, id = Recorder(location, secrets=["canary"]), "0192f3a4-5b6c-7d8e-9f01-23456789abcd"
    plan = enum.Enum("Plan", {"PRO": "pro"}).PRO
    private = {"a": "me@example.com", "b": "x-canary", "c": ["canary"], "d": "é" * 64 + "a", "canary": "x"}
    with (
        recorder.context(a="outer"),
        recorder.context(n=42, id=UUID(id), plan=plan, long="é" * 64, **private),
    ):
        assert record(recorder) == record(recorder) == "reply"

    assert stored.column("labels") == [{"n": "42", "id": id, "plan": "pro", "long": "é" * 64}] * 2
    assert len(caplog.records) == 5
    assert not any(text in caplog.text for text in ("canary", "example"))


def test_the_limits_of_names_and_of_their_number(recorder, stored):
    names = [f"n{number}".ljust(64, "_") for number in range(17)]
    with recorder.context(**dict.fromkeys(names, "x")):
        record(recorder)
    assert list(stored.only()["labels"]) == names[:16]
    for name in ("n" * 65, "a=b", "", "model", "cost_usd"):
        with pytest.raises(UsageError, match="label"):
            recorder.context(**{name: "x"})
    assert {*question.FIELDS, *summary.FIGURES} == labels.RESERVED


@on_both
def test_recorders_pack_calls_as_they_go(location, stored, monkeypatch):
    monkeypatch.setattr(packs, "PACK_CALLS", 5)
    monkeypatch.setattr("tokenbook.capture.core.new_id", lambda now: new_id(now)[:-2] + "00")
    for number in range(12):
        with Recorder(location) as recorder, recorder.context(customer=number % 2):
            record(recorder, {"output": number})

    assert sum(map(bool, stored.column("packed"))) == 10
    assert outputs(recorder.report(by="customer"), "customer") == {("0",): 30, ("1",): 36}


@on_both
def test_each_group_equals_a_report_on_its_calls_alone(home, tmp_path, location, monkeypatch):
    """That report, on a database of its own, comes from the sums and not from the packs."""
    monkeypatch.setattr(packs, "PACK_CALLS", 128)
    chance, dawn = Random(1), int(datetime(2026, 10, 1, tzinfo=UTC).timestamp()) * 10**6
    models = [
        ("openai", "gpt-5"),
        ("google", "gemini-2.5-pro"),
        ("deepseek", "deepseek-flash"),
        ("acme", "own"),
    ]
    endings = []
    for number in range(700):
        at, customer = dawn + number * 400_000_000, chance.choice([None, "", *"abcdefgh"])
        given = None if customer is None else {"feature": "x"} | ({"customer": customer} if customer else {})
        call = Call(new_id(at), new_id(at), None, "call", *chance.choice(models), "chat", at, given)
        usage = {
            "input": chance.randrange(400_000),
            "output": chance.randrange(9000),
            "reasoning": chance.randrange(3),
        }
        metrics = chance.choice(
            [[usage]] * 4
            + [[usage, {"model": "gpt-5-mini", "output": 1}], [usage | {"reported_usd": "0.25"}], None]
        )
        state = chance.choice(["succeeded"] * 6 + ["failed", "partial", "pending"])
        endings.append(
            Ending(call, state, None) if state == "pending" else Ending(call, state, at, 200, metrics)
        )

    def report(place, endings, **question):
        with closing(database_at(str(place), writable=True)) as database:
            store(database, [ending.call for ending in endings], [])
            store(database, [], endings)
            for _ in range(3):
                packs.pack(database)
        with Recorder(place) as recorder:
            return recorder.report((dawn + 10**10 + 1) * 1000, (dawn + 27 * 10**10) * 1000, **question)

    expected = []
    for customer in ["", *"abcdefgh"]:
        own = [ending for ending in endings if (ending.call.labels or {}).get("customer", "") == customer]
        expected.append({"customer": customer, **report(tmp_path / f"of-{customer}.db", own)["totals"]})
    expected.sort(key=lambda row: -row["cost_usd"])

    assert report(location, endings, by="customer")["rows"] == expected
    for row in expected:
        if customer := row["customer"]:
            assert {
                "customer": customer,
                **report(location, [], labels={"customer": customer})["totals"],
            } == row
    for most in (1, 3, 6):
        monkeypatch.setattr(summary, "MAX_GROUPS", most)
        found = report(location, [], by="customer")
        assert (found["rows"], found["omitted_groups"]) == (expected[:most], 9 - most)
        assert found["totals"]["cost_usd"] == sum(row["cost_usd"] for row in expected)


def test_each_call_has_the_price_of_its_own_hour_and_day(recorder, monkeypatch):
    """A million tokens of output cost $1.20 at 02:00 on a weekday, and $0.60 at noon and at weekends."""
    for day, hour in [(2, 2), (2, 12), (3, 2), (5, 2)]:  # From a Friday to a Monday.
        at = int(datetime(2026, 10, day, hour, tzinfo=UTC).timestamp()) * 10**6
        monkeypatch.setattr("tokenbook.capture.core.now_us", lambda at=at: at)
        with recorder.context(customer="c1"):
            record(recorder, {"output": 10**6}, "deepseek-flash", "deepseek")
    assert str(recorder.report(labels={"customer": "c1"})["totals"]["cost_usd"]) == "3.6"
