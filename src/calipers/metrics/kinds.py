"""The kinds of metric, and the decorators that make one from a function of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, Unpack

import numpy as np

from calipers.data.notes import Note
from calipers.kernels.selection import Best, Cut, Weights
from calipers.metrics.record import CATALOGUE, Metric, Traits, defaults_of
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import (
    ReferenceInputs,
    Replicates,
    Resampler,
    Smooth,
    Statistic,
    Sums,
    jackknife_bias,
)
from calipers.metrics.tallies import OneUnit, Term, Units, slice_means, tally
from calipers.typing import Floats

Kind = TypeVar("Kind", bound=Metric)
InLanes: TypeAlias = Callable[[Weights], Floats]

# On slices of up to this many rows, a rank metric's influences come from the jackknife.
JACKKNIFE_ROWS = 40
_REFERENCE_DRAWS = 200


def _itself(mean: Any) -> Any:
    return mean


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowMetric(Metric):
    """Supplies terms for each row. `finish` turns their weighted means into the value."""

    finish: Callable[..., Any] = _itself

    @staticmethod
    def sums(supplied: Any, units: Units) -> Sums:
        return Sums([tally(term, units) for term in _terms(supplied)], units.totals)

    def of_sums(self, sums_in: Callable[[Units], Sums], means: list[Any]) -> Statistic:
        """The statistic of terms that have these means, and those sums in any units."""

        def smooth(units: Units) -> Smooth:
            return Smooth(self.finish, sums_in(units), units.size)

        return Statistic(
            self.finish(*means),
            influence=lambda units: smooth(units).influence(),
            bias=None if self.finish is _itself else lambda units: smooth(units).bias(),
            resampler=lambda units: smooth(units).resample,
            counted=means[1] if self.method == "wilson" and len(means) > 1 else 1.0,
        )

    def _values(self, supplied: Any, rows: Rows) -> Any:
        whole = OneUnit(len(rows.targets), rows.weights)
        return self.finish(*[slice_means(term, whole) for term in _terms(supplied)])

    def _statistic(self, supplied: Any, rows: Rows) -> Statistic:
        whole = Units(rows.slices, weights=rows.weights)
        means = [slice_means(term, whole) for term in _terms(supplied)]
        return self.of_sums(partial(self.sums, supplied), means)


def _terms(supplied: Any) -> tuple[Term, ...]:
    return supplied if type(supplied) is tuple else (supplied,)


class Weighed(Protocol):
    """A statistic of ranks under one weighting of the rows."""

    values: Any

    def influence(self) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankMetric(Metric):
    """Does its sorting once, then supplies a function from the rows' weights to a `Weighed`.

    One that takes slices also takes several weightings at once, as (rows, lanes).
    """

    def _statistic(self, supplied: Callable[[Floats | None], Weighed], rows: Rows) -> Statistic:
        whole = supplied(rows.relative_weights)
        slices = rows.slices
        values = np.atleast_1d(whole.values)
        is_small = slices.sizes.max() <= JACKKNIFE_ROWS

        def without_each(parts: Any, count: int) -> Floats:
            """The values without each of the parts that the rows are in, as (slices, parts)."""
            lanes = (parts[:, None] != np.arange(count)).astype(np.float64)
            if rows.relative_weights is not None:
                lanes *= rows.relative_weights[:, None]
            if self.sliced:
                return np.asarray(supplied(lanes).values)
            return np.array([[supplied(lane).values for lane in lanes.T.copy()]])

        def jackknife() -> tuple[Floats, Any]:
            most = int(slices.sizes.max())
            return without_each(slices.places(), most), np.arange(most) < slices.sizes[:, None]

        def influence(units: Units) -> Floats:
            if is_small:
                left_out, is_row = jackknife()
                changes = np.where(np.isfinite(left_out), values[:, None] - left_out, 0)[is_row]
                changes -= slices.per_row(slices.sum(changes) / slices.sizes)
                by_row = changes * slices.per_row(1 - 1 / slices.sizes)
            else:
                by_row = whole.influence()
            return np.asarray(units.add(by_row).reshape(slices.count, -1))

        def bias(units: Units) -> Floats:
            if is_small:
                return jackknife_bias(values, *jackknife())
            halves = np.random.default_rng(0).integers(2, size=len(rows))
            return jackknife_bias(values, without_each(halves, 2), np.ones((slices.count, 2), bool))

        return Statistic(values, influence=influence, bias=bias)

    def _values(self, supplied: Any, rows: Rows) -> Any:
        return supplied(rows.relative_weights).values


class Picks(NamedTuple):
    """A metric of k chosen rows, with how much it would change if one of them were extreme."""

    in_lanes: InLanes
    k: int = 0
    unseen: float = 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SetMetric(Metric):
    """Needs all the rows at once. It supplies a function from counts to one value in each lane.

    One that has no interval may supply its value instead.
    """

    def _statistic(self, supplied: Any, rows: Rows) -> Statistic:
        if callable(supplied):
            supplied = Picks(supplied)
        if isinstance(supplied, Picks):
            value = supplied.in_lanes(Weights(np.ones((1, 1))))
            resampler = _by_counts(supplied.in_lanes)
            notes = {0: Note("pool", k=supplied.k, rows=len(rows))} if supplied.k else {}
            return Statistic(value, notes, resampler=resampler, unseen=supplied.unseen)
        reference = partial(self._if_calibrated, rows) if self.has_reference else None
        return Statistic(supplied, reference=reference)

    def _if_calibrated(self, rows: Rows, inputs: ReferenceInputs) -> Floats:
        draws = [self.value(rows.as_if_calibrated(inputs.rng)) for _ in range(_REFERENCE_DRAWS)]
        return central_range(np.array(draws), inputs.level)[None]


def central_range(draws: Floats, level: float) -> Floats:
    """The low end, the mean and the high end of some draws."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.array([low, draws.mean(axis=0), high]).T


class Top(NamedTuple):
    """The sum of `values` over the k rows of highest `scores`."""

    scores: Floats
    values: Floats
    k: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CutMetric(Metric):
    """Supplies top-k sums. `finish(k, origin, *sums)` gets them with `origin` taken off each value.

    The origin is a value among the selected, so that a large offset costs no precision.
    """

    finish: Callable[..., Any]
    # Whether it is undefined when k is every row.
    needs_spare_row: bool = False

    def of_best(self, kept: list[Best], rows: int, k: int) -> Any:
        if rows < k + self.needs_spare_row:
            return np.nan
        origin = kept[0].values[0]
        return self.finish(k, origin, *(best.total(k, origin) for best in kept))

    def _values(self, supplied: Any, rows: Rows) -> Any:
        return self.of_best([Best.of(*top) for top in supplied], len(rows), supplied[0].k)

    def _statistic(self, supplied: Any, rows: Rows) -> Statistic:
        k = supplied[0].k
        first = supplied[0]
        origin = first.values[first.scores.argmax()]
        cuts = [(Cut(top.scores, k), top.values) for top in supplied]

        def in_lanes(weights: Weights) -> Any:
            taken = ((cut.take(weights), values) for cut, values in cuts)
            sums = ((values[t.rows] - origin) @ (t.weight * t.share) for t, values in taken)
            return self.finish(k, origin, *sums)

        found = Statistic(self._values(supplied, rows), resampler=_by_counts(in_lanes))
        if not self.describes_targets and k <= len(rows):
            found.notes[0] = Note("pool", k=k, rows=len(rows))
            sums = [Best.of(*top).total(k, origin) for top in supplied]
            odd = odd_pick(supplied[-1].values, origin + sums[-1] / k, k)
            found.unseen = abs(self.finish(k, origin, *sums[:-1], sums[-1] + odd) - found.values)
        return found


def odd_pick(values: Floats, usual_pick: float, k: int) -> float:
    """How far one pick can be from the usual one. Ten picks seldom show that; more begin to."""
    return float(max(values.max() - usual_pick, usual_pick - values.min()) * min(1, 10 / k) ** 0.5)


def _by_counts(in_lanes: InLanes) -> Callable[[Units], Resampler]:
    def resampler(units: Units) -> Resampler:
        return lambda counts: Replicates(
            in_lanes(Weights(counts.astype(float), units.unit_of_row))[None]
        )

    return resampler


def catalogued(kind: type[Kind], **fields: Any) -> Callable[[Callable[..., Any]], Kind]:
    """A decorator that makes a metric of this kind, and enters it in the catalogue."""

    def enter(function: Callable[..., Any]) -> Kind:
        name = function.__name__
        parameters = defaults_of(function)
        CATALOGUE[name] = metric = kind(
            function=function, name=name, parameters=parameters, **fields
        )
        return metric

    return enter


def row_metric(
    finish: Callable[..., Any] = _itself, **traits: Unpack[Traits]
) -> Callable[[Callable[..., Term | tuple[Term, ...]]], RowMetric]:
    """A metric of weighted means. `finish` must be plain arithmetic, as it is differentiated.

    Its function is given each group's rows alone. A stream gives it a batch at a time, and refuses
    it if a row's term depends on the other rows.
    """
    usual = {"method": "studentised", "streams": True}
    return catalogued(RowMetric, finish=finish, **usual | traits)


def rowwise_metric(
    finish: Callable[..., Any] = _itself, **traits: Unpack[Traits]
) -> Callable[[Callable[..., Term | tuple[Term, ...]]], RowMetric]:
    """A `row_metric` whose terms each depend on one row only, so that one call serves all
    groups.
    """
    usual: Traits = {"sliced": traits.get("streams", True)}
    return row_metric(finish, **usual | traits)


def rank_metric(
    **traits: Unpack[Traits],
) -> Callable[[Callable[..., Callable[[Floats | None], Weighed]]], RankMetric]:
    """A metric of ranks or of pairs, which knows each row's influence."""
    return catalogued(RankMetric, **{"method": "t", "transformed": True} | traits)


def set_metric(
    **traits: Unpack[Traits],
) -> Callable[[Callable[..., InLanes | Picks | float]], SetMetric]:
    """Make a metric of a function that needs all the rows at once."""
    return catalogued(SetMetric, **traits)


def cut_metric(
    finish: Callable[..., Any], *, needs_spare_row: bool = False, **traits: Unpack[Traits]
) -> Callable[[Callable[..., list[Top]]], CutMetric]:
    """A metric of the k best rows."""
    usual = {"weighted": False, "streams": True, "undefined": "k is more than the number of rows"}
    return catalogued(CutMetric, finish=finish, needs_spare_row=needs_spare_row, **usual | traits)
