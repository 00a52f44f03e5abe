"""Findings about where the error lies: in a few rows, in one group, or in one range."""

import numpy as np

from calipers.analyses.findings.case import LARGE_FACTOR, LEAST_FACTOR, Case
from calipers.analyses.findings.misses import times
from calipers.errors import counted
from calipers.metrics import accuracy
from calipers.results.rows import Finding
from calipers.typing import Bools, Floats, Ints

_MOST_DOMINANT = 20
# An error stands apart if it is so many times the RMSE of the other rows.
_APART = 8.0
_LEAST_RATIO = 1.5
_FEWEST_IN_GROUP = 8
_RANGES = 5
_MOST_RANGED = 100_000


def few_rows_dominate(case: Case) -> tuple[Finding, Ints] | None:
    """The finding, and the other rows. Those in a long tail of the model's own distribution do not
    count.
    """
    rows = case.rows
    ids = case.data.roles.get("id")
    if not case.has_enough_rows or not case.prediction.offers("mean"):
        return None
    # One id in several runs is one measurement.
    item = ids.codes if ids is not None and "run" in case.data.roles else None
    squares = rows.squared_error if rows.weights is None else rows.squared_error * rows.weights
    item_squares = squares if item is None else np.bincount(item, squares)
    most = min(_MOST_DOMINANT, max(3, len(item_squares) // 100), len(item_squares) // 5)
    total = item_squares.sum()
    if not item_squares.max() * most > total / 2:
        return None
    worst = np.argpartition(-item_squares, most)[:most]
    worst = worst[np.argsort(-item_squares[worst], kind="stable")]
    each = np.ones(len(rows)) if rows.weights is None else rows.weights
    weights = each if item is None else np.bincount(item, each)
    others = (total - item_squares[worst].cumsum()) / (weights.sum() - weights[worst].cumsum())
    gap = _APART * (1 + 20 / len(item_squares))  # Few others understate their own RMSE.
    is_apart = (item_squares[worst] / weights[worst] > gap**2 * others) & (others > 0)
    worst = worst[: np.flatnonzero(is_apart).max(initial=-1) + 1]
    is_named = np.isin(np.arange(len(rows)) if item is None else item, worst)
    rmse = accuracy.rmse.value(rows)
    rest = case.evidence.among(kept := np.flatnonzero(~is_named)).average(rows.squared_error[kept])
    if (share := item_squares[worst].sum() / total) <= 0.5 or rest**0.5 > rmse / 1.25:
        return None
    advice = "Check for a slip in the data. If there is none, judge"
    has_bars = bool(case.prediction.usual_level)
    if has_bars and np.median(case.actual.ratio[is_named]) < LARGE_FACTOR:
        if case.prediction.offers("density") and case.has_long_tails:
            return None
        advice = "Its error bars are wide there, so it knows which rows are hard. Judge"
    elif has_bars and _outliers_fit_predicted_tails(case, is_named):
        return None
    firsts = worst.tolist() if item is None else [int(np.argmax(item == x)) for x in worst]
    named = ", ".join(
        f"{case.data.name_of(row)} (measured {rows.targets[row]:.3g}, predicted "
        f"{case.prediction.mean[row]:.3g})"
        for row in firsts[:3]
    )
    message = (
        f"{len(worst):,} of {counted(len(item_squares), 'row' if item is None else 'id')} "
        f"{'carries' if len(worst) == 1 else 'carry'} {min(share, 0.99):.0%} of the squared error"
        f"{', most of all' if firsts[3:] else ':'} {named}. The RMSE is {rmse:.3g}, and "
        f"{rest**0.5:.3g} on the others. {advice} by "
        "MAE too, which a few rows sway less."
    )
    values = {"count": len(worst), "share": share, "rmse": rmse, "rmse_of_others": rest**0.5}
    return case.finding("few_rows_dominate", message, firsts, **values), kept


def _outliers_fit_predicted_tails(case: Case, is_outlier: Bools) -> bool:
    """Whether the outliers lie no further out than the model's own tails let so many rows reach."""
    if not (case.has_long_tails and case.prediction.offers("distribution")):
        return False
    levels = case.prediction[is_outlier].central_level(case.rows.targets[is_outlier])
    return bool(1 - levels.max() > case.evidence.significance / len(is_outlier))


def group_worse(case: Case) -> Finding | None:
    """One group's mean absolute error is well above that of the other rows."""
    if len(case.groups) < 2 or "group_undercovered" in case.codes:
        return None
    roots = np.sqrt(np.abs(case.rows.error - case.offset))  # They are far less skewed than errors.
    usual = roots.mean()
    most = len(roots) - _FEWEST_IN_GROUP
    excess = {
        name: (roots[at].sum() - usual * len(at)) / len(at) ** 0.5
        for name, at in case.groups.items()
        if _FEWEST_IN_GROUP <= len(at) <= most
    }
    if not excess:
        return None
    worst = max(excess, key=excess.__getitem__)
    parts = case.groups[worst], np.delete(np.arange(len(roots)), case.groups[worst])
    sides = [(case.evidence.among(at).stricter(1 / len(case.groups)), at) for at in parts]
    mae, of_others = (side.average(case.rows.absolute_error[at]) for side, at in sides)
    if not (mae > _LEAST_RATIO * of_others > 0 and all(x.design.shows_spread for x, _ in sides)):
        return None
    inside, outside = (side.mean(roots[at]) for side, at in sides)
    if not inside.value - outside.value > np.hypot(inside.margin(), outside.margin()):
        return None
    message = (
        f'in {case.group_title} "{worst}" its MAE is {mae:.3g}, which is {times(mae / of_others)} '
        f"times the {of_others:.3g} of the other rows. Trust the model less there, or train it on "
        "more such rows."
    )
    return case.finding("group_worse", message, mae=mae, mae_of_others=of_others)


def coverage_uneven(case: Case) -> Finding | None:
    """Coverage holds on the whole, but not in some fifth of the predictions or of the widths."""
    misses = case.misses
    if not case.has_enough_rows or "uncertainty_uninformative" in case.codes:
        return None
    if misses.too_narrow(LEAST_FACTOR):
        return None
    rows = np.flatnonzero(misses.kept)[:: 1 + len(misses) // _MOST_RANGED]
    lower, upper = (end[rows] for end in case.rows.interval(misses.level))
    centre = case.prediction.mean[rows] if case.prediction.offers("mean") else (lower + upper) / 2
    found = []
    for what, values in (("prediction", centre), ("error bar's width", upper - lower)):
        if (is_in := _worst_range(values, misses.ratio[rows] > 1)) is not None:
            in_range = misses.among(rows[is_in])
            if in_range.too_narrow(LARGE_FACTOR, 2 * _RANGES):
                found.append((in_range.share, what, values[is_in], in_range))
    if not found:
        return None
    _, what, values, in_range = min(found, key=lambda entry: entry[0])
    case.misses = misses.without(in_range.kept)
    # Errors of several sizes look like heavy tails, and bars that fit one size look wrong.
    case.bars_are_explained = True
    remedy = "Widen the error bars in that range only. One factor for all rows will not do."
    if what != "prediction" and case.prediction.offers("std"):
        remedy = f"To even them out: {case.recalibration('affine')}"
    message = (
        f"where the {what} is from {values.min():.3g} to {values.max():.3g}, "
        f"{'and without the bias, ' if case.offset else ''}{in_range.statement} Elsewhere they "
        f"hold {case.misses.share:.0%}. {remedy}"
    )
    numbers = {
        "level": in_range.level,
        "coverage": in_range.share,
        "low": values.min(),
        "high": values.max(),
    }
    return case.finding("coverage_uneven", message, (), **numbers)


def _worst_range(values: Floats, is_missed: Bools) -> Ints | None:
    """The rows of the fifth that misses most. Ties stay together."""
    if not (np.isfinite(values).all() and np.ptp(values) > 1e-6 * np.abs(values).max()):
        return None
    ranges = np.quantile(values, np.arange(1, _RANGES) / _RANGES).searchsorted(values)
    worst = (np.bincount(ranges, is_missed) / np.bincount(ranges).clip(1)).argmax()
    return np.flatnonzero(ranges == worst) if (ranges == worst).mean() <= 0.5 else None
