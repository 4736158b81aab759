"""The made-up homes in tests/samples and tests/cases."""

import shutil
import sys

# The samples are laid out as on Linux.
_EDITORS = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}


def copy_logs(sample, home):
    shutil.copytree(sample / "home", home.path, dirs_exist_ok=True)
    if sys.platform in _EDITORS and (code := home.path / ".config/Code").exists():
        shutil.copytree(code, home.path / _EDITORS[sys.platform] / "Code", dirs_exist_ok=True)
        shutil.rmtree(code)
