"""Scores of what a distribution says beyond a threshold, on the side of the good targets."""

import math

import numpy as np
from scipy.special import ndtr

from calipers.data.predictions import Normal
from calipers.data.predictions.distributions import bare_members
from calipers.kernels import members as ensembles
from calipers.metrics.kinds import rowwise_metric
from calipers.metrics.rows import Rows
from calipers.typing import Floats

# Other distributions than normals and ensembles are integrated over so many quantiles.
_LEVELS = 500


@rowwise_metric(
    template="brier_{threshold}",
    needs="distribution",
    better="lower",
    bounds=(0, 1),
    power=1,
    formula="mean (P(X ≥ threshold) − 1[y ≥ threshold])²",
    source="Brier (1950)",
)
def brier(rows: Rows, *, threshold: float = 0.5) -> Floats:
    """The squared error of the predicted chance that a target reaches a threshold.

    Args:
        threshold: The value to reach: from below, or with `maximize=False` from above.

    Examples:
        >>> cp.metrics.brier([3], cp.Ensemble([[0, 2]]), threshold=1)
        0.25
    """
    edge = np.nextafter(threshold, -np.inf) if rows.maximize else threshold
    return (rows.prediction.cdf(np.full(len(rows), edge)) - (rows.targets <= edge)) ** 2


@rowwise_metric(
    template="twcrps_{threshold}",
    needs="distribution",
    better="lower",
    bounds=(0, math.inf),
    power=1,
    formula="crps of max(X, threshold) against max(y, threshold)",
    source="Gneiting and Ranjan (2011)",
)
def twcrps(rows: Rows, *, threshold: float = 0.5) -> Floats:
    """Threshold-weighted CRPS: the part of the CRPS that lies beyond a threshold.

    Args:
        threshold: Values above it count, or with `maximize=False` those below.

    Examples:
        >>> cp.metrics.twcrps([3], cp.Ensemble([[-9, 3]]), threshold=1)
        0.5
    """
    prediction = rows.prediction
    clip = np.maximum if rows.maximize else np.minimum
    targets = clip(rows.targets, threshold)
    if (members := bare_members(prediction)) is not None:
        return ensembles.crps(clip(members, threshold), targets, fair=False)
    if isinstance(prediction, Normal):
        mean, std = prediction.mean, prediction.std
        start, end = (rows.merit(x - mean) / std for x in (threshold, targets))
        area = _squared_tail(-end) - _squared_tail(-start) + _squared_tail(end)
        return np.where(std > 0, std * area, np.abs(clip(mean, threshold) - targets))
    losses = np.zeros(len(rows))
    for level in (np.arange(_LEVELS) + 0.5) / _LEVELS:
        excess = clip(prediction.quantile(level), threshold) - targets
        losses += ((excess > 0) - level) * excess
    return 2 * losses / _LEVELS


def _squared_tail(z: Floats) -> Floats:
    """The integral of (1 − Φ)² from z to infinity."""
    tail = ndtr(-z)
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(tail * (2 * density - z * tail) - ndtr(-z * 2**0.5) / math.sqrt(math.pi))
