"""Every other door, on small and large inputs: streams, other models, Explain, the CLI."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from limner import Client, Model
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire
from limner_exporter import export
from limner_exporter.datasets import read_dataset
from tests.benchmarks.measuring import WORK, side_by_side, table
from tests.support.browser import chromium, playground
from tests.support.environment import SNEAKER, limner
from tests.support.pictures import encoded
from tests.support.servers import Server

IMAGES = read_dataset("fashion-mnist", "test").images
RNG = np.random.default_rng(0)

# From a stroke's event to the frame after the page has changed.
TIME_A_STROKE = """async () => {
  const pad = document.getElementById("pad"), {x, y} = pad.getBoundingClientRect();
  const changed = new Promise((resolve) =>
    new MutationObserver(resolve).observe(document.getElementById("votes"), {childList: true}));
  const [clientX, clientY] = [x, y].map((edge) => edge + 60 + 200 * Math.random());
  const started = performance.now();
  pad.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY, buttons: 1, pointerId: 1}));
  await changed;
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def other_models():
    """A colour model and one of 1,000 classes, from made-up data, with pictures for each."""
    tinted = (IMAGES[:2000, ..., None] * RNG.uniform(0.3, 1, (2000, 1, 1, 3))).astype(np.uint8)
    sets = {
        "colour": (tinted, np.arange(2000) % 10),
        "1000-class": (IMAGES[:5000], np.arange(5000) % 1000),
    }
    for name, (images, labels) in sets.items():
        if not (WORK / f"{name}.onnx").exists():
            export(
                images,
                labels,
                WORK / f"{name}.onnx",
                size=28,
                cell=4,
                colour=images.ndim == 4,
                framing="object",
                prototypes=3000,
            )
    return {WORK / f"{name}.onnx": images for name, (images, _) in sets.items()}


def library_and_client():
    models, rows = {"fashion": IMAGES, **other_models()}, []
    with Server(*models) as server:
        for source, images in models.items():
            model = Model.load(source, threads=1)
            client, files = (
                Client(server.target, model=model.name),
                [encoded(image, "JPEG") for image in images[:256]],
            )
            jobs = {
                "one image": (1, lambda door, x=images: door.classify(x[0])),
                "2,000 images": (2000, lambda door, x=images: door.classify_batch(x[:2000])),
                "2,000 images, `top_k` 5": (
                    2000,
                    lambda door, x=images: door.classify_batch(x[:2000], top_k=5),
                ),
                "256 JPEG files": (256, lambda door, x=files: door.classify_batch(x)),
                "`explain`": (1, lambda door, x=images: door.explain(x[0])),
            }
            for job, (count, do) in jobs.items():
                times = side_by_side(
                    {door: partial(do, door) for door in (model, client)}, 5
                ).values()
                rows.append(
                    [model.name, job, *(f"{seconds / count * 1e6:,.0f}" for seconds in times)]
                )
        for count in (1, 64):
            requests = [pb.ClassifyRequest(pixels=wire.pixels_message(IMAGES[:count]))] * 300
            (seconds,) = side_by_side(
                {0: lambda r=requests: list(server.stub().ClassifyStream(iter(r)))}, 5
            ).values()
            rows.append(
                [
                    "fashion",
                    f"a stream, {count} a message",
                    "",
                    f"{seconds / 300 / count * 1e6:,.0f}",
                ]
            )
    table(["Model", "Job", "`Model`, one thread, µs an image", "gRPC, one worker"], *rows)


def command_line():
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        for number, image in enumerate(IMAGES):
            Path(folder, f"{number}.png").write_bytes(encoded(image))
        commands = {
            "--help": ["--help"],
            "health": ["health", "--target", server.target],
            "classify ONE_FILE": ["classify", SNEAKER],
            "classify 10000_FILES": ["classify", folder],
            "classify 10000_FILES --target": ["classify", folder, "--target", server.target],
            "explain -o": ["explain", SNEAKER, "-o", WORK / "why.png"],
            "evaluate fashion fashion-mnist": ["evaluate", "fashion", "fashion-mnist"],
        }
        times = side_by_side({name: partial(limner, *words) for name, words in commands.items()}, 2)
    table(
        ["Command", "Seconds"],
        *([f"`limner {name}`", f"{seconds:.2f}"] for name, seconds in times.items()),
    )


def page():
    with playground() as address, chromium() as browser:
        tab = browser.new_page()
        tab.goto(address)
        tab.wait_for_selector("#classes li")
        tab.click("#clear")
        tab.hover("#pad")
        tab.mouse.down()
        times = [tab.evaluate(TIME_A_STROKE) for _ in range(100)]
    print(
        "From a stroke to the updated page: median {:.0f} ms, p95 {:.0f} ms".format(
            *np.percentile(times, [50, 95])
        )
    )


if __name__ == "__main__":
    for part in (library_and_client, command_line, page):
        part()
