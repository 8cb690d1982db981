"""The adapter for `limner.v1.ClassifierService`."""

from limner.arrays import Pixels
from limner.errors import InvalidInputError, UnreadableImageError
from limner.limits import MAX_TOP_ENTRIES
from limner.results.prediction import Prediction
from limner.results.table import Results
from limner.server.calls import Calls, Handler
from limner.server.service import Call, Service
from limner.v1 import classifier_pb2 as pb
from limner.v1 import wire

NAME = "limner.v1.ClassifierService"


class Classifier:
    def __init__(self, service: Service, share_pictures: bool) -> None:
        self._service, self._share_pictures = service, share_pictures

    def handlers(self, calls: Calls) -> dict[str, Handler]:
        return {
            "Classify": calls.unary("Classify", self._classify),
            "ClassifyStream": calls.stream("ClassifyStream", self._classify),
            "Explain": calls.unary("Explain", self._explain),
            "ListModels": calls.unary("ListModels", self._list_models),
        }

    def _classify(self, call: Call, data: bytes) -> bytes:
        request = pb.ClassifyRequest.FromString(data)
        served = self._service.find(call, request.model)
        has_pixels, top_k = request.HasField("pixels"), request.top_k
        _require_one("files", bool(request.files), has_pixels)
        images = wire.pixels_array(request.pixels) if has_pixels else request.files
        if top_k and not 0 <= len(images) * min(top_k, len(served.model.labels)) <= MAX_TOP_ENTRIES:
            raise InvalidInputError(
                f"top_k is {top_k}; it must be 0 or more, and list at most "
                f"{MAX_TOP_ENTRIES} classes over all the images"
            )
        verdicts, errors = self._service.classify(call, served, images)
        results = (verdicts or Results.empty(served.model.legend)).with_unreadable(errors)
        return b"".join(served.replies.rows(results, top_k)) + served.replies.trailer

    def _explain(self, call: Call, data: bytes) -> bytes:
        request = pb.ExplainRequest.FromString(data)
        served = self._service.find(call, request.model)
        _require_one("file", bool(request.file), request.HasField("pixels"))
        try:
            explanation = self._service.explain(
                call, served, request.file or _only_image(request.pixels)
            )
            reply = wire.explanation_message(explanation, self._share_pictures)
        except UnreadableImageError as error:
            reply = pb.ExplainResponse(
                prediction=wire.prediction_message(Prediction.unreadable(error))
            )
        reply.model, reply.model_version = served.model.name, served.model.version
        return reply.SerializeToString()

    def _list_models(self, call: Call, data: bytes) -> bytes:
        models = [
            pb.ModelInfo(
                name=name,
                version=model.version,
                labels=model.labels,
                height=model.framing.height,
                width=model.framing.width,
                channels=3 if model.framing.colour else 1,
                is_default=name == self._service.default_model,
                card=model.card.to_json(),
            )
            for name, (model, *_) in sorted(self._service.models.items())
        ]
        return pb.ListModelsResponse(models=models).SerializeToString()


def _require_one(field: str, has_files: bool, has_pixels: bool) -> None:
    if has_files == has_pixels:
        problem = "has both kinds of image" if has_files else "is empty: it has no images"
        raise InvalidInputError(f"the request {problem}; set either {field} or pixels")


def _only_image(pixels: pb.Pixels) -> Pixels:
    images = wire.pixels_array(pixels)
    if len(images) != 1:
        raise InvalidInputError(f"pixels holds {len(images)} images; Explain takes one")
    image: Pixels = images[0]
    return image
