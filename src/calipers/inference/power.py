"""What a study can find, and how large one would have to be to find less.

A t-test finds a true difference of (t₁₋α/₂ + t₀.₈) standard errors four times in five. α is that of
one pair, so it allows for their number. The variance is split by what would shrink it, and each
part falls in proportion to the units that are added. It is a guide: the variance is an estimate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from calipers.inference.design import Design
from calipers.inference.spread import Spread
from calipers.typing import Floats

POWER = 0.8
# No study is asked to grow by more than this factor.
MOST_GROWTH = 1e4


class Needed(NamedTuple):
    """The units and the runs that would do. NaN where more of that alone never will."""

    units: Floats
    runs: Floats
    # If neither will: the factor by which both must grow.
    both: Floats


def detectable(error: Any, freedom: Any, significance: Any) -> Any:
    return (stdtrit(freedom, 1 - significance / 2) + stdtrit(freedom, POWER)) * error


@np.errstate(all="ignore")
def needed(
    spread: Spread, size: Floats, significance: Any, design: Design, runs: Any, varies: Any
) -> Needed:
    """The sample sizes that would find a true difference of this `size`.

    `runs` is NaN where nothing was retrained.
    """
    units = design.counts
    total = spread.standard_error**2
    of_runs = spread.of_runs
    # Runs also average away the part of the rows' variance in which they differ.
    of_units = total - of_runs
    shared = np.minimum(spread.of_runs_on_rows, total - of_runs)
    freedom = np.where(of_runs > 0, design.balance.degrees_of_freedom, spread.degrees_of_freedom)

    def finds(more_units: Any, more_runs: Any) -> Any:
        rows = (of_units - shared + shared / more_runs) / more_units
        reach = detectable(np.sqrt(rows), (freedom + 1) * more_units - 1, significance) ** 2
        retraining = detectable(np.sqrt(of_runs / more_runs), runs * more_runs - 1, significance)
        return reach + np.where(of_runs > 0, retraining**2, 0) < size**2

    def count(now: Any, factor: Floats) -> Any:
        return np.maximum(np.ceil(now * factor - 1e-9), now + 1)

    by_units = count(units, _least(lambda factor: finds(factor, 1), size))
    by_units = np.maximum(by_units, design.fewest_sure(significance, varies))
    if np.isnan(runs).all():
        return Needed(by_units, np.nan * size, np.nan * size)
    by_runs = count(runs, _least(lambda factor: finds(1, factor), size))
    return Needed(by_units, by_runs, _least(lambda factor: finds(factor, factor), size))


def _least(is_enough: Callable[[Any], Any], like: Floats) -> Floats:
    """The least factor that is enough, by bisection of its logarithm. NaN if there is none."""
    low = np.zeros(like.shape)
    high = np.full(like.shape, np.log(MOST_GROWTH))
    for _ in range(14):
        is_reached = is_enough(np.exp(middle := (low + high) / 2))
        low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
    return np.where(is_enough(MOST_GROWTH), np.exp(high), np.nan)
