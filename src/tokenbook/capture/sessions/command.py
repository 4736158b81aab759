"""What an agent's command line says."""

import os
from collections.abc import Sequence
from itertools import pairwise

from tokenbook.capture.sessions.statistics import AGENTS
from tokenbook.usage.errors import UsageError


def agent_of(command: Sequence[str], agent: str | None) -> str:
    if not command:
        raise UsageError("Give the command to run, as in: tokenbook run -- claude -p PROMPT")
    name = agent or os.path.splitext(os.path.basename(command[0]))[0].lower()
    if name not in AGENTS:
        raise UsageError(
            f"{name!r} is not one of {', '.join(AGENTS)}. If the command starts one, name it with --agent."
        )
    return name


def arguments_of(command: Sequence[str]) -> list[str]:
    """With `--flag=value` as two words."""
    return [part for word in command[1:] for part in (word.split("=", 1) if word[:1] == "-" else [word])]


def values_of(words: Sequence[str], *flags: str) -> list[str]:
    return [value for flag, value in pairwise(words) if flag in flags]


def model_of(words: Sequence[str]) -> str | None:
    """Codex also takes it as the setting `-c model="NAME"`."""
    settings = (setting.partition("=") for setting in values_of(words, "-c", "--config"))
    named = [name.strip("\"' ") for key, _, name in settings if key.strip() == "model"]
    return next(iter(values_of(words, "--model", "-m")), None) or next(reversed(named), None)
