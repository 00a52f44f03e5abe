"""`--aggregate rank`: each score becomes its rank among the models on that task (Demšar, 2006)."""

from dataclasses import replace

import numpy as np

from calipers.analyses.leaderboard.tasks import TaskScores, TaskSet
from calipers.errors import InputError
from calipers.metrics.record import Metric
from calipers.results.rows import shortfall


def rank_metric(metric: Metric, models: int) -> Metric:
    return replace(
        metric, better="lower", follows_goal=False, bounds=(1, models), transformed=False, power=0
    )


@np.errstate(all="ignore")
def as_ranks(suite: TaskSet, metric: Metric, table: TaskScores) -> TaskScores:
    """Tied models share the mean of their ranks. A model that lacks a task is ranked on none, as it
    would move the others' ranks on some tasks only.
    """
    from scipy.stats import rankdata

    usual = metric.direction(suite.data.maximize)
    sides = np.array([suite.data.task_directions.get(x, usual) for x in suite.names], dtype=object)
    loss = np.vectorize(shortfall)
    losses = loss(table.values, sides)
    is_scored = ~np.isnan(table.values)
    tasks = is_scored.any(axis=0)
    if not (is_ranked := is_scored[:, tasks].all(axis=1)).any():
        raise InputError("ranks need models that have every task, and each model lacks some.")
    cells = np.ix_(is_ranked, tasks)
    ranks = np.full(losses.shape, np.nan)
    ranks[cells] = rankdata(losses[cells], axis=0)
    # Shared seeds and rows move a score. This is how far its rank moves with it, on each task.
    slopes = np.nan_to_num(ranks[is_ranked].std(axis=0) / losses[is_ranked].std(axis=0), posinf=0)
    signs = np.sign(loss(table.values + 1e-9 * (1 + abs(table.values)), sides) - losses)
    slopes = (slopes * np.nan_to_num(signs))[..., None]
    by_run, by_level = table.by_run, table.by_level
    if by_run is not None:
        by_run = ranks[..., None] + slopes * (by_run - table.values[..., None])
    return TaskScores(ranks, table.scores, by_run, None if by_level is None else slopes * by_level)
