"""Corrections for the number of tests. They bound the chance of any false winner among all
pairs.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from calipers.inference.spread import upper_quantile
from calipers.typing import Floats


def holm(ascending: Floats) -> Floats:
    """Holm's (1979) adjusted p-values: the running maximum of (m − i + 1) · p(i), up to 1.

    It holds under any dependence, and is the weaker the more the tests have in common.
    """
    return np.maximum.accumulate(ascending * np.arange(len(ascending), 0, -1)).clip(max=1)


def max_t(ascending: Floats, pivots: Floats, significance: float) -> tuple[Floats, float]:
    """Step-down max-T (Romano and Wolf, 2005), from sorted p-values and draws of their pivots.

    `pivots` is (tests, draws): the sizes of standard normals that have the tests' correlation. Each
    p-value is turned into the normal's z, so that a t on few units counts for what it is worth. Its
    adjusted value is the share of draws in which it, or a test after it, gets that far by chance.
    It is never above Holm's. It needs enough units to show the correlation.

    Returns:
        The adjusted p-values; and the significance at which each test's interval must be drawn for
        all to hold at once.
    """
    largest = np.maximum.accumulate(pivots[::-1], axis=0)[::-1]
    beaten = np.count_nonzero(largest >= -ndtri(ascending / 2)[:, None], axis=1)
    each = np.maximum(np.minimum((1 + beaten) / (1 + pivots.shape[1]), holm(ascending)), ascending)
    of_one = 2 * ndtr(-upper_quantile(largest[0], 1 - significance))
    of_one = np.clip(of_one, significance / len(ascending), significance)
    return np.maximum.accumulate(each).clip(max=1), float(of_one)
