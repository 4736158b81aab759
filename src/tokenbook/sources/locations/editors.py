"""The folders in which VS Code and its forks let an extension store its data."""

import os
import sys
from collections.abc import Callable, Iterator

_FORKS = ("Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_SERVERS = (
    "vscode-server", "vscode-server-insiders", "vscode-remote", "vscodium-server", "cursor-server",
    "windsurf-server",
)  # fmt: skip


def editor_storage(extension: str, folder: str) -> Callable[[], Iterator[str]]:
    """An entry for `Source.roots`: this folder of an extension, in VS Code and in each fork that is here."""

    def roots() -> Iterator[str]:
        home = os.path.expanduser("~")
        settings = _settings_folder(home)
        others = [f"{settings}{os.sep}{fork}" for fork in _FORKS]
        others += [f"{home}{os.sep}.{server}{os.sep}data" for server in _SERVERS]
        for editor in (f"{settings}{os.sep}Code", *filter(os.path.exists, others)):
            yield os.path.join(editor, "User", "globalStorage", extension, folder)

    return roots


def _settings_folder(home: str) -> str:
    if sys.platform == "win32":
        return os.environ.get("APPDATA") or os.path.join(home, "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.join(home, "Library", "Application Support")
    return os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
