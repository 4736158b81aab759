"""What every benchmark shares: the peers, a clean environment, and the timing of one process."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TOKENBOOK = str(Path(sys.executable).with_name("tokenbook"))
PEERS = {
    "ccusage": ("@ccusage/ccusage-linux-x64", "20.0.24"),
    "tokscale": ("@tokscale/cli-linux-x64-gnu", "4.17.0"),
}
_OFFLINE = {"ccusage": "--offline", "tokscale": "--no-spinner"}


class Run(NamedTuple):
    seconds: float
    megabytes: int  # The peak resident size of its largest process.
    output: bytes


def peer_command(name: str, *arguments: str) -> list[str]:
    """A peer's native binary, installed with npm on first use. By default, its monthly report as JSON."""
    package, version = PEERS[name]
    prefix = Path(tempfile.gettempdir(), "tokenbook-peers")
    binary = prefix / "node_modules" / package / "bin" / name
    if not binary.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(prefix)]
        subprocess.run([*install, f"{package}@{version}"], check=True, stdout=sys.stderr)
        binary.chmod(0o755)
    return [str(binary), *(arguments or ("monthly", "--json")), _OFFLINE[name]]


def environment(home: Path | str, state: Path | str) -> dict[str, str]:
    """Logs are read from `home`; whatever a tool stores goes to `state`."""
    return {
        **{f"XDG_{kind}_HOME": f"{state}/{kind}" for kind in ("DATA", "CACHE", "CONFIG", "STATE")},
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "TZ": "UTC",
        "TOKSCALE_PRICING_CACHE_ONLY": "1",
    }


def run(command: list[str], env: dict[str, str], stdin: bytes = b"") -> Run:
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        began = time.perf_counter()
        process = subprocess.Popen(command, env=env, stdin=given, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if status:
            err.seek(0)
            sys.exit(f"{' '.join(command)} exited with {process.returncode}: {err.read().decode()[-500:]}")
        out.seek(0)
        return Run(seconds, usage.ru_maxrss // 1024, out.read())


def until_shown(command: list[str], env: dict[str, str], sign: bytes) -> Run:
    """Runs it to its end in a terminal. The time is that at which `sign` first stood there."""
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (50, 160))
    output, seconds, began = b"", None, time.perf_counter()
    with subprocess.Popen(command, env=env, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as stream, suppress(OSError):
            while chunk := stream.read(2**16):
                output += chunk
                if seconds is None and sign in output:
                    seconds = time.perf_counter() - began
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if status or seconds is None:
        sys.exit(f"{' '.join(command)} showed no table: {output.decode(errors='replace')[-500:]}")
    return Run(seconds, usage.ru_maxrss // 1024, output)
