"""The columns, headings and footnotes that reports share."""

import re
from collections.abc import Callable, Sequence

from tokenbook.render.page import Column, Drawing, Page, Row, Table, Text
from tokenbook.render.text import count, dollars, duration, percent, short_count
from tokenbook.reports.engine.values import AnyReport
from tokenbook.usage.fields import DEFAULT_ACCOUNT, DIMENSIONS, Dimension
from tokenbook.usage.spelling import plural, some


def cost(row: Row) -> str:
    """No price is not $0: `-` when nothing in the row has a price, and `~` when a part has none."""
    if not row["unpriced_events"]:
        return dollars(row["cost_usd"])
    return "-" if row["unpriced_events"] == row["events"] else f"~{dollars(row['cost_usd'])}"


def name(dimension: str, value: str) -> str:
    return value or DIMENSIONS.get(dimension, Dimension(dimension)).unnamed


def with_account(text: str, row: Row) -> str:
    return text if row["account"] == DEFAULT_ACCOUNT else f"{text} ({row['account']})"


def short_model(model: str) -> str:
    return re.sub(r"^(.*/)?(claude-(?=[a-z]))?|-20\d{6}$", "", model) or name("model", model)


def name_column(dimension: str, title: str = "", *, drop: int = 0, least: int = 16) -> Column:
    return Column(
        title or ("Pull request" if dimension == "pr" else dimension.capitalize()),
        lambda row: name(dimension, row[dimension]),
        short=(lambda row: short_model(row["model"])) if dimension == "model" else None,
        drop=drop,
        least=least,
    )


def count_column(title: str, key: str, drop: int = 0) -> Column:
    return Column(title, lambda row: count(row[key]), right=True, drop=drop, summed=True)


def token_column(title: str, key: str, drop: int = 0) -> Column:
    return count_column(title, key, drop)._replace(short=lambda row: short_count(row[key]))


def token_columns(drop: int) -> list[Column]:
    """The four buckets, which give way together, and their sum, which stays."""
    return [
        token_column("Input", "input", drop),
        token_column("Output", "output", drop),
        token_column("Cache write", "cache_write", drop),
        token_column("Cache read", "cache_read", drop),
        token_column("Tokens", "total"),
    ]


def bar_column(size: Callable[[Row], float], full: float = 0) -> Column:
    return Column("", lambda _: "", drop=1, style="cyan", size=size, full=full)


def cost_columns(totals: Row) -> list[Column]:
    """The cost, and a bar for it: for tokens, where nothing has a price."""
    title = "Est. cost" if totals["estimated_usd"] and not totals["reported_usd"] else "Cost"
    measure = "cost_usd" if totals["cost_usd"] else "total"
    return [
        Column(
            title, cost, right=True, summed=True, style=lambda row: "yellow" if row["unpriced_events"] else ""
        ),
        bar_column(lambda row: float(row[measure])),
    ]


def share_column(drop: int) -> Column:
    return Column("Share", lambda row: percent(row["share"]), right=True, drop=drop)


def omitted(report: Row, noun: str) -> list[str]:
    shown, more = len(report["rows"]), report["omitted"]
    note = f"Showing {shown:,} of {plural(shown + more, noun)} (--top 0 for all). The total covers all."
    return [note] if more else []


def models_column(drop: int, most: int | None = None) -> Column:
    def names(row: Row) -> str:
        return ", ".join(dict.fromkeys(short_model(model["model"]) for model in row["models"][:most]))

    return Column("Models", names, drop=drop, least=16, style="dim", listed=True)


def dates(report: Row) -> str:
    since, until, last = report["since"], report["until"], report["last"]
    if last:
        if last["count"] == 1:
            return "today" if last["unit"] == "day" else f"this {last['unit']}"
        return f"last {plural(last['count'], last['unit'])}"
    if since and until:
        return str(since) if since == until else f"{since} to {until}"
    return f"since {since}" if since else f"until {until}" if until else "all time"


def footnotes(report: AnyReport) -> list[Text]:
    totals, notes = report["totals"], []
    if totals.get("estimated_usd") and totals["reported_usd"]:
        reported, estimated = dollars(totals["reported_usd"]), dollars(totals["estimated_usd"])
        notes.append(
            Text(f"{reported} was reported by providers; {estimated} is estimated at API prices.", "dim")
        )
    elif totals.get("estimated_usd"):
        notes.append(Text("Costs are estimates at API prices, not a bill.", "dim"))
    if lacks := report.get("no_price_for", report["unpriced_models"]):
        models = some([name("model", lack) for lack in lacks])
        unpriced = totals.get("unpriced_events")
        amount = f" ({plural(unpriced, 'request')})" if unpriced else ""
        notes.append(
            Text(f"No price for {models}{amount}: ~ marks a partial cost, - a missing one.", "yellow")
        )
    return notes + [Text(f"Incomplete: {lack}", "yellow") for lack in report["incomplete"]]


def _with_real_cost(table: Table) -> Table:
    def real(row: Row) -> str:
        if "real_cost_usd" not in row:
            return ""
        return cost({**row, "cost_usd": row["real_cost_usd"], "unpriced_events": row["real_unpriced_events"]})

    columns = list(table.columns)
    if (at := next((at for at, column in enumerate(columns) if column.cell is cost), None)) is not None:
        what_if = columns[at]._replace(title="What if")
        columns[at : at + 1] = what_if._replace(title="Real cost", cell=real, style="dim"), what_if
    return table._replace(columns=columns)


def page(
    title: str,
    report: AnyReport,
    blocks: Sequence[Table | Text | Drawing],
    fields: Sequence[str],
    notes: Sequence[str] = (),
) -> Page:
    """With the range and filters in its heading, and what the totals lack at its foot."""
    facts = [dates(report), report["timezone"]]
    facts += [f"{dimension} {some(names) or '(no match)'}" for dimension, names in report["filters"].items()]
    if model := report.get("priced_as"):
        facts.append(f"priced as {model}")
        blocks = [_with_real_cost(block) if isinstance(block, Table) else block for block in blocks]
        fields = (*fields, "real_cost_usd")
        notes = [
            *notes,
            f"What if: the same tokens at {model}'s rates. Another model would use other tokens.",
        ]
    facts += ["made-up data"] * report["demo"]
    return Page(
        title, " · ".join(facts), blocks, [*(Text(note, "dim") for note in notes), *footnotes(report)], fields
    )


def session_facts(session: Row) -> Text:
    where = " on ".join(filter(None, (session["project"], session["branch"])))
    when = f"{session['first']:%Y-%m-%d %H:%M} for {duration(session['duration_seconds'])}"
    return Text(f"{session['source']} in {where}, {when}, {plural(session['events'], 'request')}.")
