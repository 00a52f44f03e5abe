"""Tests of paired differences, corrected for their number by the largest pivot (max-T).

Each resample gives every pair a pivot: how far its difference moved, in standard errors. The
largest of them shows how far the luckiest pair gets by chance. Its quantile sets all intervals at
once, and a pair's adjusted p-value is the share of resamples whose largest pivot beats that pair.
Unlike Holm's, this p-value is not multiplied by the number of pairs, so it can always be small.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from calipers.inference.design import Design
from calipers.inference.estimates import Estimate
from calipers.inference.intervals import (
    effective_rows,
    small_sample_factor,
    student,
    upper_quantile,
    wilson,
)
from calipers.inference.resampling import Draws, negligible
from calipers.typing import Floats

# Two models may differ on so few rows that a resample misses them all, and has no standard error.
# It is given this share of the data's, or one such pair would set the threshold for every pair.
_LEAST_ERROR = 0.5


class PairedTest(NamedTuple):
    reach: float | None = None  # half the width of the interval
    p_value: float | None = None
    p_adjusted: float | None = None
    note: str | None = None


def paired_tests(estimate: Estimate, level: float) -> dict[tuple[int, int], PairedTest]:
    """A test for each pair of models that could be resampled."""
    if estimate.pairs is None or not estimate.contrasts:
        return {}
    pairs = [(a, b) for a, b, sign in estimate.contrasts if sign < 0]
    sizes = np.array([max(abs(estimate.scores[i].value) for i in pair) for pair in pairs])

    def family(rows: slice, null: float) -> list[PairedTest]:
        assert estimate.pairs is not None
        draws = Draws._make(None if x is None else x[rows] for x in estimate.pairs)
        return _max_t(draws, null, negligible(sizes), estimate.scope.design, level)

    tests = family(slice(len(pairs)), 0.0)
    if (target := estimate.metric.target) is not None:
        # a is nearer the target than b if (a − b)(a + b − 2·target) < 0: both signs must be sure.
        sides = family(slice(len(pairs), None), 2 * target)
        tests = [
            test._replace(
                p_value=test.p_value and max(test.p_value, side.p_value or 1),
                p_adjusted=test.p_adjusted and max(test.p_adjusted, side.p_adjusted or 1),
            )
            for test, side in zip(tests, sides, strict=True)
        ]
    if estimate.metric.method == "wilson":
        # Models that agree on every one of these rows may still differ on as many as this.
        rows = effective_rows(0, 0, estimate.scope.design)
        unseen = wilson(0, rows, float(ndtri((1 + level) / 2)))[1]
        tests = [t if t.reach is None else t._replace(reach=max(t.reach, unseen)) for t in tests]
    return dict(zip(pairs, tests, strict=True))


@np.errstate(all="ignore")
def _max_t(
    draws: Draws, null: float, rounding: Floats, design: Design, level: float
) -> list[PairedTest]:
    deviations = draws.values - draws.value[:, None]
    usable = np.isfinite(deviations)
    deviations[~usable] = 0
    if draws.error is not None and draws.errors is not None:
        error = np.nan_to_num(draws.error)
        pivots = np.abs(deviations) / np.fmax(draws.errors, _LEAST_ERROR * error[:, None])
    else:
        error = np.sqrt((deviations**2).sum(axis=1) / usable.sum(axis=1))
        factor = small_sample_factor(design, 1 - (1 - level) / len(error))
        pivots = np.abs(deviations) / error[:, None] * factor
    testable = usable.mean(axis=1) >= 0.5
    varies = error > rounding
    pivots[~(varies & testable)] = 0
    largest = pivots.max(axis=0)
    critical = max(upper_quantile(largest, level), student(design, level))
    # A group's value has a bias, which a mean of many groups keeps while its error shrinks.
    bias = np.abs(deviations.mean(axis=1)) * (varies & design.is_mean_of_groups)
    gap = np.abs(draws.value - null) - bias
    observed = np.where(gap <= rounding, 0, np.where(varies, gap / error, np.inf))

    # No test is surer than a t-test, nor than the chance that every unit favours one side.
    one_sided = 0.5**design.free_units
    t_test = 2 * stdtr(design.degrees_of_freedom, -observed / design.error_factor)
    least = np.maximum(t_test, one_sided)
    tests = []
    for pair, defined in enumerate(usable):
        missing = int((~defined).sum())
        note = f"{missing:,} of {len(defined):,} resamples were undefined." if missing else None
        if not testable[pair] or math.isinf(critical):
            tests.append(PairedTest(note=f"{note or ''} Too few resamples for a test.".strip()))
            continue
        own, joint = (_p_value(x[defined], observed[pair]) for x in (pivots[pair], largest))
        reach = float(critical * error[pair] + bias[pair]) if varies[pair] else 0.0
        if one_sided > 1 - level:
            units = "clusters" if design.clustered else "rows"
            note = f"{note or ''} So few {units} can make no difference sure.".strip()
        floor = float(least[pair])
        tests.append(PairedTest(reach, max(own, floor), max(joint, floor), note))
    return tests


def _p_value(pivots: Floats, observed: float) -> float:
    return (1 + int(np.count_nonzero(pivots >= observed))) / (1 + len(pivots))
