"""What a stream keeps of its rows: sums in a fixed number of buckets, which add."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.gathering import check_groups
from calipers.data.labels import coded_texts, natural_order, on_one_clock
from calipers.data.notes import Note
from calipers.errors import InputError
from calipers.inference.balance import ClusterSizes
from calipers.inference.batches import Batch, Block
from calipers.inference.design import Design
from calipers.inference.estimates import Subset
from calipers.inference.evaluate import Evaluator
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.kernels.selection import Best
from calipers.kernels.slices import Slices
from calipers.metrics import forecasting, thresholds
from calipers.metrics.kinds import RowMetric
from calipers.metrics.lookup import Plan
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.statistic import Statistic, Sums
from calipers.metrics.tallies import Units
from calipers.typing import Floats, Ints

BUCKETS = 256
# Up to this many clusters are counted exactly. More are estimated, to about 1%.
COUNTED_CLUSTERS = 8192
_LATER_MODULES = (forecasting.__name__, thresholds.__name__)


class Leaders(NamedTuple):
    k: int
    best: list[Best]

    def plus(self, other: "Leaders") -> "Leaders":
        pairs = zip(self.best, other.best, strict=True)
        return Leaders(self.k, [ours.merged(theirs, self.k) for ours, theirs in pairs])


# A metric's sums, its best rows, or the reason why it is undefined.
Kept: TypeAlias = Sums | Leaders | str


@dataclass(frozen=True)
class Totals:
    """What is kept of one group's rows, by metric and model."""

    rows: int
    weight: Floats
    squared_weight: float
    kept: dict[tuple[str, str], Kept]

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, data: Dataset, buckets: Ints, plan: Plan) -> "Totals":
        units = Units(Slices.of_sizes([len(data)]), BUCKETS, buckets, data.weights)
        rows = {
            name: Rows(data.observations, prediction, data.weights, data.maximize)
            for name, prediction in data.models.items()
        }
        kept = {(m.key, name): _kept(m, rows[name], units) for m, names in plan for name in names}
        squared_weight = len(data) if data.weights is None else float(np.sum(data.weights**2))
        return cls(len(data), units.totals, squared_weight, kept)

    def plus(self, other: "Totals") -> "Totals":
        def joined(a: Any, b: Any) -> Any:
            return a if isinstance(a, str) else b if isinstance(b, str) else a.plus(b)

        kept = {key: joined(ours, other.kept[key]) for key, ours in self.kept.items()}
        squared_weight = self.squared_weight + other.squared_weight
        return Totals(self.rows + other.rows, self.weight + other.weight, squared_weight, kept)

    def design(self, given: frozenset[str]) -> Design:
        used = self.weight[self.weight > 0]
        is_even = not given & {"cluster", "component", "sample_weight"}
        balance = ClusterSizes.even(self.rows).with_at_most(len(used) - 1)
        if not is_even:
            balance = ClusterSizes.of_units(used, used.sum() ** 2 / self.squared_weight)
        noun = "cluster" if "cluster" in given else "row"
        return Design(noun, len(used), balance, independent=is_even)


def _kept(metric: Metric, rows: Rows, units: Units) -> Kept:
    try:
        supplied = metric.supplied(rows)
    except UndefinedError as reason:
        return str(reason)
    if isinstance(metric, RowMetric):
        if not metric.sliced and len(rows) > 1:
            _refuse_other_rows(metric, rows, supplied)
        return metric.sums(supplied, units)
    return Leaders(supplied[0].k, [Best.of(*top) for top in supplied])


def _refuse_other_rows(metric: Metric, rows: Rows, supplied: Any) -> None:
    """A term that changes when the other rows do would depend on where the batches end."""
    half = slice(len(rows) // 2, None)
    alone = metric.function(rows.take(half), **metric.parameters)
    for scores, among in zip(
        *(x if type(x) is tuple else (x,) for x in (alone, supplied)), strict=True
    ):
        if isinstance(scores, np.ndarray) and not np.allclose(
            scores, among[half], atol=0, equal_nan=True
        ):
            raise InputError(f"{metric.key} looks at other rows, so it cannot be streamed.")


@dataclass
class Buckets(Batch):
    """A batch of one subset, whose buckets stand in for its rows."""

    totals: Totals

    def slice_rows(self, model: str) -> Ints:
        return np.array([self.totals.rows])

    def statistic(self, metric: Any, model: str) -> Statistic:
        kept = self.totals.kept[metric.key, model]
        if isinstance(kept, str):
            return Statistic(np.full(1, np.nan), {0: Note("undefined", reason=kept)})
        if isinstance(kept, Leaders):
            found = Statistic(metric.of_best(kept.best, self.totals.rows, kept.k))
            if not metric.describes_targets:
                found.notes[0] = Note("pool", k=kept.k, rows=self.totals.rows)
        else:
            sums = kept.within(self.totals.weight > 0)
            means = sums.read(sums.matrix(len(sums.weight)).sum(axis=2))
            found = metric.of_sums(lambda units: sums, means)
        return Metric.checked(metric, found)


@dataclass(frozen=True)
class Stream:
    """All that an accumulator holds. Streams of the same form add."""

    plan: Plan = field(default_factory=list)
    # Which of by, cluster, component and sample_weight are given; and "by_component", if those
    # are the groups.
    given: frozenset[str] = frozenset()
    groups: dict[str | None, Totals] = field(default_factory=dict)
    dropped: int = 0
    # The smallest 64-bit hashes of the clusters' names. None if some were not recorded.
    clusters: Any = field(default_factory=lambda: np.zeros(0, np.uint64))

    @property
    def form(self) -> object:
        return {metric.key: set(models) for metric, models in self.plan}, self.given

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for _, models in self.plan for model in models))

    def plus(self, other: "Stream") -> "Stream":
        if self.groups and other.groups and self.form != other.form:
            raise InputError(
                "these rows do not fit those before them. Every batch needs the same metrics, the "
                "same models and kinds of prediction, and the same use of by, cluster and "
                "sample_weight."
            )
        groups = dict(self.groups)
        for name, totals in other.groups.items():
            groups[name] = groups[name].plus(totals) if name in groups else totals
        check_groups(len(groups), 1)
        first = self if self.groups else other
        clusters = None
        if self.clusters is not None and other.clusters is not None:
            clusters = np.union1d(self.clusters, other.clusters)[:COUNTED_CLUSTERS]
        return Stream(first.plan, first.given, groups, self.dropped + other.dropped, clusters)

    def like(self, other: "Stream") -> "Stream":
        """This stream without the metrics that "all" did not include when the other was begun."""
        theirs = {metric.name for metric, _ in other.plan}
        plan = [
            (metric, models)
            for metric, models in self.plan
            if metric.name in theirs or metric.function.__module__ not in _LATER_MODULES
        ]
        keys = [(metric.key, model) for metric, models in plan for model in models]
        groups = {
            name: replace(x, kept={key: x.kept[key] for key in keys})
            for name, x in self.groups.items()
        }
        return replace(self, plan=plan, groups=groups)

    def on_one_clock(self) -> "Stream":
        """Groups that are the same instant become one."""
        groups: dict[str | None, Totals] = {}
        names = on_one_clock([coded_texts(list(self.groups))])[0].texts()
        for name, totals in zip(names, self.groups.values(), strict=True):
            groups[name] = groups[name].plus(totals) if name in groups else totals
        return replace(self, groups=groups)

    def count_clusters(self) -> int | None:
        """The more clusters there are, the nearer to 0 their smallest hashes lie."""
        if "cluster" not in self.given or self.clusters is None:
            return None
        if len(self.clusters) < COUNTED_CLUSTERS:
            return len(self.clusters)
        return round((COUNTED_CLUSTERS - 1) * 2**64 / int(self.clusters[-1]))

    def layout(self, settings: Settings) -> Layout:
        """A cluster has the same bucket in every group, so such groups are resampled together."""
        pooled = reduce(Totals.plus, self.groups.values())

        def batch(subset: Subset, totals: Totals) -> Batch:
            design = totals.design(self.given)
            first = np.zeros(1, dtype=np.intp)
            block = Block(Slices.of_sizes([design.size]), first, first, None, None)
            buckets = np.flatnonzero(totals.weight[pooled.weight > 0])[None]
            blocks = dict.fromkeys(self.models, block)
            return Buckets([subset], Design.together([design]), buckets, 0, blocks, {}, totals)

        names = sorted((name for name in self.groups if name is not None), key=natural_order)
        design = pooled.design(self.given)
        return Layout(
            design,
            Evaluator(
                design,
                settings,
                bool(names and self.given & {"cluster", "by_component"}),
                len(names),
            ),
            batch(Subset(), pooled),
            [batch(Subset("group", name), self.groups[name]) for name in names],
            names,
        )
