"""Values, with how they vary by chance: what every interval and test is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from calipers.data.arrays import ROUNDING
from calipers.data.notes import Note
from calipers.inference.chance import spread_of
from calipers.inference.design import Design
from calipers.inference.spread import Spread
from calipers.inference.terms import Influences, Retraining, Variation
from calipers.metrics.record import Metric
from calipers.typing import Bools, Floats, Ints

Scope: TypeAlias = Literal["pooled", "group", "mean_of_groups"]
# By model and subset.
Notes: TypeAlias = Mapping[tuple[int, int], list[Note]]


class Subset(NamedTuple):
    """The rows that an estimate is of."""

    scope: Scope = "pooled"
    group: str | None = None


class Allowances(NamedTuple):
    """What an interval allows for beside the variation. `Statistic` explains each."""

    bias: Any = 0.0
    unseen: Any = 0.0
    counted: Any = 1.0


@dataclass(frozen=True)
class Estimates:
    """One metric, for some models and subsets. Every array starts with those two axes."""

    metric: Metric
    models: list[str]
    subsets: list[Subset]
    values: Floats
    rows: Ints
    # What turns the terms of the variation into a spread.
    design: Design
    variation: Variation | None = None

    allowances: Allowances = field(default_factory=Allowances)
    # The low end, the mean and the high end of what an ideal model would score.
    reference: Floats | None = None
    notes: Notes = field(default_factory=dict)
    # Whether the values are logarithms of ratios, which are to be shown as ratios.
    are_logs: bool = False
    # Each run's own value, as (models, subsets, runs). NaN is a gap.
    by_run: Floats | None = None
    # Of a mean over tasks: each one's weight, and its values as (models, tasks).
    of_tasks: tuple[Floats, Floats] | None = None

    @property
    def retraining(self) -> Retraining | None:
        return self.variation.retraining if self.variation else None

    @property
    def is_mean(self) -> bool:
        """Whether each value is a mean over groups or runs, which keeps their bias."""
        return self.subsets[0].scope == "mean_of_groups" or self.retraining is not None

    def noted(self, *codes: str) -> Bools:
        """Where a value has a note of one of these kinds."""
        found = np.zeros(self.values.shape, dtype=bool)
        for at, notes in self.notes.items():
            found[at] = any(note.code in codes for note in notes)
        return found

    def with_retraining(self, retraining: Retraining | None) -> "Estimates":
        assert self.variation
        return replace(self, variation=replace(self.variation, retraining=retraining))

    def without_variation(self) -> "Estimates":
        """The values alone, for a user who asked for no intervals."""
        return replace(self, variation=None, notes={})

    def is_single(self) -> Bools:
        """Where a model has only one unit or run of what varies, and so cannot be tested."""
        return self.noted("one_unit", "one_training")

    def has_uneven_runs(self) -> bool:
        if self.variation is None:
            return False
        counts = self.variation.runs, self.retraining and self.retraining.runs
        return any(x is not None and bool((x != x[0]).any()) for x in counts)

    def units_of_pair(self, first: Any, second: Any) -> Any:
        """How many units two models' difference rests on."""
        if self.variation is None or (runs := self.variation.runs) is None:
            return self.design.sizes
        return np.minimum(runs[first], runs[second])

    def spread(self) -> Spread:
        assert self.variation
        return spread_of(self.design, self.variation)

    def spread_of_sum(self, first: Ints, second: Ints, factors: tuple[Any, Any]) -> Spread:
        """The spread of a weighted sum of two models' estimates, for many pairs at once."""
        assert self.variation
        a, b = (np.broadcast_to(x, self.values[first].shape) for x in factors)
        summed = self.variation.combined(first, second, (a, b))
        if self.metric.method == "distance":  # A sum is off by no more than its terms together.
            bound = self.variation.combined(first, second, (np.abs(a), np.abs(b)))
            summed = replace(summed, terms=bound.terms)
        return spread_of(self.design, summed)

    @np.errstate(all="ignore")
    def mapped(self, function: Callable[[Floats], Floats], slope: Floats) -> "Estimates":
        """A smooth function of each value, which has this slope there."""
        bias, unseen, counted = self.allowances
        return replace(
            self,
            metric=as_mean(self.metric, is_bounded=False),
            values=function(self.values),
            variation=self.variation and self.variation.times(slope),
            allowances=Allowances(bias * slope, unseen * np.abs(slope), counted),
            reference=None,
        )

    @np.errstate(all="ignore")
    def logarithms(self) -> "Estimates":
        return replace(self.mapped(np.log, 1 / self.values), are_logs=True)

    def of_models(self, models: Sequence[int]) -> "Estimates":
        """Some of the models, with their values and variation alone."""
        chosen = list(models)
        return Estimates(
            self.metric,
            [self.models[at] for at in chosen],
            self.subsets,
            self.values[chosen],
            self.rows[chosen],
            self.design,
            self.variation and self.variation.of_models(chosen),
            are_logs=self.are_logs,
        )

    def less(self, baseline: int, models: Sequence[int]) -> "Estimates":
        """The estimates of some models, each minus the baseline's."""
        places = np.array(models)
        ones = np.ones((len(models), len(self.subsets)))
        bias = np.broadcast_to(self.allowances.bias, self.values.shape)
        is_single = self.is_single()
        return replace(
            self.of_models(models),
            values=self.values[places] - self.values[baseline],
            variation=self.variation
            and self.variation.combined(places, 0 * places + baseline, (ones, -ones)),
            allowances=Allowances(bias[places] - bias[baseline]),
            notes={
                (at, 0): self.notes[one, 0]
                for at, model in enumerate(models)
                for one in (baseline, model)
                if is_single[one, 0]
            },
        )


def as_mean(metric: Metric, is_bounded: bool = True) -> Metric:
    """The metric as a plain mean of its values is judged: by t, on its own scale."""
    bounds = metric.bounds if is_bounded else (-np.inf, np.inf)
    return replace(metric, method="t", transformed=False, power=0, bounds=bounds)


def has_ratios(metric: Metric, better: object, values: Floats) -> bool:
    """Whether it is positive and better when lower. Of a user's own, only its values tell."""
    may_be = metric.bounds[0] >= 0 or not metric.is_built_in
    return better == "lower" and may_be and not (values <= 0).any()


def negligible(value: Any) -> Any:
    """Differences up to this size, in a metric of this size, come from rounding."""
    return 64 * ROUNDING * np.abs(value)


def side_by_side(parts: Sequence[Estimates]) -> Estimates:
    """The estimates of several sets of models as one. Each part may lack what the others have."""
    if len(parts) == 1:
        return parts[0]

    def stacked(arrays: Sequence[Any]) -> Any:
        if (known := next((x for x in arrays if x is not None), None)) is None:
            return None
        sizes = (len(part.models) for part in parts)
        gaps = (np.broadcast_to(np.nan, (size, *known.shape[1:])) for size in sizes)
        return np.concatenate(
            [gap if x is None else x for x, gap in zip(arrays, gaps, strict=True)]
        )

    def of_each(items: Sequence[Any], name: str) -> Any:
        return stacked([getattr(item, name, None) for item in items])

    first = next((part for part in parts if part.variation), parts[0])
    every = [part.variation for part in parts]
    variation = first.variation
    if variation:
        runs = [part and part.retraining for part in every]
        retraining = variation.retraining and Retraining(
            *(of_each(runs, x) for x in Retraining._fields)
        )
        variation = replace(variation, terms=of_each(every, "terms"), retraining=retraining)
    if isinstance(variation, Influences):
        variation = replace(variation, studentised=of_each(every, "studentised"))
    starts = np.cumsum([0, *(len(part.models) for part in parts)]).tolist()
    allowances = (
        [np.broadcast_to(x, part.values.shape) for x in part.allowances] for part in parts
    )
    return replace(
        first,
        models=[name for part in parts for name in part.models],
        values=of_each(parts, "values"),
        rows=of_each(parts, "rows"),
        variation=variation,
        allowances=Allowances(*map(np.concatenate, zip(*allowances, strict=True))),
        reference=of_each(parts, "reference"),
        of_tasks=None,
        by_run=of_each(parts, "by_run"),
        notes={
            (start + model, subset): notes
            for start, part in zip(starts, parts, strict=False)
            for (model, subset), notes in part.notes.items()
        },
    )
