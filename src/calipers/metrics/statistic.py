"""A metric bound to its rows: a value, and the same value under any counts of the units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from calipers.metrics.tallies import Tally
from calipers.typing import Bools, Floats


class Replicates(NamedTuple):
    """A value for each resample and, where known, each unit's influence on it, as (lanes, units).

    A resample's variance is the sum of its counts times the squared influences.
    """

    values: Floats
    influence: Floats | None = None


@dataclass
class Statistic:
    value: float
    note: str | None = None
    # From counts, as (units, lanes). Absent if there is nothing to resample.
    resample: Callable[[Floats], Replicates] | None = None
    # Values that a calibrated model would reach: (generator, rows, rows are independent) -> values.
    calibrated: Callable[[np.random.Generator, int, bool], Floats] | None = None
    # For a share: the part of the rows that it counts.
    counted: float = 1.0


@dataclass
class Sums:
    """All that a row metric keeps of its rows: its tallies, and the weight of each unit."""

    tallies: Sequence[Tally]
    weight: Floats

    def plus(self, other: "Sums") -> "Sums":
        pairs = zip(self.tallies, other.tallies, strict=True)
        return Sums([a.plus(b, other.weight) for a, b in pairs], self.weight + other.weight)

    def within(self, units: Bools) -> "Sums":
        return Sums([replace(t, sums=t.sums[:, units]) for t in self.tallies], self.weight[units])

    def matrix(self) -> Floats:
        """Every sum, as (sums, units), with the weight last."""
        return np.vstack([*(tally.sums for tally in self.tallies), self.weight])

    def read(self, totals: Any) -> list[Any]:
        """The arguments of the finishing step, from totals of the rows of `matrix`."""
        means = totals[:-1] / totals[-1]
        ends = pairwise(accumulate((len(tally.sums) for tally in self.tallies), initial=0))
        return [tally.read(means[a:b]) for tally, (a, b) in zip(self.tallies, ends, strict=True)]

    def replicates(self, finish: Callable[..., Any], matrix: Floats, counts: Floats) -> Replicates:
        """Finish each resample's totals. The influences follow from the gradient of `finish`.

        A tiny imaginary step gives that gradient exactly, with no step size to choose, because a
        finishing step is plain arithmetic.
        """
        totals = matrix @ counts
        step = 1e-20 * np.abs(matrix).max(axis=1, keepdims=True)
        step[step == 0] = 1e-20
        nudged = totals[:, None, :] + 1j * np.diagflat(step)[:, :, None]
        gradient = finish(*self.read(nudged)).imag / step
        return Replicates(finish(*self.read(totals)), gradient.T @ matrix)
