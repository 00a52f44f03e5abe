"""Rows that lie in consecutive slices, such as groups, so that one call serves them all."""

from itertools import pairwise
from typing import Any

import numpy as np

from calipers.typing import Ints


class Slices:
    """Slice i is the rows from `bounds[i]` up to `bounds[i + 1]`. None is empty."""

    def __init__(self, bounds: Ints) -> None:
        self.bounds = bounds
        self.count = len(bounds) - 1
        self.sizes: Ints = bounds[1:] - bounds[:-1]

    @classmethod
    def of_sizes(cls, sizes: Any) -> "Slices":
        return cls(np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp))

    def each(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    def reduce(self, operation: np.ufunc, values: Any) -> Any:
        """A sum, a minimum or the like of each slice, along the first axis."""
        if self.count == 1:
            return operation.reduce(values, dtype=np.float64, keepdims=True)
        return operation.reduceat(values, self.bounds[:-1], dtype=np.float64)

    def sum(self, values: Any) -> Any:
        return self.reduce(np.add, values)

    def per_row(self, per_slice: Any) -> Any:
        """Give each row its slice's value. The value of a lone slice is left to broadcast."""
        return per_slice if self.count == 1 else np.repeat(per_slice, self.sizes, axis=0)

    def numbers(self) -> Ints:
        """The slice that each row is in."""
        return np.repeat(np.arange(self.count), self.sizes)

    def places(self) -> Ints:
        """Each row's place within its slice."""
        return np.asarray(np.arange(self.bounds[-1]) - self.per_row(self.bounds[:-1]))
