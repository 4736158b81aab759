"""What must hold for every source, on its made-up home in tests/samples and the traps in tests/cases."""

import json
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.logs import reply
from tokenbook.ledger import Scope, consult
from tokenbook.sources.registry import BUILT_IN
from tokenbook.usage.query import Query

TESTS = Path(__file__).parents[1]
HOMES = [TESTS / "samples" / source.name for source in BUILT_IN] + sorted((TESTS / "cases").glob("*/"))
COUNTERS = ("events", "input", "cache_read", "cache_write", "output", "reasoning", "total", "unpriced_events")


class Sample:
    def __init__(self, folder, home, cli):
        self.source = folder.name if folder.parent.name == "samples" else folder.name.partition("-")[0]
        self.expected = json.loads((folder / "expected.json").read_text())
        self.home, self.cli = home, cli
        shutil.copytree(folder / "home", home.path, dirs_exist_ok=True)
        self.files = {path: path.read_bytes() for path in sorted(home.path.rglob("*")) if path.is_file()}
        self.store = home.path.with_name("events.db")
        home.env(TOKENBOOK_STORE_PATH=self.store, XDG_DATA_HOME=None, APPDATA=None)
        if sys.platform != "linux":  # The samples are laid out as on Linux.
            editors = home.path / (
                "AppData/Roaming" if sys.platform == "win32" else "Library/Application Support"
            )
            if (home.path / ".config/Code").exists():
                editors.mkdir(parents=True)
                shutil.move(home.path / ".config/Code", editors)
                self.files = {path: path.read_bytes() for path in home.path.rglob("*") if path.is_file()}

    def report(self, *words, **options):
        zone = self.expected.get("timezone", "UTC")
        return self.cli.json("daily", "--all", "--timezone", zone, *words, **options)

    def assert_right(self, *words):
        report = self.report(*words)
        totals, expected = report["totals"], self.expected
        assert {name: totals[name] for name in COUNTERS if name in expected} == {
            name: expected[name] for name in COUNTERS if name in expected
        }
        if "cost_usd" in expected:
            assert abs(Decimal(totals["cost_usd"]) - Decimal(expected["cost_usd"])) <= Decimal("0.000001")
        if "days" in expected:
            assert {row["period"]: row["total"] for row in report["rows"] if row["total"]} == expected["days"]

    def assert_same_answer(self):
        """`--no-history` equals a first run, which equals a run with the ledger disabled."""
        by = ("--by", "model,project,branch,subagent")
        now = self.report(*by, "--no-history")
        assert now == self.report(*by, env={"TOKENBOOK_STORE": 0})
        first_store = self.store.with_name("first") / "events.db"
        assert now == self.report(*by, env={"TOKENBOOK_STORE_PATH": first_store})
        shutil.rmtree(first_store.parent)

    def detail(self):
        def ask(view):
            return sorted(
                map(repr, [
                    *(event.sighting for event in view.requests(Query())),
                    *view.tool_calls(Query()),
                    *view.messages(Query()),
                ])
            )  # fmt: skip

        return consult(Scope(str(self.store), BUILT_IN), ask)


@pytest.fixture(params=HOMES, ids=lambda folder: folder.name)
def sample(request, home, cli):
    return Sample(request.param, home, cli)


def run_again(sample):
    assert sample.report()["incomplete"] == sample.expected.get("incomplete", [])
    assert {path: path.read_bytes() for path in sample.files} == sample.files


def rewrite_unchanged(sample):
    for path, content in sample.files.items():
        path.unlink()
        path.write_bytes(content)


def move(sample):
    elsewhere = sample.home.path.rename(sample.home.path.with_name("elsewhere"))
    sample.home.env(HOME=elsewhere, USERPROFILE=elsewhere)
    sample.assert_right("--no-history")


def copy(sample):
    backup = shutil.copytree(sample.home.path, sample.home.path.with_name("backup"))
    sample.assert_right("--source-dir", f"{sample.source}={backup}")
    sample.assert_right(*(f"--source-dir={sample.source}={folder}" for folder in (sample.home.path, backup)))


def delete_one_by_one(sample):
    for path in sample.files:
        path.unlink()
        sample.assert_right()
        sample.assert_same_answer()
    assert sample.report("--no-history")["totals"]["events"] == 0


def cut_short_and_restore(sample):
    for path, content in sample.files.items():
        path.write_bytes(content[: len(content) * 2 // 3])
        sample.assert_right()
        sample.assert_same_answer()
        path.write_bytes(content)


def save_as_windows_does(sample):
    for path, content in sample.files.items():
        if path.suffix in (".json", ".jsonl"):
            path.write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    sample.assert_right("--no-history")


CHANGES = (
    run_again,
    rewrite_unchanged,
    move,
    copy,
    delete_one_by_one,
    cut_short_and_restore,
    save_as_windows_does,
)


@pytest.mark.parametrize("change", CHANGES)
def test_usage_counts_once_and_is_kept(sample, change):
    sample.assert_right()
    records = sample.detail()

    change(sample)

    sample.assert_right()
    sample.assert_same_answer()
    if change is not delete_one_by_one:  # A log that outlives its sidecar can lose its project's name.
        assert sample.detail() == records


def test_logs_that_are_read_while_they_grow_end_as_a_first_run_does(sample):
    whole = sample.detail()
    sample.store = sample.store.with_name("growing.db")
    logs = {path: content for path, content in sample.files.items() if path.suffix == ".jsonl"}
    for step in range(12):
        for path, content in logs.items():
            path.write_bytes(content[: len(content) * step // 11])
        records = sample.detail()

    assert records == whole


def test_no_content_is_stored(sample):
    records = "\n".join(sample.detail())

    assert "Sighting(" in records
    assert not [text for text in ("cart.py", "Done.", "Next step", "environment_details") if text in records]


@pytest.mark.parametrize("source", [source.name for source in BUILT_IN if source.name != "claude"])
def test_a_source_whose_logs_are_garbage_is_named_and_the_others_report(source, home, cli):
    sample = Sample(TESTS / "samples" / source, home, cli)
    for path in sample.files:
        path.write_bytes(b"\x00\xffnot a log\n" * 200)
    home.claude_log("a.jsonl", reply("m1", output=7))

    report = sample.report()

    assert report["totals"]["total"] == 7
    assert report["incomplete"]
    assert all(problem.startswith(f"{source}: ") for problem in report["incomplete"])


def test_a_run_with_nothing_new_imports_no_reader(home, cli):
    for source in BUILT_IN:
        shutil.copytree(TESTS / "samples" / source.name / "home", home.path, dirs_exist_ok=True)
    cli.run("monthly")

    imports = cli.process("monthly", "--json", env={"PYTHONPROFILEIMPORTTIME": 1}).err

    assert "tokenbook.sources.registry" in imports
    assert "msgspec" not in imports
