"""How close the point predictions are to the targets."""

from math import inf
from typing import Any

import numpy as np

from calipers.metrics import ceiling
from calipers.metrics.kinds import rowwise_metric, set_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.tallies import Covariance
from calipers.typing import Bools, Floats

CONSTANT_TARGETS = "the targets are constant"
DIRECTION_THRESHOLD = 0.1


@rowwise_metric(
    better="lower",
    bounds=(0, inf),
    power=1,
    takes_bounds=True,
    ceiling=ceiling.mse,
    formula="mean (m − y)²",
)
def mse(rows: Rows) -> Floats:
    """Mean squared error.

    Examples:
        >>> cp.metrics.mse([1, 2], [1, 4])
        2.0
    """
    return rows.squared_error


@rowwise_metric(
    np.sqrt,
    better="lower",
    bounds=(0, inf),
    power=0.5,
    takes_bounds=True,
    ceiling=ceiling.rmse,
    formula="√mse",
)
def rmse(rows: Rows) -> Floats:
    """Root mean squared error, in the units of the target.

    Examples:
        >>> cp.metrics.rmse([0, 0], [3, -3])
        3.0
    """
    return rows.squared_error


@rowwise_metric(
    better="lower",
    bounds=(0, inf),
    power=1,
    takes_bounds=True,
    ceiling=ceiling.mae,
    formula="mean |m − y|",
)
def mae(rows: Rows) -> Floats:
    """Mean absolute error, in the units of the target.

    Examples:
        >>> cp.metrics.mae([1, 2], [2, 5])
        2.0
    """
    return rows.absolute_error


@rowwise_metric(
    lambda miss, spread: miss / spread,
    better="lower",
    bounds=(0, inf),
    transformed=True,
    streams=False,
    formula="mae / mean |y − mean y|",
    averages_components=True,
)
def rae(rows: Rows) -> tuple[Floats, Floats]:
    """Relative absolute error. Always predicting the targets' mean would score 1.

    Examples:
        >>> cp.metrics.rae([0, 4], [1, 3])
        0.5
    """
    if rows.is_constant(rows.targets):
        raise UndefinedError(CONSTANT_TARGETS)
    centred = rows.targets - np.average(rows.targets, weights=rows.weights)
    # The second term sums to zero. It carries each row's influence through the mean.
    lean = np.average(np.sign(centred), weights=rows.weights)
    return rows.absolute_error, np.abs(centred) - lean * centred


@set_metric(
    better="lower",
    bounds=(0, inf),
    no_interval="no bootstrap interval is valid for a maximum",
    takes_bounds=True,
    formula="max |m − y|",
)
def max_error(rows: Rows) -> float:
    """The largest absolute error. It grows with the number of rows.

    Examples:
        >>> cp.metrics.max_error([1, 2], [2, 5])
        3.0
    """
    return float(rows.absolute_error.max())


@rowwise_metric(better=0.0, takes_bounds=True, formula="mean (m − y)")
def bias(rows: Rows) -> Floats:
    """Mean error. It is positive when the predictions are too high.

    Examples:
        >>> cp.metrics.bias([1, 2], [2, 5])
        2.0
    """
    return rows.error


@rowwise_metric(
    lambda mse, targets: mse / targets[0, 0],
    better="lower",
    bounds=(0, inf),
    transformed=True,
    undefined=CONSTANT_TARGETS,
    formula="mse / var y",
    averages_components=True,
)
def nmse(rows: Rows) -> tuple[Floats, Covariance]:
    """Mean squared error over the variance of the targets. Their mean would score 1.

    Examples:
        >>> cp.metrics.nmse([0, 2], [1, 1])
        1.0
    """
    return rows.squared_error, Covariance(rows.targets)


@rowwise_metric(
    lambda *means: 1 - nmse.finish(*means),
    better="higher",
    bounds=(-inf, 1),
    transformed=True,
    undefined=CONSTANT_TARGETS,
    ceiling=ceiling.r2,
    formula="1 − nmse",
    averages_components=True,
)
def r2(rows: Rows) -> Any:
    """The share of the targets' variance that is explained. Below 0, their mean does better.

    Examples:
        >>> cp.metrics.r2([0, 4], [1, 3])
        0.75
    """
    return nmse.function(rows)


def correlation(covariance: Any) -> Any:
    return covariance[0, 1] / (np.sqrt(covariance[0, 0]) * np.sqrt(covariance[1, 1]))


@rowwise_metric(
    correlation,
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined="the targets or the predictions are constant",
    ceiling=ceiling.pearson,
    scale_free=True,
    formula="cov(y, m) / √(var y · var m)",
    averages_components=True,
)
def pearson(rows: Rows) -> Covariance:
    """Linear correlation of predictions and targets. It is blind to bias and to scale.

    Examples:
        >>> round(cp.metrics.pearson([1, 2, 3], [30, 10, 20]), 3)
        -0.5
    """
    return Covariance(rows.targets, rows.prediction.mean)


@rowwise_metric(
    np.divide,
    better="higher",
    bounds=(0, 1),
    method="wilson",
    undefined="no target is as far as eps from zero",
    formula="share of sign m = sign y, among |y| ≥ eps",
    source="dotime",
)
def direction_accuracy(rows: Rows, *, eps: float = DIRECTION_THRESHOLD) -> tuple[Bools, Bools]:
    """How often the sign is right, where the target is clearly not zero. Predicting 0 is wrong.

    Args:
        eps: Targets nearer to zero than this do not count.

    Examples:
        >>> cp.metrics.direction_accuracy([1, -1, 0.01], [2, 2, -2])
        0.5
    """
    counted = np.abs(rows.targets) >= eps
    return counted & (np.sign(rows.prediction.mean) * np.sign(rows.targets) > 0), counted
