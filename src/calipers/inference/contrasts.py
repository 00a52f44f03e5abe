"""Paired differences between models, with tests that allow for their number.

A pair's own test is a t-test of the differences of the two models' influences, under the design.
For a mean loss on independent rows that is the paired t-test, and over time it is the test of
Diebold and Mariano (1995). It fails where rare rows, which the sample lacks, decide the winner.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from calipers.inference.design import TRANSFORMED_UNITS, Design
from calipers.inference.estimates import Estimates, negligible
from calipers.inference.intervals import effective_rows, wilson
from calipers.inference.multiplicity import holm, max_t
from calipers.inference.scales import Scale
from calipers.inference.sequential import ConfidenceSequence
from calipers.inference.settings import Settings
from calipers.inference.spread import Spread
from calipers.inference.terms import Resamples
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Floats, Ints

_CELLS_AT_ONCE = 1 << 18
# So few units cannot show a covariance. Ours: checked by the study's section "tasks".
_FEW_UNITS = 15
# A sample that misses the rare rows on which one model fails also misses much of the skew.
# So the skew that is seen is multiplied by this. Ours: set by the study's section "small".
SKEW_FACTOR = 2.5


class Pairs(NamedTuple):
    """The positions of the models in each pair."""

    first: Ints
    second: Ints

    def where(self, chosen: Bools | Ints) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen])

    def are_among(self, is_chosen: Bools) -> Bools:
        return is_chosen[self.first] & is_chosen[self.second]

    def within(self, models: Ints) -> "Pairs":
        """These pairs, as positions among some of the models, which are in ascending order."""
        return Pairs(models.searchsorted(self.first), models.searchsorted(self.second))


class Tests(NamedTuple):
    """Every array is (pairs, subsets). An untested pair has NaN in all but its difference."""

    difference: Floats
    low: Floats
    high: Floats
    p_value: Floats
    p_adjusted: Floats
    spread: Spread | None = None
    # For each subset: the significance, at this look, of one pair's interval.
    of_one: Any = np.nan
    # How the p-values were corrected for their number, if they had to be.
    correction: str = ""
    # For a metric with an ideal value: the spread of the difference in the distances from it.
    of_distances: Spread | None = None
    # A difference that is the same on every unit has only the sign test.
    varies: Any = True


class Contrast(NamedTuple):
    """Gaps from a null value, with all that is known of their errors."""

    gap: Floats
    spread: Spread
    # How much further an interval must reach down and up, for a bias.
    below: Any
    above: Any
    design: Design
    rounding: Floats
    looks: ConfidenceSequence
    units: Any

    @property
    def varies(self) -> Bools:
        return np.asarray(self.spread.error > self.rounding)

    def p_values(self) -> Floats:
        gap = self.gap
        least_gap = np.sign(gap) * np.maximum(
            np.abs(gap) - np.where(gap > 0, self.below, self.above), 0
        )
        p = np.where(self.varies, self.spread.p_value(least_gap), 0.5 ** (self.units - 1))
        p = self.looks.ever(np.maximum(p, self.design.least_p_value))
        return np.where(np.abs(least_gap) <= self.rounding, 1, p)

    def bounds(self, significance: Any) -> tuple[Floats, Floats]:
        widths = self.spread.half_widths(1 - self.looks.now(significance))
        down, up = (np.where(self.varies, x, 0) for x in widths)
        return self.gap - down - self.below, self.gap + up + self.above


@np.errstate(all="ignore")
def paired_tests(estimates: Estimates, pairs: Pairs, settings: Settings) -> Tests:
    a, b = estimates.values[pairs.first], estimates.values[pairs.second]
    rounding = negligible(np.maximum(np.abs(a), np.abs(b)))
    difference = np.where((np.abs(a - b) <= rounding) & np.isfinite(a - b), 0.0, a - b)
    if estimates.variation is None:
        return Tests(difference, *np.full((4, *a.shape), np.nan))
    looks = settings.looks(estimates.design.count)
    plain = _contrast(estimates, pairs, difference, rounding, (1.0, -1.0), looks)
    tested, slopes = _on_test_scale(estimates, pairs, plain)
    is_tested = _is_testable(estimates, pairs, plain)
    p_value = np.where(is_tested, tested.p_values(), np.nan)
    counts = is_tested & tested.varies
    p_adjusted, of_one = adjusted(estimates, pairs, p_value, counts, slopes, settings)
    low, high = matching_bounds(plain, tested, p_value, p_adjusted, of_one, settings)

    of_distances = None
    if (ideal := estimates.metric.ideal) is not None:
        # a is nearer the ideal than b if (a − b)(a + b − 2·ideal) < 0: both signs must be
        # significant.
        side = _contrast(estimates, pairs, a + b - 2 * ideal, rounding, (1.0, 1.0), looks)
        p_side = np.where(is_tested, side.p_values(), np.nan)
        p_value = np.maximum(p_value, p_side)
        p_side = adjusted(estimates, pairs, p_side, is_tested & side.varies, 1.0, settings, 1)[0]
        p_adjusted = np.maximum(p_adjusted, p_side)
        are_apart = (a - ideal) * (b - ideal) < 0
        fields = zip(side.spread, plain.spread, strict=True)
        of_distances = Spread._make(np.where(are_apart, *field) for field in fields)
    if estimates.metric.method == "wilson":
        # Models that agree on every one of these rows may still differ on as many as this.
        rows = effective_rows(0, 0, estimates.design)
        unseen = wilson(0, rows, -ndtri(looks.now(1 - settings.confidence_level) / 2))[1]
        is_open = (low <= 0) & (high >= 0)
        low = np.where(is_open, np.minimum(low, difference - unseen), low)
        high = np.where(is_open, np.maximum(high, difference + unseen), high)
    correction = _correction(estimates, settings) if (counts.sum(axis=0) > 1).any() else ""
    low, high = (np.where(is_tested, bound, np.nan) for bound in (low, high))
    figures = difference, low, high, p_value, p_adjusted
    return Tests(*figures, plain.spread, looks.now(of_one), correction, of_distances, tested.varies)


def _contrast(
    estimates: Estimates,
    pairs: Pairs,
    gap: Floats,
    rounding: Floats,
    factors: tuple[Any, Any],
    looks: ConfidenceSequence,
) -> Contrast:
    assert estimates.variation
    each = estimates.retraining.noise[0] if estimates.retraining else estimates.variation.terms[0]
    step = max(1, _CELLS_AT_ONCE // each.size)
    a, b = (x * np.ones(gap.shape) for x in factors)

    def piece(start: int) -> list[Any]:
        at = slice(start, start + step)
        spread = estimates.spread_of_sum(pairs.first[at], pairs.second[at], (a[at], b[at]))
        return [np.broadcast_to(field, gap[at].shape) for field in spread]

    pieces = in_parallel(piece, range(0, len(gap), step))
    spread = Spread._make(map(np.concatenate, zip(*pieces, strict=True)))
    is_bounded = np.isfinite(estimates.metric.bounds).all()
    spread = spread._replace(skew=(0 if is_bounded else SKEW_FACTOR) * spread.skew)
    bias = estimates.allowances.bias * np.ones(estimates.values.shape)
    bias = estimates.is_mean * (a * bias[pairs.first] + b * bias[pairs.second])
    below = np.maximum(bias, 0)
    above = np.maximum(-bias, 0)
    units = estimates.units_of_pair(*pairs)
    return Contrast(gap, spread, below, above, estimates.design, rounding, looks, units)


def _on_test_scale(estimates: Estimates, pairs: Pairs, plain: Contrast) -> tuple[Contrast, Any]:
    """The same differences on the scale where a test of few rows is best, such as Fisher's.

    They are put back into the metric's units, by the slope of the chord between the two values.
    """
    metric, values = estimates.metric, estimates.values
    a, b = values[pairs.first], values[pairs.second]
    is_root = metric.power == 0.5 and estimates.subsets[0].scope != "mean_of_groups"
    if estimates.design.size > TRANSFORMED_UNITS or not (metric.transformed or is_root):
        return plain, 1.0
    if is_root:  # The squares' differences are symmetric when two models are alike.
        share = np.where(a + b > 0, a / (a + b), 0.5)
        factors = 2 * share, 2 * share - 2
        return _contrast(estimates, pairs, plain.gap, plain.rounding, factors, plain.looks), values
    scale = Scale.of(estimates.metric, np.minimum(a, b), np.maximum(a, b))
    chord = (a - b) / (scale.forward(a) - scale.forward(b))
    chord = np.where(np.abs(a - b) > 1e6 * plain.rounding, chord, 1 / scale.slope(a))
    factors = chord * scale.slope(a), -chord * scale.slope(b)
    slopes = Scale.of(estimates.metric, values, values).slope(values)
    return _contrast(estimates, pairs, plain.gap, plain.rounding, factors, plain.looks), slopes


def _is_testable(estimates: Estimates, pairs: Pairs, contrast: Contrast) -> Bools:
    is_known = np.isfinite(contrast.gap) & np.isfinite(contrast.spread.error)
    is_single = estimates.is_single()
    is_known &= ~(is_single[pairs.first] | is_single[pairs.second])
    if isinstance(estimates.variation, Resamples):
        defined = np.isfinite(estimates.variation.terms)
        is_enough = (defined.mean(axis=-1) >= 0.5) & (defined.sum(axis=-1) >= 19)
        is_known &= is_enough[pairs.first] & is_enough[pairs.second]
    return np.asarray(is_known & estimates.design.shows_spread)


def matching_bounds(
    plain: Contrast,
    tested: Contrast,
    p_value: Floats,
    p_adjusted: Floats,
    of_one: Floats,
    settings: Settings,
) -> tuple[Floats, Floats]:
    """Intervals that hold for all pairs at once, and exclude 0 exactly where the test does.

    The test is a little stronger or weaker than such an interval. Where the two disagree, the end
    near 0 is the test's own.
    """
    significance = 1 - settings.confidence_level
    low, high = plain.bounds(of_one)
    is_significant = p_adjusted <= settings.significance
    level = np.where(is_significant, p_value * significance / p_adjusted * (1 + 1e-9), of_one)
    near_low, near_high = tested.bounds(np.fmax(level, of_one))
    low = np.where(is_significant & (plain.gap > 0) & (low <= 0), near_low, low)
    high = np.where(is_significant & (plain.gap < 0) & (high >= 0), near_high, high)
    low = np.where(~is_significant & (low > 0), np.minimum(near_low, 0), low)
    high = np.where(~is_significant & (high < 0), np.maximum(near_high, 0), high)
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
    """Step-down p-values; and for each subset, the significance of one pair's interval.

    Only the pairs that `counts` can be wrong by chance.
    """
    significance = 1 - settings.confidence_level
    p_adjusted = p_value.copy()
    of_one = np.full(p_value.shape[1], significance)
    slopes = slopes * np.ones(estimates.values.shape)
    shape = len(estimates.models), max(settings.n_resamples, 200)
    noise = settings.generator("largest pivot").standard_normal(shape)
    for subset in np.flatnonzero(counts.sum(axis=0) > 1).tolist():
        at = np.flatnonzero(counts[:, subset])
        at = at[np.argsort(p_value[at, subset], kind="stable")]
        if _correction(estimates, settings) == "Holm":
            found = holm(p_value[at, subset]), significance / len(at)
        else:
            root = root_of_covariance(estimates, subset) * slopes[:, subset, None]
            loadings = root[pairs.first[at]] + sign * root[pairs.second[at]]
            loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
            found = max_t(p_value[at, subset], np.abs(loadings @ noise), significance)
        p_adjusted[at, subset], of_one[subset] = found
    return p_adjusted, of_one


def _correction(estimates: Estimates, settings: Settings) -> str:
    return "Holm" if estimates.design.count <= _FEW_UNITS or settings.sequential else "max-T"


def root_of_covariance(estimates: Estimates, subset: int) -> Floats:
    """A matrix whose rows have the inner products of the models' errors."""
    assert estimates.variation
    deviations = np.nan_to_num(estimates.variation.terms[:, subset], posinf=0, neginf=0)
    if estimates.metric.method == "distance":
        return np.diag(np.linalg.norm(deviations, axis=1))
    covariance = (
        deviations
        @ deviations.T
        / (deviations.shape[1] if isinstance(estimates.variation, Resamples) else 1)
    )
    if estimates.retraining:
        effects = np.nan_to_num(estimates.retraining.effects[:, subset], posinf=0, neginf=0)
        covariance += effects @ effects.T
    sizes, directions = np.linalg.eigh(covariance)
    return np.asarray(directions * np.sqrt(sizes.clip(0)) @ directions.T)
