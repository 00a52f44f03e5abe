"""Intervals and tests that hold however often one looks: an asymptotic confidence sequence.

After n units its half-width is the standard error times √(2(nr + 1)/(nr) · log(√(nr + 1)/α)), with
r = (−2·log α + log(1 − 2·log α))/N, which makes it tightest near N units (Waudby-Smith and others,
2024). That is an ordinary interval at a stricter level, so every method here serves. Like them, it
needs enough units for a mean to be nearly normal, and units that stay alike as they arrive.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri


class ConfidenceSequence(NamedTuple):
    """Maps between a significance that holds over all looks, and that of the present look."""

    # n·r. With 0 there is only one look.
    information: float = 0.0

    @classmethod
    def after(cls, units: int, planned: int | None, significance: float) -> "ConfidenceSequence":
        if planned is None:
            return cls()
        surprise = -2 * math.log(significance)
        return cls(units * (surprise + math.log1p(surprise)) / planned)

    def now(self, significance: Any) -> Any:
        if not (nr := self.information):
            return significance
        z = np.sqrt(2 * (nr + 1) / nr * np.log(math.sqrt(nr + 1) / significance))
        return np.maximum(2 * ndtr(-z), 1e-15)

    def ever(self, p_value: Any) -> Any:
        """The always-valid p-value, which is the inverse of `now`."""
        if not (nr := self.information):
            return p_value
        z = ndtri(p_value / 2)
        return np.minimum(math.sqrt(nr + 1) * np.exp(-(z**2) * nr / (2 * (nr + 1))), 1)
