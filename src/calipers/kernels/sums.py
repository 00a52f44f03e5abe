"""Sums within units."""

import numpy as np
from numpy.typing import NDArray

from calipers.kernels.jit import kernel
from calipers.typing import Bools, Floats, Ints


@kernel()
def add_by_unit(
    unit: Ints, units: int, column: Floats | Bools, factor: Floats | None, weight: Floats | None
) -> Floats:
    """Like `np.bincount` of the product of up to three columns, without forming the product."""
    sums = np.zeros(units)
    for i in range(len(unit)):
        value = 1.0 * column[i]
        if factor is not None:
            value *= factor[i]
        if weight is not None:
            value *= weight[i]
        sums[np.uintp(unit[i])] += value
    return sums


@kernel()
def histogram_by_unit(
    unit: Ints | None, units: int, bin_of: NDArray[np.integer], bins: int, weight: Floats | None
) -> Floats:
    """The weight in each bin and unit, as (bins, units)."""
    sums = np.zeros((bins, units))
    for i in range(len(bin_of)):
        column = 0 if unit is None else unit[i]
        sums[np.uintp(bin_of[i]), np.uintp(column)] += 1.0 if weight is None else weight[i]
    return sums
