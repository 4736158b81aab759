"""Agents that keep no honest counts. Their folders hold logins, so nothing in them is opened or listed."""

import os
from typing import NamedTuple

from tokenbook.sources.locations.roots import expand

_PROXY = "Send its requests through `tokenbook proxy`."
_OWN_BILL = "Only its maker's usage page has the figures."


class Uncounted(NamedTuple):
    name: str
    why: str
    instead: str
    folders: tuple[str, ...]  # As in `Source.roots`.

    @property
    def advice(self) -> str:
        return f"{self.name} is not counted: {self.why}. {self.instead}"


def _editor(name: str) -> tuple[str, ...]:
    return (
        f"$XDG_CONFIG_HOME/{name} | ~/.config/{name}",
        f"$APPDATA/{name} | ~/Library/Application Support/{name}",
    )


_AGENTS = (
    Uncounted("Aider", "it logs its own guesses", _PROXY, ("~/.aider",)),
    Uncounted(
        "Continue", "its extension logs its own guesses", _PROXY, ("$CONTINUE_GLOBAL_DIR | ~/.continue",)
    ),
    Uncounted(
        "Crush",
        "it keeps only a session's last request",
        _PROXY,
        ("$XDG_DATA_HOME/crush | $LOCALAPPDATA/crush | ~/.local/share/crush", *_editor("crush")),
    ),
    Uncounted(
        "Cursor",
        "its own database holds zeros",
        "Export your usage from Cursor's dashboard, and run `tokenbook import FILE`.",
        ("~/.cursor", *_editor("Cursor")),
    ),
    Uncounted(
        "Kiro",
        "it logs zeros",
        _OWN_BILL,
        ("~/.kiro", "$XDG_DATA_HOME/kiro-cli | ~/.local/share/kiro-cli", *_editor("Kiro")),
    ),
    Uncounted(
        "Warp",
        "it keeps one sum, with input and output undivided",
        _OWN_BILL,
        (
            "~/.warp",
            "$XDG_STATE_HOME/warp-terminal | ~/.local/state/warp-terminal",
            "$LOCALAPPDATA/warp | ~/Library/Group Containers/2BBY89MBSN.dev.warp",
        ),
    ),
    Uncounted(
        "Windsurf's Cascade",
        "its files give no counts",
        "Devin's sessions in the same editor are counted.",
        ("~/.codeium/windsurf/cascade",),
    ),
)


def installed() -> list[Uncounted]:
    return [
        agent
        for agent in _AGENTS
        if any(os.path.isdir(folder) for entry in agent.folders for folder in expand(entry))
    ]
