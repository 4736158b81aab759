import re
from collections.abc import Callable
from typing import Any

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import count, dollars, percent, short_count
from tokenbook.reports.outside.reconcile import Compared, Reconciliation

_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")  # Models match without it, and it leaves no room for the name.
_CAUSES = {
    "elsewhere": ("use elsewhere", "another person, program or machine uses the account."),
    "unlogged": ("never logged", "agents make small calls, such as for titles, that they do not log."),
    "uncertain": ("uncertain calls", "captured calls ended without their usage. See tokenbook calls."),
    "price": (
        "price or discount",
        "the rate differs from tokenbook's. Set yours under [prices] in config.toml.",
    ),
    "fees": ("fees", "charges that belong to no model, such as code execution."),
    "kinds": ("kinds of tokens", "the total agrees, but not its input, cache and output."),
    "not_billed": (
        "not on this bill",
        "a subscription or another account paid, or the export is older. Narrow with --source or --account.",
    ),
}


def reconcile(report: Reconciliation) -> Page:
    totals = report["totals"]
    rows: list[Row] = [{**row, "model": _DATE.sub("", row["model"]) or "(none)"} for row in report["rows"]]
    has_tokens, has_cost = totals["billed_total"] is not None, totals["billed_usd"] is not None
    columns = [
        Column("Day", lambda row: str(row["day"])),
        parts.name_column("model", least=10),
    ]
    if has_tokens:
        columns += [
            parts.token_column("Billed", "billed_total"),
            parts.token_column("Recorded", "total", drop=1),
            _difference("Difference", "difference", count)._replace(short=_signed("difference", short_count)),
        ]
    if has_cost:
        columns += [
            Column(
                "Billed $", lambda row: dollars(row["billed_usd"]), True, summed=True, drop=2 * has_tokens
            ),
            Column("Recorded $", parts.cost, True, summed=True, drop=2 * has_tokens),
            _difference("Diff. $", "difference_usd", dollars),
        ]
    columns.append(Column("Likely cause", lambda row: _CAUSES[row["cause"]][0] if row["cause"] else "agrees"))
    causes = dict.fromkeys(_CAUSES[row["cause"]] for row in rows if row["cause"])
    notes = [*parts.omitted(report, "row"), *(f"{name.capitalize()}: {why}" for name, why in causes)]
    if not has_tokens and (listed := totals["list_usd"]) and listed != totals["billed_usd"]:
        notes.append(f"Causes go by list prices, before discounts: {dollars(listed)} in all.")
    blocks: list[Table | Text] = [Table(columns, rows, totals), _verdict(report)]
    fields = ("day", "model", "cause", *Compared.__annotations__)
    return parts.page(f"{' and '.join(report['exports'])} against the ledger", report, blocks, fields, notes)


def _signed(key: str, number: Callable[[Any], str]) -> Callable[[Row], str]:
    return lambda row: ("+" if row[key] > 0 else "-" if row[key] else "") + number(abs(row[key]))


def _difference(title: str, key: str, number: Callable[[Any], str]) -> Column:
    return Column(
        title, _signed(key, number), True, summed=True, style=lambda row: "yellow" if row.get("cause") else ""
    )


def _verdict(report: Reconciliation) -> Text:
    if not report["differing"]:
        return Text("The bill and the ledger agree.", "green")
    shares = {"tokens": report["tokens_off_percent"], "dollars": report["cost_off_percent"]}
    off = " and ".join(
        f"{percent(n / 100)} of the billed {what}" for what, n in shares.items() if n is not None
    )
    side, style = ("within", "green") if report["within_tolerance"] else ("beyond", "yellow")
    return Text(
        f"The differences come to {off}: {side} the tolerance of {report['tolerance_percent']:g}%.", style
    )
