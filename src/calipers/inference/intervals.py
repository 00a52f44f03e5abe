"""Confidence intervals. docs/statistics.md says why each method was chosen."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from calipers.data.notes import Note
from calipers.inference.chance import spread_of
from calipers.inference.design import Design
from calipers.inference.estimates import Estimates, negligible
from calipers.inference.scales import Scale
from calipers.inference.settings import Settings
from calipers.inference.spread import Spread, upper_quantile
from calipers.inference.terms import Influences, Resamples

# A metric of a cut allows for so many extreme picks, as one more source of chance. Ours: set by
# the study's section "small".
UNSEEN_PICKS = 1.2
# The allowance for rare rows, as a share of the loss for each unit of heaviness; the heaviness that
# normal errors show by chance; and the most that counts. Ours: set by the section "tails".
TAIL_ALLOWANCE = 2.6
CHANCE_HEAVINESS = 0.2
MOST_HEAVINESS = 0.45


class Intervals:
    """An interval for each estimate. Where there is none, the arrays hold NaN."""

    @np.errstate(all="ignore")
    def __init__(self, estimates: Estimates, settings: Settings) -> None:
        self.estimates = estimates
        self.values = estimates.values
        # The level of this look is the stricter one, if there are to be many.
        self.asked = self.level = settings.confidence_level
        if settings.sequential:
            self.level = 1 - settings.looks(estimates.design.count).now(1 - self.asked)
        self.low, self.high, self.error = np.full((3, *self.values.shape), np.nan)
        self.method = np.full(self.values.shape, None, dtype=object)
        self.notes = defaultdict(list, {at: list(notes) for at, notes in estimates.notes.items()})
        self.has_value = np.isfinite(self.values)
        self.spread: Spread | None = None
        if settings.n_resamples and estimates.metric.no_interval:
            self._note(self.has_value, Note("no_interval", reason=estimates.metric.no_interval))
        if estimates.variation is None:
            return
        design, metric = estimates.design, estimates.metric
        self._withhold(~design.shows_spread, Note("one_unit", noun=design.noun))
        self.has_value &= ~estimates.noted("one_unit")
        self.spread = spread = estimates.spread()
        self.error = spread.error.copy()
        if metric.method == "wilson":
            self._of_shares(spread)
        elif isinstance(estimates.variation, Resamples):
            self._of_resamples(spread, estimates.variation)
        else:
            self._of_influences(spread)
        self._allow_for_bias(spread)
        n_cosines = np.broadcast_to(spread.n_cosines, self.values.shape)
        for at in map(tuple, np.argwhere(n_cosines > 0).tolist()):
            self.method[at] += f", {n_cosines[at]:.0f} cosines"
        self._note_few_units(design, spread)
        if settings.sequential:
            self.method += ", sequential"
        self.low, self.high = self.low.clip(*metric.bounds), self.high.clip(*metric.bounds)
        for column in (self.low, self.high, self.error):
            column[~self.has_value] = np.nan
        self.method[~self.has_value] = None

    def _note(self, where: Any, note: Note | Callable[[tuple[int, int]], Note]) -> None:
        for model, subset in np.argwhere(where & self.has_value).tolist():
            self.notes[model, subset].append(note((model, subset)) if callable(note) else note)

    def _withhold(self, where: Any, note: Note) -> None:
        self._note(where, note)
        self.has_value = self.has_value & ~where

    def _of_influences(self, spread: Spread) -> None:
        """Student's t on the metric's scale, with Johnson's term for skew; or the bootstrap-t."""
        estimates, values = self.estimates, self.values
        scale = Scale.of(estimates.metric, values, values)
        down, up = spread.half_widths(self.level)
        self.low = scale.moved(values, -down)
        self.high = scale.moved(values, up)
        self.method[:] = "t"
        if (
            isinstance(variation := estimates.variation, Influences)
            and variation.studentised is not None
        ):
            low, high = np.moveaxis(variation.studentised, -1, 0)
            is_drawn = np.isfinite(low) & np.isfinite(high)
            self.low[is_drawn], self.high[is_drawn] = low[is_drawn], high[is_drawn]
            self.method[is_drawn] = "studentised"
        allowance = np.zeros(values.shape)
        if estimates.metric.power and estimates.design.exchangeable and not estimates.is_mean:
            allowance = unseen_tail(values, spread, estimates.metric.power)
        self.high += allowance
        self.method[scale.is_used] += f", {scale.name}"
        self.method[allowance > 0] += ", raised for heavy tails"
        is_flat = spread.error <= negligible(values)
        if estimates.metric.method == "t" and estimates.metric.transformed:
            self._withhold(is_flat, Note("perfect_order"))
        self.low[is_flat], self.high[is_flat] = values[is_flat], values[is_flat]
        self._note(is_flat, Note("no_width", noun=estimates.design.noun))
        if estimates.metric.method == "studentised" and estimates.design.exchangeable:
            self._note(
                rests_on_few(estimates, spread), Note("rare_rows", noun=estimates.design.noun)
            )

    def _of_resamples(self, spread: Spread, resamples: Resamples) -> None:
        """The symmetric bootstrap interval: the value ± a quantile of abs(resample − value).

        It is widened by t/z and by n/(n − 1), as the plain bootstrap is too narrow on few units.
        """
        estimates = self.estimates
        values = self.values
        level = self.level
        deviations = np.abs(resamples.terms)
        total = deviations.shape[-1]
        undefined = np.count_nonzero(np.isnan(deviations), axis=-1)
        self._note(
            undefined > 0,
            lambda at: Note("undefined_resamples", count=int(undefined[at]), total=total),
        )
        too_few = (undefined > total / 2) | np.isinf(
            upper_quantile(deviations, (1 + self.asked) / 2)
        )
        self._withhold(too_few, Note("too_few_resamples"))
        of_rows = spread_of(estimates.design, deviations)
        rounding = negligible(values)
        half_width = upper_quantile(deviations, self.asked)
        half_width = np.where(
            half_width > rounding, half_width, np.fmax.reduce(deviations, axis=-1)
        )
        half_width *= of_rows.t_critical(level) * of_rows.inflation / ndtri((1 + self.asked) / 2)
        of_runs = spread.half_widths(level)[0] ** 2 - of_rows.half_widths(level)[0] ** 2
        half_width = np.sqrt(
            half_width**2 + of_runs.clip(0) + (UNSEEN_PICKS * estimates.allowances.unseen) ** 2
        )
        self.low = values - half_width
        self.high = values + half_width
        if estimates.metric.method == "distance":
            self.method[:] = "distance bound"
            self.error[:] = np.nan
            return
        self.method[:] = "bootstrap"
        is_flat = half_width <= rounding
        self._note(self.high - self.low <= rounding, Note("no_width", noun=estimates.design.noun))
        is_tied = np.mean(deviations <= rounding[..., None], axis=-1) > 0.5
        self._note(is_tied & ~is_flat, Note("tied_resamples"))

    def _of_shares(self, spread: Spread) -> None:
        """Wilson's (1927) interval, on the effective number of rows (Korn and Graubard, 1998)."""
        estimates = self.estimates
        values = self.values
        design = self.estimates.design
        critical = ndtri((1 + self.level) / 2)
        counted = estimates.allowances.counted
        if design.independent and not estimates.is_mean:
            rows = estimates.rows * counted
            self.error = np.sqrt(values * (1 - values) / rows)
            self.method[:] = "wilson"
        else:
            rows = effective_rows(values, spread.error, design, counted)
            self.method[:] = "wilson, effective n"
            if design.noun != "row" or estimates.retraining:
                critical = spread.t_critical(self.level) * spread.inflation
        self.low, self.high = wilson(values, rows, critical)

    def _allow_for_bias(self, spread: Spread) -> None:
        """The interval of a mean of small slices also holds what their bias points to."""
        estimates = self.estimates
        if estimates.is_mean:
            self.low -= np.maximum(estimates.allowances.bias, 0)
            self.high -= np.minimum(estimates.allowances.bias, 0)
            self._note(is_biased(estimates, spread), Note("small_slices"))

    def _note_few_units(self, design: Design, spread: Spread) -> None:
        if design.exchangeable and design.size < design.enough:
            self._note(True, Note("few_units", noun=design.noun))
        self._note(design.is_lumpy, Note("uneven_units", noun=design.noun))


def unseen_tail(values: Any, spread: Spread, power: float) -> Any:
    """How much a loss may be raised by rare rows that the sample lacks.

    A sample whose losses vary more than squared normal errors do has probably missed worse ones.
    The heaviness is the log of their coefficient of variation over √2, which is that of squared
    normal errors. The allowance is largest on 100 units. This is a heuristic of ours, fitted to ten
    protein assays; docs/study.md tests it on other data too.
    """
    units = spread.degrees_of_freedom + 1
    variation = spread.error * np.sqrt(units) / (power * values)
    heaviness = np.nan_to_num(np.log(variation / 2**0.5) - CHANCE_HEAVINESS).clip(0, MOST_HEAVINESS)
    fading = np.minimum(np.sqrt(units / 100), 100 / units)
    return TAIL_ALLOWANCE * heaviness * fading * power * values


def rests_on_few(estimates: Estimates, spread: Spread) -> Any:
    """The threshold comes from simulation: the squares of normal errors seldom pass it."""
    assert estimates.variation
    shares = (estimates.variation.terms / spread.error[..., None]) ** 2
    return np.einsum("...u,...u->...", shares, shares) > (2 / estimates.design.sizes) ** 0.25


def is_biased(estimates: Estimates, spread: Spread) -> Any:
    return np.abs(estimates.allowances.bias) > spread.standard_error + negligible(estimates.values)


def wilson(share: Any, rows: Any, critical: Any) -> tuple[Any, Any]:
    """The shares p for which abs(share − p) ≤ critical · √(p(1 − p)/rows)."""
    pull = critical**2 / rows
    half_width = critical * np.sqrt(share * (1 - share) / rows + pull / rows / 4)
    low, high = ((share + pull / 2 + side * half_width) / (1 + pull) for side in (-1, 1))
    return np.where(share == 0, 0.0, low), np.where(share == 1, 1.0, high)


def effective_rows(share: Any, error: Any, design: Design, counted: Any = 1.0) -> Any:
    """How many independent rows would leave a share as uncertain as it is.

    Where the heavy rows happen to agree, the error is small by luck. So their weights cap it.
    """
    balance = design.balance
    rows = np.minimum(share * (1 - share) / np.maximum(error, 1e-12) ** 2, balance.effective_rows)
    return np.where(error > 1e-12, rows, np.maximum(1.0, counted * balance.effective_units))
