"""Hourly collection, in the terms of each scheduler."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from html import escape

from tokenbook.setup import places
from tokenbook.setup.edits import Edit, Lines
from tokenbook.setup.journal import Step
from tokenbook.setup.program import Program
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.folders import data_folder

HOURLY = "Hourly collection"

_JOB = "tokenbook.collect"
_MARK = "Added by tokenbook setup"


def _systemd(program: Program) -> Step:
    # Through a shell, because systemd refuses a program whose path holds a quote.
    line = re.sub(r'["\\]', r"\\\g<0>", program.in_shell("collect")).replace("%", "%%").replace("$", "$$")
    service = f'# {_MARK}\n[Service]\nType=oneshot\nExecStart=/bin/sh -c "{line}"\n'
    timer = f"# {_MARK}\n[Timer]\nOnCalendar=hourly\nPersistent=true\n[Install]\nWantedBy=timers.target\n"
    unit, systemctl = os.path.join(_unit_folder(), "tokenbook"), ["systemctl", "--user"]
    return Step(
        HOURLY,
        [Edit(f"{unit}.service", service), Edit(f"{unit}.timer", timer)],
        start=[[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", "tokenbook.timer"]],
        stop=[[*systemctl, "disable", "--now", "tokenbook.timer"]],
    )


def _unit_folder() -> str:
    """By the variables of the user's service manager, which need not be the shell's. Fails without one."""
    variables = os.fsdecode(places.run(["systemctl", "--user", "show-environment"]))
    found = re.search(r"(?m)^XDG_CONFIG_HOME=\$?(.+)", variables)
    return os.path.join(
        shlex.split(found[1])[0] if found else os.path.expanduser("~/.config"), "systemd/user"
    )


def _launchd(program: Program) -> Step:
    if sys.platform == "win32":
        raise TokenbookError("Windows has no launchd. Leave out --scheduler.")
    job = {
        "Label": _JOB,
        "ProgramArguments": [*program.words, "collect"],
        "EnvironmentVariables": program.variables,
        "StartInterval": 3600,
        "RunAtLoad": True,
    }
    path, domain = os.path.expanduser(f"~/Library/LaunchAgents/{_JOB}.plist"), f"gui/{os.getuid()}"
    return Step(
        HOURLY,
        [Edit(path, plistlib.dumps(job).decode())],
        start=[["launchctl", "bootstrap", domain, path]],
        stop=[["launchctl", "bootout", f"{domain}/{_JOB}"]],
    )


def _cron(program: Program) -> Step:
    # cron ends the command at a bare %, and some halve two backslashes, which empty quotes keep apart.
    line = program.in_shell("collect").replace("\\", "\\''").replace("%", "\\%")
    return Step(HOURLY, [Lines(places.CRONTAB, f"0 * * * * {line} # {_MARK}\n")])


def _task_scheduler(program: Program) -> Step:
    # A task has no variables of its own, and expands %NAME% in its arguments. pythonw opens no window.
    variables = ascii(program.variables).replace("%", r"\x25")
    code = f"import os, sys; os.environ.update({variables}); from tokenbook.cli import main; sys.exit(main())"
    task = f"""\
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><TimeTrigger>
    <Repetition><Interval>PT1H</Interval></Repetition><StartBoundary>2026-01-01T00:00:00</StartBoundary>
  </TimeTrigger></Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions><Exec>
    <Command>"{escape(os.path.join(os.path.dirname(sys.executable), "pythonw.exe"))}"</Command>
    <Arguments>{escape(subprocess.list2cmdline(["-P", "-c", code, "collect"]), quote=False)}</Arguments>
  </Exec></Actions>
</Task>
"""
    path = os.path.join(data_folder(), f"{_JOB}.xml")
    return Step(
        HOURLY,
        [Edit(path, task.encode("ascii", "xmlcharrefreplace").decode())],
        start=[["schtasks", "/Create", "/TN", _JOB, "/XML", path, "/F"]],
        stop=[["schtasks", "/Delete", "/TN", _JOB, "/F"]],
    )


SCHEDULERS: dict[str, Callable[[Program], Step]] = {
    "systemd": _systemd,
    "launchd": _launchd,
    "cron": _cron,
    "schtasks": _task_scheduler,
}


def hourly(program: Program, scheduler: str | None) -> Step:
    if scheduler := scheduler or {"darwin": "launchd", "win32": "schtasks"}.get(sys.platform):
        return SCHEDULERS[scheduler](program)
    with suppress(TokenbookError):
        return _systemd(program)
    if shutil.which("crontab"):
        return _cron(program)
    raise TokenbookError(
        "Neither a systemd user session nor cron was found. Install cron, or have something run this "
        f"every hour: {program.in_shell('collect')}"
    )


def scheduler_of(step: Step) -> str:
    command = step.start[0][0] if step.start else "cron"
    return {"systemctl": "systemd", "launchctl": "launchd"}.get(command, command)


def users_own(step: Step) -> str | None:
    """Where the user has scheduled `collect` already."""
    for edit in step.edits:
        if edit.place != places.CRONTAB and os.path.lexists(edit.place):
            return edit.place
    with suppress(TokenbookError):
        if re.search(
            r"(?m)^[^#\n]*tokenbook['\"]? +collect\b(?! +--source)", places.read(places.CRONTAB) or ""
        ):
            return places.CRONTAB
    return None
