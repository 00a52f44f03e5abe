"""A design says which rows vary together. `chance.py` turns that into a standard error."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, numbered
from calipers.errors import counted
from calipers.inference.balance import ClusterSizes
from calipers.inference.factors import Factor, factors_of, factors_of_runs, overlap_by_name
from calipers.inference.likeness import Likeness, likeness
from calipers.inference.pilot import Pilot
from calipers.inference.settings import Settings as Settings  # Old pickles look for it here.
from calipers.inference.timeline import Timeline
from calipers.inference.training import Training
from calipers.runtime.caching import cached
from calipers.typing import Bools, Floats, Ints

# More units than this are dealt at random into this many before they are resampled. They are still
# independent, so the bootstrap stays valid, and its cost no longer grows with the data.
MOST_RESAMPLED = 2048
# On more units than this, a metric's own scale and a transformed one give the same test.
TRANSFORMED_UNITS = 500
# With fewer of each than this, an interval is called rough.
ENOUGH = {"row": 10, "id": 10, "cluster": 20, "period": 10, "task": 5, "run": 3}


# The mean number of rows from which clusters are large.
_LARGE = 10


class Resampling(NamedTuple):
    """How a design is bootstrapped. Each of the `ways` is drawn on its own, and counts multiply."""

    # The resampled unit that each of the design's units is in.
    of_unit: Ints
    ways: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """Units, and the factors that they share.

    A unit is a set of rows that have the same level of every factor: a row, a cluster, or one
    series at one time. A task's score and a campaign's run are units too.
    """

    # What was sampled.
    noun: str
    size: int
    balance: ClusterSizes
    # The unit and the weight of each row. None: each row is a unit, or has weight 1.
    unit: Ints | None = None
    weights: Floats | None = None
    # Whether each row is one full observation.
    independent: bool = False
    # The factor that was sampled, unless its levels are the units themselves.
    sampled: Factor | None = None
    # If that is time: its order, and how far errors are alike along it.
    timeline: Timeline | None = None
    # The factors that cut across it.
    crossed: tuple[Factor, ...] = ()
    training: Training = field(default_factory=Training)
    # How alike the rows of a unit are. It bears only on the degrees of freedom of unequal units.
    correlation: float = 1.0
    # If its units are the folds of a cross-validation: what their variance is multiplied by.
    overlap: float = 1.0
    # What a term is: a unit's influence, a resample's error, or a resample's bound on the error.
    terms: Literal["influences", "resamples", "distances"] = "influences"
    # Of resamples: the design that they were drawn from.
    source: "Design | None" = None
    # If it was padded with empty units: each subset's size before that.
    unpadded: Ints | None = None

    @classmethod
    def of(cls, data: Dataset) -> "Design":
        """The design that a dataset's roles describe, whether declared or inferred."""
        data = data.as_if_declared()
        factors = factors_of(data)
        training = Training.of(data)
        if "time" in data.roles:
            return replace(_over_time(data, factors), training=training)
        if not factors:
            return replace(_of_rows("row", len(data), None, data.weights), training=training)
        unit, firsts = numbered(*(factor.codes for factor in factors))
        correlation = _correlation(data, unit) if len(factors) == 1 else 1.0
        design = _of_rows(factors[0].noun, len(data), unit, data.weights, correlation)
        design = replace(design, training=training)
        if len(factors) == 1:
            return design
        sampled, *crossed = (factor.take(firsts) for factor in factors)
        return replace(design, sampled=sampled, crossed=tuple(crossed))

    @classmethod
    def of_tasks(cls, count: int) -> "Design":
        """The design in which each unit is a task, of which only a value is known."""
        return cls("task", count, ClusterSizes.even(count))

    @classmethod
    def of_runs(cls, runs: Labels, has: Bools) -> "Design":
        """The design in which each unit is a run, of which only a value is known.

        `has` is (models, runs).
        """
        crossed = tuple(factors_of_runs(runs, has))
        training = Training.of_factors(factor.codes for factor in crossed)
        overlap = 1.0 if crossed else overlap_by_name(runs)
        balance = ClusterSizes.even(len(runs))
        return cls("run", len(runs), balance, crossed=crossed, training=training, overlap=overlap)

    def with_rows(self, unit: Ints, weights: Floats | None) -> "Design":
        """The same units, made up of these rows."""
        balance = ClusterSizes.of_rows(len(unit), unit, weights)
        return replace(self, balance=balance, unit=unit, weights=weights)

    def take(self, rows: Ints) -> "tuple[Design, Ints]":
        """The design of some rows, and which of this design's units it has."""
        unit = None
        used = rows
        if self.unit is not None:
            used, unit = np.unique(self.unit[rows], return_inverse=True)
        weights = None if self.weights is None else self.weights[rows]
        part = replace(
            _of_rows(self.noun, len(rows), unit, weights, self.correlation),
            sampled=self.sampled and self.sampled.take(used),
            timeline=self.timeline and self.timeline.take(used),
            crossed=tuple(factor.take(used) for factor in self.crossed),
            training=self.training,
            overlap=self.overlap,
        )
        return part, used

    def of_groups(self) -> "Design":
        """The design by which fixed groups are averaged."""
        return replace(self, timeline=self.timeline and self.timeline.overlaid())

    def resampled(self, units: int, terms: Literal["resamples", "distances"]) -> "Design":
        """For terms that are bootstrap resamples of so many units."""
        balance = self.balance.with_at_most(units - 1)
        return Design(self.noun, units, balance, training=self.training, terms=terms, source=self)

    def with_balance(self, balance: ClusterSizes) -> "Design":
        return replace(self, balance=balance)

    def padded(self, size: int) -> "Design":
        """With empty units at its end, to have the shape of a larger design."""
        return replace(self, size=size, unpadded=np.array([self.size]))

    @staticmethod
    def together(designs: "Sequence[Design]") -> "Design":
        """One design for several of the same shape, which lie along the last axis but one."""
        whole = designs[0].with_balance(ClusterSizes.stacked([x.balance for x in designs]))
        if whole.unpadded is None:
            return whole
        return replace(whole, unpadded=np.hstack([x.sizes for x in designs]))

    @property
    def shape(self) -> Hashable:
        """Designs of the same shape differ only in their balance, and are worked on together."""
        arrays = [factor.codes for factor in (self.sampled, *self.crossed) if factor]
        arrays += [self.timeline.step, self.timeline.places] if self.timeline else []
        weights = [] if self.exchangeable else [self.unit_weights.tobytes()]
        return self.size, *(array.tobytes() for array in arrays), *weights

    @property
    def sizes(self) -> Any:
        """The `size` of each subset, without its padding."""
        return self.size if self.unpadded is None else self.unpadded

    @property
    def rows(self) -> int:
        return self.size if self.unit is None else len(self.unit)

    @cached
    def unit_weights(self) -> Floats:
        if self.unit is None:
            return np.ones(self.size)
        return np.bincount(self.unit, self.weights).astype(np.float64)

    @property
    def exchangeable(self) -> bool:
        """Whether any unit could stand for any other, so that they can be resampled one by one."""
        return self.sampled is None

    @property
    def is_of_values(self) -> bool:
        """Whether its units are whole tasks or runs, of which there are seldom many."""
        return self.noun in ("task", "run")

    @property
    def enough(self) -> int:
        return ENOUGH[self.noun]

    @property
    def is_lumpy(self) -> Any:
        """Whether it has enough units, but is worth far fewer, as some have much of the weight."""
        is_worth_few = self.balance.degrees_of_freedom < self.enough / 2 - 1
        return is_worth_few & (self.exchangeable and self.size >= self.enough)

    @property
    def count(self) -> int:
        """How many were sampled, of what one would sample more of. Of subsets: the fewest."""
        if self.source:
            return self.source.count
        if self.unpadded is not None:
            return int(self.unpadded.min())
        if self.sampled:
            return self.sampled.count
        return min((factor.count for factor in self.crossed), default=self.size)

    @property
    def counts(self) -> Any:
        """The `count` of each subset."""
        unpadded = (self.source or self).unpadded
        return self.count if unpadded is None else unpadded

    @property
    def counted_noun(self) -> str:
        if self.source:
            return self.source.counted_noun
        if self.sampled:
            return self.sampled.noun
        return "draw" if self.crossed else self.noun

    @property
    def shows_spread(self) -> Any:
        return self.balance.shows_spread & (self.sampled is None or self.sampled.count > 1)

    @property
    def least_p_value(self) -> float:
        """The chance that every unit favours the same side. Enough tasks or runs get a plain
        t-test, which trusts their sizes and not only their signs. So do a few large clusters, whose
        means are nearly normal (Ibragimov and Müller, 2010).
        """
        design = self.source or self
        are_large = self.noun == "cluster" and 4 <= self.count <= design.rows / _LARGE
        if are_large or (self.is_of_values and self.size >= self.enough):
            return float(np.finfo(float).tiny)
        return float(0.5 ** ((self.sampled.count if self.sampled else np.min(self.sizes)) - 1))

    def fewest_sure(self, significance: Any, varies: Any) -> Any:
        """The fewest units on which a p-value can be so low, for a gap that `varies` or not."""
        by_signs = np.ceil(1 - np.log2(significance))
        return np.where(varies & self.is_of_values, np.minimum(by_signs, self.enough), by_signs)

    def resampling(self, rng: np.random.Generator) -> Resampling:
        """Several factors get Owen's (2007) pigeonhole bootstrap, which errs on the wide side."""
        if self.sampled is None and self.size <= MOST_RESAMPLED:
            return Resampling(np.arange(self.size), (self.size,))
        if self.sampled is None:
            codes = np.resize(np.arange(MOST_RESAMPLED, dtype=np.int16), self.size)
            return Resampling(rng.permuted(codes).astype(np.intp), (MOST_RESAMPLED,))
        first = self.sampled.codes
        if self.timeline:
            first = self.timeline.blocks(self.timeline.axes(self.unit_weights)[0])
        ways = [first, *(x.codes for x in self.crossed if x.count > 1 or not self.timeline)]
        most = int(MOST_RESAMPLED ** (1 / len(ways)))
        dealt = [rng.permutation(int(way.max()) + 1)[way] % most for way in ways]
        sizes = tuple(int(way.max()) + 1 for way in dealt)
        return Resampling(np.asarray(np.ravel_multi_index(dealt, sizes)), sizes)

    @property
    def drawn(self) -> str:
        """What its runs drew, such as `3 draws of "seed" by 5 draws of "fold"`."""
        if self.noun != "run":
            return self.training.drawn
        return " by ".join(
            f"{x.count:,} {x.noun.replace('draw', 'draws', 1)}" for x in self.crossed
        )

    def covers(self, runs: tuple[int, int] = (1, 1)) -> str:
        """What its intervals are about. `runs` are the fewest and the most that any model has."""
        what, seen = self._sample()
        drawn = self.drawn and f": {self.drawn}"
        fewest, most = runs
        if self.noun == "run":
            return f"over {what} ({seen}{drawn})"
        if most > 1:
            count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
            return f"over {what} and retraining ({seen}, {count} runs{drawn})"
        if self.unit is None:
            return f"over {what}, not retraining"
        return f"over {what} ({seen}), not retraining"

    def _sample(self) -> tuple[str, str]:
        """What the units stand for, and how many were seen."""
        if self.sampled is None:
            return f"new {self.noun}s like these", f"{self.size:,} {self.noun}s"
        factors = [x for x in self.crossed if x.count > 1 or not self.timeline]
        factors = factors if self.timeline else [self.sampled, *factors]
        nouns = " and ".join(dict.fromkeys(f"{x.noun}s" for x in factors))
        seen = ", ".join(f"{x.count:,} {x.noun}s" for x in factors)
        if self.timeline is None:
            return f"new {nouns} like these", seen
        if self.sampled.noun == "row":
            return "new stretches of rows like these", counted(self.rows, "row")
        steps = counted(self.sampled.count, "time step")
        steps += f", with a cycle of {self.timeline.cycle:,}" if self.timeline.cycle else ""
        if not factors:
            return "periods like this one, of these series", steps
        return f"periods like this one and new {nouns}", f"{steps}; {seen}"

    def recorded(self, runs: int = 1) -> dict[str, Any]:
        """What a methods paragraph needs to know of it."""
        kind = "time" if self.timeline else "crossed" if self.sampled else f"{self.noun}s"
        return {
            "kind": kind,
            "unit": self.counted_noun if self.sampled else self.noun,
            "units": self.count if self.sampled else self.size,
            "runs": runs,
            "drawn": self.drawn,
            "folds": self.training.are_folds,
            "resplit": bool(self.training.resplit_folds),
        } | self._unevenness()

    def _unevenness(self) -> dict[str, float]:
        """What unequal clusters or weights, or time, do to the variance of all rows."""
        balance = self.balance
        if self.timeline:
            return {"error_time": float(self.timeline.error_time), "crossed": len(self.crossed)}
        if self.sampled or np.size(balance.variance) > 1 or not balance.shows_spread:
            return {}
        found = {"factor": balance.inflation**2, "freedom": balance.degrees_of_freedom}
        is_even = np.isclose(found["freedom"], self.size - 1, rtol=1e-3)
        return {} if is_even else {name: np.asarray(x).item() for name, x in found.items()}


def _of_rows(
    noun: str, rows: int, unit: Ints | None, weights: Floats | None, correlation: float = 1.0
) -> Design:
    size = rows if unit is None else int(unit.max()) + 1
    balance = ClusterSizes.of_rows(rows, unit, weights, correlation)
    independent = unit is None and weights is None
    return Design(noun, size, balance, unit, weights, independent, correlation=correlation)


@np.errstate(all="ignore")
def _correlation(data: Dataset, unit: Ints) -> float:
    """The largest that any model's errors show within units. Equal units have no use for it."""
    pilot = Pilot(data)
    if not np.ptp(np.bincount(unit)) or not pilot.data.models or data.kind == "scores":
        return 1.0
    rows = pilot.sample(unit)
    alike = likeness(pilot.errors(rows), unit[rows]) if len(rows) else Likeness()
    return 1.0 if alike == Likeness() else alike.correlation


def _over_time(data: Dataset, series: list[Factor]) -> Design:
    """A unit is one time step of one series and group."""
    timeline = Timeline.of(data)
    within = numbered(*(factor.codes for factor in series), timeline.group)[0]
    cell = timeline.step * (within.max() + 1) + within
    _, firsts, unit = np.unique(cell, return_index=True, return_inverse=True)
    timeline = timeline.take(firsts)
    is_listed_order = any(x.role == "time" and not x.columns for x in data.inferred)
    return replace(
        _of_rows("period", len(data), unit, data.weights),
        sampled=Factor("row" if is_listed_order else "time step", timeline.step),
        timeline=timeline,
        crossed=tuple(replace(x, codes=numbered(x.codes)[0][firsts]) for x in series),
    )
