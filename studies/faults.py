"""How often findings name a planted fault, and how often they accuse a sound model."""

from typing import Any

import numpy as np

import calipers as cp
from studies.worlds import generators

FAULTS = [
    "intervals_too_narrow",
    "intervals_too_wide",
    "spread_looks_like_variance",
    "spread_looks_like_std",
    "biased",
    "no_better_than_mean",
    "uncertainty_uninformative",
    "heavy_tails",
    "group_undercovered",
    "top_overpredicted",
    "coverage_uneven",
    "few_rows_dominate",
    "group_worse",
    "other_scale",
]


def planted(fault: str | None, rows: int, rng: np.random.Generator) -> dict[str, Any]:
    """Arguments for `score`: a calibrated, informative model, but for one fault.

    "clustered" is no fault: rows come in clusters of 10 that share most of their error. Nor is
    "skewed", a point prediction with exponential errors.
    """
    mean, std = rng.normal(size=rows), 0.3 * np.exp(0.4 * rng.normal(size=rows))
    noise, by, cluster = rng.normal(size=rows), np.arange(rows) % 5, None
    match fault:
        case "clustered":
            cluster = np.arange(rows) // 10
            noise = 0.3**0.5 * noise + 0.7**0.5 * rng.normal(size=rows)[cluster]
        case "heavy_tails":
            noise[rng.random(rows) < 0.02] *= 8
        case "group_undercovered":
            noise[by == 0] *= 2
        case "group_worse":
            std[by == 0] *= 2
        case "coverage_uneven":
            noise *= np.where(mean < -0.84, 1.6, 0.8)
        case "few_rows_dominate":
            noise[:3] = 10 / std[:3]
        case "skewed":
            noise = rng.exponential(size=rows) - 1
    targets, spread = mean + std * noise, {"std": std}
    match fault:
        case "intervals_too_narrow":
            spread = {"std": std / 1.5}
        case "intervals_too_wide":
            spread = {"std": std * 1.5}
        case "spread_looks_like_variance":
            spread = {"std": std**2}
        case "spread_looks_like_std":
            spread = {"var": std}
        case "uncertainty_uninformative":
            spread = {"std": rng.permutation(std)}
        case "biased":
            mean = mean + 0.15
        case "no_better_than_mean":
            mean, spread = 0.2 * rng.normal(size=rows), {"std": np.full(rows, 1.08)}
        case "top_overpredicted":
            targets -= 0.6 * (mean - 1.3).clip(0)
        case "other_scale":
            mean = 5 * mean - 20
    return {
        "targets": targets,
        "predictions": mean if fault in ("other_scale", "skewed") else cp.Normal(mean, **spread),
        "by": by,
        "cluster": cluster,
    }


def reported(fault: str | None, rows: int, trials: int) -> tuple[float, float]:
    """The shares of trials that name this fault, and that name any other."""
    results = []
    for _, rng in generators(trials):
        scores = cp.score(**planted(fault, rows, rng), metrics="rmse", n_resamples=0)
        codes = {finding.code for finding in scores.findings}
        results.append((fault in codes, bool(codes - {fault})))
    named, other = np.mean(results, axis=0)
    return named, other
