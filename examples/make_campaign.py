"""Write campaign/ and batch/: searches of one simulated landscape."""

from pathlib import Path

import numpy as np
import pandas as pd

POOL, FEATURES, ROUNDS, BATCH, NOISE = 2000, 30, 8, 10, 0.3
# How many standard deviations each adds to the mean. None picks at random.
EXPLORATION = {"random": None, "greedy": 0, "ucb": 1}

rng = np.random.default_rng(0)
features = rng.normal(size=(POOL, FEATURES)) / FEATURES**0.5
fitness = features @ rng.normal(size=FEATURES) + NOISE * rng.normal(size=POOL)


def scores(measured, exploration):
    """Each candidate's upper confidence bound under a Bayesian linear model."""
    known = features[measured]
    covariance = np.linalg.inv(known.T @ known / NOISE**2 + np.eye(FEATURES))
    mean = features @ covariance @ known.T @ fitness[measured] / NOISE**2
    return mean + exploration * np.sqrt((features @ covariance * features).sum(axis=1))


rows = []
for strategy, exploration in EXPLORATION.items():
    for seed in range(8):
        rng, measured = np.random.default_rng([1, seed]), []
        for step in range(1, ROUNDS + 1):
            is_blind = exploration is None or not measured
            merit = rng.random(POOL) if is_blind else scores(measured, exploration)
            merit[measured] = -np.inf
            picks = merit.argsort()[-BATCH:].tolist()
            measured += picks
            rows += [(strategy, seed, step, pick, round(fitness[pick], 3)) for pick in picks]
frame = pd.DataFrame(rows, columns=["strategy", "seed", "round", "candidate", "y"])
frame.to_csv(Path(__file__).parent / "campaign/measured.csv", index=False)

# One model, trained on 60 candidates: its predictions for 300 measured ones, and for the rest.
trained, known, rest = np.split(np.random.default_rng(3).permutation(POOL)[:1360], [60, 360])
mean = scores(trained, 0)
table = pd.DataFrame({"candidate": [f"c{at}" for at in range(POOL)], "y_pred": mean})
table = table.assign(y_std=scores(trained, 1) - mean, y=fitness).round(3)
table.iloc[known].to_csv(Path(__file__).parent / "batch/validation.csv", index=False)
table.iloc[rest, :-1].to_csv(Path(__file__).parent / "batch/pool.csv", index=False)
