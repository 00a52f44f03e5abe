"""Scores of data that arrives in batches, in memory that does not grow with the rows."""

import hashlib
import zlib
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from calipers.analyses.score import in_reading_order
from calipers.data import arrays
from calipers.data.dataset import Dataset, NanPolicy, Predictions, check_groups, gather
from calipers.data.labels import natural_order
from calipers.errors import InputError, counted
from calipers.inference.balance import Balance
from calipers.inference.design import Design, Settings
from calipers.inference.estimates import estimates
from calipers.inference.scopes import Layout, Part
from calipers.kernels.selection import Best
from calipers.metrics import lookup
from calipers.metrics.kinds import CutMetric, RowMetric
from calipers.metrics.lookup import Metrics, Plan
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.statistic import Statistic, Sums
from calipers.metrics.tallies import Units
from calipers.results.rows import Scores
from calipers.typing import ArrayLike, Floats, Ints

BUCKETS = 256
# A batch is worked through in pieces that stay in the processor's cache.
_PIECE = 1 << 16
_NO_TOP_INTERVAL = "a stream keeps too few of its best rows to resample them"


@dataclass(frozen=True)
class Totals:
    """What is kept of one group's rows. For each metric and model: its sums in each bucket, its
    best rows, or the reason why it is undefined."""

    rows: int
    weight: Floats
    squared_weight: float
    kept: dict[tuple[str, str], Sums | tuple[int, list[Best]] | str]

    def plus(self, other: "Totals") -> "Totals":
        def joined(a: Any, b: Any) -> Any:
            if isinstance(a, str) or isinstance(b, str):
                return a if isinstance(a, str) else b
            if isinstance(a, Sums):
                return a.plus(b)
            return a[0], [x.merged(y, a[0]) for x, y in zip(a[1], b[1], strict=True)]

        kept = {key: joined(own, other.kept[key]) for key, own in self.kept.items()}
        squared_weight = self.squared_weight + other.squared_weight
        return Totals(self.rows + other.rows, self.weight + other.weight, squared_weight, kept)

    def design(self, clustered: bool, weighted: bool) -> Design:
        used, balance = self.weight[self.weight > 0], Balance.even(self.rows)
        if clustered or weighted:
            balance = Balance.of_units(used, used.sum() ** 2 / self.squared_weight)
        return Design(self.rows, (len(used),), balance, clustered, weighted, is_summed=True)

    def statistic(self, metric: Any, model: str) -> Statistic:
        kept = self.kept[metric.key, model]
        if isinstance(kept, str):
            return Statistic(np.nan, kept)
        with np.errstate(all="ignore"):
            if isinstance(kept, Sums):
                found: Statistic = metric.of_sums(kept.within(self.weight > 0))
            else:
                found = metric.of_best(kept[1], self.rows, kept[0])
        return Metric.settled(metric, found)


@dataclass(frozen=True)
class Stream:
    """All that an accumulator holds. Streams of the same form add."""

    # Each metric's key with its models, and which of by, cluster and sample_weight are given.
    plan: tuple[tuple[str, tuple[str, ...]], ...] = ()
    given: frozenset[str] = frozenset()
    groups: dict[str | None, Totals] = field(default_factory=dict)
    dropped: int = 0

    @property
    def form(self) -> object:
        return {key: set(models) for key, models in self.plan}, self.given

    def plus(self, other: "Stream") -> "Stream":
        if self.groups and other.groups and self.form != other.form:
            raise InputError(
                "these rows do not fit those before them. Every batch needs the same metrics, the "
                "same models and kinds of prediction, and the same use of by, cluster and "
                "sample_weight."
            )
        first, groups = self if self.groups else other, dict(self.groups)
        for name, totals in other.groups.items():
            groups[name] = groups[name].plus(totals) if name in groups else totals
        check_groups(len(groups), 1)
        return Stream(first.plan, first.given, groups, self.dropped + other.dropped)


class Accumulator:
    """Scores rows that come a batch at a time, or on several machines. It can be pickled.

    The values are exactly those of `score` on all the rows. Intervals come from 256 buckets of
    rows. A metric that needs every row at once is refused, and there are no findings. The arguments
    are those of `score`.
    """

    def __init__(
        self,
        metrics: Metrics = None,
        *,
        maximize: bool = True,
        confidence_level: float = 0.95,
        n_resamples: int = 1000,
        rng: Any = 0,
        nan_policy: NanPolicy = "raise",
    ) -> None:
        self._settings = Settings.of(confidence_level, n_resamples, rng)
        self._maximize, self._nan_policy = maximize, nan_policy
        self._metrics = metrics if lookup.is_open(metrics) else _streaming(metrics)
        self._stream = Stream()
        self._batches = 0

    def update(
        self,
        targets: ArrayLike,
        predictions: Predictions,
        *,
        by: ArrayLike = None,
        cluster: ArrayLike = None,
        sample_weight: ArrayLike = None,
    ) -> Self:
        """Add a batch. One that is refused leaves the accumulator as it was."""
        data = gather(
            targets,
            predictions,
            by=by,
            cluster=cluster,
            sample_weight=sample_weight,
            maximize=self._maximize,
            nan_policy=self._nan_policy,
            may_be_empty=True,
        )
        self._stream = self._stream.plus(self._summed(data, len(targets) - len(data)))
        self._batches += 1
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Add another accumulator's rows to this one's. The other is not changed."""
        if (self._maximize, self._metrics) != (other._maximize, other._metrics):
            raise InputError("only accumulators with the same metrics and maximize can be merged.")
        self._stream = self._stream.plus(other._stream)
        self._batches += other._batches
        return self

    def result(self) -> Scores:
        """The scores of all rows so far. More can be added afterwards."""
        stream = self._stream
        if not stream.groups:
            raise InputError(arrays.EMPTY)
        pooled = reduce(Totals.plus, stream.groups.values())
        clustered, weighted = "cluster" in stream.given, "sample_weight" in stream.given

        def part(totals: Totals) -> Part:
            # A cluster has the same bucket in every group, so groups are resampled together.
            shared = np.flatnonzero(totals.weight[pooled.weight > 0]) if clustered else None
            return Part(totals.design(clustered, weighted), totals.statistic, shared)

        names = sorted((name for name in stream.groups if name is not None), key=natural_order)
        layout = Layout(part(pooled), {name: part(stream.groups[name]) for name in names})
        plan: Plan = [
            (_in_streams(lookup.by_key(key)), list(models)) for key, models in stream.plan
        ]
        scores = (
            s for estimate in estimates(layout, plan, self._settings) for s in estimate.scores
        )
        models = dict.fromkeys(model for _, names_of in stream.plan for model in names_of)
        notes = [f"Dropped {counted(stream.dropped, 'row')} with missing values or weight 0."]
        record = {"maximize": self._maximize, "clustered": clustered, "weighted": weighted}
        return Scores(
            in_reading_order(scores, models),
            notes=tuple(notes if stream.dropped else []),
            settings=asdict(self._settings) | record | {"streamed": True},
        )

    def _summed(self, data: Dataset, dropped: int) -> Stream:
        if not len(data):
            return Stream(dropped=dropped)
        plan = [entry for entry in lookup.plan(self._metrics, data.rows()) if entry[0].streams]
        members = {None: None} if data.groups is None else data.groups.rows_by_name()
        buckets, plain = self._buckets(data), replace(data, groups=None, clusters=None)
        groups: dict[str | None, Totals] = {}
        for name, at in members.items():
            starts = range(0, len(data if at is None else at), _PIECE)
            pieces = (slice(a, a + _PIECE) if at is None else at[a : a + _PIECE] for a in starts)
            groups[name] = reduce(
                Totals.plus, (_totals(plain[p], buckets[p], plan) for p in pieces)
            )
        keys = tuple((metric.key, tuple(models)) for metric, models in plan)
        return Stream(keys, frozenset(data.extras), groups, dropped)

    def _buckets(self, data: Dataset) -> Ints:
        """A cluster's bucket follows from its name. Other rows are dealt at random."""
        if data.clusters is not None:
            names = (name.encode(errors="replace") for name in data.clusters.names)
            hashed = [hashlib.blake2b(name, digest_size=1).digest()[0] for name in names]
            return np.array(hashed, dtype=np.intp)[data.clusters.codes]
        # The data joins the seed, or the first rows on every machine would share their buckets.
        columns = [data.targets, *(x for p in data.models.values() for x in p._given.values())]
        content = zlib.crc32(b"".join(column[:64].tobytes() for column in columns))
        rng = self._settings.generator(3, self._batches, content)
        return np.frombuffer(rng.bytes(len(data)), dtype=np.uint8).astype(np.intp)


def _streaming(metrics: Metrics) -> list[str]:
    """The keys of these metrics, which must all work on a stream."""
    keys = []
    for item in lookup.items(metrics):
        metric = lookup.known(item)
        if metric is None or not metric.streams:
            name = metric.key if metric else getattr(item, "__name__", repr(item))
            instead = "pearson" if name in ("spearman", "kendall") else "another metric"
            raise InputError(
                f"{name} needs every row at once, so it cannot be streamed. Use {instead}, or "
                "score a random sample of the rows without streaming."
            )
        if metric.parameters.get("levels"):
            raise InputError("in a stream, wis takes the prediction's own levels.")
        keys.append(metric.key)
    return keys


def _in_streams(metric: Metric) -> Metric:
    if isinstance(metric, CutMetric):
        return replace(metric, no_interval=_NO_TOP_INTERVAL)
    return metric


@np.errstate(all="ignore")
def _totals(data: Dataset, buckets: Ints, plan: Plan) -> Totals:
    rows, units = data.rows(), Units(buckets, BUCKETS, data.weights)
    weight = units.totals(len(data))
    kept = {
        (m.key, name): _kept(m, rows[name], units, weight) for m, names in plan for name in names
    }
    squared_weight = len(data) if data.weights is None else float(np.sum(data.weights**2))
    return Totals(len(data), weight, squared_weight, kept)


def _kept(metric: Metric, rows: Rows, units: Units, weight: Floats) -> Any:
    try:
        supplied = metric.function(rows, **metric.parameters)
    except UndefinedError as reason:
        return f"Undefined: {reason}."
    if isinstance(metric, RowMetric):
        return Sums(metric.tallies(supplied, units), weight)
    return supplied[0].k, [Best.of(*top) for top in supplied]
