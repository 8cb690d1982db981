"""The HTTP servers that limner is compared with: how each is started, asked and understood."""

import base64
import dataclasses
import json
import os
import struct
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limner.model.file import ModelFile
from tests.benchmarks.contenders import PEERS, installed, running
from tests.support.environment import ROOT
from tests.support.servers import free_port

_SCRIPTS = PEERS / "rest"
_DECODERS = "simplejpeg", "pic-scale", "msgspec"
_JSON = {"Content-Type": "application/json"}
_JSON_LENGTH = "Inference-Header-Content-Length"


class Question(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Contender(NamedTuple):
    ask: Callable  # from a JPEG file's bytes, or an array of images, to a Question
    guesses: Callable  # from a reply's headers and body to the classes' indices
    settings: dict  # by name, a function from the model's path to a running server


def _started(port, model, *command):
    framing = json.dumps(dataclasses.asdict(ModelFile.read(model).card.framing))
    paths = f"PYTHONPATH={_SCRIPTS}{os.pathsep}{ROOT / 'service'}"
    return running(port, [["env", f"MODEL_FILE={model}", f"FRAMING={framing}", paths, *command]])


def _pytriton(instances, delay_us, model):
    python, port = (
        installed("pytriton", "nvidia-pytriton==0.7.0", *_DECODERS) / "python",
        free_port(),
    )
    script = _SCRIPTS / "with_pytriton.py"
    return _started(port, model, python, script, port, free_port(), instances, delay_us)


@contextmanager
def _mlserver(workers, batch, model):
    programs, port = (
        installed("mlserver", "mlserver==1.7.1", "uvloop==0.21.0", *_DECODERS),
        free_port(),
    )
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "debug": False,
            "gzip_enabled": False,
            "parallel_workers": workers,
            "metrics_endpoint": None,
            "metrics_dir": f"{folder}/.metrics",
            "environments_dir": f"{folder}/.envs",
        }
        runtime = {"name": "model", "implementation": "with_mlserver.OnnxModel"}
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(
            json.dumps(runtime | {"max_batch_size": batch, "max_batch_time": 0.001})
        )
        with _started(port, model, programs / "mlserver", "start", folder) as server:
            yield server


def _litserve(workers, batch, fast_queue, model):
    packages = "litserve==0.2.19", "pyzmq", "uvloop", "httptools", *_DECODERS
    python, port = installed("litserve", *packages) / "python", free_port()
    script = _SCRIPTS / "with_litserve.py"
    return _started(port, model, python, script, port, workers, batch, fast_queue)


def _mosec(workers, batch, model):
    python, port = installed("mosec", "mosec==0.9.8", *_DECODERS) / "python", free_port()
    flags = "--address", "127.0.0.1", "--port", port, "--log-level", "error"
    return _started(port, model, python, _SCRIPTS / "with_mosec.py", workers, batch, *flags)


def binary_tensor(images, model=None):
    """The Open Inference Protocol, with Triton's binary tensors both ways."""
    if isinstance(images, bytes):
        datatype, shape, data = "BYTES", [1, 1], struct.pack("<I", len(images)) + images
    else:
        datatype, shape, data = "UINT8", images.shape, images.tobytes()
    tensor = {"name": "images", "datatype": datatype, "shape": shape}
    head = json.dumps(
        {
            "inputs": [tensor | {"parameters": {"binary_data_size": len(data)}}],
            "outputs": [{"name": "scores", "parameters": {"binary_data": True}}],
        }
    ).encode()
    model = model or ("files" if datatype == "BYTES" else "pixels")
    return Question(f"/v2/models/{model}/infer", {_JSON_LENGTH: len(head)}, head + data)


def binary_guesses(headers, body):
    return _best(np.frombuffer(body[int(headers.get(_JSON_LENGTH, 0)) :], np.float32))


def as_base64(images):
    return base64.b64encode(images).decode()


def as_json(path, content):
    return Question(path, _JSON, json.dumps(content).encode())


def _base64_tensor(images):
    tensor = {"name": "images", "datatype": "BYTES", "shape": [1, 1], "data": [as_base64(images)]}
    return as_json("/v2/models/model/infer", {"inputs": [tensor]})


def _best(scores):
    return np.reshape(scores, (-1, 10)).argmax(1).tolist()


def _settings(start, description, choices):
    return {description.format(*choice): partial(start, *choice) for choice in choices}


CONTENDERS = {
    "PyTriton": Contender(
        binary_tensor,
        binary_guesses,
        _settings(_pytriton, "instances {}, delay {} µs", [(1, 0), (2, 0), (2, 1000)]),
    ),
    "MLServer": Contender(
        _base64_tensor,
        lambda headers, body: _best(json.loads(body)["outputs"][0]["data"]),
        _settings(_mlserver, "workers {}, batch {}", [(0, 0), (0, 32), (2, 0)]),
    ),
    "LitServe": Contender(
        lambda images: as_json("/predict", {"images": as_base64(images)}),
        lambda headers, body: _best(np.frombuffer(base64.b64decode(json.loads(body)), np.float32)),
        _settings(
            _litserve, "workers {}, batch {}, fast queue {}", [(1, 1, 1), (2, 1, 1), (2, 16, 1)]
        ),
    ),
    "mosec": Contender(
        lambda images: Question("/inference", {}, bytes(images)),
        binary_guesses,
        _settings(_mosec, "workers {}, batch {}", [(1, 1), (2, 1), (2, 4), (2, 32)]),
    ),
}
