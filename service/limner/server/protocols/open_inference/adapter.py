"""The codec for `inference.GRPCInferenceService`."""

import importlib.metadata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from limner.errors import InvalidInputError
from limner.limits import MAX_IMAGES, MAX_TOP_ENTRIES
from limner.server.core.calls import Call
from limner.server.core.served import Served
from limner.server.core.service import Service
from limner.server.errors import UnknownModelError
from limner.server.protocols import Method, StreamMethod
from limner.server.protocols.open_inference.messages import NAME, message_class
from limner.server.protocols.open_inference.tensors import OUTPUT_TYPES, raw_output, read_images

_PLATFORM = "onnx_onnxv1"
_CONFIG_TYPES = {"UINT8": "TYPE_UINT8", "FP32": "TYPE_FP32", "BYTES": "TYPE_STRING"}
_InferRequest, _InferResponse = map(message_class, ("ModelInferRequest", "ModelInferResponse"))

Fields = dict[str, Any]
Wanted = tuple[tuple[str, int], ...]  # each output's name, and its `classification` count or 0

_EVERY_OUTPUT = tuple((name, 0) for name in OUTPUT_TYPES)


class OpenInference:
    name = NAME

    def __init__(self, service: Service) -> None:
        self._service = service
        described: dict[str, Callable[[Call, Any], Fields]] = {
            "ServerLive": lambda call, request: {"live": True},
            "ServerReady": lambda call, request: {"ready": service.is_ready},
            "ServerMetadata": self._server_metadata,
            "ModelReady": self._model_ready,
            "ModelMetadata": self._model_metadata,
            "ModelConfig": self._model_config,
        }
        self.methods = {name: _method(name, describe) for name, describe in described.items()}
        self.methods["ModelInfer"] = Method(_InferRequest.FromString, self._infer)
        self.streams: dict[str, StreamMethod] = {}

    def _find(self, call: Call, name: str, version: str) -> Served:
        served = self._service.find(call, name)
        if version and version != served.model.version:
            raise UnknownModelError(
                f"{served.model.name} has no version {version[:100]!r}; "
                f"leave it empty, or ask for {served.model.version}"
            )
        return served

    def _server_metadata(self, call: Call, request: Any) -> Fields:
        extensions = ["classification", "model_configuration"]
        return {
            "name": "limner",
            "version": importlib.metadata.version("limner"),
            "extensions": extensions,
        }

    def _model_ready(self, call: Call, request: Any) -> Fields:
        try:
            self._find(call, request.name, request.version)
        except UnknownModelError:
            return {"ready": False}
        return {"ready": self._service.is_ready}

    def _model_metadata(self, call: Call, request: Any) -> Fields:
        served = self._find(call, request.name, request.version)
        images, *outputs = (
            {"name": name, "datatype": datatype, "shape": [-1, *dims]}
            for name, datatype, dims in _tensors(served)
        )
        return {
            "name": served.model.name,
            "versions": [served.model.version],
            "platform": _PLATFORM,
            "inputs": [images],
            "outputs": outputs,
        }

    def _model_config(self, call: Call, request: Any) -> Fields:
        served = self._find(call, request.name, request.version)
        images, *outputs = (
            {"name": name, "data_type": _CONFIG_TYPES[datatype], "dims": dims}
            for name, datatype, dims in _tensors(served)
        )
        config = {"name": served.model.name, "platform": _PLATFORM, "max_batch_size": MAX_IMAGES}
        return {"config": config | {"input": [images], "output": outputs}}

    def _infer(self, call: Call, request: Any) -> bytes:
        served = self._find(call, request.model_name, request.model_version)
        model, images = served.model, read_images(request)
        wanted = _wanted(request.outputs, len(images), len(model.labels))
        parts = self._service.classify(
            call,
            served,
            images,
            lambda results: [raw_output(results, *output) for output in wanted],
            reply_bytes=len(images) * _bytes_an_image(wanted, len(model.labels)),
        )
        contents = parts.pop() if len(parts) == 1 else list(map(b"".join, zip(*parts, strict=True)))
        del parts
        body: bytes = _InferResponse(
            id=request.id, raw_output_contents=contents
        ).SerializeToString()
        return _heading(model.name, model.version, wanted, len(images), len(model.labels)) + body


def _method(name: str, describe: Callable[[Call, Any], Fields]) -> Method:
    response = message_class(f"{name}Response")
    return Method(
        message_class(f"{name}Request").FromString,
        lambda call, request: response(**describe(call, request)).SerializeToString(),
    )


def _bytes_an_image(wanted: Wanted, classes: int) -> int:
    """Of the scores, beside which the other outputs are small."""
    counts = dict(wanted)
    return 0 if "scores" not in counts else 40 * counts["scores"] or 4 * classes


def _tensors(served: Served) -> list[tuple[str, str, tuple[int, ...]]]:
    """The input and then the outputs, each without the batch axis."""
    classes = (len(served.model.labels),)
    outputs = [(name, kind, classes * (name == "scores")) for name, kind in OUTPUT_TYPES.items()]
    return [("images", "UINT8", served.model.framing.shape), *outputs]


def _wanted(outputs: Any, images: int, classes: int) -> Wanted:
    wanted: dict[str, int] = {}
    for output in outputs:
        name, parameters = output.name, output.parameters
        if name not in OUTPUT_TYPES or name in wanted:
            raise InvalidInputError(
                f"cannot give the output {name[:100]!r}; "
                f"ask once each for any of: {', '.join(OUTPUT_TYPES)}"
            )
        wanted[name] = 0
        if "classification" in parameters:
            wanted[name] = count = min(parameters["classification"].int64_param, classes)
            if name != "scores" or not 0 < images * count <= MAX_TOP_ENTRIES:
                raise InvalidInputError(
                    "classification must be a positive int64 parameter of the output scores, "
                    f"and list at most {MAX_TOP_ENTRIES} classes over all the images"
                )
    return tuple(wanted.items()) or _EVERY_OUTPUT


@lru_cache(maxsize=1024)
def _heading(model: str, version: str, wanted: Wanted, images: int, classes: int) -> bytes:
    """The part of a response that is the same from call to call."""
    tensors = [
        {
            "name": name,
            "datatype": "BYTES" if classification else OUTPUT_TYPES[name],
            "shape": [images, classification or classes] if name == "scores" else [images],
        }
        for name, classification in wanted
    ]
    return bytes(
        _InferResponse(model_name=model, model_version=version, outputs=tensors).SerializeToString()
    )
