"""Inputs with structure, and the scripts that people write for them without calipers."""

import atexit
import shutil
import tempfile
from functools import cache
from typing import Any

import numpy as np


def groups(targets: np.ndarray, size: int = 20) -> np.ndarray:
    return np.arange(len(targets)) // size


def rivals(rng: np.random.Generator, rows: int, models: int, size: int) -> list[Any]:
    y = rng.normal(size=rows)
    return [y, {f"m{at}": y + rng.normal(size=rows) for at in range(models)}, groups(y, size)]


def compare_in_groups(cp: Any, y: Any, models: Any, by: Any) -> Any:
    return cp.compare(y, models, metrics="spearman", by=by)


def spearman_in_groups(pd: Any, y: Any, models: Any, by: Any) -> Any:
    from scipy.stats import spearmanr

    frame = pd.DataFrame({"y": y, **models})
    return [[spearmanr(own.y, own[name])[0] for name in models] for _, own in frame.groupby(by)]


def defaults(y: np.ndarray, m: np.ndarray, s: np.ndarray) -> list[float]:
    """The values of the default metrics."""
    from scipy import special, stats

    e, levels = abs(y - m), np.linspace(0, 1, 100)
    z, mse, half = e / s, np.mean(e**2), special.ndtri(0.975)
    held = np.searchsorted(np.sort(z), special.ndtri(0.5 + levels / 2), "right") / len(y)
    bell = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return [
        *(mse**0.5, e.mean(), 1 - mse / y.var(), stats.pearsonr(y, m)[0], stats.spearmanr(y, m)[0]),
        *(
            np.mean(z <= half),
            2 * half * s.mean(),
            np.mean(z**2 / 2 + np.log(2 * np.pi * s**2) / 2),
        ),
        np.mean(s * (z * (2 * special.ndtr(z) - 1) + 2 * bell - np.pi**-0.5)),
        *(abs(held - levels).mean(), stats.spearmanr(e, s)[0]),
    ]


def defaults_in_groups(pd: Any, m: Any, v: Any, y: Any) -> Any:
    frame = pd.DataFrame({"y": y, "m": m, "s": v**0.5})
    return [defaults(*own.to_numpy().T) for _, own in frame.groupby(groups(y))]


@cache
def _folder(files: tuple[tuple[str, int, str], ...]) -> str:
    """A folder of random tables, each given by its name, rows and header."""
    folder, rng = tempfile.mkdtemp(), np.random.default_rng(0)
    atexit.register(shutil.rmtree, folder)
    for name, rows, header in files:
        cells = rng.random((rows, header.count(",") + 1))
        np.savetxt(f"{folder}/{name}.csv", cells, "%.6f", ",", header=header, comments="")
    return folder


def small_files(rng: np.random.Generator, count: int) -> list[str]:
    return [_folder(tuple((str(at), 50, "y,y_pred,y_std") for at in range(count)))]


def wide_files(rng: np.random.Generator, rows: int) -> list[str]:
    headers = {size: "y," + ",".join(f"m{at}" for at in range(size)) for size in (1000, 10_000)}
    return [_folder(tuple((str(size), rows, header) for size, header in headers.items()))]
