"""A statement as one HTML page to send or print. It has no script, and loads nothing."""

import html
from collections.abc import Sequence
from datetime import date
from itertools import groupby

from tokenbook.render.page import Column, Row
from tokenbook.render.pages import parts
from tokenbook.render.pages.billing.statement import (
    amount_column,
    cost_column,
    in_cents,
    name_columns,
    remarks,
    terms,
)
from tokenbook.render.text import plain
from tokenbook.reports.billing.values import Statement

# Not from the locale, which could change a closed statement.
_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip

_STYLE = """
@page { margin: 18mm 16mm;
  @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif } }
* { box-sizing: border-box; margin: 0 }
body { font: 14px/1.5 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; color: #1b2230;
  background: #f1f2f5 }
main { max-width: 860px; margin: 40px auto; padding: 56px; background: #fff; box-shadow: 0 1px 4px #0002 }
header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: end; gap: 16px 32px }
h1 { font-size: 2em; line-height: 1.25; letter-spacing: -.01em }
.label, dt, thead th { font-size: .8em; font-weight: 600; letter-spacing: .04em; color: #5a6475 }
.label, dt { text-transform: uppercase }
.due { text-align: right }
.due strong { font-size: 2em; line-height: 1.25; white-space: nowrap }
.draft { margin-top: 20px; padding: 8px 12px; border: 1px solid #b7791f; color: #7a4f0e }
dl { display: flex; flex-wrap: wrap; gap: 14px 32px; margin: 24px 0 32px; padding-top: 20px;
  border-top: 2px solid #1b2230 }
.lines { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 7px 0 7px 18px; text-align: left; vertical-align: top; border-bottom: 1px solid #e2e5ea }
td, dd { overflow-wrap: anywhere }
tbody td:not(.figure) { min-width: 7em }
tr > :first-child { padding-left: 0 }
tr { break-inside: avoid }
thead th { border-color: #1b2230; vertical-align: bottom }
.figure { text-align: right; white-space: nowrap }
.section { break-after: avoid }
.section th { padding-top: 20px }
.total { break-before: avoid }
.total > * { border-top: 1px solid #1b2230; border-bottom: 0; padding-top: 10px; font-weight: 700 }
footer { margin-top: 32px; font-size: .87em; color: #5a6475; break-inside: avoid }
footer p + p { margin-top: 4px }
@media screen and (max-width: 700px) { main { margin: 0; padding: 24px 16px } .due { text-align: left } }
@media print {
  body { font-size: 10pt; background: none }
  main { max-width: none; margin: 0; padding: 0; box-shadow: none }
  .lines { overflow: visible }
}
"""


def to_html(report: Statement) -> str:
    (rows, totals), month = in_cents(report), _month(report["month"])
    currency, markup = totals["currency"], totals["markup_percent"]
    facts = {
        "For": report["name"],
        "From": report["issuer"],
        "Period": f"{month} ({report['timezone']})",
        "Closed on": report["closed_on"] and _day(report["closed_on"]),
        "Exchange rate": currency != "USD" and f"1 USD = {totals['exchange_rate']:f} {currency}",
        "Markup" if markup > 0 else "Discount": markup and f"{abs(markup):f}%",
    }
    listed = (f"<div><dt>{name}</dt><dd>{_text(fact)}</dd></div>" for name, fact in facts.items() if fact)
    warnings = ["Made-up data."] * report["demo"]
    warnings += ["Draft: these figures may still change."] * (not report["closed_on"])
    method = f"Each amount is the exact cost{terms(totals)}, rounded so that the lines add up to the total."
    notes = [method] * bool(rows) + [note.text for note in remarks(report)]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>AI usage statement, {_text(report["name"])}, {month}</title>
<style>{_STYLE}</style>
<main>
<header>
<div><p class="label">AI usage statement</p><h1>{month}</h1></div>
<div class="due"><p class="label">Total</p><strong>{totals["amount"]:,f} {_text(currency)}</strong></div>
</header>
{f'<p class="draft">{" ".join(warnings)}</p>' if warnings else ""}
<dl>{"".join(listed)}</dl>
{_table(report, rows, totals) if rows else "<p>There is no usage to bill in this month.</p>"}
<footer>{"".join(f"<p>{_text(note)}</p>" for note in notes)}</footer>
</main>
</html>
"""


def _table(report: Statement, rows: Sequence[Row], totals: Row) -> str:
    names = name_columns(report)
    figures = [
        parts.count_column("Requests", "events"),
        parts.count_column("Tokens", "total"),
        cost_column(report),
        amount_column(report),
    ]
    if totals["estimated_usd"] and totals["reported_usd"]:
        names.append(Column("Basis", _basis))
    columns = [*names, *figures]
    lines = [f"<thead><tr>{''.join(_cell('th', own, own.title) for own in columns)}</tr></thead><tbody>"]
    for adjusts, section in groupby(rows, lambda row: row["adjusts"]):
        if adjusts:
            title = f"Adjustments for {_month(adjusts)}"
            lines.append(f'<tr class="section"><th colspan="{len(columns)}">{title}</th></tr>')
        lines += [
            f"<tr>{''.join(_cell('td', own, own.cell(row)) for own in columns)}</tr>" for row in section
        ]
    sums = "".join(_cell("td", own, own.cell(totals)) for own in figures)
    lines.append(f'<tr class="total"><th colspan="{len(names)}">Total</th>{sums}</tr></tbody>')
    return "\n".join(['<div class="lines"><table>', *lines, "</table></div>"])


def _basis(row: Row) -> str:
    if row["estimated_usd"]:
        return "part estimated" if row["reported_usd"] else "estimated"
    return "reported" if row["reported_usd"] else ""


def _cell(tag: str, column: Column, text: str) -> str:
    attribute = ' class="figure"' if column.right else ""
    return f"<{tag}{attribute}>{_text(text)}</{tag}>"


def _text(text: object) -> str:
    return html.escape(plain(str(text)))


def _month(month: str) -> str:
    return f"{_MONTHS[int(month[5:]) - 1]} {month[:4]}"


def _day(day: date) -> str:
    return f"{day.day} {_month(f'{day:%Y-%m}')}"
