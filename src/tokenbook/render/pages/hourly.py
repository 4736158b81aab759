from tokenbook.render.page import Column, Page
from tokenbook.render.pages.periods import periods
from tokenbook.reports.periods import Periods


def hourly(report: Periods) -> Page:
    hours = {row["period"] for row in report["rows"]}
    has_repeats = len({hour[:16] for hour in hours}) < len(hours)
    day = Column("Date", lambda row: row["period"][:10], repeats=False)
    hour = Column("Hour", lambda row: row["period"][11 : None if has_repeats else 16], repeats=False)
    return periods(report, [hour] if _is_one_day(report) else [day, hour])


def _is_one_day(report: Periods) -> bool:
    return (
        report["last"]["count"] == 1
        if report["last"]
        else bool(report["since"]) and report["since"] == report["until"]
    )
