"""Intervals and tests on samples of real errors."""

from functools import cache

import numpy as np
from scipy.optimize import brentq

import calipers as cp
from studies.coverage import Cell
from studies.populations import population, sample
from studies.worlds import generators

CUTS = ["selected_mean_at_10", "regret_at_10_ucb_0.10", "ndcg_at_10", "recall_at_10"]


def held(name: str, metrics: list[str], rows: int, trials: int) -> list[Cell]:
    found = [
        cp.score(*sample(name, rows, rng), metrics=metrics, rng=trial).rows
        for trial, rng in generators(trials)
    ]
    if metrics == CUTS:  # Their truth is their mean over pools of this size.
        truths = np.mean([[score.value for score in own] for own in found], axis=0)
    else:
        truths = [x.value for x in cp.score(*population(name), metrics=metrics, n_resamples=0)]
    cells = [list(map(Cell.of, own, truths)) for own in found]
    return list(map(Cell._make, np.mean(cells, axis=0)))


def mean_of_small_groups(name: str, size: int, trials: int, groups: int = 30) -> Cell:
    truth, cells = cp.metrics.spearman(*population(name)), []
    for trial, rng in generators(trials):
        by = np.arange(groups).repeat(size)
        scores = cp.score(*sample(name, len(by), rng), metrics="spearman", by=by, rng=trial)
        if (mean := scores.get("spearman", scope="mean_of_groups")).low is not None:
            cells.append(Cell.of(mean, truth))
    return Cell(*np.mean(cells, axis=0))


PADDED = ["rmse", "mae", "r2", "pearson"]


def in_groups_and_alone(name: str, trials: int) -> np.ndarray:
    """Cells as (2, metrics, fields): of groups of 101 to 140 rows, and of each scored alone."""
    by, found = np.arange(40).repeat(range(101, 141)), []
    for trial, rng in generators(trials):
        y, p = sample(name, len(by), rng)
        scores = cp.score(y, p, metrics=PADDED, by=by, rng=trial, independent=True)
        for group in range(40):
            rows = by == group
            alone = cp.score(y[rows], p[rows], metrics=PADDED, rng=trial, independent=True)
            found.append([(scores.get(x, group=group), alone[x]) for x in PADDED])
    truths = [x.value for x in cp.score(*population(name), metrics=PADDED, n_resamples=0)]
    cells = [
        [[Cell.of(x, truth) for x in both] for both, truth in zip(own, truths, strict=True)]
        for own in found
    ]
    return np.mean(cells, axis=0).swapaxes(0, 1)


@cache
def equally_likely(name: str) -> tuple[float, float]:
    """Two factors on the std, one too small and one too large, that give the same NLL."""
    best = cp.metrics.mean_squared_z(*population(name)) ** 0.5

    def nll(factor: float) -> float:
        return np.log(factor) + 0.5 / factor**2

    return 0.7 * best, best * brentq(lambda factor: nll(factor) - nll(0.7), 1, 10)


def false_winners_by_nll(name: str, rows: int, trials: int) -> float:
    fooled = 0
    for trial, rng in generators(trials):
        targets, own = sample(name, rows, rng)
        models = {str(x): cp.Normal(own.mean, std=x * own.std) for x in equally_likely(name)}
        comparison = cp.compare(targets, models, metrics="nll", rng=trial)
        fooled += comparison["nll"].verdict != "undecided"
    return fooled / trials
