"""The metrics' definitions. Each is exposed with the prefix `limner_`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

# By metric name and then label values. A histogram has a count for each bucket, then its sum.
Series = dict[tuple[str, ...], list[float]]


class Definition(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ("model",)
    bounds: tuple[float, ...] = ()


_SECONDS = (
    *(50e-6, 100e-6, 250e-6, 500e-6, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
_SIZES = tuple(2.0**power for power in range(13))
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)

METRICS = {
    "requests_total": Definition(
        "counter", "Calls, and messages of streams.", ("model", "method", "code")
    ),
    "request_duration_seconds": Definition(
        "histogram", "From a request's arrival to its reply.", bounds=_SECONDS
    ),
    "pickup_delay_seconds": Definition(
        "histogram", "From a small gRPC call reaching a worker to its being read.", (), _SECONDS
    ),
    "queue_duration_seconds": Definition("histogram", "The wait for a run.", bounds=_SECONDS),
    "inference_duration_seconds": Definition("histogram", "One run of the graph.", bounds=_SECONDS),
    "batch_size": Definition("histogram", "Images a run.", bounds=_SIZES),
    "device_batch_size": Definition("histogram", "Images a run on a device.", bounds=_SIZES),
    "queued_images": Definition("gauge", "Images accepted and not yet answered."),
    "predictions_total": Definition("counter", "Predictions.", ("model", "outcome", "label")),
    "confidence": Definition("histogram", "The confidence of predictions.", bounds=_CONFIDENCES),
    "model_info": Definition(
        "gauge", "1 for each model being served.", ("model", "version", "provider")
    ),
    "model_threshold": Definition("gauge", "The thresholds in force.", ("model", "threshold")),
    "model_loads_total": Definition(
        "counter", "Attempts to load a model file.", ("model", "result")
    ),
    "model_stale": Definition("gauge", "1 while a model's file on disk cannot be loaded."),
    "declined_pictures_total": Definition(
        "counter", "Declined pictures offered to --keep-declined.", ("model", "result")
    ),
    "workers": Definition("gauge", "Workers that are serving, and that are not.", ("state",)),
    "worker_restarts_total": Definition("counter", "Workers that died or froze.", ()),
}


def add_series(totals: Series, series: Iterable[tuple[tuple[str, ...], list[float]]]) -> None:
    for key, values in series:
        before = totals.get(key, [0.0] * len(values))
        totals[key] = [old + new for old, new in zip(before, values, strict=True)]
