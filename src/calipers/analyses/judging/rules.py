"""What may be compared, and what the user asked of the comparison."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calipers.analyses.findings import undercovered
from calipers.data import arrays, limits
from calipers.data.dataset import Dataset
from calipers.data.predictions.bounds import quantile_levels
from calipers.errors import InputError, suggestion
from calipers.inference.contrasts import Pairs
from calipers.inference.design import Design
from calipers.inference.settings import Settings
from calipers.metrics import lookup, uncertainty
from calipers.metrics.lookup import Metrics
from calipers.metrics.record import Metric


@dataclass(frozen=True)
class Rules:
    """The arguments that mean the same in every ranking."""

    baseline: object = None
    margin: Mapping[str, float | str] | None = None
    pairwise: bool = False

    def margins(self, keys: Collection[str]) -> dict[str, float | str]:
        """The margins, by the keys of the compared metrics.

        One such as "2%" is a share of the baseline.
        """
        if not isinstance(self.margin, Mapping | None):
            raise InputError('margin maps a metric to a difference, as in {"rmse": 0.05}.')
        margins: dict[str, float | str] = {}
        for name, size in (self.margin or {}).items():
            if (key := name if name in keys else lookup.by_key(name).key) not in keys:
                raise InputError(
                    f'"{name}" has a margin but is not compared. Add it to the metrics.'
                )
            share = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", size) if isinstance(size, str) else None
            number = float(share[1]) if share else arrays.as_number(size, f"the margin of {name}")
            if number <= 0:
                raise InputError(f"the margin of {name} must be positive, not {number:g}.")
            if share and self.baseline is None:
                raise InputError(
                    f"{size} is a share of the baseline's {name}. Name it with --baseline."
                )
            margins[key] = f"{number:g}%" if share else number
        return margins

    def of_part(self, keys: Collection[str], every: Collection[str]) -> "Rules":
        """These rules for some of the metrics, which are judged on a dataset of their own."""
        return replace(self, margin={k: x for k, x in self.margins(every).items() if k in keys})

    def baseline_among(self, models: list[str]) -> int | None:
        if self.baseline is not None and str(self.baseline) not in models:
            hint = suggestion(str(self.baseline), models)
            raise InputError(f'the baseline "{self.baseline}" is no model. {hint}')
        return None if self.baseline is None else models.index(str(self.baseline))


def pairs_of(models: int, baseline: int | None) -> Pairs:
    """All pairs, or each model with the baseline."""
    if baseline is None:
        return Pairs(*np.triu_indices(models, 1))
    return Pairs(np.delete(np.arange(models), baseline), np.full(models - 1, baseline))


def check_pairs(count: int, groups: int, settings: Settings, remedy: str) -> None:
    limits.check(count * max(groups, 1), limits.RESULTS, "pairs of models in all groups", remedy)
    remedy += f" Or ask for at most {limits.REPLICATES // max(count, 1)} --resamples."
    limits.check(count * settings.n_resamples, limits.REPLICATES, "resampled pairs", remedy)


def shared_metrics(metrics: Metrics, data: Dataset, strict: bool = True) -> list[Metric]:
    """The metrics that tell these models apart, and that all of them support.

    If `strict`, one that was asked for by name and cannot be compared is refused.
    """
    shared = []
    for metric, _ in lookup.plan(metrics, data):
        try:
            if metric.describes_targets:
                raise InputError(
                    f"{metric.key} cannot be compared: it describes the targets, not a model."
                )
            if all(
                map((on_levels := on_shared_levels(metric, data)).applies_to, data.models.values())
            ):
                shared.append(on_levels)
        except InputError:
            if strict and not lookup.is_open(metrics):
                raise
    return shared


def on_shared_levels(metric: Metric, data: Dataset) -> Metric:
    """A score of quantiles is comparable only on the levels that all the models give."""
    levels = [set(levels) for levels in map(quantile_levels, data.models.values()) if levels]
    if not levels or "levels" not in metric.parameters or metric.parameters["levels"]:
        return metric
    if not (common := set.intersection(*levels)):
        raise InputError(
            f"{metric.key} cannot be compared: it needs a quantile level that all the models give."
        )
    return metric.bind(levels=tuple(sorted(common)))


def failing_bars(
    data: Dataset, design: Design, metrics: Sequence[Metric], settings: Settings
) -> dict[str, list[str]]:
    """For each metric of width, the models whose coverage is significantly below their level."""
    found = {
        metric.key: undercovered(data, design, metric.parameters["level"], settings)
        for metric in metrics
        if metric.function in (uncertainty.interval_width.function, uncertainty.width.function)
    }
    return {key: models for key, models in found.items() if models}


def exact_only(data: Dataset, metrics: Iterable[Metric]) -> list[str]:
    """The metrics that cannot score some of these measurements, as they are censored."""
    is_censored = data.observations.censored is not None
    return [metric.key for metric in metrics if is_censored and not metric.takes_bounds]
