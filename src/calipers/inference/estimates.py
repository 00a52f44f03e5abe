"""The loop that `score`, `compare` and streams share: every metric, in every scope."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from calipers.data import limits
from calipers.errors import counted, warn
from calipers.inference.design import Design, Settings
from calipers.inference.intervals import FEW_UNITS, Uncertainty, interval
from calipers.inference.resampling import Contrast, Draws, engine
from calipers.inference.scopes import Layout, Scope
from calipers.metrics.functions import FunctionMetric
from calipers.metrics.lookup import Plan
from calipers.metrics.record import Metric
from calipers.metrics.statistic import Statistic
from calipers.results.rows import Score


class Estimate(NamedTuple):
    """One metric in one scope: each model's score, and the resamples of the contrasts asked for."""

    metric: Metric
    scope: Scope
    scores: list[Score]
    # The contrasts that could be resampled, in the order of the rows of `pairs`.
    contrasts: list[Contrast]
    pairs: Draws | None
    why_not: str | None


def estimates(
    layout: Layout,
    plan: Plan,
    settings: Settings,
    contrasts_of: Callable[[Metric], Sequence[Contrast]] = lambda metric: (),
) -> Iterator[Estimate]:
    most = max(len(models) for _, models in plan) * settings.n_resamples
    limits.check(most, limits.REPLICATES, "models times resamples", "Ask for fewer resamples.")
    pooled = layout.pooled.design
    if settings.n_resamples and pooled.clustered and pooled.units < FEW_UNITS:
        warn(
            f"with only {counted(pooled.units, 'cluster')} to resample, intervals are rough and "
            f"may be too narrow. They need about {FEW_UNITS}."
        )
    with engine(settings, len(plan) * layout.scopes) as resampler:
        for metric, models in plan:
            for number, (scope, statistics) in enumerate(layout.statistics(metric, models)):
                why_not = _why_no_interval(metric, scope.design, settings)
                wanted = settings.n_resamples and not why_not
                ready = [
                    i for i, statistic in enumerate(statistics) if wanted and statistic.resample
                ]
                place = {model: at for at, model in enumerate(ready)}
                contrasts = [c for c in contrasts_of(metric) if c[0] in place and c[1] in place]
                draws = pairs = None
                if ready:
                    draws, pairs = resampler.run(
                        number,
                        scope.design,
                        [statistics[i] for i in ready],
                        [(place[a], place[b], sign) for a, b, sign in contrasts],
                        # A user's function may not be safe to call from two threads.
                        threaded=not isinstance(metric, FunctionMetric),
                    )
                    if metric.method == "distance":
                        pairs = _distance_bounds(draws, pairs, contrasts, place)
                else:
                    resampler.advance(1)
                scores = []
                for i, (model, statistic) in enumerate(zip(models, statistics, strict=True)):
                    sure = Uncertainty(notes=(why_not,) if why_not and not statistic.note else ())
                    if draws and i in place:
                        level, part = settings.confidence_level, statistic.counted
                        sure = interval(metric, draws, place[i], scope.design, level, part)
                    scores.append(_score(model, metric, scope, statistic, sure, settings))
                yield Estimate(metric, scope, scores, contrasts, pairs, why_not)


def _distance_bounds(
    draws: Draws, pairs: Draws, contrasts: list[Contrast], place: dict[int, int]
) -> Draws:
    """A difference is off by no more than its two terms together."""
    reach = [draws.values[place[a]] + draws.values[place[b]] for a, b, _ in contrasts]
    return Draws(pairs.value, pairs.value[:, None] + np.reshape(reach, pairs.values.shape))


def _why_no_interval(metric: Metric, design: Design, settings: Settings) -> str | None:
    if not settings.n_resamples:
        return None
    if metric.no_interval:
        return f"No interval: {metric.no_interval}."
    if not design.shows_spread:
        unit = "cluster" if design.clustered else "row"
        return f"No interval: one {unit} cannot show how much the value varies."
    return None


def _score(
    model: str,
    metric: Metric,
    scope: Scope,
    statistic: Statistic,
    sure: Uncertainty,
    settings: Settings,
) -> Score:
    design, level = scope.design, settings.confidence_level
    notes, reference = [statistic.note, *sure.notes], [None, None]
    units, few = ("clusters", FEW_UNITS) if design.clustered else ("rows", FEW_UNITS // 2)
    if sure.method and design.units < few:
        notes.append(f"With so few {units} it is rough.")
    elif sure.method and design.degrees_of_freedom < few / 2 - 1:
        notes.append(f"A few {units} have much of the weight, so it is rough.")
    if settings.n_resamples and statistic.calibrated and math.isfinite(statistic.value):
        rows = round(design.balance.effective_rows)
        draws = statistic.calibrated(settings.generator(2), rows, design.independent)
        reference = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
        if design.clustered and metric.no_interval:
            notes.append("That range takes the rows as independent, and so may be too low.")
    return Score(
        model=model,
        scope=scope.kind,
        group=scope.group,
        metric=metric.key,
        value=statistic.value,
        low=sure.low,
        high=sure.high,
        standard_error=sure.standard_error,
        n=design.rows,
        method=sure.method,
        reference_low=reference[0],
        reference_high=reference[1],
        note=" ".join(filter(None, notes)) or None,
    )
