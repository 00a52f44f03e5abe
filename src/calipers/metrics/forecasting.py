"""The scores that forecasters publish."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

import numpy as np

from calipers.metrics.accuracy import correlation
from calipers.metrics.kinds import RowMetric, rowwise_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.tallies import Covariance
from calipers.metrics.uncertainty import interval_score, levels_of, quantile_loss, wis
from calipers.typing import Floats

_HYNDMAN = "Hyndman and Koehler (2006)"
_M4 = "Makridakis, Spiliotis and Assimakopoulos (2020)"


def _over(losses: Floats, divisors: Floats) -> Floats:
    """No loss over nothing is 0."""
    if losses[divisors == 0].any():
        raise UndefinedError("some rows would divide by 0")
    return losses / np.where(divisors == 0, 1, divisors)


def _size(rows: Rows) -> Floats:
    return np.abs(rows.targets)


def _per_size(loss: Any, size: Any) -> Any:
    return loss / np.where(size.real > 0, size, np.nan)


def _scale(rows: Rows) -> Floats:
    assert rows.observations.scale is not None
    return rows.observations.scale


@rowwise_metric(
    better="lower", bounds=(0, inf), power=1, divisor=_size, formula="mean |m − y| / |y|"
)
def mape(rows: Rows) -> Floats:
    """Mean absolute percentage error, as a share. It favours predictions that are too low.

    Examples:
        >>> cp.metrics.mape([2, 4], [3, 4])
        0.25
    """
    return _over(rows.absolute_error, _size(rows))


@rowwise_metric(better="lower", bounds=(0, 2), formula="mean 2·|m − y| / (|y| + |m|)", source=_M4)
def smape(rows: Rows) -> Floats:
    """Symmetric mean absolute percentage error, as a share from 0 to 2.

    Examples:
        >>> cp.metrics.smape([1, 0], [3, 0])
        0.5
    """
    return _over(2 * rows.absolute_error, _size(rows) + np.abs(rows.prediction.mean))


@rowwise_metric(
    better="lower",
    bounds=(0, inf),
    power=1,
    scaled=True,
    streams=False,
    sliced=True,
    divisor=_scale,
    formula="mean |m − y| / scale",
    source=_HYNDMAN,
)
def mase(rows: Rows) -> Floats:
    """Mean absolute scaled error. Below 1, it beats what the naive forecast did in the past.

    Args:
        scale: Each row's scale: the mean error of the naive forecast in its series' past.

    Examples:
        >>> cp.metrics.mase([1, 2], [2, 5], scale=[4, 4])
        0.5
    """
    return _over(rows.absolute_error, _scale(rows))


@rowwise_metric(
    np.sqrt,
    better="lower",
    bounds=(0, inf),
    power=0.5,
    scaled=True,
    streams=False,
    sliced=True,
    divisor=_scale,
    formula="√mean ((m − y) / scale)²",
    source="Makridakis, Spiliotis and Assimakopoulos (2022)",
)
def rmsse(rows: Rows) -> Floats:
    """Root mean squared scaled error.

    Args:
        scale: Each row's scale: the RMSE of the naive forecast in its series' past.

    Examples:
        >>> cp.metrics.rmsse([1, 2], [3, 4], scale=[4, 4])
        0.5
    """
    scale = rows.observations.rms_scale
    return _over(rows.absolute_error, _scale(rows) if scale is None else scale) ** 2


@rowwise_metric(
    _per_size,
    better="lower",
    bounds=(0, inf),
    transformed=True,
    undefined="every target is 0",
    formula="Σ |m − y| / Σ |y|",
    source="Kolassa and Schütz (2007)",
)
def wape(rows: Rows) -> tuple[Floats, Floats]:
    """Weighted absolute percentage error: the errors, as a share of the targets' size.

    Examples:
        >>> cp.metrics.wape([1, 3], [2, 3])
        0.25
    """
    return rows.absolute_error, _size(rows)


def _efficiency(covariance: Any, target: Any, prediction: Any) -> Any:
    spreads = np.sqrt(covariance[1, 1] / covariance[0, 0])
    means = prediction / np.where(target.real != 0, target, np.nan)
    return 1 - np.sqrt((correlation(covariance) - 1) ** 2 + (spreads - 1) ** 2 + (means - 1) ** 2)


@rowwise_metric(
    _efficiency,
    better="higher",
    bounds=(-inf, 1),
    transformed=True,
    undefined="the targets or the predictions are constant, or the targets' mean is 0",
    formula="1 − √((pearson − 1)² + (sd m / sd y − 1)² + (mean m / mean y − 1)²)",
    source="Gupta, Kling, Yilmaz and Martinez (2009)",
)
def kge(rows: Rows) -> tuple[Covariance, Floats, Floats]:
    """Kling-Gupta efficiency. It is 1 if the correlation, the spread and the mean are all right.

    Examples:
        >>> round(cp.metrics.kge([1, 2, 3], [2, 3, 4]), 3)
        0.5
    """
    return Covariance(rows.targets, rows.prediction.mean), rows.targets, rows.prediction.mean


@rowwise_metric(
    better="lower",
    bounds=(0, inf),
    power=1,
    template="msis_{level}",
    needs="interval",
    scaled=True,
    streams=False,
    sliced=True,
    divisor=_scale,
    formula="mean interval_score / scale",
    source=_M4,
)
def msis(rows: Rows, *, level: float = 0.95) -> Floats:
    """Mean scaled interval score.

    Args:
        scale: Each row's scale, as for `mase`.
        level: The probability that each interval is meant to hold.

    Examples:
        >>> cp.metrics.msis([3], cp.Interval([0], [2], level=0.5), level=0.5, scale=[2])
        3.0
    """
    return _over(interval_score.function(rows, level=level), _scale(rows))


@rowwise_metric(
    better="lower",
    bounds=(0, inf),
    power=1,
    template="pinball_{level}",
    needs="quantiles",
    formula="mean (1[y < q] − level)(q − y)",
)
def pinball(rows: Rows, *, level: float = 0.9) -> Floats:
    """The quantile loss at one level.

    Args:
        level: The level of the quantile.

    Examples:
        >>> cp.metrics.pinball([4], cp.Quantiles([[2]], [0.75]), level=0.75)
        1.5
    """
    return quantile_loss(rows, level)


@rowwise_metric(
    _per_size,
    needs="quantiles",
    better="lower",
    bounds=(0, inf),
    transformed=True,
    undefined="every target is 0",
    formula="wis / mean |y|",
)
def wql(rows: Rows, *, levels: tuple[float, ...] | None = None) -> tuple[Floats, Floats]:
    """Weighted quantile loss: the weighted interval score, as a share of the targets' size.

    Args:
        levels: As for `wis`.

    Examples:
        >>> cp.metrics.wql([4], cp.Quantiles([[3, 5]], [0.25, 0.75]))
        0.125
    """
    return wis.function(rows, levels=levels), _size(rows)


def _part_of_wis(power: int, formula: str) -> Callable[[Callable[..., Any]], RowMetric]:
    return rowwise_metric(
        needs="quantiles",
        better="lower",
        bounds=(0, inf),
        power=power,
        caveat="One part can be made small at the cost of the others. Go by wis.",
        formula=formula,
        source=wis.source,
    )


def _intervals(rows: Rows, levels: Any) -> Iterator[tuple[float, float, Floats, Floats]]:
    """Each central interval's weight, lower level and ends. The median counts as half of one."""
    levels = sorted(levels_of(rows, levels))
    for low, high in zip(levels, reversed(levels), strict=True):
        if abs(low + high - 1) > 1e-9:
            raise UndefinedError("its levels do not pair up into central intervals")
        if low <= high:
            weight = (1 + (low < high)) / len(levels)
            yield weight, low, rows.prediction.quantile(low), rows.prediction.quantile(high)


@_part_of_wis(0, "2·Σ τ·(upper − lower) / number of levels")
def wis_dispersion(rows: Rows, *, levels: tuple[float, ...] | None = None) -> Any:
    """The part of the weighted interval score that is due to the error bars' width.

    Args:
        levels: As for `wis`.

    Examples:
        >>> cp.metrics.wis_dispersion([5], cp.Quantiles([[0, 2]], [0.25, 0.75]))
        0.5
    """
    return sum(w * level * (upper - lower) for w, level, lower, upper in _intervals(rows, levels))


@_part_of_wis(1, "2·Σ max(lower − y, 0) / number of levels")
def wis_overprediction(rows: Rows, *, levels: tuple[float, ...] | None = None) -> Any:
    """The part of the weighted interval score that is due to targets below their error bars.

    Args:
        levels: As for `wis`.

    Examples:
        >>> cp.metrics.wis_overprediction([-1], cp.Quantiles([[0, 2]], [0.25, 0.75]))
        1.0
    """
    return sum(w * (lower - rows.targets).clip(0) for w, _, lower, _ in _intervals(rows, levels))


@_part_of_wis(1, "2·Σ max(y − upper, 0) / number of levels")
def wis_underprediction(rows: Rows, *, levels: tuple[float, ...] | None = None) -> Any:
    """The part of the weighted interval score that is due to targets above their error bars.

    Args:
        levels: As for `wis`.

    Examples:
        >>> cp.metrics.wis_underprediction([5], cp.Quantiles([[0, 2]], [0.25, 0.75]))
        3.0
    """
    return sum(w * (rows.targets - upper).clip(0) for w, _, _, upper in _intervals(rows, levels))
