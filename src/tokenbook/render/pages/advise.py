from tokenbook.render.page import Drawing, Page, Table, Text
from tokenbook.render.pages import parts
from tokenbook.render.text import dollars, percent, plain, wrap
from tokenbook.reports.advice.report import Advice, Advices

_FIELDS = (
    "kind",
    "title",
    "saving_usd",
    "share",
    "requests",
    "requests_usd",
    "evidence",
    "action",
    "sessions",
)
_WITH_COST = ("large_context", "fast_tier")
_NEARLY_ALL = 0.9
_WIDEST = 100
_INDENT = "   "


def advise(report: Advices) -> Page:
    rows, spent = report["rows"], parts.cost(report["totals"])
    blocks: list[Table | Text | Drawing] = [_entry(rank, row) for rank, row in enumerate(rows, 1)]
    tokens, examined = report["totals"]["total"], report["examined_tokens"]
    if examined and not rows:
        blocks.append(Text(f"Nothing here is worth changing. The range cost {spent}."))
    if examined < _NEARLY_ALL * tokens:
        blocks.append(
            Text(
                f"{percent(1 - examined / tokens)} of the tokens cannot be judged. Advice needs single"
                " requests with a price, and imported reports and some agents give only sums."
            )
        )
    notes = [
        f"The range cost {spent}. Savings overlap, so do not add them.",
        "Look inside a session: tokenbook session ID --timeline",
    ] * bool(rows)
    return parts.page("What would have saved most", report, blocks, _FIELDS, notes)


def _entry(rank: int, row: Advice) -> Drawing:
    saving = f"{dollars(row['saving_usd'])} ({percent(row['share'])})"
    sessions = ", ".join(session["short_id"] for session in row["sessions"][:3])
    paragraphs = [
        Text(
            f"{row['evidence']} They cost {dollars(row['requests_usd'])}."
            if row["kind"] in _WITH_COST
            else row["evidence"]
        ),
        Text(f"Do: {row['action']}", "cyan"),
        Text(f"Sessions: {sessions}", "dim"),
    ]

    def draw(width: int) -> list[list[Text]]:
        width = min(width, _WIDEST)
        heading = [[Text(line, "bold")] for line in wrap(f"{rank}. {saving}  {row['title']}", width)]
        room = width - len(_INDENT)
        return heading + [
            [Text(_INDENT + line, style)] for text, style in paragraphs for line in wrap(plain(text), room)
        ]

    return Drawing(draw)
