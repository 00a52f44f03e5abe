"""The kinds of metric, and the decorators that make one from a function of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, Unpack

import numpy as np

from calipers.kernels.ranks import Weights
from calipers.kernels.selection import Best, Cut
from calipers.metrics.record import Metric, Traits, defaults_of
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Replicates, Statistic, Sums
from calipers.metrics.tallies import Tally, Term, Units, tally, whole_mean
from calipers.typing import Floats

CATALOGUE: dict[str, Metric] = {}
Kind = TypeVar("Kind", bound=Metric)


def _itself(mean: Any) -> Any:
    return mean


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowMetric(Metric):
    """Supplies terms for each row. `finish` turns their weighted means into the value."""

    finish: Callable[..., Any] = _itself

    @staticmethod
    def tallies(terms: Any, units: Units) -> list[Tally]:
        return [tally(term, units) for term in (terms if type(terms) is tuple else [terms])]

    def of_sums(self, sums: Sums) -> Statistic:
        matrix = sums.matrix()
        means = sums.read(matrix.sum(axis=1))
        statistic = Statistic(self.finish(*means))
        statistic.resample = partial(sums.replicates, self.finish, matrix)
        if self.method == "wilson" and len(means) > 1:
            statistic.counted = means[1]
        return statistic

    def _bound(self, supplied: Any, rows: Rows, units: Units | None) -> Statistic:
        # The value comes from one sum over all rows, so that no seed can touch its last digit.
        terms = supplied if type(supplied) is tuple else [supplied]
        value = self.finish(*[whole_mean(term, rows.weights) for term in terms])
        if not units:
            return Statistic(value)
        statistic = self.of_sums(Sums(self.tallies(supplied, units), units.totals(len(rows))))
        statistic.value = value
        return statistic


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SetMetric(Metric):
    """Does its sorting once, then supplies a function from weights to one value in each lane.

    One that has no interval may supply its value instead.
    """

    def _bound(self, supplied: Any, rows: Rows, units: Units | None) -> Statistic:
        if not callable(supplied):
            calibrated = partial(self._if_calibrated, rows) if self.has_reference else None
            return Statistic(supplied, calibrated=calibrated)
        once = Weights(np.ones((1, 1)), row=rows.weights)
        return Statistic(supplied(once)[0], resample=_resampler(supplied, units))

    def _if_calibrated(self, rows: Rows, rng: np.random.Generator, *_: object) -> Floats:
        return np.array([self.value(rows.as_if_calibrated(rng)) for _ in range(200)])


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

    def of_best(self, kept: list[Best], rows: int, k: int) -> Statistic:
        if rows < k + self.needs_spare_row:
            return Statistic(np.nan)
        origin = kept[0].values[0]
        return Statistic(self.finish(k, origin, *(best.total(k, origin) for best in kept)))

    def _bound(self, supplied: Any, rows: Rows, units: Units | None) -> Statistic:
        k = supplied[0].k
        kept = [Best.of(*top) for top in supplied]
        statistic, origin = self.of_best(kept, len(rows), k), kept[0].values[0]
        if units:
            cuts = [(Cut(top.scores, k), top.values) for top in supplied]

            def in_lanes(weights: Weights) -> Any:
                taken = ((cut.take(weights), values) for cut, values in cuts)
                sums = ((values[t.rows] - origin) @ (t.weight * t.share) for t, values in taken)
                return self.finish(k, origin, *sums)

            statistic.resample = _resampler(in_lanes, units)
        return statistic


def _resampler(
    in_lanes: Callable[[Weights], Floats], units: Units | None
) -> Callable[[Floats], Replicates] | None:
    if units is None:
        return None
    weights = Weights(np.ones((units.size, 1)), units.of_row, units.weight)
    return lambda counts: Replicates(in_lanes(replace(weights, counts=counts)))


def catalogued(kind: type[Kind], **fields: Any) -> Callable[[Callable[..., Any]], Kind]:
    """A decorator that makes a metric of this kind, and enters it in the catalogue."""

    def enter(function: Callable[..., Any]) -> Kind:
        name, parameters = function.__name__, defaults_of(function)
        metric = kind(function=function, name=name, parameters=parameters, **fields)
        vars(metric)["__doc__"] = function.__doc__
        CATALOGUE[name] = metric
        return metric

    return enter


def row_metric(
    finish: Callable[..., Any] = _itself, **traits: Unpack[Traits]
) -> Callable[[Callable[..., Term | tuple[Term, ...]]], RowMetric]:
    """A metric of weighted means. `finish` must be plain arithmetic, as it is differentiated."""
    return catalogued(
        RowMetric, finish=finish, **{"method": "studentised", "streams": True} | traits
    )


def set_metric(
    **traits: Unpack[Traits],
) -> Callable[[Callable[..., Callable[[Weights], Floats] | float]], SetMetric]:
    """A metric that needs all the rows at once."""
    return catalogued(SetMetric, **traits)


def cut_metric(
    finish: Callable[..., Any], *, needs_spare_row: bool = False, **traits: Unpack[Traits]
) -> Callable[[Callable[..., list[Top]]], CutMetric]:
    """A metric of the k best rows."""
    usual = {"weighted": False, "streams": True, "undefined": "k is more than the number of rows"}
    return catalogued(CutMetric, finish=finish, needs_spare_row=needs_spare_row, **usual | traits)
