"""The tightest budget. It needs all usage and the captured calls, so the background process works it out."""

import json
import os
import time
from binascii import crc32
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, TypedDict

from tokenbook.ledger.places import status_folder
from tokenbook.settings import Settings

if TYPE_CHECKING:
    from tokenbook.reports.engine.context import Context

_FRESH_SECONDS = 120


class Tightest(TypedDict):
    budget: str
    value: str | None
    budget_usd: Decimal
    spent_usd: Decimal
    used: float | None
    over: bool


def tightest_of(context: "Context") -> Tightest | None:
    from tokenbook.reports.budgets.report import budget, tightest

    if not (row := tightest(budget(context, top=1)["rows"])):
        return None
    return {
        "budget": row["budget"],
        "value": row["value"],
        "budget_usd": row["budget_usd"],
        "spent_usd": row["spent_usd"],
        "used": row["used"],
        "over": row["over"],
    }


def _path(ledger: str) -> str:
    return os.path.join(status_folder(ledger), "tightest-budget")


def _question(settings: Settings, today: object) -> int:
    """An answer holds for these budgets on this day. Only a checksum is kept: settings can hold passwords."""
    asked = settings.values["budgets"], settings.monthly_budget, settings.capture_url, today
    return crc32(ascii(asked).encode())


def note_tightest(settings: Settings, ledger: str) -> None:
    from tokenbook.capture.caps.budgets import configured
    from tokenbook.reports.budgets.unattended import with_context
    from tokenbook.usage.whole_file import whole_file

    def ask(context: "Context") -> str:
        return json.dumps(
            [_question(settings, context.today), time.time(), tightest_of(context)], default=str
        )

    noted = with_context(settings, configured(settings), ask)
    with whole_file(_path(ledger)) as file:
        file.write(noted.encode())


def noted_tightest(settings: Settings, ledger: str, today: object) -> tuple[Tightest | None, bool]:
    """With whether it is recent. Raises for a mistake in config.toml, which the background could not tell."""
    with (
        suppress(OSError, ValueError, TypeError, LookupError, ArithmeticError),
        open(_path(ledger), "rb") as file,
    ):
        question, at, row = json.load(file)
        if question == _question(settings, today):
            dollars = {key: Decimal(row[key]) for key in ("budget_usd", "spent_usd")} if row else {}
            return row and row | dollars, 0 <= time.time() - at < _FRESH_SECONDS

    from tokenbook.capture.caps.budgets import configured

    configured(settings)
    return None, False
