"""Triton's statistics of a model, from the server's own metrics.

Only the supervisor has every worker's counts, and a client may reach another worker each time.
"""

import re
from collections import defaultdict
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from limner.server.errors import UnavailableError
from limner.server.settings import Settings

_CLASSIFYING = re.compile("classify|infer|explain", re.IGNORECASE)  # among the methods' names
_NEEDED = re.compile(r"^limner_(?:requests_total|\w+_sum|\w+_count)\{.*", re.MULTILINE)

Totals = dict[tuple[str, str], float]  # by model, and by metric or "success" or "fail"


def read_totals(settings: Settings) -> Totals:
    totals: Totals = defaultdict(float)
    for family in text_string_to_metric_families("\n".join(_NEEDED.findall(_metrics(settings)))):
        for name, labels, value, *_ in family.samples:
            if "code" in labels and _CLASSIFYING.search(labels["method"]):
                name = "success" if labels["code"] == "OK" else "fail"
            totals[labels.get("model", ""), name.removeprefix("limner_")] += value
    return totals


def statistics(totals: Totals, model: str) -> dict[str, Any]:
    def count(name: str) -> int:
        return round(totals[model, name])

    def duration(counted: str, timed: str) -> dict[str, int]:
        return {"count": count(counted), "ns": round(1e9 * totals[model, f"{timed}_seconds_sum"])}

    untimed = {"count": count("batch_size_count"), "ns": 0}  # clients insist on equal counts
    return {
        "last_inference": 0,
        "inference_count": count("batch_size_sum"),
        "execution_count": count("batch_size_count"),
        "inference_stats": {
            "success": duration("success", "request_duration"),
            "fail": {"count": count("fail"), "ns": 0},
            "queue": duration("queue_duration_seconds_count", "queue_duration"),
            "compute_infer": duration("batch_size_count", "inference_duration"),
            **dict.fromkeys(["compute_input", "compute_output"], untimed),
            **{name: {"count": 0, "ns": 0} for name in ("cache_hit", "cache_miss")},
        },
    }


def _metrics(settings: Settings) -> str:
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    try:
        with closing(HTTPConnection(host, settings.metrics_port, timeout=10)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
    except (OSError, HTTPException) as error:
        raise UnavailableError(f"cannot read the server's metrics: {error}") from None
