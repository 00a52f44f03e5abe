"""The mean and variance of each row's rank, when every row is an independent normal.

Let p_j(x) = P(X_j > x), S = Σ p_j and Q = Σ p_j(1 − p_j). Given X_i = x, the number of rows above
row i has mean S − p_i and variance Q − p_i(1 − p_i). What is left is to integrate both over X_i.

No single grid serves, because standard deviations can differ by any factor. So the cells of a grid
are halved again and again, wherever a row needs it:

- A row *settles* in the cells, within its reach, that are the first to span at most four of its
  standard deviations. There its curves are polynomials, known by their values at 16 Gauss nodes.
- Going down, a cell adds its settled rows to S and Q, and hands both polynomials to its halves.
- Coming up, it projects its halves' results onto its own nodes, by the law of total variance. A
  sharp step in S, made by narrow rows, so keeps its exact effect on every smooth integrand.
- Its settled rows then integrate over it.

Each row settles in about eight cells, whatever its scale. Blocks of cells are visited depth first,
so that few are in memory at a time.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial.legendre import legvander

from calipers.kernels.rank_curves import NODE, NODE_WEIGHT, NODES, Settled
from calipers.kernels.ranks import Order
from calipers.typing import Floats, Ints

# From a cell's nodes to those of its two halves; and each of those nodes' weight in the way back.
_INTERPOLATE = legvander(np.append(NODE - 1, NODE), NODES - 1) @ np.linalg.inv(
    legvander(2 * NODE - 1, NODES - 1)
)
_PROJECT = _INTERPOLATE * np.tile(NODE_WEIGHT, 2)[:, None] / NODE_WEIGHT / 2
# In a settled row's standard deviations.
_WIDEST_CELL = 4
_CELLS_AT_ONCE = 1 << 11

# A piece of work. It returns those that follow from it, of which the last is to be done first.
Step: TypeAlias = Callable[[], list[Any]]


def rank_moments(means: Floats, stds: Floats) -> tuple[Floats, Floats]:
    """Mean and variance of each row's rank, where rank 1 is the largest."""
    n = len(means)
    ranks = n + 1 - Order.of(means).mid_ranks()
    certain = stds == 0
    if certain.all():
        return ranks, np.zeros(n)
    # Certain rows at one mean share a rank. They become one row with copies, too narrow to matter.
    points, first, point_of, counts = np.unique_all(means[certain])
    narrow = min(1e-5 * stds[~certain].min(), np.diff(points).min(initial=np.inf) / 40)
    kept = np.append(np.flatnonzero(certain)[first], np.flatnonzero(~certain))
    copies = np.append(1.0 * counts, np.ones(len(kept) - len(points)))
    tree = _Tree(copies, above=ranks[kept] - (copies + 1) / 2)
    tree.visit(means[kept], np.where(certain, max(narrow, 1e-300), stds)[kept])

    entry = np.empty(n, dtype=np.intp)
    entry[certain] = point_of
    entry[~certain] = np.arange(len(points), len(kept))
    move, square = tree.moments[:, entry]
    variance = square - move**2
    mean_rank = (ranks + move).clip(1, n)
    # A row that nothing can pass has its rank exactly, so that a closed interval can hold it.
    fixed = variance < 1e-12
    mean_rank[fixed] = np.round(2 * mean_rank[fixed]) / 2
    variance[fixed] = 0
    return mean_rank, variance


class _OnGrid(NamedTuple):
    """Rows on a block of cells. Lengths are in cells, so halving those is exact at any depth."""

    row: Ints
    # The mean is `offset` from the left edge of the cell `line`.
    line: Ints
    offset: Floats
    std: Floats
    # It may reach the cells from `start` up to `stop`, and is wholly above those before them.
    start: Ints
    stop: Ints

    def take(self, chosen: Any) -> "_OnGrid":
        at = np.flatnonzero(chosen)
        return self if len(at) == len(self.row) else _OnGrid._make(x[at] for x in self)

    def without(self, cells: Any) -> "_OnGrid":
        """Once so many cells before each are gone."""
        line, start, stop = (x - cells for x in (self.line, self.start, self.stop))
        return self._replace(line=line, start=start, stop=stop)

    def between(self, first: int, end: int) -> "_OnGrid":
        """Those on a part of the block."""
        rows = self._replace(start=self.start.clip(first, end), stop=self.stop.clip(first, end))
        return rows.take(rows.start < rows.stop).without(first)

    def halved(self) -> "_OnGrid":
        step = np.rint(2 * self.offset)
        line, offset = 2 * self.line + step.astype(np.intp), 2 * self.offset - step
        return _OnGrid(self.row, line, offset, 2 * self.std, 2 * self.start, 2 * self.stop)

    def within(self, reach: float) -> "_OnGrid":
        """Without the cells that are over `reach` standard deviations away."""
        low, high = (np.floor(self.offset + side * self.std) for side in (-reach, reach))
        start = np.maximum(self.line + low.astype(np.intp), self.start)
        stop = np.minimum(self.line + high.astype(np.intp) + 1, self.stop)
        return self._replace(start=np.minimum(start, self.stop), stop=stop)


class _Tree:
    """Sums the mean and the mean square of how many more rows than `above` are above each row."""

    def __init__(self, copies: Floats, above: Floats) -> None:
        self.copies, self.above = copies, above
        self.moments = np.zeros((2, len(copies)))
        # Passing all n rows with probability p adds p·n² to a variance: keep that below 1e-7.
        self.reach = math.sqrt(2 * math.log(1e7 * copies.sum() ** 2))

    def visit(self, means: Floats, stds: Floats) -> None:
        """The first grid is the finest that is small enough, and too fine for no row."""
        low, high = means.min() - self.reach * stds.max(), means.max() + self.reach * stds.max()
        far = max(high, -low) / 2**50  # Floats must count the cells from 0 exactly.
        least = max(_WIDEST_CELL / 2 * stds.max(), (high - low) / _CELLS_AT_ONCE, far)
        width = 2.0 ** math.ceil(math.log2(least))
        first, last = math.floor(low / width) - 1, math.floor(high / width) + 1
        line = np.rint(means / width)
        rows = _OnGrid(
            np.arange(len(means)),
            line.astype(np.intp) - first,
            means / width - line,
            np.maximum(stds / width, 1e-300),
            np.zeros(len(means), np.intp),
            np.full(len(means), last + 1 - first),
        )
        steps: list[Step] = [partial(self._down, rows, np.zeros((2, last + 1 - first, NODES)))]
        while steps:  # A recursion would be too deep for Python.
            steps += steps.pop()()

    def _down(self, given: _OnGrid, curves: Floats) -> list[Step]:
        """`curves` are S and Q, as (2, cells, nodes). They are changed in place."""
        cells = curves.shape[1]
        rows = given.within(self.reach)
        curves[0] += _covering(given.start, rows.start, cells, self.copies[rows.row])[:, None]
        is_near, is_narrow = rows.start < rows.stop, rows.std < 1 / _WIDEST_CELL
        wide, narrow = rows.take(is_near & ~is_narrow), rows.take(is_near & is_narrow)
        settled = Settled(*wide[1:], self.copies[wide.row])
        settled.add_to(curves)

        is_halved = _covering(narrow.start, narrow.stop, cells) > 0
        halves = (curves[:, is_halved] @ _INTERPOLATE.T).reshape(2, -1, NODES)
        # The halves leave out the cells that were not halved.
        narrow = narrow.without(np.cumsum(~is_halved)[narrow.start]).halved()

        def up() -> list[Step]:
            curves[:, is_halved] = _projected(halves)
            self.moments[:, wide.row] += settled.integrals(curves, self.above[wide.row])
            return []

        if halves.shape[1] <= _CELLS_AT_ONCE:
            return [up, partial(self._down, narrow, halves)] if halves.size else [up]
        middle = halves.shape[1] // 2
        left = partial(self._down, narrow.between(0, middle), halves[:, :middle])
        right = partial(self._down, narrow.between(middle, 2 * middle), halves[:, middle:])
        return [up, left, right]


def _covering(start: Ints, stop: Ints, cells: int, weights: Floats | None = None) -> Floats:
    """The weight of the ranges that hold each cell."""
    begun, ended = (np.bincount(x, weights, cells + 1) for x in (start, stop))
    return np.cumsum(begun - ended, dtype=np.float64)[:-1]


def _projected(halves: Floats) -> Floats:
    """The curves of some cells, from those of their halves. Squares are taken around each cell's
    middle, to lose no digits.
    """
    above, variance = halves.reshape(2, -1, 2 * NODES)
    middle = above[:, NODES, None]
    mean = (above - middle) @ _PROJECT
    return np.array([middle + mean, (variance + (above - middle) ** 2) @ _PROJECT - mean**2])
