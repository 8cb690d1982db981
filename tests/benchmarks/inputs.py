"""Files and data sets: speed against plain Pillow, a decode's memory, and reading at scale."""

import io
import multiprocessing
import re
import sys
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from limner import Model
from limner.images.framing import Framing
from limner.images.preparing import prepare, prepare_one
from limner_exporter.datasets import read_dataset
from tests.benchmarks.measuring import side_by_side, table
from tests.support.environment import SAMPLE
from tests.support.pictures import encoded, photographed, tiff

OBJECT = Framing("object", 28, 28, quick=True)
FRAMINGS = {
    "28, grey object": OBJECT,
    "the same, format 1": replace(OBJECT, quick=False),
    "48, grey scene": Framing("scene", 48, 48, quick=True),
    "224, colour scene": Framing("scene", 224, 224, colour=True, quick=True),
}


def photo(pixels, size, rng):
    """In colour, with a camera's grain, which is most of what a JPEG decoder spends time on."""
    picture = photographed(pixels, min(size) // 30, 245, size, (size[0] // 8, 4))
    noise = 3 * rng.standard_normal((*size[::-1], 3), np.float32)
    return (np.asarray(picture)[..., None] + noise).clip(0, 255).astype(np.uint8)


def pillow_alone(files, framing):
    size = framing.width, framing.height
    opened = (Image.open(io.BytesIO(file)) for file in files)
    return np.stack([image.convert(framing.pillow_mode).resize(size) for image in opened])


def speed():
    Model.load()  # as in any real process; it changes how the allocator treats large blocks
    images, rng, rows = np.load(SAMPLE)["test_images"], np.random.default_rng(0), []
    for kind, size, count in [
        ("JPEG", (136, 102), 32),
        ("JPEG", (320, 240), 8),
        ("JPEG", (640, 480), 4),
        ("JPEG", (4000, 3000), 1),
        ("PNG", (136, 102), 32),
    ]:
        files = [encoded(photo(pixels, size, rng), kind, quality=85) for pixels in images[:count]]
        rows.append([f"{kind}, {size[0]} x {size[1]}"])
        for framing in FRAMINGS.values():
            actions = {do: partial(do, files, framing) for do in (pillow_alone, prepare)}
            theirs, ours = side_by_side(actions, 5, 0.02).values()
            rows[-1].append(f"{ours / count * 1e6:,.0f} ({theirs / ours:.1f}x)")
    table(["Files: µs to frame one (against Pillow)", *FRAMINGS], *rows)


def ramp(mode, megapixels):
    size = megapixels * 100, 10_000
    grey = Image.linear_gradient("L").resize(size, Image.Resampling.NEAREST)
    return Image.merge(mode, [grey] * len(mode)) if mode.startswith("RGB") else grey.convert(mode)


LARGEST = {
    "JPEG, 110": lambda: encoded(ramp("RGB", 110), "JPEG"),
    "Progressive JPEG, 4:4:4, 110": lambda: encoded(
        ramp("RGB", 110), "JPEG", progressive=True, subsampling=0
    ),
    "RGBA PNG, 110": lambda: encoded(ramp("RGBA", 110), compress_level=1),
    "Float TIFF, 80": lambda: tiff(np.asarray(ramp("F", 80)), compression="zlib"),
    "Lossy RGBA WebP, 44": lambda: encoded(ramp("RGBA", 44), "WEBP", method=0),
}


def kilobytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def decode(file):
    """MiB and seconds: as foretold, and as measured."""
    costs, before, started = [], kilobytes("VmRSS"), time.process_time()
    prepare_one(file, OBJECT, lambda cost: nullcontext(costs.append(cost)))
    seconds, peak = time.process_time() - started, (kilobytes("VmHWM") - before) / 1024
    return f"{peak:.0f} ({costs[0].memory / 2**20:.0f})", f"{seconds:.2f} ({costs[0].seconds:.2f})"


def memory():
    """Files named on the command line are measured too; nothing here can encode a HEIC."""
    makers, rows = LARGEST | {name: Path(name).read_bytes for name in sys.argv[2:]}, []
    for name, make in makers.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows.append([name, *pool.apply(decode, [make()])])
    table(["File, megapixels", "Peak MiB (foretold)", "Seconds (foretold)"], *rows)


def reading():
    rows = {}
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            root, names = Path(name), [(f"class {n % 10}", f"{n:06}") for n in range(count)]
            for label, stem in names:
                (folder := root / "pictures" / label).mkdir(parents=True, exist_ok=True)
                (folder / f"{stem}.png").touch()
            (root / "paths.csv").write_text(
                "".join(f"pictures/{c}/{n}.png,{c}\n" for c, n in names)
            )
            (root / "ids.csv").write_text(
                "".join(f"{n},{c}\n" for c, n in [("label", "id"), *names])
            )
            for source in ("pictures", "paths.csv", "ids.csv"):
                started = time.process_time()
                assert len(read_dataset(root / source, "train")) == count
                rows.setdefault(source, []).append(f"{time.process_time() - started:.2f}")
    table(
        ["Data", "Seconds for 10,000", "For 100,000"], *([name, *of] for name, of in rows.items())
    )


if __name__ == "__main__":
    for part in (speed, memory, reading):
        if sys.argv[1:2] in ([], [part.__name__]):
            part()
