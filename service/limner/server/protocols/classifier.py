"""The codec for `limner.v1.ClassifierService`."""

import dataclasses
import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from limner.errors import InvalidInputError, LimnerError
from limner.limits import MAX_IMAGES, MAX_TOP_ENTRIES
from limner.model.card import Thresholds
from limner.model.running import overridden
from limner.results.table import Results
from limner.server.core.calls import Call
from limner.server.core.served import Images, Served, together
from limner.server.core.service import Service
from limner.server.protocols import Method, StreamMethod
from limner.server.protocols.replies import ReplyEncoder
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire


class Question(NamedTuple):
    """A checked ClassifyRequest."""

    served: Served
    images: Images
    top_k: int
    thresholds: Thresholds | None  # if the request has its own

    def judged(self, results: Results) -> Results:
        own = self.thresholds
        return results.with_thresholds(own.min_confidence, own.max_strangeness) if own else results


class Classifier:
    name = "limner.v1.ClassifierService"

    def __init__(self, service: Service, share_pictures: bool) -> None:
        self._service, self._share_pictures = service, share_pictures
        self._encoders: WeakKeyDictionary[Served, ReplyEncoder] = WeakKeyDictionary()
        self.methods = {
            "Classify": Method(pb.ClassifyRequest.FromString, self._classify),
            "Explain": Method(
                pb.ExplainRequest.FromString,
                lambda call, request: self.explain(call, request).SerializeToString(),
            ),
            "ListModels": Method(
                pb.ListModelsRequest.FromString,
                lambda call, request: self.list_models().SerializeToString(),
                has_images=False,
            ),
        }
        self.streams = {
            "ClassifyStream": StreamMethod(pb.ClassifyRequest.FromString, self._classify_first)
        }

    def question(self, call: Call, request: pb.ClassifyRequest) -> Question:
        served = self._service.find(call, request.model)
        files, has_pixels = request.files, request.HasField("pixels")
        _require_one("files", bool(files), has_pixels)
        if len(files) > MAX_IMAGES:  # before they are copied
            raise InvalidInputError(
                f"the request has {len(files)} images; send from 1 to {MAX_IMAGES}"
            )
        images = wire.pixels_array(request.pixels) if has_pixels else list(files)
        top_k = request.top_k and checked_top_k(request.top_k, len(images), served)
        return Question(served, images, top_k, _thresholds(request, served))

    def explain(self, call: Call, request: pb.ExplainRequest) -> pb.ExplainResponse:
        served, file = self._service.find(call, request.model), request.file
        _require_one("file", bool(file), request.HasField("pixels"))
        image = [file] if file else wire.pixels_array(request.pixels)
        if len(image) != 1:
            raise InvalidInputError(f"pixels holds {len(image)} images; Explain takes one")
        question = Question(served, image, 0, _thresholds(request, served))
        answer = self._service.explain(call, served, image, question.judged)
        if isinstance(answer, Results):
            reply = pb.ExplainResponse(prediction=wire.prediction_message(answer.predictions()[0]))
        else:
            reply = wire.explanation_message(answer, self._share_pictures)
        reply.model, reply.model_version = served.model.name, served.model.version
        return reply

    def list_models(self) -> pb.ListModelsResponse:
        models = [
            pb.ModelInfo(
                name=name,
                version=(model := served.model).version,
                labels=model.labels,
                height=model.framing.height,
                width=model.framing.width,
                channels=3 if model.framing.colour else 1,
                is_default=name == self._service.default_model,
                card=model.card.to_json(),
                seconds_an_image=served.seconds_an_image,
                **dataclasses.asdict(model.thresholds),
            )
            for name, served in sorted(self._service.models.items())
        ]
        return pb.ListModelsResponse(models=models)

    def _classify(self, call: Call, request: pb.ClassifyRequest) -> bytes:
        rows, trailer = self._rows(call, self.question(call, request))
        rows.append(trailer)
        return b"".join(rows)

    def _classify_first(self, call: Call, requests: Sequence[pb.ClassifyRequest]) -> list[bytes]:
        """Answers the first of a stream's requests, and with it those that follow and are alike."""
        questions = [first := self.question(call, requests[0])]
        room = first.served.images_a_slice - len(first.images)
        with suppress(LimnerError):  # it will fail in its own turn
            for request in itertools.takewhile(
                lambda r: r.model == requests[0].model, requests[1:]
            ):
                question = self.question(call, request)
                if _kind(question) != _kind(first) or (room := room - len(question.images)) < 0:
                    break
                questions.append(question)
        call.messages = len(questions)
        images = together([question.images for question in questions])
        rows, trailer = self._rows(call, first._replace(images=images))
        ends = itertools.accumulate((len(question.images) for question in questions), initial=0)
        return [b"".join(rows[start:end]) + trailer for start, end in itertools.pairwise(ends)]

    def _rows(self, call: Call, question: Question) -> tuple[list[bytes], bytes]:
        served, images, top_k, _ = question
        if not (encoder := self._encoders.get(served)):
            encoder = self._encoders[served] = ReplyEncoder(served.model.legend)
        parts = self._service.classify(
            call,
            served,
            images,
            lambda results: encoder.rows(question.judged(results), top_k),
            reply_bytes=encoder.likely_bytes(len(images), top_k),
        )
        return parts[0] if len(parts) == 1 else list(itertools.chain(*parts)), encoder.trailer


def checked_top_k(top_k: int, images: int, served: Served) -> int:
    """How many classes each prediction will list."""
    listed = min(top_k, len(served.model.labels))
    if not 0 <= images * listed <= MAX_TOP_ENTRIES:
        raise InvalidInputError(
            f"top_k is {top_k}; it must be 0 or more, and list at most "
            f"{MAX_TOP_ENTRIES} classes over all the images"
        )
    return listed


def _thresholds(
    request: pb.ClassifyRequest | pb.ExplainRequest, served: Served
) -> Thresholds | None:
    confidence = request.min_confidence if request.HasField("min_confidence") else None
    strangeness = request.max_strangeness if request.HasField("max_strangeness") else None
    if confidence is None and strangeness is None:
        return None
    return overridden(served.model.thresholds, confidence, strangeness)


def _kind(question: Question) -> tuple[object, ...]:
    served, images, top_k, thresholds = question
    return served, top_k, thresholds, images.shape[1:] if isinstance(images, np.ndarray) else None


def _require_one(field: str, has_files: bool, has_pixels: bool) -> None:
    if has_files == has_pixels:
        problem = "has both kinds of image" if has_files else "is empty: it has no images"
        raise InvalidInputError(f"the request {problem}; set either {field} or pixels")
