"""`tokenbook run --cap`, with scripts that stand in for the agents."""

import json
import time

import pytest

from tests.capture.provider import KEY, body
from tests.capture.replies import chat, message, response
from tests.support.cli import python_program

# It asks until it is refused, and tries to take the run's label off its calls.
SPENDER = """
import json, os, sys, urllib.error, urllib.request
def post(url, model):
    asked = json.dumps({"model": model, "max_tokens": 1000}).encode()
    request = urllib.request.Request(url, asked, {"X-Tokenbook-Labels": "capped_run=other"})
    urllib.request.urlopen(request).read()
try:
    for _ in range(100):
        if "exec" in sys.argv:
            setting = sys.argv[sys.argv.index("--") - 1]
            post(json.loads(setting.partition("=")[2]) + "/chat/completions", "gpt-5")
        else:
            post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", "claude-sonnet-4-5")
except urllib.error.HTTPError as error:
    print(error.code, *sys.argv[1:])
    sys.exit(7)
"""


@pytest.fixture
def agent(tmp_path, home, location, monkeypatch):
    (project := home.path / "shop").mkdir()
    monkeypatch.chdir(project)

    return lambda name, script=SPENDER: python_program(tmp_path / name, script)


def test_each_run_stops_at_its_own_cap(agent, cli, home, provider, stored):
    # A request costs $0.015, and holds a little more.
    provider.usual = lambda _: body(
        message({"input_tokens": 0, "output_tokens": 1000}, model="claude-sonnet-4-5")
    )
    home.env(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=provider.url)

    for runs in (1, 2):
        done = cli.process("run", "--cap", "0.10", "--", agent("claude"), "-p", "hi", status=7)
        assert (done.out, len(provider.requests)) == ("402 -p hi\n", 6 * runs)
        assert "has $0.01 of $0.10 left" in done.err
    assert [float(row["cost_usd"]) for row in cli.rows("calls", "--by", "capped_run")] == [0.09, 0.09]


SUBAGENTS = """
import json, os, urllib.error, urllib.request
from concurrent.futures import ThreadPoolExecutor
def post(_):
    asked = json.dumps({"model": "claude-sonnet-4-5", "max_tokens": 4000}).encode()
    try:
        with urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", asked) as answer:
            answer.read()  # A caller that hangs up before the end keeps its hold.
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code
print(*sorted(ThreadPoolExecutor(6).map(post, range(6))))
"""


def test_parallel_requests_take_turns_until_the_cap_is_really_used(agent, cli, home, provider):
    def slowly(_):
        time.sleep(0.1)
        return body(message({"input_tokens": 0, "output_tokens": 1000}, model="claude-sonnet-4-5"))

    provider.usual = slowly
    home.env(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=provider.url)

    done = cli.process("run", "--cap", "0.10", "--", agent("claude", SUBAGENTS))

    # Each holds just over $0.06 and costs $0.015, so one fits at a time, and none after the third.
    assert (done.out, len(provider.requests)) == ("200 200 200 402 402 402\n", 3)


def test_codex_gets_the_proxy_in_place_of_its_providers_url(agent, cli, home, provider):
    provider.usual = lambda _: body(chat({"prompt_tokens": 0, "completion_tokens": 1000}))  # $0.01
    home.write(
        ".codex/config.toml", f'model_providers.own = {{ base_url = "{provider.url}/llm", env_key = "K" }}'
    )

    done = cli.process(
        "run", "--cap=0.025", "--", agent("codex"), "exec", "-c", "model_provider=own", "--", "hi", status=7
    )

    assert '-c model_providers.own.base_url="http://127.0.0.1:' in done.out
    assert [request.path for request in provider.requests if request.body] == ["/llm/chat/completions"] * 2


UNLIMITED = """
import json, sys, urllib.error, urllib.request
url = json.loads(sys.argv[-1].partition("=")[2]) + sys.argv[2]
try:
    while True:
        if json.load(urllib.request.urlopen(url, sys.argv[3].encode()))["status"] == "incomplete":
            sys.exit(1)
except urllib.error.HTTPError as error:
    print(error.code)
"""


@pytest.mark.parametrize(
    ("path", "own", "config", "limits"),
    [
        ("/responses", {}, "", [None, 64_000, 32_000, 16_000, 8_000]),
        ("/responses", {"max_output_tokens": None}, "", [None, 64_000, 32_000, 16_000, 8_000]),
        ("/responses", {"max_output_tokens": 100_000}, "", [100_000, 100_000]),
        ("/responses/compact", {}, "", [None]),
        ("/responses", {}, "budgets.all = { usd = 2, enforce = true }", [None]),
    ],
)
def test_a_request_without_an_output_limit_gets_one_that_fits(
    agent, cli, home, provider, path, own, config, limits
):
    def longest(request):  # Of gpt-5, at $10 a million: $1.28, and so $2.48 with all the lower limits.
        output = json.loads(request.body).get("max_output_tokens") or 128_000
        return body(response(usage={"input_tokens": 0, "output_tokens": output}))

    provider.usual = longest
    home.config(config)
    home.write(".codex/config.toml", f'openai_base_url = "{provider.url}/v1"')
    home.env(CODEX_API_KEY=KEY)
    asked = json.dumps({"model": "gpt-5", "input": "hi", **own})

    done = cli.process("run", "--cap", "2.50", "--", agent("codex", UNLIMITED), "exec", path, asked)

    sent = [json.loads(request.body) for request in provider.requests if request.body]
    assert [each.pop("max_output_tokens", None) for each in sent] == limits
    assert (done.out, sent[-1]) == ("402\n", {"model": "gpt-5", "input": "hi"})
    assert cli.totals("calls")["output"] == sum(limit or 128_000 for limit in limits)


def test_a_run_that_fails_is_told_of_the_output_limit(agent, cli, home, provider):
    provider.usual = lambda _: body(response("incomplete"))
    home.write(".codex/config.toml", f'openai_base_url = "{provider.url}/v1"')
    home.env(CODEX_API_KEY=KEY)
    codex = agent("codex", UNLIMITED)

    for cap, is_told in (1, True), (2, False):
        done = cli.process(
            "run", "--cap", cap, "--", codex, "exec", "/responses", '{"model": "gpt-5"}', status=1
        )
        assert ("limited to fit the cap" in done.err) == is_told


def test_it_says_if_no_request_came_through(agent, cli, home):
    home.write(".claude/settings.json", json.dumps({"apiKeyHelper": "key.sh"}))

    assert "No request came through" in cli.process("run", "--cap", 1, "--", agent("claude", "")).err


def test_it_does_not_go_through_a_standing_proxy_as_well(agent, cli, proxy):
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": proxy.variables["ANTHROPIC_BASE_URL"]}

    done = cli.run("run", "--cap", 1, "--", agent("claude"), env=env, status=1)

    assert "Unset ANTHROPIC_BASE_URL." in done.err


ELSEWHERE = json.dumps({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}})
KEYS = {"ANTHROPIC_API_KEY": KEY, "GEMINI_API_KEY": KEY}


@pytest.mark.parametrize(
    ("words", "env", "files", "reason"),
    [
        (["claude"], {"CLAUDE_CODE_OAUTH_TOKEN": KEY}, {}, "Claude subscription"),
        (["claude"], KEYS | {"CLAUDE_CODE_USE_BEDROCK": 1}, {}, "CLAUDE_CODE_USE_BEDROCK in the environment"),
        (["claude"], KEYS, {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}'}, "VERTEX"),
        (["claude"], KEYS, {".claude/settings.json": ELSEWHERE}, "would take the proxy's place"),
        (["claude"], KEYS, {"shop/.claude/settings.local.json": ELSEWHERE}, "settings.local.json would take"),
        (["claude", f"--settings={ELSEWHERE}"], KEYS, {}, "in --settings would take"),
        (["claude"], KEYS, {".claude/settings.json": f"{{{KEY}"}, "settings.json cannot be read"),
        (["codex", "exec"], {}, {".codex/auth.json": '{"auth_mode": "chatgpt"}'}, "ChatGPT login"),
        (["codex", "exec", "-c", "model_provider=amazon-bedrock"], {}, {}, "provider amazon-bedrock"),
        (["codex"], {"CODEX_API_KEY": KEY}, {}, "Give codex exec"),
        (["gemini"], KEYS | {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, "Google Cloud"),
        (
            ["gemini"],
            KEYS,
            {".gemini/settings.json": '{"selectedType": "oauth-personal"} // Mine'},
            "Google login",
        ),
    ],
)
def test_a_run_that_cannot_be_capped_is_not_started(agent, cli, home, words, env, files, reason):
    for name, text in files.items():
        home.write(name, text)
    command = agent(words[0], "open('started', 'w')")

    error = cli.run("run", "--cap", 5, "--", command, *words[1:], env=env, status=1).err

    assert reason in error and KEY not in error
    assert not (home.path / "shop/started").exists()


@pytest.mark.parametrize("cap", ["five", "-1", "nan", "1e99"])
def test_a_cap_is_dollars(cli, cap):
    assert "number of dollars" in cli.run("run", f"--cap={cap}", "--", "claude", status=2).err
