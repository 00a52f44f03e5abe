"""Is model A really better than model B?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from calipers.analyses.assessment import Assessment, assess
from calipers.analyses.judging import Judge, Rules
from calipers.analyses.judging.chosen import chosen
from calipers.analyses.judging.gaps import (
    Overlap,
    SharedRows,
    lacking_of_baseline,
    not_judged_on,
    rows_lost,
)
from calipers.analyses.judging.pairwise import Shared, on_shared, skill_note
from calipers.analyses.judging.rules import check_pairs, exact_only, failing_bars, shared_metrics
from calipers.analyses.preparation import comparable, for_metrics, grouped, with_runs
from calipers.analyses.score import scores_of
from calipers.analyses.structure import with_structure
from calipers.data import usage
from calipers.data.dataset import Dataset
from calipers.data.gathering import NanPolicy, Predictions, gather
from calipers.data.notes import Note
from calipers.data.resolution import on_shared_rows
from calipers.data.splits import has_training_rows
from calipers.errors import InputError
from calipers.inference.estimates import Subset, has_ratios
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.inference.skill import Places
from calipers.inference.training import are_folds
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics, Plan
from calipers.metrics.record import Metric
from calipers.results.rows import Difference, SkilledScore
from calipers.results.scores import Comparison, Scores
from calipers.results.settings import ComparisonSettings
from calipers.results.wording import worded
from calipers.runtime.progress import progress
from calipers.typing import ArrayLike, Ints

_KEPT_ROWS = 1 << 20


def compare(
    targets: ArrayLike | Dataset,
    predictions: Predictions = None,
    *,
    baseline: str | None = None,
    margin: Mapping[str, float | str] | None = None,
    pairwise: bool = False,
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
) -> Comparison:
    """Compare models on the same rows: paired differences with intervals, p-values and verdicts.

    Within each metric and scope, intervals and verdicts are corrected for the number of pairs.
    The arguments not listed here are those of `score`.

    Args:
        predictions: A mapping from model names to predictions.
        baseline: The model that every other is compared with. Without it, all pairs are.
        margin: For a metric's key, the largest difference that does not matter. Two models are
            called equivalent only when the whole interval lies inside it. "2%" is a share of the
            baseline's value.
        pairwise: Whether models may lack rows, runs or tasks. Each pair is then judged on all that
            the two share, and the order is by relative skill.

    Returns:
        A `Comparison`, with a row for each pair, scope and metric.

    Examples:
        >>> data = cp.read(["examples/gp.csv", "examples/forest.csv"])
        >>> cp.compare(data, metrics="rmse", margin={"rmse": 10})["rmse"].verdict
        'equivalent'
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
        pairwise=pairwise,
    )
    return compare_dataset(data, metrics, settings, Rules(baseline, margin, pairwise))


@progress("Comparing")
def compare_dataset(
    data: Dataset, metrics: Metrics, settings: Settings, rules: Rules
) -> Comparison:
    metrics = lookup.reusable(metrics)
    data, layout = laid_out(data, metrics, settings, rules)
    if not (shared := shared_metrics(metrics, data)):
        raise InputError("these models share no metric. Give each a mean, or the same levels.")
    plan = [(metric, list(data.models)) for metric in shared]
    return compared(data, layout, plan, judge_of(data, layout, shared, rules))[1]


def laid_out(
    data: Dataset, metrics: Metrics, settings: Settings, rules: Rules
) -> tuple[Dataset, Layout]:
    data = data.used_by(usage.SCORING)
    data = with_runs(comparable(for_metrics(data, metrics)))
    data = data if rules.pairwise else on_shared_rows(data, are_folds(data))
    data = with_structure(grouped(data), settings)
    return data, Layout.of(data, settings)


def judge_of(data: Dataset, layout: Layout, metrics: Sequence[Metric], rules: Rules) -> Judge:
    if len(data.models) < 2:
        raise InputError("a comparison needs at least two models, and there is only one.")
    count = len(data.models)
    settings = layout.evaluator.settings
    if rules.baseline is None or rules.pairwise:
        remedy = "Compare fewer models." if rules.pairwise else "Compare with one --baseline."
        check_pairs(count * (count - 1) // 2, len(layout.group_names), settings, remedy)
    check_pairs(count - 1, len(layout.group_names), settings, "Compare fewer models.")
    directions = {metric.key: metric.direction(data.maximize) for metric in metrics}
    barred = failing_bars(data, layout.design, metrics, settings)
    groups = len(layout.group_names)
    exact = exact_only(data, metrics)
    return Judge(list(data.models), directions, rules, settings, barred, groups, exact)


def compared(data: Dataset, layout: Layout, plan: Plan, judge: Judge) -> tuple[Scores, Comparison]:
    """All scores of a plan; and the comparison, by those of its metrics that the judge has."""
    assessment = assess(layout, plan, judge)
    if judge.pairwise:
        data = _judge_pairwise(data, layout, plan, judge, assessment)
    if "by" in data.roles and has_training_rows(data.roles["by"]):
        assessment.differences = list(map(_only_within_groups, assessment.differences))
        assessment.luck = None
    lacks = lacking_of_baseline(data, judge)
    data = data.noting(*not_judged_on(lacks, judge))
    scores = scores_of(data, layout, plan, assessment, judge.settings)
    scores = replace(scores, findings=(*rows_lost(data), *assessment.findings, *scores.findings))
    records = {key: scores._metrics[key] for key in judge.directions}
    judged_scores = replace(
        scores, rows=tuple(x for x in scores if x.metric in records), _metrics=records
    )
    recorded = scores.settings | judge.recorded() | ({"lacks": lacks} if lacks else {})
    comparison = Comparison(
        tuple(assessment.differences), judged_scores, cast(ComparisonSettings, recorded)
    )
    best = comparison._standing().ranking[0]
    return scores, replace(comparison, chosen=chosen(best, assessment.luck))


def _only_within_groups(row: Difference) -> Difference:
    """Over training rows and held-out ones together, the model that overfits most would win."""
    if row.scope == "group":
        return row
    untested: dict[str, Any] = dict.fromkeys(
        ["low", "high", "p_value", "p_adjusted", "detectable", "needed", "advice"]
    )
    return replace(row, **untested, verdict="undecided", note=worded(Note("has_training_rows")))


def _judge_pairwise(
    data: Dataset, layout: Layout, plan: Plan, judge: Judge, assessment: Assessment
) -> Dataset:
    """Give an assessment its differences and relative skills, and the dataset a note on them."""
    rows = SharedRows(data, layout.design.training)
    skills = dict[tuple[str, str, str], Any]()
    notes = list[Note]()
    parts = dict[Hashable, tuple[Layout, Places]]()
    for metric in (metric for metric, _ in plan if metric.key in judge.directions):
        sharing = _Sharing(metric, rows, layout, parts)
        values = np.array([x.value for x in assessment.scores if x.metric == metric.key])
        of_ratios = has_ratios(metric, judge.directions[metric.key], values)
        (differences,), model_skills, luck = on_shared(judge, sharing, [judge.pairs], of_ratios)
        assessment.luck = assessment.luck if notes else luck
        assessment.differences += differences
        keys = ((metric.key, sharing.subset.scope, model) for model in judge.models)
        skills |= dict(zip(keys, map(vars, model_skills), strict=True))
        notes.append(skill_note(of_ratios, judge.baseline is not None))
    assessment.scores = [
        SkilledScore(**vars(x), **skills.get((x.metric, x.scope, x.model), {}))
        for x in assessment.scores
    ]
    return data.noting(notes[0])


@dataclass
class _Sharing:
    metric: Metric
    shared: SharedRows
    layout: Layout
    # What pairs share, laid out. If that is small it is kept for the other metrics.
    parts: dict[Hashable, tuple[Layout, Places]]

    def __post_init__(self) -> None:
        metric_layout = self.layout.for_metric(self.metric)
        self.design = metric_layout.design
        self.training = self.layout.design.training
        self.runs = len(self.training.places(np.arange(self.shared.runs)))
        self.subset = Subset("pooled" if self.layout.pooled else "mean_of_groups")
        # The rows that count. Most metrics take only the exact ones of censored measurements.
        signs = self.shared.data.observations.censored
        is_whole = self.design is self.layout.design
        self.counts = (
            np.ones(len(self.shared.data), bool) if signs is None or is_whole else signs == 0
        )

    def shares(self, count: int) -> Note:
        return Note("shared_units", count=count, noun="row")

    def key(self, a: int, b: int) -> Hashable | None:
        key = self.shared.key(a, b)
        return key if key and self.counts[self.shared.rows(key, np.array([a, b]))].any() else None

    def on(self, key: Hashable, models: Ints) -> Shared:
        assert isinstance(key, Overlap)
        name = key, models.tobytes(), self.design
        layout, places = self.parts.get(name) or self._part(key, models)
        if (len(self.parts) + 1) * len(self.counts) * len(models) < _KEPT_ROWS:
            self.parts[name] = layout, places
        names = [self.shared.names[at] for at in models]
        estimates = list(layout.evaluate(self.metric, names, lambda part: part))
        estimates.sort(key=lambda part: part.subsets[0] != self.subset)
        return Shared(estimates, places, key.hides_retraining)

    def _part(self, key: Overlap, models: Ints) -> tuple[Layout, Places]:
        rows = self.shared.rows(key, models)
        rows = rows[self.counts[rows]]
        design, units = self.design.take(self.counts.cumsum()[rows] - 1)
        runs = self.shared.runs_of(rows)
        layout = self.layout.of_part(self.shared.dataset(rows, models), design, runs)
        return layout, Places(units, self.training.places(runs))
