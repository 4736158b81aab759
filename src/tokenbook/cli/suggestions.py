"""What a shell is offered as it completes a command line."""

import argparse
import os
from collections.abc import Callable, Iterable
from zoneinfo import available_timezones

import argcomplete

from tokenbook.cli.commands import COMMANDS, DEFAULT_COMMAND, command_parser
from tokenbook.cli.parser import Parser
from tokenbook.sources.registry import all_sources
from tokenbook.usage.fields import SPLITS


def complete() -> None:
    """Answer the shell's question about COMP_LINE, and end the process."""
    typed = os.environ.get("COMP_LINE", "").split()[1:]
    root = argparse.ArgumentParser(
        add_help=False, parents=[] if typed and typed[0] in COMMANDS else [_parser(DEFAULT_COMMAND, typed)]
    )
    commands = root.add_subparsers()
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(
            name, help=summary, add_help=False, parents=[_parser(name, typed)] if name in typed else []
        )
    argcomplete.autocomplete(root, always_complete_options=False)


def _parser(name: str, words: list[str]) -> Parser:
    parser, _ = command_parser(name, words)
    known: dict[str, Callable[[], Iterable[str]]] = {
        "source": all_sources,
        "by": lambda: SPLITS,
        "timezone": available_timezones,
    }
    for action in parser._actions:
        if action.dest in known:
            action.completer = _list_completer(known[action.dest])  # type: ignore[attr-defined]
    return parser


def _list_completer(known: Callable[[], Iterable[str]]) -> Callable[..., list[str]]:
    return lambda prefix, **_: [prefix[: prefix.rfind(",") + 1] + name for name in sorted(known())]
