"""Forecasts of the next batch on real assays, and the ceilings that noise sets."""

import numpy as np
import pandas as pd

import calipers as cp
from studies.populations import assays, population
from studies.worlds import generators

NOISY = ["rmse", "mae", "r2", "pearson", "spearman"]


def forecasts(name: str, rows: int, k: int, options: dict, trials: int) -> np.ndarray:
    """For each split: whether the mean and the hits were held, the width, and the picks covered."""
    targets, prediction = population(name)
    sites, hit = (
        assays()[name].mutant.str.extract(r"(\d+)")[0].astype(int).to_numpy(),
        np.quantile(targets, 0.9),
    )
    found = []
    for _, rng in generators(trials):
        known, pool = np.split(rng.permutation(len(targets)), [rows])
        validation = targets[known], prediction[known]
        selection = cp.select(
            prediction[pool], k, validation=validation, hit=hit, cluster=sites[pool], **options
        )
        picks = pd.DataFrame(map(vars, selection))
        real, mean, hits = (
            targets[pool[picks["index"]]],
            selection.get("mean"),
            selection.get("hits"),
        )
        found.append(
            [
                mean.low <= real.mean() <= mean.high,
                hits.low <= (real >= hit).sum() <= hits.high,
                (mean.high - mean.low) / targets.std(),
                np.mean((picks.low <= real) & (real <= picks.high)),
            ]
        )
    return np.array(found, dtype=float)


def ceilings(is_skewed: bool, noise: str, trials: int, rows: int = 200) -> list[float]:
    """How often a perfect model's scores lie in their ranges."""
    held = []
    for _, rng in generators(trials):
        truth = rng.lognormal(0, 0.8, rows) if is_skewed else rng.normal(size=rows)
        std = 0.4 * np.exp(0.5 * rng.normal(size=rows) if "unequal" in noise else np.zeros(rows))
        values = truth[:, None] + std[:, None] * rng.normal(size=(rows, 4))
        frame = pd.DataFrame(values, columns=["r0", "r1", "r2", "r3"]).assign(y_pred=truth, sd=std)
        options = {"target": "r0", "target_std": "sd"}
        if "replicates" in noise:
            frame.iloc[:, :4] = np.where(
                np.arange(4) < rng.integers(1, 5, (rows, 1)), values, np.nan
            )
            options = {"replicates": "r?"}
        scores = cp.score(cp.read(frame, **options), metrics=NOISY, n_resamples=1)
        held.append([row.reference_low <= row.value <= row.reference_high for row in scores])
    return np.mean(held, axis=0).tolist()
