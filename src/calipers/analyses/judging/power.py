"""What each pair's test could have found, and what would settle an undecided one."""

import math

import numpy as np

from calipers.data.notes import Note
from calipers.inference import power
from calipers.inference.contrasts import Pairs, Tests
from calipers.inference.estimates import Estimates
from calipers.runtime.caching import cached
from calipers.typing import Floats, Ints


class PowerAnalysis:
    """What the tests could detect, and what would settle them. Every array is (pairs, subsets)."""

    def __init__(self, estimates: Estimates, pairs: Pairs, tests: Tests, margins: Floats) -> None:
        if estimates.metric.ideal is not None:
            # Two that lie far apart, on either side of the ideal, will never be within the margin.
            margins = np.where(np.abs(tests.difference) < margins, margins, np.nan)
        self.estimates = estimates
        self.pairs = pairs
        self.tests = tests
        self.margins = margins
        self.error = self.detectable = np.full(margins.shape, np.nan)
        if spread := tests.spread:
            self.error = np.where(np.isnan(tests.p_value), np.nan, spread.standard_error)
            self.detectable = power.detectable(self.error, spread.degrees_of_freedom, tests.of_one)

    @cached
    def _runs(self) -> Floats:
        if (retraining := self.estimates.retraining) is None:
            return np.full(self.margins.shape, np.nan)
        return np.maximum(np.minimum(*(retraining.runs[models] for models in self.pairs)), 1)

    @cached
    def _counts(self) -> Ints:
        return np.full(len(self.estimates.subsets), self.estimates.design.counts)

    @cached
    def _needed(self) -> power.Needed:
        estimates = self.estimates
        tests = self.tests
        gaps = self.tests.difference
        assert tests.spread
        if (ideal := estimates.metric.ideal) is not None:
            gaps = np.subtract(*(np.abs(estimates.values[models] - ideal) for models in self.pairs))
        sizes = np.where(np.isnan(self.margins), np.abs(gaps), self.margins)
        spread = tests.of_distances or tests.spread
        return power.needed(spread, sizes, tests.of_one, estimates.design, self._runs, tests.varies)

    def needed(self, pair: int, subset: int) -> tuple[int | None, list[Note]]:
        """The sample size that would settle a pair, in whichever unit has to grow least, and a note
        that says so.
        """
        design = self.estimates.design
        at = (pair, subset)
        units, runs, both = (float(counts[at]) for counts in self._needed)
        size = "this size" if math.isnan(self.margins[at]) else "the margin's size"
        noun = design.counted_noun
        now = self._counts[subset]
        draws = design.training.noun or ("repeat" if design.training.factors else "run")
        if math.isnan(units) and math.isnan(runs):
            if math.isnan(both):
                return None, [Note("beyond_reach", size=size)]
            count = _rounded(both * now)
            more = _rounded(both * self._runs[at])
            return count, [
                Note("needed_both", count=count, noun=noun, runs=more, draws=draws, size=size)
            ]
        useless = draws if math.isnan(runs) and not math.isnan(self._runs[at]) else ""
        if math.isnan(units) or runs / self._runs[at] < units / now:
            units, noun, useless = runs, draws, noun if math.isnan(units) else ""
        notes = [Note("needed", count=(count := _rounded(units)), noun=noun, size=size)]
        return count, notes + ([Note("never_by", noun=useless)] if useless else [])


def _rounded(count: float) -> int:
    """A count, rounded up to two significant digits."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return int(math.ceil(count / step) * step)
