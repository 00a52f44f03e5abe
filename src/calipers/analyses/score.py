"""How good are the predictions, and how sure is that figure?"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from calipers.analyses.findings.diagnosis import findings
from calipers.data.dataset import Dataset, NanPolicy, Predictions, gather
from calipers.inference.design import Settings
from calipers.inference.estimates import estimates
from calipers.inference.scopes import layout_of
from calipers.metrics.lookup import Metrics, plan
from calipers.results.rows import Score, Scores
from calipers.typing import ArrayLike


def score(
    targets: ArrayLike,
    predictions: Predictions,
    *,
    metrics: Metrics = None,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    sample_weight: ArrayLike = None,
    maximize: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Scores:
    """Score one model or several. Each value gets an interval, and faults are named in words.

    Args:
        targets: The measured value of each row.
        predictions: An array, a `Normal`, `Ensemble`, `Quantiles` or `Interval`; or a mapping from
            model names to those.
        metrics: Keys such as "coverage_0.90", metrics from `calipers.metrics`, functions of
            `(targets, means)`, or "all". By default, a short list that suits the prediction.
        by: A group for each row. Adds the scores of each group, and their mean.
        cluster: A label for each row. Rows that share one are not independent, and are resampled
            together.
        sample_weight: How much each row counts in a value. For an interval it is still one row.
        maximize: Whether the selection metrics look for high targets or for low ones.
        confidence_level: How often an interval should hold the true value.
        n_resamples: The number of bootstrap resamples. 0 gives values without intervals.
        rng: A seed or a NumPy generator.
        nan_policy: "omit" keeps the rows that are complete for every model, and counts the rest.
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
    return score_dataset(data, metrics, settings)


def score_dataset(data: Dataset, metrics: Metrics, settings: Settings) -> Scores:
    rows = data.rows()
    found = estimates(layout_of(data, rows, settings), plan(metrics, rows), settings)
    scores = in_reading_order((s for estimate in found for s in estimate.scores), data.models)
    notes = data.notes
    with_wis = (data.models[score.model] for score in scores if score.metric == "wis")
    if len({getattr(prediction, "levels", None) for prediction in with_wis}) > 1:
        notes += ("Each model's wis is on its own quantile levels. `compare` uses shared ones.",)
    return Scores(scores, findings(data, rows), notes, recorded(data, settings))


def in_reading_order(scores: Iterable[Score], models: Iterable[str]) -> tuple[Score, ...]:
    """By model, then by scope, then by metric."""
    scores, model_place = list(scores), {model: at for at, model in enumerate(models)}
    scopes = dict.fromkeys((score.scope, score.group) for score in scores)
    scope_place = {scope: at for at, scope in enumerate(scopes)}
    return tuple(
        sorted(scores, key=lambda s: (model_place[s.model], scope_place[s.scope, s.group]))
    )


def recorded(data: Dataset, settings: Settings) -> dict[str, Any]:
    """What a result keeps of how it was made."""
    return asdict(settings) | {
        "maximize": data.maximize,
        "clustered": data.clusters is not None,
        "n_clusters": None if data.clusters is None else len(data.clusters.names),
        "weighted": data.weights is not None,
    }
