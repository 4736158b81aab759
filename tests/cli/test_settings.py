import pytest

from tests.support.logs import reply


def shown(cli, **options):
    return {row["key"]: (row["value"], row["origin"]) for row in cli.rows("config", **options)}


def test_the_environment_wins_over_the_file_which_wins_over_the_default(home, cli):
    assert shown(cli)["store.path"] == (str(home.store), "default")

    file = home.config('[store]\npath = "mine/events.db"\n')
    assert shown(cli)["store.path"] == (str(file.parent / "mine" / "events.db"), str(file))

    settings = shown(cli, env={"TOKENBOOK_STORE_PATH": "~/other.db", "TOKENBOOK_STORE": "0"})
    assert settings["store.path"] == (str(home.path / "other.db"), "TOKENBOOK_STORE_PATH")
    assert settings["capture.url"] == (str(home.path / "calls.db"), "default")
    assert "config.toml" in cli.run("config").out


def test_a_file_saved_on_windows_reads_the_same(home, cli):
    home.config('\ufeff[reports]\r\ntimezone = "asia/tokyo"\r\n')
    assert cli.json("daily")["timezone"] == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[store]\nenabeld = false", "Unknown setting store.enabeld in {file}. Did you mean store.enabled?"),
        ("[stor]\npath = 'x'", "Did you mean store.path?"),
        ("timezone = 'UTC'", "Did you mean reports.timezone?"),
        ("[price.a-long-model-name]\ninput = 1", "Did you mean prices?"),
        ("store = false", "Did you mean store.enabled or store.path?"),
        ("[store]\nenabled = 'maybe'", "store.enabled in {file} must be true or false"),
        ("[budget]\nmonthly_usd = nan", "a positive number of dollars"),
        ("[reports]\ntimezone = 'Berlin'", "reports.timezone in {file}"),
        ("[store\n", "line 1"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("#" * 2_000_000, "limit of 1 MB"),
        ("[store]".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_mistake_in_the_file_is_named(home, cli, text, message):
    file = home.config(text)
    for command in ("daily", "config", "calls"):
        assert message.format(file=file) in cli.run(command, status=1).err
    assert "--since" in cli.run("daily", "--help").out


@pytest.mark.parametrize(
    "url",
    ["postgresql://me:s3cret@db/x", "postgresql://me:a@b/s3cret@db/x", "postgresql://db/x?password=s3cret"],
)
def test_a_password_is_never_shown(home, cli, url):
    home.env(TOKENBOOK_CAPTURE_URL=url)
    output = cli.run("config").out + cli.run("config", "--json").out
    assert "db/x" in output
    assert "s3cret" not in output


def test_with_the_store_disabled_reports_parse_live_and_history_names_the_setting(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=9))
    file = home.config("store.enabled = false")

    assert cli.totals("monthly")["output"] == 9
    assert not home.store.exists()
    assert f"store.enabled = false in {file}. Remove that line" in cli.run("--history", status=1).err
    assert "TOKENBOOK_STORE=0. Unset" in cli.run("--history", status=1, env={"TOKENBOOK_STORE": "0"}).err


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://db/usage?Password=hunter2",
        "postgresql://db/usage?sslpassword=x y'hunter2",
        "postgresql://ana:x@ /hunter2@db/usage",
        "host=db PASSWORD = hunter2",
    ],
)
def test_a_password_is_masked_wherever_it_is_printed(cli, url):
    shown = cli.run("config", "--json", env={"TOKENBOOK_CAPTURE_URL": url}).out
    misplaced = cli.run("daily", url, status=2).err
    assert "***" in shown
    assert "***" in misplaced
    assert "hunter2" not in shown + misplaced


def test_config_checks_a_budget_and_keeps_its_command_to_itself(home, cli):
    home.config('[budgets.all]\nusd = 5\nnotify = ["curl", "https://hooks.example/canary"]')
    shown = cli.run("config", "--json").out
    assert '"all"' in shown
    assert "canary" not in shown

    home.config('[budgets.all]\nusd = "five"')
    assert "[budgets.all]" in cli.run("config", status=1).err
