"""What `setup` has to do, and doing or undoing it. A step that fails stops no other."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from tokenbook.settings import Settings
from tokenbook.setup import places, schedulers
from tokenbook.setup.edits import AccountTable, Member
from tokenbook.setup.finding import claude_settings, unnamed_accounts
from tokenbook.setup.journal import Entry, Journal, Step, is_changed
from tokenbook.setup.program import Program, this_program
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.folders import from_home


class Result(NamedTuple):
    title: str
    state: Literal["to do", "done", "in place", "left alone", "taken back", "failed"]
    why: str = ""
    step: Step | None = None


def set_up(settings: Settings, scheduler: str | None, *, apply: bool) -> Iterator[Result]:
    journal, program, accounts = Journal(), this_program(settings), unnamed_accounts(settings)
    wishes = {schedulers.HOURLY: partial(_hourly, journal, program, scheduler)}
    for file in claude_settings(settings, accounts):
        title = f"Status line in {from_home(os.path.dirname(file))}"
        wishes[title] = partial(_status_line, journal, program, title, file)
    for name, folders in accounts.items():
        wishes[f"Account {name}"] = partial(_account, settings.file, name, folders)

    def fulfil(title: str) -> Result:
        if isinstance(step := wishes[title](), str):
            return Result(title, "left alone", step)
        if (entry := journal.find(title)) and entry.finished and entry.step == step and step.is_in_place():
            return Result(title, "in place")
        if apply:
            journal.do(step)
        return Result(title, "done" if apply else "to do", step=step)

    yield from (_attempt(title, partial(fulfil, title)) for title in wishes)
    yield from (Result(f"Account {name}", "in place") for name in settings.values["accounts"])


def take_back() -> Iterator[Result]:
    journal = Journal()

    def undo(entry: Entry) -> Result:
        if journal.undo(entry):
            return Result(entry.step.title, "taken back")
        return Result(entry.step.title, "left alone", "you have changed or removed it")

    return (_attempt(entry.step.title, partial(undo, entry)) for entry in journal.entries[::-1])


def _attempt(title: str, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except (OSError, TokenbookError) as error:
        return Result(title, "failed", str(error))


# Each of these returns a step, or why there is none.


def _hourly(journal: Journal, program: Program, scheduler: str | None) -> Step | str:
    if (entry := journal.find(schedulers.HOURLY)) and not is_changed(entry):
        return schedulers.hourly(program, scheduler or schedulers.scheduler_of(entry.step))
    step = schedulers.hourly(program, scheduler)
    return f"you have your own, in {from_home(own)}" if (own := schedulers.users_own(step)) else step


def _status_line(journal: Journal, program: Program, title: str, file: str) -> Step | str:
    value = {"type": "command", "command": program.in_shell("statusline")}
    member = Member(file, json.dumps(value, ensure_ascii=False), "statusLine")
    if member.is_set(places.read(file) or "") and (not (entry := journal.find(title)) or is_changed(entry)):
        return "one is set already"
    return Step(title, [member])


def _account(file: str, name: str, folders: dict[str, list[str]]) -> Step | str:
    def toml(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def key(name: str) -> str:
        return name if name.isascii() and name.replace("-", "").isalnum() else toml(name)

    lines = [f"[accounts.{key(name)}]"]
    for source, own in folders.items():
        if not all(map(str.isprintable, own)):
            return "config.toml cannot hold the name of its folder"
        paths = list(map(from_home, own))
        lines.append(f"{key(source)} = {toml(paths if paths[1:] else paths[0])}")
    return Step(f"Account {name}", [AccountTable(file, "\n".join([*lines, ""]))])
