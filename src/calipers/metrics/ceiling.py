"""What a perfect model would score against noisy measurements.

Each function gives the low end, the middle and the high end. The noise is taken to be normal.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtr, ndtri

from calipers.kernels.ranks import Order
from calipers.metrics.rows import Rows
from calipers.typing import Bools, Floats

Ceiling: TypeAlias = Callable[[Rows, float], Floats]
_DRAWS = 200
_GRID = 80
_STEPS = 40
_MOST_ROWS = 2000


class Noise(NamedTuple):
    """Each row's share of the weight, its noise, and one over that noise's degrees of freedom."""

    shares: Floats
    std: Floats
    doubt: Floats
    # False for a lone measurement, whose noise is borrowed from the rows with replicates.
    is_own: Bools

    @classmethod
    def of(cls, rows: Rows) -> "Noise":
        std, freedom = rows.observations.std, rows.observations.freedom
        assert std is not None
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        freedom = np.full(len(rows), np.inf) if freedom is None else freedom
        doubt = np.divide(1, freedom, out=0 * std, where=freedom > 0)
        return cls(weights / weights.sum(), std, doubt, (freedom > 0) | (not freedom.any()))

    def relative_variance(self, means: Floats, variances: Floats) -> float:
        """The relative variance of a sum of terms.

        Noise that is borrowed from other rows is only as well known as theirs.
        """
        chosen_rows = self.is_own if means[self.is_own].any() else slice(None)
        return float(variances[chosen_rows].sum() / means[chosen_rows].sum() ** 2)


def _tails(level: float) -> Floats:
    return np.array([(1 - level) / 2, 0.5, (1 + level) / 2])


def mse(rows: Rows, level: float) -> Floats:
    """A scaled χ², whose variance includes that of the noise's own estimate."""
    shares, std, doubt, _ = noise = Noise.of(rows)
    terms = shares * std**2
    if not (mean := terms.sum()):
        return np.zeros(3)
    terms /= mean
    shape = 1 / noise.relative_variance(terms, 2 * terms**2 * (1 + doubt) / (1 + 2 * doubt))
    return np.asarray(mean * gammaincinv(shape, _tails(level)) / shape)


def rmse(rows: Rows, level: float) -> Floats:
    return np.sqrt(mse(rows, level))


def mae(rows: Rows, level: float) -> Floats:
    shares, std, doubt, _ = noise = Noise.of(rows)
    if not std.any():
        return np.zeros(3)
    half = 0.5 / np.maximum(doubt, 1e-6)
    shortfall = np.exp(gammaln(half + 0.5) - gammaln(half)) / np.sqrt(half)  # Of a sample's std.
    terms = np.sqrt(2 / np.pi) * shares * std / shortfall
    variance = noise.relative_variance(
        terms, (shares * std) ** 2 * (1 + 2 / np.pi * (shortfall**-2 - 2))
    )
    return np.asarray(terms.sum() * (1 + ndtri(_tails(level)) * variance**0.5)).clip(0)


def r2(rows: Rows, level: float) -> Floats:
    shares = Noise.of(rows).shares
    return np.asarray(
        1 - mse(rows, level)[::-1] / (shares @ (rows.targets - shares @ rows.targets) ** 2)
    )


def pearson(rows: Rows, level: float) -> Floats:
    return np.asarray(np.sqrt(r2(rows, level).clip(0)))


def spearman(rows: Rows, level: float) -> Floats:
    """The range of a perfect model's Spearman.

    It depends on how densely the true values lie, which the noise hides.

    So their distribution is deconvolved on a grid, once for each of many weightings of the rows,
    and true values are drawn for the measurements that were seen.
    """
    rng = np.random.default_rng(0)
    rows = rows.take(rng.permutation(len(rows))[:_MOST_ROWS])
    shares, std, doubt, _ = Noise.of(rows)
    if not std.any():
        return np.ones(3)
    # A row's own replicates say little, so its noise is drawn towards the usual.
    variances = (std**2 + 2 * doubt * np.mean(std**2)) / (1 + 2 * doubt)
    noise = np.sqrt(np.maximum(variances, 1e-12 * variances.max()))
    y = rows.targets
    edges = np.unique(np.quantile(y, np.linspace(0, 1, _GRID + 1)))
    if len(edges) < 2:
        return np.full(3, np.nan)
    truths = _true_values(y, noise, edges, rng)
    ranks = np.array([Order.of(x).centred_ranks(rows.weights) for x in (y, *truths)])
    ranks /= np.sqrt(ranks**2 @ shares)[:, None]
    found = np.quantile(ranks[1:] @ (shares * ranks[0]), _tails(level))
    # What it lacks of 1 grows with the noise's variance, which is itself unsure.
    squares = mse(rows, level)
    widths = np.hypot(found - found[1], (1 - found[1]) * (squares[::-1] / squares[1] - 1))
    return np.asarray(found[1] + widths * [-1, 0, 1]).clip(-1, 1)


def _true_values(y: Floats, noise: Floats, edges: Floats, rng: np.random.Generator) -> Floats:
    """Draws as (draws, rows). The true values' density is flat between the edges."""
    below = ndtr((edges - y[:, None]) / noise[:, None])
    likelihood = np.diff(below) / np.diff(edges) + 1e-300
    weights = rng.exponential(size=(_DRAWS, len(y)))
    masses = np.ones((_DRAWS, len(edges) - 1))
    for _ in range(_STEPS):
        masses *= (weights / (masses @ likelihood.T)) @ likelihood
    draws = np.empty(weights.shape)
    row = np.arange(len(y))
    for draw, mass in zip(draws, masses, strict=True):
        passed = (likelihood * mass).cumsum(axis=1)
        cell = (passed < rng.random((len(y), 1)) * passed[:, -1:]).sum(axis=1)
        level = rng.uniform(below[row, cell], below[row, cell + 1])
        draw[:] = (y + noise * ndtri(level)).clip(edges[cell], edges[cell + 1])
    return draws
