"""The checks of each model, in order.

Causes are tried from the most specific to the most general. One that is found is taken out of the
case before the next is tried, so that one cause gives one finding.
"""

from collections.abc import Callable, Iterator

import numpy as np

from calipers.analyses.findings import error_bars, values
from calipers.analyses.findings.case import Case
from calipers.analyses.findings.evidence import Evidence
from calipers.data.dataset import Dataset
from calipers.inference.design import Design
from calipers.results.rows import Finding

Check = Callable[[Case], Finding | None]
OF_VALUES: list[Check] = [values.no_better_than_mean, values.biased]
OF_ERROR_BARS: list[Check] = [
    error_bars.misread_spread,
    error_bars.group_undercovered,
    error_bars.uncertainty_uninformative,
    error_bars.heavy_tails,
    error_bars.intervals_too_narrow,
    error_bars.intervals_too_wide,
]
# The most useful first.
ORDER = [
    "no_better_than_mean",
    "spread_looks_like_variance",
    "spread_looks_like_std",
    "biased",
    "intervals_too_narrow",
    "uncertainty_uninformative",
    "group_undercovered",
    "heavy_tails",
    "intervals_too_wide",
]


@np.errstate(all="ignore")
def findings(data: Dataset, design: Design) -> tuple[Finding, ...]:
    found: list[Finding] = []
    for model in data.models:
        own = design.take(data.covered[model])[0] if model in data.covered else design
        if own.shows_spread and own.rows > 2:
            found += _diagnose(Case(model, data.only([model]), Evidence(own)))
    return in_order(found)


def in_order(found: list[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(found, key=lambda finding: ORDER.index(finding.code)))


def _diagnose(case: Case) -> Iterator[Finding]:
    for check in OF_VALUES if case.prediction.offers("mean") else ():
        if not case.values_are_explained and (finding := check(case)):
            yield finding
    for check in OF_ERROR_BARS if case.prediction.usual_level else ():
        if not case.bars_are_explained and (finding := check(case)):
            yield finding
