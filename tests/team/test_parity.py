"""The same logs give the same reports on one machine, through bundles, and through each database."""

import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.logs import codex_response, codex_session, codex_turn, pi_reply, pi_session, reply
from tests.team.fleet import Bundles, over, over_routes

REPORTS = [
    ("monthly",),
    ("daily", "--all", "-z", "Europe/Berlin", "--by", "source,model"),
    ("daily", "--since", "2026-03-28", "--until", "2026-03-30", "-z", "Asia/Kathmandu"),
    ("weekly", "--all", "--by", "project,branch,subagent"),
    ("monthly", "--model", "opus", "--project", "shop", "--source", "claude"),
    ("compare", "--since", "2026-03-30", "--until", "2026-04-01"),
    ("trends", "--since", "2026-03-27", "--until", "2026-04-05"),
    ("models",),
    ("projects",),
    ("session", "--top", "0"),
    ("session", "--top", "2", "-z", "America/New_York"),
]
START = datetime(2026, 3, 27, 21, tzinfo=UTC)  # Europe changes its clocks two days later.


def write_logs(machines, rng):
    """Returns each request's true output. Sessions are copied between machines, and resumed there."""
    outputs = {}
    for number in range(12):
        here, there = rng.sample(machines, 2)
        where = {"cwd": f"/code/{rng.choice(['shop', 'blog'])}", "branch": rng.choice(["main", "fix"])}
        at, requests = START + timedelta(minutes=rng.randrange(6000)), []
        for turn in range(rng.randrange(2, 25)):
            at += timedelta(seconds=rng.randrange(1, 900))
            outputs[id := f"msg_{number}_{turn}"] = rng.randrange(10, 900)
            counts = {
                "input": rng.randrange(900),
                "cache_read": rng.randrange(300_000),
                "output": outputs[id],
            }
            model = rng.choice(["claude-sonnet-4-5", "claude-opus-4-6", "no-such-model"])
            requests.append(
                {"id": id, "at": at, "model": model, "agent": rng.choice([None, "a1"]), **counts, **where}
            )
        session = f"session-{number}"
        here.claude_log(f"{session}.jsonl", *(reply(**request, session=session) for request in requests))
        if number % 3 == 0:  # Copied while its last reply was still streaming.
            part = [*requests[:-1], requests[-1] | {"output": 1}]
            there.claude_log(f"{session}.jsonl", *(reply(**request, session=session) for request in part))
        elif number % 3 == 1:  # Resumed under a new id, which sorts first.
            outputs[f"more_{number}"] = 7
            more = requests[-1] | {"id": f"more_{number}", "at": at + timedelta(days=3), "output": 7}
            there.claude_log(
                f"a-{session}.jsonl", *(reply(**one, session=f"a-{session}") for one in [*requests, more])
            )

    for machine, days in zip(machines, (0, 5), strict=False):  # The same response, logged again later.
        at = START + timedelta(days=days)
        start = codex_session(f"thread-{days}", at=at, cwd="/code/api", remote="git@example.com:acme/api.git")
        machine.codex_log(
            "rollout.jsonl", start, codex_turn(at=at), codex_response("resp_1", at=at, input=9, output=40)
        )
    reported, estimated = (
        pi_reply("p1", output=5, cost=0.25, reported=True),
        pi_reply("p2", output=6, cost=0.5),
    )
    machines[-1].pi_log("pi.jsonl", pi_session(), reported, estimated)
    return outputs | {"resp_1": 40, "p1": 5, "p2": 6}


def with_all_logs(machines, whole):
    for machine in machines:
        for log in machine.path.rglob("*.jsonl"):
            place = (whole.path / log.relative_to(machine.path)).with_stem(f"{log.stem}-{machine.name}")
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(log, place)
    return whole


def without_paths(report):
    """And without people, whom only a team's database knows."""
    for row in report["rows"]:
        for key in ("path", "person", "people"):
            row.pop(key, None)
    return report


@over("bundles", "postgres", "clickhouse", "distributed", "two shards")
def test_every_report_is_the_same_as_on_one_machine(route, machine):
    machines = [machine(name) for name in ("ana", "bo", "cy")]
    outputs = write_logs(machines, random.Random(1))
    whole = with_all_logs(machines, machine("whole"))

    route.send(*machines, machines[0])

    assert route.counts() == (len(outputs), sum(outputs.values()))
    for words in REPORTS:
        assert without_paths(route.json(*words)) == without_paths(whole.json(*words)), words
    blocks, expected = (one.json("blocks", "--since", "2026-03-01")["rows"] for one in (route, whole))
    if isinstance(route, Bundles):
        assert blocks == expected
    else:  # In a team, each person has blocks of their own.
        assert sum(row["output"] for row in blocks) == sum(row["output"] for row in expected) > 0


@over_routes
def test_own_price_thresholds_are_exact_though_the_sums_do_not_know_them(route, machine):
    ana = machine("ana")
    ana.claude_log("a.jsonl", *(reply(f"m{size}", input=size, model="house") for size in (1000, 2000, 5000)))
    route.send(ana)
    route.reader.config(
        "[prices.house]\ninput = 1\noutput = 1\nlong_context = {above = 3000, input = 10, output = 1}"
    )

    assert route.totals()["cost_usd"] == "0.053"  # 3,000 tokens at $1 a million, and 5,000 at $10.


@over_routes
def test_a_price_that_changes_within_a_week_or_month_is_applied_from_its_day(route, machine):
    ana = machine("ana")
    days = {"07": 1000, "08": 2000, "09": 3000, "10": 4000, "20": 5000}  # The 8th is a Sunday.
    rows = (
        reply(day, input=size, model="house", at=f"2026-03-{day}T12:00:00Z") for day, size in days.items()
    )
    ana.claude_log("a.jsonl", *rows)
    route.send(ana)
    route.reader.config(
        'reports.week_start = "sunday"\n'
        "prices.house = [{input = 1, output = 1}, {from = 2026-03-10, input = 10, output = 1}]"
    )

    assert route.totals("--by", "machine")["cost_usd"] == "0.096"
    weeks = {row["period"]: row["cost_usd"] for row in route.json("weekly", "--all")["rows"]}
    assert weeks == {"2026-03-01": "0.001", "2026-03-08": "0.045", "2026-03-15": "0.05"}


@over_routes
@pytest.mark.parametrize("seed", [2, 3])
def test_any_series_of_changes_and_sends_ends_in_the_true_total(route, machine, seed):
    rng, machines = random.Random(seed), [machine("ana"), machine("bo")]
    best = Counter()
    for step in range(6):
        here = rng.choice(machines)
        for _ in range(2):
            ids = rng.sample(range(12), 4)
            outputs = {id: rng.randrange(1, 100) for id in ids}
            at = {id: START + timedelta(hours=9 * id + rng.randrange(30)) for id in ids}
            log = here.claude_log(
                f"{rng.randrange(2)}.jsonl",
                *(reply(f"m{id}", output=outputs[id], at=at[id], session=f"s{step}") for id in ids),
            )
            here.totals()
            best |= Counter(outputs)
        if rng.random() < 0.4:
            log.unlink()
        route.send(here)
        if rng.random() < 0.3:
            here.lose_ledger()

        assert route.counts() == (len(best), best.total())


@over_routes
def test_a_sender_that_lost_or_pruned_its_ledger_deletes_nothing(route, machine):
    ana = machine("ana")
    pruned = ana.claude_log("pruned.jsonl", reply("m1", output=1))
    lost = ana.claude_log("lost.jsonl", reply("m2", output=10))
    ana.claude_log("cut.jsonl", reply("m3", output=100), reply("m4", output=1000))
    route.send(ana)

    pruned.unlink()
    ana.run("prune", "--departed-before", "2100-01-01", "--apply")
    assert ana.totals()["output"] == 1110
    route.send(ana)
    lost.unlink()
    ana.claude_log("cut.jsonl", reply("m3", output=2))
    ana.lose_ledger()
    route.send(ana)

    assert route.counts() == (4, 1111)


@over_routes
def test_a_revised_request_replaces_its_earlier_value(route, machine):
    ana = machine("ana")
    log = ana.claude_log("a.jsonl", reply("m1", output=5))
    ana.pi_log("pi.jsonl", pi_session(), pi_reply("p1", output=1, cost=9, reported=True))
    route.send(ana)

    ana.append(log, reply("m1", output=900))
    ana.pi_log("pi.jsonl", pi_session(), pi_reply("p1", output=1, cost=2, reported=True))
    route.send(ana)

    assert route.counts() == (2, 901)
    assert route.totals()["reported_usd"] == ana.totals()["reported_usd"] == "2"


READER = """
from datetime import UTC, datetime
from tokenbook.sources.source import Source
from tokenbook.usage.records import Origin, Sighting

def read(log):
    for key, day, output in {rows}:
        yield Sighting(key, datetime(2026, 3, day, tzinfo=UTC), Origin("s"), "gpt-5", output=output)

SOURCE = Source("acme", ["~/.acme"], ["*.log"], read, version={version})
"""


@over_routes
def test_a_newer_parser_shrinks_moves_and_withdraws(route, machine, tmp_path, monkeypatch):
    ana = machine("ana")
    ana.write(".acme/a.log", "unchanged")
    for version, rows in enumerate(([(1, 1, 500), (2, 1, 60)], [(1, 9, 7)]), 1):
        module = f"acme_{tmp_path.name[-8:]}_{id(route)}_{version}"
        (tmp_path / f"{module}.py").write_text(READER.format(rows=rows, version=version))
        monkeypatch.syspath_prepend(tmp_path)
        for one in (ana, route.reader):
            one.config(f'sources.modules = ["{module}"]')
        route.send(ana)

    assert [
        (row["period"], row["events"], row["output"]) for row in route.json("daily", "--all")["rows"]
    ] == [("2026-03-09", 1, 7)]


@over_routes
def test_a_session_that_goes_on_after_its_copy_hands_over_as_it_does_locally(route, machine):
    ana = machine("ana")
    original = ana.claude_log("a.jsonl", reply("m1", output=1, session="a"))
    ana.claude_log(
        "b.jsonl",
        reply("m1", output=1, session="b"),
        reply("m2", output=10, session="b", at="2026-03-11T00:00:00Z"),
    )
    route.send(ana)
    ana.append(original, reply("m3", output=100, session="a", at="2026-03-12T00:00:00Z"))
    route.send(ana)

    assert without_paths(route.json("session")) == ana.json("session")


@over_routes
def test_machines_split_and_filter_with_a_shared_session_counted_once(route, machine):
    desk, laptop = machine("desk"), machine("laptop")
    desk.claude_log("a.jsonl", reply("m1", output=1))
    laptop.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=10))
    route.send(laptop, desk)

    assert route.by("machine") == {"desk": 1, "laptop": 10}
    assert route.totals("--machine", "Laptop")["output"] == 10
    assert {
        row["machine"]: row["output"] for row in route.json("machine", "list")["rows"] if not row["this"]
    } == {
        "desk": 1,
        "laptop": 10,
    }


@over_routes
def test_projects_match_by_repository_and_odd_names_stay_text(route, machine):
    ana, bo = machine("ana"), machine("bo")
    remotes = "https://ana:s3cret@example.com/acme/shop.git", "git@example.com:acme/shop"
    for one, folder, remote in zip((ana, bo), ("code/shop", "clone"), remotes, strict=True):
        one.write(f"{folder}/.git/config", f'[remote "origin"]\n\turl = {remote}\n')
        one.claude_log("a.jsonl", reply(one.name, output=1, cwd=str(one.path / folder / "src")))
    odd = 'it\'s "100%s" \\ {x}; -- é'
    ana.claude_log(
        "b.jsonl",
        reply("m1", output=10, cwd="/code/one/api", branch=odd),
        reply("m2", output=100, cwd="/code/two/api", branch="a\0b"),
        reply("m3", output=1000, cwd="/code/tools"),
    )
    route.send(ana, bo)

    assert route.by("project") == {"shop": 2, "one/api": 10, "two/api": 100, "tools": 1000}
    assert route.totals("--branch", odd)["output"] == 10


@over_routes
def test_a_repository_learned_later_moves_what_was_sent(route, machine):
    ana = machine("ana")
    ana.claude_log("a.jsonl", reply("m1", output=1, cwd=str(ana.write("shop/README", "").parent)))
    route.send(ana)
    ana.write("shop/.git/config", '[remote "origin"]\n\turl = git@example.com:acme/shop\n')
    route.send(ana)

    assert [(row["repository"], row["events"]) for row in route.json("projects")["rows"]] == [
        ("example.com/acme/shop", 1)
    ]
