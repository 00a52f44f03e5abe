"""Two equal models whose runs are uneven, or have a seed or a fold in common."""

from itertools import product

import numpy as np
import pandas as pd

import calipers as cp
from studies.worlds import generators

TASKS = 4


def grid(seeds, folds=1, tasks=range(TASKS)):
    return list(product(tasks, seeds, range(folds)))


def on_both(*runs):
    return {model: [run for own in runs for run in own] for model in "ab"}


# Each model's (task, seed, fold), and the standard deviations of a seed's effect in one task and of
# a fold's in all.
WORLDS = {
    "3 seeds by 5 folds, of which the seeds matter": (on_both(grid(range(3), 5)), 1, 0),
    "3 seeds by 5 folds, of which the folds matter": (on_both(grid(range(3), 5)), 0, 1),
    "3 seeds by 5 folds, of which both matter": (on_both(grid(range(3), 5)), 1, 1),
    "3 seeds by 5 folds, of which neither matters": (on_both(grid(range(3), 5)), 0, 0),
    "10 seeds on one task, 2 on the others": (
        on_both(grid(range(2)), grid(range(2, 10), 1, [0])),
        0,
        0,
    ),
    "the same by 4 folds, of which the seeds matter": (
        on_both(grid(range(2), 4), grid(range(2, 10), 4, [0])),
        1,
        0,
    ),
    "3 seeds against 3 others": ({"a": grid(range(3)), "b": grid(range(3, 6))}, 0, 0),
    "10 seeds against 2 others": ({"a": grid(range(10)), "b": grid(range(10, 12))}, 0, 0),
}


def scores(rng, runs, of_seeds=0, of_folds=0):
    rows = [(model, *run) for model, own in runs.items() for run in own]
    frame = pd.DataFrame(rows, columns=["model", "task", "seed", "fold"])
    values = 0.5 * rng.normal(size=len(frame))
    for columns, size in ((["task", "seed"], of_seeds), (["fold"], of_folds)):
        draws = frame.groupby(["model", *columns]).ngroup()
        values += size * rng.normal(size=draws.max() + 1)[draws]
    return frame.assign(value=values)


def winners(world: str, trials: int) -> list[float]:
    """How often a leaderboard names a winner on these very tasks, and how often a campaign does."""
    flags = {"model_column": "model", "task": "task", "run": ["seed", "fold"]}
    flags, found = flags | {"value": "value", "better": "higher"}, []
    for _, rng in generators(trials):
        frame = scores(rng, *WORLDS[world])
        board = cp.leaderboard(cp.read(frame, **flags), fixed_tasks=True)
        curves = pd.concat([frame.assign(round=0, value=-5), frame.assign(round=1)])
        campaign = cp.campaign(cp.read(curves, **flags, round="round"), fixed_tasks=True)
        found.append([x.pair("value").verdict != "undecided" for x in (board, campaign)])
    return np.mean(found, axis=0).tolist()


def shared_seeds(kind: str, seeds: int, size: float, gap: float, trials: int) -> float:
    """How often a winner is named over 12 new tasks. A seed's effect on all of them has this
    `size`, beside 1 for a task's effect and 0.5 for a run's noise.
    """
    found = 0
    for _, rng in generators(trials):
        model, task, seed = np.indices((2, 12, seeds)).reshape(3, -1)
        value = rng.normal(size=(2, 12))[model, task] + 0.5 * rng.normal(size=len(model))
        value += size * rng.normal(size=(2, seeds))[model, seed] + gap * model
        frame = pd.DataFrame({"model": model, "task": task, "seed": seed, "value": value})
        flags = {"model_column": "model", "task": "task", "run": "seed"}
        if kind == "predictions":  # Their mean absolute error is 20 more than the value.
            rows = frame.merge(pd.DataFrame({"id": range(10)}), how="cross")
            rows["y"] = rng.normal(size=120)[rows.task * 10 + rows.id]
            rows["y_pred"] = rows.y + rng.choice([-1, 1], len(rows)) * rng.normal(
                20 + rows.value, 0.3
            )
            result = cp.leaderboard(
                cp.read(rows.drop(columns="value"), **flags, id="id"), metrics="mae"
            )
        else:
            result = cp.leaderboard(cp.read(frame, **flags, value="value", better="lower"))
        found += result.pairs[0].verdict != "undecided"
    return found / trials


def ten_against_two(kind: str, size: float, gap: float, trials: int) -> float:
    """How often a winner is named, where seeds are all of the noise. The ten vary by 1, and the two
    by `size`.
    """
    found = 0
    for _, rng in generators(trials):
        value = np.append(rng.normal(size=10), gap + size * rng.normal(size=2))
        frame = pd.DataFrame({"model": ["a"] * 10 + ["b"] * 2, "seed": range(12), "value": value})
        flags = {"model_column": "model", "run": "seed"}
        if kind == "predictions":
            rows = frame.merge(
                pd.DataFrame({"id": range(15), "y": rng.normal(size=15)}), how="cross"
            )
            rows["y_pred"] = rows.y + rng.choice([-1, 1], len(rows)) * rng.normal(
                20 + rows.value, 0.01
            )
            pair = cp.compare(cp.read(rows.drop(columns="value"), **flags, id="id"), metrics="mae")[
                "mae"
            ]
        else:
            data = cp.read(
                frame.assign(task=0), **flags, task="task", value="value", better="lower"
            )
            pair = cp.leaderboard(data, fixed_tasks=True).pair("value")
        found += pair.verdict != "undecided"
    return found / trials
