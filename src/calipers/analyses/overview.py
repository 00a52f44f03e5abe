"""Everything that the report says of a dataset, computed in one pass."""

from dataclasses import dataclass, replace

import numpy as np

from calipers import metrics as built_in
from calipers.analyses.assessment import assess
from calipers.analyses.compare import compared, judge_of, laid_out
from calipers.analyses.judging import Rules
from calipers.analyses.judging.rules import shared_metrics
from calipers.analyses.score import scores_of
from calipers.data.dataset import Dataset
from calipers.data.labels import numbered, rows_by_code
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics, Plan
from calipers.metrics.record import Metric
from calipers.metrics.selection import BATCH, cut_size
from calipers.results.rows import Score
from calipers.results.score_tables import leading_scope
from calipers.results.scores import Comparison, Scores
from calipers.runtime.progress import progress

_TENTH = "10%"


@dataclass
class Overview:
    data: Dataset
    # Without the censored rows, which cannot be drawn or picked from.
    exact: Dataset
    scores: Scores
    comparison: Comparison | None
    # The number of picks that the selection metrics are for, and of the rows in a run.
    batch: int
    pool: int
    # The built-in scores that sentences need, by model and by the metric's name.
    standard: dict[tuple[str, str], Score]
    # Whether the leading metric would be fair to scores on another scale.
    is_scale_free: bool

    def median_miss(self, model: str) -> float | None:
        """The median absolute error.

        None if the rows differ in scale or weight, or some are censored.
        """
        of_model = self.data.only([model])
        if "task" in of_model.roles or of_model.weights is not None or self.exact is not self.data:
            return None
        return float(np.median(np.abs(of_model.models[model].mean - of_model.targets)))

    def blind_and_perfect(self, model: str) -> tuple[float, float]:
        """What random and perfect picks would score, as a mean over the model's runs and tasks.

        That is their mean target or, where there are tasks, their recall of the best tenth.
        """
        of_model = self.exact.only([model])
        codes = [of_model.roles[role].codes for role in ("task", "run") if role in of_model.roles]
        block = numbered(*codes)[0] if codes else np.zeros(len(of_model), dtype=np.intp)
        pools = [of_model.targets[rows] for rows in rows_by_code(block)]
        if "task" in of_model.roles:
            return float(np.mean([cut_size(_TENTH, len(x)) / len(x) for x in pools])), 1.0
        best = slice(-self.batch, None) if of_model.maximize else slice(self.batch)
        blind, perfect = np.mean([(x.mean(), np.sort(x)[best].mean()) for x in pools], axis=0)
        return blind, perfect


@progress("Scoring")
def overview_of(
    data: Dataset,
    metrics: Metrics,
    settings: Settings,
    rules: Rules,
) -> Overview:
    metrics = lookup.reusable(metrics)
    data, layout = laid_out(data, metrics, settings, rules)
    plan = lookup.plan(metrics, data)
    models = list(data.models)
    comparison = None
    is_contest = len(models) > 1 or rules.baseline is not None
    if is_contest and (shared := shared_metrics(metrics, data, strict=False)):
        by_key = {metric.key: metric for metric in shared}
        plan = [(by_key[m.key], models) if m.key in by_key else (m, scored) for m, scored in plan]
        scores, comparison = compared(data, layout, plan, judge_of(data, layout, shared, rules))
    else:
        scores = scores_of(data, layout, plan, assess(layout, plan), settings)
    lead = next(m for m, _ in plan if not comparison or m.key in comparison.settings["better"])
    signs = data.observations.censored
    exact = data if signs is None else data.take(np.flatnonzero(signs == 0))
    sizes = np.bincount(exact.roles["run"].codes) if "run" in data.roles else np.array([len(exact)])
    pool = round(sizes[sizes > 0].mean())
    batch = max(1, min(BATCH, int(sizes[sizes > 0].min()) // 5))
    standard = _standard(data, layout, plan, scores, batch, settings)
    return Overview(data, exact, scores, comparison, batch, pool, standard, lead.scale_free)


def _standard(
    data: Dataset, layout: Layout, plan: Plan, scores: Scores, batch: int, settings: Settings
) -> dict[tuple[str, str], Score]:
    """The scores that the report's sentences quote.

    Those already in the tables are not computed again.
    """
    wanted: list[Metric] = [built_in.rmse, built_in.r2, built_in.spearman]
    levels = {prediction.usual_level for prediction in data.models.values()} - {None}
    wanted += [built_in.coverage.bind(level=level) for level in levels]
    if layout.pooled:
        layout = layout.without_groups()
        wanted.append(built_in.selected_mean_at_k.bind(k=batch))
    else:
        wanted.append(built_in.recall_at_k.bind(k=_TENTH))
    found = dict[tuple[str, str], Score]()
    scope = leading_scope(scores.rows)
    for metric in wanted:
        models = [
            name
            for name, prediction in data.models.items()
            if metric.applies_to(prediction)
            and metric.parameters.get("level", prediction.usual_level) == prediction.usual_level
        ]
        known = next((scored for other, scored in plan if other.is_same_as(metric)), [])
        rows = [row for row in scores if row.metric == metric.key and row.model in known]
        if rest := [name for name in models if name not in known]:
            metric_layout = layout
            if data.weights is not None and not metric.weighted:
                unweighted = replace(data, weights=None)
                metric_layout = Layout.of(
                    unweighted.without("by") if layout.pooled else unweighted, settings
                )
            rows += assess(metric_layout, [(metric, rest)]).scores
        found |= {(r.model, metric.name): r for r in rows if r.scope == scope and r.model in models}
    return found
