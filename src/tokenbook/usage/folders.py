"""The user's folders for data and settings. platformdirs would cost a warm run a third of its time."""

import os
import sys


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
