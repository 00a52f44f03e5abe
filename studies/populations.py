"""Published predictions as populations: a sample is drawn from a file, whose value is the truth."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kurtosis

import calipers as cp

DATA = Path(__file__).parents[2] / "shared/data"


@cache
def assays() -> dict[str, pd.DataFrame]:
    """Kermut's assays, from the lightest tail of errors to the heaviest."""
    frames = {path.stem: pd.read_csv(path) for path in sorted(DATA.glob("kermut/assays/*.csv"))}
    return dict(sorted(frames.items(), key=lambda x: kurtosis(x[1].y - x[1].y_pred)))


@cache
def population(name: str) -> tuple[np.ndarray, cp.Prediction]:
    if name == "Roost":
        data = cp.read(DATA / "roost_ensemble/predictions.csv", members="pred_*")
    elif name.startswith("Matbench"):
        _, task, model = name.split()
        frame = pd.read_csv(DATA / f"matbench/{task}.csv")
        data = cp.read(frame[frame.model == model].drop(columns="model"))
    else:
        data = cp.read(assays()[name])
    return data.targets, *data.models.values()


def sample(name: str, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, cp.Prediction]:
    targets, prediction = population(name)
    at = rng.integers(len(targets), size=rows)
    return targets[at], prediction[at]
