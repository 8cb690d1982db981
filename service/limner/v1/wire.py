"""Converts between limner's values and the messages of `limner.v1`, for servers and clients."""

import math
from typing import cast

import numpy as np

from limner.arrays import Floats, Pixels
from limner.errors import InvalidInputError, UnreadableImageError
from limner.images.pixels import check_shape
from limner.results.explanation import Explanation, PrototypeMatch
from limner.results.prediction import OUTCOMES, ClassProbability, Prediction
from limner.v1 import classifier_pb2 as pb


def pixels_message(images: Pixels) -> pb.Pixels:
    """From [N, H, W] or [N, H, W, C]."""
    _, height, width, channels = (*images.shape, 1)[:4]
    return pb.Pixels(data=images.tobytes(), height=height, width=width, channels=channels)


def pixels_array(message: pb.Pixels) -> Pixels:
    """Gives a uint8 `pixel_batch`, or says what is wrong with the message."""
    data, height, width = message.data, message.height, message.width
    channels = message.channels or 1
    if height < 1 or width < 1 or not 1 <= channels <= 4:
        raise InvalidInputError(
            f"pixels has height {height}, width {width} and channels {channels}; an image needs "
            "at least 1 pixel, and from 1 to 4 channels"
        )
    check_shape(height, width)
    shape = (height, width) if channels == 1 else (height, width, channels)
    if not data or len(data) % math.prod(shape):
        raise InvalidInputError(
            f"pixels.data has {len(data)} bytes, which is not a whole number of "
            f"{height} x {width} x {channels} images ({math.prod(shape)} bytes each)"
        )
    return np.frombuffer(data, np.uint8).reshape(-1, *shape)


def prediction_message(prediction: Prediction) -> pb.Prediction:
    return pb.Prediction(
        outcome=cast(pb.Outcome, prediction.outcome.code),
        label=prediction.label,
        best_guess=prediction.best_guess,
        confidence=prediction.confidence,
        prototype=prediction.prototype,
        top=[pb.ClassProbability(label=label, probability=p) for label, p in prediction.top],
        error=prediction.error,
        strangeness=prediction.strangeness,
        sign=prediction.sign,
        model_version=prediction.model_version,
    )


def prediction_from(message: pb.Prediction, has_top: bool = True) -> Prediction:
    top = [ClassProbability(c.label, c.probability) for c in message.top] if has_top else ()
    return Prediction(
        OUTCOMES[message.outcome],
        message.label,
        message.best_guess,
        message.confidence,
        message.prototype,
        tuple(top),
        message.error,
        message.strangeness,
        message.sign,
        message.model_version,
    )


def predictions_from(reply: pb.ClassifyResponse) -> list[Prediction]:
    # Looking into each prediction's `top` is slow, and the first readable one speaks for all.
    has_top = next((bool(each.top) for each in reply.predictions if not each.error), False)
    return [prediction_from(message, has_top) for message in reply.predictions]


def explanation_message(explanation: Explanation, share_pictures: bool) -> pb.ExplainResponse:
    def match(of: PrototypeMatch) -> pb.PrototypeMatch:
        picture = (
            pixels_message(of.picture[None]) if share_pictures and of.picture is not None else None
        )
        return pb.PrototypeMatch(
            index=of.prototype, label=of.label, kernel=of.kernel, vote=of.vote, picture=picture
        )

    def tensor(values: Floats) -> pb.Tensor:
        return pb.Tensor(shape=values.shape, values=values.ravel().tolist())

    return pb.ExplainResponse(
        prediction=prediction_message(explanation.prediction),
        runner_up=explanation.runner_up,
        margin=explanation.margin,
        framed=pixels_message(explanation.framed[None]),
        detectors=explanation.detectors,
        maps=tensor(explanation.maps),
        features=tensor(explanation.features),
        evidence=tensor(explanation.evidence),
        reasons=[pb.NamedFeature(**reason._asdict()) for reason in explanation.reasons()],
        look_alikes=map(match, explanation.look_alikes),
        deciders=map(match, explanation.deciders),
    )


def explanation_from(message: pb.ExplainResponse) -> Explanation:
    def match(of: pb.PrototypeMatch) -> PrototypeMatch:
        picture = pixels_array(of.picture)[0] if of.HasField("picture") else None
        return PrototypeMatch(of.index, of.label, of.kernel, of.vote, picture)

    def array(tensor: pb.Tensor) -> Floats:
        return np.array(tensor.values, np.float32).reshape(tensor.shape)

    if message.prediction.outcome == pb.OUTCOME_UNREADABLE:
        raise UnreadableImageError(message.prediction.error)
    return Explanation(
        prediction=prediction_from(message.prediction),
        runner_up=message.runner_up,
        margin=message.margin,
        framed=pixels_array(message.framed)[0],
        detectors=tuple(message.detectors),
        maps=array(message.maps),
        features=array(message.features),
        evidence=array(message.evidence),
        look_alikes=tuple(map(match, message.look_alikes)),
        deciders=tuple(map(match, message.deciders)),
    )
