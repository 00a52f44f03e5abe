"""Sums over all pairs of rows in O(n log n). A row is never paired with its own copy."""

from itertools import accumulate
from math import comb, exp

import numpy as np

from calipers.kernels.jit import kernel
from calipers.kernels.ranks import Order
from calipers.typing import Floats, Ints


def _log1p_series(terms: int) -> Floats:
    """Coefficients of u, u², ... whose sum is log(1 + u) on [0, 1], to 2/5.8**terms of its value.

    This is the alternating series, accelerated with the coefficients of a Chebyshev polynomial
    (Cohen, Rodriguez Villegas and Zagier, 2000).
    """
    chebyshev = [terms * comb(terms + k, 2 * k) * 4**k // (terms + k) for k in range(terms + 1)]
    *partial, whole = accumulate(chebyshev)
    return np.array(
        [(-1) ** k * (whole - part) / whole / (k + 1) for k, part in enumerate(partial)]
    )


_LOG1P = _log1p_series(20)
_SUM, _OWN = range(2)


@kernel(patience=10_000)
def _smooth_losses(means: Floats, weights: Floats) -> Floats:
    """For each of these sorted rows, Σ w·log(1 + exp(−gap)) over the rows before it."""
    # Each power of exp(−gap), summed over the earlier rows, is a decaying running sum.
    earlier, losses = np.zeros(len(_LOG1P)), np.empty(len(means))
    for i in range(len(means)):
        decay = exp(means[max(i - 1, 0)] - means[i])
        power = 1.0
        loss = 0.0
        for k in range(len(_LOG1P)):
            power *= decay
            decayed = earlier[k] * power
            loss += _LOG1P[k] * decayed
            earlier[k] = decayed + weights[i]
        losses[i] = loss
    return losses


class PairLoss:
    """Σ softplus(m_low − m_high) over pairs, over the squared total weight.

    For a gap d between two means the loss is log(1 + exp(−|d|)), plus |d| if the pair is in the
    wrong order. Summed over pairs, that second part is Σ m·(rank of m − rank of y).
    """

    def __init__(self, means: Floats, by_mean: Order, by_target: Order, weights: Floats | None):
        self.by_mean, self.by_target = by_mean, by_target
        self.weights = np.ones(len(means)) if weights is None else weights
        self.sorted = means.take(by_mean.rows), self.weights.take(by_mean.rows)
        self.centred = means - self.sorted[0][len(means) // 2]
        ranks = by_mean.centred_ranks(weights) - by_target.centred_ranks(weights)
        self.linear, self.smooth = self.centred * ranks, _smooth_losses(*self.sorted)
        self.total = self.weights.sum()
        loss = (self.weights * self.linear).sum() + (self.sorted[1] * self.smooth).sum()
        self.values = loss / self.total**2

    def influence(self) -> Floats:
        means, weights = self.sorted
        later = _smooth_losses(-means[::-1], weights[::-1].copy())[::-1]
        moved = self.weights * self.centred
        shift = (
            self.linear - self.by_mean.centred_ranks(moved) + self.by_target.centred_ranks(moved)
        )
        shift[self.by_mean.rows] += self.smooth + later
        return np.asarray(self.weights / self.total * (shift / self.total - 2 * self.values))


@kernel(patience=30_000)
def _concordance(ys: Ints, starts: Ints, weights: Floats, tree: Floats) -> Floats:
    """For each row, the weight of the rows of lower x that are below it in y, less those above.

    Rows enter a Fenwick tree over y in the order of x, a whole run of ties at a time. Each node's
    sum has the weight at its own y beside it, so that one cache miss fetches both.
    """
    balances = np.empty(len(ys))
    entered = 0.0
    for run in range(len(starts) - 1):
        for i in range(starts[run], starts[run + 1]):
            node = ys[i]
            below = np.float64(tree[node, _OWN]) / 2
            while node > 0:
                below += tree[np.uintp(node), _SUM]
                node &= node - 1
            balances[i] = 2 * below - entered
        for i in range(starts[run], starts[run + 1]):
            tree[ys[i], _OWN] += weights[i]
            entered += weights[i]
            node = ys[i] + 1
            while node < len(tree):
                tree[np.uintp(node), _SUM] += weights[i]
                node += node & -node
    return balances


class Kendall:
    """Kendall's tau-b. Its arrays are in the order of x."""

    def __init__(self, x: Order, y: Order, weights: Floats | None) -> None:
        self.x = x
        self.levels = len(y.starts) - 1
        self.ys = y.per_row(np.arange(self.levels, dtype=np.int32)).take(x.rows)
        self.weights = np.ones(len(x.rows)) if weights is None else weights.take(x.rows)
        # The tree waits on memory, and float32 holds counts exactly up to 16 million.
        self.precision = np.float32 if weights is None and len(x.rows) <= 1 << 24 else np.float64
        self.earlier = self._against_earlier(self.ys, x.starts, self.weights)
        self.total = self.weights.sum()
        self.runs = [_run_weights(o, weights) for o in (x, y)]
        self.untied = [np.einsum("i,i", runs, self.total - runs) / 2 for runs in self.runs]
        is_defined = min(self.untied) > 1e-14 * self.total**2
        self.norm = np.sqrt(self.untied[0] * self.untied[1]) if is_defined else np.nan
        self.values = np.einsum("i,i", self.weights, self.earlier) / self.norm

    def _against_earlier(self, ys: Ints, starts: Ints, weights: Floats) -> Floats:
        return _concordance(ys, starts, weights, np.zeros((self.levels + 1, 2), self.precision))

    def influence(self) -> Floats:
        starts = self.x.starts
        weights = self.weights
        backwards = self.levels - 1 - self.ys[::-1], starts[-1] - starts[::-1], weights[::-1].copy()
        concordance = self.earlier + self._against_earlier(*backwards)[::-1]
        tied = np.repeat(self.runs[0], np.diff(starts)), self.runs[1][self.ys]
        shares = (self.total - tied[0]) / self.untied[0] + (self.total - tied[1]) / self.untied[1]
        influence = np.empty(len(weights))
        influence[self.x.rows] = weights * (concordance / self.norm - self.values * shares / 2)
        return influence


def _run_weights(order: Order, weights: Floats | None) -> Floats:
    if weights is None:
        return np.subtract(order.starts[1:], order.starts[:-1], dtype=np.float64)
    return np.add.reduceat(weights.take(order.rows), order.starts[:-1])


class CensoredKendall:
    """Tau-b over the pairs whose order in y is known, or that are exact and tied.

    Each y is a range of integer keys. A row is surely below one that starts after it ends.
    """

    def __init__(self, x: Order, y: Order, signs: Floats, weights: Floats | None) -> None:
        xs, ys = (values.per_row(np.arange(len(values.starts) - 1)) for values in (x, y))
        self.weights = w = np.ones(len(xs)) if weights is None else weights
        keys = 3 * ys + 2 + signs.astype(np.intp)
        top = 3 * len(ys) + 1
        start = np.where(signs < 0, 0, keys)
        end = np.where(signs > 0, top, keys)
        sides = (xs, start, end), (xs.max() - xs, top - end, top - start)
        self.concordance = sum(_balance_below(*side, w) for side in sides)
        self.untied_y = sum(_weight_below(0 * xs, a, b, w) for _, a, b in sides)
        tied_x = sum(_weight_below(*side, w) for side in sides)
        exact = w * (signs == 0)
        cells = np.unique(ys * len(xs) + xs, return_inverse=True)[1]
        only_y = (signs == 0) * (np.bincount(ys, exact)[ys] - np.bincount(cells, exact)[cells])
        self.untied_x = self.untied_y - tied_x + only_y
        norm = np.sqrt((w @ self.untied_x) * (w @ self.untied_y))
        self.norm = norm if norm > 1e-14 * w.sum() ** 2 else np.nan
        self.values = w @ self.concordance / self.norm

    def influence(self) -> Floats:
        w = self.weights
        shares = self.untied_x / (w @ self.untied_x) + self.untied_y / (w @ self.untied_y)
        return np.asarray(w * (2 * self.concordance / self.norm - self.values * shares))


def _balance_below(xs: Ints, start: Ints, end: Ints, weights: Floats) -> Floats:
    """Of the rows that end before each starts: the weight of those of lower x, less the higher."""
    events = Order.of(np.concatenate([start, end]).astype(np.float64))
    entering = np.concatenate([0 * weights, weights])[events.rows]
    balances = np.empty(2 * len(xs))
    tree = np.zeros((xs.max() + 2, 2))
    balances[events.rows] = _concordance(np.tile(xs, 2)[events.rows], events.starts, entering, tree)
    return balances[: len(xs)]


def _weight_below(xs: Ints, start: Ints, end: Ints, weights: Floats) -> Floats:
    """The weight of the rows of the same x that end before each starts."""
    base = xs * (max(start.max(), end.max()) + 1)
    order = (base + end).argsort()
    passed = np.append(0, weights[order].cumsum())
    ends = (base + end)[order]
    return np.asarray(passed[ends.searchsorted(base + start)] - passed[ends.searchsorted(base)])
