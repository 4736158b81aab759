"""A request that is both proxied and logged counts once, and one that is only proxied is not lost."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.capture.helpers import on_postgres
from tests.capture.provider import body
from tests.capture.replies import chat, message
from tests.support.logs import cost_state, prompt, reply

SESSION = "5bed1aa4-1721-448e-ad69-6c4b10158d69"
OTHER = "0199aaaa-1721-448e-ad69-6c4b10158d69"
SONNET, HAIKU = "claude-sonnet-4-5", "claude-haiku-4-5"
CLAUDE_CODE = {"User-Agent": "claude-cli/2.1.358 (external, cli)", "X-Claude-Code-Session-Id": SESSION}


def now(**later):
    return datetime.now(UTC) + timedelta(**later)


@pytest.fixture
def call(proxy, provider, stored):
    def call(input, output, model=SONNET, headers=CLAUDE_CODE):
        provider.will(body(message({"input_tokens": input, "output_tokens": output}, model=model)))
        assert proxy.ask("/anthropic/v1/messages", headers=headers, model=model)[0] == 200
        stored.settled()

    return call


def logged(id, input, output, session=SESSION, **later):
    return reply(id, input=input, output=output, session=session, at=now(**later))


def by_source(cli, *words):
    sums = {}
    for row in cli.rows("monthly", "--by", "source", *words):
        input, output = sums.get(row["source"], (0, 0))
        sums[row["source"]] = input + row["input"], output + row["output"]
    return sums


def test_a_call_counts_as_the_apps_until_its_log_has_it(call, cli, home):
    call(1000, 10)
    call(2000, 20)
    call(300, 3, HAIKU)  # A title, which has no line.
    assert by_source(cli) == {"app": (3300, 33)}

    home.claude_log("a.jsonl", logged("a", 1000, 10), logged("b", 2000, 20))

    assert by_source(cli) == {"claude": (3000, 30), "app": (300, 3)}
    assert cli.totals("daily")["events"] == 3
    assert float(cli.totals("daily")["cost_usd"]) == 0.009765  # At $3 and $15, and at $1 and $5.
    assert sorted(row["input"] for row in cli.rows("events")) == [300, 1000, 2000]
    assert cli.totals("calls")["input"] == 3300


def test_side_calls_that_a_log_holds_as_a_sum(call, cli, home):
    began = now()
    call(300, 3, HAIKU)
    call(1000, 10)
    call(500, 5)
    totals = cost_state({SONNET: (1500, 15), HAIKU: (300, 3)}, start=began)
    log = home.claude_log("a.jsonl", prompt("p", session=SESSION, at=began), logged("a", 1000, 10), totals)
    assert by_source(cli) == {"claude": (1800, 18)}

    call(290, 2, HAIKU)  # In a later run, which is killed before it writes its sum.
    call(4000, 40)
    home.append(log, prompt("q", session=SESSION, at=now()), logged("b", 4000, 40))

    assert by_source(cli) == {"claude": (5800, 58), "app": (290, 2)}


def test_what_was_logged_without_the_proxy_hides_no_call(call, cli, home):
    earlier = now(minutes=-10)
    totals = cost_state({SONNET: (9000, 90)}, start=earlier)
    home.claude_log(
        "a.jsonl", prompt("p", session=SESSION, at=earlier), logged("a", 700, 7, minutes=-9), totals
    )
    call(1000, 10)  # On another machine.
    call(700, 7, headers={"User-Agent": "OpenAI/JS 7.83.0"})  # An application's.
    totals = cost_state({SONNET: (5000, 50)}, start=now(minutes=-1))
    home.claude_log("b.jsonl", prompt("q", session=OTHER, at=now()), logged("b", 1000, 11, OTHER), totals)

    assert by_source(cli) == {"claude": (14_000, 140), "app": (1700, 17)}


@pytest.mark.parametrize(
    "headers",
    [{"User-Agent": "claude-cli/1.0.0"}, {"User-Agent": "Anthropic/JS", "X-Tokenbook-Agent": "claude"}],
)
def test_like_calls_that_name_no_session_pair_off_one_to_one(call, cli, home, headers):
    for _ in range(3):
        call(1000, 10, headers=headers)
    home.claude_log("a.jsonl", logged("a", 1000, 10), logged("b", 1000, 10), logged("c", 1000, 10, hours=-2))

    assert by_source(cli) == {"claude": (3000, 30), "app": (1000, 10)}


def droid_session(home, name, input, output, **later):
    usage = {"inputTokens": input, "outputTokens": output}
    settings = {"model": SONNET, "providerLockTimestamp": now(**later).isoformat(), "tokenUsage": usage}
    home.write(f".factory/sessions/-code-shop/{name}.settings.json", json.dumps(settings))


def test_droids_sessions_side_by_side_count_once(call, cli, home):
    for input, output in (1000, 10), (700, 7), (2000, 20), (900, 9):
        call(input, output, headers={"User-Agent": "factory-cli/0.225.2"})
    droid_session(home, "old", 5000, 50, days=-8)
    assert by_source(cli) == {"droid": (5000, 50), "app": (4600, 46)}

    droid_session(home, SESSION, 3000, 30, days=-2)
    droid_session(home, OTHER, 1600, 16, minutes=-1)
    assert by_source(cli) == {"droid": (9600, 96)}

    call(50, 5, headers={"User-Agent": "factory-cli/0.225.2"})  # Its sum is not written yet.
    assert by_source(cli) == {"droid": (9600, 96), "app": (50, 5)}


def test_cline_counts_once_though_it_logs_no_reasoning(proxy, provider, stored, cli, home):
    provider.will(body(chat()))  # 1,000 tokens in, 600 of them cached, and 200 out, 50 of them reasoning.
    proxy.ask(messages=[{"role": "system", "content": "You are Cline, an AI coding agent."}])
    stored.settled()
    used = {"inputTokens": 1000, "cacheReadTokens": 600, "outputTokens": 150}
    said = {"id": "m", "role": "assistant", "ts": int(now().timestamp() * 1000), "metrics": used}
    home.write(".cline/data/sessions/s/s.messages.json", json.dumps({"messages": [said]}))

    assert by_source(cli) == {"cline": (400, 150)}


def test_agents_that_keep_their_sdks_user_agent_are_known(proxy, provider, stored, cli):
    provider.usual = lambda _: body(chat())
    vercel = {"User-Agent": "ai-sdk-openai-compatible/3.0.67 ai-sdk-provider-utils/5.0.58 bun/1.4.2"}
    tools = [{"type": "function", "function": {"name": "search_codebase"}}]
    proxy.ask(headers={"User-Agent": "OpenAI/JS 5.20.1", "x-initiator": "agent"})
    proxy.ask(headers={"User-Agent": "opencode/1.2", "x-initiator": "agent"})
    proxy.ask(headers=vercel, tools=tools)
    proxy.ask(messages=[{"content": "You are Hermes Agent, an assistant."}])
    proxy.ask(messages=[{"content": "You are Kimi Code CLI, an agent."}])
    proxy.ask(messages=[{"content": "You are a personal assistant running inside OpenClaw."}])
    proxy.ask(messages=[{"content": "You are Kimi, an AI assistant."}])
    proxy.ask(headers=vercel, messages=[{"content": 'Does Cline have "search_codebase"?'}])
    proxy.ask(tools=tools)
    stored.settled()

    agents = {f"agent/{name}": 1 for name in ("copilot", "opencode", "cline", "hermes", "kimi", "openclaw")}
    found = {row["operation"]: row["events"] for row in cli.rows("calls", "--by", "operation")}
    assert found == {**agents, "chat": 3}


@on_postgres
def test_in_a_teams_database(call, cli, home, location):
    cli.run("push", location, "--setup")
    call(1000, 10)
    call(300, 3, HAIKU)
    assert by_source(cli, "--from", location) == {"app": (1300, 13)}

    home.claude_log("a.jsonl", logged("a", 1000, 10))
    cli.run("push", location, "--as", "dev")

    assert by_source(cli, "--from", location) == {"claude": (1000, 10), "app": (300, 3)}
