"""Enforced budgets. gpt-5 costs $1.25 a million tokens in, and $10 a million out."""

import asyncio
import json
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest

from tests.capture.helpers import on_both, on_postgres, record
from tests.capture.provider import KEY, body
from tests.capture.spending import spend_with_kills
from tokenbook import Budget, BudgetExceeded, Recorder, ReservationError, TokenbookError, UsageError
from tokenbook.capture import core
from tokenbook.capture.caps import meters


def capped(usd=10, **keys):
    return Recorder(budgets=[Budget(name="cap", usd=usd, **keys)], timeout=30)


def spend(recorder, usd, most=None, **labels):
    with recorder.context(**labels):
        most = usd if most is None else most
        recorder.capture(lambda: None, metrics=lambda _: {"reported_usd": usd}, most_usd=most)


def left(recorder, **labels):
    """As a refusal says it."""
    with pytest.raises(BudgetExceeded) as refusal:
        spend(recorder, 0, 10**6, **labels)
    return Decimal(str(refusal.value).partition(" has $")[2].split()[0].replace(",", ""))


def raises(error):
    def send():
        raise error

    return send


@on_both
def test_a_call_that_does_not_fit_is_not_sent_and_leaves_no_row(stored):
    recorder, sent = capped(), []
    spend(recorder, 7, most=9)
    with pytest.raises(
        BudgetExceeded, match=r"could cost \$3.01, and the budget cap has \$3 of \$10 left"
    ) as no:
        recorder.capture(lambda: sent.append(1), most_usd=3.01)
    with pytest.raises(BudgetExceeded):
        asyncio.run(recorder.acapture(lambda: sent.append(1), most_usd=3.01))
    spend(recorder, 3)

    recorder.close()
    assert (sent, stored.column("state"), left(recorder)) == ([], ["succeeded"] * 2, 0)
    assert isinstance(no.value, ReservationError)
    assert pickle.loads(pickle.dumps(no.value)).budget == "cap"


@on_both
@pytest.mark.parametrize(
    ("send", "metrics", "remains"),
    [
        (raises(ValueError()), None, 10),
        (raises(TimeoutError()), None, 6),
        (int, lambda _: 1 / 0, 6),
        (int, None, 6),
        (int, lambda _: {"model": "unlisted", "output": 5}, 6),
        (int, lambda _: {"model": "gpt-5", "output": 100_000}, 9),
        (int, lambda _: {"reported_usd": 5}, 5),
    ],
    ids=["failed", "unknown", "pending", "no usage", "unpriced", "priced", "above its hold"],
)
def test_a_hold_stays_until_the_cost_is_known(location, send, metrics, remains):
    recorder = capped()
    with recorder.context(a="b"), suppress(ValueError, TimeoutError):
        recorder.capture(send, metrics=metrics, most_usd=4)
    assert left(recorder) == remains
    assert left(capped(labels={"a": "b"}), a="b") == remains  # Which counts from the rows.


@on_both
def test_labels_choose_the_calls_and_each_gives_every_value_its_own(location):
    recorder = capped(labels={"feature": "search"}, each="customer")
    spend(recorder, 8, feature="search", customer="a")
    spend(recorder, 9, feature="search", customer=7)
    spend(recorder, 50, feature="chat", customer="a")
    spend(recorder, 50, feature="search")
    assert [left(recorder, feature="search", customer=who) for who in ("a", "7", "new")] == [2, 1, 10]


@on_both
def test_a_call_needs_room_in_every_budget_and_a_refusal_holds_in_none(home, location):
    home.config("[budgets.all]\nusd = 10\nenforce = true\n[budgets.watched]\nusd = 1\n")
    recorder = capped(3, labels={"feature": "search"})
    with pytest.raises(BudgetExceeded, match="budget cap"):
        spend(recorder, 4, feature="search")
    spend(recorder, 9)
    with pytest.raises(BudgetExceeded, match="budget all"):
        spend(recorder, 2, feature="search")
    assert left(capped(100)) == 1


@on_both
@pytest.mark.parametrize("backlog", [3, 5000])
@pytest.mark.parametrize("keys", [{}, {"labels": {"team": "x"}}, {"each": "team"}], ids=str)
def test_calls_of_a_recorder_without_the_budget_count_before_and_after(location, monkeypatch, keys, backlog):
    monkeypatch.setattr(meters, "_MOST_UNMETERED", backlog)
    free = Recorder()
    spend(free, 2, team="x")
    recorder = capped(**keys)
    spend(recorder, 1, team="x")
    for _ in range(4):
        spend(free, 1, team="x")
    with pytest.raises(BudgetExceeded):
        spend(recorder, 4, team="x")
    spend(free, 0.5, other="x")
    assert left(recorder, team="x") == (3 if keys else Decimal("2.5"))


@on_both
def test_a_budget_that_changes_during_a_call_takes_over_its_hold(location):
    before, after = capped(), capped(20, each="team")
    with before.context(team="x"):
        during = before.capture(lambda: left(after), metrics=lambda _: {"reported_usd": 1}, most_usd=4)
    assert (during, left(after, team="x"), left(before)) == (16, 19, 9)


def test_new_prices_apply_to_what_was_spent(home, location):
    record(capped(), {"output": 100_000})
    home.config('[prices."gpt-5"]\ninput = 1\noutput = 30\n')
    assert left(capped()) == 7


@on_both
def test_a_job_holds_until_any_recorder_sees_its_end(location):
    def client(recorder, reply):
        answer = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"id": "resp_1", **reply}))
        return recorder.instrument(httpx2.Client(transport=answer, base_url="https://api.openai.com/v1"))

    recorder, asked = capped(), {"model": "gpt-5", "background": True, "max_output_tokens": 100_000}
    client(recorder, {"status": "queued"}).post("/responses", json=asked)
    assert Decimal("8.99") < left(recorder) < 9
    client(Recorder(), {"status": "completed", "usage": {"output_tokens": 1000}}).get("/responses/resp_1")
    assert left(recorder) == Decimal("9.99")


@pytest.mark.parametrize(
    ("per", "last", "first"),
    [("day", (3, 10), (3, 11)), ("week", (3, 14), (3, 15)), ("month", (3, 31), (4, 1))],
)
def test_a_period_ends_at_midnight_in_the_configured_zone(home, location, monkeypatch, per, last, first):
    def at(day, clock):
        moment = datetime.fromisoformat(f"2026-{day[0]:02}-{day[1]:02}T{clock}+09:00").astimezone(UTC)
        monkeypatch.setattr(core, "now_us", lambda: int(moment.timestamp()) * 10**6)

    home.config('[reports]\ntimezone = "Asia/Tokyo"\nweek_start = "sunday"\n')
    recorder = capped(per=per)
    at(last, "00:00:00")
    spend(recorder, 6)
    at(last, "23:59:59")
    assert left(recorder) == 4
    at(first, "00:00:00")
    assert left(recorder) == 10


@on_both
def test_a_cap_for_a_run_covers_its_own_calls_past_the_end_of_the_month(location, monkeypatch):
    recorder = capped(per="run")
    spend(recorder, 6)
    spend(Recorder(), 50)
    spend(capped(per="run"), 9)
    monkeypatch.setattr(core, "now_us", lambda: int(time.time() + 40 * 86400) * 10**6)
    spend(recorder, 1)
    assert left(recorder) == 3


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({"each": "customer"}, {"customer": "ana@example.com"}),
        ({"each": "customer"}, {"customer": 1.5}),
        ({"labels": {"feature": "hush"}}, {"feature": "hush"}),
        ({"labels": {"plan": 7}}, {**{f"l{number}": "x" for number in range(16)}, "plan": 7}),
    ],
)
def test_a_call_cannot_escape_by_a_label_that_is_dropped(stored, keys, labels):
    recorder = Recorder(budgets=[{"usd": 10, **keys}], secrets=["hush"])
    with pytest.raises(BudgetExceeded, match="cannot store") as refusal:
        spend(recorder, 1, **labels)
    spend(recorder, 50, other="ana@example.com", customer=None)
    assert len(stored.rows()) == 1
    assert "ana@" not in str(refusal.value)


def test_an_unpriced_model_is_refused_only_under_a_cap(location):
    recorder = capped(labels={"a": "b"})
    record(recorder, model="unlisted")
    with recorder.context(a="b"), pytest.raises(BudgetExceeded, match=r"no price for unlisted.*most_usd"):
        record(recorder, model="unlisted")


def test_the_sdks_raise_it_at_once_and_send_nothing(location, provider):
    recorder, messages = capped(0.01), [{"role": "user", "content": "Hi"}]
    chat = recorder.instrument(openai.OpenAI(api_key=KEY, base_url=f"{provider.url}/v1")).chat.completions
    claude = recorder.instrument(anthropic.AsyncAnthropic(api_key=KEY, base_url=provider.url))
    provider.usual = lambda _: body({"usage": {"prompt_tokens": 8, "completion_tokens": 99}})
    with pytest.raises(BudgetExceeded) as refusal:
        for _ in range(50):
            chat.create(model="gpt-5", messages=messages, max_completion_tokens=99)
    with pytest.raises(BudgetExceeded):
        asyncio.run(claude.messages.create(model="claude-haiku-4-5", messages=messages, max_tokens=900))
    assert (len(provider.requests), refusal.value.budget) == (9, "cap")  # Each costs $0.001.


@on_both
def test_totals_equal_the_calls_however_recorders_with_other_budgets_interleave(location):
    keys = [{}, {"labels": {"team": "x"}}, {"each": "team"}]

    def work(seed):
        chance, spent = random.Random(seed), []
        for _ in range(3):
            with Recorder(budgets=[{"usd": 9000, **chance.choice(keys)}], timeout=60) as recorder:
                for _ in range(15):
                    spent.append((chance.choice("xy"), chance.randrange(5)))
                    spend(recorder, spent[-1][1], 5, team=spent[-1][0])
        return spent

    with ThreadPoolExecutor(6) as pool:
        calls = [call for some in pool.map(work, range(6)) for call in some]
    of_x = sum(usd for team, usd in calls if team == "x")
    found = [9000 - left(capped(9000, **each), team="x") for each in keys]
    assert found == [sum(usd for _, usd in calls), of_x, of_x]


@on_both
def test_64_callers_in_processes_that_are_killed_never_pass_the_cap(location):
    outcome = spend_with_kills(location, cap=Decimal("0.8"), kills=2)
    assert outcome.kills == 2
    assert outcome.billed <= outcome.spent + outcome.held <= Decimal("0.8")
    assert outcome.spent + outcome.held > Decimal("0.79")


@on_postgres
def test_it_holds_behind_a_pooler(home, postgres, stored):
    Recorder().close()
    with postgres.pooled(stored.location, 2) as url, ThreadPoolExecutor(8) as pool:
        home.env(TOKENBOOK_CAPTURE_URL=url)

        def work(_):
            with capped(50) as recorder, suppress(BudgetExceeded):
                while True:
                    spend(recorder, 1)

        list(pool.map(work, range(8)))
    assert len(stored.rows()) == 50


@on_both
def test_calls_that_were_deleted_by_hand_do_not_block_it(stored):
    spend(recorder := capped(), 1)
    spend(Recorder(), 1)
    with closing(stored.connect()) as connection:
        connection.execute("DELETE FROM tokenbook_calls")
    spend(recorder, 1)
    assert left(recorder) == 8


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("per = 'day'", "usd must be a number"),
        ("usd = '5'", "usd must be a number"),
        ("usd = nan", "usd must be a number"),
        ("usd = -1", "usd must be a number"),
        ("usd = 5\nenforced = true", "Did you mean enforce"),
        ("usd = 5\nenforce = 'no'", "true or false"),
        ("usd = 5\nper = 'year'", "day, week, month"),
        ("usd = 5\nlabels = 'a=b'", "labels must be"),
        ("usd = 5\nlabels = { a = 'x@example.com' }", "one value that a call can have"),
        ("usd = 5\neach = 'model'", "column of the report"),
        ("usd = 5\nenforce = true\nproject = 'shop'", "project cannot go with enforce"),
        ("usd = 5\nsource = []", "source must be a name"),
        ("usd = 5\nnotify = 'mail me'", "a command and its arguments"),
        ("usd = 5\nthresholds = [0]", "list of percentages"),
    ],
)
def test_a_bad_budget_is_an_error_that_names_it(home, location, table, complaint):
    home.config(f"[budgets.search]\n{table}\n")
    with pytest.raises(TokenbookError, match=rf"\[budgets.search\] in .*config.toml: .*{complaint}"):
        Recorder()


@pytest.mark.parametrize(
    "budgets", [{"usd": 5}, [{"usd": 5, "enforce": False}], [{"usd": 5, "notify": ["a"]}]]
)
def test_so_is_one_in_code(location, budgets):
    with pytest.raises(UsageError, match="budgets"):
        Recorder(budgets=budgets)


URL = "https://api.openai.com/v1"
CLAUDE = "https://api.anthropic.com/v1/messages"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models"
GPT, HAIKU = {"model": "gpt-5", "max_tokens": 100}, {"model": "claude-haiku-4-5", "max_tokens": 100}
PICTURE = {"type": "image", "source": {"type": "base64", "data": "iVBOR" + "A" * 90_000}}


@pytest.mark.parametrize(
    ("url", "asked", "millionths"),
    [
        (f"{URL}/chat/completions", GPT, lambda size: size * 1.25 + 100 * 10),
        (f"{URL}/chat/completions", GPT | {"n": 3}, lambda size: size * 1.25 + 300 * 10),
        (f"{URL}/chat/completions", GPT | {"service_tier": "priority"}, lambda size: size * 2.5 + 100 * 20),
        (f"{URL}/chat/completions", GPT | {"service_tier": "flex"}, lambda size: size * 1.25 + 100 * 10),
        (f"{URL}/responses", {"model": "gpt-5"}, lambda size: size * 1.25 + 128_000 * 10),
        (f"{URL}/responses", GPT | {"previous_response_id": "r"}, lambda _: 400_000 * 1.25 + 100 * 10),
        (f"{URL}/responses", GPT | {"previous_response_id": None}, lambda size: size * 1.25 + 100 * 10),
        (f"{URL}/responses", GPT | {"input": '{"file_id": "f"}'}, lambda size: size * 1.25 + 100 * 10),
        (
            f"{URL}/responses",
            GPT | {"model": "gpt-5.4", "input": "x" * 300_000},
            lambda size: size * 5 + 2250,
        ),
        (
            f"{URL}/embeddings",
            {"model": "text-embedding-3-small", "input": ["x" * 8000] * 3},
            lambda size: size * 0.02,
        ),
        (f"{URL}/audio/speech", {"model": "tts-1", "input": "Hi"}, lambda size: (size - 32) * 15),
        (f"{URL}/videos", {"model": "sora-2", "seconds": "8"}, lambda _: 800_000),
        (CLAUDE, HAIKU, lambda size: size + 100 * 5),
        (CLAUDE, HAIKU | {"tools": [{"name": "a"}]}, lambda size: size + 3000 + 100 * 5),
        (CLAUDE, HAIKU | {"tools": [{"file_id": {"type": "string"}}]}, lambda size: size + 3000 + 100 * 5),
        (CLAUDE, HAIKU | {"cache_control": {}}, lambda size: size * 1.25 + 100 * 5),
        (CLAUDE, HAIKU | {"cache_control": {"ttl": "1h"}}, lambda size: size * 2 + 100 * 5),
        (CLAUDE, HAIKU | {"messages": [PICTURE]}, lambda size: size - 90_014 + 50_000 + 100 * 5),
        (CLAUDE, HAIKU | {"messages": [{"type": "document"}]}, lambda _: 200_000 + 100 * 5),
        (
            CLAUDE,
            HAIKU | {"tools": [{"type": "web_search_20250305", "max_uses": 2}]},
            lambda size: size + 3000 + 20_000 + 500 + 20_000,
        ),
        (
            f"{GEMINI}/gemini-2.5-flash:generateContent",
            {"generationConfig": {"maxOutputTokens": 100}},
            lambda size: size * 0.3 + 250,
        ),
        (f"{GEMINI}/imagen-4.0-generate-001:predict", {"parameters": {"sampleCount": 2}}, lambda _: 80_000),
    ],
    ids=lambda value: str(value)[-40:] if not callable(value) else "",
)
def test_the_hold_follows_from_the_request(stored, url, asked, millionths):
    content, answer = json.dumps(asked).encode(), httpx2.MockTransport(lambda _: httpx2.Response(500))
    capped(100).instrument(httpx2.Client(transport=answer)).post(url, content=content)
    assert stored.only()["hold"] == pytest.approx(1000 * millionths(len(content) + 32), abs=1)


LONG = {"role": "user", "content": "word " * 20_000}
SAID = {"role": "assistant", "content": "Yes"}
LAST = {"role": "user", "content": "And?"}
MARKED = {"role": "user", "content": [{"type": "text", "text": "And?", "cache_control": {}}]}
DEFERRED = {"role": "system", "tools": [{"defer_loading": True, "description": "x" * 5000}]}
DOCUMENT = {"role": "user", "content": [{"type": "document"}]}


@pytest.mark.parametrize(
    ("first", "second", "changes", "status", "tokens"),
    [
        ([LONG, MARKED], [LONG, LAST, SAID, LAST], {}, 200, 21_000),
        ([LONG, DOCUMENT, LAST], [LONG, DOCUMENT, LAST, SAID, LAST], {}, 200, 21_000),
        ([LONG, LAST], [LONG, LAST, SAID, LONG], {}, 200, 121_000),
        ([LONG, LAST], [LONG, LAST, SAID, LAST], {"system": "x" * 7000}, 200, 28_000),
        ([LONG, DEFERRED, LAST], [LONG, DEFERRED, LAST, SAID, LAST], {}, 200, 29_000),
        ([LONG, LAST], [LONG, LAST, SAID, DOCUMENT], {}, 200, 200_000),
        ([LONG, LAST], [SAID, LONG, LAST], {}, 200, 100_000),
        ([LONG, LAST], [LONG, SAID, LAST], {}, 200, 100_000),
        ([LONG, LAST], [LONG, LAST, SAID, LAST], {"thinking": {"type": "adaptive"}}, 200, 100_000),
        ([LONG, LAST], [LONG, LAST, SAID, LAST], {"model": "claude-haiku-4-5-20251001"}, 200, 100_000),
        ([LONG, LAST], [LONG, LAST, SAID, LAST], {}, 500, 100_000),
    ],
    ids=[
        "continued", "a counted document", "a long turn", "a new system prompt", "a deferred tool",
        "a new document", "another start", "another turn", "other settings", "another model", "failed",
    ],
)  # fmt: skip
def test_a_conversation_holds_what_was_counted_and_the_bytes_since(
    stored, first, second, changes, status, tokens
):
    usage = {"input_tokens": 500, "cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 500}
    answer = httpx2.MockTransport(lambda _: httpx2.Response(status, json={"usage": usage}))
    client = capped().instrument(httpx2.Client(transport=answer))
    client.post(CLAUDE, json=HAIKU | {"messages": first})
    client.post(CLAUDE, json=HAIKU | {"messages": second} | changes)

    hold = max(stored.rows(), key=lambda row: row["started_us"])["hold"]
    assert 0 <= hold // 1000 - 100 * 5 - tokens < 400  # At $1 a million. The rest is JSON and framing.


def test_a_batch_cannot_be_bounded(location):
    client = capped().instrument(
        httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(500)))
    )
    with pytest.raises(BudgetExceeded, match="batch"):
        client.post(f"{URL}/batches", json={"input_file_id": "f"})
