import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_a_few_damaged_inputs_do_no_harm(target):
    command = [sys.executable, "-m", "tests.fuzz", target, "--cases", "4"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, f"{target}: 4 cases, 0 findings\n"), done.stderr
