"""A served page while agents work, and while its command stops and starts."""

import json
import signal
import time
from datetime import timedelta

from playwright.sync_api import expect

from tests.support.logs import ago, prompt, reply, tool_result
from tests.web.dashboard import day, noon, write_history


def test_a_reading_from_the_status_line_shows_with_no_new_request(home, cli, dashboard):
    log = home.claude_log("a.jsonl", reply("a", output=1, at=ago(minutes=5)))
    page = dashboard(fragment="tab=limits")
    for used in (41, 57):
        limit = {"used_percentage": used, "resets_at": int(time.time()) + 3600}
        cli.run(
            "statusline", stdin=json.dumps({"transcript_path": str(log), "rate_limits": {"five_hour": limit}})
        )
        expect(page.page.locator(".window .figure").first).to_have_text(f"{used}%")


def test_it_recovers_when_the_command_is_started_again(home, dashboard, serve):
    write_history(home, sessions=6)
    page = dashboard()
    requests, status = int(page.facts()["requests"]), page.page.get_by_role("status")
    page.page.mouse.wheel(0, 900)
    page.server.terminate()
    page.server.wait()
    expect(status).to_contain_text("Stopped")
    expect(status).to_be_in_viewport()
    assert "could not be read" in page.click("#sessions tbody", "·").text("#session-steps")

    home.claude_log("new.jsonl", reply("new", output=1, at=noon(1)))
    assert serve("--port", page.page.evaluate("location.port")).url == page.url
    expect(status).to_have_text("Live")
    expect(page.page.locator("#session-plot")).to_be_visible()
    expect(page.close_session().requests()).to_have_text(str(requests + 1))


def test_a_suspended_command_is_not_live_and_no_timeline_waits_for_it(home, dashboard):
    write_history(home, sessions=3)
    page = dashboard(fragment="tab=sessions")
    page.server.send_signal(signal.SIGSTOP)
    try:
        page.page.locator("#sessions td button").first.click()
        expect(page.page.locator("#status")).to_contain_text("Not answering")
        expect(page.page.locator("#session-steps")).to_contain_text("could not be read")
    finally:
        page.server.send_signal(signal.SIGCONT)
    expect(page.page.locator("#session-plot")).to_be_visible()
    expect(page.page.locator("#status")).to_have_text("Live")


def test_an_open_timeline_follows_prompts_and_failures_and_closes_for_good(home, dashboard):
    at = ago(minutes=1)
    log = home.claude_log("a.jsonl", reply("a", output=1, at=at, tools=[("call", "Bash")]))
    page = dashboard().click("#sessions tbody", "shop")
    steps = page.page.locator("#session-steps")
    home.append(log, tool_result("call", failed=True, at=at + timedelta(seconds=1)))
    expect(steps).to_contain_text("failed")
    home.append(log, prompt("p", "Again, please.", at=at + timedelta(seconds=2)))
    expect(steps).to_contain_text("Prompt, 14 characters")

    page.close_session()
    expect(page.page.locator("#sessions td button")).to_be_focused()
    page.back()
    expect(page.page.locator("#summary")).to_be_visible()
    expect(page.page.locator("#session")).to_be_hidden()


def test_the_keyboards_place_in_the_chart_outlasts_an_update(home, dashboard):
    log = home.claude_log("a.jsonl", reply("a", output=1, at=noon(3)), reply("b", output=2, at=noon(0)))
    page = dashboard(fragment=f"since={day(3)}&until={day(0)}")
    page.page.locator("#spend-chart").press("Home")
    home.append(log, reply("c", output=4, at=noon(0)))
    expect(page.requests()).to_have_text("3")
    assert page.press("Enter").days() == (day(3), day(3))


def test_a_click_outlasts_an_update_that_lands_during_it(home, dashboard):
    log = home.claude_log("a.jsonl", reply("a", output=1, at=ago()))
    page = dashboard()
    page.page.locator("#projects td button").hover()
    page.page.mouse.down()
    with page.page.expect_response(lambda response: "usage.recent" in response.text()):
        home.append(log, reply("b", output=2, at=ago()))
    page.page.locator("main[aria-busy=true]").wait_for()
    page.changing(page.page.mouse.up)
    expect(page.page).to_have_url(f"{page.url}#project=shop")
    expect(page.requests()).to_have_text("2")


def test_an_update_keeps_what_is_selected_and_buttons_act_on_the_new_figures(home, dashboard):
    log = home.claude_log("a.jsonl", reply("a", output=1, at=ago()))
    page = dashboard()
    page.page.locator("#models td bdi").select_text()
    home.append(log, reply("b", output=2, at=ago()))
    expect(page.requests()).to_have_text("2")
    assert page.page.evaluate("getSelection().toString()") == "claude-sonnet-4-5"
    assert "claude-sonnet-4-5,2,3," in page.csv("#models")
