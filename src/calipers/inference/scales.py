"""The maps that stretch a metric's range over the whole line: log, logit, or Fisher's z."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from calipers.metrics.record import Metric


class Scale(NamedTuple):
    """A transform on which intervals are built.

    It applies where `is_used`, and leaves all else as it is.
    """

    low: float
    high: float
    is_used: Any

    @classmethod
    def of(cls, metric: Metric, least: Any, most: Any) -> "Scale":
        """For values in these ranges. One on the edge of the metric's own cannot be stretched."""
        low, high = metric.bounds
        return cls(low, high, metric.transformed & (low < least) & (most < high))

    @property
    def name(self) -> str:
        is_bounded = math.isfinite(self.low) and math.isfinite(self.high)
        return "Fisher scale" if is_bounded else "log scale"

    def forward(self, x: Any) -> Any:
        if not np.any(self.is_used):
            return x
        up = np.log(x - self.low) if math.isfinite(self.low) else 0
        down = np.log(self.high - x) if math.isfinite(self.high) else 0
        return np.where(self.is_used, up - down, x)

    def slope(self, x: Any) -> Any:
        if not np.any(self.is_used):
            return 1.0
        return np.where(self.is_used, 1 / (x - self.low) + 1 / (self.high - x), 1.0)

    def moved(self, x: Any, step: Any) -> Any:
        """Take a step from x that has this size on the plain scale at x."""
        y = self.forward(x) + step * self.slope(x)
        if math.isfinite(self.low) and math.isfinite(self.high):
            back = self.low + (self.high - self.low) * expit(y)
        else:
            back = self.low + np.exp(y) if math.isfinite(self.low) else self.high - np.exp(-y)
        return np.where(self.is_used, back, y)
