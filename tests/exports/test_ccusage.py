"""See story.py for the logs behind the reports."""

import itertools
import json
import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.exports.story import CLAUDE_TOTAL, CODEX_TOTAL, HAIKU, SONNET, claude_logs, write_logs
from tests.support.logs import pi_reply, pi_session, reply

SAMPLES = Path(__file__).with_name("samples")
REPORTS = {path.stem.removeprefix("ccusage-"): path for path in sorted(SAMPLES.glob("ccusage-*.json"))}
UTC_DAYS = REPORTS["15-daily-utc"]


def total_of(name):
    has_claude, has_codex = "codex" not in name, "codex" in name or name[:2] in ("19", "20")
    return CLAUDE_TOTAL * has_claude + CODEX_TOTAL * has_codex


def saved(home, name, days, model=SONNET, **extra):
    """A daily report, from the input tokens of each day."""
    counts = [({"inputTokens": count, "outputTokens": 0}, str(day)) for day, count in sorted(days.items())]
    rows = [{"date": day, **c, "modelBreakdowns": [{"modelName": model, **c}], **extra} for c, day in counts]
    return home.write(name, json.dumps({"daily": rows}))


def total(cli, *words):
    return cli.totals("monthly", *words)["total"]


def days(cli):
    return {row["period"]: row["total"] for row in cli.rows("daily", "--all")}


@pytest.mark.parametrize("name", REPORTS)
@pytest.mark.parametrize("kept", ["", "cde", "e", "ad"])
def test_a_report_adds_what_no_log_covers_also_when_logs_come_later(home, cli, name, kept):
    claude_logs(home, kept)
    logged = total(cli)
    (row,) = cli.rows("import", REPORTS[name])

    assert total(cli) == total_of(name) + logged * ("codex" in name)
    assert (row["tokens"], row["tokens"] + row["skipped_tokens"]) == (total(cli) - logged, total_of(name))
    assert total(cli, "--no-history") == logged
    write_logs(home)
    assert (total(cli), cli.totals("monthly")["events"]) == (CLAUDE_TOTAL + CODEX_TOTAL, 6)


def test_tokens_are_priced_again_by_model_and_agent(cli):
    cli.run("import", REPORTS["20-daily-pacific"])
    rows = cli.rows("daily", "-s", "2026-03-31", "-u", "2026-03-31", "--by", "source,model")
    costs = {(row["source"], row["model"]): row["cost_usd"] for row in rows}

    # Haiku: 3,000 at $1, 30,000 at $0.10 and 300 at $5. GPT-5: 2,000 at $1.25, 5,000 at $0.125, 700 at $10.
    assert costs == {("claude", HAIKU): "0.0075", ("codex", "gpt-5"): "0.010125"}


@pytest.mark.parametrize("zone", ["Pacific/Honolulu", "UTC", "Pacific/Auckland"])
def test_a_day_keeps_its_date(cli, home, zone):
    home.env(TZ=zone)
    cli.run("import", UTC_DAYS)
    assert days(cli) == {"2026-03-30": 111, "2026-03-31": 35_520, "2026-04-01": 444_000, "2026-04-02": 55_500}


@pytest.mark.parametrize("pair", list(itertools.combinations(REPORTS, 2)), ids="+".join)
def test_two_reports_of_the_same_usage_count_once(cli, pair):
    cli.run("import", *(REPORTS[name] for name in pair))
    totals = {total_of(name) for name in pair}
    assert total(cli) == (sum(totals) if totals == {CLAUDE_TOTAL, CODEX_TOTAL} else max(totals))


def test_order_and_repeats_never_matter(cli, home):
    answers = []
    for seed in range(3):
        shutil.rmtree(home.path / ".local", ignore_errors=True)
        for path in random.Random(seed).sample([*REPORTS.values(), UTC_DAYS], len(REPORTS) + 1):
            cli.run("import", path)
        answers.append(cli.rows("daily", "--all", "--by", "source,model"))

    assert answers[0] == answers[1] == answers[2]
    assert total(cli) == CLAUDE_TOTAL + CODEX_TOTAL
    assert len(cli.rows("import", "--list")) == len(REPORTS)


def test_reports_that_follow_each_other_add_up(cli, home):
    first = saved(home, "a.json", {"2026-01-30": 1, "2026-01-31": 20})
    second = saved(home, "b.json", {"2026-01-31": 30, "2026-02-01": 400})
    cli.run("import", first, second, saved(home, "c.json", {"2026-02-02": 5000}))

    assert days(cli) == {"2026-01-30": 1, "2026-01-31": 30, "2026-02-01": 400, "2026-02-02": 5000}


@pytest.mark.parametrize("seed", range(12))
def test_an_unknown_time_zone_never_doubles_usage(cli, home, seed):
    rng, start = random.Random(seed), datetime(2026, 3, 1, tzinfo=UTC)
    zones = ["America/New_York", "America/Los_Angeles", "Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney"]
    calls = sorted(
        (start + timedelta(minutes=rng.randrange(14 * 1440)), rng.randrange(1, 10**5)) for _ in range(50)
    )
    for zone in rng.sample(zones, 1 + seed % 2):
        sums = Counter()
        for at, size in calls:
            sums[at.astimezone(ZoneInfo(zone)).date()] += size
        cli.run("import", saved(home, "report.json", sums))
    whole = sum(size for _, size in calls)

    assert total(cli) == whole
    for name, kept in enumerate([calls[rng.randrange(10, 40) :], calls[::2], calls]):
        home.claude_log(f"{name}.jsonl", *(reply(f"{at}{size}", at=at, input=size) for at, size in kept))
        assert total(cli) == whole or (name == 1 and total(cli) < whole)


def test_a_higher_count_for_days_that_have_their_logs_adds_nothing(cli, home):
    claude_logs(home, "ad")
    cli.run("import", saved(home, "a.json", {"2026-03-30": 900, "2026-04-01": 900_000}))
    assert total(cli) == 444_111

    cli.run("import", saved(home, "b.json", {"2026-03-20": 5, "2026-03-30": 900, "2026-04-01": 900_000}))
    assert days(cli) == {"2026-03-20": 5, "2026-03-30": 900, "2026-04-01": 444_000}


def test_a_stated_time_zone_settles_a_day_beside_the_logs(cli, home):
    home.claude_log("a.jsonl", reply("m", input=7, at="2026-02-01T03:00:00Z"))
    report = saved(home, "a.json", {"2026-01-31": 100})

    assert "skipped 7 that logs" in cli.run("import", report).out
    cli.run("import", report, "-z", "UTC")
    assert total(cli) == 107


def test_logs_win_over_the_codex_tools_counts(cli, home):
    write_logs(home)
    doubled = REPORTS["codex-18-daily-utc"].read_text().replace('"inputTokens":7000', '"inputTokens":14000')
    cli.run("import", home.write("codex.json", doubled))

    assert total(cli, "--source", "codex") == CODEX_TOTAL


def test_a_report_that_names_no_agent(cli, home):
    report = saved(home, "a.json", {"2026-03-10": 50, "2026-03-01": 7})
    cli.run("import", report, "--source", "amp")
    assert total(cli, "--source", "amp") == 57

    cli.run("import", report)
    assert total(cli, "--source", "claude") == 57
    home.pi_log("a.jsonl", pi_session(), pi_reply("p", input=50))
    assert total(cli, "--source", "pi") == total(cli) == 57


def test_logs_of_a_model_that_is_not_claude_name_the_agent_and_win(cli, home):
    home.pi_log("a.jsonl", pi_session(), pi_reply("p", input=50, model="glm-5"))
    cli.run("import", saved(home, "a.json", {"2026-03-10": 100, "2026-03-01": 7}, "glm-5"))

    assert total(cli, "--source", "pi") == total(cli) == 57


def test_geminis_thoughts_are_output(cli, home):
    cli.run("import", saved(home, "a.json", {"2026-03-10": 50}, "gemini-2.5-pro", totalTokens=58))
    totals = cli.totals("monthly", "--source", "gemini")

    assert (totals["input"], totals["output"], totals["reasoning"]) == (50, 8, 8)


def test_a_dry_run_and_undoing(cli, home):
    copy = home.write("copy.json", f"npm warn exec\n{UTC_DAYS.read_text()}".encode("utf-16"))
    assert "Would add 535,131 tokens." in cli.run("import", copy, "--dry-run").out
    assert not home.store.exists()

    cli.run("import", copy, REPORTS["17-monthly-pacific"])
    assert "Took out 0 tokens" in cli.run("import", "--undo", UTC_DAYS).out
    assert days(cli) == {"2026-03-01": 35_631, "2026-04-01": 499_500}
    (left,) = cli.rows("import", "--list")
    assert "Would take out 535,131" in cli.run("import", "--undo", left["id"], "--dry-run").out
    cli.run("import", "--undo", left["id"])
    assert total(cli) == 0
    assert "Nothing was imported from" in cli.run("import", "--undo", copy, status=1).err

    cli.run("import", copy)
    copy.unlink()
    assert total(cli) == CLAUDE_TOTAL
    cli.run("import", "--undo", copy)
    assert total(cli) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UTC_DAYS.read_text()[:500], "truncated"),
        ('{"weekly": []}', "not a daily or monthly report"),
        (
            '{"daily": [{"date": "2026-01-01", "inputTokens": -1, "outputTokens": 0}]}',
            "$.daily[0].inputTokens",
        ),
        (
            '{"daily": [{"date": "03/04/2026", "inputTokens": 1, "outputTokens": 0}]}',
            "'03/04/2026', which is",
        ),
        ('{"daily": [{"date": "2026-01-01", "agent": "new", "inputTokens": 1, "outputTokens": 0}]}', "'new'"),
        ('{"x": ' + "[" * 10**5, "not a report that ccusage saved"),
        ("hello", "is not a saved ccusage report, Cursor's"),
        ((SAMPLES / "openrouter.csv").read_text(), "tokenbook reconcile"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_changes_nothing(cli, home, text, message):
    assert message in cli.run("import", UTC_DAYS, home.write("bad", text), status=1).err
    assert (total(cli), cli.rows("import", "--list")) == (0, [])


def test_an_empty_report(cli, home):
    assert "Added 0 tokens" in cli.run("import", home.write("a.json", "[]\n")).out
