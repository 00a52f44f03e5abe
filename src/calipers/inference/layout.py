"""The loop that every analysis shares: a metric, in the pooled rows, each group, and their mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import TypeVar

import numpy as np

from calipers.data import limits
from calipers.data.dataset import Dataset
from calipers.data.labels import spans
from calipers.errors import InputError
from calipers.inference.batches import Batch, batches_of, evened, members_of, whole_batch
from calipers.inference.design import Design
from calipers.inference.estimates import Estimates
from calipers.inference.evaluate import Evaluator
from calipers.inference.means import MeanOfGroups
from calipers.inference.settings import Settings
from calipers.metrics.functions import FunctionMetric
from calipers.metrics.kinds import RankMetric, RowMetric
from calipers.metrics.record import Metric
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Ints

Outcome = TypeVar("Outcome")


# A task is left out only if it cannot show a spread, as no pooled figure stands beside their mean.
_FEWEST_ROWS, _FEWEST_IN_TASK = 5, 3


def are_tiny(sizes: Ints, fewest: int = _FEWEST_ROWS) -> Bools:
    """Which groups are too small to count beside the others, such as a last month of one row."""
    return (sizes < fewest) & (sizes <= np.median(sizes) / 4)


@dataclass
class Layout:
    design: Design
    evaluator: Evaluator
    # None where the rows must not be pooled.
    pooled: Batch | None
    groups: list[Batch]
    group_names: list[str]
    # The fewest and the most runs that any model has.
    runs: tuple[int, int] = (1, 1)
    # If some measurements are censored: the layout of the others.
    exact: "Layout | None" = None
    # Whether any task has more than one run. Tasks are never pooled, so only that shows retraining.
    has_runs_in_tasks: bool = True
    # The groups that the mean of groups leaves out.
    tiny_groups: tuple[str, ...] = ()
    # Whether a vector's cells lie in several groups, which so have no score of whole vectors.
    splits_vectors: bool = False
    # If the groups have many sizes: gives them in fewer batches, padded with empty units.
    padded_groups: Callable[[], list[Batch]] | None = None

    @classmethod
    def of(
        cls, data: Dataset, settings: Settings, design: Design | None = None, may_pool: bool = True
    ) -> "Layout":
        return next(cls.in_turns(data, settings, len(data.models), design, may_pool))[1]

    @classmethod
    def in_turns(
        cls,
        data: Dataset,
        settings: Settings,
        step: int,
        design: Design | None = None,
        may_pool: bool = True,
    ) -> Iterator[tuple[list[str], "Layout"]]:
        """A layout for a few models at a time. They have the same units, and the same resamples."""
        design = design or Design.of(data)
        runs = data.count_runs().values()
        for role in (
            sorted(data.roles.keys() & {"run", "time", "task"}) if settings.sequential else ()
        ):
            raise InputError(
                f"--sequential is for rows or clusters that arrive, and takes no --{role}."
            )
        if settings.sequential and data.as_if_declared().roles.keys() & {"run", "time"}:
            settings = replace(settings, n_resamples=0)  # A note says why.
        remedy = "Join some folds, or score fewer models at a time."
        cells = sum(runs) * design.size if max(runs) > 1 else 0
        limits.check(cells, limits.RUN_UNITS, f"runs of all models times {design.noun}s", remedy)
        groups = data.roles["by"].rows_by_name() if "by" in data.roles else {}
        members = members_of(design, groups)
        sizes = np.array([len(x) for x in groups.values()])
        fewest = _FEWEST_IN_TASK if "task" in data.roles else _FEWEST_ROWS
        tiny = tuple(compress(groups, are_tiny(sizes, fewest))) if groups else ()
        used = [member.pooled_units for member in members if design.unit is not None]
        overlap = bool(used) and (
            np.bincount(np.concatenate(used)).max() > 1 or not design.exchangeable
        )
        # Runs and gaps may leave few rows of a group, and those choose the method for their whole
        # batch. How strict a sequential look is depends on the number of units.
        may_pad = not (max(runs) > 1 or data.covered or settings.sequential)
        padded = evened(members) if may_pad else None
        averaged = design.of_groups() if groups else design
        retrained = design.training.retrained(data) if groups else frozenset()
        evaluator = Evaluator(averaged, settings, overlap, len(groups), retrained=retrained)
        evaluator.groups_are_tasks = "task" in data.roles
        vector = data.observations.vector
        splits_vectors = bool(
            groups and vector is not None and spans(vector, data.roles["by"].codes)
        )
        exact = None
        tasks = data.roles.get("task")
        labels = data.as_if_declared().roles.get("run")
        has_runs_in_tasks = not (tasks and labels) or spans(tasks.codes, labels.codes)
        if (signs := data.observations.censored) is not None:
            if signs.all():
                raise InputError("every measurement is censored. Scoring needs some exact ones.")
            rest = replace(data, observations=data.observations._replace(censored=None))
            exact = cls.in_turns(rest.take(np.flatnonzero(signs == 0)), settings, step)
        for start in range(0, len(data.models), step):
            names = list(data.models)[start : start + step]
            some_models = replace(data, models={name: data.models[name] for name in names})
            pooled = (
                whole_batch(some_models, design) if may_pool and "task" not in data.roles else None
            )
            batches = batches_of(some_models, members)
            yield (
                names,
                cls(
                    design,
                    evaluator,
                    pooled,
                    batches,
                    list(groups),
                    (min(runs), max(runs)),
                    next(exact)[1] if exact else None,
                    has_runs_in_tasks,
                    tiny,
                    splits_vectors,
                    cache(partial(batches_of, some_models, padded)) if padded else None,
                ),
            )

    def of_part(self, data: Dataset, design: Design, runs: Ints) -> "Layout":
        """The layout of some of the rows and runs, for the differences of some models.

        Its estimates can be laid on this layout's units.
        """
        design = replace(design, training=self.design.training.of_runs(runs))
        part = Layout.of(data, self.evaluator.settings, design)
        part.evaluator.for_pairs = True
        part.evaluator.engine = self.evaluator.engine
        return part

    def covers(self) -> str:
        """What the intervals are about."""
        text = self.design.covers(self.runs if self.has_runs_in_tasks else (1, 1))
        return text + (", however often you look" if self.evaluator.settings.sequential else "")

    def for_metric(self, metric: Metric) -> "Layout":
        return self if metric.takes_bounds else self.exact or self

    def without_groups(self) -> "Layout":
        exact = self.exact and self.exact.without_groups()
        return replace(self, groups=[], group_names=[], exact=exact, padded_groups=None)

    def batches(self, metric: Metric) -> list[Batch]:
        """A padded group's resamples vary in size. A function of means is blind to that, and a
        metric of ranks takes none.
        """
        if self.padded_groups and isinstance(metric, RowMetric | RankMetric):
            return self.padded_groups()
        return self.groups

    def steps(self, metric: Metric) -> int:
        return bool(self.pooled) + len(self.batches(metric)) + bool(self.groups)

    def evaluate(
        self, metric: Metric, models: list[str], conclude: Callable[[Estimates], Outcome]
    ) -> Iterator[Outcome]:
        """What `conclude` makes of each batch's estimates. Several threads may call it."""
        if self.pooled:
            yield conclude(self.evaluator.estimates(metric, models, self.pooled))
        if metric.of_vectors and self.splits_vectors:
            return

        mean = None
        for batch, part, outcome in self.of_groups(metric, models, conclude):
            mean = mean or MeanOfGroups(self.evaluator, part)
            counts = [subset.group not in self.tiny_groups for subset in part.subsets]
            weights = np.divide(counts, len(self.group_names) - len(self.tiny_groups))
            mean.add(part, batch.pooled_units, np.tile(weights, (len(models), 1)))
            yield outcome
        if mean:
            yield conclude(mean.estimates())

    def of_groups(
        self, metric: Metric, models: list[str], conclude: Callable[[Estimates], Outcome]
    ) -> Iterator[tuple[Batch, Estimates, Outcome]]:
        def work(batch: Batch) -> tuple[Batch, Estimates, Outcome]:
            part = self.evaluator.estimates(metric, models, batch)
            return batch, part, conclude(part)

        return in_parallel(work, self.batches(metric), not isinstance(metric, FunctionMetric))
