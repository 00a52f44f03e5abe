"""Ensembles known only by their members, which come sorted within each row."""

import numpy as np

from calipers.kernels.jit import kernel
from calipers.typing import Floats


@kernel(reorder=True)
def crps(targets: Floats, members: Floats, fair: bool) -> Floats:
    """E|X − y| − E|X − X'| / 2. In sorted order the sum over pairs is a weighted sum."""
    size = members.shape[1]
    pairs = size * (size - 1) if fair else size * size
    below_minus_above = 2.0 * np.arange(size) - (size - 1)
    result = np.empty(len(targets))
    for row in range(len(targets)):
        miss = spread = 0.0
        for j in range(size):
            error = members[row, j] - targets[row]
            miss += abs(error)
            spread += below_minus_above[j] * error
        result[row] = miss / size - spread / pairs
    return result


@kernel()
def central_level(targets: Floats, members: Floats) -> Floats:
    """The least level whose central interval, interpolated linearly, holds each target."""
    last = members.shape[1] - 1
    result = np.full(len(targets), np.inf)
    for row, y in enumerate(targets):
        x = members[row]
        first, after = np.searchsorted(x, y, side="left"), np.searchsorted(x, y, side="right")
        if first < after:
            result[row] = max(2 * first / last - 1, 1 - 2 * (after - 1) / last, 0.0)
        elif 0 < first <= last:
            position = first - (x[first] - y) / (x[first] - x[first - 1])
            result[row] = abs(2 * position / last - 1)
    return result
