"""The Open Inference Protocol's REST form, with Triton's binary tensors."""

from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from limner.results.table import Results
from limner.server.core.calls import Call
from limner.server.core.service import Service
from limner.server.http.exchange import Job, Request, Route, items, joined, json_response
from limner.server.http.v2_requests import JSON_LENGTH, read_inference
from limner.server.protocols.open_inference.adapter import OpenInference
from limner.server.protocols.open_inference.outputs import checked_outputs, reply_bytes
from limner.server.settings import Settings

_MODEL = "/v2/models/([^/]+)(?:/versions/([^/]+))?"
_JSON_GROWTH = 5  # a number's digits, over its four bytes


class V2:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._codec = OpenInference(service, settings)

        def told(path: str, method: str, pattern: str = "", verb: str = "GET") -> Route:
            answer = partial(self._describe, method)
            return Route(verb, path, answer, pattern, is_slow=method == "ModelStatistics")

        self.routes = [
            Route("POST", "/v2/models/{name}/infer", self._infer, f"{_MODEL}/infer"),
            told("/v2", "ServerMetadata"),
            told("/v2/health/live", "ServerLive"),
            told("/v2/health/ready", "ServerReady"),
            told("/v2/repository/index", "RepositoryIndex", verb="POST"),
            told("/v2/models/stats", "ModelStatistics"),
            told("/v2/models/{name}", "ModelMetadata", _MODEL),
            told("/v2/models/{name}/ready", "ModelReady", f"{_MODEL}/ready"),
            told("/v2/models/{name}/config", "ModelConfig", f"{_MODEL}/config"),
            told("/v2/models/{name}/stats", "ModelStatistics", f"{_MODEL}/stats"),
        ]

    def _describe(self, method: str, call: Call, request: Request) -> web.Response:
        name, version = request.names or ("", "")
        if method == "ModelReady":  # here the status is the answer, and 404 says most
            self._codec.find(call, name, version)
        fields = self._codec.describers[method](call, name, version)
        # Where gRPC needs a message around one value, REST has the value alone.
        content = fields.get("config", fields.get("models", fields))
        return json_response(content, 200 if fields.get("ready", True) else 503)

    def _infer(self, call: Call, request: Request) -> Job:
        served = self._codec.find(call, *request.names)
        images, asked, is_binary, request_id = read_inference(request)
        outputs = checked_outputs(asked, len(images), len(served.model.labels))
        forms = list(zip(outputs, is_binary, strict=False))

        def encode(results: Results) -> list[bytes]:
            return [o.raw(results) if binary else items(o.values(results)) for o, binary in forms]

        def respond(parts: list[list[bytes]]) -> web.Response:
            tensors, tail = [], list[bytes]()
            for (output, binary), pieces in zip(forms, zip(*parts, strict=True), strict=True):
                tensors.append(tensor := output.describe(len(images), len(served.model.labels)))
                if binary:
                    tail += pieces
                    tensor["parameters"] = {"binary_data_size": sum(map(len, pieces))}
                else:
                    tensor["data"] = joined(pieces)
            head = {"model_name": served.model.name, "model_version": served.model.version}
            return _response(head | request_id | {"outputs": tensors}, tail)

        size = reply_bytes(outputs, len(images), len(served.model.labels))
        return Job(served, images, encode, respond, size * (1 if all(is_binary) else _JSON_GROWTH))


def _response(content: dict[str, Any], tail: list[bytes]) -> web.Response:
    if not tail:
        return json_response(content)
    head = msgspec.json.encode(content)
    headers = {JSON_LENGTH: str(len(head)), "Content-Type": "application/octet-stream"}
    return web.Response(body=b"".join([head, *tail]), headers=headers)
