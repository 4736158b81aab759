"""The dashboard as a reader meets it, and a made-up history to show in it."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

import pytest

from tests.support.logs import (
    codex_response,
    codex_session,
    codex_token_count,
    codex_turn,
    prompt,
    reply,
    tool_result,
)

both_ways = pytest.mark.parametrize("way", ["served", "saved"])


def noon(days_ago):
    return datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days_ago)


def day(days_ago):
    return noon(days_ago).date().isoformat()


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


class Dashboard:
    """Each action returns once the page has answered it. Figures are the exact values behind the text."""

    def __init__(self, page, url):
        self.page, self.url = page, url

    def go(self, fragment=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}#{fragment}")
        return self.settled()

    def settled(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        self.page.locator("main[aria-busy=false]").wait_for()
        self.page.get_by_text("Counting tool calls").wait_for(state="hidden")
        self.page.locator("main[aria-busy=false]").wait_for()
        return self

    def changing(self, action):
        self.page.evaluate(
            "void (window.changed = new Promise(done => addEventListener('hashchange', done)))"
        )
        action()
        self.page.evaluate("window.changed.then(() => null)")
        return self.settled()

    def click(self, within, name):
        return self.changing(self.page.locator(within).get_by_role("button", name=name).first.click)

    def select(self, label, name):
        return self.changing(lambda: self.page.get_by_role("combobox", name=label).select_option(label=name))

    def press(self, key):
        return self.changing(lambda: self.page.keyboard.press(key))

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def facts(self, selector="#summary"):
        script = "all => all.map(one => [one.firstChild.textContent, one.querySelector('data')?.value])"
        pairs = self.page.locator(f"{selector} > div").evaluate_all(script)
        return {title.removeprefix("Estimated ").lower(): Decimal(value) for title, value in pairs if value}

    def rows(self, selector):
        """Every row: it first asks for those that are not shown."""
        more = self.page.locator(selector).get_by_role("button", name="Show more")
        while more.count():
            more.click()
        return self.page.locator(f"{selector} tbody tr").evaluate_all(_ROWS)

    def costs(self, selector):
        return {name: cost for name, cost, _ in self.rows(selector)}
