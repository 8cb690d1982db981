"""JPEGs end to end, beside peers that decode with Pillow: photos PHOTO MODEL[=STOCK_NETWORK]...

PHOTO is sent as a thumbnail, and enlarged to 12 megapixels with a sensor's noise. The peers run
MODEL's file too, or else the stock network.
"""

import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from limner.cpus import available_cpus
from limner.server.protocols.open_inference.messages import message_class
from limner.v1 import classifier_pb2 as pb
from tests.benchmarks import contenders
from tests.benchmarks.h2load import CLASSIFY, INFER, counted_rate
from tests.benchmarks.measuring import in_turns, table
from tests.support.pictures import encoded

ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 3)), 1.5
CPUS = available_cpus()
IN_FLIGHT = {"Thumbnail, 160 x 120": 8 * CPUS, "12 megapixels": 2 * CPUS}


def jpegs(path):
    photo = Image.open(path).convert("RGB")
    noise = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16)
    large = (np.asarray(photo.resize((4000, 3000))) + noise).clip(0, 255).astype(np.uint8)
    files = encoded(photo.resize((160, 120)), "JPEG"), encoded(large, "JPEG", quality=90)
    return dict(zip(IN_FLIGHT, files, strict=True))


def peer_request(model, file):
    return message_class("ModelInferRequest")(
        model_name=model,
        inputs=[{"name": "images", "datatype": "BYTES", "shape": [1, 1]}],
        raw_input_contents=[len(file).to_bytes(4, "little") + file],
    )


def compare(files, model, stock):
    """Rows of the table. The peers' rates are those of the better one."""
    models = dict.fromkeys(["files", "files-draft"], Path(stock or model).resolve())
    with ExitStack() as stack:
        limner = stack.enter_context(contenders.limner(model))
        peers = {
            "PyTriton": stack.enter_context(contenders.pytriton(models, 2 * CPUS, 0)),
            "MLServer": stack.enter_context(contenders.mlserver(models, CPUS)),
        }
        for kind, file in files.items():
            in_flight = 2 * CPUS if stock else IN_FLIGHT[kind]
            rate = partial(partial, counted_rate, in_flight=in_flight)
            measures = {"limner": rate(limner, CLASSIFY, pb.ClassifyRequest(files=[file]))} | {
                (name, peer): rate(server, INFER, peer_request(name, file))
                for name in models
                for peer, server in peers.items()
                if name == "files" or kind == "12 megapixels"
            }
            for name, measure in measures.items():
                calls = max(4 * in_flight, int(SECONDS * measure(calls=4 * in_flight)))
                measures[name] = partial(measure, calls=calls)
            rates = in_turns(measures, ROUNDS)
            row = [Path(model).stem, kind, f"{rates['limner']:,.0f}"]
            for name in models:
                best, peer = max((rates.get((name, peer), 0), peer) for peer in peers)
                row += (
                    [f"{best:,.0f} ({peer})", f"{rates['limner'] / best:.2f}x"]
                    if best
                    else [""] * 2
                )
            yield row


def main(photo, *models):
    files = jpegs(photo)
    rows = [row for model in models for row in compare(files, *model.partition("=")[::2])]
    peers = "The better peer", "Lead", "With Pillow's `draft`", "Lead"
    table(["Model", "JPEG", "limner, files a second", *peers], *rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
