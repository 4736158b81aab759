"""Every command by name. Only the chosen one is imported."""

from collections.abc import Sequence
from importlib import import_module

from tokenbook.cli.parser import Parser, Run
from tokenbook.reports.catalog import REPORTS
from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import did_you_mean

_OWN_COMMANDS = {"statusline": "statusline:statusline", "events": "reports:events"}

# name: ("module:function" in this package, summary). The function is given the command's parser, adds its
# arguments, and returns what runs it: a function from the parsed arguments to an exit status, or None for 0.
# They are in the order of --help, whose headings are in `dispatch`.
COMMANDS = {
    **{name: (_OWN_COMMANDS.get(name, "reports:report"), kind.summary) for name, kind in REPORTS.items()},
    "budget": ("budget:budget", "Each budget: spent, held, and when it runs out"),
    "statement": ("statement:statement", "A client's month, ready to send; --close fixes it"),
    "dashboard": ("dashboard:dashboard", "Charts in your browser, live or saved as one file"),
    "reconcile": ("outside.reconcile:reconcile", "A provider's usage or cost export against the ledger"),
    "calls": ("calls:calls", "Your application's model calls, as a Recorder captured them"),
    "run": ("recording.run:run", "Run gemini, claude or codex as a recorded session"),
    "proxy": ("recording.proxy:proxy", "Record the model calls of programs in any language"),
    "machine": ("machine:machine", "One total across machines: export, import, sync, list, remove"),
    "push": ("push:push", "Send new usage to a team's PostgreSQL or ClickHouse"),
    "import": (
        "outside.importing:importing",
        "Add saved ccusage reports, Cursor's export, backups and bundles",
    ),
    "prices": ("prices:prices", "A model's rates; `prices update` fetches newer ones"),
    "setup": ("setup:setup", "Collect every hour, add the status line, and find your accounts"),
    "collect": ("upkeep:collect", "Store new usage and print nothing, for a scheduler or a hook"),
    "prune": ("upkeep:prune", "Delete history from the ledger"),
    "backup": ("upkeep:backup", "Copy the ledger to a file, safely while it is in use"),
    "doctor": ("upkeep:doctor", "Why usage is missing: where logs were looked for, and the ledger's health"),
    "config": ("config:config", "Each setting and where it comes from"),
    "completion": ("completion:completion", "The script that completes commands in a shell"),
}
DEFAULT_COMMAND = "daily"


def command_parser(name: str, words: Sequence[str] = ()) -> tuple[Parser, Run]:
    if name not in COMMANDS:
        raise UsageError(f"Unknown command {name!r}.{_instead_of(name, words)}\nSee tokenbook --help.")
    home, summary = COMMANDS[name]
    module, _, function = home.partition(":")
    parser = Parser(name, words, description=f"{summary}.")
    return parser, getattr(import_module(f"tokenbook.cli.{module}"), function)(parser)


def _instead_of(name: str, words: Sequence[str]) -> str:
    from tokenbook.sources.registry import all_sources

    if name not in all_sources():
        return did_you_mean(name, COMMANDS)
    command = words[0] if words and words[0] in COMMANDS else DEFAULT_COMMAND
    return f" For one agent's usage: tokenbook {command} --source {name}"
