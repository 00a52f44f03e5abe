"""Winners that are found by searching through groups or models."""

import numpy as np
import pandas as pd

import calipers as cp
from studies.worlds import generators


def winner_in_some_group(groups: int, trials: int) -> float:
    found = 0
    for trial, rng in generators(trials):
        y, by = rng.normal(size=100 * groups), np.arange(100 * groups) % groups
        models = {name: rng.normal(y, 0.5) for name in "ab"}
        result = cp.compare(y, models, by=by, metrics="mae", rng=trial, n_resamples=200)
        found += any(row.scope == "group" and row.verdict != "undecided" for row in result)
    return found / trials


def best_of(count: int, step: float, of_tasks: bool, trials: int) -> list[float]:
    """Each model's true error is `step` more than the last one's. How often the winner's own
    interval held its truth, how often `chosen` did, the mean error of each value, and the ratio of
    the widths.
    """
    sizes, found = 1 + step * np.arange(count), []
    for trial, rng in generators(trials):
        if of_tasks:
            scores = sizes[:, None] + 0.2 * rng.normal(size=(count, 20)) + 0.1 * rng.normal(size=20)
            frame = pd.DataFrame(scores.T).rename(columns="m{}".format).assign(task=range(20))
            result = cp.leaderboard(
                cp.read(frame, task="task", value="m*", better="lower"), rng=trial
            )
            own = result.rows[0]
        else:
            y = rng.normal(size=200)
            errors = 0.3**0.5 * rng.normal(size=200) + 0.7**0.5 * rng.normal(size=(count, 200))
            models = {f"m{at}": y + size * errors[at] for at, size in enumerate(sizes)}
            result = cp.compare(y, models, metrics="rmse", rng=trial, n_resamples=200)
            own = result.scores.get("rmse", model=result.chosen.model)
        chosen, truth = result.chosen, sizes[int(result.chosen.model[1:])]
        held = [x.low <= truth <= x.high for x in (own, chosen)]
        wider = (chosen.high - chosen.low) / (own.high - own.low)
        found.append([*held, own.value - truth, chosen.value - truth, wider])
    return np.mean(found, axis=0).tolist()
