from collections.abc import Iterator
from decimal import Decimal

from tokenbook.render.page import Page, Row, Text
from tokenbook.render.pages import parts
from tokenbook.render.pages.gauges import alarm, seconds_between, used, window_name
from tokenbook.render.terminal import Screen
from tokenbook.render.text import cut, dollars, duration, plain, short_count
from tokenbook.reports.statusline.report import Status
from tokenbook.usage.readings import FIVE_HOURS, WEEK

_FIELDS = (
    "model", "session_usd", "today_usd", "context_tokens", "context_percent", "block_usd", "month_usd",
    "projected_usd", "budget_usd", "streak_days", "behind",
)  # fmt: skip
_LONGEST_MODEL = 32


def statusline(report: Status) -> Page:
    """For Markdown and CSV, which has one row."""
    facts: Row = report
    session, context, block, month = (facts[key] or {} for key in ("session", "context", "block", "month"))
    record = {
        **report,
        **month,
        "session_usd": session.get("cost_usd"),
        "today_usd": report["totals"]["cost_usd"],
        "context_tokens": context.get("tokens"),
        "context_percent": context.get("percent"),
        "block_usd": block.get("cost_usd"),
        "month_usd": month.get("cost_usd"),
    }
    rows: dict[tuple[str, int], Row] = {
        (row["source"], row["window_minutes"]): row for row in reversed(report["rows"])
    }
    windows = {
        f"{source}_{name}_{key}": rows.get((source, minutes), {}).get(key)
        for source in ("claude", "codex")
        for name, minutes in (("5h", FIVE_HOURS), ("7d", WEEK))
        for key in ("used_percent", "resets_at")
    }
    tightest, spend = (facts[key] or {} for key in ("budget", "spend_limit"))
    later = {
        **windows,
        "tightest_budget": tightest.get("budget"),
        "tightest_budget_used": tightest.get("used"),
        "spend_limit_used_percent": spend.get("used_percent"),
    }
    return Page("Status", "", [Text(to_line(report, Screen()))], (), (*_FIELDS, *later), [record | later])


def to_line(report: Status, screen: Screen) -> str:
    def painted(part: list[Text]) -> str:
        return " ".join(screen.paint(plain(text), style) for text, style in part if text)

    return screen.paint(" · ", "dim").join(map(painted, _parts(report)))


def _parts(report: Status) -> Iterator[list[Text]]:
    behind, session, context, month = report["behind"], report["session"], report["context"], report["month"]
    if report["model"]:
        yield [Text(cut(plain(report["model"]), _LONGEST_MODEL), "bold")]
    if session:
        yield [Text("session", "dim"), Text(_cost(session, bool(session.get("behind"))))]
    yield [Text("today", "dim"), Text(_cost(report["totals"], behind))]
    if context:
        tokens, percent = context["tokens"], context["percent"]
        share = Text("") if percent is None else Text(f"{percent:.0f}%", alarm(percent))
        yield [Text("context", "dim"), Text(short_count(tokens) if tokens else ""), share]
    for row in report["rows"]:
        # Inside Claude Code, whose limit it is goes without saying.
        yield _limit(row, report, named=report["streak_days"] is not None)
    if spend := report["spend_limit"]:
        yield _spend_limit(spend, report)
    if block := report["block"]:
        pace = f", {dollars(block['usd_per_hour'])}/h" if block["usd_per_hour"] else ""
        left = f"(≈{duration(block['remaining_seconds'] or 0)} left{pace})"
        yield [Text("block", "dim"), Text(_cost(block, behind)), Text(left, "dim")]
    if month and (month["events"] or month["budget_usd"]):
        yield _month(month, behind)
    if (budget := report["budget"]) and not _repeats(budget, month):
        name = cut(": ".join(filter(None, (budget["budget"], budget["value"]))), _LONGEST_MODEL)
        percent = 100 if budget["used"] is None else 100 * budget["used"]
        yield [Text(name, "dim"), *_spent(budget["spent_usd"], budget["budget_usd"], percent)]
    if (report["streak_days"] or 0) > 1:
        yield [Text("streak", "dim"), Text(f"{report['streak_days']}d")]


def _cost(row: Row, behind: bool) -> str:
    """`+` marks a figure that logs yet to be read may raise."""
    if behind and not row["events"]:
        return "?"
    return (parts.cost(row) if "events" in row else dollars(row["cost_usd"])) + "+" * behind


def _limit(row: Row, report: Status, *, named: bool) -> list[Text]:
    def until(key: str) -> str:
        return duration(max(seconds_between(report["now"], row[key]), 0))

    name = f"{parts.with_account(row['source'], row)} " * named + window_name(row["window_minutes"])
    if not row["active"]:
        return [Text(f"{name} reset (was {used(row)})", "dim")]
    part = [Text(name, "dim"), Text(used(row), alarm(row["used_percent"]))]
    if row["resets_at"]:
        part.append(Text(f"↻{until('resets_at')}", "dim"))
    if row["runs_out_at"] and 50 <= row["used_percent"] < 100:
        part.append(Text(f"(out in {until('runs_out_at')})", "red"))
    return part


def _repeats(budget: Row, month: Row | None) -> bool:
    """The line's own month lacks captured calls, so the monthly budget can have more to say."""
    is_monthly = month and budget["budget"] == "monthly" and budget["budget_usd"] == month["budget_usd"]
    return bool(month and is_monthly and budget["spent_usd"] <= month["cost_usd"])


def _spent(spent: Decimal | None, limit: Decimal | None, percent: float) -> list[Text]:
    share = Text(used({"used_percent": percent}), alarm(percent))
    if spent is None or limit is None:
        return [share]
    return [Text(dollars(spent)), Text(f"of {dollars(limit).removesuffix('.00')}", "dim"), share]


def _spend_limit(spend: Row, report: Status) -> list[Text]:
    part = [Text("spend", "dim"), *_spent(spend["used_usd"], spend["limit_usd"], spend["used_percent"])]
    if spend["resets_at"]:
        part.append(Text(f"↻{duration(max(seconds_between(report['now'], spend['resets_at']), 0))}", "dim"))
    return part


def _month(month: Row, behind: bool) -> list[Text]:
    part = [Text("month", "dim"), Text(_cost(month, behind))]
    if budget := month["budget_usd"]:
        part.append(Text(f"of {dollars(budget).removesuffix('.00')}", "dim"))
    if projected := month["projected_usd"]:
        is_over = budget and projected > budget
        style = ("red" if month["cost_usd"] > budget else "yellow") if is_over else "green" if budget else ""
        part.append(Text(f"→ {dollars(projected) if projected < 100 else f'${projected:,.0f}'}", style))
    return part
