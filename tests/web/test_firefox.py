"""The main uses of the page, in Firefox, whose date boxes, dialogs and downloads differ from Chromium's."""

import pytest
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browser import firefox
from tests.support.logs import ago, prompt, reply
from tests.web.test_ranges import december

TOKENS = "#summary > :nth-child(2) data"


class Reader:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def until(self, holds):
        """A redraw can replace an element at any time."""
        redrawn = NoSuchElementException, StaleElementReferenceException
        return WebDriverWait(self.driver, 30, 0.05, redrawn).until(lambda _: holds())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def sees(self, selector, text):
        self.until(lambda: text in self.find(selector).text)

    def click(self, selector):
        self.until(lambda: self.find(selector).click() is None)

    def type_day(self, selector, keys):
        box = self.find(selector)
        first_field = 16 - box.size["width"] // 2
        ActionChains(self.driver, 0).move_to_element_with_offset(box, first_field, 0).click().send_keys(
            keys
        ).perform()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with firefox(downloads) as driver:
        yield Reader(driver, downloads)


def test_dates_are_typed(home, serve, reader):
    december(home)
    reader.open(f"{serve().url}#since=2025-12-29&until=2025-12-29")
    reader.sees(TOKENS, "2")
    steps = reader.driver.execute_script("return history.length")
    reader.type_day("#since", "12012025")
    reader.type_day("#until", "12312025")
    reader.sees(TOKENS, "7")
    assert reader.driver.current_url.endswith("#since=2025-12-01&until=2025-12-31")
    assert reader.driver.execute_script("return history.length") == steps + 1

    for keys in ("1131", Keys.BACKSPACE):
        reader.type_day("#until", keys)
        reader.sees("#empty", "The last day is unfinished, or not in the calendar")
        reader.click("#empty button")
        reader.sees(TOKENS, "7")


def test_a_timeline_follows_its_agent_and_the_page_outlives_its_command(home, serve, reader):
    log = home.claude_log("a.jsonl", reply("a", output=1, at=ago(minutes=1)))
    server = serve("--port", "0")
    reader.open(server.url)
    reader.click("#tabs [data-key=sessions]")
    reader.click("#sessions td button")
    home.append(log, prompt("p", "Again, please.", at=ago()))
    reader.sees("#session-steps", "Prompt, 14 characters")
    ActionChains(reader.driver).send_keys(Keys.ESCAPE).perform()
    reader.until(
        lambda: reader.driver.current_url.endswith("#tab=sessions") and reader.find("#sessions td :focus")
    )
    reader.driver.back()

    server.terminate()
    reader.sees("#status", "Stopped")
    home.append(log, reply("b", output=4, at=ago()))
    serve("--port", reader.driver.execute_script("return location.port"))
    reader.sees(TOKENS, "5")


def test_a_saved_page_draws_every_tab_and_saves_a_table(cli, reader, tmp_path):
    cli.run("dashboard", "--demo", "--output", tmp_path / "demo.html")
    reader.open((tmp_path / "demo.html").as_uri())
    shown = {
        "sessions": "storefront",
        "limits": "used",
        "advice": "of the cost",
        "budgets": "×",
        "tools": "Bash",
    }
    for tab, text in shown.items():
        reader.click(f"#tabs [data-key={tab}]")
        reader.sees(f"#tab-{tab}", text)
    reader.click("#tools .save")
    saved = reader.downloads / "tokenbook-tools.csv"
    assert reader.until(lambda: saved.exists() and saved.read_text()).startswith(
        "Tool,Calls,Failed,Failure rate\n"
    )
