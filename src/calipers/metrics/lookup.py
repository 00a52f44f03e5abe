"""From what a user writes in `metrics=` to the metrics that each model gets."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

from calipers.data.predictions import Prediction
from calipers.errors import InputError, listed, suggestion
from calipers.metrics import accuracy, calibration, ranking, uncertainty
from calipers.metrics.functions import custom
from calipers.metrics.kinds import CATALOGUE
from calipers.metrics.record import Better, Metric
from calipers.metrics.rows import Rows

MetricLike: TypeAlias = str | Metric | Callable[..., Any]
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | None
# Each metric, with the models that it is computed for.
Plan: TypeAlias = list[tuple[Metric, list[str]]]
# The functions of calipers.regression's registry, each with how to make metrics of it.
REGISTERED: list[tuple[object, Callable[..., list[Metric]]]] = []


def by_key(key: str) -> Metric:
    """The metric of a key such as `coverage_0.90`. A bare name has the default parameters."""
    text = key.strip().lower()
    for metric in CATALOGUE.values():
        if found := metric if text == metric.name else metric.from_key(text):
            return found
    hint = suggestion(text, (metric.key for metric in CATALOGUE.values()))
    raise InputError(f'there is no metric "{key}". {hint} `calipers metrics` lists them all.')


def plan(metrics: Metrics, models: Mapping[str, Rows]) -> Plan:
    """Metrics named by the user go to every model. Otherwise each gets those it supports."""
    first = next(iter(models.values()))
    weighted = first.weights is not None
    if is_open(metrics):
        chosen: dict[str, tuple[Metric, list[str]]] = {}
        for name, rows in models.items():
            for metric in _supported(rows.prediction, everything=metrics is not None):
                if metric.weighted or not weighted:
                    chosen.setdefault(metric.key, (metric, []))[1].append(name)
        return list(chosen.values())

    asked: dict[str, Metric] = {}
    for item in items(metrics):
        for metric in _resolved(item, first):
            if asked.setdefault(metric.key, metric).function is not metric.function:
                raise InputError(
                    f'two metrics are both called "{metric.key}". '
                    "Name yours with calipers.metrics.custom(function, name=...)."
                )
            for name, rows in models.items():
                metric.check(rows.prediction, f'model "{name}"', weighted=weighted)
    if not asked:
        raise InputError("metrics is empty. Leave it out to get the usual ones.")
    return [(metric, list(models)) for metric in asked.values()]


def is_open(metrics: Metrics) -> bool:
    """Whether the choice of metrics is left to calipers."""
    return metrics is None or (isinstance(metrics, str | list) and metrics in ("all", ["all"]))


def items(metrics: Metrics) -> list[MetricLike]:
    if isinstance(metrics, str) or callable(metrics):
        return [metrics]
    return [] if metrics is None else list(metrics)


def known(item: MetricLike) -> Metric | None:
    """The metric that an item names or is, unless it is some other function."""
    if isinstance(item, str):
        return by_key(item)
    if isinstance(item, partial) and isinstance(item.func, Metric):
        return item.func.bind(**item.keywords)
    return item if isinstance(item, Metric) else None


def _supported(prediction: Prediction, *, everything: bool) -> list[Metric]:
    usual: list[Metric] = [accuracy.rmse, accuracy.mae, accuracy.r2, accuracy.pearson]
    usual += [ranking.spearman, calibration.coverage, uncertainty.interval_width]
    if not prediction._offers("distribution"):
        usual += [uncertainty.interval_score, uncertainty.wis]
    usual += [uncertainty.nll, uncertainty.crps, calibration.ece, uncertainty.residual_spearman]
    candidates = dict.fromkeys([*usual, *(CATALOGUE.values() if everything else [])])
    level = prediction._usual_level
    bound = (m.bind(level=level) if level and m.need == "interval" else m for m in candidates)
    return [metric for metric in bound if metric.applies_to(prediction)]


def _resolved(item: MetricLike, rows: Rows) -> list[Metric]:
    if metric := known(item):
        return [metric]
    function, keywords = (item.func, item.keywords) if isinstance(item, partial) else (item, {})
    for registered, as_metrics in REGISTERED:
        if registered is function:
            return as_metrics(rows, **keywords)
    if not callable(item):
        raise InputError(f"metrics holds {listed([item])}, which is no key, metric or function.")
    return [custom(item)]


def direction_of(key: str, maximize: bool) -> Better:
    """Which way is better for a key in a result. For a user's own function that is not known."""
    try:
        return by_key(key).direction(maximize)
    except InputError:
        return None
