"""Whether a model is the one that wrote a checkpoint, to judge by episodes that it repeats."""

from collections.abc import Callable, Iterable

import numpy as np

from calipers.suites.workers import EpisodePrediction
from calipers.typing import Floats

_MOST_EPISODES = 5
# Another machine or number of threads changes a result in single precision by less than this.
_ROUNDING = 1e-4
# A random model is called twice more. If those draws do not explain the stored prediction, it is
# called again and again, as its noise may be rare or come in steps.
_FEWEST_DRAWS, _MOST_DRAWS = 3, 20
# The stored prediction may lie so many times the draws' range from them.
_REACH = 2.5


def to_repeat(finished: Iterable[int]) -> list[int]:
    """The positions of a few episodes, from the first that is finished to the last."""
    positions = sorted(finished)
    places = np.linspace(0, len(positions) - 1, min(_MOST_EPISODES, len(positions)))
    return [positions[round(place)] for place in places]


def is_same(stored: EpisodePrediction, again: EpisodePrediction) -> bool:
    ours, theirs = _numbers(stored), _numbers(again)
    return ours.shape == theirs.shape and bool(
        np.isclose(ours, theirs, _ROUNDING, _ROUNDING * _size(ours), equal_nan=True).all()
    )


@np.errstate(invalid="ignore")
def is_chance(
    stored: EpisodePrediction, first: EpisodePrediction, draw: Callable[[], EpisodePrediction]
) -> bool:
    """Whether the model is random enough to have given the stored prediction, and then `first`."""
    target = _numbers(stored)
    draws = [_numbers(first)]
    while len(draws) < _MOST_DRAWS and draws[-1].shape == target.shape:
        if len(draws) >= _FEWEST_DRAWS:
            numbers = np.nan_to_num([target, *draws], posinf=0, neginf=0)
            distance = np.abs(numbers[0] - np.median(numbers[1:], axis=0)).max()
            if 0 < distance <= _REACH * np.ptp(numbers[1:], axis=0).max():
                return True
        draws.append(_numbers(again := draw()))
        if is_same(stored, again):
            return True
    return False


def _numbers(outcome: EpisodePrediction) -> Floats:
    parts = outcome.mean, outcome.std, outcome.bars and outcome.bars.numbers
    return np.concatenate([np.ravel(part) for part in parts if isinstance(part, np.ndarray)])


def _size(numbers: Floats) -> float:
    return float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0))
