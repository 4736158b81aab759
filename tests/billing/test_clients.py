"""Projects are chosen by repository and path, and clients own them. Each has its own power of ten."""

import pytest

from tests.support.logs import codex_response, codex_session, codex_turn, reply

ACME = '[clients.acme]\nprojects = ["github.com/acme/*"]\n'


def use(home, output, folder, remote=""):
    where = {"cwd": str(home.path / folder)} | ({"remote": f"git@github.com:{remote}.git"} if remote else {})
    rows = codex_session(f"s{output}", **where), codex_turn(), codex_response(f"r{output}", output=output)
    home.codex_log(f"{output}.jsonl", *rows)


def output(cli, *words, report="monthly"):
    return cli.totals(report, "--all", *words)["output"]


@pytest.fixture
def work(home):
    use(home, 1, "work/acme/api", "acme/api")
    use(home, 10, "web", "acme/web")
    use(home, 100, "work/globex/api", "globex/api")
    use(home, 1000, "work/acme/notes")
    use(home, 10_000, "work/acme-labs/toy")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("acme", 1011),
        ("api", 101),
        ("acme/api", 1),
        ("GitHub.com/Acme/*", 11),
        ("github.com/*/api", 101),
        ("https://github.com/acme/web.git", 10),
        ("git@github.com:acme/web.git", 10),
        ("~/work/acme/*", 1001),
        ("~/work/acme/", 1001),
        ("~/work/acme*", 11_001),
        ("note", 1000),
        ("github.com/acm", 0),
        ("home", 0),
    ],
)
def test_a_pattern_goes_by_repository_and_path(work, cli, pattern, expected):
    assert output(cli, "--project", pattern) == expected


def test_a_name_that_selects_several_says_which(work, cli):
    said = "--project api selects 2 projects: github.com/acme/api, github.com/globex/api."
    assert said in cli.run("monthly", "--project", "api").err
    assert not cli.run("monthly", "--project", "acme/api").err


def test_a_home_pattern_holds_in_logs_from_another_system(home, cli):
    home.claude_log(
        "a.jsonl",
        reply("a", output=1, cwd="/Users/ana/work/acme/api"),
        reply("b", output=10, cwd="C:\\Users\\ana\\Work\\Acme\\web"),
        reply("c", output=100, cwd="/Users/ana/other/work/acme/x"),
    )
    assert output(cli, "--project", "~/work/acme/*") == 11


def test_clients_split_and_filter_every_report(work, home, cli):
    home.config(ACME + '[clients.Globex]\nprojects = "~/work/globex"\n[clients.idle]\nprojects = []')
    rows = cli.rows("monthly", "--by", "client")
    assert {row["client"]: row["output"] for row in rows} == {"acme": 11, "Globex": 100, "": 11_000}
    for report in (
        "daily",
        "weekly",
        "session",
        "projects",
        "models",
        "blocks",
        "compare",
        "trends",
        "events",
    ):
        assert output(cli, "--client", "acme,globex", report=report) == 111, report
    for report in ("compare", "trends"):
        assert "Globex" in cli.run(report, "--all", "--by", "client").out
    assert output(cli, "--client", "(none)") == 11_000
    assert output(cli, "--client", "idle") == 0
    assert "Did you mean acme?" in cli.run("monthly", "--client", "acne").err


def test_client_and_project_select_their_intersection(work, home, cli):
    home.config(ACME)
    assert output(cli, "--client", "acme", "--project", "api") == 1
    assert output(cli, "--client", "acme", "--project", "globex") == 0


def test_a_folder_that_changed_its_remote_is_not_billed_to_both(home, cli):
    (home.path / "reused").mkdir()
    use(home, 1, "reused", "acme/api")
    use(home, 10, "reused", "globex/api")
    use(home, 100, "second", "globex/api")
    use(home, 1000, "notes")
    home.claude_log("a.jsonl", reply("a", output=10_000, cwd=str(home.path / "reused")))
    home.config('[clients.acme]\nprojects = ["github.com/acme/*", "notes"]')
    for report in ("monthly", "projects"):
        assert output(cli, "--client", "acme", report=report) == 1001


def test_a_project_that_two_clients_claim_is_an_error(work, home, cli):
    home.config(ACME + '[clients.globex]\nprojects = ["api"]')
    assert "acme and globex both claim github.com/acme/api" in cli.run("--client", "acme", status=1).err
    assert output(cli) == 11_111


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("clients = 3", "tables such as [clients.acme]"),
        ("[clients.acme]", "clients.acme.projects"),
        ("[clients.acme]\nproject = ['a']", "Did you mean projects?"),
        (ACME + "currency = '€'", "three letters"),
        (ACME + "exchange_rate = 0.9", "needs a currency"),
        (ACME + "currency = 'EUR'\nexchange_rate = nan", "what one dollar buys"),
        (ACME + "currency = 'EUR'\nexchange_rate = {June = 0.9}", '"2026-06"'),
        (ACME + "markup_percent = '25%'", "clients.acme.markup_percent"),
        (ACME + ACME.replace("acme]", "Acme]"), "differ only in case"),
        ('[clients."a,b"]\nprojects = []', "Name the client 'a,b'"),
    ],
)
def test_a_mistake_in_a_client_is_named(work, home, cli, text, said):
    home.config(text)
    assert said in cli.run("monthly", "--by", "client", status=1).err


def test_a_name_can_hold_a_space_that_does_not_break(home, work, cli):
    home.config(f'{ACME}name = "Acme\u00a0AG"\n')
    assert output(cli, "--client", "acme") == 11
