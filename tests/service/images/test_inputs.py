"""However a picture is saved or passed, it gets the plain picture's answer."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw, ImageOps

from limner import LimnerError, Outcome
from limner.images.decoding import open_file
from limner.images.framing import Framing
from limner.images.preparing import prepare, prepare_one
from tests.support.environment import SNEAKER
from tests.support.pictures import HEIC, encoded, photographed, png_header

FRAMING = Framing("object", 28, 28)
PIXELS = np.asarray(Image.open(SNEAKER))
PHOTO = photographed(PIXELS)
LEVELS = np.asarray(PHOTO)


def with_alpha(colour, alpha):
    return np.dstack([np.broadcast_to(colour, alpha.shape).astype(np.uint8)] * 3 + [alpha])


def white_first_palette():
    image = Image.fromarray(~LEVELS).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    return image


FORMS = {
    **{
        kind: encoded(PHOTO.convert("RGB"), kind)
        for kind in ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
    },
    "HEIC": HEIC,
    "channels first": np.stack([PIXELS] * 3),
    "open file": io.BytesIO(encoded(PHOTO)),
    "grey paper": encoded(photographed(PIXELS, paper=180, size=(400, 210))),
    "black, in alpha only": encoded(with_alpha(0, ~LEVELS)),
    "white, in alpha only": encoded(with_alpha(255, ~LEVELS)),
    "damaged EXIF": encoded(PHOTO, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xf0garbage"),
    "16-bit PNG": encoded(LEVELS.astype(np.uint16) * 257),
    "16-bit PGM": encoded(LEVELS.astype(np.uint16) * 257, "PPM"),
    "float TIFF": encoded(LEVELS.astype(np.float32) / 255, "TIFF"),
    "CMYK": encoded(PHOTO.convert("CMYK"), "JPEG"),
    "palette": encoded(white_first_palette()),
    "1-bit": encoded(PHOTO.convert("1")),
    "12 megapixels": encoded(photographed(PIXELS, 80, size=(4000, 3000), at=(900, 300)), "JPEG"),
    "inverted": ~PIXELS,
    "floats to 1": PIXELS / 255,
    "floats to 255": PIXELS.astype(np.float32),
    "int64": PIXELS.astype(np.int64),
    "three channels": np.dstack([PIXELS] * 3),
    "one channel": PIXELS[..., None],
    "Pillow": PHOTO,
    "path": str(SNEAKER),
}


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_the_plain_answer(model, form):
    assert model.classify(FORMS[form]).label == "Sneaker"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations_give_one_picture(kind, orientation):
    exif, stored = Image.Exif(), PHOTO.copy()
    stored.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn
    exif[0x0112] = orientation
    file = encoded(
        Image.fromarray(np.asarray(ImageOps.exif_transpose(stored))),
        kind,
        exif=exif.tobytes(),
        lossless=True,
    )
    for image in (file, Image.open(io.BytesIO(file))):
        assert (
            np.abs(prepare_one(image, FRAMING).astype(int) - prepare_one(PHOTO, FRAMING)).mean() < 4
        )


def test_what_lies_under_transparency_is_ignored(model):
    alpha = np.where(LEVELS < 240, 255, 0).astype(np.uint8)
    static = np.random.default_rng(0).integers(0, 256, alpha.shape)
    one, other = (
        encoded(with_alpha(np.where(alpha, LEVELS, under), alpha)) for under in (0, static)
    )
    assert model.classify(one) == model.classify(other)


def test_thin_strokes_and_dust_on_a_large_canvas():
    canvas = Image.new("L", (560, 560), 255)
    ImageDraw.Draw(canvas).ellipse([100, 100, 380, 380], outline=0, width=1)
    canvas.putpixel((550, 20), 0)
    framed = prepare_one(canvas, FRAMING)
    assert min(edge.max() for edge in (framed[0], framed[-1], framed[:, 0], framed[:, -1])) > 128


def test_framed_pixels_are_not_even_copied(images):
    assert FRAMING.frame_pixels(centred := images[2:6]) is centred


def test_a_large_jpeg_decodes_small():
    assert open_file(FORMS["12 megapixels"], FRAMING).read().size == (500, 375)


@given(
    framing=st.builds(
        Framing,
        st.sampled_from(["object", "scene"]),
        st.just(8),
        st.sampled_from([8, 12]),
        st.booleans(),
        st.sampled_from(["dark", "light"]),
        st.sampled_from([0.6, 1]),
        quick=st.booleans(),
    ),
    size=st.just((8, 8)) | array_shapes(min_dims=2, max_dims=2, max_side=40),
    channels=st.sampled_from([(), (2,), (3,), (4,)]),
    data=st.data(),
)
def test_a_file_and_its_pixels_are_framed_alike(framing, size, channels, data):
    pixels = data.draw(arrays(np.uint8, size + channels))
    (from_file, from_pixels), errors = prepare([encoded(pixels), pixels], framing)
    assert not errors
    assert from_file.shape == framing.shape
    assert (from_file == from_pixels).all()


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "empty"),
        (b"<svg/>", "not a PNG, JPEG"),
        (encoded(PHOTO, "PCX"), "not a PNG, JPEG"),
        (FORMS["JPEG"][:-400], "truncated"),
        (png_header(11_000, 10_001), "110 megapixels"),
        (png_header(10**6, 10**6), "110 megapixels"),
        ("no/such.png", "No such file"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_spoils_only_itself(model, file, message):
    predictions = model.classify_batch([SNEAKER] * 3 + [file] + [SNEAKER] * 4)
    bad = predictions.pop(3)
    assert (bad.outcome, bad.best_guess) == (Outcome.UNREADABLE, "")
    assert message in bad.error
    assert predictions == [model.classify(SNEAKER)] * 7


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (PIXELS / 127 - 1, "scale them"),
        (PIXELS * np.nan, "scale them"),
        ((PIXELS / 255 - 0.13) / 0.31, "scale them"),
        (PIXELS.ravel(), "shaped"),
        (np.stack([PIXELS] * 7), "shaped"),
        (PIXELS[:0], "1 pixel"),
        (7, "not int"),
    ],
    ids=range(7),
)
def test_a_doubtful_array_is_an_error_not_a_guess(model, image, message):
    with pytest.raises(LimnerError, match=message):
        model.classify(image)


@pytest.mark.parametrize(
    "image", [PIXELS, FORMS["three channels"], str(SNEAKER), PHOTO], ids=range(4)
)
def test_one_image_is_not_taken_for_a_batch(model, image):
    with pytest.raises(LimnerError, match="batch"):
        model.classify_batch(image)
