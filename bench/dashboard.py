"""Times the dashboard in headless Chromium on a large ledger: `python -m bench.dashboard [--events N]`.

The page is usable once its totals, chart and lists are painted; limits and tools may follow. A change is
timed from the control's event to the frame that shows the open tab, whose advice may follow.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import Browser, Page

from bench.large_ledger import build
from bench.timing import TOKENBOOK, environment, run
from tests.support.browser import chromium

_PAINTED = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (document.querySelector("main")?.ariaBusy !== "false") await frame();
  await frame();
  await new Promise((done) => setTimeout(done));
}"""
_CHANGE = f"""async ([selector, option]) => {{
  const control = document.querySelector(selector);
  const changed = new Promise((done) => addEventListener("hashchange", done, {{ once: true }}));
  const began = performance.now();
  if (option === null) control.click();
  else {{
    control.selectedIndex = option;
    control.dispatchEvent(new Event("change"));
  }}
  await changed;
  await ({_PAINTED})();
  while (document.querySelector("dialog[open] .waiting")) await new Promise(requestAnimationFrame);
  return (performance.now() - began) / 1000;
}}"""
_CHANGES = {
    "range: all time": ("#presets [data-key=all]", None),
    "stack by project": ("#stack [data-key=project]", None),
    "filter: a source": ("select[aria-label=Source]", 1),
    "filter: and a project": ("select[aria-label=Project]", 1),
    "clear the filters": ("#filters [data-key=clear]", None),
    "range: 90 days": ("#presets [data-key='90d']", None),
    "the sessions": ("#tabs [data-key=sessions]", None),
    "a session's timeline": ("#sessions td button", None),
}

Timings = dict[str, list[float]]


@contextmanager
def _served(env: dict[str, str]) -> Iterator[str]:
    command = [TOKENBOOK, "dashboard", "--no-open"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def _open(page: Page, url: str) -> float:
    began = time.perf_counter()
    page.goto(url, wait_until="commit")
    page.evaluate(_PAINTED)
    return time.perf_counter() - began


def _figure(page: Page, place: int) -> int:
    return int(page.locator("#summary data").nth(place).get_attribute("value"))


def _append(log: Path) -> None:
    message = {"id": f"msg_{time.time_ns()}", "model": "claude-sonnet-4-5", "usage": {"output_tokens": 9}}
    row = {"type": "assistant", "sessionId": "running", "cwd": "/home/dev/code/app0", "message": message}
    with log.open("a") as file:
        file.write(json.dumps({**row, "timestamp": datetime.now(UTC).isoformat()}) + "\n")


def _round(browser: Browser, env: dict[str, str], timings: Timings) -> None:
    page = browser.new_page()
    began = time.perf_counter()
    with _served(env) as url:
        _open(page, url)
        timings["usable, from the command's start"].append(time.perf_counter() - began)
        for tab in ("limits", "tools"):
            page.evaluate(f"location.hash = 'tab={tab}'")
            page.locator(f"#{tab} :is(.group, tbody)").first.wait_for(timeout=600_000)
        timings["limits and tools too"].append(time.perf_counter() - began)
        page.evaluate("location.hash = 'tab=overview'")
        page.locator("#summary .waiting").wait_for(state="hidden", timeout=600_000)
        timings["the advice too"].append(time.perf_counter() - began)
        page.close()

        page = browser.new_page()
        timings["usable, in a new tab"].append(_open(page, url))
        page.locator("#summary .waiting").wait_for(state="hidden", timeout=600_000)
        page.get_by_role("button", name="Filter").click()
        for name, change in _CHANGES.items():
            timings[name].append(page.evaluate(_CHANGE, change))
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Overview").click()

        requests, began = _figure(page, 2), time.perf_counter()
        _append(Path(env["HOME"], ".claude", "projects", "running.jsonl"))
        page.locator(f"#summary data[value='{requests + 1}']").wait_for()
        timings["a new request shows"].append(time.perf_counter() - began)
    page.close()


def measure(home: Path, state: Path, rounds: int) -> None:
    env, saved = environment(home, state), state / "usage.html"
    run([TOKENBOOK, "tools", "--json"], env)  # The first report on tools stores their sums.
    timings: Timings = defaultdict(list)
    with chromium() as browser:
        for _ in range(rounds):
            _round(browser, env, timings)
        timings["--output"].append(run([TOKENBOOK, "dashboard", "--output", str(saved)], env).seconds)
        page = browser.new_page()
        timings["usable, from that file"].append(_open(page, f"{saved.as_uri()}#range=all"))
        totals = json.loads(run([TOKENBOOK, "monthly", "--json"], env).output)["totals"]
        assert _figure(page, 1) == totals["total"], "The page and the command disagree."
    print(f"{'':34}{'median':>10}{'slowest':>10}")
    for name, seconds in timings.items():
        print(f"{name:34}{statistics.median(seconds) * 1000:7,.0f} ms{max(seconds) * 1000:7,.0f} ms")
    print(f"The saved page has {saved.stat().st_size / 1e6:.1f} MB.")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_500_000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        home, state = Path(folder, "home"), Path(folder, "state")
        built = build(home, state, given.events)
        print(f"{built.events:,} events in {built.sessions:,} sessions")
        measure(home, state, given.rounds)


if __name__ == "__main__":
    main()
