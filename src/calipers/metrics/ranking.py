"""Whether the predictions put the rows in the right order."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from calipers.kernels.pairs import CensoredKendall, Kendall, PairLoss
from calipers.kernels.ranks import AreaUnderCurve, Order, Spearman
from calipers.metrics import ceiling
from calipers.metrics.kinds import rank_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.typing import Bools, Floats

_CONSTANT = "the targets or the predictions are constant"


def rank_correlation(
    x: Order, y: Order, is_constant: Bools, rows: Rows | None = None
) -> Callable[[Floats | None], Spearman]:
    """Spearman's correlation under any weights. If x orders the targets, `rows` has its ranks."""

    def weighed(weights: Floats | None) -> Spearman:
        known = rows.target_ranks if rows and weights is rows.relative_weights else None
        correlation = Spearman(x, y, weights, known)
        correlation.values[is_constant] = np.nan
        return correlation

    return weighed


def _is_constant(rows: Rows) -> Bools:
    return rows.is_constant(rows.targets) | rows.is_constant(rows.prediction.mean)


@rank_metric(
    sliced=True,
    better="higher",
    bounds=(-1, 1),
    undefined=_CONSTANT,
    ceiling=ceiling.spearman,
    takes_bounds=True,
    scale_free=True,
    formula="pearson of the mid-ranks of y and m",
    source="Spearman (1904)",
    averages_components=True,
)
def spearman(rows: Rows) -> Callable[[Floats | None], Spearman]:
    """Rank correlation of predictions and targets.

    Censored measurements tie at their limit.

    Examples:
        >>> round(cp.metrics.spearman([1, 2, 3], [10, 30, 20]), 3)
        0.5
    """
    by_mean, by_target = rows.by_mean_and_target
    return rank_correlation(by_target, by_mean, _is_constant(rows), rows)


@rank_metric(
    better="higher",
    bounds=(-1, 1),
    undefined=_CONSTANT,
    takes_bounds=True,
    scale_free=True,
    formula="(concordant − discordant) / √(pairs untied in y · pairs untied in m)",
    source="Kendall (1945)",
    averages_components=True,
)
def kendall(rows: Rows) -> Callable[[Floats | None], Kendall | CensoredKendall]:
    """Kendall's tau-b: pairs in the right order, less those in the wrong order, as a share.

    Examples:
        >>> round(cp.metrics.kendall([1, 2, 3], [10, 30, 20]), 3)
        0.333
    """
    if _is_constant(rows):
        raise UndefinedError(_CONSTANT)
    by_mean, by_target = rows.by_mean_and_target
    if rows.observations.censored is not None:
        return partial(CensoredKendall, by_mean, by_target, rows.observations.censored)
    return partial(Kendall, by_mean, by_target)


@rank_metric(
    sliced=True,
    template="roc_auc_{threshold}",
    better="higher",
    bounds=(0, 1),
    undefined="all targets are on one side of the threshold",
    scale_free=True,
    formula="P(m of a row with y ≥ threshold > m of a row below it); ties count half",
    source="DeLong, DeLong and Clarke-Pearson (1988)",
)
def roc_auc(rows: Rows, *, threshold: float = 0.5) -> Callable[[Floats | None], AreaUnderCurve]:
    """The chance that a hit is ranked above a row that is none.

    Args:
        threshold: The least target that is a hit. The default suits targets of 0 and 1.

    Examples:
        >>> cp.metrics.roc_auc([0, 0, 1, 1], [1, 3, 2, 4])
        0.75
    """
    return partial(AreaUnderCurve, rows.by_mean, rows.targets >= threshold)


@rank_metric(
    better="lower",
    bounds=(0, inf),
    formula="Σ softplus(m_low − m_high) over pairs / n²",
    source="alf-core",
)
def pairwise_xent(rows: Rows) -> Callable[[Floats | None], PairLoss]:
    """Logistic loss on the order of each pair of rows. It depends on the predictions' scale.

    Examples:
        >>> round(cp.metrics.pairwise_xent([1, 2], [0, 0]), 3)
        0.173
    """
    by_mean, by_target = rows.by_mean_and_target
    return partial(PairLoss, rows.prediction.mean, by_mean, by_target)
