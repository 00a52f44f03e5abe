"""Equal models, each of which lacks the hardest rows or folds, or the start of a series."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import calipers as cp
from studies.worlds import generators

SHARES = np.linspace(0, 0.6, 6)


def _of_rows(rng, rows=300):
    hardness = np.sort(np.exp(0.5 * rng.normal(size=rows)))
    errors = hardness * (rng.normal(size=rows) + rng.normal(size=(6, rows)))
    errors[np.arange(rows) >= rows * (1 - SHARES[:, None])] = np.nan
    result = cp.compare(
        np.zeros(rows), dict(zip("abcdef", errors, strict=True)), metrics="mae", pairwise=True
    )
    return result.rows, result.scores.rows


def _of_steps(rng, steps=300):
    errors = lfilter([1], [1, -0.5], rng.normal(size=steps) + rng.normal(size=(6, steps)))
    errors[np.arange(steps) < steps * SHARES[:, None]] = np.nan
    models = dict(zip("abcdef", errors, strict=True))
    result = cp.compare(
        np.zeros(steps), models, time=np.arange(steps), metrics="mae", pairwise=True
    )
    return result.rows, result.scores.rows


def _of_folds(rng, tasks=20, folds=10):
    hardness = np.sort(np.exp(0.5 * rng.normal(size=(tasks, folds))))
    suits = 0.1 * rng.normal(size=(6, tasks, 1)) + 0.2 * rng.normal(size=(6, tasks, folds))
    scores = np.where(
        np.arange(folds) < folds * (1 - SHARES[:, None, None]), hardness * np.exp(suits), np.nan
    )
    frame = pd.DataFrame(scores.reshape(6, -1).T, columns=list("abcdef"))
    frame["task"], frame["fold"] = np.indices((tasks, folds)).reshape(2, -1)
    data = cp.read(frame, value="?", better="lower", task="task", run="fold")
    board = cp.leaderboard(data, pairwise=True)
    return board.pairs, board.rows


WORLDS = {"300 rows": _of_rows, "300 time steps": _of_steps, "10 folds of 20 tasks": _of_folds}


def honesty(world: str, trials: int) -> list[float]:
    """How often any winner is named, all pairs' intervals hold 0, and a skill's interval holds
    1.
    """
    found = []
    for _, rng in generators(trials):
        pairs, rows = WORLDS[world](rng)
        skills = [row.relative_skill_low <= 1 <= row.relative_skill_high for row in rows]
        any_winner = any(row.verdict != "undecided" for row in pairs)
        found.append([any_winner, all(row.low <= 0 <= row.high for row in pairs), np.mean(skills)])
    return np.mean(found, axis=0).tolist()
