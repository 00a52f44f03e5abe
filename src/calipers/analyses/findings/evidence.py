"""The tests that findings rest on. All are closed forms that respect clusters and weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betainc

from calipers.data.dataset import Dataset
from calipers.inference.balance import Balance
from calipers.inference.design import Design
from calipers.inference.intervals import effective_rows, student
from calipers.metrics.rows import Rows
from calipers.typing import Bools, Floats, Ints

SIGNIFICANCE = 0.01


class Evidence:
    """Weighted means of some rows, with cluster-robust standard errors."""

    def __init__(self, data: Dataset, at: Ints | Bools | slice = slice(None)) -> None:
        self.data = data
        self.weights = None if data.weights is None else data.weights[at]
        self.clusters = None if data.clusters is None else data.clusters[at].codes
        rows = len(data.targets[at])
        units = rows if self.clusters is None else int(self.clusters.max()) + 1
        balance = Balance.of_rows(rows, self.clusters, self.weights)
        kinds = self.clusters is not None, self.weights is not None
        self.design = Design(rows, (units,), balance, *kinds)

    @cached_property
    def critical(self) -> float:
        return student(self.design, 1 - SIGNIFICANCE)

    def mean(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.weights))

    def quantile(self, values: Floats, level: float) -> float:
        return float(np.quantile(values, level, weights=self.weights, method="inverted_cdf"))

    def mean_and_error(self, values: Floats | Bools) -> tuple[float, float]:
        mean = self.mean(values)
        share = 1 / len(values) if self.weights is None else self.weights / self.weights.sum()
        influence = (values - mean) * share
        if self.clusters is not None:
            influence = np.bincount(self.clusters, influence)
        return mean, math.sqrt(np.einsum("i,i", influence, influence))

    def clusters_among(self, chosen: Bools) -> int:
        return int(chosen.sum()) if self.clusters is None else len(np.unique(self.clusters[chosen]))


@dataclass(frozen=True)
class Misses:
    """How far each target is from the middle of its interval: 1 is on the edge."""

    ratio: Floats
    level: float
    evidence: Evidence
    # The same rows at level 0.5, for a prediction that has that interval.
    inner: "Callable[[], Misses] | None"
    subset: Ints | Bools | slice

    @classmethod
    def of(cls, rows: Rows, level: float, offset: float, evidence: Evidence) -> "Misses":
        """The misses of intervals that are moved down by `offset`."""
        lower, upper = rows.interval(level)
        targets = rows.targets + offset if offset else rows.targets
        outside = np.maximum(lower - targets, targets - upper)
        ratio = np.nan_to_num(1 + 2 * outside / (upper - lower), nan=0.0, posinf=np.inf)
        has_inner = level > 0.5 and rows.prediction._offers("interval", 0.5)
        inner = (lambda: cls.of(rows, 0.5, offset, evidence)) if has_inner else None
        return cls(ratio, level, evidence, inner, slice(None))

    @property
    def kept(self) -> Bools:
        kept = np.zeros(len(self.ratio), dtype=bool)
        kept[self.subset] = True
        return kept

    def among(self, at: Ints | Bools) -> "Misses":
        return replace(self, subset=at & self.kept if at.dtype == bool else at)

    def halved(self) -> "Misses":
        assert self.inner
        return replace(self.inner(), subset=self.subset)

    @cached_property
    def _own(self) -> Evidence:
        whole = isinstance(self.subset, slice)
        return self.evidence if whole else Evidence(self.evidence.data, self.subset)

    def quantile(self, level: float) -> float:
        return self._own.quantile(self.ratio[self.subset], level)

    @cached_property
    def factor(self) -> float:
        """What the widths must be multiplied by to hold their level."""
        return self.quantile(self.level)

    @cached_property
    def _coverage(self) -> tuple[float, float]:
        """The share covered, and the number of independent rows that it is worth."""
        share, error = self._own.mean_and_error(self.ratio[self.subset] <= 1)
        design = self._own.design
        if design.independent:
            return share, design.rows
        if not design.shows_spread:
            return share, 1
        # The standard error is itself a guess when clusters are few (Korn and Graubard, 1998).
        doubt = (2.576 / self._own.critical) ** 2
        return share, effective_rows(share, error, design) * doubt

    @property
    def share(self) -> float:
        return self._coverage[0]

    def _at_most(self, hits: float, level: float) -> float:
        """The binomial chance of so few hits."""
        rows = self._coverage[1]
        return float(betainc(rows - hits, hits + 1, 1 - level)) if hits < rows else 1.0

    def surely_over(self, significance: float) -> bool:
        missed = (1 - self.share) * self._coverage[1]
        return self._at_most(missed, 1 - self.level) < significance

    def too_narrow(self, least_factor: float, significance: float = SIGNIFICANCE) -> bool:
        sure = self._at_most(self.share * self._coverage[1], self.level) < significance
        return sure and self.factor > least_factor

    def too_wide(self, least_factor: float) -> bool:
        """Few rows cannot show that 100% is too much, but can at level 0.5."""
        if self.share < self.level or self.factor * least_factor > 1:
            return False
        return self.surely_over(SIGNIFICANCE) or bool(
            self.inner and self.halved().surely_over(SIGNIFICANCE)
        )

    @property
    def statement(self) -> str:
        """The coverage, beside the range of a calibrated model."""
        rows = max(1, round(self._coverage[1]))
        counts = np.random.default_rng(0).binomial(rows, self.level, 4000)
        low, high = np.quantile(counts / rows, [0.025, 0.975])
        digits = 0 if high - low > 0.03 else 1
        return (
            f"the {100 * self.level:g}% intervals hold {self.share:.{digits}%} of the targets; a "
            f"calibrated model would hold {low:.{digits}%} to {high:.{digits}%} of these "
            f"{self._own.design.rows:,}."
        )


def times(factor: float) -> str:
    """A factor, to two digits."""
    return f"{float(f'{factor:.2g}'):,g}"
