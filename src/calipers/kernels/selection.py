"""The top k rows. A tie at the cut gives the expected value over the tied rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calipers.kernels.ranks import run_bounds
from calipers.typing import Floats, Ints


class Weights(NamedTuple):
    """In lane j, row i weighs `counts[unit[i], j]`. Without units, every row has the first's."""

    counts: Floats
    unit: Ints | None = None

    def of(self, rows: Ints) -> Floats:
        """The weights of a few rows, as (rows, lanes)."""
        return self.counts[np.zeros_like(rows) if self.unit is None else self.unit.take(rows)]


def leaders(scores: Floats, count: int) -> tuple[Ints, Ints]:
    """The rows of the `count` best scores and all their ties, best first; and where ties start."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    rows = (scores >= cut).nonzero()[0]
    rows = rows[scores[rows].argsort()[::-1]]
    return rows, run_bounds(scores[rows])[:-1]


class Taken(NamedTuple):
    """The leading rows, with each one's weight and the share of it selected, as (rows, lanes)."""

    rows: Ints
    weight: Floats
    share: Floats


class Cut:
    """Selects the k rows of highest score under any weights. Only the leaders are sorted."""

    def __init__(self, scores: Floats, k: int) -> None:
        self.scores, self.k = scores, k
        self._leaders = leaders(scores, k)

    def take(self, weights: Weights, worth: Callable[[Floats], Floats] = np.asarray) -> Taken:
        """Fill the k places. `worth` gives the total worth of the first so many of them."""
        rows, starts = self._leaders
        while True:
            weight = weights.of(rows)
            tied = np.add.reduceat(weight, starts)
            filled = tied.cumsum(axis=0)
            if filled[-1].min() >= self.k or len(rows) == len(self.scores):
                break
            rows, starts = self._leaders = leaders(self.scores, 2 * len(rows) + 32)
        gained = worth(np.minimum(filled, self.k)) - worth(np.minimum(filled - tied, self.k))
        share = np.divide(gained, tied, out=np.zeros_like(tied), where=tied > 0)
        share[:, filled[-1] < self.k] = np.nan
        return Taken(rows, weight, np.repeat(share, np.diff(starts, append=len(rows)), axis=0))


class Best(NamedTuple):
    """The k best scores so far. Tied rows are held as one: their count and their mean value."""

    scores: Floats
    counts: Floats | None  # None: just the k selected rows, with no tie at the cut
    values: Floats

    @classmethod
    def of(cls, scores: Floats, values: Floats, k: int, counts: Floats | None = None) -> "Best":
        if counts is None and k < len(scores):
            if scores is values:  # Tied rows are then alike, so any of them will do.
                (best := scores.copy()).partition(-k)
                return cls(best := best[-k:].copy(), None, best)
            ranked = scores.argpartition(-k - 1)
            best = scores[ranked[-k:]]
            if scores[ranked[-k - 1]] < np.minimum.reduce(best):
                return cls(best, None, values[ranked[-k:]])
        rows, starts = leaders(scores, k)
        weight = np.ones(len(rows)) if counts is None else counts[rows]
        if len(starts) == len(rows):
            return cls(scores[rows], weight, values[rows])
        tied = np.add.reduceat(weight, starts)
        origin = values[rows[0]]
        means = origin + np.add.reduceat(weight * (values[rows] - origin), starts) / tied
        return cls(scores[rows[starts]], tied, means)

    def merged(self, other: "Best", k: int) -> "Best":
        counts = np.concatenate(
            [np.ones(k) if x.counts is None else x.counts for x in (self, other)]
        )
        scores, values = np.append(self.scores, other.scores), np.append(self.values, other.values)
        return Best.of(scores, values, k, counts)

    def total(self, k: int, origin: float) -> float:
        """The sum of the k selected values, each measured from `origin`."""
        if self.counts is None:
            return float(np.add.reduce(self.values - origin))
        taken = np.minimum(self.counts, np.maximum(k + self.counts - self.counts.cumsum(), 0))
        return float(taken @ (self.values - origin))
