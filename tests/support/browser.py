"""Real headless Chromium and Firefox, for tests and benchmarks. What is missing is installed."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import installed

_CHROMIUM = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FIREFOX = ("firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox")
# Without these it contacts its maker at every start.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed("chromium", *_CHROMIUM), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def firefox(downloads):
    """Through Selenium, since Playwright drives only a build of its own."""
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = str(installed("firefox-esr", *_FIREFOX))
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    service = webdriver.FirefoxService(str(installed("geckodriver", "geckodriver")))
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1280, 900)
        yield driver
