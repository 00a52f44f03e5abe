"""What a mean over tasks can hide."""

from collections.abc import Iterator

import numpy as np

from calipers.analyses.leaderboard.tasks import TaskSet
from calipers.errors import counted
from calipers.metrics.record import Metric
from calipers.results.rows import Finding
from calipers.typing import Floats


def task_dominates(suite: TaskSet, metric: Metric, values: Floats) -> Iterator[Finding]:
    """One task makes up most of a mean of errors, and is far larger than the usual one."""
    used = np.asarray(~np.isnan(values).all(axis=0))
    if metric.better != "lower" or used.sum() < 2 or np.nanmin(values) < 0 or not np.nanmax(values):
        return
    sizes = np.nanmean(values[:, used], axis=0)
    shares = sizes * suite.weights(used)[used]
    at = int(shares.argmax())
    shares = shares / shares.sum()
    usual = np.median(np.delete(sizes, at))
    if (shares[at] > 0.5 and sizes[at] > 3 * usual) or (
        shares[at] > 0.25 and sizes[at] > 10 * usual
    ):
        task = suite.names[np.flatnonzero(used)[at]]
        message = (
            f'"{task}" makes up {shares[at]:.0%} of the mean {metric.key} over '
            f"{counted(len(sizes), 'task')}, because its errors are on a larger scale. Give "
            "--aggregate geometric with a --baseline, or use a metric without units, such as rae."
        )
        yield Finding("", "task_dominates", message, {"share": float(shares[at])}, (task,))


def ratio_dominates(suite: TaskSet, metric: Metric, values: Floats) -> Iterator[Finding]:
    """One model's ratio to the others on one task is so extreme that it sets its geometric mean."""
    logs = np.log(values[:, ~np.isnan(values).all(axis=0)])
    names = [
        name
        for name, scores in zip(suite.names, values.T, strict=True)
        if not np.isnan(scores).all()
    ]
    if len(names) < 3 or len(logs) < 2:
        return
    ratios = np.nan_to_num(logs - np.nanmedian(logs, axis=0))
    sizes = np.abs(ratios - np.median(ratios, axis=1, keepdims=True))
    model, task = np.unravel_index(sizes.argmax(), sizes.shape)
    pull = sizes[model, task] / len(names)
    share = sizes[model, task] / (sizes[model].sum() or 1)
    if share > 0.5 and pull > np.log(1.25) and sizes[model, task] > np.log(10) / 2:
        message = (
            f'on "{names[task]}" the {metric.key} of {list(suite.data.models)[model]} is so far '
            f"from the others' that this one task of {len(names):,} sets the geometric mean. Check "
            "that score, or go by the wins."
        )
        yield Finding("", "task_dominates", message, {"share": float(share)}, (names[task],))


def tasks_cancel(suite: TaskSet, metric: Metric, values: Floats) -> Iterator[Finding]:
    """A mean can be near the ideal because its tasks miss that to both sides."""
    tasks = np.asarray(~np.isnan(values).all(axis=0))
    whole = np.flatnonzero(~np.isnan(values[:, tasks]).any(axis=1))
    if metric.ideal is None or len(whole) < 2:
        return
    gaps = np.nan_to_num(values[whole] - metric.ideal)
    weights = suite.weights(tasks)
    distances = np.abs(gaps) @ weights
    models = list(suite.data.models)
    first = np.abs(gaps @ weights).argmin()
    nearest = distances.argmin()
    if distances[first] > 1.5 * distances[nearest]:
        message = (
            f"its mean {metric.key} is the best only because it is too high on some tasks and too "
            f"low on others. On a task it is {distances[first]:.3g} from {metric.ideal:g} on "
            f"average, and {models[whole[nearest]]} is {distances[nearest]:.3g}. Go by each "
            "task's own score."
        )
        numbers = {"distance": distances[first], "least_distance": distances[nearest]}
        yield Finding(models[whole[first]], "tasks_cancel", message, numbers)
