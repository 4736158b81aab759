"""The command: arguments and wiring only."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from tokenbook.usage.errors import TokenbookError, UsageError

# name: ("module:function" in this package, summary). The function is given the command's parser, adds its
# arguments, and returns what runs it: a function from the parsed arguments to an exit status, or None for 0.
COMMANDS = {
    "daily": ("reports:periods", "Usage and cost by day (the default)"),
    "weekly": ("reports:periods", "Usage and cost by week"),
    "monthly": ("reports:periods", "Usage and cost by month"),
    "session": ("reports:sessions", "The costliest sessions, or one session's timeline"),
    "projects": ("reports:projects", "Usage and cost by repository"),
    "models": ("reports:models", "Usage and cost by model, with cache hits and savings"),
    "tools": ("limits:tools", "Calls, errors and time for each tool"),
    "blocks": ("limits:blocks", "5-hour blocks, with burn rate and projection"),
    "limits": ("limits:limits", "The provider's 5-hour and weekly limits, and what used them up"),
    "statusline": ("statusline:statusline", "One line for Claude Code or tmux: cost, context and limits"),
    "compare": ("reports:compare", "One range of dates against another"),
    "trends": ("reports:trends", "A chart by day, with spikes and the monthly budget"),
    "events": ("reports:events", "Every request, as JSON Lines or CSV"),
    "dashboard": ("dashboard:dashboard", "Charts in your browser, live or saved as one file"),
    "calls": ("calls:calls", "Your application's model calls, as a Recorder captured them"),
    "run": ("run:run", "Run gemini, claude or codex as a recorded session"),
    "machine": ("machine:machine", "One total across machines: export, import, sync, list, remove"),
    "push": ("push:push", "Send new usage to a team's PostgreSQL or ClickHouse"),
    "prices": ("prices:prices", "A model's rates; `prices update` fetches newer ones"),
    "collect": ("care:collect", "Store new usage and print nothing, for a scheduler or a hook"),
    "prune": ("care:prune", "Delete history from the ledger"),
    "backup": ("care:backup", "Copy the ledger to a file, safely while it is in use"),
    "doctor": ("care:doctor", "Why usage is missing: where logs were looked for, and the ledger's health"),
    "config": ("config:config", "Each setting and where it comes from"),
    "completion": ("completion:completion", "The script that completes commands in a shell"),
}
DEFAULT_COMMAND = "daily"


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong call, 130 interrupted."""
    if argv is None:
        # The process is ours, and most of a warm run's garbage collection comes as it starts and ends.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        from tokenbook.cli import console, parser

        console.prepare()
        try:
            status = parser.dispatch(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
        except BrokenPipeError:
            _discard_output()
            return 0
        except TokenbookError as error:
            console.failure(error)
            return 2 if isinstance(error, UsageError) else 1
        except OSError as error:
            console.failure(error)
            _discard_output()
            return 1
    except KeyboardInterrupt:
        return 130
    return status


def _discard_output() -> None:
    """Python flushes stdout once more as it exits, and would complain if that failed too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
