"""Does a surrogate's coverage or bias move over the rounds?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from calipers.analyses.campaign.curves import Curves, Strategy
from calipers.analyses.findings.case import LEAST_BIAS
from calipers.metrics import accuracy, calibration
from calipers.results.document import number, percent
from calipers.results.rows import Finding

# For all strategies and both faults together.
_SIGNIFICANCE = 0.015
_LEAST_COVERAGE = 0.03


class Trend(NamedTuple):
    """The ends of a line through the rounds, and the p-value of its slope."""

    first: float
    last: float
    p_value: float


def drift(strategies: dict[str, Strategy]) -> Iterator[Finding]:
    for model, strategy in strategies.items():
        prediction, facts = strategy.data.models[model], []
        values: dict[str, float | None] = {}
        significance = _SIGNIFICANCE / 2 / len(strategies)
        if level := prediction.usual_level:
            curves = strategy.curves(calibration.coverage.bind(level=level))
            first, last, p_value = _trend(curves)
            if p_value < significance and abs(last - first) > _LEAST_COVERAGE:
                first, last = curves.complete().values.mean(axis=0)[[0, -1]].tolist()
                facts.append(
                    f"the {percent(level)} intervals hold {first:.0%} of the targets in the "
                    f"first round and {last:.0%} in the last"
                )
                values |= {"first_coverage": first, "last_coverage": last}
        if prediction.offers("mean"):
            curves = strategy.curves(accuracy.bias)
            first, last, p_value = _trend(curves)
            if p_value < significance and abs(last - first) > LEAST_BIAS * np.nanmean(
                strategy.curves(accuracy.rmse).values
            ):
                first, last = curves.complete().values.mean(axis=0)[[0, -1]].tolist()
                facts.append(f"the bias goes from {number(first, 2)} to {number(last, 2)}")
                values |= {"first_bias": first, "last_bias": last}
        if facts:
            message = (
                f"over the rounds {', and '.join(facts)}. A fix fitted in one round will not hold "
                "in later ones: check the surrogate on fresh random rows as the campaign goes on."
            )
            yield Finding(model, "drift", message, values)


def _trend(curves: Curves) -> Trend:
    """The runs' slopes are the evidence. With under three runs, the rounds' scatter has to be."""
    values = curves.complete().values
    runs, rounds = values.shape
    if not runs or rounds < (2 if runs > 2 else 5):
        return Trend(0, 0, 1)
    x = np.linspace(-0.5, 0.5, rounds)
    slopes, mean = values @ x / (x @ x), values.mean(axis=0)
    if runs > 2:
        error, freedom = slopes.std(ddof=1) / runs**0.5, runs - 1
    else:
        residuals, freedom = mean - mean.mean() - slopes.mean() * x, rounds - 2
        error = np.sqrt(residuals @ residuals / freedom / (x @ x))
    p_value = 2 * stdtr(freedom, -abs(slopes.mean()) / error) if error > 0 or runs > 7 else 1
    return Trend(mean.mean() - slopes.mean() / 2, mean.mean() + slopes.mean() / 2, float(p_value))
