"""The view `tokenbook_costs` gives the reports' figures."""

import random
import re
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.support.clickhouse import CLUSTER
from tests.support.logs import pi_reply, pi_session, reply
from tests.team.fleet import over, over_databases
from tests.team.test_privileges import GUIDE
from tokenbook.pricing import Prices
from tokenbook.team.databases import sql
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import Batch, Pusher
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import TokenbookError

HOUSE = "[prices.house]\ninput = {}\noutput = 0\n"


def ask(route, select):
    with closing(connect(route.url)) as database:
        return list(database.rows(select))


def by_person(route):
    rows = ask(
        route, "SELECT person, sum(cost_usd), sum(unpriced_requests) FROM tokenbook_costs GROUP BY person"
    )
    return {person: (cost, unpriced) for person, cost, unpriced in rows}


def write_every_kind(machine, rng):
    """Each listed model whose price has hours, and some with dates or thresholds, at random times."""
    prices = Prices()
    schedules = {entry: prices.schedule(*entry.split("/", 1)[::-1]) for entry in prices.table.entries()}
    models = [
        *(entry for entry, schedule in schedules.items() if schedule.hours),
        *rng.sample([entry for entry, schedule in schedules.items() if schedule.starts], 6),
        *rng.sample([entry for entry, schedule in schedules.items() if schedule.thresholds], 6),
        *(
            "claude-sonnet-4-5-20250929",
            "claude-opus-4-6",
            "house",
            "House-20260101",
            "llama3:8b",
            "unheard-of",
        ),
    ]
    start, rows = datetime(2026, 1, 1, tzinfo=UTC), []
    for number in range(500):
        model = rng.choice(models + models[-6:] + models[:4])
        at = start + timedelta(minutes=15 * rng.randrange(35_000))
        for turn in range(rng.randrange(1, 4)):
            row = reply(
                f"{machine.name}-{number}-{turn}",
                at=at + timedelta(seconds=turn),
                model=model,
                input=rng.choice([10, 3000, 3001, 200_000, 200_001, 600_000]),
                output=rng.randrange(1, 999),
                cwd=rng.choice(["/code/shop", "/code/blog"]),
            )
            written = rng.choice([0, 700])
            row["message"]["usage"] |= {
                "cache_read_input_tokens": rng.choice([0, 50]),
                "cache_creation_input_tokens": written,
                "cache_creation": {"ephemeral_1h_input_tokens": written // 7},
                "service_tier": rng.choice(["standard", "standard", "standard", "batch", "priority"]),
                "inference_geo": rng.choice(["global", "global", "us"]),
                "server_tool_use": {"web_search_requests": rng.choice([0, 0, 0, 2])},
            }
            rows.append(row)
    machine.claude_log("a.jsonl", *rows)
    logged = (
        pi_reply(
            f"{machine.name}-{model}-{cost}-{reported}", model=model, output=6, cost=cost, reported=reported
        )
        for model in models[-5:]
        for cost in (0, 0.25)
        for reported in (False, True)
    )
    machine.pi_log("pi.jsonl", pi_session(machine.name), *logged)


@over("postgres", "clickhouse", "distributed")
def test_each_row_is_the_owners_report_also_for_models_pushed_after_set_up(route, machine, request):
    route.reader.config(
        "prices.house = [{input = 1, output = 2, long_context = {above = 3000, input = 10, output = 20}},"
        " {from = 2026-06-10, input = 3, output = 4, web_search = 0.5}]"
    )
    cluster = ["--cluster", CLUSTER] * ("distributed" in request.node.name)
    route.reader.run("push", route.url, "--setup", *cluster)
    people = machine("ana"), machine("bo")
    for seed, person in enumerate(people):
        write_every_kind(person, random.Random(seed))
    route.send(*people)

    keys = ("person", "project", "source", "model")
    columns = {name: f"{name}_tokens" for name in ("input", "cache_read", "cache_write", "output", "total")}
    columns |= {"events": "requests", "unpriced_events": "unpriced_requests"}
    columns |= {name: name for name in ("cost_usd", "reported_usd", "estimated_usd")}
    rows = route.json("daily", "--all", "-z", "UTC", "--by", ",".join(keys))["rows"]
    expected = sorted(
        (date.fromisoformat(row["period"]), *map(row.get, keys), *(Decimal(row[name]) for name in columns))
        for row in rows
    )
    assert all(any(Decimal(row[name]) for row in rows) for name in columns)
    select = f"SELECT day, {', '.join((*keys, *columns.values()))} FROM tokenbook_costs"
    assert sorted(ask(route, select)) == expected
    route.reader.run("push", route.url, "--setup", *cluster)
    assert sorted(ask(route, select)) == expected


@over_databases
def test_the_prices_are_the_owners_as_of_the_last_set_up(route, machine):
    ana, owner = machine("ana"), route.reader
    ana.config(HOUSE.format(900))
    ana.claude_log("a.jsonl", reply("a", model="house", input=1_000_000))
    owner.config(HOUSE.format(2))
    owner.run("push", route.url, "--setup")
    route.send(ana)
    assert by_person(route) == {"ana": (2, 0)}

    for config, expected in (HOUSE.format(5), (5, 0)), ("", (0, 1)):
        owner.config(config)
        owner.run("push", route.url, "--setup")
        assert by_person(route) == {"ana": expected}


@over_databases
def test_a_pusher_with_other_rates_prices_only_its_own_requests(route, machine):
    ana = machine("ana")
    ana.config(HOUSE.format(2))
    ana.claude_log("a.jsonl", reply("a", model="house", input=1_000_000))
    route.send(ana)

    own = {"input": 7, "output": 0, "long_context": {"above": 5, "input": 9, "output": 0}}
    tariff = Tariffs.configured({"house": own}).of("house", "", "")
    ((provider, tier),) = ask(route, "SELECT provider, tier FROM tokenbook_events")
    names = {"model": "house", "provider": provider, "tier": tier, "tariff": tariff.name}

    def send(rows, *sizes):
        numbers = [{"key": n, "at": 10**12, "single": 1, "requests": 1, "input": n} for n in sizes]
        batch = Batch(
            [tuple(names.get(name, "") for name in sql.LABELS)],
            [(*(one.get(name, 0) for name in sql.NUMBERS), 0) for one in numbers],
            [rows],
        )
        with closing(connect(route.url)) as database:
            database.send(Pusher("bo", "bo", "bo"), 1, batch)

    send(tariff.rows, 1000)
    assert by_person(route) == {"ana": (2, 0), "bo": (Decimal("0.009"), 0)}
    with pytest.raises(TokenbookError):
        send(tariff.rows.replace("9000000", "-9000000"), 1000)
    # The sums are not parted at a threshold that the owner lacks, so this one cannot be priced.
    send(tariff.rows, 2)
    assert by_person(route) == {"ana": (2, 0), "bo": (0, 2)}
    ana.run("push", route.url, "--setup")
    assert by_person(route) == {"ana": (2, 0), "bo": (Decimal("0.002004"), 0)}


@over_databases
def test_the_guides_query_for_grafana(route, machine):
    ana = machine("ana")
    ana.claude_log("a.jsonl", reply("a", model="claude-sonnet-4-5", output=1_000_000))
    route.send(ana)
    select = re.search(r"```sql\n(SELECT day.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1]
    ((day, *rest),) = ask(
        route, select.replace("$__timeFilter(day)", "day BETWEEN '2026-03-01' AND '2026-04-01'")
    )
    assert (str(day)[:10], *rest) == ("2026-03-10", "ana", 15)
