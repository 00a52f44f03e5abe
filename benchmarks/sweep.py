"""Each command with its defaults, along each axis of its input, in steps of about three.

Run as a program, this writes the input of every step into a folder.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

QUANTILES = {0.025: -1.96, 0.1: -1.282, 0.25: -0.674, 0.5: 0, 0.75: 0.674, 0.9: 1.282, 0.975: 1.96}


def predictions(kind: str, y: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    std = 0.4 * np.exp(0.4 * rng.normal(size=len(y)))
    mean = rng.normal(y, std)
    if kind in ("ensemble", "mixture"):
        members = {f"m_{at}": rng.normal(mean, std) for at in range(10)}
        return members | {f"s_{at}": std for at in range(10 * (kind == "mixture"))}
    return {
        "point": {"y_pred": mean},
        "normal": {"y_pred": mean, "y_std": std},
        "interval": {"lo": mean - 1.645 * std, "hi": mean + 1.645 * std},
        "quantiles": {f"q{level}": mean + z * std for level, z in QUANTILES.items()},
    }[kind]


def table(
    rows: int, kind: str = "normal", groups: int = 0, gaps: float = 0, **counts: int
) -> dict[str, Any]:
    """So many rows for each combination of `counts`, such as model=3 and seed=5."""
    rng = np.random.default_rng(0)
    *labels, row = np.indices((*counts.values(), rows)).reshape(len(counts) + 1, -1)
    columns = dict(zip(counts, labels, strict=True))
    for within in counts.keys() & {"task", "round"}:
        row = row + (row.max() + 1) * columns[within]
    y = rng.normal(size=row.max() + 1)[row]
    if "round" in counts or "component" in counts:
        y = rng.normal(size=len(row))
    columns |= {"id": row, "y": y} | (predictions(kind, y, rng) if kind else {})
    if groups:
        columns["group"] = rng.integers(groups, size=row.max() + 1)[row]
    is_kept = rng.random(len(row)) >= gaps
    return {name: column[is_kept] for name, column in columns.items()}


def half_measured(columns: dict[str, Any]) -> dict[str, Any]:
    return columns | {"y": np.where(columns["id"] % 2, columns["y"], np.nan)}


class Axis(NamedTuple):
    # The command, in which {} stands for the file.
    command: str
    sizes: tuple[float, ...]
    columns: Callable[[Any], dict[str, Any]]
    work: Callable[[Any], float] = float

    def path(self, folder: Path | str, size: float) -> Path:
        return Path(folder, f"{list(AXES.values()).index(self)}-{size}.parquet")


def pairs(models: int) -> float:
    return models * (models - 1) / 2


def of_kind(kind: str, flags: str = "") -> Axis:
    return Axis(f"score {{}} {flags}", (19_000, 60_000, 190_000), lambda n: table(n, kind))


MODELS = "{} --id id --model-column model"
ROUNDS = "campaign {} --model-column model --run seed --round round"
SCORING = {
    "score: rows": Axis("score {}", (100_000, 300_000, 1_000_000), table),
    "score: rows of points": of_kind("point"),
    "score: rows of intervals": of_kind("interval", "--lower lo --upper hi --level 0.9"),
    "score: rows of quantiles": of_kind("quantiles", "--quantiles q*"),
    "score: rows of ensembles": of_kind("ensemble", "--members m_*"),
    "score: rows of mixtures": of_kind("mixture", "--members m_* --member-std s_*"),
    "score: rows in rank space": of_kind("normal", "--metrics rank_coverage,rank_width"),
    "score: uneven groups of 200 rows": Axis(
        "score {} --by group", (90, 300, 900), lambda n: table(200 * n, groups=n)
    ),
    "score: uneven groups in 60,000 rows": Axis(
        "score {} --by group", (10, 30, 100), lambda n: table(60_000, groups=n)
    ),
    "score: models": Axis(f"score {MODELS}", (10, 30, 100), lambda n: table(1900, model=n)),
    "score: runs": Axis(
        "score {} --id id --run seed", (10, 30, 100), lambda n: table(1900, seed=n)
    ),
    "score: components": Axis(
        "score {} --id id --component component", (10, 30, 100), lambda n: table(1900, component=n)
    ),
    "report: rows": Axis("report {} -o {}.html", (19_000, 60_000, 190_000), table),
    "recalibrate: rows": Axis("recalibrate fit {}", (19_000, 60_000, 190_000), table),
    "select: rows": Axis(
        "select {} -k 96 --validation {} --drop-missing --hit 1",
        (19_000, 60_000, 190_000),
        lambda n: half_measured(table(n)),
    ),
}
RANKING = {
    "compare: rows": Axis(f"compare {MODELS}", (6000, 20_000, 60_000), lambda n: table(n, model=3)),
    "compare: models": Axis(
        f"compare {MODELS}", (10, 18, 31, 55, 97), lambda n: table(1000, model=n), pairs
    ),
    "compare: groups": Axis(
        f"compare {MODELS} --by group", (10, 30, 100), lambda n: table(200 * n, groups=n, model=3)
    ),
    "compare: runs": Axis(
        f"compare {MODELS} --run seed", (5, 15, 50), lambda n: table(1000, model=3, seed=n)
    ),
    "compare --pairwise: share of gaps": Axis(
        f"compare {MODELS} --pairwise", (0.015, 0.05, 0.15), lambda x: table(600, gaps=x, model=12)
    ),
    "compare --pairwise: models with gaps": Axis(
        f"compare {MODELS} --pairwise", (8, 14, 24), lambda n: table(600, gaps=0.05, model=n), pairs
    ),
    "leaderboard: tasks": Axis(
        f"leaderboard {MODELS} --task task", (30, 100, 300), lambda n: table(100, model=5, task=n)
    ),
    "leaderboard: models": Axis(
        f"leaderboard {MODELS} --task task",
        (10, 18, 31, 55, 97),
        lambda n: table(100, model=n, task=20),
        pairs,
    ),
    "leaderboard: runs": Axis(
        f"leaderboard {MODELS} --task task --run seed",
        (3, 10, 30),
        lambda n: table(100, model=3, task=20, seed=n),
    ),
    "campaign: rounds": Axis(
        ROUNDS, (400, 1200, 4000), lambda n: table(1, "", model=3, seed=10, round=n)
    ),
    "campaign: runs": Axis(
        ROUNDS, (20, 60, 200), lambda n: table(8, "", model=3, seed=n, round=20)
    ),
    "campaign: strategies": Axis(
        ROUNDS, (10, 18, 31), lambda n: table(8, "", model=n, seed=10, round=20), pairs
    ),
    "campaign: tasks": Axis(
        f"{ROUNDS} --task task",
        (10, 30, 100),
        lambda n: table(4, "", model=3, task=n, seed=10, round=10),
    ),
}
AXES = SCORING | RANKING
SECTIONS = {"sweep-scoring": SCORING, "sweep-ranking": RANKING}

if __name__ == "__main__":
    import pyarrow as pa
    import pyarrow.parquet as pq

    for axis in SECTIONS[sys.argv[1]].values():
        for size in axis.sizes:
            pq.write_table(pa.table(axis.columns(size)), axis.path(sys.argv[2], size))
