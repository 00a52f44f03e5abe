"""Ensembles: members alone, which come sorted within each row, and equal mixtures of normals."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from calipers.kernels.normal import mean_absolute_of_pairs
from calipers.kernels.pieces import in_pieces
from calipers.typing import Floats


@in_pieces
def crps(members: Floats, targets: Floats, *, fair: bool) -> Any:
    """E|X − y| − E|X − X'| / 2. In sorted order the sum over pairs is a weighted sum."""
    size = members.shape[1]
    misses = members - targets[:, None]
    spread = np.einsum("rm,m->r", misses, np.arange(1.0 - size, size, 2))
    return (np.einsum("rm->r", np.abs(misses, out=misses)) - spread / (size - fair)) / size


@in_pieces
def central_level(members: Floats, targets: Floats) -> Any:
    """The least level whose central interval, interpolated linearly, holds each target."""
    last = members.shape[1] - 1
    row = np.arange(len(targets))
    below = np.count_nonzero(members < targets[:, None], axis=1)
    at_most = np.count_nonzero(members <= targets[:, None], axis=1)
    on_a_member = np.maximum(2 * below / last - 1, 1 - 2 * (at_most - 1) / last).clip(0)
    left = members[row, (below - 1).clip(0)]
    right = members[row, below.clip(0, last)]
    between = np.abs(2 * (below - (right - targets) / (right - left)) / last - 1)
    is_inside = (below > 0) & (below <= last)
    return np.select([below < at_most, is_inside], [on_a_member, between], np.inf)


@in_pieces
def mixture_crps(means: Floats, stds: Floats, targets: Floats) -> Any:
    """E|X − y| − E|X − X'| / 2, which visits every pair of members."""

    def total(gaps: Floats, spreads: Floats) -> Any:
        return mean_absolute_of_pairs(gaps.ravel(), spreads.ravel()).reshape(gaps.shape).sum(axis=1)

    size = means.shape[1]
    variances = stds**2
    spread = stds.sum(axis=1) / math.sqrt(math.pi)
    for lag in range(1, size):
        gaps = means[:, lag:] - means[:, :-lag]
        spread += total(gaps, np.sqrt(variances[:, lag:] + variances[:, :-lag]))
    return total(means - targets[:, None], stds) / size - spread / size**2


@in_pieces
def mixture_cdf(means: Floats, stds: Floats, x: Floats) -> Any:
    """P(X ≤ x) in each row."""
    gaps = x[:, None] - means
    return np.where(stds > 0, ndtr(gaps / stds), gaps >= 0).mean(axis=1)


def _mixture_density(means: Floats, stds: Floats, x: Floats) -> Any:
    """The mixture's density, from the members whose spread is above 0."""
    bells = np.exp(-0.5 * ((x[:, None] - means) / stds) ** 2) / stds
    return np.where(stds > 0, bells, 0).mean(axis=1) / math.sqrt(2 * math.pi)


@in_pieces
def mixture_quantile(means: Floats, stds: Floats, *, level: float) -> Any:
    """The least x with P(X ≤ x) ≥ level in each row.

    Newton's method, inside a bracket that starts as the range of the members' own quantiles.
    """
    quantiles = means + ndtri(level) * stds
    low = quantiles.min(axis=1)
    high = quantiles.max(axis=1)
    x = quantiles.mean(axis=1)
    high = np.where(mixture_cdf(means, stds, low) >= level, low, high)
    result = high.copy()
    open_rows = np.arange(len(means))
    step = 0
    while len(open_rows):
        below, slope = mixture_cdf(means, stds, x), _mixture_density(means, stds, x)
        is_near = np.abs(below - level) < 1e-12 * min(level, 1 - level)
        is_found = is_near & (slope * (high - low) > 1e-9)
        low = np.where(below < level, np.maximum(x, low), low)
        high = np.where(below < level, high, np.minimum(x, high))
        result[open_rows] = np.where(is_found, x, high)
        newton = x + (level - below) / slope
        step = step + 1
        x = np.where((step < 20) & (low < newton) & (newton < high), newton, low + (high - low) / 2)
        keep = ~is_found & (low < x) & (x < high)
        open_rows, means, stds, low, high, x = (
            column[keep] for column in (open_rows, means, stds, low, high, x)
        )
    return result
