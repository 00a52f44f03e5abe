"""Terms from one value for each model and unit, such as a task's score or a campaign's run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calipers.data.labels import numbered, summed
from calipers.data.notes import Note
from calipers.inference.balance import ClusterSizes
from calipers.inference.design import Design
from calipers.inference.estimates import Estimates, Subset, as_mean
from calipers.inference.factors import Factor, levels_had
from calipers.inference.terms import Influences, Retraining
from calipers.inference.training import Training
from calipers.metrics.record import Metric
from calipers.typing import Floats, Ints


@np.errstate(all="ignore")
def terms_of_mean(values: Floats, runs: Floats | float = np.inf) -> tuple[Floats, Influences]:
    """The mean along the last axis, and its terms. NaN is a gap.

    A model with gaps has the mean of the units that it has. That is fair only if they are missing
    at random. `runs` caps the number of units that each mean is worth.
    """
    counts = np.count_nonzero(~np.isnan(values), axis=-1)
    size = values.shape[-1]
    means = np.nansum(values, axis=-1) / counts
    # The design corrects by n/(n − 1) for all units, and each mean needs that for those it has.
    scale = np.sqrt((1 - 1 / size) / (counts * np.maximum(counts - 1, 1)))
    terms = np.nan_to_num(values - means[..., None]) * scale[..., None]
    return means, Influences(terms, runs=np.minimum(counts, runs))


def mean_of_values(
    metric: Metric, models: list[str], values: Floats, design: Design, runs: Floats | None = None
) -> Estimates:
    """Each model's plain mean, from values as (models, units). Its test is the paired t-test.

    A model that has but one unit, or one level of a factor, is in no test.
    """
    has = ~np.isnan(values)
    notes = {}
    means, variation = terms_of_mean(values[:, None], np.inf if runs is None else runs[:, None])
    factors = [*design.crossed, Factor(design.noun, np.arange(design.size))]
    for factor in factors if design.size > 1 else ():
        for model in np.flatnonzero(levels_had(factor.codes, has) == 1).tolist():
            notes[model, 0] = [Note("one_unit", noun=factor.noun)]
    counts = has.sum(axis=1, keepdims=True)
    design = Design.together([design])
    return Estimates(
        _as_value(metric), models, [Subset()], means, counts, design, variation, notes=notes
    )


def mean_of_tasks(
    metric: Metric, models: list[str], values: Floats, weights: Floats, family: Ints, kind: Ints
) -> Estimates:
    """Each model's weighted mean over a sample of tasks, from values as (models, tasks).

    A family of tasks is one unit, whose term is its sum of weight × (value − mean): the
    cluster-robust variance. Where each kind has enough families, that mean is the kind's, as in
    stratified sampling.
    """
    family, kind = numbered(family)[0], numbered(kind)[0]
    shares = summed(weights, family)
    design = Design(
        "task", len(shares), ClusterSizes.stacked([ClusterSizes.of_units(shares, len(shares))])
    )
    means = (weights * values).sum(axis=1, keepdims=True)
    families = np.bincount(kind[numbered(kind, family)[1]])
    residuals = values - means
    if len(families) > 1 and families.min() >= design.enough:
        residuals = values - (summed(weights * values, kind) / summed(weights, kind))[:, kind]
        residuals *= np.sqrt(families / (families - 1))[kind]
    variation = Influences(summed(weights * residuals, family)[:, None])
    counts = np.full(means.shape, len(weights))
    return Estimates(_as_value(metric), models, [Subset()], means, counts, design, variation)


@np.errstate(all="ignore")
def shared_runs(
    by_run: Floats, weights: Floats, training: Training, family: Ints | None = None
) -> Retraining:
    """What seeds or folds add to a mean over tasks, from values as (..., tasks, runs).

    A seed may fix something for all tasks at once, such as a pretrained trunk. More tasks do not
    average that away.
    """
    has_run = ~np.isnan(by_run)
    each = Retraining.of(np.nan_to_num(by_run), 0.0 * has_run[..., None], 1.0 * has_run, training)
    runs = np.floor(np.median(each.runs, axis=-1)).clip(1)
    return crossed_with_tasks(np.nan_to_num(each.effects), weights, runs, family)


def crossed_with_tasks(
    effects: Floats, weights: Floats, levels: Floats, family: Ints | None = None
) -> Retraining:
    """The terms of a factor that cuts across the tasks, from its `effects` on each task's value as
    (..., tasks, levels).
    """
    of_tasks = effects.swapaxes(-1, -2)
    weights = weights[..., None, :]
    shared = (weights * of_tasks).sum(axis=-1)
    noise = weights * (of_tasks - shared[..., None])
    noise = noise if family is None else summed(noise, numbered(family)[0])
    return Retraining(
        shared, noise * np.sqrt(noise.shape[-1] / max(noise.shape[-1] - 1, 1)), levels
    )


def _as_value(metric: Metric) -> Metric:
    return replace(as_mean(metric), no_interval="")


class OverTasks(NamedTuple):
    # As (runs, points).
    values: Floats
    # How many runs they are worth.
    runs: float
    # The tasks that cannot show how they vary. If there are any, only the first run has a value.
    single: list[int]


@np.errstate(all="ignore")
def over_fixed_tasks(values: Floats, weights: Floats, factors: Iterable[Ints]) -> OverTasks:
    """One model's values, as (tasks, runs, points), become one for each run and point. Their mean
    and its variance are those of the weighted mean over the tasks.

    They are pseudo-values: the mean, plus a run's departures from its tasks' means, scaled to their
    weight in it. If every task has every run, that is each run's own mean over the tasks.

    The task with the fewest runs sets the degrees of freedom, as it may vary the most. Where some
    task lacks draws of one of the `factors`, those count in the runs' place.
    """
    has = np.asarray(~np.isnan(values).all(axis=2))
    counts = (~np.isnan(values)).sum(axis=1, keepdims=True)
    is_run = np.asarray(has.any(axis=0))
    means = np.nansum(values, axis=1, keepdims=True) / counts
    mean = np.tensordot(weights, means, 1)
    runs = int(is_run.sum())
    draws = [summed(has[:, is_run].astype(float), codes[is_run]) > 0 for codes in factors]
    ways = [has[:, is_run], *(draw for draw in draws if not draw.all())]
    if single := np.flatnonzero(np.min([way.sum(axis=1) for way in ways], axis=0) < 2).tolist():
        first = np.arange(len(is_run))[:, None] == is_run.argmax()
        return OverTasks(np.where(first, mean, np.nan), np.inf, single)
    scale = np.sqrt(runs * (runs - 1) / np.maximum(counts * (counts - 1), 1))
    # What n/(n − 1) on a task's own draws has beyond that on all.
    of_runs, *of_draws = ((1 - 1 / x.shape[1]) / (1 - 1 / x.sum(axis=1)) for x in ways)
    scale *= np.sqrt(np.max([of_runs, *of_draws], axis=0) / of_runs)[:, None, None]
    pseudo = mean + np.tensordot(weights, np.nan_to_num(values - means) * scale, 1)
    fewest = min(way.sum(axis=1).min() for way in ways)
    return OverTasks(np.where(is_run[:, None], pseudo, np.nan), float(fewest), [])
