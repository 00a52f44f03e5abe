"""A drop-in for `dotime.evaluation`, with a harness that can resume, hide answers and use workers.

It needs neither dotime nor torch. docs/migrating.md lists where the results differ on purpose.
"""

import math
from collections.abc import Iterable
from typing import get_args

import numpy as np

from calipers import metrics
from calipers.data import arrays
from calipers.data.observations import Observations
from calipers.data.predictions import Point, unchecked
from calipers.errors import InputError
from calipers.metrics.accuracy import DIRECTION_THRESHOLD
from calipers.metrics.rows import Rows
from calipers.suites.baselines import baseline
from calipers.suites.effects import (
    DEFAULT_DIR_TARGET,
    DirTarget,
    NoiseCheck,
    add_dir_target_argument,
    check_shared_noise,
    describe_dir_target,
    query_obs_levels,
    realign_episode,
    resolve_dir_target,
)
from calipers.suites.harness import NonFinite, evaluate
from calipers.suites.queries import direction_counts
from calipers.suites.reading import load_suite
from calipers.suites.results import Results
from calipers.suites.running import EpisodeError
from calipers.suites.scoring import compare_runs
from calipers.typing import ArrayLike

__all__ = [
    "DEFAULT_DIR_TARGET",
    "DIR_ACC_EPS",
    "DIR_TARGETS",
    "DIR_TARGET_MODES",
    "NONFINITE_MODES",
    "EpisodeError",
    "NoiseCheck",
    "Results",
    "add_dir_target_argument",
    "baseline",
    "bootstrap_ci",
    "check_shared_noise",
    "compare_runs",
    "compute_mae",
    "compute_nmse",
    "compute_r2",
    "compute_rmse",
    "describe_dir_target",
    "direction_accuracy",
    "evaluate",
    "load_suite",
    "query_obs_levels",
    "realign_episode",
    "resolve_dir_target",
]

DIR_ACC_EPS = DIRECTION_THRESHOLD
DIR_TARGET_MODES = get_args(DirTarget)
DIR_TARGETS = DIR_TARGET_MODES[1:]
NONFINITE_MODES = get_args(NonFinite)
_INDICES_AT_ONCE = 1 << 20


def _pooled(predictions: ArrayLike, targets: ArrayLike, may_be_empty: bool = False) -> Rows:
    """Arrays of any equal shape, as rows."""
    means = arrays.as_floats(predictions, "predictions")
    truth = arrays.as_floats(targets, "targets")
    n = means.size
    if means.shape != truth.shape and {means.shape, truth.shape} != {(n,), (n, 1)}:
        raise InputError(f"predictions has shape {means.shape}, but targets has {truth.shape}.")
    if type(predictions) is not np.ndarray and not arrays.is_tensor(predictions):
        _check_labels(predictions, targets)
    means, truth = means.ravel(), truth.ravel()
    if not n or not arrays.surely_finite(means, truth):
        arrays.as_columns({"predictions": means, "targets": truth}, may_be_empty=may_be_empty)
    return Rows(Observations(truth), unchecked(Point, mean=means))


def _check_labels(predictions: ArrayLike, targets: ArrayLike) -> None:
    """Labelled arrays must agree along every axis."""
    arrays.shared_index({"predictions": predictions, "targets": targets})
    if all(arrays.is_pandas(x) and x.ndim == 2 for x in (predictions, targets)):
        names = list(predictions.columns), list(targets.columns)
        if names[0] != names[1] and set(names[0]) == set(names[1]):
            raise InputError("predictions and targets have their columns in different orders.")
    elif all(len(getattr(x, "dims", ())) > 1 for x in (predictions, targets)):
        _check_labels(predictions[0], targets[0])


def compute_rmse(predictions: ArrayLike, targets: ArrayLike) -> float:
    """Root mean squared error.

    Args:
        predictions: An array or tensor of any shape.
        targets: One of the same shape. All cells are pooled.

    Returns:
        A float.

    Examples:
        >>> cp.evaluation.compute_rmse([1, 3], [0, 4])
        1.0
    """
    return metrics.rmse.value(_pooled(predictions, targets))


def compute_mae(predictions: ArrayLike, targets: ArrayLike) -> float:
    """Mean absolute error.

    Args:
        predictions: An array or tensor of any shape.
        targets: One of the same shape. All cells are pooled.

    Returns:
        A float.

    Examples:
        >>> cp.evaluation.compute_mae([1, 3], [0, 4])
        1.0
    """
    return metrics.mae.value(_pooled(predictions, targets))


def compute_nmse(predictions: ArrayLike, targets: ArrayLike) -> float:
    """Mean squared error over the targets' variance. NaN if they are constant, or fewer than 2.

    Args:
        predictions: An array or tensor of any shape.
        targets: One of the same shape. All cells are pooled.

    Returns:
        A float.

    Examples:
        >>> cp.evaluation.compute_nmse([1, 3], [0, 4])
        0.25
    """
    rows = _pooled(predictions, targets, may_be_empty=True)
    return metrics.nmse.value(rows) if rows else math.nan


def compute_r2(predictions: ArrayLike, targets: ArrayLike) -> float:
    """The coefficient of determination. NaN if the targets are constant.

    Args:
        predictions: An array or tensor of any shape.
        targets: One of the same shape. All cells are pooled.

    Returns:
        A float.

    Examples:
        >>> cp.evaluation.compute_r2([1, 3], [0, 4])
        0.75
    """
    return metrics.r2.value(_pooled(predictions, targets))


def direction_accuracy(
    preds: ArrayLike, targets: ArrayLike, eps: float = DIR_ACC_EPS
) -> dict[str, float | int]:
    """Among the targets at least `eps` from zero, the share whose sign is predicted.

    Args:
        preds: An array or tensor of any shape.
        targets: One of the same shape. All cells are pooled.
        eps: Targets nearer to zero than this do not count.

    Returns:
        The accuracy, and how many targets were counted and left out.

    Examples:
        >>> cp.evaluation.direction_accuracy([1, 1, 1], [2, -2, 0])
        {'accuracy': 0.5, 'n_valid': 2, 'n_excluded': 1}
    """
    rows = _pooled(preds, targets, may_be_empty=True)
    accuracy, counted = direction_counts(rows, arrays.as_number(eps, "eps"))
    return {"accuracy": accuracy, "n_valid": counted, "n_excluded": len(rows) - counted}


def bootstrap_ci(
    values: Iterable[float | None], n: int = 1000, alpha: float = 0.05, seed: int = 0
) -> tuple[float, float, float, float]:
    """The mean, the values' own spread, and a percentile interval for the mean.

    None and NaN are dropped. On few or skewed values this interval is too narrow; it is kept so
    that dotime's figures can be reproduced. `calipers.score` gives better ones.

    Args:
        values: Any iterable of numbers.
        n: The number of resamples.
        alpha: One minus the interval's level.
        seed: The seed of the resamples.

    Returns:
        The mean, the standard deviation of the values, and the interval's two ends.

    Examples:
        >>> cp.evaluation.bootstrap_ci([0, 2, None])
        (1.0, 1.0, 0.0, 2.0)
    """
    n = arrays.as_count(n, "n")
    alpha = arrays.as_level(alpha, "alpha", closed=True)
    given = values if hasattr(values, "shape") else [x for x in values if x is not None]
    sample = arrays.as_vector(given, "values")
    sample = sample[~np.isnan(sample)] if arrays.has_gaps(sample, "values") else sample
    if not (size := len(sample)):
        return math.nan, math.nan, math.nan, math.nan
    rng = np.random.default_rng(seed)
    step = max(1, _INDICES_AT_ONCE // size)
    blocks = (rng.integers(0, size, (min(step, n - done), size)) for done in range(0, n, step))
    means = np.concatenate([sample[block].mean(axis=1) for block in blocks])
    low, high = np.quantile(means, [alpha / 2, 1 - alpha / 2]).tolist()
    return float(sample.mean()), float(sample.std()), low, high
