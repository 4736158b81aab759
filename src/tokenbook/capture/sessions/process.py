"""Runs a command as if nothing stood between it and the caller, while a copy of its output is read."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_QUIET_SECONDS = 0.5


def _terminal_sends_it_too(number: int) -> bool:
    """Ctrl-C reaches the whole foreground group, and agents take a second one as an order to quit."""
    if sys.platform == "win32":
        return number == signal.SIGINT
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    previous: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)):
            # A signal that is ignored, as under nohup, stays ignored in the child.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)


class _Relay(threading.Thread):
    def __init__(self, pipe: IO[bytes], watch: Callable[[bytes], None], output: IO[bytes] | None) -> None:
        super().__init__(name="tokenbook-relay", daemon=True)
        self._pipe, self._watch, self._output = pipe, watch, output
        self._waiting_since: float | None = None

    def run(self) -> None:
        # If our reader has gone, closing the pipe tells the command so in the usual way.
        with self._pipe, suppress(OSError):
            while True:
                self._waiting_since = time.monotonic()
                data = self._pipe.read(1 << 16)
                self._waiting_since = None
                if not data:
                    return
                self._watch(data)
                self._pass_on(data)

    def _pass_on(self, data: bytes) -> None:
        if self._output:
            self._output.write(data)
            self._output.flush()
        else:
            while data:
                data = data[os.write(1, data) :]

    def drain(self) -> None:
        """Something that the command left running can hold the pipe open for ever."""
        while self.is_alive():
            self.join(_QUIET_SECONDS)
            if (since := self._waiting_since) and time.monotonic() - since >= _QUIET_SECONDS:
                return


def run_process(
    command: Sequence[str], watch: Callable[[bytes], None] | None, output: IO[bytes] | None, **options: Any
) -> int:
    """Returns the exit status, or minus the number of the signal that ended the command."""
    if sys.platform == "win32":  # CreateProcess does not find the .cmd files that npm installs.
        command = [shutil.which(command[0]) or command[0], *command[1:]]
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        elif not _terminal_sends_it_too(number):
            process.send_signal(number)

    with _handling_signals(pass_on):
        # Descriptors that were handed to us, as by `<(...)`, are meant for the command.
        options = {"close_fds": False, **options}
        process = subprocess.Popen(command, bufsize=0, stdout=subprocess.PIPE if watch else None, **options)
        for number in early:
            process.send_signal(number)
        relay = _Relay(process.stdout, watch, output) if process.stdout and watch else None
        if relay:
            relay.start()
        status = process.wait()
    if relay:
        relay.drain()
    return status
