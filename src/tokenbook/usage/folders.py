"""The user's folders, and ways to write a path. platformdirs would cost a warm run a third of its time."""

import os
import sys

_ESCAPED_IN_URI = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


def _base(xdg_variable: str, on_windows: str, default: str) -> str:
    if chosen := os.environ.get(xdg_variable):
        return chosen
    if sys.platform == "win32" and (chosen := os.environ.get(on_windows)):
        return chosen
    return os.path.normpath(os.path.expanduser(default))


def data_folder() -> str:
    default = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.join(_base("XDG_DATA_HOME", "LOCALAPPDATA", default), "tokenbook")


def config_folder() -> str:
    return os.path.join(_base("XDG_CONFIG_HOME", "APPDATA", "~/.config"), "tokenbook")


def from_home(path: str) -> str:
    """For showing: with `~` for the home folder."""
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~{os.sep}{path.removeprefix(home)}" if path.startswith(home) else path


def read_only_uri(path: str) -> str:
    """For SQLite. `Path.as_uri` would do, but pathlib is slow to import."""
    name = os.path.abspath(path).replace(os.sep, "/").translate(_ESCAPED_IN_URI)
    return f"file://{'' if name.startswith('/') else '/'}{name}?mode=ro"


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
