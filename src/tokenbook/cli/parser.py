"""One command's parser."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import did_you_mean

Arguments = argparse.Namespace
Run = Callable[[Arguments], int | None]

# What people type from habit with other tools. A likeness of spelling would mislead them.
_INSTEAD = {
    "-b --breakdown": "Use --by model.",
    "--by-agent": "Use --by source.",
    "--instances": "Use --by project.",
    "-i --id": "For one session: tokenbook session ID. For projects: --by project.",
    "-p": "Use --project.",
    "--project-aliases": "Projects are named after their repository. See tokenbook projects.",
    "--no-offline": "To fetch newer prices: tokenbook prices update",
    "-m --mode --cost-source": "A provider's own cost is used if logged. JSON keeps estimates apart.",
    "--speed": "Each request is priced at the speed that its log names.",
    "--no-cost": "Costs are always shown. --csv and --json let you choose columns.",
    "-o --order": "Periods are always oldest first.",
    "-w --start-of-week": "Set reports.week_start in config.toml.",
    "-l --locale": "Dates are always written like 2026-01-31.",
    "--compact": "Tables fit the terminal, or COLUMNS.",
    "-q --jq": "Use --json | jq.",
    "--sections": "Run each report by itself.",
    "--config": "Settings are in config.toml. See tokenbook config.",
    "-d --debug --debug-samples": "See tokenbook doctor.",
    "-r --recent": "Use --last 3.",
    "--live --refresh-interval": "Use tokenbook blocks --active --watch.",
    "-t --token-limit": "See tokenbook limits, which has the provider's own readings.",
    "-n --session-length": "A block is always five hours, as the provider's is.",
    "-B --visual-burn-rate --no-cache --context-low-threshold --context-medium-threshold": (
        "The status line needs no settings."
    ),
    "--version": "It goes alone: tokenbook --version",
}
_ALWAYS = ("--offline", "-O")  # Accepted, as that is how tokenbook works.


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # argparse makes a formatter for every argument, and imports shutil unless it is told the width.
        super().__init__(prog, max_help_position=28, width=80)


class Parser(argparse.ArgumentParser):
    """Its errors are UsageErrors. `command` is the command's name, and `words` is what follows it."""

    def __init__(self, command: str = "", words: Sequence[str] = (), **options: Any) -> None:
        options = {"prog": f"tokenbook {command}".strip(), "formatter_class": _Formatter, **options}
        super().__init__(**{**options, "allow_abbrev": False})
        self.command, self.words = command, words

    def examples(self, *examples: tuple[str, str]) -> None:
        """Each is a command line and what it gives."""
        self.epilog = "examples:\n" + "\n".join(f"  # {result}\n  {line}" for line, result in examples)

    def add_json(self) -> None:
        """For a command that has no other formats."""
        self.add_argument("-j", "--json", action="store_true", help="print JSON")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee {self.prog} --help.")

    def parse(self) -> Arguments:
        arguments, extra = self.parse_known_args(self.words)
        if extra := [word for word in extra if word not in _ALWAYS]:
            word = extra[0].partition("=")[0]
            if word.startswith("-"):
                self.error(f"Unknown option {word}.{self._instead_of(word)}")
            self.error(f"Unexpected argument {extra[0]!r}.")
        return arguments

    def _instead_of(self, flag: str) -> str:
        if hints := [hint for flags, hint in _INSTEAD.items() if flag in flags.split()]:
            return f" {hints[0]}"
        # All flags begin alike, which says nothing about what was meant.
        names = [known[2:] for known in self._option_string_actions if known.startswith("--")]
        return did_you_mean(flag.lstrip("-"), names, prefix="--", near=0.75)

    def takes_value(self, flag: str) -> bool:
        return flag in self._option_string_actions and self._option_string_actions[flag].nargs != 0
