"""Sums by code. Compiled, they are three times as quick as `np.bincount`, and let threads run."""

from typing import Any

import numpy as np

from calipers.kernels.jit import kernel
from calipers.typing import Floats, Ints

_PATIENCE = 30_000_000


@kernel(patience=_PATIENCE, uncompiled=np.bincount)
def sums_by(codes: Ints, values: Any, size: int) -> Floats:
    sums = np.zeros(size)
    for i in range(len(codes)):
        sums[np.uintp(codes[i])] += values[i]
    return sums


@kernel(patience=_PATIENCE, uncompiled=lambda codes, a, b, size: np.bincount(codes, a * b, size))
def products_by(codes: Ints, a: Any, b: Floats, size: int) -> Floats:
    sums = np.zeros(size)
    for i in range(len(codes)):
        sums[np.uintp(codes[i])] += a[i] * b[i]
    return sums
