"""One agent's turns, with a line of the table for each. Runs inside the rig's namespaces."""

import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from rig.agents import AGENTS, PORT, Turn
from rig.counters import TOOLS, count
from rig.provider import Provider

TURN_SECONDS = 120
_QUIET_SECONDS = 3


def print_row(name: str, *cells: object, note: str = "") -> None:
    print(f"{name:24}", *(f"{cell:>12}" for cell in cells), note, flush=True)


def _print_gaps(name: str, requests: int, billed: int, found: list[int], note: str = "") -> None:
    gaps = (f"{tokens - billed:+,}" if tokens != billed else "exact" for tokens in found)
    print_row(name, requests, f"{billed:,}", *gaps, note=note)


def _type(turn: Turn, project: Path, env: dict[str, str]) -> str:
    """Starts the command in a terminal, and types each line once the screen has come to rest."""

    def tmux(*words: str) -> str:
        command = ["tmux", "-S", str(project.parent / "tmux"), *words]
        return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True).stdout

    def screen_at_rest() -> str:
        before, deadline = "", time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_QUIET_SECONDS)
            screen = tmux("capture-pane", "-p")
            if screen == before and (screen.strip() or not screen):  # A blank one is still starting.
                return screen
            before = screen
        raise subprocess.TimeoutExpired(turn.command, TURN_SECONDS)

    tmux("new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", turn.command)
    screens = [screen_at_rest()]
    for line in turn.typed:
        tmux("send-keys", "-l", line)
        time.sleep(1)  # Or the agent takes Enter for a part of pasted text.
        tmux("send-keys", "Enter")
        screens.append(screen_at_rest())
    tmux("kill-server")
    return "".join(screens)


def _take(turn: Turn, provider: Provider, project: Path, env: dict[str, str], output: Path) -> str:
    """Returns what went wrong, if anything did."""
    provider.steps, before = list(turn.steps), len(provider.bill)
    try:
        with output.open("w") as file:
            if turn.typed:
                file.write(_type(turn, project, env))
            else:
                subprocess.run(
                    turn.command,
                    shell=True,
                    cwd=project,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    timeout=TURN_SECONDS,
                    check=True,
                )
    except subprocess.TimeoutExpired:
        return "it timed out"
    except subprocess.CalledProcessError as error:
        return f"exit status {error.returncode}"
    if len(provider.bill) - before < turn.requests or provider.steps:
        return "it did not make the expected requests"
    return ""


def trial(name: str, title: str, folder: Path, path: str) -> bool:
    agent, home, project = AGENTS[name], folder / "home", folder / "shop"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "notes.txt").write_text("To be reviewed.\n")
    home.mkdir()
    for file, content in agent.files.items():
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(content if isinstance(content, str) else json.dumps(content))
    env = {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", **agent.env}
    provider = Provider(PORT, folder)
    threading.Thread(target=provider.serve_forever, daemon=True).start()

    found, failed = [0] * len(TOOLS), False
    for turn in agent.turns:
        requests, billed, before = len(provider.bill), provider.tokens, found
        output = folder / f"{turn.name}.txt"
        problem = _take(turn, provider, project, env, output)
        if agent.session and (named := re.search(agent.session, output.read_text(errors="replace"))):
            env.setdefault("SESSION", named[1])
        found = [count(tool, home) for tool in TOOLS]
        added = [now - then for now, then in zip(found, before, strict=True)]
        note = problem and f"FAILED: {problem}"
        _print_gaps(f"  {turn.name}", len(provider.bill) - requests, provider.tokens - billed, added, note)
        failed |= bool(problem)
    _print_gaps(title, len(provider.bill), provider.tokens, found)
    return not failed


if __name__ == "__main__":
    name, title, folder, path = sys.argv[1:]
    sys.exit(0 if trial(name, title, Path(folder), path) else 1)
