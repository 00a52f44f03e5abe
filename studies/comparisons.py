"""False winners among equal models, and power against a paired t-test."""

import numpy as np
from scipy.stats import ttest_rel

import calipers as cp
from studies.worlds import generators


def false_winners(metric: str, rows: int, trials: int, models: int = 6) -> float:
    """The share of trials in which any of these equally good models is said to beat another."""
    fooled = 0
    for trial, rng in generators(trials):
        truth = rng.normal(size=rows)
        targets = truth + 0.3 * rng.normal(size=rows)
        predictions = {str(m): truth + 0.5 * rng.normal(size=rows) for m in range(models)}
        comparison = cp.compare(targets, predictions, metrics=metric, rng=trial)
        fooled += any(row.verdict != "undecided" for row in comparison)
    return fooled / trials


def power(rows: int, ratio: float, trials: int) -> tuple[float, float]:
    """How often calipers, and a t-test on squared errors, find the better of two models."""
    found = []
    for trial, rng in generators(trials):
        targets, good, bad = rng.normal(size=(3, rows)) * [[1], [1], [ratio]]
        models = {"good": targets + good, "bad": targets + bad}
        verdict = cp.compare(targets, models, metrics="rmse", rng=trial)["rmse"].verdict
        t_test = ttest_rel(good**2, bad**2, alternative="less")
        found.append((verdict == "a_better", t_test.pvalue < 0.025))
    ours, theirs = np.mean(found, axis=0)
    return ours, theirs


def power_of_ranks(rows: int, shared: float, trials: int) -> float:
    """How often a Spearman of 0.91 is told from one of 0.81, if errors correlate by `shared`."""
    found = 0
    for trial, rng in generators(trials):
        y, good, own = rng.normal(size=(3, rows))
        bad = shared * good + (1 - shared**2) ** 0.5 * own
        models = {"good": y + 0.432 * good, "bad": y + 0.69 * bad}
        found += (
            cp.compare(y, models, metrics="spearman", rng=trial)["spearman"].verdict == "a_better"
        )
    return found / trials
