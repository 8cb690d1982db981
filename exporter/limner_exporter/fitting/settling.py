"""Settles the rule for declining, and measures the held-out images under it."""

import math
from dataclasses import replace

import numpy as np

from limner.arrays import Floats
from limner.model.card import HeldOutRecord
from limner.results.prediction import Outcome
from limner_exporter.assessing.quality import Flags, share, summarise, threshold_for_error
from limner_exporter.fitting.calibrating import Calibrator, Rule
from limner_exporter.fitting.new_classes import weigh_wariness
from limner_exporter.fitting.validating import Validation

_DIGITS = 6  # of a promised threshold, which is rounded up


def settle(
    validation: Validation, calibrator: Calibrator, target_error: float | None
) -> tuple[Rule, HeldOutRecord]:
    readings, truth = validation.readings, validation.truth
    is_right, extras = readings.logits.argmax(axis=1) == truth, HeldOutRecord(images=len(truth))
    rule = calibrator.calibrate(readings, truth)
    if validation.rehearsals:
        is_wary, extras["new_class_answered"] = weigh_wariness(validation.rehearsals, calibrator)
        rule = calibrator.wary(rule, readings) if is_wary else rule
    if target_error:
        rule, is_met = _aimed(rule, validation, is_right, target_error)
        extras["target"] = {"error": float(target_error), "is_met": is_met}
    extras["recall"] = [share(is_right[truth == c]) for c in range(readings.logits.shape[1])]
    decided = rule.decided(readings)
    return rule, summarise(is_right, decided.is_answered, decided.confidence) | extras


def _aimed(rule: Rule, validation: Validation, is_right: Flags, error: float) -> tuple[Rule, bool]:
    """Raises min_confidence to promise `error`; failing that, until these images meet it.

    Near-copies are no further evidence, so one image stands for each group.
    """
    confidence, _, outcome = rule.decided(validation.readings)
    rows = np.unique(validation.groups, return_index=True)[1]
    rows = rows[outcome[rows] != Outcome.UNFAMILIAR.code]
    promised = threshold_for_error(is_right[rows], confidence[rows], error)
    threshold = promised or _observed_threshold(is_right[rows], confidence[rows], error)
    if threshold <= confidence[rows].min(initial=1):  # no answer had to go
        return rule, promised is not None
    least = max(rule.thresholds.min_confidence, math.ceil(threshold * 10**_DIGITS) / 10**_DIGITS)
    aimed = rule._replace(thresholds=replace(rule.thresholds, min_confidence=least))
    return aimed, promised is not None


def _observed_threshold(is_right: Flags, confidence: Floats, error: float) -> float:
    order = np.argsort(-confidence, kind="stable")
    is_enough = np.cumsum(~is_right[order]) <= error * np.arange(1, len(order) + 1)
    return float(confidence[order][is_enough].min(initial=1))
