from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def request(id, **counts):
    return {
        "id": id,
        "at": "2026-03-10T12:00:00Z",
        "session": "s",
        "cwd": "/code/shop",
        "model": "gpt-5",
        **counts,
    }


def test_a_third_party_source_is_priced_deduplicated_and_kept(home, cli, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    home.config('[sources]\nmodules = ["acme_source"]\n')
    first = request("a", prompt_tokens=1_000, cached_tokens=800, output_tokens=100)
    log = home.log(".acme/logs/one.jsonl", first, request("b", prompt_tokens=40, output_tokens=2), "{broken")
    home.log(".acme/logs/copy.jsonl", first)

    report = cli.json("monthly", "--source", "acme")
    assert [report["totals"][name] for name in ("events", "input", "cache_read", "output")] == [
        2,
        240,
        800,
        102,
    ]
    assert report["totals"]["cost_usd"] == "0.00142"  # 240 x $1.25 + 800 x $0.125 + 102 x $10 per million
    assert report["incomplete"] == ["acme: 1 record rejected: broken JSON"]

    log.unlink()
    assert cli.totals("monthly") == report["totals"]
