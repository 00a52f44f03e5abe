"""How often 95% intervals hold the truth, and how wide they are."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import calipers as cp
from calipers.results.rows import Score
from studies.worlds import generators, world

DEFAULT = [
    "rmse",
    "mae",
    "r2",
    "pearson",
    "spearman",
    "coverage_0.95",
    "interval_width_0.95",
    "nll",
    "crps",
    "ece",
    "residual_spearman",
]
# These depend on the size of the pool, so their truth is their mean over pools of that size.
OF_POOLS = [
    "pairwise_xent",
    "selected_mean_at_100",
    "regret_at_100_ucb_0.10",
    "recall_at_100",
    "ndcg_at_100",
    "rank_coverage_0.95",
]
OTHERS = [
    "mse",
    "bias",
    "nmse",
    "direction_accuracy",
    "kendall",
    "hit_rate_0.50",
    "interval_score_0.95",
    "wis",
    "mean_squared_z",
    "residual_pearson",
    *OF_POOLS,
]


class Cell(NamedTuple):
    held: float
    width: float

    @classmethod
    def of(cls, score: Score, truth: float) -> "Cell":
        """One trial. A cell is the mean of these."""
        return cls(score.low <= truth <= score.high, score.high - score.low)


def coverage(
    metrics: list[str], rows: int, errors: str, trials: int, cluster_size: int = 1
) -> dict[str, Cell]:
    cluster = np.arange(rows) // cluster_size if cluster_size > 1 else None
    found = defaultdict(list)
    for trial, rng in generators(trials):
        data = world(rng, rows, errors, cluster_size)
        for score in cp.score(*data, metrics=metrics, cluster=cluster, rng=trial):
            found[score.metric].append(score)

    population = world(np.random.default_rng(1), 4_000_000, errors)
    fixed = [metric for metric in metrics if metric not in OF_POOLS]
    truths = {s.metric: s.value for s in cp.score(*population, metrics=fixed, n_resamples=0)}
    cells = {}
    for metric, scores in found.items():
        truth = truths.get(metric, np.mean([score.value for score in scores]))
        cells[metric] = Cell(*np.mean([Cell.of(score, truth) for score in scores], axis=0))
    return cells


def streamed_coverage(case: str, trials: int) -> Cell:
    """RMSE of 2,000 rows in 8 batches: "shuffled", "sorted" by error, or in 100 "clusters"."""
    size, results = 20 if case == "clusters" else 1, []
    for trial, rng in generators(trials):
        targets, prediction = world(rng, 2000, cluster_size=size)
        misses = np.abs(targets - prediction.mean)
        order = misses.argsort() if case == "sorted" else rng.permutation(2000)
        accumulator = cp.Accumulator(["rmse"], rng=trial)
        for at in np.split(order, 8):
            cluster = trial * 100 + at // size if size > 1 else None
            accumulator.update(targets[at], prediction[at], cluster=cluster)
        results.append(Cell.of(accumulator.result()["rmse"], 0.5))
    return Cell(*np.mean(results, axis=0))
