"""The folders in which VS Code and its forks let an extension store its data."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence

_FORKS = ("Code - Insiders", "VSCodium")
_SERVERS = ("vscode-server", "vscode-server-insiders", "vscode-remote", "vscodium-server")
_RIVALS = ("Cursor", "Windsurf")  # Forks with an assistant of their own.


def user_folders(rivals: Sequence[str] = ()) -> Iterator[str]:
    """`User`, in VS Code and in each fork that is here."""
    home = os.path.expanduser("~")
    settings = _settings_folder(home)
    others = [f"{settings}{os.sep}{fork}" for fork in (*_FORKS, *rivals)]
    servers = (*_SERVERS, *(f"{rival.lower()}-server" for rival in rivals))
    others += [f"{home}{os.sep}.{server}{os.sep}data" for server in servers]
    for editor in (f"{settings}{os.sep}Code", *filter(os.path.exists, others)):
        yield os.path.join(editor, "User")


def editor_storage(extension: str, folder: str) -> Callable[[], Iterator[str]]:
    """An entry for `Source.roots`: this folder of an extension, in each editor."""
    return lambda: (os.path.join(user, "globalStorage", extension, folder) for user in user_folders(_RIVALS))


def _settings_folder(home: str) -> str:
    if sys.platform == "win32":
        return os.environ.get("APPDATA") or os.path.join(home, "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.join(home, "Library", "Application Support")
    return os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
