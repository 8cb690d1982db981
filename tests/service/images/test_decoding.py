"""What decoding costs, what it refuses, and that its short cuts change nothing."""

import io
import struct
import sys
import zlib
from contextlib import nullcontext

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from limner.errors import InvalidInputError, UnreadableImageError
from limner.images import flattening
from limner.images.costs import MAX_MEMORY, file_cost
from limner.images.decoding import decoding_seconds, open_file, suffix_of
from limner.images.framing import Framing
from limner.images.preparing import prepare, prepare_one, read_picture
from limner.images.resizing import resize
from tests.support.environment import SNEAKER, run
from tests.support.pictures import HEIC, encoded, png_header, tiff

FRAMING = Framing("object", 28, 28)
NOISE = np.random.default_rng(0).integers(0, 256, (9, 12, 4), np.uint8)
PHOTO = Image.fromarray(NOISE[..., :3]).resize((403, 301))


def declaring(jpeg, width, height):
    at = max(jpeg.find(b"\xff\xc0"), jpeg.find(b"\xff\xc2")) + 5
    return jpeg[:at] + struct.pack(">HH", height, width) + jpeg[at + 4 :]


def webp_declaring(width, height):
    file = encoded(NOISE, "WEBP", lossless=True)
    return file[:21] + struct.pack("<I", width - 1 | height - 1 << 14 | 1 << 28) + file[25:]


def cost(file):
    return file_cost(open_file(file, FRAMING), FRAMING)


@pytest.mark.parametrize(
    "file",
    [
        declaring(encoded(PHOTO, "JPEG"), 11_000, 10_000),
        declaring(encoded(PHOTO, "JPEG", progressive=True, subsampling=0), 11_000, 10_000),
        png_header(11_000, 10_000, 8, 6),
        png_header(11_000, 10_000, 16, 0),
        png_header(8000, 5000, 16, 6),
        webp_declaring(8000, 5000),
    ],
    ids=range(6),
)
def test_the_promised_sizes_are_admitted(file):
    assert 10**6 < cost(file).memory <= MAX_MEMORY


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (webp_declaring(12_000, 9000), "kind of WebP is 44 megapixels"),
        (png_header(11_000, 10_000, 16, 6), "kind of PNG is 55 megapixels"),
        (png_header(1, 10**8), "65,535 a side"),
        (
            tiff(NOISE[..., 0] / 255, tile=(16, 16)).replace(
                b"\x01\0\0\0\x10\0", b"\x01\0\0\0\0\xf0"
            ),
            "smaller strips",
        ),
    ],
    ids=range(4),
)
def test_a_file_that_would_not_fit_is_refused_before_it_is_admitted(file, message):
    _, errors = prepare([file], FRAMING, admit=pytest.fail)
    assert message in errors[0]


def test_a_strip_may_not_inflate_past_its_size():
    file = io.BytesIO()
    strips = iter([zlib.compress(bytes(10**6))])
    tifffile.imwrite(file, strips, shape=(8, 8), dtype=float, compression="zlib")
    with pytest.raises(UnreadableImageError, match="larger than it declares"):
        prepare_one(file, FRAMING)


def test_a_progressive_jpeg_costs_its_full_size_and_each_scan():
    plain, progressive = (
        declaring(encoded(PHOTO, "JPEG", progressive=flag), 4000, 3000) for flag in (False, True)
    )
    assert cost(progressive).memory > 3 * 4000 * 3000 > cost(plain).memory
    padded = progressive[:-2] + progressive[progressive.rfind(b"\xff\xda") : -2] * 200
    assert (
        decoding_seconds(padded)
        > 10 * decoding_seconds(progressive)
        > 100 * decoding_seconds(plain)
    )
    assert decoding_seconds(b"\xff\xd8\xff broken") == 0


def test_what_admission_raises_is_not_taken_for_a_bad_file():
    def admit(cost):
        return nullcontext() if cost.memory < 10**5 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        prepare([SNEAKER, encoded(PHOTO)], FRAMING, admit=admit)


@pytest.mark.parametrize(
    "framing", [Framing("scene", 12, 12), Framing("scene", 30, 30, True), FRAMING]
)
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
def test_a_thumbnail_decodes_as_pillow_would(framing, options):
    direct, by_pillow = (
        read_picture(encoded(PHOTO, "JPEG", exif=exif, **options), framing)
        for exif in (b"", Image.Exif().tobytes())
    )
    assert np.array_equal(direct, by_pillow)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1", "CMYK", "I;16", "F"])
def test_strips_change_no_pixel(monkeypatch, mode):
    image = Image.fromarray(NOISE).resize((403, 301))
    image = image.convert("L").convert(mode) if mode in ("I;16", "F") else image.convert(mode)
    framing = Framing("scene", 16, 16, colour=True)
    whole = read_picture(image, framing)
    monkeypatch.setattr(flattening, "STRIP_PIXELS", 5000)
    assert whole.size == (101, 76)
    assert np.array_equal(read_picture(image, framing), whole)


@given(
    size=st.tuples(st.integers(40, 800), st.integers(40, 200)),
    height=st.integers(1, 230),
    width=st.integers(1, 230),
    mode=st.sampled_from(["L", "RGB"]),
)
def test_resizing_is_bicubic(size, height, width, mode):
    image = PHOTO.convert(mode).point(lambda level: 40 + level * 2 // 3).resize(size)
    gaps = resize(np.asarray(image), height, width).astype(int) - image.resize((width, height))
    assert np.abs(gaps).mean() < 1


def test_a_quick_framing_decodes_little_and_shows_the_same():
    file = encoded(PHOTO.resize((2000, 1500)), "JPEG")
    careful, quick = (Framing("scene", 224, 224, True, quick=flag) for flag in (False, True))
    assert (read_picture(file, careful).size, read_picture(file, quick).size) == (
        (2000, 1500),
        (500, 375),
    )
    assert np.abs(prepare_one(file, quick).astype(int) - prepare_one(file, careful)).mean() < 1.5


def test_open_files(model):
    with SNEAKER.open("rb") as file:
        assert model.classify_batch([file, file]) == [model.classify(SNEAKER)] * 2
        with pytest.raises(InvalidInputError, match="one image"):
            model.classify_batch(file)
    for doubtful in (file, io.StringIO("text")):
        with pytest.raises(InvalidInputError, match="open, and binary"):
            model.classify(doubtful)


def test_suffixes():
    kinds = {"JPEG": ".jpg", "AVIF": ".avif", "TIFF": ".tif", "PPM": ".pnm", "PCX": ""}
    assert {kind: suffix_of(encoded(NOISE[..., 0], kind)) for kind in kinds} == kinds
    assert suffix_of(HEIC) == ".heic"


def test_only_a_heic_loads_its_library_and_pillow_is_left_alone(tmp_path):
    (tmp_path / "a.heic").write_bytes(HEIC)
    script = """if True:
        import sys
        from PIL import Image
        limit = Image.MAX_IMAGE_PIXELS
        from limner.images.decoding import decoding_seconds
        from limner.images.preparing import Framing, prepare_one
        heic = open(sys.argv[1], "rb").read()
        print(decoding_seconds(heic) > 0, "pi_heif" in sys.modules)
        prepare_one(heic, Framing("scene", 8, 8))
        print("HEIF" in Image.OPEN, Image.MAX_IMAGE_PIXELS == limit, "pillow_heif" in sys.modules)
    """
    assert (
        run(sys.executable, "-c", script, tmp_path / "a.heic").stdout
        == "True False\nFalse True False\n"
    )
