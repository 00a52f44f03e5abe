"""Plots, from the extra `report`. Each draws on a matplotlib `Axes`, and returns it."""

from typing import TYPE_CHECKING

from calipers.data.dataset import Predictions, gather
from calipers.errors import InputError
from calipers.metrics import lookup
from calipers.metrics.rows import Rows
from calipers.reporting import charts
from calipers.results.comparison_tables import standings
from calipers.results.rows import Comparison, Scores
from calipers.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["calibration", "error_against_spread", "parity", "ranking", "selection"]


def _one_model(targets: ArrayLike, predictions: Predictions) -> Rows:
    first, *others = gather(targets, predictions).rows().values()
    if others:
        raise InputError("this plot shows one model. Give each its own Axes.")
    return first


def parity(targets: ArrayLike, predictions: Predictions, *, ax: "Axes | None" = None) -> "Axes":
    """Predicted against measured, for one model. Above 2,000 rows it is drawn as a density."""
    return charts.parity(_one_model(targets, predictions), ax)


def calibration(
    targets: ArrayLike,
    predictions: Predictions,
    *,
    cluster: ArrayLike = None,
    sample_weight: ArrayLike = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Coverage against level, with the band in which a calibrated model would lie."""
    data = gather(targets, predictions, cluster=cluster, sample_weight=sample_weight)
    return charts.calibration_curve(data, data.rows(), ax)


def error_against_spread(
    targets: ArrayLike, predictions: Predictions, *, ax: "Axes | None" = None
) -> "Axes":
    """The size of each error against the standard deviation that one model predicted for it."""
    return charts.error_against_spread(_one_model(targets, predictions), ax)


def selection(
    targets: ArrayLike, predictions: Predictions, *, maximize: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """The mean target of each model's top k, for every k, beside random and perfect choice."""
    return charts.selection(gather(targets, predictions, maximize=maximize).rows(), ax)


def ranking(
    result: Scores | Comparison, metric: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The models in order, with their intervals, on one metric: by default the first.

    A comparison also marks the models that are surely worse than the best, or the baseline.
    """
    scores = result.scores if isinstance(result, Comparison) else result
    rows = scores._matching(metric or scores.rows[0].metric, None, None)
    if isinstance(result, Comparison):
        standing = standings(result)[rows[0].metric, "pooled", None]
        return charts.ranking(standing.ranking, set(standing.models("worse")), ax)
    better = lookup.direction_of(rows[0].metric, scores.settings.get("maximize", True))
    return charts.ranking(sorted(rows, key=lambda row: row._shortfall(better)), None, ax)
