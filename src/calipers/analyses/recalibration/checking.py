"""What a fix does to rows that it has not seen, and how much of that is the luck of its fit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from calipers import metrics
from calipers.analyses.assessment import assess
from calipers.analyses.findings.case import LARGE_FACTOR
from calipers.analyses.judging import Judge, Rules
from calipers.analyses.recalibration.basis import interval_at, radii, transform_of
from calipers.analyses.recalibration.fix import Recalibration
from calipers.analyses.score import scores_of
from calipers.data.dataset import Dataset
from calipers.data.notes import Note
from calipers.data.predictions import Prediction, z_of
from calipers.data.predictions.base import with_columns
from calipers.errors import InputError
from calipers.inference import conformal
from calipers.inference.design import Design
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.metrics.record import Metric
from calipers.results.cells import percent
from calipers.results.rows import Difference, Score
from calipers.results.score_tables import leading_scope
from calipers.results.scores import Scores
from calipers.typing import Floats, Ints

_FOLDS = 10
Fit = Callable[[Dataset], Recalibration]


def rows_of_groups(data: Dataset) -> dict[str | None, Ints]:
    if "by" not in data.roles:
        return {None: np.arange(len(data))}
    return dict(data.roles["by"].rows_by_name().items())


def checked(
    data: Dataset, design: Design, fix: Recalibration, fit: Fit, settings: Settings
) -> tuple[Scores | None, list[Note]]:
    """The scores "before" and "after", and what a user of the fix should know of them."""
    (before,) = data.models.values()
    try:
        folds = _folds(data, design, settings.generator("folds"))
        applied = fix.apply(before, by=data.roles.get("by"))
        after = _cross_fitted(data, folds, applied, fit)
    except InputError:
        return None, [Note("unchecked")]
    arguments = dict(zip(["after"], data.origin.arguments.values(), strict=False))
    origin = replace(data.origin, arguments=arguments)
    both = replace(data, models={"before": before, "after": after})
    # Faults are those of the fix itself. The folds' fixes differ, which would look like one.
    repaired = replace(data, models={"after": applied}, origin=origin)
    at_level: list[Metric] = [metrics.coverage, metrics.interval_width, metrics.interval_score]
    coverage, width, *wanted = (metric.bind(level=fix.level) for metric in at_level)
    plan = [
        (metric, [name for name, model in both.models.items() if metric.applies_to(model)])
        for metric in (coverage, width, *wanted, metrics.nll, metrics.crps, metrics.ece)
        if metric.applies_to(after)
    ]
    compared = {m.key: m.direction(True) for m, models in plan if models[1:] and m is not width}
    judge = Judge(list(both.models), compared, Rules(), settings)
    layout = Layout.of(both, settings)
    assessment = assess(layout, plan, judge)
    scores = scores_of(both, layout, plan, replace(assessment, differences=[]), settings, repaired)
    scope = leading_scope(scores.rows)
    notes = list(_below_zero(data, after, fix))
    notes += _verdict(fix, [x for x in assessment.differences if x.scope == scope], scores, scope)
    fit_error = _FitError(data, design, fix, settings)
    if fix.method == "conformal" and settings.n_resamples:
        low, high = fit_error.coverage(None)
        notes += [Note("conformal_range", low=low, high=min(high, 0.999))] if low < 0.999 else []
    rows = tuple(fit_error.allowed_for(row, coverage.key, width.key) for row in scores)
    return replace(scores, rows=rows), notes


def _verdict(
    fix: Recalibration, differences: list[Difference], scores: Scores, scope: str
) -> list[Note]:
    """Whether the fix is needless, or does harm. A fix that is fitted in folds always costs a
    calibrated model a little, which is no fault of the fix.
    """
    rows = {(x.model, x.metric.rpartition("_")[0]): x for x in scores if x.scope == scope}
    held = rows.get(("before", "coverage"))
    widths = [rows.get((x, "interval_width")) for x in ("before", "after")]
    sizes = [width.value for width in widths if width]
    is_slight = len(sizes) == 2 and max(sizes) < LARGE_FACTOR * min(sizes)
    helps = any(row.verdict == "b_better" for row in differences)
    if held and is_slight and not helps and _holds(held, fix.level):
        return [Note("needs_no_fix", level=percent(fix.level), share=held.value)]
    if not (worse := [row.metric for row in differences if row.verdict == "a_better"]):
        return []
    advice = [] if fix.method == "conformal" else [Note("try_conformal")]
    return [Note("made_worse", metrics=" and ".join(worse)), *advice]


def _holds(coverage: Score, level: float) -> bool:
    """Whether the level is within about three standard errors, of which the interval has two."""
    if coverage.low is None or coverage.high is None:
        return False
    down, up = coverage.value - coverage.low, coverage.high - coverage.value
    return coverage.low - down / 2 <= level <= coverage.high + up / 2


def _below_zero(data: Dataset, after: Prediction, fix: Recalibration) -> Iterator[Note]:
    lower = after.interval(fix.level)[0]
    share = float(np.mean((lower < 0) & np.isfinite(lower)))
    is_positive = data.targets.min() >= 0 and not transform_of(fix.basis)
    if fix.method == "conformal" and is_positive and share > 0.1:
        yield Note("below_zero", share=share)


class _FitError:
    """A fix is one draw of the fixes that such rows could have given. Cross-fitting hides that."""

    def __init__(
        self, data: Dataset, design: Design, fix: Recalibration, settings: Settings
    ) -> None:
        self.fix = fix
        self.settings = settings
        self.groups = rows_of_groups(data)
        (self.prediction,) = data.models.values()
        self.sizes = radii(self.prediction, data.targets, fix.basis)
        # Rows that vary together count as one.
        unit = np.arange(len(data)) if design.unit is None else design.unit
        self.units = {name: len(np.unique(unit[at])) for name, at in self.groups.items()}

    def _shares(self, group: str | None) -> dict[str | None, float]:
        if group is not None:
            return {group: 1.0}
        return {name: len(at) / len(self.sizes) for name, at in self.groups.items()}

    def coverage(self, group: str | None) -> list[float]:
        """The range of the true coverage of this very fix."""
        rng = self.settings.generator("coverage of a fix")
        draws = np.zeros(4000)
        for name, share in self._shares(group).items():
            sizes = self.sizes[self.groups[name]]
            draws += share * conformal.coverages(
                rng, sizes, self.units[name], self.fix.level, len(draws)
            )
        tail = (1 - self.settings.confidence_level) / 2
        return list(np.quantile(draws, [tail, 1 - tail]).tolist())

    def width(self, group: str | None) -> float:
        """The standard error that the fit gives to the logarithm of the width."""
        shares = self._shares(group)
        return math.hypot(*(x * self._relative_error(name) for name, x in shares.items()))

    def _relative_error(self, group: str | None) -> float:
        sizes: Floats = self.sizes[self.groups[group]]
        if self.fix.method != "conformal":  # That of a root mean square, by the delta method.
            squares = sizes[np.isfinite(sizes)] ** 2
            return float(squares.std() / (2 * squares.mean() * self.units[group] ** 0.5))
        radius = self.fix.parameters[group]["radius"]
        error = conformal.radius_error(sizes, self.units[group], self.fix.level)
        of_group = self.prediction[self.groups[group]]
        ends = (interval_at(of_group, x, self.fix.basis) for x in (radius, radius + error))
        width, wider = (np.mean(upper - lower) for lower, upper in ends)
        return float(wider / width - 1)

    @np.errstate(all="ignore")
    def allowed_for(self, row: Score, coverage: str, width: str) -> Score:
        if row.model != "after" or row.low is None or row.high is None:
            return row
        if row.metric == coverage and self.fix.method == "conformal":
            low, high = self.coverage(row.group)
            return replace(row, low=min(low, row.value), high=max(high, row.value))
        if row.metric == width and 0 < row.low <= row.high < math.inf:
            error = np.nan_to_num(self.width(row.group), posinf=0)
            half_width = z_of(self.settings.confidence_level) * error
            down, up = np.exp(
                np.hypot(np.log([row.value / row.low, row.high / row.value]), half_width)
            )
            error = math.hypot(row.standard_error or 0, error * row.value)
            # A note that every row gives the same would no longer fit the interval.
            row = replace(row, note=None) if row.low == row.high and half_width else row
            return replace(row, low=row.value / down, high=row.value * up, standard_error=error)
        return row


def _folds(data: Dataset, design: Design, rng: np.random.Generator) -> Ints:
    """Each row's fold. Rows that vary together stay together, and groups span the folds."""
    unit = np.arange(len(data)) if design.unit is None else design.unit
    if not design.exchangeable:
        of_unit, ways = design.resampling(rng)
        unit = np.unravel_index(of_unit[unit], ways)[0]
    group = np.zeros(unit.max() + 1)
    group[unit] = data.roles["by"].codes if "by" in data.roles else 0
    if len(group) < 2:
        raise InputError("one row or cluster cannot be split.")
    return np.argsort(group + rng.random(len(group))).argsort()[unit] % _FOLDS


def _cross_fitted(data: Dataset, folds: Ints, repaired: Prediction, fit: Fit) -> Prediction:
    """Each row repaired by a fix that was fitted without its fold, in the form of `repaired`."""
    (before,) = data.models.values()
    groups = data.roles.get("by")
    columns = {name: np.empty_like(values) for name, values in repaired.columns.items()}
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold)
        without = fit(data.take(np.flatnonzero(folds != fold)))
        of_fold = without.apply(before[held_out], by=groups and groups[held_out])
        for name, values in of_fold.columns.items():
            columns[name][held_out] = values
    return with_columns(repaired, columns)
