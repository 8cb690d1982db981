"""The codec for `inference.GRPCInferenceService`. The REST form shares its descriptions."""

import importlib.metadata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from limner.limits import MAX_IMAGES
from limner.server.core.calls import Call
from limner.server.core.served import Served
from limner.server.core.service import Service
from limner.server.errors import UnknownModelError
from limner.server.protocols import Method, StreamMethod
from limner.server.protocols.open_inference.inputs import read_images
from limner.server.protocols.open_inference.messages import NAME, message_class
from limner.server.protocols.open_inference.outputs import (
    OUTPUT_TYPES,
    Output,
    checked_outputs,
    reply_bytes,
)
from limner.server.protocols.open_inference.statistics import read_totals, statistics
from limner.server.settings import Settings

_PLATFORM = "onnx_onnxv1"
# Stands for whichever version is being served. Triton's versions are numbers, and perf_analyzer
# aborts on statistics that name any other kind.
_CURRENT = "1"
_EXTENSIONS = ["binary_tensor_data", "classification", "model_configuration", "statistics"]
_CONFIG_TYPES = {"UINT8": "TYPE_UINT8", "FP32": "TYPE_FP32", "BYTES": "TYPE_STRING"}
_InferRequest, _InferResponse, _StreamResponse = map(
    message_class, ("ModelInferRequest", "ModelInferResponse", "ModelStreamInferResponse")
)

Fields = dict[str, Any]
Describer = Callable[[Call, str, str], Fields]  # given a model's name and version, if any


class OpenInference:
    name = NAME

    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._settings = service, settings
        version = importlib.metadata.version("limner")
        self.describers: dict[str, Describer] = {
            "ServerLive": lambda *_: {"live": True},
            "ServerReady": lambda *_: {"ready": service.is_ready},
            "ServerMetadata": lambda *_: {
                "name": "limner",
                "version": version,
                "extensions": _EXTENSIONS,
            },
            "RepositoryIndex": self._repository_index,
            "ModelReady": self._model_ready,
            "ModelMetadata": self._model_metadata,
            "ModelConfig": self._model_config,
            "ModelStatistics": self._model_statistics,
        }
        self.methods = {name: _method(name, describe) for name, describe in self.describers.items()}
        self.methods["ModelInfer"] = Method(_InferRequest.FromString, self._infer)
        self.streams = {
            "ModelStreamInfer": StreamMethod(
                _InferRequest.FromString,
                lambda call, requests: [_streamed(self._infer(call, requests[0]))],
                _streamed_failure,
            )
        }

    def find(self, call: Call, name: str, version: str) -> Served:
        served = self._service.find(call, name)
        if version not in ("", _CURRENT, served.model.version):
            raise UnknownModelError(
                f"{served.model.name} has no version {version[:100]!r}; "
                f"leave it empty, or ask for {served.model.version}"
            )
        return served

    def _repository_index(self, call: Call, name: str, version: str) -> Fields:
        state = "READY" if self._service.is_ready else "UNAVAILABLE"
        models = sorted(self._service.models.items())
        each = [{"name": n, "version": of.model.version, "state": state} for n, of in models]
        return {"models": each}

    def _model_ready(self, call: Call, name: str, version: str) -> Fields:
        try:
            self.find(call, name, version)
        except UnknownModelError:
            return {"ready": False}
        return {"ready": self._service.is_ready}

    def _model_metadata(self, call: Call, name: str, version: str) -> Fields:
        served = self.find(call, name, version)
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

    def _model_config(self, call: Call, name: str, version: str) -> Fields:
        served = self.find(call, name, version)
        images, *outputs = (
            {"name": name, "data_type": _CONFIG_TYPES[datatype], "dims": dims}
            for name, datatype, dims in _tensors(served)
        )
        config = {"name": served.model.name, "platform": _PLATFORM, "max_batch_size": MAX_IMAGES}
        return {"config": config | {"input": [images], "output": outputs}}

    def _model_statistics(self, call: Call, name: str, version: str) -> Fields:
        names = [self.find(call, name, version).model.name] if name else self._service.models
        totals = read_totals(self._settings)
        each = [{"name": n, "version": _CURRENT} | statistics(totals, n) for n in sorted(names)]
        return {"model_stats": each}

    def _infer(self, call: Call, request: Any) -> bytes:
        served = self.find(call, request.model_name, request.model_version)
        model, images = served.model, read_images(request)
        sizes = len(images), len(model.labels)
        outputs = checked_outputs(map(_asked, request.outputs), *sizes)
        parts = self._service.classify(
            call,
            served,
            images,
            lambda results: [output.raw(results) for output in outputs],
            reply_bytes(outputs, *sizes),
        )
        contents = parts.pop() if len(parts) == 1 else list(map(b"".join, zip(*parts, strict=True)))
        del parts
        body: bytes = _InferResponse(
            id=request.id, raw_output_contents=contents
        ).SerializeToString()
        return _heading(model.name, model.version, outputs, *sizes) + body


def _method(name: str, describe: Describer) -> Method:
    response = message_class(f"{name}Response")

    def answer(call: Call, request: Any) -> bytes:
        fields = describe(call, getattr(request, "name", ""), getattr(request, "version", ""))
        return bytes(response(**fields).SerializeToString())

    return Method(message_class(f"{name}Request").FromString, answer, has_images=False)


def _tensors(served: Served) -> list[tuple[str, str, tuple[int, ...]]]:
    """The input and then the outputs, each without the batch axis."""
    classes = (len(served.model.labels),)
    outputs = [(name, kind, classes * (name == "scores")) for name, kind in OUTPUT_TYPES.items()]
    return [("images", "UINT8", served.model.framing.shape), *outputs]


def _asked(output: Any) -> tuple[str, int | None]:
    parameter = output.parameters.get("classification")
    return output.name, parameter and parameter.int64_param


@lru_cache(maxsize=1024)
def _heading(model: str, version: str, outputs: tuple[Output, ...], *sizes: int) -> bytes:
    """The part of a response that is the same from call to call."""
    tensors = [output.describe(*sizes) for output in outputs]
    return bytes(
        _InferResponse(model_name=model, model_version=version, outputs=tensors).SerializeToString()
    )


def _streamed(reply: bytes) -> bytes:
    streamed = _StreamResponse()
    streamed.infer_response.MergeFromString(reply)
    return bytes(streamed.SerializeToString())


def _streamed_failure(request: Any, cause: str) -> bytes:
    failure = _StreamResponse(error_message=cause, infer_response={"id": request and request.id})
    return bytes(failure.SerializeToString())
