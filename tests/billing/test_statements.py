"""Sonnet's output costs $15 a million, so 100,000 tokens are $1.50."""

import csv
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import tokenbook
from tests.billing.test_clients import use as use_remote
from tests.support.browser import chromium
from tests.support.logs import cost_state, pi_reply, pi_session, reply
from tests.support.store import sql

ACME = '[clients.acme]\nprojects = ["/work/acme"]\n'
EURO = ACME + 'currency = "EUR"\nexchange_rate = 0.9\nmarkup_percent = 25\n'
DEARER = '[prices."claude-sonnet-4-5"]\ninput = 3\noutput = 30\n'
JUNE, JULY = ("statement", "acme", "2026-06"), ("statement", "acme", "2026-07")
FORMATS = ((), ("--json",), ("--csv",), ("--markdown",), ("-o", "-"))


def use(home, id, output=100_000, at="06-10T12:00", cwd="/work/acme/api", log=None, **more):
    at = f"2026-{at}:00Z" if isinstance(at, str) else at
    return home.claude_log(f"{log or id}.jsonl", reply(id, output=output, at=at, cwd=cwd, **more))


def lines(cli, *words):
    return [(row["adjusts"], row["amount"]) for row in cli.rows(*words)]


def prune(cli):
    cli.run("prune", "--departed-before", "2026-12-01", "--apply")


@pytest.fixture
def june(home):
    """$1.50 and $3.00 for acme, and $15 for somebody else."""
    home.config(EURO)
    use(home, "other", 1_000_000, cwd="/work/globex/api", branch="globex-merger")
    return [use(home, "a"), use(home, "b", 200_000, cwd="/work/acme/web", branch="fix")]


def test_a_month_by_project_and_branch(june, cli):
    report = cli.json(*JUNE)
    assert [(row["project"], row["branch"], row["cost_usd"], row["amount"]) for row in report["rows"]] == [
        ("api", "main", "1.5", "1.69"),  # 1.6875
        ("web", "fix", "3", "3.37"),  # 3.375
    ]
    assert (report["state"], report["totals"]["amount"]) == ("open", "5.06")
    assert cli.json(*JUNE, "--close") | {"state": "open", "closed_on": None} == report
    assert [(row["model"], row["amount"]) for row in cli.rows(*JUNE, "--by", "model")] == [
        ("claude-sonnet-4-5", "5.06")
    ]


@pytest.mark.parametrize(
    ("currency", "rate", "amounts", "total"),
    [
        ("JPY", 151.3, ["2", "2", "3"], "7"),  # Each 2.2695.
        ("KWD", 0.307, ["0.004", "0.005", "0.005"], "0.014"),  # Each 0.004605.
        ("USD", 1, ["0.01", "0.02", "0.02"], "0.05"),  # Each 0.015.
    ],
)
def test_lines_add_up_in_the_smallest_unit(home, cli, currency, rate, amounts, total):
    home.config(f'{ACME}currency = "{currency}"\nexchange_rate = {{ "2026-06" = {rate} }}')
    for branch in "abc":
        use(home, branch, 1000, branch=branch)
    assert (
        sorted(row["amount"] for row in csv.DictReader(io.StringIO(cli.run(*JUNE, "--csv").out))) == amounts
    )
    assert cli.totals(*JUNE)["amount"] == total


def test_two_repositories_of_one_name_stay_two_lines(home, cli):
    home.config('[clients.acme]\nprojects = ["github.com/acme*"]')
    for output, remote in enumerate(("acme/api", "acme-labs/api", "acme/web", "globex/web"), 1):
        use_remote(home, output, f"clone-{output}", remote)
    rows = cli.rows("statement", "acme", "2026-03")
    assert [row["project"] for row in rows] == ["github.com/acme-labs/api", "github.com/acme/api", "web"]


def test_a_month_without_a_rate_says_so(june, home, cli):
    home.config(ACME + 'currency = "EUR"\n[clients.acme.exchange_rate]\n2026-05 = 0.9')
    assert "no exchange_rate for 2026-06" in cli.run(*JUNE, status=1).err
    assert "no rate for EUR" in cli.run("statement").out


@pytest.mark.parametrize(
    "config",
    [
        "",
        EURO.replace("clients.acme", "clients.renamed"),
        EURO.replace("0.9", "2") + DEARER + '[reports]\ntimezone = "Asia/Tokyo"',
        '[clients.acme]\nprojects = []\n[clients.globex]\nprojects = ["/work"]',
        "[clients.acme]\nprojects = 3\n[prices.x]\ninput = -1",
    ],
)
def test_a_closed_statement_stays_the_same(june, home, cli, config):
    cli.run(*JUNE, "--close")
    before = [cli.run(*JUNE, *words).out for words in FORMATS]
    for log in june:
        log.unlink()
    prune(cli)
    assert cli.totals("monthly", "--client", "acme")["events"] == 0
    use(home, "late")
    cli.run("backup", backup := home.path / "backup.db")
    home.config(config)
    home.env(TZ="America/Lima", TOKENBOOK_STORE_PATH=backup)
    assert [cli.run(*JUNE, *words).out for words in FORMATS] == before


def test_the_first_stored_format_still_reads_and_still_bills_once(june, home, cli):
    """The files are what `--close` stored and printed. A failure is no reason to make them again."""
    cli.run("collect")
    body = Path(__file__).with_name("closed-1.json").read_text()
    sql(home.store, f"INSERT INTO statements VALUES ('acme', '2026-06', 0, '{body}')")
    use(home, "late")
    printed = "".join(cli.run(*JUNE, *words).out for words in FORMATS)
    assert printed.splitlines() == Path(__file__).with_name("closed-1.txt").read_text("utf-8").splitlines()
    assert lines(cli, *JULY) == [("2026-06", "1.69")]

    sql(home.store, "UPDATE statements SET body = json_set(body, '$.version', 2)")
    assert "closed by a newer tokenbook" in cli.run(*JUNE, status=1).err
    sql(home.store, "UPDATE statements SET body = substr(body, 9)")
    assert "is damaged" in cli.run(*JULY, status=1).err
    cli.run(*JUNE, "--reopen")
    assert cli.totals(*JUNE)["amount"] == "6.75"


def test_late_usage_is_billed_once_on_the_next_open_statement(june, home, cli):
    cli.run(*JUNE, "--close")
    use(home, "late", 400_000)
    use(home, "july", 800_000, at="07-02T12:00")
    assert lines(cli, "statement", "acme", "2026-08") == []
    assert lines(cli, *JULY, "--close") == [(None, "13.50"), ("2026-06", "6.75")]
    assert lines(cli, "statement", "acme", "2026-08") == []
    use(home, "later", 800_000)
    listed = [
        (row["month"], row["state"], row["late_events"], row["amount"]) for row in cli.rows("statement")
    ]
    assert listed == [
        ("2026-06", "closed", 0, "5.06"),
        ("2026-07", "closed", 1, "20.25"),
        ("2026-08", "open", 1, "13.50"),
    ]
    cli.run(*JUNE, "--reopen")
    assert cli.totals(*JUNE)["output"] == 1_100_000


def test_prices_and_a_prune_make_no_adjustment_and_hide_none(june, home, cli):
    cli.run(*JUNE, "--close")
    home.config(ACME + DEARER)
    assert lines(cli, *JULY) == []
    saved = june[0].read_bytes()
    june[0].unlink()
    prune(cli)
    use(home, "late")
    assert lines(cli, *JULY) == [("2026-06", "3.00")]
    june[0].write_bytes(saved)
    assert lines(cli, *JULY) == [("2026-06", "3.00")]


def test_a_request_that_grew_is_billed_for_the_growth_alone(june, home, cli):
    cli.run(*JUNE, "--close")
    home.config(ACME + DEARER)
    whole = use(home, "a", 150_000, log="whole")
    assert lines(cli, *JULY, "--close") == [("2026-06", "1.50")]
    whole.unlink()
    prune(cli)
    assert lines(cli, "statement", "acme", "2026-08") == []


def test_usage_that_was_billed_within_a_running_total_is_not_billed_again(home, cli):
    home.config(ACME)
    first = reply("a", output=100_000, at="2026-06-10T12:00:00Z", cwd="/work/acme/api")
    total = cost_state({"claude-sonnet-4-5": (0, 300_000)}, start="2026-06-10T11:59:00Z")
    home.claude_log("session-1.jsonl", first, total | {"sessionId": "session-1"})
    assert cli.totals(*JUNE, "--close")["amount"] == "4.50"
    use(home, "b", 200_000, at="06-10T12:05", log="session-1/subagents/agent-x", agent="x")
    assert cli.totals("monthly")["output"] == 300_000
    assert sorted(lines(cli, *JULY)) == [("2026-06", "-3.00"), ("2026-06", "3.00")]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_a_new_time_zone_moves_no_request_out_of_or_into_a_closed_month(home, cli, zone):
    home.config(ACME)
    use(home, "before", at="06-30T23:00")
    use(home, "after", 200_000, at="07-01T01:00")
    use(home, "may", 400_000, at="05-31T23:00")
    assert lines(cli, *JUNE, "--close") == [(None, "1.50")]
    assert lines(cli, *JULY, "-z", zone) == [(None, "3.00")]
    assert lines(cli, "statement", "acme", "2026-05", "-z", zone) == [(None, "6.00")]


def test_a_project_that_changes_hands_is_not_billed_again(june, home, cli):
    cli.run(*JUNE, "--close")
    home.config(ACME.replace("clients.acme", "clients.buyer"))
    result = cli.run("statement", "buyer", "2026-06", "--json")
    assert json.loads(result.out)["rows"] == []
    assert "2 requests on acme's closed statements" in result.err
    assert "no longer in" in cli.run(*JULY, status=1).err

    home.config(ACME.replace("clients.acme", "clients.ACME"))
    use(home, "late")
    assert lines(cli, "statement", "ACME", "2026-07") == [("2026-06", "1.50")]


def test_closing_refuses_what_is_unfinished_unpriced_or_incomplete(june, home, cli):
    now = f"{datetime.now(UTC):%Y-%m}"
    assert "has not ended" in cli.run("statement", "acme", now, "--close", status=1).err
    use(home, "odd", model="mystery")
    assert "no price for mystery (1 request)" in cli.run(*JUNE, "--close", status=1).err
    use(home, "globex-secret", -5, cwd="/work/globex/api")
    assert "incomplete" in cli.run(*JUNE, "--close", status=1).err
    assert cli.json(*JUNE)["state"] == "open"

    page = cli.run(*JUNE, "--close", "--force", "-o", "-").out
    assert "1 request to mystery" in page
    assert "may lack usage" in page
    assert "globex" not in page
    home.config(EURO + "[prices.mystery]\ninput = 1\noutput = 1")
    assert lines(cli, *JULY) == []


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("acne 2026-06", 2, "Did you mean acme?"),
        ("acme 2026-13", 2, "such as 2026-06"),
        ("acme --close", 2, "needs a client and a month"),
        ("acme 2026-06 --reopen", 1, "is not closed"),
        ("acme 2026-06 -o june.pdf", 2, "ends in .html"),
        ("acme 2026-06 --by person", 2, "--from"),
        ("acme 2026-06 --close --no-history", 2, "--no-history"),
        ("acme 2026-06 --close --from postgresql://nowhere.invalid/db", 2, "machine import"),
    ],
)
def test_a_wrong_call_is_explained(june, cli, words, status, said):
    assert said in cli.run("statement", *words.split(), status=status).err


def test_a_ledger_that_fails_gives_no_statement(june, home, cli):
    assert "needs the ledger" in cli.run(*JUNE, "--close", status=1, env={"TOKENBOOK_STORE": 0}).err
    home.write(home.store, "not a database, but long enough to be looked at" * 9)
    assert "Statements need the ledger" in cli.run(*JUNE, status=1).err


def test_the_page_shows_names_as_text_and_says_what_is_estimated(june, home, cli):
    use(home, "c", branch="<img src=x onerror=alert(1)>")
    at = "2026-06-11T12:00:00Z"
    paid = pi_reply("p", at=at, output=1, cost=2, reported=True)
    home.pi_log("p.jsonl", pi_session(at=at, cwd="/work/acme/docs"), paid)
    cli.run(*JUNE, "-o", file := home.path / "june.html")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(file.as_uri())
        text = page.inner_text("body")
        assert page.pdf().count(b"/Type /Page\n") == 1
    for said in ("9.00 EUR", "<img src=x", "Draft", "reported $2.00; $6.00 is an estimate"):
        assert said in text


def test_python_and_config_know_clients(june, home, cli):
    report = tokenbook.report("statement", client="acme", month="2026-06")
    assert report["totals"]["amount"] == Decimal("5.06")
    assert [row["month"] for row in tokenbook.report("statement")["rows"]] == ["2026-06"]
    assert {row["key"]: row["value"] for row in cli.rows("config")}["clients"] == ["acme"]
    home.config(ACME + "markup = 5")
    assert "clients.acme.markup in" in cli.run("config", status=1).err


def test_the_demo_has_a_client(cli):
    row = cli.rows("statement", "--demo")[0]
    assert cli.totals("statement", "acme", row["month"], "--demo")["amount"] == row["amount"]


@pytest.mark.parametrize("seed", range(6))
def test_all_statements_together_bill_each_request_once(home, cli, seed):
    """Each request lies near a month's edge."""
    rng, outputs, places, closed = random.Random(seed), {}, {}, {}
    months = [f"2026-{month:02}" for month in range(2, 10)]

    def configure():
        first, second = rng.sample(["/work/a", "/work/b"], 2)
        zone = rng.choice(["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"])
        home.config(
            f'[reports]\ntimezone = "{zone}"\n[clients.x]\nprojects = ["{first}"]\n'
            f'[clients.y]\nprojects = ["{second}"]\n{DEARER * rng.randrange(2)}'
        )

    configure()
    for step in range(45):
        action = rng.choice(["arrive"] * 4 + ["grow", "close", "close", "close", "reopen", "configure"])
        if action == "arrive":
            at = datetime(2026, rng.randrange(3, 7), 1, tzinfo=UTC) + timedelta(hours=rng.uniform(-15, 15))
            places[id := f"r{step}"] = {"at": at, "cwd": rng.choice(["/work/a", "/work/b"])}
        if action == "arrive" or (action == "grow" and outputs and (id := rng.choice(list(outputs)))):
            outputs[id] = outputs.get(id, 0) + rng.randrange(1, 10**6)
            use(home, id, outputs[id], log=f"log{step}", **places[id])
        elif action == "close":
            which = rng.choice("xy"), rng.choice(months[:6])
            report = cli.json("statement", *which, "--close")
            assert closed.setdefault(which, report) == report
        elif action == "reopen" and closed:
            del closed[which := rng.choice(list(closed))]
            cli.run("statement", *which, "--reopen")
        elif action == "configure":
            configure()

    billed, listed = (
        Counter(),
        {(row["client"], row["month"]): row["amount"] for row in cli.rows("statement")},
    )
    for which in ((client, month) for client in "xy" for month in months):
        report = cli.json("statement", *which)
        assert closed.get(which, report) == report
        total = report["totals"]["amount"]
        assert sum(Decimal(row["amount"]) for row in report["rows"]) == Decimal(total)
        assert listed.get(which, "0.00") == total
        billed.update(events=report["totals"]["events"], output=report["totals"]["output"])
    assert billed == {"events": len(outputs), "output": sum(outputs.values())}
