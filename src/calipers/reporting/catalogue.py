"""The catalogue of metrics, made from their own records."""

import math
from typing import Any

from calipers.metrics.record import CATALOGUE, Metric
from calipers.results.document import Block, Heading, Table

_TOPICS = ["accuracy", "ranking", "selection", "uncertainty", "calibration"]
_KEYS = (
    "A number in a key is a parameter, and can be changed: coverage_0.90, recall_at_20, "
    "regret_at_50_ucb_1.00."
)


def _topic(metric: Metric) -> str:
    return metric.function.__module__.rpartition(".")[2]


def _better(metric: Metric) -> str:
    return str(metric.better or "-") if metric.ideal is None else f"near {metric.ideal:g}"


def _range(metric: Metric) -> str:
    low, high = metric.bounds
    if math.isfinite(low):
        return f"{low:g} to {high:g}" if math.isfinite(high) else f"{low:g} and up"
    return f"up to {high:g}" if math.isfinite(high) else "any"


def entries() -> list[dict[str, Any]]:
    places = {topic: at for at, topic in enumerate(_TOPICS)}
    return [
        {
            "metric": metric.key,
            "name": metric.name,
            "topic": _topic(metric),
            "better": _better(metric),
            "range": _range(metric),
            "needs": metric.need,
            "interval": "none" if metric.no_interval else metric.method,
            "weights": metric.weighted,
            "streams": metric.streams,
            "meaning": metric.summary,
            "formula": metric.formula,
            "source": metric.source,
        }
        for metric in sorted(CATALOGUE.values(), key=lambda m: places.get(_topic(m), len(places)))
    ]


def listing() -> list[Block]:
    """The list of metrics, for a terminal."""
    rows = [[entry["metric"], entry["better"], entry["meaning"]] for entry in entries()]
    return [Table(["metric", "better", "meaning"], rows), _KEYS]


def page() -> list[Block]:
    """For the manual."""
    blocks: list[Block] = [
        "y is the target, m the predicted mean, v its variance, s = √v, and n the number of rows. "
        "X and X' are independent draws from a row's predicted distribution. " + _KEYS
    ]
    for topic in dict.fromkeys(entry["topic"] for entry in entries()):
        rows = []
        for entry in (entry for entry in entries() if entry["topic"] == topic):
            lacks = [word for word in ("weights", "streams") if not entry[word]]
            facts = [
                entry[key]
                for key in ("metric", "meaning", "formula", "better", "range", "needs", "interval")
            ]
            rows.append([*facts, ", ".join(lacks), entry["source"]])
        header = [
            "key",
            "meaning",
            "formula",
            "better",
            "range",
            "needs",
            "interval",
            "refuses",
            "source",
        ]
        blocks += [Heading(topic.capitalize()), Table(header, rows)]
    return blocks
