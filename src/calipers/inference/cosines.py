"""The variance of a sum over time, by the equal-weighted cosine estimator.

It is the mean square of the series' first B cosine coefficients, √2·Σ x(t)·cos(πjt), with t on B
degrees of freedom (Lazarus, Lewis, Stock and Watson, 2018). Those are the slowest waves that fit
into the sample, and they stand for the one of infinite length. So a change that is nearly as slow
as the sample is long is one draw, and is missed.
"""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from calipers.typing import Floats

# The choice of B is ours, and is checked by the study's sections "time", "cycles" and "power".
FEWEST, MOST = 3, 60
# Noise can hide a slow change, so B is at most that paper's 0.4·T^(2/3) for T steps. Up to this
# many are allowed in any case, as fewer would cost a short series much of its power.
FREE = 24
# The fastest wave that counts spans twice so many autocorrelation times.
TIMES_IN_HALF_A_WAVE = 2
# B is halved while an F test finds the slowest waves larger than the rest, at this significance.
SLOPE_SIGNIFICANCE = 0.05


def count_cosines(steps: float, autocorrelation_time: Any) -> Any:
    count = np.asarray(steps / autocorrelation_time / TIMES_IN_HALF_A_WAVE)
    return count.clip(FEWEST, min(MOST, max(FREE, 0.4 * steps ** (2 / 3)))).astype(np.intp)


def cosine_variance(series: Floats, places: Floats, n_cosines: Any) -> tuple[Floats, Any]:
    """The variance of each series' sum, and the B that was used.

    `series` is (series, steps), and the steps lie at `places` from 0 to 1.
    """
    most = max(1, min(MOST, len(places) - 1))
    squares = 2 * (series @ np.cos(np.pi * places[:, None] * np.arange(1, most + 1))) ** 2
    sums = squares.cumsum(axis=1)
    n_cosines = np.minimum(n_cosines, most)
    each = np.arange(len(series))
    for _ in range(int(np.log2(most / FEWEST)) + 1 if most > FEWEST else 0):
        slowest = sums[:, FEWEST - 1]
        others = np.maximum(n_cosines - FEWEST, 1)
        ratio = slowest / FEWEST / ((sums[each, n_cosines - 1] - slowest) / others)
        is_sloped = (n_cosines > FEWEST) & (fdtrc(FEWEST, others, ratio) < SLOPE_SIGNIFICANCE)
        n_cosines = np.where(is_sloped, np.maximum(n_cosines // 2, FEWEST), n_cosines)
    return sums[each, n_cosines - 1] / n_cosines, n_cosines
