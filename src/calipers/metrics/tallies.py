"""The terms that a row metric supplies, and their sums over the units of resampling.

Sums are all that a row metric ever needs. They add across batches and machines, and a resample of
them is a matrix product.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from calipers.data.arrays import ROUNDING
from calipers.kernels.sums import add_by_unit, histogram_by_unit
from calipers.typing import Bools, Floats, Ints


class Units(NamedTuple):
    """Row i belongs to unit `of_row[i]` and weighs `weight[i]`. By default: one unit, weights 1."""

    of_row: Ints | None = None
    size: int = 1
    weight: Floats | None = None

    def sums(self, column: Floats | Bools, factor: Floats | None = None) -> Floats:
        """The weighted sum of a column, or of a product of two, within each unit."""
        if self.of_row is not None:
            return add_by_unit(self.of_row, self.size, column, factor, self.weight)
        if factor is None and self.weight is None:
            return np.add.reduce(column, dtype=np.float64, keepdims=True)
        others = [other for other in (factor, self.weight) if other is not None]
        total: Floats = np.einsum("i" + ",i" * len(others), column, *others)[None]
        return total

    def totals(self, rows: int) -> Floats:
        """The weight of each unit."""
        return self.sums(np.ones(rows, dtype=bool))


@dataclass
class Tally:
    """The sums of a plain column, as (1, units). The finishing step receives its mean."""

    sums: Floats

    def read(self, means: Any) -> Any:
        """What the finishing step receives, given the weighted mean of each row of `sums`."""
        return means[0]

    def plus(self, other: "Tally", other_weight: Floats) -> "Tally":
        return type(self)(self.sums + other.sums)


class Histogram(NamedTuple):
    """A bin for each row. The finishing step receives each bin's share of the weight."""

    rows: NDArray[np.integer]
    size: int

    def tally(self, units: Units) -> Tally:
        return HistogramTally(histogram_by_unit(units.of_row, units.size, *self, units.weight))


class HistogramTally(Tally):
    def read(self, means: Any) -> Any:
        return means


class Covariance:
    """Some columns. The finishing step receives their covariances, as `[i, j]` for i ≤ j.

    The variance of a column that is constant up to rounding is NaN.
    """

    def __init__(self, *columns: Floats) -> None:
        self.columns, self.rows = columns, columns[0]

    def tally(self, units: Units) -> Tally:
        shift = [float(np.add.reduce(column)) / len(column) for column in self.columns]
        centred = [column - origin for column, origin in zip(self.columns, shift, strict=True)]
        sums = [units.sums(column) for column in centred]
        sums += [units.sums(a, b) for a, b in combinations_with_replacement(centred, 2)]
        return CovarianceTally(np.array(sums), shift)


@dataclass
class CovarianceTally(Tally):
    """Sums of the columns and then of their products, all measured from `shift`."""

    shift: list[float]

    def _products(self) -> "enumerate[tuple[int, int]]":
        width = len(self.shift)
        return enumerate(combinations_with_replacement(range(width), 2), start=width)

    def read(self, means: Any) -> Any:
        covariance = {}
        for at, (i, j) in self._products():
            value = means[at] - means[i] * means[j]
            if i == j:
                noise = (ROUNDING / 2 * (self.shift[i] + means[i].real)) ** 2
                value = np.where(value.real > noise + 1e-13 * means[at].real, value, np.nan)[()]
            covariance[i, j] = value
        return covariance

    def plus(self, other: Tally, other_weight: Floats) -> Tally:
        assert isinstance(other, CovarianceTally)
        step, sums = np.subtract(other.shift, self.shift), self.sums + other.sums
        sums[: len(step)] += step[:, None] * other_weight
        for at, (i, j) in self._products():
            sums[at] += step[i] * other.sums[j] + step[j] * other.sums[i]
            sums[at] += step[i] * step[j] * other_weight
        return CovarianceTally(sums, self.shift)


Term: TypeAlias = Floats | Bools | Histogram | Covariance


def tally(term: Term, units: Units) -> Tally:
    return Tally(units.sums(term)[None]) if isinstance(term, np.ndarray) else term.tally(units)


def whole_mean(term: Term, weights: Floats | None) -> Any:
    """What the finishing step receives of a term, over all rows."""
    if weights is None and isinstance(term, np.ndarray):
        return (np.count_nonzero(term) if term.dtype == bool else np.add.reduce(term)) / len(term)
    rows = len(term if isinstance(term, np.ndarray) else term.rows)
    whole = tally(term, Units(weight=weights))
    return whole.read(whole.sums[:, 0] / (rows if weights is None else weights.sum()))
