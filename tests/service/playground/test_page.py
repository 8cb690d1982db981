import urllib.error
import urllib.request

import pytest

from tests.support.browser import chromium, playground, stroke
from tests.support.environment import SNEAKER, module
from tests.support.pictures import encoded, photographed


@pytest.fixture(scope="module")
def address():
    with playground() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def expect():
    return module("playwright.sync_api").expect


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, opens a dialog or fetches from elsewhere."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def upload(page, data):
    page.set_input_files("#file", {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": data})


def test_samples_photos_and_models(page, expect, address, images):
    page.goto(address)
    expect(page.locator("#headline")).to_have_text("Ankle boot")
    page.get_by_alt_text("Sample: bag").click()
    expect(page.locator("#headline")).to_have_text("Bag")
    expect(page.locator("#detectors figure")).to_have_count(13)
    expect(page.locator("#look-alikes canvas")).to_have_count(6)
    upload(page, b"not a picture")
    expect(page.locator("#sentence")).to_contain_text("not a PNG, JPEG")
    expect(page.locator("#detectors")).to_be_hidden()
    upload(page, encoded(photographed(images[9]), "JPEG"))
    expect(page.locator("#headline")).to_have_text("Sneaker")
    page.select_option("#model", "fashion-classic")
    expect(page.locator("#detectors figure")).to_have_count(7)


def test_drawing_with_the_mouse_and_the_keyboard(page, expect, address):
    page.goto(address)
    expect(page.locator("#headline")).to_have_text("Ankle boot")
    page.click("#clear")
    expect(page.locator("#headline")).to_have_text("Draw something")
    stroke(page, (0.41, 0.9), (0.43, 0.1), (0.57, 0.1), (0.59, 0.9))
    expect(page.locator("#classes li").first).to_contain_text("Trouser")

    page.locator("#clear").press("Enter")
    expect(page.locator("#classes")).to_be_hidden()
    page.keyboard.press("Shift+Tab")
    for key in ["Space", *["ArrowUp"] * 12, *["ArrowLeft"] * 6]:
        page.keyboard.press(key)
    expect(page.locator("#classes")).to_be_visible()


def test_a_label_that_looks_like_html_stays_text(page, expect, awkward_model):
    with playground("--model", awkward_model) as url:
        page.goto(url)
        page.get_by_alt_text("Sample: sneaker").click()
        expect(page.locator("#headline")).to_have_text('<img src=x onerror="alert(1)">')
        expect(page.locator(".result img, #verdict img")).to_have_count(0)


def test_it_can_use_another_server(page, expect, server):
    with playground("--target", server.target) as url:
        page.goto(url)
        expect(page.locator("#look-alikes .no-picture")).to_have_count(6)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example"}, 403),
    ],
)
def test_another_sites_page_cannot_drive_it(address, headers, status):
    request = urllib.request.Request(f"{address}api/explain", SNEAKER.read_bytes(), headers)
    try:
        reply = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        reply = error
    assert reply.status == status
