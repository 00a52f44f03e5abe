"""Intervals and findings for a calibrated model when a few units have much of the weight."""

import math
from typing import Any

import numpy as np

import calipers as cp
from studies.coverage import Cell
from studies.worlds import generators

TRUTHS = {"rmse": 1, "mae": math.sqrt(2 / math.pi), "bias": 0, "coverage_0.95": 0.95, "ece": 0}


def _labels(sizes: list[int]) -> np.ndarray:
    return np.arange(len(sizes)).repeat(sizes)


DESIGNS: dict[str, dict[str, Any]] = {
    "200 weights, log spread 1.5": {
        "sample_weight": np.random.default_rng(0).lognormal(0, 1.5, 200)
    },
    "10 weights of 200, 190 of 1": {"sample_weight": np.repeat([200, 1], [10, 190])},
    "50 clusters of 200/i rows": {"cluster": _labels([200 // i for i in range(1, 51)])},
    "3 clusters of 200, 37 of 2": {"cluster": _labels([200] * 3 + [2] * 37)},
    "mean of groups of 300, 100, 20": {"by": _labels([300, 100, 20])},
    "mean of groups of 500, 500, 5": {"by": _labels([500, 500, 5])},
}


def unequal(design: str, trials: int) -> tuple[dict[str, Cell], float]:
    """Each metric's cell, and the share of trials with any finding."""
    options, results, accused = DESIGNS[design], [], 0
    (column,) = options.values()
    rows, scope = len(column), "mean_of_groups" if "by" in options else "pooled"
    for trial, rng in generators(trials):
        mean, noise = 3 * rng.normal(size=rows), rng.normal(size=rows)
        if "cluster" in options:
            noise = 0.3**0.5 * noise + 0.7**0.5 * rng.normal(size=rows)[column]
        prediction = cp.Normal(mean, std=np.ones(rows))
        scores = cp.score(mean + noise, prediction, metrics=list(TRUTHS), rng=trial, **options)
        own = (scores.get(metric, scope=scope) for metric in TRUTHS)
        results.append([Cell.of(score, TRUTHS[score.metric]) for score in own])
        accused += bool(scores.findings)
    cells = map(Cell._make, np.mean(results, axis=0))
    return dict(zip(TRUTHS, cells, strict=True)), accused / trials
