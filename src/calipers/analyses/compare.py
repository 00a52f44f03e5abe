"""Is model A really better than model B?"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from calipers.analyses.score import in_reading_order, recorded
from calipers.data import arrays, limits
from calipers.data.dataset import Dataset, NanPolicy, Predictions, gather
from calipers.data.predictions import Quantiles
from calipers.errors import InputError, suggestion
from calipers.inference.design import Settings
from calipers.inference.estimates import Estimate, estimates
from calipers.inference.intervals import SMALL_GROUPS
from calipers.inference.paired import PairedTest, paired_tests
from calipers.inference.resampling import Contrast, negligible
from calipers.inference.scopes import layout_of
from calipers.metrics import lookup, uncertainty
from calipers.metrics.lookup import Metrics
from calipers.metrics.record import Better, Metric
from calipers.metrics.rows import Rows
from calipers.results.rows import Comparison, Difference, Score, Scores, Verdict
from calipers.typing import ArrayLike


class NothingSharedError(InputError):
    """No metric applies to all the models."""


def compare(
    targets: ArrayLike,
    predictions: Predictions,
    *,
    baseline: str | None = None,
    margin: Mapping[str, float] | None = None,
    metrics: Metrics = None,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    sample_weight: ArrayLike = None,
    maximize: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Comparison:
    """Compare models on the same rows: paired differences with intervals, p-values and verdicts.

    Within each metric and scope, intervals and verdicts are corrected for the number of pairs.
    The arguments not listed here are those of `score`.

    Args:
        predictions: A mapping from model names to predictions.
        baseline: The model that every other is compared with. Without it, all pairs are.
        margin: For a metric's key, the largest difference that does not matter. Two models are
            called equivalent only when the whole interval lies inside it.
    """
    settings = Settings.of(confidence_level, n_resamples, rng)
    data = gather(
        targets,
        predictions,
        by=by,
        cluster=cluster,
        sample_weight=sample_weight,
        maximize=maximize,
        nan_policy=nan_policy,
    )
    return compare_dataset(data, metrics, settings, baseline, margin)


def compare_dataset(
    data: Dataset,
    metrics: Metrics,
    settings: Settings,
    baseline: str | None = None,
    margin: Mapping[str, float] | None = None,
) -> Comparison:
    models, rows = list(data.models), data.rows()
    baseline = None if baseline is None else str(baseline)
    pairs = _pairs(models, baseline)
    remedy = "Compare with one baseline, or compare fewer models."
    scopes = 1 if data.groups is None else len(data.groups.names)
    limits.check(len(pairs) * scopes, limits.RESULTS, "pairs of models in all groups", remedy)
    limits.check(len(pairs) * settings.n_resamples, limits.REPLICATES, "resampled pairs", remedy)
    shared = _shared_metrics(metrics, rows)
    margins = _margins(margin or {}, shared)

    def contrasts_of(metric: Metric) -> list[Contrast]:
        signs = (-1,) if metric.target is None else (-1, 1)
        return [(a, b, sign) for sign in signs for a, b in pairs]

    scores: list[Score] = []
    differences: list[Difference] = []
    layout, plan = layout_of(data, rows, settings), [(metric, models) for metric in shared]
    for estimate in estimates(layout, plan, settings, contrasts_of):
        scores += estimate.scores
        metric = estimate.metric
        better, level = metric.direction(data.maximize), settings.confidence_level
        differences += _differences(estimate, pairs, better, level, margins.get(metric.key))
    record = recorded(data, settings)
    directions = {metric.key: metric.direction(data.maximize) for metric in shared}
    return Comparison(
        tuple(differences),
        Scores(in_reading_order(scores, models), (), data.notes, record),
        record | {"baseline": baseline, "margin": margins, "better": directions},
    )


def _pairs(models: list[str], baseline: str | None) -> list[tuple[int, int]]:
    if len(models) < 2:
        raise InputError("a comparison needs at least two models, and there is only one.")
    if baseline is None:
        return list(combinations(range(len(models)), 2))
    if baseline not in models:
        raise InputError(f'the baseline "{baseline}" is no model. {suggestion(baseline, models)}')
    return [(at, models.index(baseline)) for at, name in enumerate(models) if name != baseline]


def _shared_metrics(metrics: Metrics, models: dict[str, Rows]) -> list[Metric]:
    """The metrics that tell these models apart, and that all of them support."""
    chosen = [metric for metric, _ in lookup.plan(metrics, models)]
    predictions = [rows.prediction for rows in models.values()]
    levels = [set(p.levels) for p in predictions if isinstance(p, Quantiles)]
    common = tuple(sorted(set.intersection(*levels))) if levels else None
    shared = []
    for metric in chosen:
        objection = None
        if metric.describes_targets:
            objection = "describes the targets, not a model"
        elif metric.name == uncertainty.wis.name and levels and not metric.parameters["levels"]:
            objection = None if common else "needs a quantile level that all the models give"
            metric = metric.bind(levels=common)
        if objection and not lookup.is_open(metrics):
            raise InputError(f"{metric.key} cannot be compared: it {objection}.")
        if not objection and all(metric.applies_to(prediction) for prediction in predictions):
            shared.append(metric)
    if not shared:
        raise NothingSharedError(
            "these models share no metric. Give each a mean, or the same levels."
        )
    return shared


def _margins(margin: Mapping[str, float], metrics: list[Metric]) -> dict[str, float]:
    if not isinstance(margin, Mapping):
        raise InputError('margin maps a metric to a difference, as in {"rmse": 0.05}.')
    keys, margins = [metric.key for metric in metrics], {}
    for name, size in margin.items():
        key = name if name in keys else lookup.by_key(name).key
        if key not in keys:
            raise InputError(f'"{name}" has a margin but is not compared. Add it to the metrics.')
        margins[key] = arrays.as_number(size, f"the margin of {name}")
        if size <= 0:
            raise InputError(f"the margin of {name} must be positive, not {size:g}.")
    return margins


def _differences(
    estimate: Estimate,
    pairs: list[tuple[int, int]],
    better: Better,
    level: float,
    margin: float | None,
) -> Iterator[Difference]:
    tests = paired_tests(estimate, level)
    for a, b in pairs:
        first, second = estimate.scores[a], estimate.scores[b]
        difference = first.value - second.value
        if abs(difference) <= negligible(first.value) < math.inf:
            difference = 0.0
        test = tests.get((a, b), PairedTest(note=estimate.why_not))
        notes = [test.note, estimate.metric.caveat]
        if any(SMALL_GROUPS in (score.note or "") for score in (first, second)):
            notes.append(SMALL_GROUPS)
        if test.reach == 0:
            notes.append("The interval has no width, because every resample gave this difference.")
        if not math.isfinite(difference):
            without = second if math.isfinite(first.value) else first
            notes = [f"{without.model} has no finite value. {without.note}"]
        elif better is None:
            notes.append("No verdict: say which way is better, with calipers.metrics.custom.")
        elif isinstance(better, float):
            notes.append(f"The p-values test which model is nearer to {better:g}.")
        low = None if test.reach is None else difference - test.reach
        high = None if test.reach is None else difference + test.reach
        verdict: Verdict = "undecided"
        if margin and test.reach is not None and abs(difference) + test.reach < margin:
            verdict = "equivalent"
        elif better is not None and (test.p_adjusted or 1) <= 1 - level + 1e-12:
            a_wins = first._shortfall(better) < second._shortfall(better)
            verdict = "a_better" if a_wins else "b_better"
        yield Difference(
            model_a=first.model,
            model_b=second.model,
            scope=first.scope,
            group=first.group,
            metric=first.metric,
            difference=difference,
            low=low,
            high=high,
            p_value=test.p_value,
            p_adjusted=test.p_adjusted,
            verdict=verdict,
            n=first.n,
            note=" ".join(filter(None, notes)) or None,
        )
