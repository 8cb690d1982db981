"""Redraws the docs' pictures of the pages and of `limner explain`: python -m scripts.screenshots"""

import tempfile
from pathlib import Path

from tests.support.browser import chromium, expect, playground, watched_page
from tests.support.environment import ROOT, limner

DOCS = ROOT / "docs"


def main() -> None:
    limner("explain", ROOT / "samples/sandal.png", "-o", DOCS / "explain.png")
    with (
        tempfile.TemporaryDirectory() as folder,
        playground() as address,
        chromium() as browser,
        watched_page(browser, viewport={"width": 1280, "height": 1080}) as page,
    ):
        page.goto(address)
        expect(page.locator("#classes")).to_be_visible()
        page.wait_for_function("() => [...document.images].every((image) => image.complete)")
        page.screenshot(path=DOCS / "playground.png")

        report = Path(folder, "report.html")
        limner("evaluate", "fashion", "fashion-mnist", "--report", report)
        page.goto(report.as_uri())
        page.screenshot(path=DOCS / "report.png")


if __name__ == "__main__":
    main()
