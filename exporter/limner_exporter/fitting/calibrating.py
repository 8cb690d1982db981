"""Confidence, familiarity and their thresholds, from held-out images."""

import numpy as np
import scipy.optimize
import scipy.special

from limner.arrays import Doubles, Floats, Indices
from limner.model.card import Thresholds
from limner_exporter.fitting.axes import Principal
from limner_exporter.graph.classifier import Calibration
from limner_exporter.graph.strangeness import SIGNS, Familiar, SignScale

_FAMILIAR_AXES = 48
_UNFAMILIAR_SHARE = 0.015  # of held-out images
_UNSURE_SHARE = 0.02
_UNSURE_RANGE = (0.5, 0.7)  # under 0.5 an answer is more likely wrong than right
_MIN_BORDER_SPREAD = 24  # grey levels: training borders can be exactly black, real ones are not
_BLANK_CONTRAST = 4
_BLANK_WEIGHT = 1000


def fit_familiar(features: Floats, detectors: int) -> Familiar:
    principal = Principal.of(features, min(_FAMILIAR_AXES, len(features) // 4))
    summing = np.eye(detectors, dtype=np.float32).repeat(features.shape[1] // detectors, axis=0)
    covariance = np.cov(features @ summing, rowvar=False)
    covariance += np.eye(detectors) * (1e-3 * covariance.trace() / detectors + 1e-6)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Familiar(principal.axes, principal.variances, (summing @ whitening).astype(np.float32))


def fit_sharpness(logits: Floats, classes: Indices) -> tuple[float, Doubles]:
    """The one temperature with the least log loss, and each image's loss under it."""
    gaps = (logits - logits.max(axis=1, keepdims=True)).astype(np.float64)
    # By Laplace's rule: a few right answers must not prove that none is ever wrong.
    doubt = 1 / (len(classes) + 2)
    targets = (1 - doubt) * gaps[np.arange(len(classes)), classes] + doubt * gaps.mean(axis=1)

    def losses(log_sharpness: float) -> Doubles:
        sharpness = np.exp(log_sharpness)
        return np.asarray(np.log(np.exp(sharpness * gaps).sum(axis=1)) - sharpness * targets)

    guess = -np.log(1e-6 - gaps.mean())
    bounds, precision = (guess - 4, guess + 5), {"xatol": 1e-3}
    best = scipy.optimize.minimize_scalar(
        lambda x: losses(x).mean(), bounds=bounds, options=precision
    ).x
    return float(np.exp(best)), losses(best)


def calibrate(
    logits: Floats, signs: Floats, classes: Indices, least_contrast: int
) -> tuple[Calibration, Thresholds]:
    sharpness = fit_sharpness(logits, classes)[0]
    confidence = scipy.special.softmax(sharpness * logits, axis=1).max(axis=1)
    usual, rare = np.quantile(signs, [0.5, 0.99], axis=0)
    floors = np.where(
        ["border" in sign for sign in SIGNS], _MIN_BORDER_SPREAD, 0.05 * np.abs(usual) + 1e-6
    )
    scale = _with_blank_sign(usual, 1 / np.maximum(rare - usual, floors), least_contrast)
    # Few images say little about the tail, so they get a wider berth.
    limit = np.quantile(scale.of(signs), 1 - _UNFAMILIAR_SHARE).clip(min=1) * (
        1 + 20 / len(classes)
    )
    min_confidence = np.quantile(confidence, _UNSURE_SHARE).clip(*_UNSURE_RANGE)
    return Calibration(sharpness, scale), Thresholds(
        round(float(min_confidence), 4), round(float(limit), 4)
    )


def guess_calibration(logits: Floats, least_contrast: int) -> tuple[Calibration, Thresholds]:
    """With no image to hold out: a cautious confidence, and only a blank image is unfamiliar."""
    lead = np.median(logits.max(axis=1) - np.median(logits, axis=1)) + 1e-6
    scale = _with_blank_sign(np.zeros(len(SIGNS)), np.zeros(len(SIGNS)), least_contrast)
    sharpness = float((2 + 2 * np.log(logits.shape[1])) / lead)
    return Calibration(sharpness, scale), Thresholds(min_confidence=0, max_strangeness=1)


def _with_blank_sign(usual: Doubles, weights: Doubles, least_contrast: int) -> SignScale:
    """The last sign is a switch, set under the flattest training image: a class may be "empty"."""
    usual[-1], weights[-1] = -min(_BLANK_CONTRAST + 1, least_contrast), _BLANK_WEIGHT
    return SignScale(usual.astype(np.float32), weights.astype(np.float32))
