"""A statement, and the list of them. A closed one must keep its figures and wording."""

from decimal import Decimal
from fractions import Fraction

from tokenbook.render.page import Column, Page, Row, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import dollars
from tokenbook.reports.billing.amounts import apportion, in_currency
from tokenbook.reports.billing.values import Item, Listing, Month, Statement
from tokenbook.usage.spelling import plural, some


def statement(report: Statement) -> Page:
    totals = report["totals"]
    columns = [
        *name_columns(report),
        *[Column("Adjusts", lambda row: row["adjusts"] or "")]
        * any(row["adjusts"] for row in report["rows"]),
        parts.count_column("Requests", "events", drop=2),
        parts.token_column("Tokens", "total", drop=3),
        cost_column(report),
        Column("Rate", lambda row: f"{row['exchange_rate']:f}", right=True, drop=1),
        Column("Markup", lambda row: f"{row['markup_percent']:f}%", right=True, drop=1),
        amount_column(report),
    ]
    state = f"closed on {report['closed_on']}" if report["closed_on"] else "open"
    facts = [report["month"], report["timezone"], state, *["made-up data"] * report["demo"]]
    rows, rounded_totals = in_cents(report)
    return Page(
        f"Statement for {report['name']}",
        " · ".join(facts),
        [Table(columns, rows, rounded_totals) if rows else Text("No usage to bill in this month.")],
        [Text(f"Amount = cost{terms(totals)}.", "dim")] * bool(rows and terms(totals)) + remarks(report),
        (*report["by"], "adjusts", *(field for field in Item.__annotations__ if field != "adjusts")),
    )


def name_columns(report: Statement) -> list[Column]:
    return [parts.name_column(dimension) for dimension in report["by"]]


def cost_column(report: Statement) -> Column:
    def cost(row: Row) -> str:
        return parts.cost({**row, "cost_usd": row["cents"]})

    return parts.cost_columns(report["totals"])[0]._replace(cell=cost)


def amount_column(report: Statement) -> Column:
    title = f"Amount ({report['totals']['currency']})"
    return Column(title, lambda row: f"{row['amount']:,f}", right=True, summed=True)


def in_cents(report: Statement) -> tuple[list[Row], Row]:
    """The rows and totals with `cents`: a cost that adds up as it is shown."""
    cents = apportion([Fraction(row["cost_usd"]) * 100 for row in report["rows"]])
    rows: list[Row] = [
        {**row, "cents": in_currency(own, 2)} for row, own in zip(report["rows"], cents, strict=True)
    ]
    return rows, {**report["totals"], "cents": in_currency(sum(cents), 2)}


def terms(totals: Row) -> str:
    currency, markup = totals["currency"], totals["markup_percent"]
    rate = f" × {totals['exchange_rate']:f} {currency} per USD" if currency != "USD" else ""
    return rate + (f", {'plus' if markup > 0 else 'less'} {abs(markup):f}%" if markup else "")


def remarks(report: Statement) -> list[Text]:
    totals, notes = report["totals"], []
    estimate = "from the tokens used, at prices per token, and not taken from a provider's bill"
    if totals["estimated_usd"] and totals["reported_usd"]:
        reported, estimated = dollars(totals["reported_usd"]), dollars(totals["estimated_usd"])
        notes.append(f"Of the cost, providers reported {reported}; {estimated} is an estimate {estimate}.")
    elif totals["estimated_usd"]:
        notes.append(f"All costs are estimates {estimate}.")
    elif totals["reported_usd"]:
        notes.append("All costs are as the providers reported them.")
    if any(row["adjusts"] for row in report["rows"]):
        notes.append("Adjustments are usage that was recorded or revised after its month had been closed.")
    warnings = list(report["incomplete"])
    if totals["unpriced_events"] > 0:
        models = some([parts.name("model", model) for model in report["unpriced_models"]])
        warnings.append(
            f"Not charged, for lack of a price: {plural(totals['unpriced_events'], 'request')} to {models}. "
            "~ marks a partial cost, - a missing one."
        )
    return [*(Text(note, "dim") for note in notes), *(Text(warning, "yellow") for warning in warnings)]


def listing(report: Listing) -> Page:
    def amount(row: Row) -> str:
        own: Decimal | None = row["amount"]
        return f"no rate for {row['currency']}" if own is None else f"{own:,f} {row['currency']}"

    columns = [
        parts.name_column("client")._replace(repeats=False),
        Column("Month", lambda row: row["month"]),
        Column("State", lambda row: row["state"], style=lambda row: "green" if row["closed_on"] else ""),
        Column("Closed on", lambda row: str(row["closed_on"] or ""), drop=2),
        parts.count_column("Requests", "events", drop=3),
        *[parts.count_column("Of them late", "late_events", drop=3)]
        * any(row["late_events"] for row in report["rows"]),
        Column("Cost", parts.cost, right=True, drop=1),
        Column("Amount", amount, right=True),
    ]
    notes = [Text(f"Incomplete: {lack}", "yellow") for lack in report["incomplete"]]
    subtitle = "made-up data" * report["demo"]
    return Page("Statements", subtitle, [Table(columns, report["rows"])], notes, tuple(Month.__annotations__))
