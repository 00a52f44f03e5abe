"""How good are the predictions, and how sure is that figure?"""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from calipers.analyses.assessment import Assessment, assess, by_model, recorded
from calipers.analyses.bare_values import bare_values, is_one_list, may_defer
from calipers.analyses.findings import findings
from calipers.analyses.preparation import comparable, for_metrics, prepared
from calipers.data.dataset import Dataset
from calipers.data.gathering import NanPolicy, Predictions, gather
from calipers.data.labels import numbered
from calipers.data.notes import Note
from calipers.data.predictions.base import Unpredicted
from calipers.data.predictions.bounds import quantile_levels
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics, Plan
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.results.rows import MetricRecord
from calipers.results.scores import Scores
from calipers.results.settings import ResultSettings
from calipers.results.wording import Worded, code_of, worded
from calipers.runtime.progress import progress
from calipers.typing import ArrayLike


def score(
    targets: ArrayLike | Dataset,
    predictions: Predictions = None,
    *,
    metrics: Metrics = None,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    id: ArrayLike = None,
    run: ArrayLike = None,
    time: ArrayLike = None,
    sample_weight: ArrayLike = None,
    target_std: ArrayLike = None,
    scale: ArrayLike = None,
    maximize: bool = True,
    sequential: int | None = None,
    independent: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Scores:
    """Score one model or several. Each value gets an interval, and faults are named in words.

    Args:
        targets: The measured value of each row, or its vector of them; or a `Dataset`, which holds
            the predictions too.
        predictions: An array, a `Normal`, `Ensemble`, `Quantiles` or `Interval`, or a distribution
            of SciPy, torch, GPyTorch or BoTorch; or a mapping from model names to those.
        metrics: Keys such as "coverage_0.90", metrics from `calipers.metrics`, functions of
            `(targets, means)`, or "all". By default, a short list that suits the prediction.
        by: A group for each row. Adds the scores of each group, and their mean.
        cluster: A label for each row. Rows that share one are not independent, and are resampled
            together.
        id: The thing that was measured, where it is in several rows, such as one for each run.
        run: The training that each row's prediction is from: a seed, or a fold. A value is the mean
            over runs, and its interval covers retraining too. A model that lacks a run has NaN
            in all of its rows.
        time: A number or a date for each row. Rows that are near in time are not independent.
        sample_weight: How much each row counts in a value. For an interval it is still one row.
        target_std: The noise of each measurement, or of all. RMSE, MAE, R² and the correlations
            then show the range that a perfect model would reach.
        scale: What `mase` and `msis` divide each row's error by.
        maximize: Whether the selection metrics look for high targets or for low ones.
        sequential: If you look again and again as rows arrive: about how many rows, or clusters,
            there will be. Intervals and verdicts then hold over all looks. Keep it the same.
        independent: Whether to infer nothing. By default, repeated rows, seeds, clusters and time
            are looked for, and the intervals allow for those that are seen.
        confidence_level: How often an interval should hold the true value.
        n_resamples: The number of bootstrap resamples. 0 gives values without intervals.
        rng: A seed or a NumPy generator.
        nan_policy: "omit" keeps the rows that are complete for every model, and counts the rest.

    Returns:
        `Scores`, with a row for each model, scope and metric.

    Examples:
        >>> rmse = cp.score(cp.read("examples/gp.csv"))["rmse"]
        >>> round(rmse.value), round(rmse.low, -1), round(rmse.high, -1)
        (54, 50.0, 60.0)
    """
    settings = Settings.of(confidence_level, n_resamples, rng, sequential, independent)
    data = gather(
        targets,
        predictions,
        by=by,
        cluster=cluster,
        id=id,
        run=run,
        time=time,
        sample_weight=sample_weight,
        target_std=target_std,
        scale=scale,
        maximize=maximize,
        nan_policy=nan_policy,
    )
    metrics = lookup.reusable(metrics)
    analyse = partial(score_dataset, metrics=metrics, settings=settings)
    if may_defer(data, settings) and not isinstance(targets, Dataset) and is_one_list(data):
        plan = lookup.plan(metrics, comparable(data))
        if all(metric.is_built_in for metric, _ in plan):  # A user's own is called only once.
            return bare_values(data, plan, analyse)
    return analyse(data)


@progress("Scoring")
def score_dataset(data: Dataset, metrics: Metrics, settings: Settings) -> Scores:
    metrics = lookup.reusable(metrics)
    if "mean" in data.absent and _is_about_targets(data, metrics):
        absent = {role: why for role, why in data.absent.items() if role != "mean"}
        data = replace(data, absent=absent).noting(Note("no_predictions"))
        metrics = "all" if metrics is None else metrics
    if mismatch := data.mismatch:
        data = replace(data, mismatch=None)
        alone = {n: replace(data.only([n]), notes=()) for n in data.models}
        scores = side_by_side({n: score_dataset(x, metrics, settings) for n, x in alone.items()})
        notes = Note("own_rows", cause=mismatch.splitlines()[0]), *data.notes
        return replace(scores, notes=(*map(worded, notes), *scores.notes))
    data, layout = prepared(for_metrics(data, metrics), settings)
    plan = lookup.plan(metrics, data)
    return scores_of(data, layout, plan, assess(layout, plan), settings)


def _is_about_targets(data: Dataset, metrics: Metrics) -> bool:
    """Other numbers in the file may be predictions that the user has yet to name."""
    if any(not isinstance(prediction, Unpredicted) for prediction in data.models.values()):
        return False
    if lookup.is_open(metrics):
        return not data.origin.has_unused_numbers
    return all(m and m.describes_targets for m in map(lookup.known, lookup.items(metrics)))


def scores_of(
    data: Dataset,
    layout: Layout,
    plan: Plan,
    assessment: Assessment,
    settings: Settings,
    examined: Dataset | None = None,
) -> Scores:
    """The findings are about `examined`, if that has other models on the same rows."""
    rows = by_model(assessment.scores, data.models)
    notes = list(data.notes)
    if layout.exact and (exact := [metric.key for metric, _ in plan if not metric.takes_bounds]):
        notes.append(Note("exact_rows", metrics=", ".join(exact), count=layout.exact.design.rows))
        if lost := sorted(set(layout.group_names) - set(layout.exact.group_names)):
            notes.append(Note("no_exact_rows", groups=lost))
    if layout.tiny_groups:
        notes.append(Note("tiny_groups", groups=layout.tiny_groups))
    notes += [assessment.source] if assessment.source else []
    for metric, models in plan:
        has_own_levels = metric.parameters.get("levels", ()) is None
        if has_own_levels and len({quantile_levels(data.models[name]) for name in models}) > 1:
            notes.append(Note("own_levels", metric=metric.key))
        notes += _divisions_by_zero(data, metric, models)
    ceilings = [m.key for m, _ in plan if m.ceiling and data.observations.std is not None]
    examined = examined or data
    design = layout.design
    is_deferred = may_defer(data, settings)
    if is_deferred:  # The caller may write to its arrays in the meantime.
        examined, design = deepcopy((examined, design))
    metrics = [metric for metric, _ in plan]
    find = partial(findings, examined, design, metrics, rows, assessment.differences, settings)
    return Scores(
        rows,
        cast(Any, find) if is_deferred else find(),
        tuple(map(worded, notes)),
        cast(ResultSettings, recorded(data, layout) | ({"ceilings": ceilings} if ceilings else {})),
        {metric.key: MetricRecord.of(metric, data.maximize) for metric, _ in plan},
    )


def _divisions_by_zero(data: Dataset, metric: Metric, models: list[str]) -> list[Note]:
    if metric.divisor is None:
        return []
    found: list[int] = []
    for name in models:
        of_model = data.only([name])
        rows = Rows(of_model.observations, of_model.models[name])
        if len(at := np.flatnonzero(metric.divisor(rows) == 0)):
            at = at[rows.error[at] != 0] if metric.need == "mean" and not metric.of_vectors else at
            found += (data.covered[name][at] if name in data.covered else at).tolist()
    found = sorted(set(found))
    if found and metric.of_vectors and (vector := data.observations.vector) is not None:
        found = [found[at] for at in numbered(vector[found])[1]]
    names = ", ".join([*map(data.name_of, found[:3]), *(["..."] if found[3:] else [])])
    return [Note("divides_by_zero", metric=metric.key, count=len(found), names=names)] * bool(found)


def side_by_side(scores: dict[str, Scores]) -> Scores:
    """One result from models that were scored on their own."""
    notes = [
        note if len(scores) == 1 else Worded.of(f"{name}: {note}", code_of(note))
        for name, result in scores.items()
        for note in result.notes
    ]
    return Scores(
        tuple(row for result in scores.values() for row in result),
        tuple(finding for result in scores.values() for finding in result.findings),
        tuple(notes),
        next(iter(scores.values())).settings,
        {key: record for result in scores.values() for key, record in result._metrics.items()},
    )
