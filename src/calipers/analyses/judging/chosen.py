"""What to expect of the winner on new data, given that it was picked as the best of several.

The best of many is partly the luckiest. Tsamardinos, Greasidou and Borboudakis (2018) pick the
winner again on each resample, and score it on the rows that were left out. Here the resamples are
normal draws with the estimates' covariance, which serves every design: where a resample is off by
z, the rows that it leaves out are off by −z on average.
"""

from typing import NamedTuple

import numpy as np

from calipers.analyses.judging.judge import Judge
from calipers.inference.contrasts import root_of_covariance
from calipers.inference.estimates import Estimates
from calipers.results.rows import Chosen, Direction
from calipers.results.standing import Entry
from calipers.typing import Floats

_FEWEST_MODELS = 3
_DRAWS = 2000


class SelectionBias(NamedTuple):
    """What to add to the best model's value for the value to expect of it."""

    shift: float
    is_logarithm: bool
    # The metric's range.
    bounds: tuple[float, float]


@np.errstate(all="ignore")
def selection_bias(judge: Judge, estimates: Estimates, better: Direction) -> SelectionBias | None:
    barred = judge.barred.get(estimates.metric.key, ())
    key = estimates.metric.key
    if estimates.variation is None or better is None or key in judge.exact_only:
        return None
    values = estimates.values[:, 0]
    errors = estimates.spread().standard_error[:, 0]
    is_rival = np.isfinite(values + errors) & [model not in barred for model in estimates.models]
    if is_rival.sum() < _FEWEST_MODELS:
        return None
    values = values[is_rival]
    root = root_of_covariance(estimates, 0)[is_rival]
    root *= errors[is_rival, None] / np.linalg.norm(root, axis=1)[:, None].clip(1e-300)
    draws = root @ judge.settings.generator("chosen").standard_normal((root.shape[1], _DRAWS))
    draws = np.hstack([draws, -draws])
    winners = _losses(values[:, None] + draws, better).argmin(axis=0)
    left_out = values[winners] - draws[winners, np.arange(len(winners))]
    best = _losses(values, better).argmin()
    # A wild rival moves that mean, but the winner's luck is only its own noise: at most about
    # the largest of so many normal draws, or that of the usual rival.
    noise = max(errors[is_rival][best], np.median(errors[is_rival]))
    most = noise * (1 + np.sqrt(2 * np.log(len(values))))
    shift = float(np.clip(left_out.mean() - values[best], -most, most))
    bounds = (-np.inf, np.inf) if estimates.are_logs else estimates.metric.bounds
    return SelectionBias(shift, estimates.are_logs, bounds)


def _losses(values: Floats, better: Direction) -> Floats:
    if isinstance(better, float):
        return np.abs(values - better)
    return values if better == "lower" else -values


def chosen(best: Entry, luck: SelectionBias | None) -> Chosen | None:
    """The winner's value less its luck. The interval holds its own, and that moved likewise."""
    if luck is None or best.low is None or best.high is None:
        return None
    figures = np.array([best.value, best.low, best.high])
    moved = figures * np.exp(luck.shift) if luck.is_logarithm else figures + luck.shift
    value, low, high = moved.clip(*luck.bounds).tolist()
    return Chosen(best.model, best.metric, value, min(low, best.low), max(high, best.high))
