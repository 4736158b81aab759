"""Usage stays with the repository that it had, and a remote's password stays out of the ledger."""

import json
from contextlib import closing

import pytest

from tests.support.logs import codex_response, codex_session, codex_turn, reply
from tests.support.store import contents, sql
from tests.team.fleet import over_routes
from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.segments import load_sightings
from tokenbook.sources.names import repository_of


def clone(machine, url):
    return str(machine.write("code/app/.git/config", f'[remote "origin"]\n\turl = {url}\n').parent.parent)


def rollout(machine, name, url, output):
    session = codex_session(name)
    session["payload"] |= {"cwd": "/gone/app", "git": {"repository_url": url}}
    turn = codex_turn()
    turn["payload"]["cwd"] = "/gone/app"
    return machine.codex_log(f"{name}.jsonl", session, turn, codex_response(name, output=output))


def by_repository(reader):
    return {row["repository"]: row["output"] for row in reader.json("projects")["rows"]}


@over_routes
def test_a_folder_that_holds_one_repository_and_then_another(machine, route):
    ana = machine("ana")
    cwd = clone(ana, "git@github.com:acme/api.git")
    ana.claude_log("a.jsonl", reply("m1", output=100, cwd=cwd, session="first", tools=[("t1", "Bash")]))
    ana.run("collect")
    clone(ana, "git@github.com:globex/web.git")
    assert by_repository(ana) == {"github.com/acme/api": 100}
    ana.claude_log("b.jsonl", reply("m2", output=20, cwd=cwd, session="second", tools=[("t2", "Read")]))
    rollout(ana, "r1", "https://github.com/acme/one", 3)
    rollout(ana, "r2", "https://github.com/acme/two", 4)

    route.send(ana)

    names = ("acme/api", "globex/web", "acme/one", "acme/two")
    expected = {f"github.com/{name}": output for name, output in zip(names, (100, 20, 3, 4), strict=True)}
    assert by_repository(ana) == by_repository(route) == expected
    acme = "--project", "github.com/acme/api"
    assert [row["tool"] for row in ana.json("tools", *acme)["rows"]] == ["Bash"]
    assert [row["output"] for row in ana.json("events", *acme)["rows"]] == [100]


@over_routes
def test_a_search_with_no_known_fee_leaves_only_its_own_request_unpriced(machine, route):
    ana = machine("ana")
    plain, searching = (reply(id, output=1000, model="gpt-3.5-turbo") for id in "ab")
    searching["message"]["usage"]["server_tool_use"] = {"web_search_requests": 1}
    ana.claude_log("a.jsonl", plain, searching)
    route.send(ana)
    assert (route.totals()["events"], route.totals()["unpriced_events"]) == (2, 1)


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("gcrypt::https://user:hunter2@host/x.git", "host/x"),
        ("hg::ssh://user:hunter2@host:22/a/b", "host/a/b"),
        ("ext::ssh -o Password=hunter2 host %S x", ""),
        ("user:hunter2@host:a/b.git", "host/a/b"),
        ("https://host/a/b.git?token=hunter2", "host/a/b"),
        ("https://host/a;password=hunter2", ""),
        ("https://user:hun/ter2@host/a", "host/a"),
        ("codecommit::us-east-1://hunter2@repo", ""),
    ],
)
def test_only_a_host_and_a_path_are_kept(url, kept):
    assert repository_of(url) == kept


def test_the_upgrade_takes_a_stored_password_out(machine, monkeypatch):
    ana, stored = machine("ana"), "gcrypt/:https://user:hunter2@host/x"
    with monkeypatch.context() as patch:  # As the first release read it.
        patch.setattr("tokenbook.sources.agents.codex.repository_of", lambda _: stored)
        rollout(ana, "r1", "gcrypt::https://user:hunter2@host/x.git", 3)
        ana.run("collect")
    assert "hunter2" in json.dumps(by_repository(ana))
    sql(ana.store, "INSERT INTO self VALUES ('passwords in remotes', '')")
    for log in ana.path.glob(".codex/**/*.jsonl"):
        log.unlink()

    assert by_repository(ana) == {"host/x": 3}
    assert not any(b"hunter2" in data for data in contents(ana.store.parent).values())
    with closing(connect(str(ana.store))) as db, transaction(db):
        ((segment,),) = db.execute("SELECT id FROM segments")
        assert load_sightings(db, segment)[0].origin.repository == "host/x"
    assert ana.json("doctor")["faults"] == []


def test_single_records_follow_a_choice_of_several_projects_exactly(machine):
    ana = machine("ana")
    ana.claude_log(
        "a.jsonl", reply("no remote", output=1, cwd="/gone/app"), reply("n", output=20, cwd="/notes")
    )
    rollout(ana, "r1", "https://github.com/acme/one", 300)
    rollout(ana, "r2", "https://github.com/acme/two", 4000)
    for name in ("one", "two"):
        chosen = "--project", f"github.com/acme/{name},/notes"
        listed = sum(row["output"] for row in ana.json("events", *chosen)["rows"])
        assert listed == ana.totals(*chosen)["output"] in ((320, 321) if name == "one" else (4020, 4021))
