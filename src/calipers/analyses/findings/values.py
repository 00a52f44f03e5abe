"""Findings about the predicted values."""

import math

import numpy as np

from calipers.analyses.findings.case import Case
from calipers.data.predictions import Point, Quantiles, unchecked
from calipers.metrics import accuracy, uncertainty
from calipers.metrics.rows import Rows
from calipers.results.cells import percent
from calipers.results.rows import Finding

_USELESS_R2 = 0.01
_POOR_R2 = 0.1
# A change of the bias that matters, as a share of the RMSE.
_LEAST_DRIFT = 0.4


def _r2_without_bias(case: Case) -> float:
    shifted = unchecked(Point, mean=case.prediction.mean - case.offset)
    return accuracy.r2.value(Rows(case.rows.observations, shifted, case.rows.weights))


def sign_flipped(case: Case) -> Finding | None:
    """An optimiser that maximises stores the negatives of what is to be minimised."""
    rows = case.rows
    if not case.has_enough_rows or not accuracy.r2.value(rows) <= _USELESS_R2:
        return None
    negated = Rows(rows.observations, unchecked(Point, mean=-case.prediction.mean), rows.weights)
    rmse, if_negated = accuracy.rmse.value(rows), accuracy.rmse.value(negated)
    order = case.rank_correlation(lambda rows: rows.by_mean_and_target)
    if not (order.value + order.margin() < 0 and accuracy.r2.value(negated) > _POOR_R2):
        return None
    case.values_are_explained = case.bars_are_explained = True
    message = (
        f"the predictions look like the negatives of the targets. Their RMSE is {rmse:.3g}, and "
        f"would be {if_negated:.3g} with the other sign. Optimisers often store them so: negate "
        "them."
    )
    return case.finding("sign_flipped", message, rmse=rmse, rmse_if_negated=if_negated)


def drift(case: Case) -> Finding | None:
    """The bias changes along the time steps: a test of the errors' slope, under the design."""
    design = case.evidence.design
    if not design.timeline or design.counted_noun == "row" or design.unit is None:
        return None
    evidence = case.evidence
    errors = case.rows.error
    steps = design.timeline.step[design.unit]
    if not case.has_enough_rows or not steps.any():
        return None
    time = steps / steps.max()
    centred = time - evidence.average(time)
    mean = evidence.average(errors)
    slope = evidence.average(centred * errors) / evidence.average(centred**2)
    residuals = errors - mean - slope * centred
    chance = evidence.mean(centred * residuals).margin() / evidence.average(centred**2)
    if not abs(slope) > max(chance, _LEAST_DRIFT * math.sqrt(evidence.average(errors**2))):
        return None
    first, last = mean + slope * centred.min(), mean + slope * centred.max()
    message = (
        f"its bias (predicted − measured) drifts from {first:.2g} at {design.timeline.names[0]} "
        f"to {last:.2g} at {design.timeline.names[-1]}. Expect later errors to be unlike these, "
        "and train the model again on recent data."
    )
    return case.finding("drift", message, first_bias=first, last_bias=last)


def other_scale(case: Case) -> Finding | None:
    """The values are of no use as they are, but their order is."""
    if not case.has_enough_rows or case.prediction.usual_level:  # Error bars claim the units.
        return None
    if not (r2 := accuracy.r2.value(case.rows)) <= _USELESS_R2:
        return None
    # Noisy predictions on the right scale can also have no R². They have the right mean and spread.
    spreads = case.prediction.mean.std() / case.rows.targets.std()
    is_shifted = abs(case.offset) > case.rows.targets.std() / 3
    if 1 / 3 < spreads < 3 and not (is_shifted and case.only_order_counts):
        return None
    order = case.rank_correlation(lambda rows: rows.by_mean_and_target)
    if not order.low() > 0:
        return None
    case.values_are_explained = True
    how = "well" if order.value >= 0.5 else "in part"
    message = f"its scores rank the rows {how} (Spearman {order.value:.2f}), on another scale."
    if not case.only_order_counts:
        message += " Only metrics of order apply, such as spearman and recall_at_k."
    return case.finding("other_scale", message, spearman=order.value, r2=r2)


def no_better_than_mean(case: Case) -> Finding | None:
    """R² is at most 0.01 and significantly below 0.1, and not merely because of an offset."""
    rows, evidence = case.rows, case.evidence
    r2 = accuracy.r2.value(rows)
    if not case.has_enough_rows or not r2 <= _USELESS_R2:
        return None
    if (
        case.prediction.offers("quantiles")
        and case.has_long_tails
        and not _worse_than_constant(case)
    ):
        return None
    squares = (rows.targets - evidence.average(rows.targets)) ** 2
    gain = evidence.mean((1 - _POOR_R2) * squares - rows.squared_error)
    # Skewed targets blur that test. But R² is never above twice the ratio of the two spreads.
    is_flat = rows.prediction.mean.std() < 0.01 * rows.targets.std()
    if not (is_flat or gain.value + gain.margin() <= 0) or _r2_without_bias(case) > _POOR_R2:
        return None
    rmse = accuracy.rmse.value(rows)
    of_mean = math.sqrt(evidence.average(squares))
    if 2 * case.offset**2 > rmse**2 or case.bias_explains_misses:
        return None
    case.values_are_explained = True
    message = (
        f"its RMSE is {rmse:.3g}, and always predicting the targets' mean gives {of_mean:.3g} "
        f"(R² = {r2:.2g}). "
    )
    if rows.prediction.mean.std() < 0.1 * of_mean and not case.offset:
        message += "It predicts nearly the same for every row."
    elif case.rank_correlation(lambda rows: rows.by_mean_and_target).low() > 0:
        message += (
            f"It ranks the rows better than chance, but its values are far off.{_units(case)}"
        )
    else:
        message += ("Nor does it rank these rows significantly better than chance.") + _units(case)
    return case.finding("no_better_than_mean", message, rmse=rmse, rmse_of_mean=of_mean, r2=r2)


def _units(case: Case) -> str:
    """A hint about units, if the predictions are of quite another size than the targets."""
    ours, theirs = (math.sqrt(np.mean(x**2)) for x in (case.prediction.mean, case.rows.targets))
    return "" if theirs / 3 < ours < 3 * theirs else " Check the units."


def _worse_than_constant(case: Case) -> bool:
    """Under skew or long tails a right model can have no R², so its quantiles are judged."""
    rows = case.rows
    levels = uncertainty.levels_of(case.rows, None)
    constant = [case.evidence.quantile(rows.targets, level) for level in levels]
    plain = Rows(rows.observations, Quantiles(np.tile(constant, (len(rows), 1)), levels))
    losses = [uncertainty.wis.function(sample) for sample in (rows, plain)]
    return case.evidence.mean(losses[0] - losses[1]).low() > 0


def biased(case: Case) -> Finding | None:
    if not (offset := case.offset):
        return None
    rows = case.rows
    side = "high" if offset > 0 else "low"
    values = {"bias": offset, "rmse": accuracy.rmse.value(rows)}
    if case.predicts_median:
        share = case.evidence.average(rows.error * offset > 0)
        message = (
            f"the predicted medians are too {side} by about {abs(offset):.3g}; they are so in "
            f"{share:.0%} of the rows, where half would be right."
        )
    else:
        message = (
            f"the predictions are too {side} by {abs(offset):.3g} on average, against an RMSE of "
            f"{values['rmse']:.3g}; chance would explain up to "
            f"{case.evidence.mean(rows.error).margin():.2g}."
        )
    if case.bias_explains_misses:
        message += (
            f" That is why its {percent(case.actual.level)} error bars fail: they hold "
            f"{case.actual.share:.0%} of the targets, and would hold {case.misses.share:.0%} "
            "without the bias."
        )
        values |= {"coverage": case.actual.share, "coverage_without_bias": case.misses.share}
    if case.has_enough_rows and not case.predicts_median and _r2_without_bias(case) <= _USELESS_R2:
        case.values_are_explained = True
        message += f" Even without it, the targets' mean would do as well here.{_units(case)}"
    else:
        change = f"{'subtract' if offset > 0 else 'add'} {abs(offset):.3g}"
        message += f" Look for a shift between the training data and these rows, or {change}."
    return case.finding("biased", message, (), **values)
