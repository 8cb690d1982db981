"""One worker's peak memory under each of the heaviest legal loads, and under all at once."""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from limner.model.file import ModelFile, sealed
from limner.v1 import classifier_pb2 as pb
from limner_exporter import export
from tests.benchmarks.measuring import WORK, table
from tests.support.environment import SAMPLE
from tests.support.heavy_loads import (
    at_once,
    busy_streams,
    calls,
    forget_peak,
    idle_streams,
    large_request,
    status_mib,
)
from tests.support.open_inference import infer_request
from tests.support.pictures import encoded
from tests.support.servers import Server, load, request_of

IMAGES = np.load(SAMPLE)["test_images"]
COPIES = 50
_HUGE = {
    "RGBA WebP": ("RGBA", "WEBP", {"lossless": True, "method": 0}),
    "RGBA PNG": ("RGBA", "PNG", {"compress_level": 1}),
    "float TIFF": ("F", "TIFF", {"compression": "tiff_deflate"}),
    "progressive JPEG": ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
}


@cache
def huge_file(kind):
    """Of 12,000 x 9,000 pixels."""
    if not (path := WORK / f"huge {kind}").exists():
        mode, form, options = _HUGE[kind]
        image = Image.new(mode, (12_000, 9_000))
        image.paste(Image.new(mode, (5000, 5000), 1 if mode == "F" else "orange"), (3000, 2000))
        path.write_bytes(encoded(image, form, **options))
    return path.read_bytes()


def write_models(folder):
    """Fifty different files of `fashion`, and a model of 5,000 classes."""
    file = ModelFile.read("fashion")
    for number in range(COPIES):
        data = file.data + onnx.ModelProto(doc_string=str(number)).SerializeToString()
        is_sealed = file.card.format_version > 1
        (folder / f"copy-{number}.onnx").write_bytes(sealed(data) if is_sealed else data)
    if not (many := WORK / "many.onnx").exists():
        images = np.random.default_rng(0).integers(0, 256, (5000, 28, 28), np.uint8)
        export(images, list(map(str, range(5000))), many, preset="classic")
    (folder / "many.onnx").symlink_to(many.resolve())


def loads(server):
    def file(kind):
        request = pb.ClassifyRequest(files=[huge_file(kind)])
        return lambda: at_once(1, lambda: server.stub().Classify(request))

    def explain_each():
        stub, pixels = server.stub(), request_of(IMAGES, 1).pixels
        requests = (pb.ExplainRequest(model=f"copy-{n}", pixels=pixels) for n in range(COPIES))
        return sum((at_once(1, lambda r=r: stub.Explain(r)) for r in requests), Counter())

    infer = infer_request(np.resize(IMAGES, (16_384, 28, 28)), "many", {"scores": 1})
    classify = request_of(IMAGES, 16_384, model="many", top_k=61)
    return {
        **{f"One {kind} of 108 megapixels": file(kind) for kind in _HUGE},
        "30 idle streams, each answered 60 MiB": lambda: idle_streams(server, 30),
        "20 streams of three such messages": lambda: busy_streams(server, 20, 3),
        "40 such calls at once": lambda: calls(server, 40, large_request()),
        "ModelInfer of 16,384 images on 5,000 classes": lambda: calls(
            server, 1, infer.SerializeToString(), "/inference.GRPCInferenceService/ModelInfer"
        ),
        "Classify of those, with `top_k` 61": lambda: calls(
            server, 1, classify.SerializeToString()
        ),
        "One Explain on each of 50 models": explain_each,
    }


def main(*wanted):
    """Measures the loads whose names have any of those words; by default, all."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        write_models(Path(folder))
        with Server(folder) as server:
            (worker,), each, rows = server.workers(), loads(server), []
            at_rest, stub, small = status_mib(worker, "VmRSS"), server.stub(), request_of(IMAGES, 1)

            def together():
                with ThreadPoolExecutor(len(each)) as pool:
                    return sum(pool.map(lambda action: action(), each.values()), Counter())

            for name, action in (each | {"All of them at once": together}).items():
                if any(word in name for word in wanted or [""]):
                    forget_peak(worker)
                    with load(lambda: (stub.Classify(small), time.sleep(0.02)), 1, 600) as smalls:
                        results = action()
                    peak = status_mib(worker, "VmHWM") - at_rest
                    rows.append([name, f"{peak:.0f}", _counts(results), _counts(smalls)])
                    print(*rows[-1], sep="; ", file=sys.stderr)
            assert server.metric("worker_restarts_total") == 0
    print(f"At rest, with 51 models: {at_rest:.0f} MiB")
    table(["Load", "Peak MiB beyond rest", "Its calls", "Small calls meanwhile"], *rows)


def _counts(results):
    return ", ".join(f"{count} {status.upper()}" for status, count in results.most_common())


if __name__ == "__main__":
    main(*sys.argv[1:])
