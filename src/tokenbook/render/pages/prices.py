"""The pages of `tokenbook prices`."""

from collections.abc import Sequence
from decimal import Decimal

from tokenbook.pricing.listing import KINDS, About, Catalogue, ModelPrices
from tokenbook.pricing.local import LOCAL
from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.text import count, short_count

_TITLES = ("Input", "Cache read", "Write 5m", "Write 1h", "Output")
_DROP_ORDER = (0, 1, 2, 3, 0)
_UNITS = {
    "mtok": "tokens per million",
    "mchars": "characters per million",
    "kpages": "pages per thousand",
    "kcount": "per thousand",
    "hours": "per hour",
}


def _rate(dollars: Decimal | None) -> str:
    if dollars is None:
        return "-"
    whole, _, fraction = f"{dollars:,f}".partition(".")
    return f"${whole}.{fraction:0<2}"


def _style(row: Row) -> str:
    return "dim" if not row.get("current", True) else "cyan" if row["custom"] else ""


def _rate_column(kind: str, title: str, drop: int) -> Column:
    return Column(title, lambda row: _rate(row[kind]), right=True, drop=drop, style=_style)


def _other_unit(name: str, dollars: Decimal) -> str:
    what, _, unit = name.rpartition("_")
    return f"{what.replace('_', ' ')} {_UNITS.get(unit, unit)} {_rate(dollars)}"


def _footnotes(report: About) -> list[Text]:
    origin = f"Data of {report['data_date']}, from {report['source']} and LiteLLM."
    return [Text(f"Dollars per million tokens. {origin}", "dim")]


def catalogue_page(report: Catalogue) -> Page:
    columns = [
        Column("Provider", lambda row: "your own" if row["custom"] else row["provider"], repeats=False),
        Column("Model", lambda row: row["model"], least=30, style=_style),
        *map(_rate_column, KINDS, _TITLES, _DROP_ORDER),
    ]
    more = Text(
        "tokenbook prices MODEL shows tiers, dates and long prompts; --all lists every provider.", "dim"
    )
    table = Table(columns, report["rows"])
    return Page("Prices", "today's standard rates", [table], [*_footnotes(report), more])


def model_page(report: ModelPrices) -> Page:
    rows: Sequence[Row] = report["rows"]

    def prompt(row: Row, brief: bool = False) -> str:
        return f">{(short_count if brief else count)(row['prompt_above'])}" if row["prompt_above"] else ""

    conditions = {
        "tier": Column("Tier", lambda row: row["tier"], repeats=False),
        "from": Column("From", lambda row: str(row["from"] or ""), style=_style),
        "hours": Column("Hours (UTC)", lambda row: row["hours"] or "", style=_style),
        "prompt_above": Column(
            "Prompt", prompt, right=True, short=lambda row: prompt(row, True), style=_style
        ),
        "custom": Column("Set by", lambda row: "you" if row["custom"] else "", style=_style),
    }
    columns = [column for key, column in conditions.items() if any(row[key] for row in rows)]
    columns += map(_rate_column, KINDS, _TITLES, _DROP_ORDER)
    blocks: list[Table | Text] = [Table(columns, rows)]
    if units := report["other_units"]:
        blocks.append(Text(f"Also: {'; '.join(map(_other_unit, units, units.values()))}."))
    if since := report["weekends_off_peak_from"]:
        blocks.append(Text(f"From {since}, weekends are off-peak all day."))
    footnotes = _footnotes(report)
    if any(row["entry"] is None for row in rows):
        footnotes.append(Text("- No rate by the token is known, so such usage is unpriced.", "yellow"))
    matched = "your own price" if report["custom"] else f"matches {report['entry']}"
    if report["entry"] == LOCAL and not report["custom"]:
        matched = "runs on your own machine"
    return Page(report["model"], matched, blocks, footnotes)
