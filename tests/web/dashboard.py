"""The dashboard as a reader meets it, and a made-up history to show in it."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

import pytest
from playwright.sync_api import expect

from tests.support.logs import (
    codex_response,
    codex_session,
    codex_token_count,
    codex_turn,
    prompt,
    reply,
    tool_result,
)
from tokenbook.reports.engine.opening import Access
from tokenbook.reports.engine.selection import Selection
from tokenbook.web.follower import Follower
from tokenbook.web.page import Page

NEWS = "**/changes?*"
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)

both_ways = pytest.mark.parametrize("way", ["served", "saved"])


def noon(days_ago):
    return datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days_ago)


def day(days_ago):
    return noon(days_ago).date().isoformat()


def typed(day):
    """The keys for an ISO date, in a box that has the month first."""
    return day[5:7] + day[8:] + day[:4]


def write_history(home, sessions=36, days=200):
    """Sessions at all hours, some across midnight. The first few are recent."""
    rng = Random(7)
    for number in range(sessions):
        at = noon(2 + (number if number < 12 else rng.randrange(days))) + timedelta(hours=rng.randrange(24))
        cwd, branch = f"/code/{rng.choice(('shop', 'api', 'docs'))}", rng.choice(("main", "fix", ""))
        times = [at + timedelta(minutes=25 * turn) for turn in range(rng.randrange(2, 7))]
        counts = [
            {"input": rng.randrange(9000), "cache_read": rng.randrange(90_000), "output": rng.randrange(4000)}
            for _ in times
        ]
        if number % 3 == 2:
            rows = [codex_session(f"thread-{number}", at=at, cwd=cwd, branch=branch), codex_turn(at=at)]
            resets = int(at.timestamp()) + 5 * 3600
            for turn, (time, count) in enumerate(zip(times, counts, strict=True)):
                rows.append(codex_response(f"resp-{number}-{turn}", at=time, **count))
                rows.append(codex_token_count(at=time, windows=[(300, 7 * (turn + 1), resets)]))
            home.codex_log(f"rollout-{number}.jsonl", *rows)
            continue
        where = {"session": f"session-{number}", "cwd": cwd, "branch": branch}
        rows = [prompt(f"prompt-{number}", at=at, **where)]
        for turn, (time, count) in enumerate(zip(times, counts, strict=True)):
            id, model = f"msg-{number}-{turn}", rng.choice(("claude-sonnet-4-5", "claude-opus-4-5"))
            tools = [(id, rng.choice(("Bash", "Read", "Edit")))]
            rows.append(reply(id, at=time, model=model, tools=tools, cache_write=turn * 99, **count, **where))
            rows.append(tool_result(id, failed=rng.random() < 0.2, at=time, **where))
        home.claude_log(f"{number}.jsonl", *rows)


_ROWS = """rows => rows.map(
    row => [...row.cells].map(cell => cell.querySelector("data")?.value ?? cell.textContent)
)"""


# The URL changes at once, and the page hears of it later.
_LISTEN = """window.heard = location.href;
addEventListener("hashchange", ({ newURL }) => (window.heard = newURL));"""
_SETTLED = """() => heard === location.href
    && document.querySelector("main").ariaBusy === "false"
    && ![...document.querySelectorAll(".waiting")].some(one => one.checkVisibility())"""


class Dashboard:
    """Each action returns once the page has answered it. Figures are the exact values behind the text.

    The page can redraw at any time, but keeps the elements that have not changed. So a settled page can be
    read in several steps. After a change of the logs, `expect` must first see that change arrive.
    """

    def __init__(self, page, url):
        self.page, self.url = page, url
        page.add_init_script(_LISTEN)

    def go(self, fragment=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}#{fragment}")
        return self.settled()

    def until(self, holds, argument=None):
        """Playwright's `wait_for_function` needs `eval`, which the page's policy forbids."""
        self.page.evaluate(
            f"""async argument => {{
                for (const end = performance.now() + {PATIENCE_MS}; !({holds})(argument); ) {{
                    if (performance.now() > end) throw new Error("It never came true");
                    await new Promise(requestAnimationFrame);
                }}
            }}""",
            argument,
        )
        return self

    def settled(self):
        return self.until(_SETTLED)

    def changing(self, action):
        action()
        return self.settled()

    def moving(self, action):
        """For an action that changes the URL only after it has returned."""
        before = self.page.evaluate("location.href")
        action()
        return self.until("before => location.href !== before", before).settled()

    def back(self):
        return self.moving(self.page.go_back)

    def close_session(self):
        return self.moving(lambda: self.page.keyboard.press("Escape"))

    def open_table(self):
        self.page.get_by_text("As a table").click()
        self.page.locator("#spend-table table").wait_for()
        return self

    def at_time(self, time, fragment=""):
        """Opens it again with the browser's clock stopped, so that no age on the page moves on."""
        self.page.clock.set_fixed_time(time)
        return self.go(fragment)

    def at(self, selector):
        """Its locator, once the tab that holds it is open."""
        holder = self.page.locator(selector.split()[0]).first
        if tab := holder.evaluate("one => one.closest('.tab[hidden]')?.id.slice(4)"):
            button = self.page.locator(f"#tabs [data-key={tab}][aria-current=false]")
            if button.count():
                self.changing(button.click)
        return self.page.locator(selector)

    def click(self, within, name):
        return self.changing(self.at(within).get_by_role("button", name=name).first.click)

    def filter(self, label):
        if self.page.locator("#filter[aria-expanded=false]").count():
            self.click("#controls", "Filter")
        return self.page.get_by_role("combobox", name=label)

    def select(self, label, name):
        box = self.filter(label)
        return self.changing(lambda: box.select_option(label=name))

    def type_day(self, label, digits):
        """Key by key, from the box's first field."""
        self.page.get_by_label(label).click(position={"x": 14, "y": 14})
        self.page.keyboard.type(digits)
        return self

    def days(self):
        return tuple(self.page.locator(box).input_value() for box in ("#since", "#until"))

    def press(self, key):
        return self.changing(lambda: self.page.keyboard.press(key))

    def text(self, selector):
        return self.at(selector).inner_text()

    def facts(self, selector="#summary"):
        script = "all => all.map(one => [one.firstChild.textContent, one.querySelector('data')?.value])"
        pairs = self.at(f"{selector} > div").evaluate_all(script)
        return {title.removeprefix("Estimated ").lower(): Decimal(value) for title, value in pairs if value}

    def rows(self, selector):
        """Every row: it first asks for those that are not shown."""
        more = self.at(selector).get_by_role("button", name="Show more")
        while more.count():
            self.changing(more.click)
        return self.page.locator(f"{selector} tbody tr").evaluate_all(_ROWS)

    def costs(self, selector):
        return {name: cost for name, cost, _ in self.rows(selector)}

    def csv(self, selector):
        save = self.at(selector).get_by_role("button", name="CSV")
        with self.page.expect_download() as download:
            save.click()
        return download.value.path().read_bytes().decode()

    def requests(self):
        return self.at("#summary data").nth(2)


def just_started(tab, url, **access):
    """The page and its parts as a server has them in its first moments. NEWS is held back."""
    follower = Follower(Access(**access), Selection())
    follower._consult(follower._publish_opening)
    opening = Page(served=True).holding(follower.first_paint())
    tab.route(lambda at: at == url, lambda route: route.fulfill(body=opening, content_type="text/html"))
    tab.route(NEWS, lambda route: route.abort())
    page = Dashboard(tab, url)
    tab.goto(url)
    return page, json.loads(follower.changes(0))["parts"]
