import re
import subprocess
from contextlib import contextmanager

from tests.support.environment import LIMNER, module, program
from tests.support.servers import background

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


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


def stroke(page, *points):
    """Drags the mouse through points of the pad, given from 0 to 1."""
    box = page.locator("#pad").bounding_box()
    for place, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if not place:
            page.mouse.down()
    page.mouse.up()
