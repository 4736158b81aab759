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
    "--breakdown": " Use --by model.",
    "--by-agent": " Use --by source.",
    "--instances": " Use --by project.",
    "--offline": " Prices are always offline.",
    "--compact": " Tables fit the terminal, or COLUMNS.",
    "--version": " It goes alone: tokenbook --version",
}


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
        if extra:
            word = extra[0].partition("=")[0]
            if word.startswith("-"):
                hint = _INSTEAD.get(word) or did_you_mean(word, self._option_string_actions)
                self.error(f"Unknown option {word}.{hint}")
            self.error(f"Unexpected argument {extra[0]!r}.")
        return arguments

    def takes_value(self, flag: str) -> bool:
        return flag in self._option_string_actions and self._option_string_actions[flag].nargs != 0
