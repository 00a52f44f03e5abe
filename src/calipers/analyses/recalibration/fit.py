"""Fit a repair, and show what it does to rows that it has not seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from calipers import metrics
from calipers.analyses.findings.diagnosis import findings
from calipers.analyses.recalibration import methods
from calipers.analyses.recalibration.fix import Basis, Method, Recalibration, centre_and_spread
from calipers.analyses.score import in_reading_order, recorded
from calipers.data import arrays
from calipers.data.dataset import Dataset, NanPolicy, gather
from calipers.data.predictions import Normal, Prediction
from calipers.errors import InputError, counted, warn
from calipers.inference.design import Settings
from calipers.inference.estimates import estimates
from calipers.inference.scopes import layout_of
from calipers.metrics.record import Metric
from calipers.results.rows import Scores
from calipers.typing import ArrayLike, Ints

_FOLDS = 10


def recalibrate(
    targets: ArrayLike,
    predictions: ArrayLike | Prediction,
    *,
    method: Method = "scale",
    level: float = 0.95,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    sample_weight: ArrayLike = None,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Recalibration:
    """Fit a repair for one model's error bars, on rows that the model was not trained on.

    The arguments not listed here are those of `score`.

    Args:
        method: "scale" puts one factor on the std. "affine" makes the variance a·v + b. "conformal"
            gives intervals that hold at `level` whatever the shape of the errors, and works for any
            kind of prediction.
        level: The level of conformal intervals, and the one at which every fix is checked.
        by: A group for each row. Each group gets its own fix.
    """
    settings = Settings.of(confidence_level, n_resamples, rng)
    data = gather(
        targets,
        predictions,
        by=by,
        cluster=cluster,
        sample_weight=sample_weight,
        nan_policy=nan_policy,
    )
    return recalibrate_dataset(data, method, level, settings)


def recalibrate_dataset(
    data: Dataset, method: Method, level: float, settings: Settings
) -> Recalibration:
    if len(data.models) > 1:
        raise InputError(f"a fix is for one model, and there are {len(data.models)}.")
    (prediction,) = data.models.values()
    level = arrays.as_level(level, "level")
    fix = _fit(data, method, level, _basis(prediction, method, level, data.weights is not None))
    notes = list(data.notes)
    for group, numbers in fix.parameters.items():
        if math.isinf(numbers.get("radius", 0)):
            where = "" if group is None else f' of group "{group}"'
            notes.append(
                f"The interval{where} is unbounded. At level {level:g} it needs at least "
                f"{counted(methods.rows_needed(level), 'row')}, and a spread above 0 in nearly all."
            )
            warn(notes[-1])
    if method != "conformal" and not isinstance(prediction, Normal):
        notes.append("The repaired prediction is a normal, with the ensemble's mean.")
    try:
        scores = _before_and_after(data, fix, settings)
    except InputError:
        scores = None
        notes.append("There are too few rows or clusters to check the fix on rows it has not seen.")
    return replace(fix, notes=tuple(notes), scores=scores)


def _basis(prediction: Prediction, method: str, level: float, weighted: bool) -> Basis:
    if method not in ("scale", "affine", "conformal"):
        raise InputError(f'method is "scale", "affine" or "conformal", not {method!r}.')
    if method == "conformal" and weighted:
        raise InputError("conformal intervals take no sample weights: their guarantee counts rows.")
    if prediction._offers("std"):
        return "std"
    if method != "conformal":
        raise InputError(
            f'the method "{method}" needs a standard deviation, which {prediction.kind} does not '
            'give. Use the method "conformal", which needs none.'
        )
    return level if prediction._offers("interval", level) else prediction._usual_level


def _fit(data: Dataset, method: Method, level: float, basis: Basis) -> Recalibration:
    (prediction,) = data.models.values()
    centre, spread = centre_and_spread(prediction, basis)
    errors = centre - data.targets

    def numbers(at: Ints | slice) -> methods.Numbers:
        if method == "conformal":
            return methods.conformal(errors[at], spread[at], level)
        weights = None if data.weights is None else data.weights[at]
        return (methods.scale if method == "scale" else methods.affine)(
            errors[at], spread[at], weights
        )

    members = {None: slice(None)} if data.groups is None else data.groups.rows_by_name()
    parameters = {name: numbers(at) for name, at in members.items()}
    return Recalibration(method, level, basis, parameters, len(data))


def _folds(data: Dataset, rng: np.random.Generator) -> Ints:
    """Each row's fold. A cluster stays whole, and each group is spread over the folds."""
    unit = np.arange(len(data)) if data.clusters is None else data.clusters.codes
    group = np.zeros(unit.max() + 1)
    group[unit] = 0 if data.groups is None else data.groups.codes
    if len(group) < 2:
        raise InputError("one row or cluster cannot be split.")
    return np.argsort(group + rng.random(len(group))).argsort()[unit] % _FOLDS


def _before_and_after(data: Dataset, fix: Recalibration, settings: Settings) -> Scores:
    (before,) = data.models.values()
    folds, after = _folds(data, settings.generator(4)), fix.apply(before, by=data.groups)
    after._given = {name: np.empty_like(values) for name, values in after._given.items()}
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold)
        without = _fit(data[np.flatnonzero(folds != fold)], fix.method, fix.level, fix.basis)
        groups = None if data.groups is None else data.groups[held_out]
        for name, values in without.apply(before[held_out], by=groups)._given.items():
            after._given[name][held_out] = values

    both = replace(data, models={"before": before, "after": after})
    at_level: list[Metric] = [metrics.coverage, metrics.interval_width, metrics.interval_score]
    wanted = [metric.bind(level=fix.level) for metric in at_level]
    wanted += [metrics.nll, metrics.crps, metrics.ece]
    plan = [
        (metric, [name for name, model in both.models.items() if metric.applies_to(model)])
        for metric in wanted
        if metric.applies_to(after)
    ]
    found = estimates(layout_of(both, both.rows(), settings), plan, settings)
    scores = in_reading_order((s for estimate in found for s in estimate.scores), both.models)
    remaining = findings(both, {"after": both.rows()["after"]})
    return Scores(scores, remaining, data.notes, recorded(both, settings))
