"""Other processes that read logs beside this one.

They are fresh interpreters on every platform: forking is unsafe inside an application, and
`multiprocessing` would run the application's main module again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, repeat
from threading import Thread
from typing import BinaryIO, cast

_PIPE_BYTES = 2**20
_START = "import sys; sys.path[:] = sys.argv[1:]; from {0.__module__} import {0.__name__} as main; main()"


class Worker:
    """Takes task numbers from a shared queue, and delivers each with its answer: None if it failed."""

    def __init__(
        self,
        main: Callable[[], None],
        setup: bytes,
        tasks: deque[int],
        deliver: Callable[[int, bytes | None], None],
    ) -> None:
        # `site` is skipped for speed; the path that it made for this process is handed over.
        package_parent = __file__.rsplit(os.sep, __name__.count(".") + 1)[0]
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", "-c", _START.format(main), *sys.path, package_parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
        )
        self._thread = Thread(target=self._feed, args=(setup, tasks, deliver), daemon=True)
        self._thread.start()

    def _feed(self, setup: bytes, tasks: deque[int], deliver: Callable[[int, bytes | None], None]) -> None:
        requests, answers = cast(BinaryIO, self._process.stdin), cast(BinaryIO, self._process.stdout)
        taken: deque[int] = deque()
        with suppress(OSError, EOFError, pickle.PickleError), requests, answers:
            requests.write(setup)
            requests.flush()
            pickle.load(answers)  # It is ready.
            # One task waits in the pipe, so that the worker never waits for this thread's turn. Not at the
            # start, when the tasks are the largest and other workers need theirs.
            for depth in chain([1], repeat(2)):
                with suppress(IndexError):
                    while len(taken) < depth:
                        taken.append(tasks.popleft())
                        pickle.dump(taken[-1], requests)
                if not taken:
                    break
                requests.flush()
                answer = pickle.load(answers)
                deliver(taken.popleft(), answer)
        for task in taken:
            deliver(task, None)

    def stop(self) -> None:
        self._process.kill()
        self._thread.join()
        self._process.wait()


def answer_tasks(prepare: Callable[..., Callable[[int], bytes]]) -> None:
    """The worker's side. `prepare` is given the setup, and returns what does one task."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A third party's reader may print.
    do = prepare(*pickle.load(requests))
    answer = b""
    with suppress(EOFError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            answer = do(pickle.load(requests))
