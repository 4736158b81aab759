"""`projects --git`, on real repositories."""

import os
import subprocess

import pytest

from tests.support.logs import reply
from tokenbook.sources import commits

ME = "me+work@example.com"
DAY = "2026-03-10T15:00:00Z"
FIGURES = ("commits", "lines_added", "lines_removed", "lines_changed", "usd_per_commit")


def git(folder, *words, at=DAY, by=ME, written=None, stdin=None):
    names = {f"GIT_{who}_NAME": "Dev" for who in ("AUTHOR", "COMMITTER")}
    names |= {"GIT_AUTHOR_EMAIL": by, "GIT_COMMITTER_EMAIL": by}
    env = {**os.environ, **names, "GIT_AUTHOR_DATE": written or at, "GIT_COMMITTER_DATE": at}
    done = subprocess.run(
        ["git", "-C", folder, *words], env=env, input=stdin, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def commit(folder, name, content, **how):
    (folder / name).write_bytes(content)
    git(folder, "add", name)
    git(folder, "commit", "-m", f"Write {name}", **how)


def spend(home, folder, dollars):
    row = reply(f"m-{folder.name}", output=dollars * 10**6, model="m", cwd=str(folder), session=folder.name)
    home.claude_log(f"{folder.name}.jsonl", row)


def figures(cli, *words):
    rows = cli.rows("projects", "--git", *words)
    return {row["project"]: tuple(row[name] for name in FIGURES) for row in rows}


@pytest.fixture
def shop(home):
    home.config("[prices.m]\ninput = 1\noutput = 1\n")
    (folder := home.path / "shop").mkdir()
    git(folder, "init", "-b", "main")
    git(folder, "config", "user.email", ME)
    spend(home, folder, 6)
    return folder


def test_only_own_commits_on_days_with_usage_count_and_each_once(shop, cli):
    commit(shop, "a", b"1\n2\n3\n", at="2026-03-09T15:00:00Z")
    commit(shop, "a", b"1\nx\ny\nz\n", by=ME.upper())  # +3 -2
    commit(shop, "b", b"1\n", by="meework@example.com")
    commit(shop, "c", b"1\n", by=f"not-{ME}")
    git(shop, "switch", "-c", "side")
    commit(shop, "image", b"\0\1")
    git(shop, "switch", "-c", "unmerged")
    commit(shop, "d", b"1\n2\n")  # +2
    git(shop, "switch", "main")
    git(shop, "merge", "--no-ff", "side", "-m", "Merge")
    git(shop, "cherry-pick", "unmerged")
    commit(shop, "e", b"1\n", at="2026-03-11T02:00:00Z")

    assert figures(cli, "-z", "UTC") == {"shop": (3, 5, 2, 7, "2")}
    assert figures(cli, "-z", "America/New_York") == {"shop": (4, 6, 2, 8, "1.5")}


def test_a_missing_repository_costs_only_its_own_cells(home, shop, cli):
    commit(shop, "a", b"1\n")
    spend(home, home.path / "gone", 5)
    (home.path / "broken/.git").mkdir(parents=True)
    spend(home, home.path / "broken", 4)

    unknown = (None,) * 5
    assert figures(cli) == {"shop": (1, 1, 0, 1, "6"), "gone": unknown, "broken": unknown}
    assert cli.json("projects", "--git")["summary"]["usd_per_commit"] == "6"
    assert "No commits for gone: no repository on this disk." in cli.run("projects", "--git").err


def test_no_commit_is_zero_and_has_no_cost(shop, cli):
    assert figures(cli) == {"shop": (0, 0, 0, 0, None)}


def test_what_stops_git_is_named(shop, cli, monkeypatch):
    git(shop, "config", "--unset", "user.email")
    assert "user.email is not set" in cli.run("projects", "--git").err
    assert "git cannot be run" in cli.run("projects", "--git", env={"PATH": shop}).err
    monkeypatch.setattr(commits, "SECONDS", 0)
    assert "git took over 0 seconds" in cli.run("projects", "--git").err


def test_a_repositorys_config_runs_no_program(home, shop, cli):
    program = home.write("program", f"#!/bin/sh\ntouch '{home.path}/ran'\n")
    program.chmod(0o755)
    commit(shop, ".gitattributes", b"* diff=own filter=own\n")
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n"
    signed = git(shop, "cat-file", "commit", "HEAD").replace("\n\n", signature, 1)
    git(
        shop,
        "update-ref",
        "HEAD",
        git(shop, "hash-object", "-wt", "commit", "--stdin", stdin=signed.encode()),
    )
    blob = git(shop, "rev-parse", "HEAD:.gitattributes")
    for name in (
        "core.fsmonitor", "core.pager", "gpg.program", "diff.external", "diff.own.textconv",
        "diff.own.command", "filter.own.clean", "remote.origin.uploadpack",
    ):  # fmt: skip
        git(shop, "config", name, str(program))
    for name in ("log.showSignature", "remote.origin.promisor", "diff.own.cachetextconv"):
        git(shop, "config", name, "true")
    git(shop, "config", "remote.origin.url", str(shop))
    git(shop, "config", "protocol.file.allow", "always")
    assert figures(cli)["shop"][:2] == (1, 1)

    (shop / ".git/objects" / blob[:2] / blob[2:]).unlink()  # A partial clone would fetch it.
    assert figures(cli)["shop"][0] is None
    assert not (home.path / "ran").exists()


def test_the_demo_has_commits(cli):
    assert all(row[0] for row in figures(cli, "--demo").values())
