"""False winners between equal models, for every kind of input and design, with and without gaps."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import calipers as cp
from studies.worlds import generators

PREDICTIONS = [
    *("rows", "clusters", "seeds", "folds", "time", "tasks"),
    *("clusters seeds", "clusters folds", "clusters time", "clusters tasks", "seeds folds"),
    *("seeds time", "seeds tasks", "folds tasks", "time tasks"),
]
VALUES = ["seeds", "folds", "tasks", "seeds folds", "seeds tasks", "folds tasks"]
CELLS = [
    *product(["predictions"], PREDICTIONS),
    *product(["scores", "campaigns"], VALUES),
]
SEEDS, FOLDS, TASKS = 4, 5, 8


def _effects(rng, frame, column, size):
    """Each of two models' effect at each row's level."""
    return size * rng.normal(size=(2, frame[column].max() + 1))[:, frame[column]]


def predictions(rng, design):
    """Each factor makes each model's errors larger or smaller, by chance."""
    tasks, rows = (TASKS, 40) if "tasks" in design else (1, 200)
    seeds = SEEDS if "seeds" in design else 1
    cells = np.indices((seeds, tasks, rows)).reshape(3, -1)
    frame = pd.DataFrame(dict(zip(("seed", "task", "row"), cells, strict=True)))
    frame["thing"] = frame.task * rows + frame.row
    frame["scaffold"] = rng.integers(30, size=tasks * rows)[frame.thing]
    frame["fold"] = rng.integers(FOLDS, size=tasks * rows)[frame.thing]
    errors = 0.8 * _effects(rng, frame, "thing", 1) + 0.6 * rng.normal(size=(2, len(frame)))
    columns, logs = ["y", "a", "b"], np.zeros(errors.shape)
    sizes = {"clusters": ("scaffold", 0.3), "seeds": ("seed", 0.1), "folds": ("fold", 0.05)}
    for factor, (column, size) in (sizes | {"tasks": ("task", 0.1)}).items():
        if factor in design:
            logs += _effects(rng, frame, column, size)
            columns.append(column)
    if "time" in design:
        logs += lfilter([0.25], [1, -0.7], rng.normal(size=(2, rows + 50)))[:, 50:][:, frame.row]
        frame["date"] = (np.datetime64("2020-01-01") + frame.row.to_numpy()).astype(str)
        columns.append("date")
    frame["y"] = 3 * rng.normal(size=tasks * rows)[frame.thing]
    frame["a"], frame["b"] = frame.y.to_numpy() + errors * np.exp(logs)
    return frame[[*columns, "thing"]]


def values(rng, design):
    """A score for each task, seed and fold. Without "tasks", there is one."""
    counts = [
        n if x in design else 1 for x, n in (("tasks", TASKS), ("seeds", SEEDS), ("folds", FOLDS))
    ]
    cells = np.indices(counts).reshape(3, -1)
    frame = pd.DataFrame(dict(zip(("task", "seed", "fold"), cells, strict=True)))
    factors = [column for column in frame if f"{column}s" in design]
    scores = sum(_effects(rng, frame, x, 1) for x in factors) + rng.normal(size=(2, len(frame)))
    both = [frame.assign(model=name, value=own) for name, own in zip("ab", scores, strict=True)]
    return pd.concat(both), factors


def _of_predictions(rng, design, has_gaps, is_declared, trial):
    frame = predictions(rng, design)
    if has_gaps:
        frame = frame.assign(b=frame.b.mask((rng.random(frame.thing.max() + 1) < 0.1)[frame.thing]))
    flags = {"cluster": "scaffold", "time": "date", "id": "thing"} if is_declared else {}
    flags = {role: column for role, column in flags.items() if column in frame}
    flags["run"] = [x for x in ("seed", "fold") if x in frame and is_declared] or None
    data = cp.read(frame, mean=["a", "b"], task="task" if "tasks" in design else None, **flags)
    options = {"metrics": "mae", "pairwise": has_gaps, "rng": trial, "n_resamples": 200}
    if "tasks" in design:
        return cp.leaderboard(data, **options).pair("mae")
    return cp.compare(data, **options)["mae"]


def _of_values(rng, kind, design, has_gaps):
    frame, factors = values(rng, design)
    if has_gaps:
        frame = frame[(frame.model == "a") | (frame[factors[0]] > 0)]
    flags = {"model_column": "model", "task": "task", "value": "value", "better": "higher"}
    flags["run"] = [column for column in factors if column != "task"] or None
    options = {"pairwise": has_gaps, "fixed_tasks": "tasks" not in design}
    if kind == "scores":
        return cp.leaderboard(cp.read(frame, **flags), **options).pair("value")
    curves = pd.concat([frame.assign(round=0, value=-9), frame.assign(round=1)])
    return cp.campaign(cp.read(curves, **flags, round="round"), **options).pair("value")


def false_winners(kind: str, design: str, has_gaps: bool, trials: int, is_declared=True) -> float:
    """With gaps, one model lacks a tenth of the rows, or a task or run, and pairs are judged."""
    pairs = (
        _of_predictions(rng, design, has_gaps, is_declared, trial)
        if kind == "predictions"
        else _of_values(rng, kind, design, has_gaps)
        for trial, rng in generators(trials)
    )
    return np.mean([pair.verdict != "undecided" for pair in pairs])
