"""Ranks, and what is built on them, for many weightings of the same rows at once.

The rows are sorted once. Under any weights a row's rank is then a running sum, so no resample
sorts again. Resamples lie side by side in the last axis, in "lanes", where the loops vectorise.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from calipers.kernels.jit import kernel
from calipers.kernels.sums import add_by_unit
from calipers.typing import Floats, Ints


class Order(NamedTuple):
    """Rows in ascending order. Tied rows form a run: `rows[starts[k]:starts[k + 1]]`."""

    rows: Ints
    starts: Ints

    @classmethod
    def of(cls, values: Floats) -> "Order":
        rows = values.argsort()
        return cls(rows, run_bounds(values.take(rows)))

    def per_row(self, per_run: Any) -> Any:
        """Give each row the value of its run."""
        result = np.empty(len(self.rows), dtype=per_run.dtype)
        untied = len(per_run) == len(self.rows)
        result[self.rows] = per_run if untied else np.repeat(per_run, np.diff(self.starts))
        return result

    def mid_ranks(self) -> Floats:
        """Ranks from 1 upward. Tied rows share their mean rank."""
        ranks: Floats = self.per_row((self.starts[:-1] + self.starts[1:] + 1) / 2)
        return ranks

    def places_in(self, other: "Order") -> Ints:
        """For each row in this order, its place in the other."""
        place = np.empty_like(other.rows)
        place[other.rows] = np.arange(len(place))
        return place.take(self.rows)


def run_bounds(ordered: Floats) -> Ints:
    """Where each run of equal values starts, and then where the last one ends."""
    is_bound = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


class Lanes(NamedTuple):
    """In lane k, the i-th row weighs `counts[unit[i], k] * weight[i]`."""

    counts: Floats
    unit: Ints
    weight: Floats


@dataclass(frozen=True)
class Weights:
    """Each row's weight in each lane: its unit's count there, times its own sample weight."""

    counts: Floats
    unit: Ints | None = None
    row: Floats | None = None
    # The units and sample weights in each order that was asked for. It outlives the counts.
    arranged: dict[int, tuple[Order, Ints, Floats, Floats]] = field(default_factory=dict)

    def of(self, rows: Ints) -> Floats:
        """The weights of a few rows, as (rows, lanes)."""
        unit, weight = self._of(rows)
        return self.counts[unit] * weight[:, None]

    def along(self, order: Order) -> tuple[Lanes, Floats]:
        """The weights in sorted order, for a kernel to read in sequence; and their totals."""
        if id(order) not in self.arranged:
            unit, weight = self._of(order.rows)
            totals = add_by_unit(unit, len(self.counts), weight, None, None)
            self.arranged[id(order)] = order, unit, weight, totals
        _, unit, weight, totals = self.arranged[id(order)]
        return Lanes(self.counts, unit, weight), totals @ self.counts

    def _of(self, rows: Ints) -> tuple[Ints, Floats]:
        unit = np.zeros(len(rows), dtype=np.intp) if self.unit is None else self.unit.take(rows)
        return unit, np.ones(len(rows)) if self.row is None else self.row.take(rows)


@kernel()
def _fill_ranks(starts: Ints, lanes: Lanes, total: Floats, ranks: Floats) -> Floats:
    passed, norm, tied = -total / 2, np.zeros_like(total), np.empty_like(total)
    for run in range(len(starts) - 1):
        start, stop = starts[run], starts[run + 1]
        if stop - start == 1:
            unit, weight = lanes.unit[start], lanes.weight[start]
            for lane in range(len(total)):
                own = lanes.counts[unit, lane] * weight
                rank = passed[lane] + own / 2
                ranks[start, lane] = rank
                passed[lane] += own
                norm[lane] += own * rank**2
            continue
        tied[:] = 0.0
        for i in range(start, stop):
            unit, weight = lanes.unit[i], lanes.weight[i]
            for lane in range(len(total)):
                tied[lane] += lanes.counts[unit, lane] * weight
        for lane in range(len(total)):
            own = tied[lane]
            tied[lane] = rank = passed[lane] + own / 2
            passed[lane] += own
            norm[lane] += own * rank**2
        for i in range(start, stop):
            for lane in range(len(total)):
                ranks[i, lane] = tied[lane]
    return norm


def centred_ranks(order: Order, weights: Weights, dtype: type = float) -> tuple[Floats, Floats]:
    """Half of (weight below − weight above), as (sorted rows, lanes); and its weighted norm."""
    lanes, total = weights.along(order)
    ranks: Floats = np.empty((len(order.rows), len(total)), dtype)
    norm = _fill_ranks(order.starts, lanes, total, ranks)
    return ranks, np.where(norm > 1e-20 * total**3, np.sqrt(norm), np.nan)


@kernel()
def _products(lanes: Lanes, ranks: Floats, others: Floats, places: Ints) -> Floats:
    total = np.zeros(ranks.shape[1])
    for i, place in enumerate(places):
        unit, weight = lanes.unit[i], lanes.weight[i]
        for lane in range(len(total)):
            total[lane] += lanes.counts[unit, lane] * weight * ranks[i, lane] * others[place, lane]
    return total


def spearman(x: Order, y: Order, places: Ints, weights: Weights) -> Floats:
    """Spearman's correlation in each lane, given `x.places_in(y)`. NaN where either is constant."""
    # Resamples wait on memory, and float32 holds whole and half ranks exactly up to 8 million.
    dtype = (
        np.float32
        if weights.counts.shape[1] > 1 and len(places) > 20_000 and weights.row is None
        else float
    )
    (x_ranks, x_norm), (y_ranks, y_norm) = (centred_ranks(o, weights, dtype) for o in (x, y))
    return _products(weights.along(x)[0], x_ranks, y_ranks, places) / (x_norm * y_norm)
