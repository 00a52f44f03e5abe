"""From what a user writes in `metrics=` to the metrics that each model gets."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from calipers.data.dataset import Dataset
from calipers.data.predictions import Prediction
from calipers.data.usage import warn_unused
from calipers.errors import InputError, listed, suggestion
from calipers.metrics import accuracy, calibration, forecasting, ranking, uncertainty, vectors
from calipers.metrics.functions import custom
from calipers.metrics.kinds import RowMetric
from calipers.metrics.record import CATALOGUE, Metric, spelled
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


def plan(metrics: Metrics, data: Dataset) -> Plan:
    """Metrics named by the user go to every model. Otherwise each gets those it supports."""
    weighted = data.weights is not None
    has_scale = data.observations.scale is not None
    if is_open(metrics):
        chosen: dict[str, tuple[Metric, list[str]]] = {}
        for name, prediction in data.models.items():
            for metric in _offered(prediction, data, everything=metrics is not None):
                if (metric.weighted or not weighted) and (has_scale or not metric.scaled):
                    chosen.setdefault(metric.key, (metric, []))[1].append(name)
        return list(chosen.values())

    asked: list[Metric] = []
    for item in items(metrics):
        asked += [m for m in _resolved(item, data) if not any(map(m.is_same_as, asked))]
    if not asked:
        raise InputError("metrics is empty. Leave it out to get the usual ones.")
    if has_scale and not any(metric.scaled for metric in asked):
        warn_unused(
            "history" if "history" in data.origin.flags else "scale",
            "only mase, msis and rmsse take a scale",
        )
    for metric in asked:
        metric.check_scale(data.observations)
        for name, prediction in data.models.items():
            metric.check(prediction, f'model "{name}"', weighted=weighted)
    return [(metric, list(data.models)) for metric in _with_own_keys(asked)]


def logged(metrics: Metrics, data: Dataset) -> list[Metric]:
    """For scores that were already computed: their means, under the names of their columns."""
    directions = data.directions
    names = list(directions) if is_open(metrics) else list(dict.fromkeys(map(str, items(metrics))))
    if not set(names) <= directions.keys():
        raise InputError(
            f"--value names scores that were already computed: {listed(directions)}. Choose among "
            "those, or leave out the metrics."
        )
    return [
        RowMetric(
            function=lambda rows: rows.prediction.mean,
            name=name,
            label=name,
            better=directions[name],
            method="t",
            streams=True,
            sliced=True,
        )
        for name in names
    ]


def _with_own_keys(metrics: list[Metric]) -> list[Metric]:
    """A list of levels is spelled out in a key only where two metrics would share that key."""

    def spelled_out(metric: Metric) -> Metric:
        levels = metric.parameters.get("levels")
        if not levels or [other.key for other in metrics].count(metric.key) == 1:
            return metric
        return replace(metric, label="_".join([metric.key, *map(spelled, levels)]))

    named = list(map(spelled_out, metrics))
    keys = [metric.key for metric in named]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(
            f'two metrics are both called "{repeated}". '
            "Name yours with calipers.metrics.custom(function, name=...)."
        )
    return named


def is_open(metrics: Metrics) -> bool:
    """Whether the choice of metrics is left to calipers."""
    return metrics is None or (isinstance(metrics, str | list) and metrics in ("all", ["all"]))


def needs_spread(metrics: Metrics) -> bool:
    """Whether any metric that is named needs more than a point prediction."""
    return any(metric.need != "mean" for metric in _named(metrics))


def _named(metrics: Metrics) -> Iterable[Metric]:
    return () if is_open(metrics) else filter(None, map(known, items(metrics)))


def reusable(metrics: Metrics) -> Metrics:
    """The same choice, in a form that can be read twice, as an iterator cannot."""
    return metrics if is_open(metrics) else items(metrics)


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


def usual(prediction: Prediction) -> list[Metric]:
    """The metrics that a prediction gets by default, where the rows have no scale."""
    return [metric for metric in _supported(prediction, everything=False) if not metric.scaled]


def asks_for_whole_vectors(metrics: Metrics) -> bool:
    return any(metric.of_vectors for metric in _named(metrics))


def _offered(prediction: Prediction, data: Dataset, *, everything: bool) -> list[Metric]:
    """Components in unlike units lead with a metric that has no unit."""
    supported = _supported(prediction, everything=everything)
    offered = [metric for metric in supported if not metric.of_vectors]
    if data.has_unlike_units:
        return sorted(offered, key=lambda metric: metric is not accuracy.r2)
    if data.observations.vector is None:
        return offered
    if everything:
        return supported
    is_joint = prediction.columns.keys() & {"draws", "root"}
    offered += [vectors.distance] if prediction.offers("mean") else []
    return [*offered, vectors.energy_score] if is_joint else offered


def _supported(prediction: Prediction, *, everything: bool) -> list[Metric]:
    short: list[Metric] = [forecasting.mase, accuracy.rmse, accuracy.mae, accuracy.r2]
    short += [accuracy.pearson, ranking.spearman, calibration.coverage]
    short += [uncertainty.interval_width, forecasting.msis]
    if not prediction.offers("distribution"):
        short += [uncertainty.interval_score, uncertainty.wis]
    short += [uncertainty.nll, uncertainty.crps, calibration.ece, uncertainty.residual_spearman]
    candidates = dict.fromkeys([*short, *(CATALOGUE.values() if everything else [])])
    level = prediction.usual_level
    bound = (m.bind(level=level) if level and m.need == "interval" else m for m in candidates)
    return [metric for metric in bound if metric.applies_to(prediction)]


def _resolved(item: MetricLike, data: Dataset) -> list[Metric]:
    if metric := known(item):
        return [metric]
    function, keywords = (item.func, item.keywords) if isinstance(item, partial) else (item, {})
    for registered, as_metrics in REGISTERED:
        if registered is function:
            first = data.only(list(data.models)[:1])
            (prediction,) = first.models.values()
            return as_metrics(Rows(first.observations, prediction), **keywords)
    if not callable(item):
        raise InputError(f"metrics holds {listed([item])}, which is no key, metric or function.")
    return [custom(item)]
