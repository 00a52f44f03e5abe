"""Scores of a whole predictive distribution, and whether its spread foretells the error."""

from math import inf

import numpy as np

from calipers.data.arrays import is_constant
from calipers.metrics.accuracy import correlation
from calipers.metrics.kinds import row_metric, set_metric
from calipers.metrics.ranking import InLanes, rank_correlation
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.tallies import Covariance
from calipers.typing import Floats

USUAL_QUANTILES = tuple(step / 20 for step in range(1, 20))
_CONSTANT = "the spread or the size of the errors is constant"
_SCORING_RULES = "Gneiting and Raftery (2007)"


@row_metric(needs="density", better="lower", formula="−mean log p(y)", source=_SCORING_RULES)
def nll(rows: Rows) -> Floats:
    """Negative log likelihood. It punishes a confident miss hardest."""
    log_density = rows.prediction._log_density(rows.targets)
    if np.isnan(log_density).any():
        raise UndefinedError("some rows have a variance of zero")
    return -log_density


@row_metric(
    needs="distribution",
    better="lower",
    bounds=(0, inf),
    formula="mean (E|X − y| − E|X − X'| / 2)",
    source=_SCORING_RULES,
)
def crps(rows: Rows, *, fair: bool = False) -> Floats:
    """Continuous ranked probability score: the absolute error of a whole distribution.

    For members without spreads, `fair` removes the penalty for having few of them.
    """
    return rows.prediction._crps(rows.targets, fair)


@row_metric(
    template="interval_score_{level}",
    needs="interval",
    better="lower",
    bounds=(0, inf),
    formula="mean (upper − lower + 2·distance outside / (1 − level))",
    source="Winkler (1972)",
)
def interval_score(rows: Rows, *, level: float = 0.95) -> Floats:
    """The width of the central interval, plus a penalty for each target outside it."""
    lower, upper = rows.interval(level)
    outside: Floats = np.abs(rows.targets - rows.targets.clip(lower, upper))
    return upper - lower + 2 / (1 - level) * outside


@row_metric(
    needs="quantiles",
    better="lower",
    bounds=(0, inf),
    formula="2·mean over rows and levels τ of (1[y < q] − τ)(q − y)",
    source="Bracher, Ray, Gneiting and Reich (2021)",
)
def wis(rows: Rows, *, levels: tuple[float, ...] | None = None) -> Floats:
    """Weighted interval score: CRPS as far as some quantiles can tell it.

    The levels are those of a `Quantiles` prediction, and otherwise 0.05, 0.10, ..., 0.95.
    """
    levels = levels or getattr(rows.prediction, "levels", USUAL_QUANTILES)
    total = np.zeros(len(rows))
    for level in levels:
        excess = rows.prediction.quantile(level) - rows.targets
        total += ((excess > 0) - level) * excess
    return 2 * total / len(levels)


@row_metric(
    template="interval_width_{level}",
    needs="interval",
    better="lower",
    bounds=(0, inf),
    caveat="A narrower interval is better only if its coverage holds.",
    formula="mean (upper − lower)",
)
def interval_width(rows: Rows, *, level: float = 0.95) -> Floats:
    """The mean width of the central interval, in the units of the target."""
    return rows.prediction._width(level, rows.interval)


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
    """The mean width of the central interval, as a share of the targets' range."""
    if is_constant(rows.targets):
        raise UndefinedError("the targets are constant")
    return interval_width.value(rows, level=level) / float(np.ptp(rows.targets))


@set_metric(
    needs="std",
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined=_CONSTANT,
    formula="spearman of |m − y| and s",
    source="alf-core",
)
def residual_spearman(rows: Rows) -> InLanes:
    """Rank correlation of spread and error: does the model know which rows it gets wrong?"""
    if is_constant(rows.prediction.std) or not rows.misses_differ:
        raise UndefinedError(_CONSTANT)
    return rank_correlation(*rows.by_std_and_error)


@row_metric(
    correlation,
    needs="std",
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined=_CONSTANT,
    formula="pearson of |m − y| and s",
    source="alf-core",
)
def residual_pearson(rows: Rows) -> Covariance:
    """Linear correlation of the predicted spread and the size of the error."""
    misses = rows.absolute_error
    if not rows.misses_differ:
        misses = np.full(len(rows), misses[0])
    return Covariance(misses, rows.prediction.std)
