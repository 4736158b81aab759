import json
import shutil
from pathlib import Path

import pytest

from tests.support.databases import totals
from tests.support.records import stored
from tests.support.samples import copy_logs

SESSIONS = ".vibe/logs/session"


@pytest.fixture
def unified(home):
    copy_logs(Path(__file__).parents[1] / "samples/vibe", home)
    return home.path / SESSIONS / "unified"


def classic(home, id, prompt, parent=None, folder=SESSIONS, **config):
    about = {"session_id": id, "parent_session_id": parent, "start_time": "2026-03-10T12:00:00+00:00"}
    meta = {**about, "stats": {"session_prompt_tokens": prompt}, "config": config}
    return home.write(
        f"{folder}/session_20260310_120000_{id[:8]}/meta.json", json.dumps(meta, indent=2)
    ).parent


def test_compactions_carry_totals_on_and_forks_and_subagents_do_not(home, cli):
    first, second, third = (f"{letter * 8}-0123456789ab" for letter in "abc")
    folder = classic(home, first, 100)
    classic(home, second, 130, first)
    classic(home, third, 135, second)
    classic(home, "dddddddd-ba9876543210", 1000, first)
    classic(home, "eeeeeeee-0123456789ab", 2000, first, folder=folder / "agents")
    assert totals(cli, "events", "total") == (5, 3135)
    assert [e.origin.session for e in stored(home).events if e.origin.subagent] == [first]


def test_the_folder_in_the_settings_and_the_model_behind_the_default_name(home):
    home.write(".vibe/config.toml", '[session_logging]\nsave_dir = "~/talks"\n')
    models = [{"name": "mistral-vibe-cli-latest", "alias": "mistral-medium-3.5", "provider": "mistral"}]
    classic(home, "a", 5, folder="talks", active_model="mistral-medium-3.5", models=models)
    assert [(e.model, e.provider) for e in stored(home).events] == [("mistral-medium-3.5", "mistral")]


def test_a_killed_turn_counts_from_the_journal(cli, unified):
    folder = next(unified.glob("95f5*"))
    (folder / "CURRENT").write_text('{"generation": "0000000000000003"}')
    manifest = folder / "generations/0000000000000003/manifest.json"
    manifest.write_text(json.dumps({"recovery_journal_segment": {"path": "journal/0000000000000001.jsonl"}}))
    shutil.rmtree(folder / "generations/0000000000000008")
    assert totals(cli, "total") == (296114,)


def test_a_subagent_has_its_roots_model_and_imported_messages_are_not_typed_again(home, unified):
    held = stored(home)
    (child,) = (e for e in held.events if e.origin.subagent)
    assert (child.origin.session[:8], child.model) == ("1dc2af4d", "devstral-2512")
    assert [length for role, length in held.messages if role == "user"] == [len("hi"), len("again")]
    assert held.calls == [("agents.spawn", False), ("bash", None)]


def test_a_layout_that_we_do_not_know_is_named(home, cli):
    home.write(f"{SESSIONS}/unified/one/CURRENT", '{"layout": "log"}')
    assert "a layout that we do not know" in cli.json("monthly")["incomplete"][0]
