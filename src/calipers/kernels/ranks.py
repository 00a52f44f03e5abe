"""Ranks within slices, Spearman's correlation, and the area under the ROC curve.

The rows are sorted once. Under any weights a row's rank is then a running sum, and so is its
influence on a rank statistic. Several weightings can lie side by side in a second axis, in "lanes".
"""

from typing import Any, NamedTuple

import numpy as np

from calipers.kernels.slices import Slices
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Floats, Ints


class Order(NamedTuple):
    """Each slice's rows in ascending order. Tied rows form a run: `rows[starts[k]:starts[k+1]]`."""

    rows: Ints
    starts: Ints
    slices: Slices

    @classmethod
    def of(cls, values: Floats, slices: Slices | None = None) -> "Order":
        slices = slices or Slices(np.array([0, len(values)]))
        if slices.count == 1:
            rows = values.argsort()
        elif np.ptp(slices.sizes) == 0:
            rows = (values.reshape(slices.count, -1).argsort() + slices.bounds[:-1, None]).ravel()
        else:
            rows = np.concatenate([values[at].argsort() + at.start for at in slices.each()])
        return cls(rows, run_bounds(values.take(rows), slices.bounds), slices)

    @property
    def has_ties(self) -> bool:
        return len(self.starts) <= len(self.rows)

    def per_row(self, per_run: Any) -> Any:
        """Give each row the value of its run."""
        result = np.empty((len(self.rows), *per_run.shape[1:]), dtype=per_run.dtype)
        if self.has_ties:
            per_run = np.repeat(per_run, np.diff(self.starts), axis=0)
        result[self.rows] = per_run
        return result

    def mid_ranks(self) -> Floats:
        """Ranks from 1 upward in each slice. Tied rows share their mean rank."""
        ranks: Floats = self.centred_ranks()
        ranks += self.slices.per_row((self.slices.sizes + 1) / 2)
        return ranks

    def centred_ranks(self, weights: Floats | None = None) -> Floats:
        """For each row, half of the weight below it in its slice, less half of that above it."""
        passed: Any = self.starts
        if weights is not None:
            runs = weights.take(self.rows, axis=0)
            runs = np.add.reduceat(runs, self.starts[:-1]) if self.has_ties else runs
            passed = np.zeros((len(runs) + 1, *runs.shape[1:]))
            np.cumsum(runs, axis=0, out=passed[1:])
        of_runs = Slices(self.starts.searchsorted(self.slices.bounds))
        ends = passed[of_runs.bounds]
        doubled = passed[:-1] + passed[1:]
        doubled -= of_runs.per_row(ends[:-1] + ends[1:])
        ranks: Floats = self.per_row(doubled * 0.5)
        return ranks


def run_bounds(ordered: Floats, breaks: Ints | None = None) -> Ints:
    """Where each run of equal values starts, and then where the last one ends."""
    is_bound = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
    if breaks is not None:
        is_bound[breaks] = True
    return is_bound.nonzero()[0]


class Spearman:
    """The correlation of two orders in each slice and lane. It is NaN where either is constant."""

    def __init__(self, x: Order, y: Order, weights: Floats | None, x_ranks: Floats | None = None):
        self.x = x
        self.y = y
        self.weights = weights
        self.x_ranks = x.centred_ranks(weights) if x_ranks is None else x_ranks
        self.y_ranks = y.centred_ranks(weights)
        self.x_norm, self.y_norm = self._norm(self.x_ranks), self._norm(self.y_ranks)
        self.values = self._sum(self.x_ranks * self.y_ranks) / (self.x_norm * self.y_norm)

    def _sum(self, terms: Floats) -> Any:
        return self.x.slices.sum(terms if self.weights is None else terms * self.weights)

    def _norm(self, ranks: Floats) -> Any:
        squares = self._sum(ranks * ranks)
        rounding = 0 if self.weights is None else 1e-20 * self.x.slices.sum(self.weights) ** 3
        return np.where(squares > rounding, np.sqrt(squares), np.nan)

    def influence(self) -> Floats:
        """The derivative by each row's weight, times that weight.

        A row counts through its own two ranks, and through those of the rows that it pushes aside.
        """
        per_row = self.x.slices.per_row
        rho = per_row(self.values)
        x_norm = per_row(self.x_norm)
        y_norm = per_row(self.y_norm)
        u, v = self.x_ranks / x_norm, self.y_ranks / y_norm
        by_u, by_v = v - rho * u, u - rho * v
        if self.weights is not None:
            by_u *= self.weights
            by_v *= self.weights
        if np.isnan(self.values).any():  # A running sum would carry NaN into the next slice.
            by_u, by_v = np.nan_to_num(by_u), np.nan_to_num(by_v)

        def through(side: tuple[Order, Floats, Floats, Any]) -> Floats:
            order, ranks, by_rank, norm = side
            pushed = order.centred_ranks(by_rank)
            pushed *= -1 / norm if self.weights is None else -self.weights / norm
            pushed += ranks * by_rank / 2
            return pushed

        sides = (self.x, u, by_u, x_norm), (self.y, v, by_v, y_norm)
        of_x, of_y = in_parallel(through, sides, worth_it=len(u) >= 100_000)
        return of_x + of_y


class AreaUnderCurve:
    """The chance that a positive row is ranked above a negative one, in each slice and lane."""

    def __init__(self, order: Order, is_positive: Bools, weights: Floats | None) -> None:
        weights = np.ones(len(is_positive)) if weights is None else weights
        self.order = order
        self.positive = (weights.T * is_positive).T
        self.negative = weights - self.positive
        self.totals = [order.slices.sum(side) for side in (self.positive, self.negative)]
        self.negatives_passed = order.centred_ranks(self.negative)
        wins = order.slices.sum(self.positive * self.negatives_passed)
        pairs = self.totals[0] * self.totals[1]
        self.values = 0.5 + wins / np.where(pairs > 0, pairs, np.nan)

    def influence(self) -> Floats:
        """DeLong's placement values."""
        excess, positives, negatives = map(
            self.order.slices.per_row, (self.values - 0.5, *self.totals)
        )
        of_positive = self.positive * (self.negatives_passed / negatives - excess) / positives
        placement = -self.order.centred_ranks(self.positive) / positives
        return np.asarray(of_positive + self.negative * (placement - excess) / negatives)
