import os
from datetime import UTC, date, datetime

from tests.support.logs import codex_response, codex_session, codex_turn, prompt, reply
from tests.support.permissions import mode
from tokenbook.usage.zstd import zstd


def by_source(report):
    return {row["source"]: row for row in report["rows"]}


def test_it_says_where_it_looked_and_what_it_found(home, cli):
    home.claude_log("a.jsonl", reply("m1", input=1, output=1))
    (home.path / ".codex" / "sessions").mkdir(parents=True)
    report = cli.json("doctor")
    rows = by_source(report)
    assert [(rows[name]["status"], rows[name]["logs"]) for name in ("claude", "codex", "pi")] == [
        ("found", 1),
        ("no logs", 0),
        ("not installed", 0),
    ]
    assert str(home.path / ".pi" / "agent" / "sessions") in rows["pi"]["paths"]
    assert (report["ok"], report["store"]["integrity"], report["store"]["path"]) == (
        True,
        "ok",
        str(home.store),
    )
    out = cli.run("doctor").out
    assert os.path.normpath("~/.pi/agent/sessions") in out and out.endswith("No faults.\n")


def test_it_counts_rows_as_prune_does(home, cli):
    rows = (
        prompt("p1"),
        reply("m1", input=1, output=1, tools=[("c1", "Bash")]),
        reply("m2", input=1, output=1),
    )
    logs = [home.claude_log(name, *rows) for name in ("a.jsonl", "copy.jsonl")]
    cli.run("collect")
    for log in logs:
        log.unlink()
    expected = {"files": 2, "events": 4, "tool_calls": 2, "messages": 6}
    assert cli.totals("prune", "--departed-before", "2027-01-01") == expected
    assert cli.json("doctor")["store"].items() >= {**expected, "gone": 2}.items()


def test_rejected_lines_unpriced_models_and_the_age_of_prices_are_no_faults(home, cli):
    bad = "{broken", "}{", reply("m2", output=-1)
    home.claude_log("a.jsonl", reply("m1", input=1, output=1, model="acme-\x1b[31m1"), *bad)
    report = cli.json("doctor")
    assert by_source(report)["claude"]["rejected"] == {"broken JSON": 2, "number out of range": 1}
    prices = report["prices"]
    assert prices["unpriced_models"] == [{"model": "acme-\x1b[31m1", "lack": "acme-\x1b[31m1", "events": 1}]
    assert prices["age_days"] == (datetime.now(UTC).date() - date.fromisoformat(prices["data_date"])).days
    out = cli.run("doctor").out
    assert "claude: 2 records, broken JSON" in out and "acme-[31m1: 1 request" in out


def test_a_compressed_log_that_was_cut_short_is_reported(home, cli):
    rows = (codex_response(f"r{n}", output=n + 1) for n in range(5000))
    log = home.codex_log("r.jsonl", codex_session(), codex_turn(), *rows)
    log.with_name("r.jsonl.zst").write_bytes(zstd.compress(log.read_bytes())[:-2000])
    log.unlink()
    assert sum(by_source(cli.json("doctor"))["codex"]["rejected"].values()) == 1
    assert cli.json("monthly")["incomplete"]


def test_every_unreadable_log_is_a_fault_with_a_remedy(home, cli):
    logs = [home.claude_log(f"{n}.jsonl", reply("m1", output=1)) for n in range(8)]
    for log in logs:
        log.chmod(0)
    with mode(logs[0], 0):
        report = cli.json("doctor", status=1)
        assert f"Fault: claude: cannot read {logs[7]}: Permission denied" in cli.run("doctor", status=1).out
    assert by_source(report)["claude"]["status"] == "unreadable"
    assert [fault["remedy"].startswith("Give your user permission") for fault in report["faults"]] == [
        True
    ] * 8


def test_it_explains_stored_logs_that_reports_leave_out(home, cli):
    home.log("work/projects/p/a.jsonl", reply("m1", output=1))
    cli.run("collect", "--claude-dir", home.path / "work")
    assert "outside the folders searched" in cli.run("doctor").out


def test_it_names_what_disabled_the_store(home, cli):
    report = cli.json("doctor", env={"TOKENBOOK_STORE": "0"})
    assert (report["store"]["enabled"], report["store"]["events"]) == (False, None)
    assert "TOKENBOOK_STORE=0" in cli.run("doctor", env={"TOKENBOOK_STORE": "0"}).out
    assert not home.store.exists()


def test_it_shows_each_other_machine_with_its_last_sync(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=1))
    bundle, began = home.path / "laptop.bundle", datetime.now(UTC).replace(microsecond=0)
    cli.run(
        "machine", "export", bundle, "--name", "laptop", env={"TOKENBOOK_STORE_PATH": home.path / "theirs.db"}
    )
    cli.run("machine", "import", bundle)
    (machine,) = cli.json("doctor")["machines"]
    assert machine["machine"] == "laptop"
    assert began <= datetime.fromisoformat(machine["last_sync"]) <= datetime.now(UTC)
    assert "laptop: last sync" in cli.run("doctor").out


def test_it_shows_each_known_folders_account(home, cli):
    home.log(".claude-work/projects/p/a.jsonl", reply("m1", output=1))
    cli.run("collect", env={"CLAUDE_CONFIG_DIR": home.path / ".claude-work"})
    folders = by_source(cli.json("doctor"))["claude"]["folders"]
    assert {"path": str(home.path / ".claude-work" / "projects"), "account": "claude-work"} in folders
    assert ["claude-work", os.path.normpath("~/.claude-work/projects")] in map(
        str.split, cli.run("doctor").out.splitlines()
    )


def test_it_names_a_tier_that_has_no_price(home, cli):
    row = reply("m1", input=1, output=1, model="claude-haiku-4-5")
    row["message"]["usage"]["speed"] = "fast"
    home.claude_log("a.jsonl", row)
    assert "the fast tier of claude-haiku-4-5: 1 request" in cli.run("doctor").out
