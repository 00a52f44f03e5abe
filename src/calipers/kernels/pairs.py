"""Sums over all pairs of rows in O(n log n). A row is never paired with its own copy."""

from itertools import accumulate
from math import comb, exp

import numpy as np

from calipers.arrays import Floats, Ints
from calipers.kernels.jit import kernel
from calipers.kernels.ranks import Order, Weights, centred_ranks


def _log1p_series(terms: int) -> Floats:
    """Coefficients of u, u², ... whose sum is log(1 + u) on [0, 1], to 2/5.8**terms of its value.

    This is the alternating series, accelerated with the coefficients of a Chebyshev polynomial
    (Cohen, Rodriguez Villegas and Zagier, 2000).
    """
    chebyshev = [terms * comb(terms + k, 2 * k) * 4**k // (terms + k) for k in range(terms + 1)]
    *partial, whole = accumulate(chebyshev)
    return np.array([(-1) ** k * (whole - part) / whole / (k + 1) for k, part in enumerate(partial)])


_LOG1P = _log1p_series(20)


@kernel()
def _soft_part(values: Floats, rows: Ints, weights: Weights) -> Floats:
    """Σ w·w'·log(1 + exp(−gap)) over pairs. Each power of exp(−gap) is a decaying running sum."""
    lanes = weights.counts.shape[1]
    earlier = np.zeros((len(_LOG1P), lanes))
    total, weight, loss = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    previous = values[rows[0]]
    for row in rows:
        decay, power = exp(previous - values[row]), 1.0
        previous = values[row]
        for lane in range(lanes):
            weight[lane] = weights.counts[weights.unit[row], lane] * weights.row[row]
            loss[lane] = 0.0
        for k in range(len(_LOG1P)):
            power *= decay
            for lane in range(lanes):
                decayed = earlier[k, lane] * power
                loss[lane] += _LOG1P[k] * decayed
                earlier[k, lane] = decayed + weight[lane]
        for lane in range(lanes):
            total[lane] += weight[lane] * loss[lane]
    return total


def pair_loss(means: Floats, by_mean: Order, by_target: Order, weights: Weights) -> Floats:
    """Σ softplus(m_low − m_high) over pairs, over the squared total weight.

    For a gap d between two means the loss is log(1 + exp(−|d|)), plus |d| if the pair is in the
    wrong order. Summed over pairs, that second part is Σ m·(rank of m − rank of y).
    """
    total = weights.total()
    displacement = centred_ranks(by_mean, weights, total)[0]
    displacement -= centred_ranks(by_target, weights, total)[0]
    displacement *= weights.counts[weights.unit]
    centred = (means - means[by_mean.rows[len(means) // 2]]) * weights.row
    hard_part: Floats = np.einsum("r,rl->l", centred, displacement)
    return (hard_part + _soft_part(means, by_mean.rows, weights)) / total**2


@kernel()
def kendall(x: Order, y_run: Ints, y_runs: int, weights: Weights) -> Floats:
    """Kendall's tau-b in each lane, given each row's run in the order of y.

    Rows enter a Fenwick tree over y in the order of x, a whole run of ties at a time.
    """
    lanes = weights.counts.shape[1]
    tree, at_y = np.zeros((y_runs + 1, lanes)), np.zeros((y_runs, lanes))
    entered, balance, below = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    x_pairs, y_pairs, weight = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    ys, units, row_weights = y_run[x.rows], weights.unit[x.rows], weights.row[x.rows]
    for run in range(len(x.starts) - 1):
        for i in range(x.starts[run], x.starts[run + 1]):
            below[:] = 0.0
            node = ys[i]
            while node > 0:
                for lane in range(lanes):
                    below[lane] += tree[node, lane]
                node &= node - 1
            for lane in range(lanes):
                own = weights.counts[units[i], lane] * row_weights[i]
                balance[lane] += own * (2 * below[lane] + at_y[ys[i], lane] - entered[lane])
                x_pairs[lane] += own * entered[lane]
        for i in range(x.starts[run], x.starts[run + 1]):
            for lane in range(lanes):
                weight[lane] = weights.counts[units[i], lane] * row_weights[i]
                at_y[ys[i], lane] += weight[lane]
                entered[lane] += weight[lane]
            node = ys[i] + 1
            while node <= y_runs:
                for lane in range(lanes):
                    tree[node, lane] += weight[lane]
                node += node & -node
    below[:] = 0.0
    for run in range(y_runs):
        for lane in range(lanes):
            y_pairs[lane] += at_y[run, lane] * below[lane]
            below[lane] += at_y[run, lane]
    for lane in range(lanes):
        pairs = x_pairs[lane] * y_pairs[lane]
        balance[lane] = balance[lane] / np.sqrt(pairs) if pairs > 0 else np.nan
    return balance
