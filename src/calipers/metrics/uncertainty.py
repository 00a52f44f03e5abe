"""Scores of a whole predictive distribution, and whether its spread foretells the error."""

from collections.abc import Callable
from math import inf

import numpy as np

from calipers.data.arrays import is_constant
from calipers.data.predictions import Normal, z_of
from calipers.data.predictions.base import log_likelihood
from calipers.data.predictions.bounds import quantile_levels
from calipers.data.predictions.distributions import bare_members
from calipers.kernels import members as ensembles
from calipers.kernels.ranks import Spearman
from calipers.metrics.accuracy import correlation
from calipers.metrics.kinds import rank_metric, rowwise_metric, set_metric
from calipers.metrics.ranking import rank_correlation
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.tallies import Covariance
from calipers.typing import Floats

USUAL_QUANTILES = tuple(step / 20 for step in range(1, 20))
_CONSTANT = "the spread or the size of the errors is constant"
_SCORING_RULES = "Gneiting and Raftery (2007)"


@rowwise_metric(
    needs="density",
    better="lower",
    takes_bounds=True,
    formula="−mean log p(y)",
    source=_SCORING_RULES,
)
def nll(rows: Rows) -> Floats:
    """Negative log likelihood. It punishes a confident miss hardest.

    Examples:
        >>> round(cp.metrics.nll([0], cp.Normal([0], std=[1])), 3)
        0.919
    """
    log_density = log_likelihood(rows.prediction, rows.targets, rows.observations.censored)
    if np.count_nonzero(np.isnan(log_density)):
        raise UndefinedError("some rows have a variance of zero")
    return -log_density


@rowwise_metric(
    needs="distribution",
    better="lower",
    bounds=(0, inf),
    power=1,
    formula="mean (E|X − y| − E|X − X'| / 2)",
    source=_SCORING_RULES,
)
def crps(rows: Rows, *, fair: bool = False) -> Floats:
    """Continuous ranked probability score: the absolute error of a whole distribution.

    Args:
        fair: For members without spreads, remove the penalty for having few of them.

    Examples:
        >>> round(cp.metrics.crps([2], cp.Ensemble([[0, 1, 3]])), 3)
        0.667
    """
    if fair and (members := bare_members(rows.prediction)) is not None:
        return ensembles.crps(members, rows.targets, fair=True)
    return rows.prediction.crps(rows.targets)


@rowwise_metric(
    template="interval_score_{level}",
    needs="interval",
    better="lower",
    bounds=(0, inf),
    power=1,
    formula="mean (upper − lower + 2·distance outside / (1 − level))",
    source="Winkler (1972)",
)
def interval_score(rows: Rows, *, level: float = 0.95) -> Floats:
    """The width of the error bars, plus a penalty for each target outside it.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> cp.metrics.interval_score([3], cp.Interval([0], [2], level=0.5), level=0.5)
        6.0
    """
    lower, upper = rows.interval(level)
    outside: Floats = np.abs(rows.targets - rows.targets.clip(lower, upper))
    return upper - lower + 2 / (1 - level) * outside


@rowwise_metric(
    needs="quantiles",
    better="lower",
    bounds=(0, inf),
    power=1,
    formula="2·mean over rows and levels τ of (1[y < q] − τ)(q − y)",
    source="Bracher, Ray, Gneiting and Reich (2021)",
)
def wis(rows: Rows, *, levels: tuple[float, ...] | None = None) -> Floats:
    """Weighted interval score: CRPS as far as some quantiles can tell it.

    Args:
        levels: By default those of a `Quantiles` prediction, or else 0.05, 0.10, ..., 0.95.

    Examples:
        >>> cp.metrics.wis([1], cp.Quantiles([[0, 2]], [0.25, 0.75]))
        0.5
    """
    levels = levels_of(rows, levels)
    return np.asarray(2 * sum(quantile_loss(rows, level) for level in levels) / len(levels))


def levels_of(rows: Rows, chosen: tuple[float, ...] | None) -> tuple[float, ...]:
    return chosen or quantile_levels(rows.prediction) or USUAL_QUANTILES


def quantile_loss(rows: Rows, level: float) -> Floats:
    excess = rows.prediction.quantile(level) - rows.targets
    return np.asarray(((excess > 0) - level) * excess)


@rowwise_metric(
    template="interval_width_{level}",
    needs="interval",
    better="lower",
    bounds=(0, inf),
    caveat="A narrower interval is better only if its coverage holds.",
    formula="mean (upper − lower)",
)
def interval_width(rows: Rows, *, level: float = 0.95) -> Floats:
    """The mean width of the error bars, in the units of the target.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> round(cp.metrics.interval_width([0], cp.Normal([0], std=[1])), 3)
        3.92
    """
    if isinstance(rows.prediction, Normal) and level < 1:
        return 2 * z_of(level) * rows.prediction.std  # Exact, however large the mean is.
    lower, upper = rows.interval(level)
    return upper - lower


@set_metric(
    template="width_{level}",
    needs="interval",
    better="lower",
    bounds=(0, inf),
    no_interval="it divides by the targets' range, which grows with the number of rows",
    formula="interval_width / (max y − min y)",
    source="alf-core",
)
def width(rows: Rows, *, level: float = 0.95) -> float:
    """The mean width of the error bars, as a share of the targets' range.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> round(cp.metrics.width([0, 10], cp.Normal([0, 0], std=[1, 1])), 3)
        0.392
    """
    if is_constant(rows.targets):
        raise UndefinedError("the targets are constant")
    return interval_width.value(rows, level=level) / float(np.ptp(rows.targets))


@rank_metric(
    sliced=True,
    needs="std",
    better="higher",
    bounds=(-1, 1),
    undefined=_CONSTANT,
    formula="spearman of |m − y| and s",
    source="alf-core",
    averages_components=True,
)
def residual_spearman(rows: Rows) -> Callable[[Floats | None], Spearman]:
    """Rank correlation of spread and error: does the model know which rows it gets wrong?

    Examples:
        >>> round(cp.metrics.residual_spearman([1, 2, 3], cp.Normal([0, 0, 0], std=[1, 3, 2])), 3)
        0.5
    """
    by_std, by_error = rows.by_std_and_error
    is_flat = rows.is_constant(rows.prediction.std) | rows.misses_are_constant
    return rank_correlation(by_std, by_error, is_flat)


@rowwise_metric(
    correlation,
    needs="std",
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined=_CONSTANT,
    formula="pearson of |m − y| and s",
    source="alf-core",
    averages_components=True,
)
def residual_pearson(rows: Rows) -> Covariance:
    """Linear correlation of the predicted spread and the size of the error.

    Examples:
        >>> round(cp.metrics.residual_pearson([1, 2, 3], cp.Normal([0, 0, 0], std=[1, 3, 2])), 3)
        0.5
    """
    misses = rows.absolute_error
    if rows.misses_are_constant.any():
        first = rows.slices.per_row(misses[rows.slices.bounds[:-1]])
        is_flat = np.broadcast_to(rows.slices.per_row(rows.misses_are_constant), len(rows))
        misses = np.where(is_flat, first, misses)
    return Covariance(misses, rows.prediction.std)
