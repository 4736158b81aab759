"""Writes docs/dashboard.png from the demo: `python -m scripts.make_dashboard_picture`."""

import tempfile
from pathlib import Path

from tests.support.browser import chromium
from tokenbook.cli import main as tokenbook

PICTURE = Path(__file__).parent.parent / "docs" / "dashboard.png"
WIDTH = 1280


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        saved = Path(folder, "demo.html")
        tokenbook(["dashboard", "--demo", "--output", str(saved)])
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.goto(saved.as_uri())
        page.locator("main[aria-busy=false]").wait_for()
        last = page.locator("#projects").bounding_box()
        area = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 14}
        page.screenshot(path=PICTURE, full_page=True, clip=area)


if __name__ == "__main__":
    main()
