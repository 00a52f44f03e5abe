"""The terms that a row metric supplies, and their sums over the units of resampling.

Sums are all that a row metric ever needs. They add across batches and machines, and a resample of
them is a matrix product.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from calipers.data.arrays import ROUNDING
from calipers.kernels.slices import Slices
from calipers.kernels.sums import products_by, sums_by
from calipers.runtime.caching import cached
from calipers.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Units:
    """Each slice's rows, divided among `size` units. Sums have an entry for each slice and unit.

    Row i is in unit `of_row[i]` of its slice. Without `of_row`, a slice is one unit if `size` is 1,
    and otherwise each of its rows is one.
    """

    slices: Slices
    size: int = 1
    of_row: Ints | None = None
    weights: Floats | None = None

    @cached
    def cells(self) -> Ints:
        """Each row's place among the units of all slices."""
        if self.of_row is None:
            return self.slices.numbers() if self.size == 1 else np.arange(self.slices.bounds[-1])
        if self.slices.count == 1:
            return self.of_row
        return self.slices.numbers() * self.size + self.of_row

    @cached
    def unit_of_row(self) -> Ints:
        return self.cells % self.size

    def each(self) -> list["Units"]:
        """The units of each slice alone."""
        return [
            Units(
                Slices(np.array([0, at.stop - at.start])),
                self.size,
                None if self.of_row is None else self.of_row[at],
                None if self.weights is None else self.weights[at],
            )
            for at in self.slices.each()
        ]

    def add(self, terms: Floats | Bools) -> Any:
        """The plain sum of some terms within each unit."""
        if self.of_row is not None:
            return sums_by(self.cells, terms, self.slices.count * self.size)
        return self.slices.sum(terms) if self.size == 1 else terms.astype(np.float64, copy=False)

    def sums(self, column: Floats | Bools, factor: Floats | None = None) -> Any:
        """The weighted sum of a column, or of a product of two, within each unit."""
        others = [other for other in (factor, self.weights) if other is not None]
        if others and self.slices.count == self.size == 1:
            return _dot(column, others)[None]
        if others and self.of_row is not None:
            size = self.slices.count * self.size
            return products_by(self.cells, column, reduce(np.multiply, others), size)
        return self.add(reduce(np.multiply, others, column))

    def centred(self, column: Floats) -> tuple[Any, Floats]:
        """Each slice's plain mean, and the column without it."""
        mean = self.slices.sum(column) / self.slices.sizes
        return mean, column - self.slices.per_row(mean)

    @cached
    def totals(self) -> Floats:
        """The weight of each unit."""
        if self.weights is None and self.of_row is None and self.size == 1:
            return self.slices.sizes.astype(float)
        return np.asarray(self.add(self.each_weight))

    @property
    def each_weight(self) -> Floats | Bools:
        return np.ones(self.slices.bounds[-1], bool) if self.weights is None else self.weights


class OneUnit:
    """All rows as one unit. Its sums are numbers, which on few rows are far quicker than arrays."""

    def __init__(self, rows: int, weights: Floats | None) -> None:
        self.weights = weights
        self.totals = rows if weights is None else weights.sum()

    def sums(self, column: Floats | Bools, factor: Floats | None = None) -> Any:
        if factor is None and self.weights is None:
            is_flag = column.dtype.kind == "b"
            return np.float64(np.count_nonzero(column)) if is_flag else np.add.reduce(column)
        return _dot(column, [other for other in (factor, self.weights) if other is not None])

    def centred(self, column: Floats) -> tuple[Any, Floats]:
        mean = np.add.reduce(column) / len(column)
        return mean, column - mean


def _dot(column: Floats | Bools, others: list[Floats]) -> Any:
    """A dot product without BLAS, whose result depends on its number of threads."""
    return np.einsum("i" + ",i" * len(others), column, *others)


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

    def tally(self, units: Units | OneUnit) -> Tally:
        if isinstance(units, OneUnit):
            return HistogramTally(np.bincount(self.rows, units.weights, self.size).astype(float))
        cells = units.slices.count * units.size
        sums = sums_by(units.cells * self.size + self.rows, units.each_weight, cells * self.size)
        return HistogramTally(sums.reshape(cells, self.size).T)


class HistogramTally(Tally):
    def read(self, means: Any) -> Any:
        return means


class Covariance:
    """A term that asks for the covariances of some columns.

    The finishing step gets them as `[i, j]`, for i ≤ j.

    The variance of a column that is constant up to rounding is NaN.
    """

    def __init__(self, *columns: Floats) -> None:
        self.columns = columns

    def tally(self, units: Units | OneUnit) -> Tally:
        shift, centred = zip(*map(units.centred, self.columns), strict=True)
        sums = [units.sums(column) for column in centred]
        sums += [units.sums(a, b) for a, b in combinations_with_replacement(centred, 2)]
        return CovarianceTally(np.array(sums), list(shift))


@dataclass
class CovarianceTally(Tally):
    """Sums of the columns and then of their products, measured from each slice's `shift`."""

    shift: list[Any]

    def _products(self) -> "enumerate[tuple[int, int]]":
        width = len(self.shift)
        return enumerate(combinations_with_replacement(range(width), 2), start=width)

    def read(self, means: Any) -> Any:
        covariance = {}
        for at, (i, j) in self._products():
            value = means[at] - means[i] * means[j]
            if i == j:
                noise = (ROUNDING / 2 * (self.shift[i] + means[i].real)) ** 2
                varies = value.real > noise + 1e-13 * means[at].real
                value = value if varies is np.True_ else np.where(varies, value, np.nan)
            covariance[i, j] = value
        return covariance

    def plus(self, other: Tally, other_weight: Floats) -> Tally:
        assert isinstance(other, CovarianceTally)
        step = np.ravel(other.shift) - np.ravel(self.shift)
        sums = self.sums + other.sums
        sums[: len(step)] += step[:, None] * other_weight
        for at, (i, j) in self._products():
            sums[at] += step[i] * other.sums[j] + step[j] * other.sums[i]
            sums[at] += step[i] * step[j] * other_weight
        return CovarianceTally(sums, self.shift)


Term: TypeAlias = Floats | Bools | Histogram | Covariance


def tally(term: Term, units: Units) -> Tally:
    return Tally(units.sums(term)[None]) if isinstance(term, np.ndarray) else term.tally(units)


def slice_means(term: Term, whole: Units | OneUnit) -> Any:
    """What the finishing step receives of a term, where each slice is one unit."""
    if isinstance(term, np.ndarray):
        return whole.sums(term) / whole.totals
    tally = term.tally(whole)
    return tally.read(tally.sums / whole.totals)
