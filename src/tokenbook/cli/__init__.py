"""The command: arguments and wiring only."""

from __future__ import annotations

import atexit
import gc
import os
import sys

from tokenbook.cli import console
from tokenbook.cli.short_cuts import kept
from tokenbook.usage.errors import TokenbookError, UsageError

TYPE_CHECKING = False  # See `short_cuts.kept`.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong call, 130 interrupted."""
    if argv is not None:
        return _run(_dispatch, argv)
    # The process is ours, and most of a warm run's garbage collection comes as it starts and ends.
    gc.set_threshold(100_000)
    ended: list[int] = []
    atexit.register(_leave, ended)
    ended.append(_run(_recall_or_dispatch, sys.argv[1:]))
    return ended[0]


def _leave(statuses: list[int]) -> None:
    """Runs after every later exit handler, and spares the interpreter from taking its modules apart."""
    for status in statuses:
        _discard_output()
        sys.stderr.flush()
        os._exit(status)


def _dispatch(words: list[str]) -> int:
    from tokenbook.cli.dispatch import dispatch

    try:
        return dispatch(words)
    finally:
        if "--apply" in words or "--undo" in words:  # No command deletes usage without one of these.
            kept.forget()


def _recall_or_dispatch(words: list[str]) -> int:
    said = kept.recall(words)
    return console.say(said) if said else _dispatch(words)


def _run(command: Callable[[list[str]], int], argv: Sequence[str]) -> int:
    try:
        console.prepare()
        try:
            status = command(list(argv))
            sys.stdout.flush()
        except TokenbookError as error:
            console.failure(error)
            return 2 if isinstance(error, UsageError) else 1
        except OSError as error:
            _discard_output()
            if _is_closed_pipe(error):
                return 0
            console.failure(error)
            return 1
    except KeyboardInterrupt:
        return 130
    return status


def _is_closed_pipe(error: OSError) -> bool:
    from errno import EINVAL

    if sys.platform == "win32" and error.errno == EINVAL:  # So it answers a write that nobody reads.
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _discard_output() -> None:
    """Python flushes stdout once more as it exits, and would complain if that failed too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
