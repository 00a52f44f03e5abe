"""A series' mean change over a season, which scales its errors (Hyndman and Koehler, 2006)."""

from typing import Any, NamedTuple

import numpy as np

from calipers.data.labels import rows_by_code
from calipers.typing import Floats, Ints

_DAY = 86_400e9
# Months differ in length by a tenth, and a day by an hour when the clocks change.
_LEEWAY = 0.15
# A time of day or week that is absent so many times running is one at which nothing is measured.
_FEWEST_CYCLES = 3


class Past(NamedTuple):
    series: Ints
    # Dates are in nanoseconds.
    times: Any
    values: Floats
    are_dates: bool


def scales_at(past: Past, series: Ints, ends: Any, season: int) -> tuple[Floats, int, list[int]]:
    """For each forecast: the mean and the root mean square of abs(y[t] − y[t − season]) in its
    series, before its end. They are given as (2, forecasts).

    Also how many rows of the past lie before no forecast, and which series have no regular step.
    """
    scales = np.full((2, len(series)), np.nan)
    unused = 0
    irregular = []
    pairs = zip(rows_by_code(past.series), rows_by_code(series), strict=False)
    for code, (rows, forecasts) in enumerate(pairs):
        if not len(forecasts):
            continue
        is_before = past.times[rows] < ends[forecasts].max()
        unused += int((~is_before).sum())
        rows = rows[is_before][past.times[rows[is_before]].argsort()]
        times, values = past.times[rows], past.values[rows]
        if (steps := _steps(times, past.are_dates)) is None:
            steps = np.arange(len(rows))
            irregular.append(code)
        earlier = steps.searchsorted(steps - season)
        changes = np.where(steps[earlier] == steps - season, abs(values - values[earlier]), np.nan)
        terms = [np.nan_to_num(changes), np.nan_to_num(changes) ** 2, changes >= 0]
        known = times.searchsorted(ends[forecasts])
        sums, squares, counts = (np.append(0, x.cumsum())[known] for x in terms)
        counts = np.where(counts > 0, counts, np.nan)
        scales[:, forecasts] = sums / counts, np.sqrt(squares / counts)
    return scales, unused, irregular


def _steps(times: Any, are_dates: bool) -> Ints | None:
    """Ascending times as whole numbers of their usual step. None if they have none."""
    if len(gaps := np.diff(times)) == 0:
        return np.arange(len(times))
    step = np.sort(gaps)[(len(gaps) - 1) // 2]
    sizes = gaps / step
    if (np.abs(sizes - 1) < _LEEWAY).mean() < 0.5 or (sizes < 1 - _LEEWAY).any():
        step = gaps.min()  # Most rows may be missing.
        sizes = gaps / step
        if (np.abs(sizes - sizes.round()) > _LEEWAY).any() or (sizes < 1 + _LEEWAY).mean() < 0.2:
            return None
    if are_dates and 27 * _DAY < step < 32 * _DAY:
        sizes = gaps / (365.25 / 12 * _DAY)
    steps = np.append(0, sizes.round().cumsum()).astype(np.intp)
    return _when_open(steps, _DAY / step) if are_dates and step <= _DAY else steps


def _when_open(steps: Ints, per_day: float) -> Ints:
    """Nights and weekends without any value are no steps: Monday follows Friday."""
    for days in (7, 1):
        size = round(days * per_day)
        if size < 2 or steps[-1] + 1 < _FEWEST_CYCLES * size - size // 2 or size > 8 * len(steps):
            continue
        is_closed = np.bincount(steps % size, minlength=size) == 0
        if per_day > 1:  # One hour alone may be absent by chance.
            is_closed &= np.roll(is_closed, 1) | np.roll(is_closed, -1)
        places = (~is_closed).cumsum()
        return np.asarray(steps // size * places[-1] + places[steps % size])
    return steps
