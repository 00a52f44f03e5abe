"""The mean and variance of each row's rank, when every row is an independent normal.

Let p_j(x) = P(X_j > x), S = Σ p_j and Q = Σ p_j(1 − p_j). Given X_i = x, the number of rows above
row i has mean S − p_i and variance Q − p_i(1 − p_i). What is left is to integrate both over X_i.

No single grid serves, because standard deviations can differ by any factor. So the line is halved
again and again, as far as the rows in each part need, and is visited depth first:

- A row *settles* in the cells, within its reach, that are the first to be about as narrow as its
  standard deviation. There its curves are polynomials, known by their values at 8 Gauss nodes.
- Going down, a cell adds its settled rows to S and Q, and hands both polynomials to its halves.
- Coming up, it projects its halves' results onto its own nodes, by the law of total variance. A
  sharp step in S, made by narrow rows, so keeps its exact effect on every smooth integrand.
- Its settled rows then integrate over it.

Each row settles in a few dozen cells, whatever its scale. The only work space is the path from the
root to the current cell, because a cell's rows are partitioned in place.
"""

import math

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from calipers.kernels.jit import kernel, subroutine
from calipers.kernels.normal import density_and_tail
from calipers.kernels.ranks import Order
from calipers.typing import Floats

NODES = 8
_x, _w = leggauss(NODES)
_NODE = (_x + 1) / 2
_NODE_WEIGHT = _w / 2
# From a cell's nodes to those of its left and right half, and back.
_INTERPOLATE = np.array(
    [legvander(x, NODES - 1) @ np.linalg.inv(legvander(_x, NODES - 1)) for x in (_NODE - 1, _NODE)]
)
_PROJECT = np.ascontiguousarray(_INTERPOLATE.transpose(0, 2, 1) * _w / _w[:, None] / 2)

# The fields of the table of rows. The last three are the running integrals.
MEAN, STD, COPIES, ROW, MASS, ABOVE, SCATTER = range(7)
# The curves of a cell: the mean and the variance of the number of rows above each node.
S, Q = range(2)
# In a settled row's standard deviations.
_WIDEST_CELL = 1.25
# More halvings than float64 has exponents.
_DEEPEST = 2200


def rank_moments(means: Floats, stds: Floats) -> tuple[Floats, Floats]:
    """Mean and variance of each row's rank, where rank 1 is the largest."""
    n = len(means)
    certain = stds == 0
    if certain.all():
        return n + 1 - Order.of(means).mid_ranks(), np.zeros(n)
    # Certain rows at one mean share a rank. They become one row with copies, too narrow to matter.
    points, point_of, copies = np.unique(means[certain], return_inverse=True, return_counts=True)
    narrow = min(1e-5 * stds[~certain].min(), np.diff(points).min(initial=np.inf) / 40)
    table = np.zeros((7, n - len(point_of) + len(points)))
    table[MEAN] = np.concatenate([points, means[~certain]])
    table[STD] = np.concatenate([np.full(len(points), max(narrow, 1e-300)), stds[~certain]])
    table[COPIES] = 1
    table[COPIES, : len(points)] = copies
    table[ROW] = np.arange(table.shape[1])

    # Passing all n rows with probability p adds p·n² to a variance: keep that below 1e-7.
    reach = math.sqrt(2 * math.log(1e7 * n**2))
    extent = float((np.abs(table[MEAN]) + 2 * reach * table[STD]).max())
    _traverse(table, 2.0 ** math.ceil(math.log2(extent)), reach)

    entry = np.empty(n, dtype=np.intp)
    entry[certain] = point_of
    entry[~certain] = np.arange(len(points), table.shape[1])
    column = np.empty(table.shape[1], dtype=np.intp)
    column[table[ROW].astype(np.intp)] = np.arange(table.shape[1])
    mean_rank = np.clip(table[ABOVE] + (table[COPIES] + 1) / 2, 1, n)
    variance = table[SCATTER] / table[MASS]
    # A row that nothing can pass has its rank exactly, so that a closed interval can hold it.
    fixed = variance < 1e-12
    mean_rank[fixed] = np.round(2 * mean_rank[fixed]) / 2
    variance[fixed] = 0
    return mean_rank[column[entry]], variance[column[entry]]


@kernel(fused=True)
def _traverse(table: Floats, extent: float, reach: float) -> None:
    """Visit the cells of [−extent, extent]. All arrays here are indexed by depth."""
    # A left edge is the sum of two floats, as cells may be narrower than one float resolves.
    edge = np.empty((_DEEPEST, 2))
    # A cell holds the rows [0, held). Those before `unsettled` go on to its halves.
    held, unsettled = np.empty(_DEEPEST, np.intp), np.empty(_DEEPEST, np.intp)
    halves_done = np.empty(_DEEPEST, np.intp)
    curves = np.empty((_DEEPEST, 2, NODES))
    halves = np.empty((_DEEPEST, 2, 2, NODES))
    scratch = np.empty((3, table.shape[1]))

    depth = 0
    width = 2 * extent
    edge[0, 0] = -extent
    edge[0, 1] = 0.0
    curves[0] = 0.0
    halves_done[0] = 0
    held[0] = unsettled[0] = table.shape[1]
    while True:
        side = halves_done[depth]
        if unsettled[depth] and side < 2:
            halves_done[depth] += 1
            parent = depth
            depth = depth + 1
            width = width / 2
            high, low = _add_exactly(edge[parent, 0], edge[parent, 1], side * width)
            edge[depth, 0] = high
            edge[depth, 1] = low
            halves_done[depth] = 0
            held[depth], unsettled[depth], beyond = _partition(
                table, unsettled[parent], high, low, width, reach
            )
            _interpolate(curves[parent], side, beyond, curves[depth])
            if unsettled[depth] < held[depth]:
                _standardise(table, unsettled[depth], held[depth], high, low, width, scratch)
                _add_rows(table[COPIES, unsettled[depth] : held[depth]], scratch, curves[depth])
            continue
        if depth == 0:
            return
        first, stop = unsettled[depth], held[depth]
        if first:
            _project(halves[depth], curves[depth])
        if first < stop:
            _standardise(table, first, stop, edge[depth, 0], edge[depth, 1], width, scratch)
            _integrate(table, first, stop, scratch, curves[depth])
        depth = depth - 1
        width = width * 2
        for curve in range(2):
            for k in range(NODES):
                halves[depth, halves_done[depth] - 1, curve, k] = curves[depth + 1, curve, k]


@subroutine()
def _add_exactly(high: float, low: float, term: float) -> tuple[float, float]:
    """Add to a number held as two floats (Knuth's two-sum)."""
    total = high + term
    part = total - high
    low += (high - (total - part)) + (term - part)
    high = total + low
    return high, low - (high - total)


@subroutine(inline=True)
def _swap(table: Floats, i: int, j: int) -> None:
    for field in range(7):
        table[field, i], table[field, j] = table[field, j], table[field, i]


@subroutine()
def _partition(
    table: Floats, count: int, high: float, low: float, width: float, reach: float
) -> tuple[int, int, float]:
    """Order the first rows as: too narrow for this cell, settled in it, out of reach.

    Returns the ends of the second and first parts, and how many rows lie wholly above the cell.
    """
    i = 0
    held = count
    beyond = 0.0
    while i < held:
        offset = (table[MEAN, i] - high) - low - width / 2
        if abs(offset) <= reach * table[STD, i] + width / 2:
            i += 1
        else:
            beyond += table[COPIES, i] if offset > 0 else 0.0
            held -= 1
            _swap(table, i, held)
    i = 0
    unsettled = held
    least_std = width / _WIDEST_CELL
    while i < unsettled:
        if table[STD, i] < least_std:
            i += 1
        elif table[STD, unsettled - 1] >= least_std:
            unsettled -= 1
        else:
            _swap(table, i, unsettled - 1)
    return held, unsettled, beyond


@subroutine()
def _standardise(
    table: Floats, first: int, stop: int, high: float, low: float, width: float, out: Floats
) -> None:
    """The cell's left edge and its width, in each settled row's standard deviations."""
    means, stds = table[MEAN, first:stop], table[STD, first:stop]
    for i in range(len(means)):
        out[0, i] = ((high - means[i]) + low) / stds[i]
        out[1, i] = width / stds[i]


@subroutine()
def _chances_above(node: float, cell: Floats, out: Floats) -> None:
    for i in range(len(out)):
        z = cell[0, i] + cell[1, i] * node
        tail = density_and_tail(z)[1]
        out[i] = tail if z > 0 else 1 - tail


@subroutine(reorder=True)
def _add_rows(copies: Floats, cell: Floats, curves: Floats) -> None:
    chance = cell[2, : len(copies)]
    for k in range(NODES):
        _chances_above(_NODE[k], cell, chance)
        above = variance = 0.0
        for i in range(len(copies)):
            above += copies[i] * chance[i]
            variance += copies[i] ** 2 * chance[i] * (1 - chance[i])
        curves[S, k] += above
        curves[Q, k] += variance


@subroutine()
def _integrate(table: Floats, first: int, stop: int, cell: Floats, curves: Floats) -> None:
    """Add this cell to each settled row's moments, by Welford's update."""
    copies, mass = table[COPIES, first:stop], table[MASS, first:stop]
    above, scatter = table[ABOVE, first:stop], table[SCATTER, first:stop]
    for k in range(NODES):
        node = _NODE[k]
        node_weight = _NODE_WEIGHT[k]
        s = curves[S, k]
        q = curves[Q, k]
        for i in range(len(copies)):
            z = cell[0, i] + cell[1, i] * node
            density, tail = density_and_tail(z)
            weight = density * cell[1, i] * node_weight
            change = s - copies[i] * (tail if z > 0 else 1 - tail) - above[i]
            share = weight / (mass[i] + weight)
            scatter[i] += share * mass[i] * change**2
            scatter[i] += weight * (q - copies[i] ** 2 * tail * (1 - tail))
            above[i] += share * change
            mass[i] += weight


@subroutine(reorder=True)
def _interpolate(curves: Floats, side: int, beyond: float, half: Floats) -> None:
    for k in range(NODES):
        above = beyond
        variance = 0.0
        for j in range(NODES):
            above += _INTERPOLATE[side, k, j] * curves[S, j]
            variance += _INTERPOLATE[side, k, j] * curves[Q, j]
        half[S, k], half[Q, k] = above, variance


@subroutine(reorder=True)
def _project(halves: Floats, curves: Floats) -> None:
    for k in range(NODES):
        above = variance = 0.0
        for side in range(2):
            for j in range(NODES):
                above += _PROJECT[side, k, j] * halves[side, S, j]
        for side in range(2):
            for j in range(NODES):
                deviation = halves[side, S, j] - above
                variance += _PROJECT[side, k, j] * (halves[side, Q, j] + deviation**2)
        curves[S, k], curves[Q, k] = above, variance
