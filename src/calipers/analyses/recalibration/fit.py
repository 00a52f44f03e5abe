"""Fit a repair, and show what it does to rows that it has not seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from calipers import metrics
from calipers.analyses.assessment import assess
from calipers.analyses.preparation import prepared, refuse_bounds
from calipers.analyses.recalibration import methods
from calipers.analyses.recalibration.fix import Basis, Method, Recalibration, centre_and_spread
from calipers.analyses.score import scores_of
from calipers.data import arrays
from calipers.data.dataset import Dataset
from calipers.data.gathering import NanPolicy, gather
from calipers.data.notes import Note
from calipers.data.predictions import Normal, Prediction
from calipers.data.predictions.base import with_columns
from calipers.errors import InputError, listed, warn
from calipers.inference.design import Design, Settings
from calipers.inference.layout import Layout
from calipers.metrics.record import Metric
from calipers.results.scores import Scores
from calipers.results.wording import worded
from calipers.typing import ArrayLike, Ints

_FOLDS = 10


def recalibrate(
    targets: ArrayLike | Dataset,
    predictions: ArrayLike | Prediction = None,
    *,
    method: Method = "scale",
    level: float = 0.95,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    id: ArrayLike = None,
    run: ArrayLike = None,
    time: ArrayLike = None,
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

    Returns:
        A `Recalibration`, to be applied to new predictions.

    Examples:
        >>> fix = cp.recalibrate([2, -2] * 10, cp.Normal([0] * 20, std=[1] * 20))
        >>> fix.apply(cp.Normal([5], std=[3])).std
        array([6.])
    """
    settings = Settings.of(confidence_level, n_resamples, rng)
    data = gather(
        targets,
        predictions,
        by=by,
        cluster=cluster,
        id=id,
        run=run,
        time=time,
        sample_weight=sample_weight,
        nan_policy=nan_policy,
    )
    return recalibrate_dataset(data, method, level, settings)


def recalibrate_dataset(
    data: Dataset, method: Method, level: float, settings: Settings
) -> Recalibration:
    if len(data.models) > 1:
        raise InputError(
            f"a fix is for one model, and there are {len(data.models)}: {listed(data.models)}. "
            "Give the file or the columns of one, or keep its rows with --where."
        )
    refuse_bounds(data, "a fix")
    data, layout = prepared(data, settings)
    (prediction,) = data.models.values()
    level = arrays.as_level(level, "level")
    fix = _fit(data, method, level, _basis(prediction, method, level, data.weights is not None))
    notes = list(data.notes)
    for group, numbers in fix.parameters.items():
        if math.isinf(numbers.get("radius", 0)):
            where = "" if group is None else f' of group "{group}"'
            needed = methods.rows_needed(level)
            notes.append(Note("unbounded", where=where, level=level, needed=needed))
            warn(worded(notes[-1]))
    if method != "conformal" and not isinstance(prediction, Normal):
        notes.append(Note("becomes_normal"))
    try:
        scores = _before_and_after(data, layout.design, fix, settings)
    except InputError:
        scores = None
        notes.append(Note("unchecked"))
    return replace(fix, notes=tuple(map(worded, notes)), scores=scores)


def _basis(prediction: Prediction, method: str, level: float, weighted: bool) -> Basis:
    if method not in ("scale", "affine", "conformal"):
        raise InputError(f'method is "scale", "affine" or "conformal", not {method!r}.')
    if method == "conformal" and weighted:
        raise InputError("conformal intervals take no sample weights: their guarantee counts rows.")
    if prediction.offers("std"):
        return "std"
    if method != "conformal":
        raise InputError(
            f'the method "{method}" needs a standard deviation, which {prediction.kind} does not '
            'give. Use the method "conformal", which needs none.'
        )
    return level if prediction.offers("interval", level) else prediction.usual_level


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

    members = data.roles["by"].rows_by_name() if "by" in data.roles else {None: slice(None)}
    parameters = {name: numbers(at) for name, at in members.items()}
    return Recalibration(method, level, basis, parameters, len(data))


def _folds(data: Dataset, design: Design, rng: np.random.Generator) -> Ints:
    """Each row's fold. Rows that vary together stay together, and groups span the folds."""
    unit = np.arange(len(data)) if design.unit is None else design.unit
    if not design.exchangeable:
        of_unit, ways = design.resampling(rng)
        unit = np.unravel_index(of_unit[unit], ways)[0]
    group = np.zeros(unit.max() + 1)
    group[unit] = data.roles["by"].codes if "by" in data.roles else 0
    if len(group) < 2:
        raise InputError("one row or cluster cannot be split.")
    return np.argsort(group + rng.random(len(group))).argsort()[unit] % _FOLDS


def _cross_fitted(data: Dataset, folds: Ints, fix: Recalibration) -> Prediction:
    """Each row repaired by a fix that was fitted without its fold."""
    (before,), groups = data.models.values(), data.roles.get("by")
    repaired = fix.apply(before, by=groups)
    columns = {name: np.empty_like(values) for name, values in repaired.columns.items()}
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold)
        without = _fit(data.take(np.flatnonzero(folds != fold)), fix.method, fix.level, fix.basis)
        own = without.apply(before[held_out], by=groups and groups[held_out])
        for name, values in own.columns.items():
            columns[name][held_out] = values
    return with_columns(repaired, columns)


def _before_and_after(
    data: Dataset, design: Design, fix: Recalibration, settings: Settings
) -> Scores:
    (before,) = data.models.values()
    after = _cross_fitted(data, _folds(data, design, settings.generator("folds")), fix)
    both = replace(data, models={"before": before, "after": after})
    at_level: list[Metric] = [metrics.coverage, metrics.interval_width, metrics.interval_score]
    wanted = [metric.bind(level=fix.level) for metric in at_level]
    wanted += [metrics.nll, metrics.crps, metrics.ece]
    plan = [
        (metric, [name for name, model in both.models.items() if metric.applies_to(model)])
        for metric in wanted
        if metric.applies_to(after)
    ]
    layout = Layout.of(both, settings)
    scores = scores_of(both, layout, plan, assess(layout, plan, settings, True), settings)
    return replace(scores, findings=tuple(f for f in scores.findings if f.model != "before"))
