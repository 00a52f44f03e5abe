"""What you get by choosing the k rows that the model ranks highest."""

from fractions import Fraction
from math import inf
from typing import Any

import numpy as np

from calipers.data.arrays import is_constant
from calipers.kernels.selection import Cut, Weights
from calipers.metrics.kinds import Picks, Top, cut_metric, odd_pick, rowwise_metric, set_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.typing import Bools, Floats

BATCH = 100


def _mean_of_top(k: int, origin: float, total: Floats) -> Floats:
    return origin + total / k


def cut_size(k: int | str, rows: int) -> int:
    """A share of the rows is rounded down, but is at least one."""
    return max(1, int(Fraction(k[:-1]) * rows / 100)) if isinstance(k, str) else k


def _cuts(rows: Rows, k: int) -> tuple[Cut, Cut]:
    """The model's choice, and the best possible one."""
    if k > len(rows):
        raise UndefinedError("k is more than the number of rows")
    return Cut(rows.merit(rows.prediction.mean), k), Cut(rows.merit(rows.targets), k)


@cut_metric(
    _mean_of_top,
    template="selected_mean_at_{k}",
    better="higher",
    follows_goal=True,
    scale_free=True,
    formula="mean y over the k rows of best m",
)
def selected_mean_at_k(rows: Rows, *, k: int | str = BATCH) -> list[Top]:
    """The mean target of the k rows that the model ranks highest.

    Args:
        k: How many rows are picked, or a share of them such as "10%".

    Examples:
        >>> cp.metrics.selected_mean_at_k([5, 1, 3], [9, 8, 0], k=2)
        3.0
    """
    return [Top(rows.merit(rows.prediction.mean), rows.targets, cut_size(k, len(rows)))]


@cut_metric(
    lambda k, origin, best, chosen: best - chosen,
    template="regret_at_{k}_ucb_{exploration}",
    needs=lambda k, exploration: "std" if exploration else "mean",
    better="lower",
    bounds=(0, inf),
    needs_spare_row=True,
    undefined="k is not less than the number of rows, so there is nothing to choose",
    formula="Σ of the k best y − Σ y over the k rows of best m + exploration·s",
    source="alf-core",
)
def regret(rows: Rows, *, k: int | str = BATCH, exploration: float = 0.1) -> list[Top]:
    """How far the k rows of best upper confidence bound fall short of the k best, in sum.

    Args:
        k: How many rows are picked, or a share of them such as "10%".
        exploration: How many standard deviations are added to each mean.

    Examples:
        >>> cp.metrics.regret([5, 1, 3], [9, 8, 0], k=2, exploration=0)
        2.0
    """
    k = cut_size(k, len(rows))
    merit = rows.merit(rows.targets)
    bound = rows.merit(rows.prediction.mean)
    if exploration:
        bound = bound + exploration * rows.prediction.std
    return [Top(merit, merit, k), Top(bound, merit, k)]


@set_metric(
    template="recall_at_{k}",
    better="higher",
    bounds=(0, 1),
    weighted=False,
    scale_free=True,
    formula="|k best by m ∩ k best by y| / k",
)
def recall_at_k(rows: Rows, *, k: int | str = BATCH) -> Picks:
    """The share of the model's top k that is truly in the top k.

    Args:
        k: How many rows are picked, or a share of them such as "10%".

    Examples:
        >>> cp.metrics.recall_at_k([5, 1, 3], [9, 8, 0], k=2)
        0.5
    """
    count = cut_size(k, len(rows))
    model, truth = _cuts(rows, count)

    def recall(weights: Weights) -> Floats:
        chosen, best = model.take(weights), truth.take(weights)
        _, a, b = np.intersect1d(chosen.rows, best.rows, assume_unique=True, return_indices=True)
        found: Floats = (chosen.weight[a] * chosen.share[a] * best.share[b]).sum(axis=0)
        return found / count

    return Picks(recall, count, 1 / count if count < len(rows) else 0)


@set_metric(
    template="ndcg_at_{k}",
    better="higher",
    bounds=(0, 1),
    weighted=False,
    scale_free=True,
    formula="Σ (y − min y) / log₂(1 + place) over the model's top k, over its largest value",
    source="Järvelin and Kekäläinen (2002)",
)
def ndcg_at_k(rows: Rows, *, k: int | str = BATCH) -> Picks:
    """The gain of the model's top k, counting early places more, as a share of the best gain.

    Args:
        k: How many rows are picked, or a share of them such as "10%".

    Examples:
        >>> cp.metrics.ndcg_at_k([5, 1, 3], [0, 8, 9], k=1)
        0.5
    """
    count = cut_size(k, len(rows))
    model, truth = _cuts(rows, count)
    if is_constant(rows.targets):
        raise UndefinedError("the targets are constant")
    gains = rows.merit(rows.targets) - rows.merit(rows.targets).min()
    worth = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(count) + 2))])
    worst = Cut(-gains, 1)

    def gain(cut: Cut, weights: Weights) -> Any:
        taken = cut.take(weights, lambda places: worth[places.astype(np.intp)])
        return gains[taken.rows] @ (taken.weight * taken.share)

    def ndcg(weights: Weights) -> Any:
        floor = gain(worst, weights) * worth[-1]
        return (gain(model, weights) - floor) / (gain(truth, weights) - floor)

    picked, best = (float(gain(cut, Weights(np.ones((1, 1))))[0]) for cut in (model, truth))
    return Picks(ndcg, count, odd_pick(gains, picked / worth[-1], count) * worth[-1] / count / best)


@cut_metric(
    _mean_of_top,
    template="top_{k}_mean",
    no_interval="the bootstrap is not reliable so near the maximum",
    describes_targets=True,
    formula="mean of the k largest y",
    source="alf-core",
)
def top_k_mean(rows: Rows, *, k: int | str = 10) -> list[Top]:
    """The mean of the k largest targets. It describes the data, not the model.

    Args:
        k: How many rows are picked, or a share of them such as "10%".

    Examples:
        >>> cp.metrics.top_k_mean([5, 1, 3], [0, 0, 0], k=2)
        4.0
    """
    return [Top(rows.targets, rows.targets, cut_size(k, len(rows)))]


@set_metric(
    template="top_{k}_max",
    describes_targets=True,
    weighted=False,
    no_interval="no bootstrap interval is valid for a maximum",
    formula="max y",
    source="alf-core",
)
def top_k_max(rows: Rows, *, k: int | str = 10) -> float:
    """The largest target. It describes the data, not the model.

    Args:
        k: How many rows are picked, or a share of them such as "10%".

    Examples:
        >>> cp.metrics.top_k_max([5, 1, 3], [0, 0, 0])
        5.0
    """
    return float(rows.targets.max())


@rowwise_metric(
    template="hit_rate_{threshold}",
    describes_targets=True,
    bounds=(0, 1),
    method="wilson",
    formula="share of y ≥ threshold",
    source="alf-core",
)
def hit_rate(rows: Rows, *, threshold: float = 0.5) -> Bools:
    """The share of targets that reach a threshold. It describes the data, not the model.

    Args:
        threshold: The least target that is a hit.

    Examples:
        >>> cp.metrics.hit_rate([0, 1, 2, 3], [0, 0, 0, 0], threshold=3)
        0.25
    """
    return rows.targets >= threshold
