"""Makes test pictures."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw

HEIC = (Path(__file__).parents[1] / "data/sneaker.heic").read_bytes()  # no encoder is installed


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def photographed(pixels, zoom=6, paper=255, size=(300, 240), at=(90, 30)):
    """A framed, light-on-dark image as a catalogue has it: large, off centre, dark on paper."""
    ink = Image.fromarray(pixels).resize(np.multiply(pixels.shape[::-1], zoom), Image.BICUBIC)
    canvas = Image.new("L", size, paper)
    canvas.paste(ink.point(lambda level: paper - level * paper // 255), at)
    return canvas


def png_header(width, height, depth=8, colour_type=0, rows=b""):
    """A PNG that declares a size, and has no pixels unless given."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + rows) + chunk(b"IEND")


def deep_colour_png(samples):
    """Of 16-bit RGB, which Pillow cannot write."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    return png_header(*samples.shape[1::-1], 16, 2, zlib.compress(rows))


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb" if samples.ndim == 3 else None, **options)
    return file.getvalue()


def shape(kind, rng, colour="black", paper="white"):
    """A "ring", "cross" or "box", of any size and place, on a canvas of any size."""
    canvas = Image.new("RGB", tuple(rng.integers(90, 140, 2).tolist()), paper)
    left, top, width = rng.integers([4, 4, 35], [25, 25, 60]).tolist()
    right, bottom = left + width, top + width + int(rng.integers(-4, 4))
    pen = ImageDraw.Draw(canvas)
    if kind == "cross":
        pen.line([left, top, right, bottom], colour, 5)
        pen.line([left, bottom, right, top], colour, 5)
    else:
        {"ring": pen.ellipse, "box": pen.rectangle}[kind](
            [left, top, right, bottom], None, colour, 5
        )
    return canvas


def perturbations(images, rng):
    """By name, the changes that a model is meant to withstand."""
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2)])
    jpegs = [Image.open(io.BytesIO(encoded(image, "JPEG", quality=75))) for image in images]
    return {
        "noise": np.rint(images + rng.normal(0, 8, images.shape)).clip(0, 255).astype(np.uint8),
        "jpeg": np.array(jpegs),
        "mirror": images[:, :, ::-1],
        "shift right": padded[:, 2:-2, :-4],
        "shift up": padded[:, 4:, 2:-2],
        "shift both ways": padded[:, :-4, :-4],
    }
