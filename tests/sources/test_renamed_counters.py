"""An agent that renames its counters must not make its usage vanish unnoticed."""

import re
import shutil
from pathlib import Path

import pytest

from tokenbook.sources.jsonl import NO_KNOWN_COUNTER

SAMPLES = Path(__file__).parents[1] / "samples"
COUNTER = r'(?i)"(\w*(?:input|output|cache|token|thoughts|reasoning|tool|total)\w*)":\s*(\d)'


@pytest.mark.parametrize("source", ["gemini", "grok", "kimi", "pi", "qwen"])
def test_the_report_says_that_it_is_incomplete(source, home, cli):
    shutil.copytree(SAMPLES / source / "home", home.path, dirs_exist_ok=True)
    for log in home.path.rglob("*.jsonl"):
        log.write_text(re.sub(COUNTER, r'"new_\1":\2', log.read_text("utf-8")), "utf-8")

    assert NO_KNOWN_COUNTER in " ".join(cli.json("daily", "--all")["incomplete"])
