"""Findings about noisy and censored measurements."""

from dataclasses import replace

import numpy as np

from calipers.analyses.findings.case import LEAST_FACTOR, Case
from calipers.analyses.findings.misses import Misses
from calipers.data.dataset import Dataset
from calipers.data.predictions import Interval, unchecked, z_of
from calipers.metrics import accuracy, ceiling
from calipers.metrics.rows import Rows
from calipers.results.rows import Finding

_TRIES = 200


def completed(data: Dataset) -> Dataset | None:
    """One model's rows, with each censored target drawn from its prediction, within its range.

    If the model is right, these are like the true values. The exact rows alone are not, as they
    were chosen by their value. None if the prediction cannot be drawn from.
    """
    (prediction,) = data.models.values()
    observations = data.observations
    if observations.censored is None:
        return data
    if not prediction.offers("distribution"):
        return None
    values = observations.values.copy()
    rng = np.random.default_rng(0)
    left = np.flatnonzero(observations.censored)
    for _ in range(_TRIES):
        if len(left):
            draws = prediction[left].draw(rng)
            fits = observations.take(left).allows(draws)
            values[left[fits]] = draws[fits]
            left = left[~fits]
    return replace(data, observations=observations._replace(values=values, censored=None))


def at_noise_ceiling(case: Case) -> Finding | None:
    if case.rows.observations.std is None or not case.has_enough_rows:
        return None
    low, _, high = ceiling.rmse(case.rows, 0.95)
    rmse = accuracy.rmse.value(case.rows)
    if rmse > high:
        return None
    advice = "These measurements cannot show a better model. Only less noisy ones can."
    if rmse < ceiling.rmse(case.rows, 0.999)[0]:
        advice = "No model can beat that: either the noise is overstated, or the targets leaked."
    message = (
        f"its RMSE is {rmse:.3g}, and the measurements' noise alone would give a perfect model "
        f"{low:.3g} to {high:.3g}. {advice}"
    )
    return case.finding("at_noise_ceiling", message, rmse=rmse, ceiling_low=low, ceiling_high=high)


def noise_explains_misses(case: Case) -> Finding | None:
    """The bars are too narrow for the measurements, but right for the true values."""
    rows = case.rows
    level = case.actual.level
    if rows.observations.std is None or not case.misses.too_narrow(LEAST_FACTOR):
        return None
    lower, upper = rows.interval(level)
    variances = rows.observations.std**2
    if rows.observations.freedom is not None:  # A row's own few replicates say too little.
        variances = np.full(len(rows), variances.mean())
    middle = (lower + upper) / 2
    half = np.hypot((upper - lower) / 2, z_of(level) * variances**0.5)
    widened = unchecked(Interval, lower=middle - half, upper=middle + half)
    widened.level = level
    misses = Misses.of(Rows(rows.observations, widened), level, case.offset, case.evidence)
    if misses.too_narrow(LEAST_FACTOR):
        return None
    case.bars_are_explained = True
    message = (
        f"{case.actual.statement} With the measurements' noise added they hold "
        f"{misses.share:.0%}, so the noise explains the misses. The error bars may be right for "
        "the true values. To predict a measurement, add the variance of the noise."
    )
    values = {"coverage": case.actual.share, "coverage_with_noise": misses.share}
    return case.finding("noise_explains_misses", message, (), level=level, **values)
