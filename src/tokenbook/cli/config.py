"""`tokenbook config`."""

import os

from tokenbook import settings
from tokenbook.capture.caps import budgets
from tokenbook.cli import options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.pricing import Prices
from tokenbook.render.json_text import json_line
from tokenbook.render.page import Column, Page, Row, Table
from tokenbook.reports.engine.clients import configured_clients
from tokenbook.reports.engine.dates import configured_zone
from tokenbook.reports.engine.teams import configured_teams
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.reports.plans import configured_plans
from tokenbook.usage.passwords import without_passwords


def config(parser: Parser) -> Run:
    parser.add_json()
    parser.examples(("TOKENBOOK_STORE=0 tokenbook config", "see the environment win over config.toml"))
    return _run


def _run(arguments: Arguments) -> None:
    loaded = settings.load()
    Prices(loaded.prices)  # So that a mistake in them is named here too.
    values = {
        **{
            key: without_passwords(value) if isinstance(value, str) else value
            for key, value in loaded.values.items()
        },
        "reports.timezone": configured_zone(loaded).name,
        "clients": list(configured_clients(loaded)),
        "plans": list(configured_plans(loaded)),
        "teams": list(configured_teams(loaded)),
        # Names alone: the command that a budget runs may hold a secret.
        "budgets": [budget.name for budget in budgets.configured(loaded)]
        if loaded.values["budgets"]
        else None,
        "prices": f"{len(loaded.prices)} of your own" if loaded.prices else None,
    }
    rows = [{"key": key, "value": value, "origin": loaded.origins[key]} for key, value in values.items()]
    report = {
        "schema": SCHEMA,
        "report": "config",
        "file": loaded.file,
        "exists": os.path.exists(loaded.file),
    }
    options.show_plainly(arguments, {**report, "rows": rows}, _page)


def _page(report: Row) -> Page:
    file = report["file"]
    columns = [
        Column("Setting", lambda row: row["key"]),
        Column("From", lambda row: row["origin"].replace(file, "config.toml"), style=_origin_style),
        Column("Value", _value),
    ]
    return Page(
        "Settings", file + ("" if report["exists"] else " (not there yet)"), [Table(columns, report["rows"])]
    )


def _origin_style(row: Row) -> str:
    return "dim" if row["origin"] == settings.DEFAULT else "cyan"


def _value(row: Row) -> str:
    value = row["value"]
    if value in (None, [], {}):
        return "-"
    return json_line(value) if isinstance(value, bool | list | dict) else str(value)
