"""An accumulator as plain data, which is what is pickled. It names none of our classes."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from calipers.analyses.streams.totals import BUCKETS, Kept, Leaders, Stream, Totals
from calipers.data.gathering import NanPolicy
from calipers.data.labels import canonical
from calipers.errors import InputError
from calipers.inference.settings import Settings
from calipers.kernels.selection import Best
from calipers.metrics.lookup import by_key
from calipers.metrics.record import CATALOGUE, Metric
from calipers.metrics.statistic import Sums
from calipers.metrics.tallies import CovarianceTally, HistogramTally, Tally
from calipers.typing import Floats

VERSION = 2


class State(NamedTuple):
    settings: Settings
    maximize: bool
    nan_policy: NanPolicy
    metrics: list[Metric] | Literal["all"] | None
    batches: int
    stream: Stream


class _Metric(msgspec.Struct):
    name: str
    parameters: dict[str, Any]


class _Tally(msgspec.Struct):
    """Arrays are the bytes of little-endian float64."""

    kind: Literal["mean", "histogram", "covariance"]
    sums: bytes
    shift: list[float]


class _Kept(msgspec.Struct):
    metric: str
    model: str
    undefined: str | None = None
    tallies: list[_Tally] = []
    k: int = 0
    best: list[tuple[bytes, bytes | None, bytes]] = []


class _Group(msgspec.Struct):
    name: str | None
    rows: int
    weight: bytes
    squared_weight: float
    kept: list[_Kept]


class _State(msgspec.Struct):
    version: int
    settings: dict[str, Any]
    maximize: bool
    nan_policy: NanPolicy
    metrics: list[_Metric] | Literal["all"] | None
    batches: int
    plan: list[tuple[_Metric, list[str]]]
    given: list[str]
    dropped: int
    clusters: list[int] | None
    groups: list[_Group]


def to_plain(state: State) -> Any:
    def metric(chosen_metric: Metric) -> _Metric:
        return _Metric(chosen_metric.name, dict(chosen_metric.parameters))

    stream, chosen = state.stream, state.metrics
    stored = _State(
        VERSION,
        state.settings.recorded(),
        bool(state.maximize),
        state.nan_policy,
        list(map(metric, chosen)) if isinstance(chosen, list) else chosen,
        state.batches,
        [(metric(planned), models) for planned, models in stream.plan],
        sorted(stream.given),
        stream.dropped,
        None if stream.clusters is None else stream.clusters.tolist(),
        [
            _Group(
                name,
                totals.rows,
                _bytes(totals.weight),
                totals.squared_weight,
                [_stored(*key, kept) for key, kept in totals.kept.items()],
            )
            for name, totals in stream.groups.items()
        ],
    )
    return msgspec.to_builtins(stored, builtin_types=(bytes,))


def from_plain(plain: dict[str, Any]) -> State:
    if "version" not in plain:
        return _from_first_release(plain)
    if plain["version"] != VERSION:
        raise InputError(f"an accumulator of version {plain['version']} needs a newer calipers.")
    stored = msgspec.convert(plain, _State, builtin_types=(bytes,))

    def metric(stored_metric: _Metric) -> Metric:
        return replace(CATALOGUE[stored_metric.name], parameters=stored_metric.parameters)

    def totals(group: _Group) -> Totals:
        weight = _floats(group.weight)
        kept = {(entry.metric, entry.model): _kept(entry, weight) for entry in group.kept}
        return Totals(group.rows, weight, group.squared_weight, kept)

    plan = [(metric(planned), models) for planned, models in stored.plan]
    groups = {group.name: totals(group) for group in stored.groups}
    clusters = None if stored.clusters is None else np.array(stored.clusters, np.uint64)
    return State(
        Settings(**stored.settings),
        stored.maximize,
        stored.nan_policy,
        list(map(metric, stored.metrics)) if isinstance(stored.metrics, list) else stored.metrics,
        stored.batches,
        Stream(plan, frozenset(stored.given), groups, stored.dropped, clusters),
    )


def _bytes(values: Any) -> bytes:
    return np.asarray(values, "<f8").tobytes()


def _floats(stored: bytes) -> Floats:
    return np.frombuffer(stored, "<f8").astype(np.float64)


def _stored(metric: str, model: str, kept: Kept) -> _Kept:
    def tally(original: Tally) -> _Tally:
        if isinstance(original, CovarianceTally):
            return _Tally("covariance", _bytes(original.sums), np.ravel(original.shift).tolist())
        kind: Any = "histogram" if isinstance(original, HistogramTally) else "mean"
        return _Tally(kind, _bytes(original.sums), [])

    if isinstance(kept, str):
        return _Kept(metric, model, undefined=kept)
    if isinstance(kept, Sums):
        return _Kept(metric, model, tallies=list(map(tally, kept.tallies)))
    best = [
        (_bytes(scores), None if counts is None else _bytes(counts), _bytes(values))
        for scores, counts, values in kept.best
    ]
    return _Kept(metric, model, k=kept.k, best=best)


def _kept(stored: _Kept, weight: Floats) -> Kept:
    def tally(entry: _Tally) -> Tally:
        sums = _floats(entry.sums).reshape(-1, BUCKETS)
        if entry.kind == "covariance":
            return CovarianceTally(sums, entry.shift)
        return HistogramTally(sums) if entry.kind == "histogram" else Tally(sums)

    if stored.undefined is not None:
        return stored.undefined
    if stored.tallies:
        return Sums(list(map(tally, stored.tallies)), weight)
    best = [
        Best(_floats(scores), None if counts is None else _floats(counts), _floats(values))
        for scores, counts, values in stored.best
    ]
    return Leaders(stored.k, best)


def _from_first_release(attributes: dict[str, Any]) -> State:
    """The state of an accumulator from the first release, which pickled its objects as they
    were.
    """
    old, chosen = attributes["_stream"], attributes["_metrics"]

    def kept(entry: Any) -> Any:
        if isinstance(entry, str):
            return entry.removeprefix("Undefined: ").removesuffix(".")
        return Leaders(*entry) if isinstance(entry, tuple) else entry

    plan = [(by_key(key), list(models)) for key, models in old.plan]
    stream = Stream(
        plan, old.given, dropped=old.dropped, clusters=None if old.groups else Stream().clusters
    )
    for name, group in old.groups.items():
        each = {key: kept(x) for key, x in group.kept.items()}
        totals = Totals(group.rows, group.weight, group.squared_weight, each)
        stream = stream.plus(Stream(plan, old.given, {name and canonical(name): totals}))
    if chosen is not None:
        chosen = "all" if chosen in ("all", ["all"]) else list(map(by_key, chosen))
    options = (attributes[name] for name in ("_settings", "_maximize", "_nan_policy"))
    return State(*options, chosen, attributes["_batches"], stream)  # type: ignore[call-arg]
