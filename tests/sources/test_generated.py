"""The benchmark's generators write each format from requests with known counts."""

import pytest

from bench.sources import generate
from tokenbook.sources.registry import BUILT_IN


@pytest.mark.parametrize("source", [source.name for source in BUILT_IN])
def test_generated_logs_add_up(home, cli, source):
    total = generate(source, home.path / "generated", requests=250, seed=1)

    report = cli.json("monthly", "--source", source, "--source-dir", f"{source}={home.path / 'generated'}")

    assert (report["totals"]["total"], report["incomplete"]) == (total, [])
