import re
import subprocess
from contextlib import contextmanager

from tests.support.environment import LIMNER, module, program
from tests.support.servers import background

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_OWN = ("http://127.0.0.1:", "file:", "data:")
_PATIENCE_MS = 60_000

PHONE = {"width": 390, "height": 844}


@contextmanager
def playground(*arguments):
    """Gives its address."""
    with background(
        *LIMNER, "playground", "--port=0", *arguments, stdout=subprocess.PIPE, text=True
    ) as process:
        yield re.search(r"http://\S+", process.stdout.readline())[0]


@contextmanager
def chromium():
    path = program("chromium")
    with module("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@contextmanager
def watched_page(browser, **options):
    """Fails if the page throws, opens a dialog or fetches from elsewhere."""
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(_PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith(_OWN) or faults.append(request.url))
    try:
        yield page
    finally:
        page.close()
    assert not faults


def expect(locator):
    api = module("playwright.sync_api")
    api.expect.set_options(timeout=_PATIENCE_MS)
    return api.expect(locator)


def width_of(page):
    return page.evaluate("document.documentElement.scrollWidth")


def stroke(page, *points):
    """Drags the mouse through points of the pad, given from 0 to 1."""
    page.locator("#pad").scroll_into_view_if_needed()
    box = page.locator("#pad").bounding_box()
    for place, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if not place:
            page.mouse.down()
    page.mouse.up()
