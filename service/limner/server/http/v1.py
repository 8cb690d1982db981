"""`limner.v1` as JSON, with the .proto's field names and every field present."""

from typing import Any

import msgspec
from aiohttp import web
from google.protobuf.message import Message

from limner.results.prediction import Outcome
from limner.results.table import Results
from limner.server.core.calls import Call
from limner.server.core.service import Service
from limner.server.http import openapi
from limner.server.http.exchange import Job, Request, Route, items, joined, json_response
from limner.server.http.forms import read_message
from limner.server.protocols.classifier import Classifier
from limner.server.settings import Settings
from limner.v1 import classifier_pb2 as pb

_OUTCOME_NAMES = {outcome: pb.Outcome.Name(outcome.code) for outcome in Outcome}
_BYTES_A_PREDICTION, _BYTES_A_CLASS = 250, 60


class _Prediction(msgspec.Struct, gc=False):
    """The .proto's Prediction, made straight from the columns of the results."""

    outcome: str
    label: str
    best_guess: str
    prototype: int
    confidence: float
    top: Any
    error: str
    strangeness: float
    sign: str
    model_version: str


class _ClassProbability(msgspec.Struct, gc=False):
    label: str
    probability: float


class V1:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._codec = codec = Classifier(service, settings.prototype_pictures)
        description = openapi.describe()
        self.routes = [
            Route("POST", "/v1/classify", self._classify),
            Route("POST", "/v1/explain", self._explain, is_slow=True),
            Route("GET", "/v1/models", lambda *_: json_response(_plain(codec.list_models()))),
            Route("GET", "/openapi.json", lambda *_: json_response(description)),
        ]

    def _classify(self, call: Call, request: Request) -> Job:
        question = self._codec.question(call, read_message(pb.ClassifyRequest, request))
        served, images, top_k, _ = question

        def encode(results: Results) -> bytes:
            return items(_predictions(question.judged(results), top_k))

        def respond(parts: list[bytes]) -> web.Response:
            name, version = served.model.name, served.model.version
            return json_response(
                {"predictions": joined(parts), "model": name, "model_version": version}
            )

        reply_bytes = len(images) * (_BYTES_A_PREDICTION + top_k * _BYTES_A_CLASS)
        return Job(served, images, encode, respond, reply_bytes)

    def _explain(self, call: Call, request: Request) -> web.Response:
        reply = self._codec.explain(call, read_message(pb.ExplainRequest, request))
        return json_response(_plain(reply))


def _predictions(results: Results, top_k: int) -> list[_Prediction]:
    version, label_of = results.legend.version, results.legend.labels.__getitem__
    figures = results.prototype.tolist(), results.confidence.tolist(), results.strangeness.tolist()
    predictions = [
        _Prediction(
            _OUTCOME_NAMES[outcome], label, guess, prototype, sure, (), "", strange, sign, version
        )
        for (outcome, label, guess, sign), prototype, sure, strange in zip(
            results.words(), *figures, strict=True
        )
    ]
    if top_k:
        tops = (column.tolist() for column in results.top(top_k))
        for prediction, classes, probabilities in zip(predictions, *tops, strict=True):
            prediction.top = list(map(_ClassProbability, map(label_of, classes), probabilities))
    for row, error in results.errors.items():
        unreadable = predictions[row]
        unreadable.error, unreadable.top, unreadable.model_version = error, (), ""
    return predictions


def _plain(message: Message) -> dict[str, Any]:
    """protobuf's own printer leaves out unset messages, and takes 0.1 s for an explanation."""
    return {field.name: _value(message, field) for field in message.DESCRIPTOR.fields}


def _value(message: Message, field: Any) -> Any:
    value = getattr(message, field.name)
    if field.is_repeated:
        return list(map(_plain, value) if field.message_type else value)
    if field.message_type:
        return _plain(value) if message.HasField(field.name) else None
    return field.enum_type.values_by_number[value].name if field.enum_type else value
