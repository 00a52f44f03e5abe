"""Ranks, and what is built on them, for many weightings of the same rows at once.

The rows are sorted once. Under any weights a row's rank is then a running sum, so no resample
sorts again. Resamples lie side by side in the last axis, in "lanes", where the loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from calipers.arrays import Floats, Ints
from calipers.kernels.jit import kernel


class Order(NamedTuple):
    """Rows in ascending order. Tied rows form a run: `rows[starts[k]:starts[k + 1]]`."""

    rows: Ints
    starts: Ints

    @classmethod
    def of(cls, values: Floats) -> "Order":
        rows = np.argsort(values)
        ordered = values[rows]
        is_start = np.ones(len(values) + 1, dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_start[1:-1])
        return cls(rows, np.flatnonzero(is_start))

    def per_row(self, per_run: np.ndarray) -> np.ndarray:
        """Give each row the value of its run."""
        result = np.empty(len(self.rows), dtype=per_run.dtype)
        result[self.rows] = np.repeat(per_run, np.diff(self.starts))
        return result

    def mid_ranks(self) -> Floats:
        """Ranks from 1 upward. Tied rows share their mean rank."""
        return self.per_row((self.starts[:-1] + self.starts[1:] + 1) / 2)


class Weights(NamedTuple):
    """In lane k, row i weighs `counts[unit[i], k] * row[i]`."""

    counts: Floats
    unit: Ints
    row: Floats

    def of(self, rows: Ints) -> Floats:
        """The weights of a few rows, as (rows, lanes)."""
        return self.counts[self.unit[rows]] * self.row[rows, None]

    def total(self) -> Floats:
        return np.bincount(self.unit, self.row, len(self.counts)) @ self.counts


@kernel(inline=True)
def _next_rank(
    rows: Ints, start: int, stop: int, weights: Weights, passed: Floats, rank: Floats, norm: Floats
) -> None:
    """Move past one run: set its centred rank, and add its weighted square to `norm`."""
    for lane in range(len(rank)):
        rank[lane] = passed[lane]
    for position in range(start, stop):
        unit, weight = weights.unit[rows[position]], weights.row[rows[position]]
        for lane in range(len(rank)):
            passed[lane] += weights.counts[unit, lane] * weight
    for lane in range(len(rank)):
        run = passed[lane] - rank[lane]
        rank[lane] += run / 2
        norm[lane] += run * rank[lane] ** 2


@kernel()
def centred_ranks(order: Order, weights: Weights, total: Floats) -> tuple[Floats, Floats]:
    """Half of (weight below − weight above) as (rows, lanes), and its weighted sum of squares."""
    ranks = np.empty((len(order.rows), len(total)))
    passed, rank, norm = -total / 2, np.empty_like(total), np.zeros_like(total)
    for run in range(len(order.starts) - 1):
        start, stop = order.starts[run], order.starts[run + 1]
        _next_rank(order.rows, start, stop, weights, passed, rank, norm)
        for position in range(start, stop):
            row = order.rows[position]
            for lane in range(len(total)):
                ranks[row, lane] = rank[lane]
    return ranks, norm


@kernel()
def _rank_products(
    order: Order, weights: Weights, total: Floats, other: Floats
) -> tuple[Floats, Floats]:
    """Σ w·rank·other and Σ w·rank², without storing these ranks."""
    passed, rank, norm = -total / 2, np.empty_like(total), np.zeros_like(total)
    product = np.zeros_like(total)
    for run in range(len(order.starts) - 1):
        start, stop = order.starts[run], order.starts[run + 1]
        _next_rank(order.rows, start, stop, weights, passed, rank, norm)
        for position in range(start, stop):
            row = order.rows[position]
            unit, weight = weights.unit[row], weights.row[row]
            for lane in range(len(total)):
                product[lane] += weights.counts[unit, lane] * weight * rank[lane] * other[row, lane]
    return product, norm


def spearman(x: Order, y: Order, weights: Weights) -> Floats:
    """Spearman's correlation in each lane; NaN where all weight lies on one value."""
    total = weights.total()
    ranks, x_norm = centred_ranks(x, weights, total)
    product, y_norm = _rank_products(y, weights, total, ranks)
    varies = np.minimum(x_norm, y_norm) > 1e-20 * total**3
    return np.where(varies, product / np.sqrt(x_norm * y_norm), np.nan)
