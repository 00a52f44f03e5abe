"""Paired differences between models, with tests that allow for their number.

A pair's own test is a t-test of its influences. How far the luckiest of many pairs gets by chance
is found by drawing the models' errors from a normal with their covariance (max-T). Pairs that are
surely different then leave, and the rest are judged among themselves (Romano and Wolf, 2005).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from calipers.inference.design import Design, Settings
from calipers.inference.estimates import Estimates, negligible
from calipers.inference.intervals import effective_rows, wilson
from calipers.inference.resampling import upper_quantile
from calipers.inference.scales import Scale
from calipers.inference.spread import Spread
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Floats, Ints

_CELLS_AT_ONCE = 1 << 18
# On more units than this, a metric's own scale and its stretched one give the same test.
_STRETCHED_UNITS = 500
# A sample that misses the rare rows on which one model fails also misses much of the skew.
_SKEW_SEEN = 2.5


class Pairs(NamedTuple):
    """The positions of the models in each pair."""

    first: Ints
    second: Ints


class Tests(NamedTuple):
    """Every array is (pairs, subsets). An untested pair has NaN in all but its difference."""

    difference: Floats
    low: Floats
    high: Floats
    p_value: Floats
    p_adjusted: Floats
    spread: Spread | None = None


class Contrast(NamedTuple):
    """Gaps from a null value, with all that is known of their errors."""

    gap: Floats
    spread: Spread
    # How much further an interval must reach down and up, for a bias.
    below: Any
    above: Any
    design: Design
    rounding: Floats

    @property
    def varies(self) -> Bools:
        return np.asarray(self.spread.error > self.rounding)

    def p_values(self) -> Floats:
        gap = self.gap
        sure = np.sign(gap) * np.maximum(np.abs(gap) - np.where(gap > 0, self.below, self.above), 0)
        p = np.where(self.varies, self.spread.p_value(sure), 0.5 ** (self.design.size - 1))
        return np.where(np.abs(sure) <= self.rounding, 1, np.maximum(p, self.design.least_p_value))

    def bounds(self, significance: Any) -> tuple[Floats, Floats]:
        down, up = (np.where(self.varies, x, 0) for x in self.spread.half_widths(1 - significance))
        return self.gap - down - self.below, self.gap + up + self.above


@np.errstate(all="ignore")
def paired_tests(estimates: Estimates, pairs: Pairs, settings: Settings) -> Tests:
    a, b = estimates.values[pairs.first], estimates.values[pairs.second]
    rounding = negligible(np.maximum(np.abs(a), np.abs(b)))
    difference = np.where((np.abs(a - b) <= rounding) & np.isfinite(a - b), 0.0, a - b)
    if estimates.deviations is None:
        return Tests(difference, *np.full((4, *a.shape), np.nan))
    plain = _contrast(estimates, pairs, difference, rounding, (1.0, -1.0))
    tested, slopes = _stretched(estimates, pairs, plain)
    is_tested = _is_testable(estimates, pairs, plain)
    p_value = np.where(is_tested, tested.p_values(), np.nan)
    counts = is_tested & tested.varies
    p_adjusted, strictness = adjusted(estimates, pairs, p_value, counts, slopes, settings)
    low, high = matching_bounds(plain, tested, p_value, p_adjusted, strictness, settings)

    if (ideal := estimates.metric.ideal) is not None:
        # a is nearer the ideal than b if (a − b)(a + b − 2·ideal) < 0: both signs must be sure.
        side = _contrast(estimates, pairs, a + b - 2 * ideal, rounding, (1.0, 1.0))
        p_side = np.where(is_tested, side.p_values(), np.nan)
        p_value = np.maximum(p_value, p_side)
        p_side = adjusted(estimates, pairs, p_side, is_tested & side.varies, 1.0, settings, 1)[0]
        p_adjusted = np.maximum(p_adjusted, p_side)
    if estimates.metric.method == "wilson":
        # Models that agree on every one of these rows may still differ on as many as this.
        rows = effective_rows(0, 0, estimates.design)
        unseen = wilson(0, rows, ndtri((1 + settings.confidence_level) / 2))[1]
        is_open = (low <= 0) & (high >= 0)
        low = np.where(is_open, np.minimum(low, difference - unseen), low)
        high = np.where(is_open, np.maximum(high, difference + unseen), high)
    low, high = (np.where(is_tested, bound, np.nan) for bound in (low, high))
    return Tests(difference, low, high, p_value, p_adjusted, plain.spread)


def _contrast(
    estimates: Estimates, pairs: Pairs, gap: Floats, rounding: Floats, factors: tuple[Any, Any]
) -> Contrast:
    assert estimates.deviations is not None
    each = estimates.retraining.noise[0] if estimates.retraining else estimates.deviations[0]
    step, (a, b) = max(1, _CELLS_AT_ONCE // each.size), (x * np.ones(gap.shape) for x in factors)

    def piece(start: int) -> list[Any]:
        at = slice(start, start + step)
        spread = estimates.spread_of_sum(pairs.first[at], pairs.second[at], (a[at], b[at]))
        return [np.broadcast_to(field, gap[at].shape) for field in spread]

    pieces = in_parallel(piece, range(0, len(gap), step))
    spread = Spread._make(map(np.concatenate, zip(*pieces, strict=True)))
    is_bounded = np.isfinite(estimates.metric.bounds).all()
    spread = spread._replace(skew=(0 if is_bounded else _SKEW_SEEN) * spread.skew)
    is_mean = estimates.subsets[0].scope == "mean_of_groups" or estimates.retraining is not None
    bias = estimates.bias * np.ones(estimates.values.shape)
    bias = is_mean * (a * bias[pairs.first] + b * bias[pairs.second])
    below, above = np.maximum(bias, 0), np.maximum(-bias, 0)
    return Contrast(gap, spread, below, above, estimates.design, rounding)


def _stretched(estimates: Estimates, pairs: Pairs, plain: Contrast) -> tuple[Contrast, Any]:
    """The same differences on the scale where a test of few rows is best, such as Fisher's.

    They are put back into the metric's units, by the slope of the chord between the two values.
    """
    metric, values = estimates.metric, estimates.values
    a, b = values[pairs.first], values[pairs.second]
    is_root = metric.power == 0.5 and estimates.subsets[0].scope != "mean_of_groups"
    if estimates.design.size > _STRETCHED_UNITS or not (metric.transformed or is_root):
        return plain, 1.0
    if is_root:  # The squares' differences are symmetric when two models are alike.
        share = np.where(a + b > 0, a / (a + b), 0.5)
        factors = 2 * share, 2 * share - 2
        return _contrast(estimates, pairs, plain.gap, plain.rounding, factors), values
    scale = Scale.of(estimates.metric, np.minimum(a, b), np.maximum(a, b))
    chord = (a - b) / (scale.forward(a) - scale.forward(b))
    chord = np.where(np.abs(a - b) > 1e6 * plain.rounding, chord, 1 / scale.slope(a))
    factors = chord * scale.slope(a), -chord * scale.slope(b)
    slopes = Scale.of(estimates.metric, values, values).slope(values)
    return _contrast(estimates, pairs, plain.gap, plain.rounding, factors), slopes


def _is_testable(estimates: Estimates, pairs: Pairs, contrast: Contrast) -> Bools:
    is_known = np.isfinite(contrast.gap) & np.isfinite(contrast.spread.error)
    if estimates.resampled and estimates.deviations is not None:
        defined = np.isfinite(estimates.deviations)
        is_enough = (defined.mean(axis=-1) >= 0.5) & (defined.sum(axis=-1) >= 19)
        is_known &= is_enough[pairs.first] & is_enough[pairs.second]
    return np.asarray(is_known & estimates.design.shows_spread)


def matching_bounds(
    plain: Contrast,
    tested: Contrast,
    p_value: Floats,
    p_adjusted: Floats,
    strictness: Floats,
    settings: Settings,
) -> tuple[Floats, Floats]:
    """Intervals that hold for all pairs at once, and exclude 0 exactly where the test does.

    The test is a little stronger or weaker than such an interval. Where the two disagree, the end
    near 0 is the test's own.
    """
    significance = 1 - settings.confidence_level
    low, high = plain.bounds(strictness)
    is_sure = p_adjusted <= settings.significance
    own = np.where(is_sure, p_value * significance / p_adjusted * (1 + 1e-9), strictness)
    near_low, near_high = tested.bounds(np.fmax(own, strictness))
    low = np.where(is_sure & (plain.gap > 0) & (low <= 0), near_low, low)
    high = np.where(is_sure & (plain.gap < 0) & (high >= 0), near_high, high)
    low = np.where(~is_sure & (low > 0), np.minimum(near_low, 0), low)
    high = np.where(~is_sure & (high < 0), np.maximum(near_high, 0), high)
    return low, high


def adjusted(
    estimates: Estimates,
    pairs: Pairs,
    p_value: Floats,
    counts: Bools,
    slopes: Any,
    settings: Settings,
    sign: int = -1,
) -> tuple[Floats, Floats]:
    """Step-down p-values; and for each subset, the significance that lets all pairs hold at once.

    Only the pairs that `counts` can be wrong by chance.
    """
    significance = 1 - settings.confidence_level
    p_adjusted, strictness = p_value.copy(), np.full(p_value.shape[1], significance)
    slopes = slopes * np.ones(estimates.values.shape)
    shape = len(estimates.models), max(settings.n_resamples, 200)
    noise = settings.generator("largest pivot").standard_normal(shape)
    for subset in np.flatnonzero(counts.sum(axis=0) > 1).tolist():
        at = np.flatnonzero(counts[:, subset])
        at = at[np.argsort(p_value[at, subset], kind="stable")]
        # Few units cannot show a covariance.
        if estimates.design.size <= max(15, 2 * len(estimates.models)):
            found = holm(p_value[at, subset]), significance / len(at)
        else:
            root = _root_of_covariance(estimates, subset) * slopes[:, subset, None]
            loadings = root[pairs.first[at]] + sign * root[pairs.second[at]]
            loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
            found = step_down(p_value[at, subset], np.abs(loadings @ noise), significance)
        p_adjusted[at, subset], strictness[subset] = found
    return p_adjusted, strictness


def holm(ascending: Floats) -> Floats:
    return np.maximum.accumulate(ascending * np.arange(len(ascending), 0, -1)).clip(max=1)


def step_down(ascending: Floats, pivots: Floats, significance: float) -> tuple[Floats, float]:
    """From sorted p-values, and draws of their pairs' normal pivots. Never weaker than Holm's."""
    largest = np.maximum.accumulate(pivots[::-1], axis=0)[::-1]
    beaten = np.count_nonzero(largest >= -ndtri(ascending / 2)[:, None], axis=1)
    each = np.maximum(np.minimum((1 + beaten) / (1 + pivots.shape[1]), holm(ascending)), ascending)
    strictness = 2 * ndtr(-upper_quantile(largest[0], 1 - significance))
    strictness = np.clip(strictness, significance / len(ascending), significance)
    return np.maximum.accumulate(each).clip(max=1), float(strictness)


def _root_of_covariance(estimates: Estimates, subset: int) -> Floats:
    """A matrix whose rows have the inner products of the models' errors."""
    assert estimates.deviations is not None
    deviations = np.nan_to_num(estimates.deviations[:, subset], posinf=0, neginf=0)
    if estimates.metric.method == "distance":
        return np.diag(np.linalg.norm(deviations, axis=1))
    covariance = deviations @ deviations.T / (deviations.shape[1] if estimates.resampled else 1)
    if estimates.retraining:
        effects = np.nan_to_num(estimates.retraining.effects[:, subset], posinf=0, neginf=0)
        covariance += effects @ effects.T
    sizes, directions = np.linalg.eigh(covariance)
    return np.asarray(directions * np.sqrt(sizes.clip(0)) @ directions.T)
