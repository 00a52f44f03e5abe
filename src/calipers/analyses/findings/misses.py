"""How far the targets miss their intervals, and whether that is significant."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, ndtri

from calipers.inference.evidence import SIGNIFICANCE, Evidence
from calipers.inference.intervals import effective_rows
from calipers.metrics.rows import Rows
from calipers.results.cells import percent, two_digits
from calipers.runtime.caching import cached
from calipers.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Misses:
    """How far each target is from the middle of its interval: 1 is on the edge."""

    rows: Rows
    level: float
    # By how much the intervals were moved down.
    offset: float
    ratio: Floats
    whole: Evidence
    # The rows that count, if not all do.
    subset: Ints | None = None

    @classmethod
    def of(cls, rows: Rows, level: float, offset: float, evidence: Evidence) -> "Misses":
        lower, upper = rows.interval(level)
        targets = rows.targets + offset if offset else rows.targets
        ratio = np.maximum(lower - targets, targets - upper)
        ratio /= upper - lower
        ratio = np.fmax(1 + 2 * ratio, 0)  # Being on an interval of no width is 0 / 0.
        return cls(rows, level, offset, ratio, evidence)

    @property
    def kept(self) -> Bools:
        kept = np.zeros(len(self.ratio), dtype=bool)
        kept[slice(None) if self.subset is None else self.subset] = True
        return kept

    def among(self, rows: Ints) -> "Misses":
        return replace(self, subset=rows)

    def without(self, rows: Bools) -> "Misses":
        return self.among(np.flatnonzero(self.kept & ~rows))

    @cached
    def halved(self) -> "Misses | None":
        """The same rows at level 0.5, for a prediction that has that interval."""
        if self.level <= 0.5 or not self.rows.prediction.offers("interval", 0.5):
            return None
        return replace(Misses.of(self.rows, 0.5, self.offset, self.whole), subset=self.subset)

    @cached
    def _own(self) -> tuple[Floats, Evidence]:
        if self.subset is None:
            return self.ratio, self.whole
        return self.ratio[self.subset], self.whole.among(self.subset)

    def __len__(self) -> int:
        return len(self.ratio if self.subset is None else self.subset)

    def quantile(self, level: float) -> float:
        ratio, evidence = self._own
        return evidence.quantile(ratio, level)

    @cached
    def factor(self) -> float:
        """What the widths must be multiplied by to hold their level."""
        return self.quantile(self.level)

    @cached
    def share(self) -> float:
        ratio, evidence = self._own
        return evidence.average(ratio <= 1)

    @cached
    def independent_rows(self) -> float:
        ratio, evidence = self._own
        if evidence.design.independent:
            return len(ratio)
        if not evidence.design.shows_spread:
            return 1
        covered = evidence.mean(ratio <= 1)
        rows = effective_rows(covered.value, covered.spread.error, evidence.design)
        # The standard error is itself a guess when units are few (Korn and Graubard, 1998).
        t = covered.spread.t_critical(1 - SIGNIFICANCE) * covered.spread.inflation
        return float(rows * (ndtri(1 - SIGNIFICANCE / 2) / t) ** 2)

    @staticmethod
    def _chance_of_at_most(share: float, level: float, rows: float) -> float:
        hits = share * rows
        return float(betainc(rows - hits, hits + 1, 1 - level)) if hits < rows else 1.0

    def surely_over(self) -> bool:
        rows = self.independent_rows
        design = self._own[1].design
        # Rare misses cannot show how they cluster.
        if design.unit is not None and self.level > 0.5:
            rows = min(rows, float(design.balance.effective_units))
        chance = self._chance_of_at_most(1 - self.share, 1 - self.level, rows)
        return chance < self.whole.significance

    def surely_under(self, tests: int = 1) -> bool:
        """Whether the coverage is significantly below its level, with Bonferroni's correction for
        several tests.
        """
        if self.share >= self.level:
            return False
        chance = self._chance_of_at_most(self.share, self.level, self.independent_rows)
        return chance * tests < self.whole.significance

    def too_narrow(self, least_factor: float, tests: int = 1) -> bool:
        return self.surely_under(tests) and self.factor > least_factor

    def too_wide(self, least_factor: float) -> bool:
        """Few rows cannot show that 100% is too much, but can at level 0.5."""
        if self.share < self.level or self.factor * least_factor > 1:
            return False
        return self.surely_over() or (self.halved is not None and self.halved.surely_over())

    @property
    def statement(self) -> str:
        """The coverage, beside the range of a calibrated model."""
        rows = max(1, round(self.independent_rows))
        counts = np.random.default_rng(0).binomial(rows, self.level, 4000)
        low, high = np.quantile(counts / rows, [0.025, 0.975])
        digits = 0 if high - low > 0.03 else 1
        return (
            f"the {percent(self.level)} error bars hold {self.share:.{digits}%} of the targets; a "
            f"calibrated model would hold {low:.{digits}%} to {high:.{digits}%} of these "
            f"{len(self):,}."
        )


def times(factor: float) -> str:
    """A factor, to two digits."""
    return f"{two_digits(factor):,g}"
