import base64
import io
import os
import re
import signal
import urllib.error
import urllib.request

import numpy as np
import pytest
from PIL import Image

from limner_exporter import export
from tests.support.browser import (
    PHONE,
    chromium,
    expect,
    playground,
    stroke,
    watched_page,
    width_of,
)
from tests.support.environment import SNEAKER
from tests.support.pictures import encoded, photographed, shape
from tests.support.servers import Server, eventually

TROUSER = (0.41, 0.9), (0.43, 0.1), (0.57, 0.1), (0.59, 0.9)


@pytest.fixture(scope="module")
def address():
    with playground() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def boot(page, address):
    """The page as it opens, on its first sample."""
    page.goto(address)
    has_headline(page, "Ankle boot")
    return page


def has_headline(page, text):
    expect(page.locator("#headline")).to_have_text(text)


def upload(page, data):
    page.set_input_files("#file", {"name": "photo", "mimeType": "image/jpeg", "buffer": data})


def pad_pixels(page):
    url = page.evaluate("document.getElementById('pad').toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB"))


def test_samples_models_and_reasons(boot):
    boot.get_by_alt_text("Sample: Bag").click()
    has_headline(boot, "Bag")
    expect(boot.locator("#detectors figure")).to_have_count(13)
    expect(boot.locator("#shelves img")).not_to_have_count(0)
    cited = boot.locator("#detectors .is-cited")
    expect(boot.locator("#sentence")).to_contain_text(f"“{cited.inner_text()}”")
    expect(boot.locator("#evidence .mark")).to_be_visible()
    assert "kernel" not in boot.locator("main").inner_text().lower()
    boot.get_by_text("The numbers").click()
    expect(boot.locator("#votes tr").first).to_contain_text("Bag")
    boot.select_option("#model", "fashion-classic")
    expect(boot.locator("#detectors figure")).to_have_count(7)
    has_headline(boot, "Bag")


def test_drawing_erasing_and_undoing(boot):
    boot.click("#erase")
    boot.click("#clear")
    has_headline(boot, "Draw something")
    stroke(boot, *TROUSER)
    expect(boot.locator("#classes li").first).to_contain_text("Trouser")
    drawing = pad_pixels(boot)

    boot.click("#erase")
    boot.locator("#brush").fill("0.22")
    stroke(boot, *TROUSER)
    has_headline(boot, "Draw something")
    boot.click("#undo")
    assert (pad_pixels(boot) == drawing).all()
    boot.click("#clear")
    boot.keyboard.press("Control+z")
    assert (pad_pixels(boot) == drawing).all()

    boot.click("#clear")
    expect(boot.locator("#classes")).to_be_hidden()
    boot.focus("#pad")
    for key in ["Space", *["ArrowUp"] * 12, *["ArrowLeft"] * 6]:
        boot.keyboard.press(key)
    expect(boot.locator("#classes")).to_be_visible()


def test_a_plainly_drawn_boot_is_answered(boot):
    boot.click("#clear")
    has_headline(boot, "Draw something")
    corners = (0.55, 0.25), (0.85, 0.25), (0.88, 0.75), (0.12, 0.75), (0.15, 0.62), (0.5, 0.52)
    stroke(boot, *corners, corners[0])
    has_headline(boot, "Ankle boot")


def test_a_decline_leads_with_the_best_guess_and_the_reason(boot):
    upload(boot, encoded(np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8)))
    has_headline(boot, re.compile("Best guess: "))
    expect(boot.locator("#sentence")).to_contain_text("unfamiliar: ")
    expect(boot.locator("#hint")).to_contain_text("Try")
    assert "%" not in boot.locator("#verdict").inner_text()


def test_a_photo_is_shown_kept_and_sent_in_its_own_shape(boot, images):
    photo = photographed(images[9], size=(420, 240))
    upload(boot, encoded(photo, "TIFF"))
    has_headline(boot, "Sneaker")
    assert (pad_pixels(boot)[..., 0] == photo).all()

    upload(boot, b"not a picture")
    expect(boot.locator("#notice")).to_contain_text("not a PNG, JPEG")
    has_headline(boot, "Sneaker")
    boot.click("#erase")
    with boot.expect_request("**/api/explain*") as request:
        stroke(boot, (0.95, 0.9))
    assert (
        np.asarray(Image.open(io.BytesIO(request.value.post_data_buffer)))[..., 0] == photo
    ).all()


def test_a_dropped_folder_is_named_as_one(boot, tmp_path):
    browser_itself = boot.context.new_cdp_session(boot)
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 150, "y": 200, "data": data}
        browser_itself.send("Input.dispatchDragEvent", event)
    expect(boot.locator("#notice")).to_contain_text("is a folder")
    has_headline(boot, "Ankle boot")


def test_clear_overrides_a_slow_photo(boot):
    held = []
    boot.route("**/api/preview*", lambda route: held.append(route))
    upload(boot, SNEAKER.read_bytes())
    eventually(lambda: boot.wait_for_timeout(10) or held)
    boot.click("#clear")
    with boot.expect_request_finished(lambda request: "preview" in request.url):
        held[0].continue_()
    with boot.expect_response("**/api/models"):
        pass
    has_headline(boot, "Draw something")
    assert not pad_pixels(boot).any()


def test_on_a_phone(browser, address):
    with watched_page(browser, viewport=PHONE, has_touch=True, is_mobile=True) as page:
        page.goto(address)
        has_headline(page, "Ankle boot")
        assert width_of(page) == PHONE["width"]
        assert page.locator("#samples button").first.bounding_box()["width"] >= 44

        page.tap("#clear")
        pad, touch = page.locator("#pad").bounding_box(), page.context.new_cdp_session(page)
        for kind, fingers, down in [
            ("Start", 1, 50),
            ("Start", 2, 50),
            ("Move", 2, 200),
            ("End", 0, 0),
        ]:
            points = [
                {"id": finger, "x": pad["x"] + 40 + 250 * finger, "y": pad["y"] + down}
                for finger in range(fingers)
            ]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        expect(page.locator("#classes")).to_be_visible()
        assert pad_pixels(page)[:, :100].any()
        assert not pad_pixels(page)[:, 100:].any()

        page.set_viewport_size({"width": PHONE["height"], "height": PHONE["width"]})
        pad = page.locator("#pad").bounding_box()
        assert pad["y"] + pad["height"] <= PHONE["width"]


def test_a_photo_model_gets_its_own_samples_ink_and_pictures(page, tmp_path):
    rng, colours = np.random.default_rng(0), {'<img src=x onerror="alert(1)">': "red", "b": "blue"}
    for label, colour in colours.items():
        (folder := tmp_path / "data" / label).mkdir(parents=True)
        for number in range(4):
            shape("ring", rng, colour).save(folder / f"{number}.png")
    files, model = sorted(tmp_path.glob("data/*/*")), tmp_path / "rings.onnx"
    options = {"framing": "scene", "colour": True, "size": (16, 16), "cell": 4, "smooth": 0}
    export(files, [file.parent.name for file in files], model, **options)
    with playground("--model", model, "--data", tmp_path / "data") as url:
        page.goto(url)
        expect(page.locator("#headline")).to_contain_text(next(iter(colours)))
        expect(page.locator("#samples img")).to_have_count(2)
        expect(page.locator("#shelves img").first).to_be_visible()
        expect(page.locator("img[src=x]")).to_have_count(0)
        page.click("#clear")
        has_headline(page, "Open a photo")
        page.locator("#ink").fill("#0000ff")
        stroke(page, (0.2, 0.2), (0.8, 0.2), (0.5, 0.8))
        assert (pad_pixels(page) == (0, 0, 255)).all(axis=2).any()


def test_it_waits_for_a_server_and_recovers_with_it(page, awkward_model):
    with Server("fashion-classic") as first, playground("--target", first.target) as url:
        page.goto(url)
        has_headline(page, "Ankle boot")
        expect(page.locator("#no-pictures")).to_contain_text("--prototype-pictures")

        (worker,) = first.workers()
        os.kill(worker, signal.SIGSTOP)
        try:
            page.get_by_alt_text("Sample: Trouser").click()
            has_headline(page, "Waiting for the model…")
            expect(page.locator("#classes")).to_be_hidden()
        finally:
            os.kill(worker, signal.SIGCONT)
        has_headline(page, "Trouser")

        first.stop()
        page.get_by_alt_text("Sample: Bag").click()
        outage = "The model's server is not answering. This page keeps trying."
        expect(page.locator("#sentence")).to_have_text(outage)
        with Server("fashion-classic", awkward_model, f"--port={first.port}"):
            has_headline(page, "Bag")
            page.select_option("#model", "awkward")
            expect(page.locator("#no-samples")).to_be_visible()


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
