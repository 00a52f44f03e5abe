"""Quick tests of a mean, in closed form, that respect the design and the weights."""

from typing import Any, NamedTuple

import numpy as np

from calipers.inference.chance import spread_of
from calipers.inference.design import Design
from calipers.inference.spread import Spread
from calipers.typing import Bools, Floats, Ints

# That of a finding.
SIGNIFICANCE = 0.01


class Mean(NamedTuple):
    value: float
    spread: Spread
    significance: float

    def margin(self) -> float:
        """The largest deviation that chance would explain."""
        return float(self.spread.t_critical(1 - self.significance) * self.spread.standard_error)

    def low(self) -> float:
        """The least that it may truly be. This allows for skew."""
        return float(self.value - self.spread.half_widths(1 - self.significance)[0])


class Evidence:
    """Weighted means of the rows of a design, with their standard errors."""

    def __init__(self, design: Design, significance: float = SIGNIFICANCE) -> None:
        self.design = design
        self.weights = design.weights
        self.significance = significance

    def among(self, rows: Ints) -> "Evidence":
        return Evidence(self.design.take(rows)[0], self.significance)

    def stricter(self, share: float) -> "Evidence":
        return Evidence(self.design, share * self.significance)

    def average(self, values: Floats | Bools) -> float:
        if self.weights is None:
            return float(values.sum() / len(values))
        return float(np.average(values, weights=self.weights))

    def quantile(self, values: Floats, level: float) -> float:
        if self.weights is None:
            at = max(0, int(np.ceil(level * len(values) - 1e-9)) - 1)
            return float(np.partition(values, at)[at])
        return float(np.quantile(values, level, weights=self.weights, method="inverted_cdf"))

    def mean(self, values: Floats | Bools) -> Mean:
        mean = self.average(values)
        share = 1 / len(values) if self.weights is None else self.weights / self.weights.sum()
        return Mean(mean, self.spread((values - mean) * share), self.significance)

    def spread(self, influences: Any) -> Spread:
        """The spread of a statistic, from its influence for each row."""
        unit = self.design.unit
        by_unit: Any = influences if unit is None else np.bincount(unit, influences)
        return spread_of(self.design, by_unit)

    def sums(self, terms: Floats) -> tuple[Floats, Spread]:
        """The weighted sums of several series, as (series, rows); and their spread."""
        weights = np.ones(self.design.rows) if self.weights is None else self.weights
        sums = terms @ weights
        influences = (terms - sums[:, None] / weights.sum()) * weights
        if (unit := self.design.unit) is not None:
            influences = np.array([np.bincount(unit, influence) for influence in influences])
        return sums, spread_of(self.design, influences)

    def units_among(self, chosen: Bools) -> int:
        unit = self.design.unit
        return int(chosen.sum()) if unit is None else len(np.unique(unit[chosen]))
