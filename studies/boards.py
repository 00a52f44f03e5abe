"""Leaderboards on tasks drawn from ProteinGym's table, and on fixed tasks that share molecules."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import calipers as cp
from studies.populations import DATA
from studies.worlds import generators

GROUPING = {"family": "UniProt ID", "balance": "Selection Type"}


@cache
def table() -> tuple[pd.DataFrame, list[str]]:
    frame = pd.read_csv(DATA / "proteingym/spearman_by_assay.csv")
    return frame, list(frame.select_dtypes(float).dropna(axis=1).columns)


def _board(frame, models, is_grouped):
    frame = frame.assign(task=np.arange(len(frame)))[["task", *models, *GROUPING.values()]]
    options = GROUPING if is_grouped else {}
    return cp.leaderboard(cp.read(frame, task="task", value=models, better="higher", **options))


def drawn_assays(size: int, is_grouped: bool, trials: int, count: int = 20) -> list[float]:
    frame, every = table()
    truths, families = frame[every].mean(), list(frame.groupby("UniProt ID").indices.values())
    if is_grouped:
        cells = frame.groupby(list(GROUPING.values()))[every].mean()
        truths = cells.groupby(level=1).mean().mean()
    found = []
    for _, rng in generators(trials):
        units = families if is_grouped else np.arange(len(frame))[:, None]
        chosen = [units[at] for at in rng.integers(len(units), size=size)]
        drawn, models = frame.iloc[np.hstack(chosen)], list(rng.permutation(every)[:count])
        drawn = drawn.assign(**{"UniProt ID": np.arange(size).repeat(list(map(len, chosen)))})
        board, (a, b) = _board(drawn, models, is_grouped), models[:2]
        own, pair = (
            board.get("value", model=a),
            _board(drawn, [a, b], is_grouped).pair("value", a, b),
        )
        ranks = dict(zip(models, rankdata(-truths[models]), strict=True))
        drawn[models[:6]] = rng.permuted(drawn[models[:6]].to_numpy(), axis=1)
        found.append(
            [
                own.low <= truths[a] <= own.high,
                pair.low <= truths[a] - truths[b] <= pair.high,
                board.get("value", model=truths[models].idxmax()).verdict == "worse",
                any(not row.rank_low <= ranks[row.model] <= row.rank_high for row in board),
                any(row.verdict == "worse" for row in _board(drawn, models[:6], is_grouped)),
            ]
        )
    return np.mean(found, axis=0).tolist()


def sparse_endpoints(molecules: int, trials: int) -> list[float]:
    """A molecule that is hard on one endpoint is hard on the others."""
    scales, found = np.array([0.3, 0.5, 0.5, 0.8, 1.2]), []
    mae = scales.mean() * (2 / np.pi) ** 0.5
    spearman = np.mean(6 / np.pi * np.arcsin((1 + scales**2) ** -0.5 / 2))
    for _, rng in generators(trials):
        shared, own = rng.normal(size=(3, molecules, 1)), rng.normal(size=(3, molecules, 5))
        y, a, b = 0.7**0.5 * shared + 0.3**0.5 * own
        ids, task = np.nonzero(rng.random((molecules, 5)) < [0.9, 0.7, 0.5, 0.4, 0.3])
        columns = {"y": y, "a": y + scales * a, "b": y + 1.1 * scales * b}
        frame = pd.DataFrame({name: x[ids, task] for name, x in columns.items()})
        data = cp.read(frame.assign(id=ids, task=task), mean=["a", "b"], id="id", task="task")
        board = cp.leaderboard(data, metrics=["mae", "spearman"], fixed_tasks=True)
        rows = *(board.get(x, model="a") for x in ("mae", "spearman")), board.pair("mae", "a", "b")
        truths = mae, spearman, -0.1 * mae
        found.append([x.low <= truth <= x.high for x, truth in zip(rows, truths, strict=True)])
    return np.mean(found, axis=0).tolist()
