def test_a_model_shows_its_entry_rates_and_data_date(cli):
    report = cli.json("prices", "claude-haiku-4-5-20251001")
    assert report["entry"] == "anthropic/claude-haiku-4-5"
    rates = [report[kind] for kind in ("input", "cache_read", "cache_write", "cache_write_1h", "output")]
    assert rates == ["1", "0.1", "1.25", "2", "5"]
    shown = cli.run("prices", "claude-haiku-4-5-20251001").out
    assert all(text in shown for text in ("anthropic/claude-haiku-4-5", "$1.25", report["data_date"]))


def test_a_model_shows_each_period_and_prompt_size(cli, home):
    home.config("[prices.claude-opus-4.6]\nfrom = 2026-10-01\ninput = 4\noutput = 20")
    rows = [row for row in cli.rows("prices", "claude-opus-4-6[1m]") if row["tier"] == "standard"]
    assert [(row["from"], row["prompt_above"], row["input"], row["custom"]) for row in rows] == [
        (None, 0, "5", False),
        (None, 200_000, "10", False),
        ("2026-03-13", 0, "5", False),
        ("2026-10-01", 0, "4", True),
    ]


def test_hours_of_the_day_are_shown(cli):
    rows = [row for row in cli.rows("prices", "deepseek-v4-pro") if row["from"] == "2026-08-17"]
    assert [row["hours"] for row in rows if row["input"] == "1.32"] == ["01:00-04:00", "06:00-10:00"]


def test_an_unknown_model_fails_and_says_how_to_price_it(cli):
    result = cli.run("prices", "claude-sonnet-4-5-turbo-x", status=1)
    assert result.out == ""
    assert "unpriced" in result.err
    assert '[prices."claude-sonnet-4-5-turbo-x"]' in result.err


def test_the_list_starts_with_the_users_own_prices(cli, home):
    home.config("[prices.mine]\ninput = 1\noutput = 2")
    rows = cli.rows("prices")
    assert (rows[0]["model"], rows[0]["custom"], rows[0]["output"]) == ("mine", True, "2")
    assert {row["provider"] for row in rows[1:]} == {"anthropic", "google", "openai", "x-ai"}
    assert {row["provider"] for row in cli.rows("prices", "--provider", "bedrock")[1:]} == {"aws"}
    assert max(map(len, cli.run("prices", "--all", env={"COLUMNS": 80}).out.splitlines())) <= 80


def test_wrong_calls(cli):
    assert "openrouter" in cli.run("prices", "--provider", "opnrouter", status=2).err
    assert "prices update" in cli.run("prices", "--installed", status=2).err


def test_vertex_lists_each_model_once_at_its_own_price(cli):
    rows = cli.rows("prices", "--provider", "vertex")
    assert [row["input"] for row in rows if row["model"] == "gemini-2.5-pro"] == ["1.25"]


def test_a_local_model_is_shown_as_free(cli):
    assert "your own machine" in cli.run("prices", "qwen3", "--provider", "ollama").out
