"""Sums over all pairs of rows in O(n log n). A row is never paired with its own copy."""

from itertools import accumulate
from math import comb, exp

import numpy as np

from calipers.kernels.jit import kernel
from calipers.kernels.ranks import Lanes, Order, Weights, centred_ranks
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


@kernel()
def _loss(
    means: Floats, lanes: Lanes, mean_ranks: Floats, target_ranks: Floats, places: Ints
) -> Floats:
    width, middle = mean_ranks.shape[1], means[len(means) // 2]
    # Each power of exp(−gap), summed over the earlier rows, is a decaying running sum.
    earlier = np.zeros((len(_LOG1P), width))
    total, weight, loss = np.zeros(width), np.zeros(width), np.zeros(width)
    for i, place in enumerate(places):
        decay, power = exp(means[max(i - 1, 0)] - means[i]), 1.0
        for lane in range(width):
            weight[lane] = lanes.counts[lanes.unit[i], lane] * lanes.weight[i]
            loss[lane] = (means[i] - middle) * (mean_ranks[i, lane] - target_ranks[place, lane])
        for k in range(len(_LOG1P)):
            power *= decay
            for lane in range(width):
                decayed = earlier[k, lane] * power
                loss[lane] += _LOG1P[k] * decayed
                earlier[k, lane] = decayed + weight[lane]
        for lane in range(width):
            total[lane] += weight[lane] * loss[lane]
    return total


def pair_loss(
    means: Floats, by_mean: Order, by_target: Order, places: Ints, weights: Weights
) -> Floats:
    """Σ softplus(m_low − m_high) over pairs, over the squared total weight. `means` are sorted.

    For a gap d between two means the loss is log(1 + exp(−|d|)), plus |d| if the pair is in the
    wrong order. Summed over pairs, that second part is Σ m·(rank of m − rank of y).
    """
    lanes, total = weights.along(by_mean)
    ranks = centred_ranks(by_mean, weights)[0], centred_ranks(by_target, weights)[0]
    return _loss(means, lanes, *ranks, places) / total**2


@kernel(inline=True)
def _tau(starts: Ints, ys: Ints, lanes: Lanes, tree: Floats, width: int) -> Floats:
    """Rows enter a Fenwick tree over y in the order of x, a whole run of ties at a time.

    Each node's sum has the weight at its own y beside it, so that one cache miss fetches both.
    """
    entered, balance, below = np.zeros(width), np.zeros(width), np.zeros(width)
    x_pairs, y_pairs, weight = np.zeros(width), np.zeros(width), np.zeros(width)
    for run in range(len(starts) - 1):
        for i in range(starts[run], starts[run + 1]):
            node = ys[i]
            for lane in range(width):
                below[lane] = tree[node, _OWN, lane] / 2
            while node > 0:
                for lane in range(width):
                    below[lane] += tree[np.uintp(node), _SUM, lane]
                node &= node - 1
            for lane in range(width):
                own = lanes.counts[lanes.unit[i], lane] * lanes.weight[i]
                balance[lane] += own * (2 * below[lane] - entered[lane])
                x_pairs[lane] += own * entered[lane]
        for i in range(starts[run], starts[run + 1]):
            for lane in range(width):
                weight[lane] = lanes.counts[lanes.unit[i], lane] * lanes.weight[i]
                tree[ys[i], _OWN, lane] += weight[lane]
                entered[lane] += weight[lane]
            node = ys[i] + 1
            while node < len(tree):
                for lane in range(width):
                    tree[np.uintp(node), _SUM, lane] += weight[lane]
                node += node & -node
    below[:] = 0.0
    for run in range(len(tree)):
        for lane in range(width):
            y_pairs[lane] += tree[run, _OWN, lane] * below[lane]
            below[lane] += tree[run, _OWN, lane]
    for lane in range(width):
        pairs = x_pairs[lane] * y_pairs[lane]
        balance[lane] = balance[lane] / np.sqrt(pairs) if pairs > 0 else np.nan
    return balance


@kernel()
def _tau_in_lanes(starts: Ints, ys: Ints, lanes: Lanes, tree: Floats) -> Floats:
    if tree.shape[2] == 1:  # Compiled apart, the plain value runs without loops over lanes.
        return _tau(starts, ys, lanes, tree, 1)
    return _tau(starts, ys, lanes, tree, tree.shape[2])


def kendall(x: Order, ys: Ints, weights: Weights) -> Floats:
    """Kendall's tau-b in each lane, given each row's run of y, in the order of x."""
    lanes, total = weights.along(x)
    # The tree waits on memory, and float32 holds counts exactly up to 16 million.
    dtype = np.float32 if weights.row is None and total.max() <= 1 << 24 else float
    return _tau_in_lanes(x.starts, ys, lanes, np.zeros((ys.max() + 2, 2, len(total)), dtype))
