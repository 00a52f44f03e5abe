"""How long a series remembers. Series lie along the last axis."""

from typing import Any

import numpy as np

from calipers.typing import Floats, Ints

# Days in a week, months in a year, and hours, half hours and quarters in a day or a week.
_USUAL_CYCLES = [7, 12, 24, 48, 52, 96, 168]
# How many standard errors make a cycle of a usual length, and one of any other.
_USUAL_Z, _ANY_Z = 2.8, 4.5
_FEWEST_SUMS = 12
_NEIGHBOURS, _LEVEL = 100, 336


def lag_one(series: Floats) -> Any:
    """The correlation between neighbours, less its bias."""
    steps = series.shape[-1]
    centred = series - series.mean(axis=-1, keepdims=True)
    squares = np.einsum("...t,...t->...", centred, centred)
    products = np.einsum("...t,...t->...", centred[..., 1:], centred[..., :-1])
    correlation = products / np.where(squares > 0, squares, 1)
    return np.nan_to_num(correlation + (1 + 3 * correlation) / steps).clip(0, 0.99)


def autocorrelation_time(series: Floats) -> Any:
    """How many steps are worth one independent step: the integrated autocorrelation time.

    It is that of an AR(1) process. Noise can hide a slow drift from neighbours, so the same is
    asked of sums of 4, 16, ... steps, where these are significantly correlated.
    """
    correlation = lag_one(series)
    scale = 1
    found = (1 + correlation) / (1 - correlation)
    while (count := series.shape[-1] // 4) >= _FEWEST_SUMS:
        series = series[..., : 4 * count].reshape(*series.shape[:-1], count, 4).sum(axis=-1)
        correlation = lag_one(series)
        scale = 4 * scale
        at_scale = scale * (1 + correlation) / (1 - correlation)
        found = np.where(correlation > 2.5 / count**0.5, np.maximum(found, at_scale), found)
    return found


def cycle(series: Floats, places: Ints, caution: float = 0) -> tuple[int, float]:
    """The lag at which some series most clearly repeat themselves, and that correlation; or 0, 0.

    `places` are the steps' positions on an even grid. `caution` asks for more standard errors.
    """
    span = int(places[-1]) + 1
    if span > 8 * len(places) or span < 8:
        return 0, 0.0
    centred = series - series.mean(axis=-1, keepdims=True)
    changes = centred[:, 1:] - lag_one(series)[:, None] * centred[:, :-1]
    correlations, surplus = _correlations(changes, places[1:], caution)
    if surplus.max() > 0:
        surplus[_correlations(_evened(changes), places[1:], caution)[1] <= 0] = 0
    lag = int(surplus.argmax())
    return lag, float(min(correlations[lag], 0.99)) if lag else 0.0


def _correlations(series: Floats, places: Ints, caution: float) -> tuple[Floats, Floats]:
    """The largest at each lag, and by how many standard errors it is more than a cycle needs."""
    span = int(places[-1]) + 1
    grid = np.zeros((len(series) + 1, span))
    grid[:-1, places] = series
    grid[-1, places] = 1
    size = 1 << int(1.4 * span).bit_length()
    sums = np.fft.irfft(np.abs(np.fft.rfft(grid, size)) ** 2)[:, : span // 3 + 1]
    pairs = np.maximum(sums[-1], 1)
    correlations = (sums[:-1] / np.maximum(sums[:-1, :1], 1e-300)).max(axis=0) * pairs[0] / pairs
    needed = np.where(np.isin(np.arange(len(pairs)), _USUAL_CYCLES), _USUAL_Z, _ANY_Z) + caution
    surplus = correlations * np.sqrt(pairs) - needed
    surplus[:2] = surplus[pairs < pairs[0] / 3] = 0  # A sum of few pairs is far from normal.
    return correlations, surplus


def _evened(series: Floats) -> Floats:
    """Each step over the spread of its neighbours, on whichever side that is larger.

    A cycle must show on this scale too. Where one period sums more rows than another, its chance
    correlations are otherwise measured against the other's smaller spread.
    """
    if (steps := series.shape[-1]) < 2 * _NEIGHBOURS:
        return series
    sums = np.pad(series**2, [(0, 0), (1, 0)]).cumsum(axis=-1)
    windows = (sums[:, _NEIGHBOURS:] - sums[:, :-_NEIGHBOURS]).clip(0)
    before, after = (np.arange(steps) - shift for shift in (_NEIGHBOURS - 1, 0))
    scales = np.maximum(*(windows.take(at, axis=-1, mode="clip") for at in (before, after)))
    even = series / np.sqrt(np.where(scales > 0, scales, 1))
    # Each period has a level of its own too. This window is much longer than a week of hours.
    sums = np.pad(even, [(0, 0), (1, 0)]).cumsum(axis=-1)
    first, last = (np.clip(np.arange(steps) + x, 0, steps) for x in (-_LEVEL, _LEVEL))
    return np.asarray(even - (sums[:, last] - sums[:, first]) / (last - first))
