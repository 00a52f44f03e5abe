"""Whether curves rise or fall."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from calipers.typing import Floats


class Trend(NamedTuple):
    """The ends of a line through the rounds, and the p-value of its slope."""

    first: float
    last: float
    p_value: float


def trend(values: Floats) -> Trend:
    """A t-test of the runs' least-squares slopes, from values as (runs, rounds).

    With under three runs, the scatter of the rounds about the line has to serve. That takes the
    rounds as independent.
    """
    runs, rounds = values.shape
    if not runs or rounds < (2 if runs > 2 else 5):
        return Trend(0, 0, 1)
    x = np.linspace(-0.5, 0.5, rounds)
    slopes = values @ x / (x @ x)
    mean = values.mean(axis=0)
    if runs > 2:
        error = slopes.std(ddof=1) / runs**0.5
        freedom = runs - 1
    else:
        residuals = mean - mean.mean() - slopes.mean() * x
        freedom = rounds - 2
        error = np.sqrt(residuals @ residuals / freedom / (x @ x))
    p_value = 2 * stdtr(freedom, -abs(slopes.mean()) / error) if error > 0 or runs > 7 else 1
    return Trend(mean.mean() - slopes.mean() / 2, mean.mean() + slopes.mean() / 2, float(p_value))


def trend_of_estimates(values: Floats, errors: Floats) -> Trend:
    """A least-squares line through independent estimates at even steps, tested by their errors."""
    x = np.linspace(-0.5, 0.5, len(values))
    slope = values @ x / (x @ x)
    error = np.linalg.norm(errors * x) / (x @ x)
    return Trend(
        values.mean() - slope / 2, values.mean() + slope / 2, float(2 * ndtr(-abs(slope) / error))
    )
