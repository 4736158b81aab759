"""The command: arguments and wiring only."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from tokenbook.usage.errors import TokenbookError, UsageError


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong call, 130 interrupted."""
    if argv is not None:
        return _run(argv)
    # The process is ours, and most of a warm run's garbage collection comes as it starts and ends.
    gc.set_threshold(100_000)
    ended: list[int] = []
    atexit.register(_leave, ended)
    ended.append(_run(sys.argv[1:]))
    return ended[0]


def _leave(statuses: list[int]) -> None:
    """Runs after every later exit handler, and spares the interpreter from taking its modules apart."""
    for status in statuses:
        _discard_output()
        sys.stderr.flush()
        os._exit(status)


def _run(argv: Sequence[str]) -> int:
    try:
        from tokenbook.cli import console
        from tokenbook.cli.dispatch import dispatch

        console.prepare()
        try:
            status = dispatch(list(argv))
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
