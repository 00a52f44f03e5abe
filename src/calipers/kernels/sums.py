"""Sums within units."""

import numpy as np

from calipers.arrays import Floats, Ints
from calipers.kernels.jit import kernel


@kernel()
def add_by_unit(
    unit: Ints, units: int, column: Floats, factor: Floats | None, weight: Floats | None
) -> Floats:
    """Like `np.bincount` of the product of up to three columns, without forming the product."""
    sums = np.zeros(units)
    for i in range(len(unit)):
        value = column[i]
        if factor is not None:
            value *= factor[i]
        if weight is not None:
            value *= weight[i]
        sums[np.uintp(unit[i])] += value
    return sums
