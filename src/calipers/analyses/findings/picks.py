"""Findings about the rows that a model ranks best, which are those that a user would test."""

import numpy as np

from calipers.analyses.findings.case import Case
from calipers.metrics.selection import BATCH
from calipers.results.rows import Finding
from calipers.typing import Ints

_FEWEST_PICKS = 10
_FEWEST_RANKED = 30
# An excess that matters, in standard deviations of the picks' errors.
_LEAST_EXCESS = 0.4
# Each of the two tests gets this part of a finding's significance.
_SHARE = 0.25


def top_overpredicted(case: Case) -> Finding | None:
    """Choosing by the prediction leaves a sound model's errors centred, and its slope at 1."""
    if case.data.observations.vector is not None:  # One does not pick among cells.
        return None
    tenth = len(case.rows) // 10
    if tenth < _FEWEST_PICKS or case.has_guessed_targets or not np.ptp(case.rows.targets):
        return None
    merit = case.rows.merit(case.prediction.mean)
    (runs,) = case.data.count_runs().values()

    def best(count: int) -> Ints:
        return np.flatnonzero(merit >= np.partition(merit, -count)[-count])

    top = best(min(tenth, BATCH * runs))
    if len(top) > 2 * tenth:  # They are mostly ties.
        return None
    finding = _too_good(case, top) or _unranked(case, best(min(tenth, 10 * BATCH * runs)))
    if finding and case.prediction.usual_level:
        case.misses = case.misses.without(np.isin(np.arange(len(merit)), top))
    return finding


def _too_good(case: Case, top: Ints) -> Finding | None:
    rows = case.rows
    evidence = case.evidence.among(top).stricter(_SHARE)
    excess = rows.merit(rows.error[top] - case.offset)
    if not evidence.design.shows_spread:
        return None
    tested = np.sign(excess) if case.predicts_median else excess
    lean = evidence.mean(tested)
    scatter = evidence.average((tested - lean.value) ** 2) ** 0.5
    rounding = 1e-9 * float(np.abs(rows.targets[top]).max())
    if not (lean.low() > 0 and lean.value > _LEAST_EXCESS * scatter and excess.mean() > rounding):
        return None
    if not case.shape_agrees(evidence, top, 1 if rows.maximize else -1):
        return None
    promised, measured = (evidence.average(x[top]) for x in (case.prediction.mean, rows.targets))
    over = int(np.count_nonzero(rows.merit(rows.error[top]) > 0))
    if rows.merit(np.array(promised - measured)) <= 0:  # A bias the other way outweighs it.
        return None
    message = (
        f"its best {len(top):,} rows are predicted at {promised:.3g} on average, and measure "
        f"{measured:.3g}; {'all' if over == len(top) else f'{over:,}'} of them are predicted too "
        f"{'high' if rows.maximize else 'low'}. Do not expect picks to measure what the model "
        "predicts. `calipers select` forecasts that from measured rows."
    )
    values = {"picks": len(top), "predicted": promised, "measured": measured, "overpredicted": over}
    return case.finding("top_overpredicted", message, (), **values)


def _unranked(case: Case, top: Ints) -> Finding | None:
    """Among the best rows, targets hardly rise with the predictions, and significantly less than
    due.
    """
    evidence = case.evidence.among(top).stricter(_SHARE)
    if len(top) < _FEWEST_RANKED or not evidence.design.shows_spread:
        return None
    x, y = (v[top] - evidence.average(v[top]) for v in (case.prediction.mean, case.rows.targets))
    slope = evidence.average(x * y) / (variance := evidence.average(x * x) or np.nan)
    # The few highest predictions set the slope, so each row's own noise says too little of it.
    noise = evidence.average((y - slope * x) ** 2) ** 0.5
    margin = max(evidence.mean(x * values).margin() for values in (y - slope * x, noise)) / variance
    if not (slope < 0.25 and slope + margin < 0.9):
        return None
    message = (
        f"among its best {len(top):,} rows, a prediction that is higher by 1 measures "
        f"{'higher' if slope >= 0 else 'lower'} by {abs(slope):.2f}, where higher by 1 would be "
        "right. Its order among them says little, so choose among them for variety."
    )
    return case.finding("top_overpredicted", message, picks=len(top), slope=slope)
