"""From the words of a command line to a running command."""

import os
from collections.abc import Iterator

from tokenbook.cli import console
from tokenbook.cli.commands import COMMANDS, DEFAULT_COMMAND, command_parser

# Each stands above the command named, so a new command needs only its place in COMMANDS.
_HEADINGS = {
    "hourly": "see what you spent",
    "session": "find where it went",
    "blocks": "stay within limits",
    "advise": "spend less",
    "statement": "bill, share and check",
    "calls": "record calls as they are made",
    "machine": "bring usage together",
    "prices": "set up and maintain",
}
_EXAMPLES = (
    ("tokenbook", "the last 30 days"),
    ("tokenbook --demo", "the same, on made-up data"),
    ("tokenbook monthly --by project --csv", "a statement for a spreadsheet"),
    ("tokenbook session --last 7", "this week's costliest sessions"),
    ("tokenbook weekly --help", "a command's options"),
)


def _command_among(words: list[str]) -> tuple[str, list[str]]:
    """For a line that starts with an option, as `alias tb='tokenbook -z UTC'` makes them."""
    for at, name in enumerate(words):
        if name in COMMANDS and not command_parser(DEFAULT_COMMAND, words)[0].takes_value(words[at - 1]):
            before, after = words[:at], words[at + 1 :]
            # A subcommand's options follow it, but all that follows the agent of `run` is the agent's.
            lead = 1 if name != "run" and after and not after[0].startswith("-") else 0
            return name, [*after[:lead], *before, *after[lead:]]
    return DEFAULT_COMMAND, words


def dispatch(words: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from tokenbook.cli.suggestions import complete

        complete()
    match words:
        case ["-h" | "--help", *_] | ["help"]:
            print(_overview())
            return 0
        case ["-V" | "--version", *_]:
            from importlib.metadata import version

            print(f"tokenbook {version('tokenbook')}")
            return 0
        case ["help", name, *_]:
            words = ["--help"]
        case [name, *rest] if not name.startswith("-"):
            words = rest
        case _:
            name, words = _command_among(words)
    parser, run = command_parser(name, words)
    try:
        arguments = parser.parse()
    except SystemExit:  # After --help.
        return 0
    return run(arguments) or 0


def _overview() -> str:
    paint = console.screen().paint
    example_width = max(len(line) for line, _ in _EXAMPLES)
    return "\n".join(
        [
            "usage: tokenbook [COMMAND] [options]\n\nOne exact ledger of what you spend on AI.",
            *_commands(),
            paint("\nexamples:", "bold"),
            *(f"  {line:{example_width}}  {paint(result, 'dim')}" for line, result in _EXAMPLES),
            "\n--version shows the version. Exit status: 0 done, 1 failed, 2 wrong call.",
        ]
    )


def _commands() -> Iterator[str]:
    from tokenbook.render.text import fold

    screen, name_width = console.screen(), max(map(len, COMMANDS))
    for name, (_, summary) in COMMANDS.items():
        if name in _HEADINGS:
            yield screen.paint(f"\n{_HEADINGS[name]}:", "bold")
        for number, line in enumerate(fold(summary, screen.width - name_width - 4)):
            yield f"  {'' if number else name:{name_width}}  {line}"
