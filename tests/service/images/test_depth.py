"""A picture of more than a byte a sample gives the pixels of its 8-bit self."""

import io
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from limner.images import sources
from limner.images.depth import find_bits
from limner.images.formats.npy import npy_file
from limner.images.framing import Framing
from limner.images.preparing import prepare, prepare_one
from limner.images.sources import array_or_list, file_or_pixels
from tests.support.environment import SNEAKER
from tests.support.pictures import deep_colour_png, encoded, tiff

AS_IT_IS = Framing("scene", 28, 28, colour=True)
GREY = np.asarray(Image.open(SNEAKER))
COLOUR = np.dstack([GREY, GREY // 2, GREY.T])


def counts(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


def changed(samples, value):
    samples = samples.copy()
    samples[0, 0] = value
    return samples


def gap(image, pixels, framing=AS_IT_IS):
    """The worse of the two routes: in this process, and as a client sends it."""
    expected = prepare_one(pixels, framing).astype(int)
    routes = image, file_or_pixels(image)
    return max(np.abs(prepare_one(route, framing) - expected).max() for route in routes)


CARRIERS = {
    "array": (COLOUR, lambda samples: samples),
    "channels first": (COLOUR, lambda samples: samples.transpose(2, 0, 1)),
    "floats": (GREY, lambda samples: samples.astype(float)),
    "int64": (GREY, lambda samples: samples.astype(int)),
    "Pillow": (GREY, Image.fromarray),
    "PNG": (GREY, encoded),
    "PGM": (GREY, lambda samples: encoded(samples, "PPM")),
    "LZW TIFF": (GREY, lambda samples: encoded(samples, "TIFF", compression="tiff_lzw")),
    "colour PNG": (COLOUR, deep_colour_png),
    "opened colour PNG": (COLOUR, lambda samples: Image.open(io.BytesIO(deep_colour_png(samples)))),
    "colour TIFF": (COLOUR, lambda samples: tiff(samples, compression="zlib", predictor=True)),
    "colour PPM": (COLOUR, lambda samples: b"P6 28 28 65535\n" + samples.astype(">u2").tobytes()),
    ".npy": (COLOUR, lambda samples: npy_file(np.asfortranarray(samples))),
}


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("carrier", CARRIERS)
def test_any_depth_in_any_carrier(carrier, bits):
    pixels, carry = CARRIERS[carrier]
    assert gap(carry(counts(pixels, bits)), pixels) == 0
    dark = pixels // 20
    assert find_bits([carry(counts(each, bits)) for each in (dark, pixels, dark)]) == bits
    assert gap(carry(counts(dark, bits)), dark, replace(AS_IT_IS, bits=bits)) == 0


def test_colour_that_only_pillow_can_unpack():
    samples = counts(COLOUR, 12)
    rows = [b"".join(b"\x01" + value.tobytes() for value in row.ravel()) for row in samples]
    file = bytearray(tiff(samples, rowsperstrip=28))
    with tifffile.TiffFile(io.BytesIO(file)) as opened:
        tags = opened.pages.first.tags
        packed = b"".join(rows)  # PackBits, in runs of two literal bytes
        file[tags["StripOffsets"].value[0] :] = packed
        for name, value in (("Compression", 32773), ("StripByteCounts", len(packed))):
            file[tags[name].valueoffset : tags[name].valueoffset + 2] = value.to_bytes(2, "little")
    assert gap(bytes(file), COLOUR) == 0


@pytest.mark.parametrize(
    ("file", "pixels"),
    [
        (tiff(GREY / 255), GREY),
        (tiff((GREY / 255).astype(np.float16)), GREY),
        (tiff((GREY * 16.06).astype(">f4"), compression="zlib"), GREY),
        (tiff(COLOUR.astype(np.float32) / 255, tile=(16, 16), bigtiff=True), COLOUR),
        (tiff(COLOUR.transpose(2, 0, 1) / 1, planarconfig="separate", compression="lzma"), COLOUR),
        (tiff(np.dstack([COLOUR / 255, np.ones((28, 28))]), rowsperstrip=5), COLOUR),
        (tiff(changed(GREY / 255, np.nan)), GREY),
        (tiff(changed(GREY / 255, -3.4e38).astype(np.float32)), GREY),
        (tiff(GREY[::-1] / 255, extratags=[(274, "H", 1, 4)]), GREY),
        (encoded(GREY.astype(np.float32) / 255, "TIFF", compression="tiff_lzw"), GREY),
    ],
    ids=range(10),
)
def test_float_tiffs(file, pixels):
    assert gap(file, pixels) == 0


def test_a_file_of_signed_values_is_stretched():
    for samples in (GREY / 127.5 - 1, GREY.astype(np.int16) * 10 - 1024):
        assert gap(tiff(samples), GREY) <= 3  # its brightest pixel is not trusted


@pytest.mark.parametrize("value", [1.000001, 1.2, -0.1])
def test_a_float_a_little_outside_its_range_is_clipped(value):
    for white in (1, 255):
        expected = changed(GREY, 255 * (value > 0))
        assert gap(changed(GREY / 255, value) * white, expected) == 0


def test_no_one_pixel_darkens_a_picture():
    bright = changed(GREY, 255)
    assert gap(changed(GREY.astype(np.uint16), 256), bright) == 0
    assert gap(changed(counts(GREY, 12), 65535), bright, replace(AS_IT_IS, bits=12)) == 0


def test_a_deep_model_still_takes_bytes_fractions_and_deeper_files():
    for image in (GREY, GREY / 255, counts(GREY, 16)):
        assert gap(image, GREY, replace(AS_IT_IS, bits=12)) == 0


def test_a_stray_file_does_not_set_the_depth():
    assert find_bits([counts(GREY, 12)] * 99 + [counts(GREY, 16), b"broken"]) == 12
    assert find_bits([encoded(GREY)] * 99 + [counts(GREY, 16)]) == 8
    assert find_bits([GREY / 255, GREY.astype(np.uint16) // 5]) == 8


@given(
    batch=arrays(np.float32, (3, 6, 6), elements=st.floats(0, 1, width=32)),
    scales=st.lists(st.sampled_from([0, 1, 1.1, 255, 4095]), min_size=3, max_size=3),
)
def test_no_image_changes_its_neighbours(batch, scales):
    framing, batch = Framing("scene", 6, 6), batch * np.float32(scales)[:, None, None]
    together = prepare(array_or_list(batch), framing).framed
    assert np.array_equal(together, [prepare_one(image, framing) for image in batch])


def test_counts_too_many_for_a_message_are_averaged(monkeypatch):
    monkeypatch.setattr(sources, "MAX_MESSAGE_BYTES", 2000)
    large = counts(GREY, 12).repeat(4, 0).repeat(4, 1)
    assert np.array_equal(np.load(io.BytesIO(file_or_pixels(large))), counts(GREY, 12))


def test_deep_batches_through_a_client(client, model, images):
    expected = [prediction.best_guess for prediction in model.classify_batch(images[:20])]
    for batch in (counts(images[:20], 10), images[:20, None] / 254.9, images[:20, None]):
        assert [prediction.best_guess for prediction in client.classify_batch(batch)] == expected
