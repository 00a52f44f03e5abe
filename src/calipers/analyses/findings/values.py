"""Findings about the predicted values."""

import math

from calipers.analyses.findings.case import Case
from calipers.data.predictions import Point, Quantiles, unchecked
from calipers.metrics import accuracy
from calipers.metrics.rows import Rows
from calipers.results.rows import Finding


def no_better_than_mean(case: Case) -> Finding | None:
    """R² is at most 0.01 and surely below 0.1, and not merely because of an offset."""
    rows, evidence = case.rows, case.evidence
    r2 = accuracy.r2.value(rows)
    if not case.has_enough_rows or not r2 <= 0.01:
        return None
    squares = (rows.targets - evidence.average(rows.targets)) ** 2
    gain = evidence.mean(0.9 * squares - rows.squared_error)
    # Skewed targets blur that test. But R² is never above twice the ratio of the two spreads.
    is_flat = rows.prediction.mean.std() < 0.01 * rows.targets.std()
    shifted = unchecked(Point, mean=rows.prediction.mean - case.offset)
    if not (is_flat or gain.value + gain.margin() <= 0):
        return None
    if accuracy.r2.value(Rows(rows.observations, shifted, rows.weights)) > 0.1:
        return None
    case.values_are_explained = True
    rmse, of_mean = accuracy.rmse.value(rows), math.sqrt(evidence.average(squares))
    message = (
        f"its RMSE is {rmse:.3g}, and always predicting the targets' mean gives {of_mean:.3g} "
        f"(R² = {r2:.2g}). Check the units and the matching of rows."
    )
    return case.finding("no_better_than_mean", message, rmse=rmse, rmse_of_mean=of_mean, r2=r2)


def biased(case: Case) -> Finding | None:
    if not (offset := case.offset):
        return None
    rows, side = case.rows, "high" if offset > 0 else "low"
    values = {"bias": offset, "rmse": accuracy.rmse.value(rows)}
    if isinstance(case.prediction, Quantiles):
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
    message += " Look for a shift between the training data and these rows, or correct for it."
    return case.finding("biased", message, (), **values)
