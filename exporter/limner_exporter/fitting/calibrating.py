"""Confidence, strangeness and their thresholds, from held-out images."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limner.arrays import Doubles, Floats, Indices
from limner.model.card import Thresholds
from limner_exporter.head.confidence import fit_sharpness
from limner_exporter.head.deciding import Calibration, Decided
from limner_exporter.head.scoring import Readings
from limner_exporter.head.signs import Sign

_RARE = 0.99  # the quantile of held-out images at which a sign is scaled to 1
_UNFAMILIAR_SHARE = 0.015  # of held-out images
_WARY_SHARE = 0.04  # new pictures are declined more often, and nine in ten should be answered
_WARY_LEEWAY = 1.4  # for the other signs, which leaves more of that share to the telling one
_UNSURE_SHARE = 0.02
_UNSURE_RANGE = (0.5, 0.7)  # under 0.5 an answer is more likely wrong than right
_BERTH = 20  # few images say little about the tail, so n of them get 1 + this / n times the room
_LEAST_SPREAD = 0.05  # of a sign's usual value
_LEAST_BORDER_SPREAD = 24  # grey levels: training borders can be exactly black, real ones are not
_BLANK_CONTRAST = 4
_BLANK_WEIGHT = 1000


class Rule(NamedTuple):
    calibration: Calibration
    thresholds: Thresholds

    def decided(self, readings: Readings) -> Decided:
        return self.calibration.decided(readings, self.thresholds)


class Calibrator(NamedTuple):
    signs: Sequence[Sign]
    least_contrast: float  # of any training image

    def calibrate(self, held_out: Readings, truth: Indices) -> Rule:
        """Declines the few held-out images that are strangest, or least sure."""
        usual, rare = np.quantile(held_out.signs, [0.5, _RARE], axis=0)
        is_border = self._are(Sign.BRIGHT_BORDER, Sign.DARK_BORDER)
        least = np.where(is_border, _LEAST_BORDER_SPREAD, _LEAST_SPREAD * np.abs(usual) + 1e-6)
        sharpness = fit_sharpness(held_out.logits, truth)[0]
        calibration = self._calibration(sharpness, usual, 1 / np.maximum(rare - usual, least))
        confidence, strangeness, _ = calibration.decided(held_out)
        limit = np.quantile(strangeness, 1 - _UNFAMILIAR_SHARE).clip(min=1) * _berth(len(truth))
        min_confidence = np.quantile(confidence, _UNSURE_SHARE).clip(*_UNSURE_RANGE)
        thresholds = Thresholds(round(float(min_confidence), 4), round(float(limit), 4))
        return Rule(calibration, thresholds)

    def wary(self, rule: Rule, held_out: Readings) -> Rule:
        """Also declines those that fit their class least, up to _WARY_SHARE in all.

        A class that the model has never seen shows in this sign far more than in any other.
        """
        calibration, place = rule.calibration, self.signs.index(Sign.NO_CLASS)
        limit = round(rule.thresholds.max_strangeness * _WARY_LEEWAY, 4)
        thresholds = replace(rule.thresholds, max_strangeness=limit)
        misfits = held_out.signs[:, place] - calibration.usual[place]
        answered = np.sort(misfits[calibration.decided(held_out, thresholds).is_answered])
        if len(answered) <= (kept := math.ceil((1 - _WARY_SHARE) * len(misfits))):
            return rule
        cut = max(answered[kept - 1], _LEAST_SPREAD) * _berth(len(misfits))
        weights = calibration.weights.copy()
        weights[place] = max(weights[place] * _WARY_LEEWAY, limit / cut)
        return Rule(calibration._replace(weights=weights), thresholds)

    def guess(self, logits: Floats) -> Rule:
        """With no image to hold out: a cautious confidence, and only a blank is unfamiliar."""
        lead = np.median(logits.max(axis=1) - np.median(logits, axis=1)) + 1e-6
        sharpness, nothing = (2 + 2 * np.log(logits.shape[1])) / lead, np.zeros(len(self.signs))
        thresholds = Thresholds(min_confidence=0, max_strangeness=1)
        return Rule(self._calibration(sharpness, nothing, nothing), thresholds)

    def _calibration(self, sharpness: float, usual: Doubles, weights: Doubles) -> Calibration:
        """Blankness is a switch, set under the flattest training image: a class may be "empty"."""
        is_blank = self._are(Sign.BLANK)
        usual = np.where(is_blank, -min(_BLANK_CONTRAST + 1, self.least_contrast), usual)
        weights = np.where(is_blank, _BLANK_WEIGHT, weights)
        return Calibration(float(sharpness), usual.astype(np.float32), weights.astype(np.float32))

    def _are(self, *kinds: Sign) -> list[bool]:
        return [sign in kinds for sign in self.signs]


def _berth(images: int) -> float:
    return 1 + _BERTH / images
