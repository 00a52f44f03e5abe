"""The checks of each model, in order.

Causes are tried from the most specific to the most general. One that is found is taken out of the
case before the next is tried, so that one cause gives one finding.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from calipers.analyses.findings import error_bars, noise, picks, uneven, values
from calipers.analyses.findings.case import LEAST_FACTOR, Case
from calipers.analyses.findings.covariates import error_varies
from calipers.analyses.findings.misses import Misses
from calipers.analyses.findings.pooling import of_groups
from calipers.analyses.structure import left_out
from calipers.data.dataset import Dataset
from calipers.inference.design import Design
from calipers.inference.evidence import SIGNIFICANCE, Evidence
from calipers.inference.settings import Settings
from calipers.metrics.record import Metric
from calipers.results.rows import DOUBTS, Difference, Finding, Score

Check = Callable[[Case], Finding | None]
OF_VALUES: list[Check] = [
    values.sign_flipped,
    values.other_scale,
    values.no_better_than_mean,
    values.drift,
    values.biased,
    picks.top_overpredicted,
    noise.at_noise_ceiling,
]
OF_ERROR_BARS: list[Check] = [
    noise.noise_explains_misses,
    error_bars.misread_spread,
    error_bars.group_undercovered,
    error_bars.uncertainty_uninformative,
    uneven.coverage_uneven,
    error_bars.heavy_tails,
    error_bars.intervals_too_narrow,
    error_bars.intervals_too_wide,
]
# The most useful first.
ORDER = [
    *DOUBTS,
    "sign_flipped",
    "other_scale",
    "few_rows_dominate",
    "no_better_than_mean",
    "spread_looks_like_variance",
    "spread_looks_like_std",
    "drift",
    "biased",
    "intervals_too_narrow",
    "top_overpredicted",
    "uncertainty_uninformative",
    "group_undercovered",
    "coverage_uneven",
    "heavy_tails",
    "group_worse",
    "error_varies",
    "intervals_too_wide",
    "noise_explains_misses",
    "at_noise_ceiling",
]


@np.errstate(all="ignore")
def findings(
    data: Dataset,
    design: Design,
    metrics: Sequence[Metric],
    scores: Sequence[Score],
    differences: Sequence[Difference],
    settings: Settings,
) -> tuple[Finding, ...]:
    """What casts doubt on the figures, and the faults of each model."""
    found = [*left_out(data), *of_groups(data, scores, differences)]
    by_order = all(metric.scale_free for metric in metrics)
    if "task" not in data.roles:
        found += _of_models(data, _evidence(design, settings), by_order)
    else:
        found += _in_each_task(data, design, by_order)
    unfit = {x.model for x in found if x.code in ("sign_flipped", "other_scale", "error_varies")}
    models = [
        name
        for name, prediction in data.models.items()
        if prediction.offers("mean") and name not in unfit
    ]
    return in_order(
        [*found, *error_varies(data, _evidence(design, settings), [] if by_order else models)]
    )


def _in_each_task(data: Dataset, design: Design, by_order: bool) -> list[Finding]:
    tasks = data.roles["task"].rows_by_name()
    by_fault = dict[tuple[str, str], dict[str, Finding]]()
    for task, rows in tasks.items():
        evidence = Evidence(design.take(rows)[0], SIGNIFICANCE / len(tasks))
        for finding in _of_models(data.without("by").take(rows), evidence, by_order):
            by_fault.setdefault((finding.model, finding.code), {})[task] = finding
    return [_of_tasks(by_task, len(tasks)) for by_task in by_fault.values()]


@np.errstate(all="ignore")
def undercovered(data: Dataset, design: Design, level: float, settings: Settings) -> list[str]:
    """The models whose intervals significantly hold less than this level."""
    cases = _cases(data, _evidence(design, settings))
    return [x.model for x in cases if Misses.of(x.rows, level, 0.0, x.evidence).too_narrow(1.05)]


def _evidence(design: Design, settings: Settings) -> Evidence:
    return Evidence(design, settings.looks(design.count).now(SIGNIFICANCE))


def _cases(data: Dataset, evidence: Evidence, by_order: bool = False) -> Iterator[Case]:
    for model in data.models:
        model_evidence = evidence.among(data.covered[model]) if model in data.covered else evidence
        alone = noise.completed(data.only([model]))
        if (
            alone is not None
            and model_evidence.design.shows_spread
            and model_evidence.design.rows > 2
        ):
            yield Case(
                model,
                alone,
                model_evidence,
                only_order_counts=by_order and not alone.models[model].usual_level,
                has_guessed_targets=data.observations.censored is not None,
            )


def _of_models(data: Dataset, evidence: Evidence, by_order: bool) -> list[Finding]:
    found = [finding for case in _cases(data, evidence, by_order) for finding in _diagnose(case)]
    if data.observations.censored is None:
        return found
    return _prefixed(found, "with each censored value drawn from its prediction")


def _prefixed(found: list[Finding], condition: str) -> list[Finding]:
    return [replace(finding, message=f"{condition}, {finding.message}") for finding in found]


def _of_tasks(found: dict[str, Finding], tasks: int) -> Finding:
    """One finding for a fault that a model has in several tasks."""
    task, first = next(iter(found.items()))
    others = (
        f", and likewise in {len(found) - 1:,} more of the {tasks:,} tasks"
        if len(found) > 1
        else ""
    )
    return _prefixed([first], f'in "{task}"{others}')[0]


def in_order(found: list[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(found, key=lambda finding: ORDER.index(finding.code)))


def _diagnose(case: Case) -> list[Finding]:
    """A few wild rows would upset every other check, unless they are just the end of a tail."""
    if case.only_order_counts:
        return list(filter(None, [values.other_scale(case)]))
    if not (dominant := uneven.few_rows_dominate(case)):
        return list(_checked(case))
    finding, kept = dominant
    evidence = case.evidence.among(kept)
    others = list(
        _checked(replace(case, data=case.data.take(kept), evidence=evidence, lacks_wild_rows=True))
    )
    codes = {other.code for other in others}
    if codes & {"other_scale", "sign_flipped"}:
        return list(_checked(case))
    if "heavy_tails" in codes:
        whole = list(_checked(case))
        if any(finding.rows[0] in other.rows for other in whole):
            return whole
    return [finding, *_prefixed(others, "apart from its few worst rows")]


def _checked(case: Case) -> Iterator[Finding]:
    has_values = case.prediction.offers("mean")
    if case.has_guessed_targets and case.offset and case.misses.too_narrow(LEAST_FACTOR):
        case.offset, case.misses = 0.0, case.actual  # Guesses from narrow bars mimic a bias.
    for check in OF_VALUES if has_values else ():
        if not case.values_are_explained and (finding := check(case)):
            yield finding
    for check in OF_ERROR_BARS if case.prediction.usual_level else ():
        if not case.bars_are_explained and (finding := check(case)):
            yield finding
    if has_values and not case.values_are_explained and (finding := uneven.group_worse(case)):
        yield finding
