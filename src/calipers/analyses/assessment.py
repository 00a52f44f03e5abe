"""The pipeline that `score`, `compare`, streams, recalibration and the report share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from calipers.analyses.judging import Judge
from calipers.analyses.judging.chosen import SelectionBias, selection_bias
from calipers.analyses.judging.leads import lead_changes
from calipers.analyses.judging.scoring import main_source, score_rows
from calipers.analyses.structure import as_keywords
from calipers.data import limits
from calipers.data.dataset import Dataset
from calipers.data.labels import Labels
from calipers.data.notes import Note
from calipers.errors import counted, warn
from calipers.inference.estimates import Estimates
from calipers.inference.intervals import Intervals
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.metrics.lookup import Plan
from calipers.results.rows import Difference, Finding, Score
from calipers.runtime.progress import progress


@dataclass
class Assessment:
    scores: list[Score] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    # Whether rows or retraining make most of the uncertainty, in the leading figures.
    source: Note | None = None
    findings: list[Finding] = field(default_factory=list)
    # That of the best model, in the leading metric and scope.
    luck: SelectionBias | None = None


def assess(layout: Layout, plan: Plan, judge: Judge | None = None) -> Assessment:
    """Every metric of the plan, in every scope. The scores are by model, scope and metric."""
    settings = layout.evaluator.settings
    most = max(len(models) for _, models in plan) * settings.n_resamples
    limits.check(most, limits.REPLICATES, "models times resamples", "Ask for fewer resamples.")
    design = layout.design
    if settings.n_resamples and design.noun == "cluster" and design.size < design.enough:
        warn(
            f"with only {counted(design.size, 'cluster')}, intervals are rough and may be too "
            f"narrow. They need about {design.enough}."
        )
    places = {None: -1} | {name: at for at, name in enumerate(layout.group_names)}

    def place(row: Score | Difference) -> int:
        return len(places) if row.scope == "mean_of_groups" else places[row.group]

    whole = Assessment()
    scope = "pooled" if layout.pooled else "mean_of_groups"
    conclude = partial(_concluded, settings=settings, judge=judge, scope=scope)
    steps = sum(layout.for_metric(metric).steps(metric) for metric, _ in plan)
    with progress("Scoring", steps) as advance:
        for metric, models in plan:
            differences = []
            for part in layout.for_metric(metric).evaluate(metric, models, conclude):
                whole.scores += part.scores
                whole.source = whole.source or part.source
                whole.findings += part.findings
                whole.luck = whole.luck or part.luck
                differences += part.differences
                advance(1)
            whole.differences += sorted(differences, key=place)
    whole.scores.sort(key=place)
    return whole


def by_model(scores: Iterable[Score], models: Iterable[str]) -> tuple[Score, ...]:
    places = {model: at for at, model in enumerate(models)}
    return tuple(sorted(scores, key=lambda score: places[score.model]))


@np.errstate(all="ignore")
def _concluded(
    estimates: Estimates, settings: Settings, judge: Judge | None, scope: str
) -> Assessment:
    intervals = Intervals(estimates, settings)
    key = estimates.metric.key
    scores = list(score_rows(intervals))
    names = estimates.models
    if judge is None or judge.pairwise or key not in judge.directions:
        return Assessment(scores, [], main_source(estimates, intervals.spread, names, key))
    tests = judge.tests(estimates, judge.pairs)
    names = [f"{names[a]} − {names[b]}" for a, b in zip(*judge.pairs, strict=True)]
    source = main_source(estimates, tests.spread, names, f"the differences of {key}")
    differences = judge.differences(estimates, judge.pairs, tests)
    is_leading = key == next(iter(judge.directions)) and estimates.subsets[0].scope == scope
    luck = selection_bias(judge, estimates, judge.directions[key]) if is_leading else None
    return Assessment(scores, differences, source, list(lead_changes(judge, estimates)), luck)


def recorded(data: Dataset, layout: Layout) -> dict[str, Any]:
    """What a result keeps of how it was made."""
    roles = data.as_if_declared().roles
    clusters = roles.get("cluster")
    timeline = layout.design.timeline
    rarer: dict[str, Any] = {"suite": data.origin.suite, "tiny_groups": list(layout.tiny_groups)}
    rarer["runs"] = recorded_runs(roles["run"]) if "run" in roles else None
    if (vector := data.observations.vector) is not None:
        rarer["n_vectors"] = int(np.count_nonzero(np.bincount(vector)))
        rarer["n_components"] = len(roles["component"].names)
    return (
        layout.evaluator.settings.recorded()
        | {name: value for name, value in rarer.items() if value}
        | {
            "maximize": data.maximize,
            "clustered": clusters is not None,
            "n_clusters": None if clusters is None else len(clusters.names),
            "weighted": data.weights is not None,
            "covers": layout.covers(),
            "design": layout.design.recorded(layout.runs[1]),
            "over_time": "time" in roles,
            "changes_slowly": bool(timeline and timeline.changes_slowly),
            "inferred": as_keywords(data),
            "columns": data.origin.column_names,
        }
    )


def recorded_runs(runs: Labels) -> dict[str, list[str]]:
    """The labels of the runs, by the column that holds them."""
    return {column.title or "run": column.sorted_names() for column in runs.columns()}
