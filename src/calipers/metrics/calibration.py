"""Whether the error bars are the right size."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from calipers.metrics.kinds import RowMetric, catalogued, row_metric, set_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.statistic import Replicates, Statistic, Sums
from calipers.metrics.tallies import Histogram
from calipers.metrics.uncertainty import interval_width
from calipers.typing import Bools, Floats, Ints

_ENCE_BINS = 10
_CURVE_DRAWS = 1000
_BIASED = "it is biased upward, so judge it by the range of a calibrated model"
_TIES = (
    "Some targets equal their predicted median, so every level covers them. That raises ece, and "
    "the range of a calibrated model does not allow for it."
)


@row_metric(
    template="coverage_{level}",
    needs="interval",
    better=0.95,
    bounds=(0, 1),
    method="wilson",
    formula="share of lower ≤ y ≤ upper",
)
def coverage(rows: Rows, *, level: float = 0.95) -> Bools:
    """The share of targets inside their central interval. It should be near the level."""
    lower, upper = rows.interval(level)
    return (lower <= rows.targets) & (rows.targets <= upper)


def coverage_curve(shares: Floats) -> Floats:
    """Coverage at each level of the grid, from the shares of `ece`'s bins along the first axis."""
    return np.cumsum(shares[:-1], axis=0)


def calibrated_curves(rng: np.random.Generator, rows: int, n_levels: int) -> Floats:
    """Coverage curves of calibrated models on this many independent rows, as (levels, draws)."""
    counts = np.zeros((n_levels + 1, _CURVE_DRAWS))
    counts[1:-1] = rng.multinomial(rows, np.full(n_levels - 1, 1 / (n_levels - 1)), _CURVE_DRAWS).T
    return coverage_curve(counts / rows)


def effective_rows(sums: Sums, rows: int) -> int:
    """How many independent rows would leave a coverage curve as uncertain as these units do."""
    covered, total = coverage_curve(sums.tallies[0].sums), sums.weight.sum()
    curve, units = covered.sum(axis=1, keepdims=True) / total, len(sums.weight)
    variance = ((covered - curve * sums.weight) ** 2).sum() / total**2 * units / max(units - 1, 1)
    if variance < 1e-20:
        return units
    return int(np.clip((curve * (1 - curve)).sum() / variance, 1, rows))


def _mean_gap(curve: Floats) -> Any:
    return np.abs(curve.T - np.linspace(0, 1, len(curve))).mean(axis=-1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurveMetric(RowMetric):
    """The distance of a coverage curve from the diagonal.

    An ordinary bootstrap never reaches its true value of 0. But it cannot be further from its true
    value than the curve is from the true curve, and resampling does estimate that distance.
    """

    def of_sums(self, sums: Sums) -> Statistic:
        covered = coverage_curve(sums.tallies[0].sums)
        curve = covered.sum(axis=1) / sums.weight.sum()

        def resample(counts: Floats) -> Replicates:
            resampled = covered @ counts / (sums.weight @ counts)
            return Replicates(np.abs(resampled - curve[:, None]).mean(axis=0))

        def calibrated(rng: np.random.Generator, rows: int, independent: bool) -> Any:
            rows = rows if independent else effective_rows(sums, rows)
            return _mean_gap(calibrated_curves(rng, rows, len(curve)))

        note = _TIES if curve[0] > 0.01 else None
        return Statistic(_mean_gap(curve), note, resample, calibrated)


@catalogued(
    CurveMetric,
    finish=lambda shares: _mean_gap(coverage_curve(shares)),
    needs="distribution",
    better="lower",
    bounds=(0, 1),
    method="distance",
    streams=True,
    has_reference=True,
    formula="mean |coverage(p) − p| over an even grid of p from 0 to 1",
    source="Kuleshov, Fenner and Ermon (2018)",
)
def ece(rows: Rows, *, n_levels: int = 100) -> Histogram:
    """Expected calibration error: how far coverage is from its level, over all levels."""
    # A row's bin is the first level that covers it. The last bin is for rows that none covers.
    steps = rows.prediction._central_level(rows.targets)
    steps *= n_levels - 1
    bins = np.ceil(steps, out=steps).clip(0, n_levels, out=steps)
    return Histogram(bins.astype(np.min_scalar_type(n_levels)), n_levels + 1)


@row_metric(
    needs="std",
    better=1.0,
    bounds=(0, inf),
    formula="mean (m − y)² / v",
)
def mean_squared_z(rows: Rows) -> Floats:
    """The mean squared error in units of each row's variance. Above 1, the bars are too narrow."""
    if not rows.prediction.var.all():
        raise UndefinedError("some rows have a variance of zero")
    return rows.squared_error / rows.prediction.var


def spread_bins(rows: Rows, bins: int = _ENCE_BINS) -> tuple[Floats, Floats]:
    """Root mean variance and RMSE, in bins of equal weight. Tied variances stay together."""
    order, weights = rows.by_std, np.ones(len(rows)) if rows.weights is None else rows.weights
    runs = np.add.reduceat(weights[order.rows], order.starts[:-1])
    middle = (runs.cumsum() - runs / 2) / runs.sum()
    where: Ints = order.per_row((bins * middle + 1e-12).astype(np.intp).clip(0, bins - 1))
    weight = np.bincount(where, weights)
    variance, squares = (
        np.bincount(where, weights * x) for x in (rows.prediction.var, rows.squared_error)
    )
    used = weight > 0
    return np.sqrt(variance[used] / weight[used]), np.sqrt(squares[used] / weight[used])


@set_metric(
    needs="std",
    better="lower",
    bounds=(0, inf),
    no_interval=_BIASED,
    has_reference=True,
    formula="mean over 10 bins of v of |√mean v − rmse| / √mean v",
    source="Levi, Gispan, Giladi and Fetaya (2022)",
)
def ence(rows: Rows) -> float:
    """Expected normalised calibration error: do small and large error bars both match the error?"""
    spread, error = spread_bins(rows)
    if not spread.all():
        raise UndefinedError("a whole bin has a variance of zero")
    return float(np.mean(np.abs(spread - error) / spread))


@row_metric(
    template="rank_coverage_{level}",
    needs="std",
    better=0.95,
    bounds=(0, 1),
    method="wilson",
    weighted=False,
    streams=False,
    formula="coverage of the targets' ranks by the rank moments",
    source="alf-core",
)
def rank_coverage(rows: Rows, *, level: float = 0.95) -> Any:
    """Coverage in rank space, taking each row as an independent normal."""
    return coverage.function(rows.ranked, level=level)


@set_metric(
    template="rank_width_{level}",
    needs="std",
    better="lower",
    bounds=(0, inf),
    weighted=False,
    no_interval="every row's rank depends on every other row, which resampling rows leaves out",
    formula="2·z(level)·mean rank std / (n − 1)",
    source="alf-core",
)
def rank_width(rows: Rows, *, level: float = 0.95) -> float:
    """Interval width in rank space, taking each row as an independent normal."""
    if len(rows) < 2:
        raise UndefinedError("one row has no range of ranks")
    return interval_width.value(rows.ranked, level=level) / (len(rows) - 1)


@set_metric(
    needs="std",
    better="lower",
    bounds=(0, 1),
    weighted=False,
    no_interval=_BIASED,
    has_reference=True,
    formula="ece of the targets' ranks under the rank moments",
    source="alf-core",
)
def rank_ece(rows: Rows) -> float:
    """Expected calibration error in rank space, taking each row as an independent normal."""
    return ece.value(rows.ranked)
