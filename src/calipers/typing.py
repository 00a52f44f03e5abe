"""The type aliases that every layer uses."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
# Lists, NumPy arrays, pandas and polars columns, torch tensors: they share no static type.
ArrayLike: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]
