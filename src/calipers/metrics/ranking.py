"""Whether the predictions put the rows in the right order."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import TypeAlias

import numpy as np

from calipers.data.arrays import is_constant
from calipers.kernels import pairs, ranks
from calipers.kernels.ranks import Order, Weights
from calipers.metrics.kinds import set_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.typing import Floats

InLanes: TypeAlias = Callable[[Weights], Floats]
_CONSTANT = "the targets or the predictions are constant"


def rank_correlation(x: Order, y: Order) -> InLanes:
    return partial(ranks.spearman, x, y, x.places_in(y))


def _require_variation(rows: Rows) -> None:
    if is_constant(rows.targets) or is_constant(rows.prediction.mean):
        raise UndefinedError(_CONSTANT)


@set_metric(
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined=_CONSTANT,
    formula="pearson of the mid-ranks of y and m",
    source="Spearman (1904)",
)
def spearman(rows: Rows) -> InLanes:
    """Rank correlation of predictions and targets."""
    _require_variation(rows)
    return rank_correlation(*rows.by_mean_and_target)


@set_metric(
    better="higher",
    bounds=(-1, 1),
    transformed=True,
    undefined=_CONSTANT,
    formula="(concordant − discordant) / √(pairs untied in y · pairs untied in m)",
    source="Kendall (1945)",
)
def kendall(rows: Rows) -> InLanes:
    """Kendall's tau-b: pairs in the right order, less those in the wrong order, as a share."""
    _require_variation(rows)
    by_mean, by_target = rows.by_mean_and_target
    runs = by_target.per_row(np.arange(len(by_target.starts) - 1))
    return partial(pairs.kendall, by_mean, runs.take(by_mean.rows))


@set_metric(
    better="lower",
    bounds=(0, inf),
    transformed=True,
    formula="Σ softplus(m_low − m_high) over pairs / n²",
    source="alf-core",
)
def pairwise_xent(rows: Rows) -> InLanes:
    """Logistic loss on the order of each pair of rows. It depends on the predictions' scale."""
    by_mean, by_target = rows.by_mean_and_target
    means = rows.prediction.mean.take(by_mean.rows)
    return partial(pairs.pair_loss, means, by_mean, by_target, by_mean.places_in(by_target))
