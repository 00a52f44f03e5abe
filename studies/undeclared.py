"""How often undeclared structure is noticed, and how often it is seen where there is none."""

import numpy as np
import pandas as pd

import calipers as cp
from studies import structured
from studies.worlds import generators

INDEPENDENT = [
    "plain",
    "sorted by target",
    "sorted by prediction",
    "sorted by error",
    "sorted by a class of the target",
    "targets rounded to 0.1",
    "targets rounded, and sorted by prediction",
    "logs of counts",
    "many zeros",
    "a column of 30 classes of the target",
    "unrelated labels, dates and variants",
]
DEPENDENT = ["3 seeds", "5×5 folds", "AR(0.5)", "daily AR(0.7)", "clusters of 10", "sites"]


def independent(case: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Both models shrink towards the mean, so their errors depend on the target."""
    signal = rng.normal(size=rows)
    y = signal + 0.5 * rng.standard_t(5, rows)
    y = np.round(y, 1) if "rounded" in case else y
    y = np.log(1 + rng.poisson(np.exp(2 + signal))) - 2 if "counts" in case else y
    y = np.maximum(y, 0) if "zeros" in case else y
    frame = pd.DataFrame({"y": y, **{x: 0.7 * signal + 0.2 * rng.normal(size=rows) for x in "ab"}})
    if "30 classes" in case:
        frame["class"] = pd.qcut(y, 30, labels=False)
    if "unrelated" in case:
        frame["lab"] = rng.integers(15, size=rows)
        frame["date"] = np.datetime64("2020-01-01") + rng.permutation(rows) // 2
        frame["mutant"] = [f"A{at // 10}{'CDEFGHIKLM'[at % 10]}" for at in range(rows)]
    keys = {
        "by target": y,
        "by prediction": frame.a,
        "by error": abs(frame.a - y),
        "a class": y > 1,
    }
    key = next((key for name, key in keys.items() if name in case), np.zeros(rows))
    return frame.iloc[np.argsort(key, kind="stable")]


def dependent(case: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    if case in ("clusters of 10", "sites"):
        frame, site = independent("unrelated", rows, rng), np.arange(rows) // 10
        frame["y"] += 0.5 * rng.normal(size=rows)[site]
        frame["mutant"] = frame.mutant if case == "sites" else site
        return frame.iloc[rng.permutation(rows)]
    if case == "3 seeds":
        world = structured.seeds(rng, 3, 0.03, rows // 3)
    elif "folds" in case:
        world = structured.folds(rng, 5, structured.ridge, 10, rows // 25 * 5)
    else:
        world = structured.series(rng, rows, 1, *((0.7, 24) if "daily" in case else (0.5, 1)))
    return pd.DataFrame({"y": world["targets"], **world["predictions"]})


def noticed(case: str, rows: int, trials: int) -> float:
    make, found = independent if case in INDEPENDENT else dependent, 0
    for _, rng in generators(trials):
        data = cp.read(make(case, rows, rng), mean=["a", "b"])
        scores = cp.score(data, metrics="mae", n_resamples=0)
        found += bool(scores.settings["inferred"])
    return found / trials
