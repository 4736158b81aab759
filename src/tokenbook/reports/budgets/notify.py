"""Runs each budget's `notify` command, once for each threshold that it has passed in this period."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, closing
from decimal import Decimal

from tokenbook.capture.caps.budgets import Allowance, configured
from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores import database_at
from tokenbook.capture.stores.database import Database
from tokenbook.reports.budgets.report import Standing, standings
from tokenbook.reports.budgets.unattended import with_context
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.values import as_text
from tokenbook.settings import Settings
from tokenbook.usage.times import now

COMMAND_SECONDS = 30
_ALL_SECONDS = 60  # No command is started after this. The next run takes up the rest.
_TAKEN_SECONDS = 300  # After this, whoever took a notice is held to have been killed.


def notify(settings: Settings) -> list[str]:
    """Returns what went wrong. It blocks, and any number of threads and processes may call it at once."""
    budgets = [budget for budget in configured(settings) if budget.notify]
    if not budgets:
        return []

    def ask(context: Context) -> tuple[list[tuple[Allowance, Standing, float]], list[str]]:
        # What could not be read. Adding up also notes calls that are under way or cut short, which is usual.
        problems = [f"Budgets may be too low. {lack}" for lack in context.books.incomplete]
        due = [
            (budget, row, threshold)
            for budget in budgets
            for row in standings(context, budget)
            for threshold in budget.thresholds
            if _has_passed(row, threshold)
        ]
        return due, problems

    due, problems = with_context(settings, budgets, ask)
    if not due:
        return problems
    deadline, broken = time.monotonic() + _ALL_SECONDS, set()
    with ExitStack() as stack:
        # Machines that share captured calls share their notices. The ledger's are this machine's own.
        shared, own = (
            stack.enter_context(closing(database_at(location, writable=True)))
            for location in (settings.capture_url, f"{settings.values['store.path']}-notices")
        )
        for budget, row, threshold in due:
            if budget.name not in broken and time.monotonic() < deadline:
                try:
                    failure = _tell(shared if budget.is_of_calls else own, budget, row, threshold)
                except DatabaseError as error:
                    failure = f"was not run: {error}"
                if failure:
                    broken.add(budget.name)
                    problems.append(f"The notify command of the budget {budget.name} {failure}.")
    return problems


def _has_passed(row: Standing, threshold: float) -> bool:
    """A cap stops short of its amount, so it counts as full once it has refused a call."""
    spent = row["spent_usd"]
    is_reached = bool(spent) and spent * 100 >= row["budget_usd"] * Decimal(str(threshold))
    return is_reached or (threshold == 100 and row["refused_at"] is not None)


def _tell(database: Database, budget: Allowance, row: Standing, threshold: float) -> str:
    id = json.dumps(
        [budget.name, row["value"], budget.per, str(row["since"]), budget.limit, float(threshold)]
    )
    second = now() // 1000
    with database.transaction() as execute:
        execute("INSERT INTO tokenbook_notices VALUES (?, 0) ON CONFLICT DO NOTHING", (id,))
        if not execute("SELECT 1 FROM tokenbook_notices WHERE id = ? AND due <= ?", (id, second)):
            return ""
        execute("UPDATE tokenbook_notices SET due = ? WHERE id = ?", (second + _TAKEN_SECONDS, id))
    failure = _run(budget, json.dumps({"threshold": threshold, **row}, default=as_text) + "\n")
    with database.transaction() as execute:
        execute(f"UPDATE tokenbook_notices SET due = {0 if failure else 'NULL'} WHERE id = ?", (id,))
    return failure


def _run(budget: Allowance, facts: str) -> str:
    program, *arguments = budget.notify
    try:
        status = subprocess.run(
            [os.path.expanduser(program), *arguments],
            input=facts.encode(),
            stdout=subprocess.DEVNULL,
            timeout=COMMAND_SECONDS,
            check=False,
        ).returncode
    except OSError as error:
        return f"could not be started: {error.strerror}"
    except subprocess.TimeoutExpired:
        return f"was stopped after {COMMAND_SECONDS} s"
    return f"exited with {status}" if status else ""
