"""A written file is private, and whole or as it was."""

import os
import subprocess
import sys

import pytest

from tests.support.permissions import is_private
from tokenbook.usage.whole_file import whole_file


@pytest.fixture(params=["nameless", "named"])
def target(request, tmp_path, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "out").mkdir()
    (path := tmp_path / "out" / "file").write_bytes(b"earlier")
    return path


def test_a_write_replaces_the_file_with_a_private_one(target):
    with whole_file(str(target)) as file:
        file.write(b"later")

    assert target.read_bytes() == b"later" and is_private(target)
    assert os.listdir(target.parent) == ["file"]


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(target):
    with pytest.raises(KeyboardInterrupt), whole_file(str(target)) as file:
        file.write(b"lat")
        raise KeyboardInterrupt

    assert (target.read_bytes(), os.listdir(target.parent)) == (b"earlier", ["file"])


def test_a_killed_write_leaves_the_earlier_file_and_no_lasting_draft(target):
    script = (
        "import os, sys; from tokenbook.usage.whole_file import whole_file\n"
        f"{'' if hasattr(os, 'O_TMPFILE') else 'vars(os).pop(sys.argv[2], None)'}\n"
        "with whole_file(sys.argv[1]) as file: file.write(b'lat'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert abs(subprocess.run([sys.executable, "-c", script, target, "O_TMPFILE"]).returncode) == 9
    assert target.read_bytes() == b"earlier"

    if not hasattr(os, "O_TMPFILE"):
        (draft,) = target.parent.glob(".*")
        os.utime(draft, (0, 0))
        with whole_file(str(target)):
            pass
    assert os.listdir(target.parent) == ["file"]
