"""A metric bound to its rows: its values, and all that inference needs to know of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from calipers.data.notes import Note
from calipers.metrics.tallies import Tally, Units
from calipers.runtime.caching import cached
from calipers.typing import Bools, Floats


class Replicates(NamedTuple):
    """A value for each slice and resample and, where it is known, its standard error."""

    values: Floats
    errors: Floats | None = None


# How often each unit is drawn, as (units, resamples).
Counts: TypeAlias = NDArray[np.uint8]
Resampler: TypeAlias = Callable[[Counts], Replicates]


class ReferenceInputs(NamedTuple):
    """What the range of an ideal model depends on, beside the predictions."""

    rng: np.random.Generator
    level: float
    # Each slice's number of independent rows, and the units if the rows are not independent.
    rows: Floats
    units: Units | None


@dataclass
class Statistic:
    """Every array has one entry for each slice first. What is None cannot be had."""

    values: Any
    notes: dict[int, Note] = field(default_factory=dict)
    # Each unit's part in the value's error, to first order: (slices, units).
    influence: Callable[[Units], Floats] | None = None
    # By how much the value is too high on average, for having few rows.
    bias: Callable[[Units], Floats] | None = None
    resampler: Callable[[Units], Resampler] | None = None
    # The low end, the mean and the high end of what an ideal model would score: (slices, 3).
    reference: Callable[[ReferenceInputs], Floats] | None = None
    # For a share: the part of the rows that it counts.
    counted: Any = 1.0
    # How much the value would change if one pick were as extreme as any row.
    unseen: Any = 0.0


def stacked(parts: Sequence[Statistic]) -> Statistic:
    """The statistics of single slices as one. A slice without a value has NaN throughout."""
    notes = {at: part.notes[0] for at, part in enumerate(parts) if part.notes}
    whole = Statistic(np.concatenate([part.values for part in parts]), notes)
    whole.counted = np.hstack([part.counted for part in parts])
    whole.unseen = np.hstack([part.unseen for part in parts])

    def filled(found: list[Any]) -> Floats:
        gap = np.nan * next(x for x in found if x is not None)
        return np.concatenate([gap if x is None else x for x in found])

    def on_each(functions: list[Any], units: Units) -> list[Any]:
        return [
            f and f(slice_units) for f, slice_units in zip(functions, units.each(), strict=True)
        ]

    def resampler(units: Units) -> Resampler:
        resamplers = on_each([part.resampler for part in parts], units)

        def resample(counts: Counts) -> Replicates:
            found = [each and each(counts) for each in resamplers]
            errors = [each and each.errors for each in found]
            has_errors = any(x is not None for x in errors)
            values = filled([each and each.values for each in found])
            return Replicates(values, filled(errors) if has_errors else None)

        return resample

    def reference(inputs: ReferenceInputs) -> Floats:
        units = inputs.units.each() if inputs.units else [None] * len(parts)
        each = (
            inputs._replace(rows=n[None], units=u) for n, u in zip(inputs.rows, units, strict=True)
        )
        return filled([p.reference and p.reference(c) for p, c in zip(parts, each, strict=True)])

    if any(part.influence for part in parts):
        whole.influence = lambda units: filled(on_each([p.influence for p in parts], units))
    if any(part.bias for part in parts):
        whole.bias = lambda units: filled(on_each([p.bias for p in parts], units))
    whole.resampler = resampler if any(part.resampler for part in parts) else None
    whole.reference = reference if any(part.reference for part in parts) else None
    return whole


def jackknife_bias(values: Floats, left_out: Floats, is_used: Bools) -> Floats:
    """The jackknife's estimate of the bias, from each slice's values without each unit.

    An undefined one counts as no change.
    """
    changes = np.where(is_used & np.isfinite(left_out), left_out - values[:, None], 0)
    count = is_used.sum(axis=1)
    return np.asarray(changes.sum(axis=1) * (count - 1) / count)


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

    def matrix(self, size: int) -> Floats:
        """Every sum, as (sums, slices, `size` units), with the weight last."""
        matrix = np.vstack([*(tally.sums for tally in self.tallies), self.weight])
        return matrix.reshape(len(matrix), -1, size)

    def read(self, totals: Any) -> list[Any]:
        """The arguments of the finishing step, from totals as (sums, ..., slices)."""
        means = totals[:-1] / totals[-1]
        ends = pairwise(accumulate((len(tally.sums) for tally in self.tallies), initial=0))
        return [tally.read(means[a:b]) for tally, (a, b) in zip(self.tallies, ends, strict=True)]


class Smooth:
    """A function of sums, whose influences, bias and resamples all follow from those sums."""

    def __init__(self, finish: Callable[..., Any], sums: Sums, size: int) -> None:
        self.finish: Callable[[Any], Any] = lambda totals: finish(*sums.read(totals))
        self.sums, self.size = sums, size
        self.each = [x.reshape(-1, size) for t in sums.tallies for x in t.sums]
        self.each.append(sums.weight.reshape(-1, size))
        self.totals = np.array([x.sum(axis=1) for x in self.each])
        size_of_sums = np.array([np.maximum(x.max(axis=1), -x.min(axis=1)) for x in self.each])
        self.step = 1e-20 * np.where(size_of_sums > 0, size_of_sums, 1)[:, None]

    @cached
    def matrix(self) -> Floats:
        return self.sums.matrix(self.size)

    def _gradient(self, totals: Floats) -> Any:
        """The gradient of the finishing step at totals given as (sums, resamples, slices).

        A tiny imaginary step gives it exactly, with no step size to choose, because a finishing
        step is plain arithmetic. Scaling all sums changes nothing, which gives the weight's part.
        """
        gradient, nudged = np.empty_like(totals), totals.astype(complex)
        for at, step in enumerate(self.step[:-1]):
            nudged[at].imag = step
            gradient[at] = self.finish(nudged).imag / step
            nudged[at].imag = 0
        gradient[-1] = -np.einsum("prs,prs->rs", gradient[:-1], totals[:-1]) / totals[-1]
        return gradient

    def influence(self) -> Floats:
        gradient = self._gradient(self.totals[:, None])[:, 0]
        influence: Floats = gradient[0, :, None] * self.each[0]
        for slope, sums in zip(gradient[1:], self.each[1:], strict=True):
            influence += slope[:, None] * sums
        return influence

    def bias(self) -> Floats:
        left_out = self.finish((self.totals[:, :, None] - self.matrix).transpose(0, 2, 1)).T
        return jackknife_bias(self.finish(self.totals), left_out, self.matrix[-1] > 0)

    @cached
    def _means(self) -> Floats:
        return np.asarray(self.totals[:-1] / self.totals[-1])

    @cached
    def _moments(self) -> Floats:
        """Each unit's sums, less what its weight would give on average; and then their products."""
        means = self._means[..., None]
        centred = np.concatenate([self.matrix[:-1] - means * self.matrix[-1], self.matrix[-1:]])
        first, second = np.triu_indices(len(centred))
        return np.concatenate([self.matrix, centred[first] * centred[second]])

    def resample(self, counts: Counts) -> Replicates:
        """A resample's variance is a quadratic form of its gradient, so no unit is visited
        twice.
        """
        sums = len(self.totals)
        drawn = self._moments.reshape(-1, self.size) @ counts.astype(np.float64)
        drawn = drawn.reshape(len(self._moments), -1, counts.shape[1]).transpose(0, 2, 1)
        totals, products = drawn[:sums], drawn[sums:]
        gradient = self._gradient(totals)
        gradient[-1] += np.einsum("prs,ps->rs", gradient[:-1], self._means)
        variance = sum(
            (1 + (i < j)) * gradient[i] * gradient[j] * product
            for i, j, product in zip(*np.triu_indices(sums), products, strict=True)
        )
        return Replicates(self.finish(totals).T, np.sqrt(np.maximum(variance, 0)).T)
