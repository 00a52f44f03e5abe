"""Whether the error bars are the right size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from math import inf, sqrt
from typing import Any

import numpy as np

from calipers.data.notes import Note
from calipers.metrics.kinds import RowMetric, catalogued, central_range, rowwise_metric, set_metric
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.statistic import (
    Counts,
    ReferenceInputs,
    Replicates,
    Resampler,
    Statistic,
    Sums,
)
from calipers.metrics.tallies import Histogram, Units, slice_means
from calipers.metrics.uncertainty import interval_width
from calipers.typing import Bools, Floats, Ints

_ENCE_BINS = 10
_CURVE_DRAWS = 1000
_TIED_DRAWS = 20
# The share of targets on their predicted median, above which ties are allowed for.
TIED = 0.002
_BIASED = "it is biased upward, so judge it by the range of a calibrated model"
# Beyond this many rows, a calibrated model's error only shrinks with their square root.
_ASYMPTOTIC_ROWS = 500


@rowwise_metric(
    template="coverage_{level}",
    needs="interval",
    better=0.95,
    bounds=(0, 1),
    method="wilson",
    formula="share of lower ≤ y ≤ upper",
)
def coverage(rows: Rows, *, level: float = 0.95) -> Bools:
    """The share of targets inside their error bars. It should be near the level.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> cp.metrics.coverage([0, 5], cp.Normal([0, 0], std=[1, 1]))
        0.5
    """
    lower, upper = rows.interval(level)
    return (lower <= rows.targets) & (rows.targets <= upper)


def coverage_curve(shares: Floats) -> Floats:
    """Coverage at each level of the grid, from the shares of `ece`'s bins along the first axis."""
    return np.cumsum(shares[:-1], axis=0)


def calibrated_curves(rng: np.random.Generator, rows: int, shares: Floats) -> Floats:
    """Coverage curves on this many independent rows, as (levels, draws), from the bins' shares."""
    return coverage_curve(rng.multinomial(rows, shares / shares.sum(), _CURVE_DRAWS).T / rows)


def even_shares(n_levels: int) -> Floats:
    """The share of targets in each bin under a calibrated model whose distributions have no
    ties.
    """
    return np.pad(np.full(n_levels - 1, 1 / (n_levels - 1)), 1)


def tied_shares(rows: Rows, n_levels: int) -> Floats:
    """The share of targets in each bin if these predictions were right, as (bins, slices)."""
    rng = np.random.default_rng(0)
    whole = Units(rows.slices, weights=rows.weights)
    draws = (
        ece.function(rows.as_if_calibrated(rng), n_levels=n_levels) for _ in range(_TIED_DRAWS)
    )
    return np.asarray(np.mean([slice_means(bins, whole) for bins in draws], axis=0))


def independent_rows(sums: Sums, size: int, most: Any) -> Any:
    """How many independent rows would leave each slice's coverage curve as uncertain as its `size`
    units do, up to `most`.
    """
    weights = sums.weight.reshape(-1, size)
    variance, binomial = np.empty((2, len(weights)))
    for at, bins in enumerate(np.split(sums.tallies[0].sums, len(weights), axis=1)):
        covered = coverage_curve(bins) / weights[at].sum()
        curve = covered.sum(axis=1)
        covered -= np.outer(curve, weights[at] / weights[at].sum())
        variance[at], binomial[at] = np.einsum("lu,lu", covered, covered), curve @ (1 - curve)
    units = np.count_nonzero(weights, axis=1)
    variance *= units / np.maximum(units - 1, 1)
    return np.where(variance < 1e-20, units, (binomial / np.maximum(variance, 1e-20)).clip(1, most))


def _distances(sums: Sums, size: int, curve: Floats) -> Resampler:
    """How far a resample's curve is from the data's. A unit has few bins, so they are sparse."""
    from scipy.sparse import csr_array

    weights = sums.weight.reshape(-1, size)
    totals = weights.sum(axis=1)
    bins = sums.tallies[0].sums.T
    cell, level = np.divmod(np.flatnonzero(bins != 0), bins.shape[1])
    at, unit = np.divmod(cell, size)
    shares = (bins[cell, level] / totals[at]).astype(np.float32)
    shape = bins.shape[1] * len(totals), size
    matrix = csr_array((shares, (level * len(totals) + at, unit)), shape=shape)

    def resample(counts: Counts) -> Replicates:
        drawn = (matrix @ counts.astype(np.float32)).reshape(bins.shape[1], len(totals), -1)
        for below, of_level in pairwise(drawn):
            of_level += below
        gaps = drawn[:-1]
        gaps /= drawn[-1]
        gaps -= curve[:, :, None].astype(np.float32)
        return Replicates(np.abs(gaps, out=gaps).mean(axis=0).astype(np.float64))

    return resample


def _mean_gap(curve: Floats) -> Any:
    return np.abs(curve.T - np.linspace(0, 1, len(curve))).mean(axis=-1)


@lru_cache(4096)
def _calibrated_gap(rows: int, n_levels: int, level: float) -> Floats:
    if rows > _ASYMPTOTIC_ROWS:
        return _calibrated_gap(_ASYMPTOTIC_ROWS, n_levels, level) * sqrt(_ASYMPTOTIC_ROWS / rows)
    curves = calibrated_curves(np.random.default_rng(0), rows, even_shares(n_levels))
    return central_range(_mean_gap(curves), level)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurveMetric(RowMetric):
    """The distance of a coverage curve from the diagonal.

    An ordinary bootstrap never reaches its true value of 0. But it cannot be further from its true
    value than the curve is from the true curve, and its resamples are of that distance.
    """

    def _statistic(self, supplied: Any, rows: Rows) -> Statistic:
        shares = slice_means(supplied, Units(rows.slices, weights=rows.weights))
        ideal = tied_shares(rows, len(shares) - 1) if (shares[0] > TIED).any() else None
        return self.of_sums(partial(self.sums, supplied), [shares], ideal)

    def of_sums(
        self, sums_in: Callable[[Units], Sums], means: list[Any], ideal: Floats | None = None
    ) -> Statistic:
        curve = coverage_curve(means[0])
        is_foreseen = np.zeros(curve.shape[1], bool) if ideal is None else ideal[0] > TIED / 2

        def resampler(units: Units) -> Resampler:
            return _distances(sums_in(units), units.size, curve)

        def reference(inputs: ReferenceInputs) -> Floats:
            rows = inputs.rows
            if inputs.units:
                rows = independent_rows(sums_in(inputs.units), inputs.units.size, rows)
            sizes = np.round(rows).astype(np.intp).tolist()
            ranges = np.array([_calibrated_gap(size, len(curve), inputs.level) for size in sizes])
            for at in np.flatnonzero(is_foreseen):
                assert ideal is not None
                curves = calibrated_curves(inputs.rng, sizes[at], ideal[:, at])
                ranges[at] = central_range(_mean_gap(curves), inputs.level)
            return ranges

        notes = {
            at: Note("tied_members" if is_foreseen[at] else "tied_medians")
            for at in np.flatnonzero(curve[0] > 0.01).tolist()
        }
        return Statistic(_mean_gap(curve), notes, resampler=resampler, reference=reference)


@catalogued(
    CurveMetric,
    finish=lambda shares: _mean_gap(coverage_curve(shares)),
    needs="distribution",
    better="lower",
    bounds=(0, 1),
    method="distance",
    streams=True,
    sliced=True,
    has_reference=True,
    formula="mean |coverage(p) − p| over an even grid of p from 0 to 1",
    source="Chung, Char, Guo, Schneider and Neiswanger (2021)",
)
def ece(rows: Rows, *, n_levels: int = 100) -> Histogram:
    """Expected calibration error: how far coverage is from its level, over all levels.

    Args:
        n_levels: The number of levels in the grid.

    Examples:
        >>> round(cp.metrics.ece([0, 0], cp.Normal([0, 0], std=[1, 1])), 3)
        0.5
    """
    # A row's bin is the first level that covers it. The last bin is for rows that none covers.
    steps = rows.prediction.central_level(rows.targets)
    steps *= n_levels - 1
    bins = np.ceil(steps, out=steps).clip(0, n_levels, out=steps)
    return Histogram(bins.astype(np.min_scalar_type(n_levels)), n_levels + 1)


@rowwise_metric(
    needs="std",
    better=1.0,
    bounds=(0, inf),
    power=1,
    formula="mean (m − y)² / v",
)
def mean_squared_z(rows: Rows) -> Floats:
    """The mean squared error in units of each row's variance. Above 1, the bars are too narrow.

    Examples:
        >>> cp.metrics.mean_squared_z([4], cp.Normal([0], std=[2]))
        4.0
    """
    if not rows.prediction.var.all():
        raise UndefinedError("some rows have a variance of zero")
    return rows.squared_error / rows.prediction.var


def spread_bins(rows: Rows, bins: int = _ENCE_BINS) -> tuple[Floats, Floats]:
    """Root mean variance and RMSE, in bins of equal weight. Tied variances stay together."""
    order = rows.by_std
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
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
    """Expected normalised calibration error: do small and large error bars both match the error?

    Examples:
        >>> cp.metrics.ence([2, -2], cp.Normal([0, 0], std=[1, 1]))
        1.0
    """
    spread, error = spread_bins(rows)
    if not spread.all():
        raise UndefinedError("a whole bin has a variance of zero")
    return float(np.mean(np.abs(spread - error) / spread))


@rowwise_metric(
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
    """Coverage in rank space, taking each row as an independent normal.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> cp.metrics.rank_coverage([1, 2], cp.Normal([1, 2], std=[1, 1]))
        1.0
    """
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
    """Interval width in rank space, taking each row as an independent normal.

    Args:
        level: The probability that each interval is meant to hold.

    Examples:
        >>> cp.metrics.rank_width([1, 2], cp.Normal([1, 2], std=[0, 0]))
        0.0
    """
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
    """Expected calibration error in rank space, taking each row as an independent normal.

    Examples:
        >>> round(cp.metrics.rank_ece([1, 2], cp.Normal([1, 2], std=[0, 0])), 3)
        0.5
    """
    return ece.value(rows.ranked)
