"""A number for each run's curve, and the tests between strategies that follow from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import ndtri, stdtrit

from calipers.analyses.assessment import Comparing, concluded
from calipers.analyses.campaign.curves import Curves
from calipers.data.notes import Note
from calipers.inference.balance import Balance
from calipers.inference.contrasts import Pairs
from calipers.inference.design import Design, Settings
from calipers.inference.designs.samples import Runs
from calipers.inference.estimates import Estimates, Subset
from calipers.metrics.record import Metric
from calipers.results.campaign import Summary, SummaryDifference
from calipers.results.document import two_digits
from calipers.results.rows import Difference, or_none
from calipers.results.wording import paragraph, worded
from calipers.typing import Floats

# By strategy and run.
ByRun = dict[str, dict[str, float]]
_POWER = 0.8
_MOST_SEEDS = 1000


def on_one_grid(curves: dict[str, Curves]) -> tuple[dict[str, Floats], Note | None]:
    """The curves at the points where they are compared, and what to say if those are not theirs.

    Those are the rounds that all have. Or they are the counts of measurements of the strategy with
    the fewest, as far as every run reaches, so that only finer curves are interpolated.
    """
    if all(own.measured is None for own in curves.values()):
        shared = reduce(np.intersect1d, (own.rounds for own in curves.values()))
        if not len(shared):
            return {}, Note("no_common_budget")
        found = {name: x.values[:, np.isin(x.rounds, shared)] for name, x in curves.items()}
        is_whole = all(len(own.rounds) == len(shared) for own in curves.values())
        return found, None if is_whole else Note("equal_rounds", count=len(shared))
    axes = [own.progress.mean(axis=0) for own in curves.values()]
    if all(len(x) == len(axes[0]) and np.allclose(x, axes[0], rtol=0.02, atol=0) for x in axes):
        return {name: own.values for name, own in curves.items()}, None
    start = max(own.progress[:, 0].max() for own in curves.values())
    end = min(own.progress[:, -1].min() for own in curves.values())
    if start > end:
        return {}, Note("no_common_budget")
    inside = (own[(start <= own) & (own <= end)] for own in axes)
    grid = min(filter(len, inside), key=len, default=np.array([end]))
    found = {
        name: np.array(
            [np.interp(grid, *run) for run in zip(own.progress, own.values, strict=True)]
        )
        for name, own in curves.items()
    }
    return found, Note("equal_measurements", count=round(grid[-1]))


def summarised(values: Floats) -> dict[str, Floats]:
    return {
        "final": values[:, -1],
        "area": values.mean(axis=1),
        "change": values[:, -1] - values[:, 0],
    }


@dataclass
class Judge:
    """The intervals and tests of one summary. Runs with the same label are paired."""

    metric: Metric
    summary: str
    values: ByRun
    settings: Settings

    def _estimates(self, models: list[str]) -> Estimates:
        runs = {
            run: at
            for at, run in enumerate(dict.fromkeys(x for m in models for x in self.values[m]))
        }
        counts = np.array([[len(self.values[model])] for model in models])
        means, deviations = np.zeros((len(models), 1)), np.zeros((len(models), 1, len(runs)))
        fewest = int(counts.min())
        for at, model in enumerate(models):
            own = np.array(list(self.values[model].values()))
            means[at] = own.mean()
            # The design corrects for the fewest runs, so each strategy is put on that footing.
            scale = math.sqrt((1 - 1 / fewest) / max(len(own) * (len(own) - 1), 1))
            deviations[at, 0, [runs[run] for run in self.values[model]]] = (own - means[at]) * scale
        design = Design.together([Runs.of_units(fewest, Balance.even(fewest))])
        known = deviations if self.settings.n_resamples else None
        return Estimates(self.metric, models, [Subset()], means, counts, design, known)

    def summaries(self) -> Iterator[Summary]:
        for model in self.values:
            (x,) = concluded(self._estimates([model]), self.settings, True).scores
            yield Summary(model, x.metric, self.summary, x.value, x.low, x.high, x.note)

    def pairs(
        self, wanted: list[tuple[str, str]], margin: float | None
    ) -> Iterator[SummaryDifference]:
        """A strategy with one run is in no test, so that it does not spoil those of the others."""
        wanted = [pair for pair in wanted if set(pair) <= self.values.keys()]
        tested = [pair for pair in wanted if min(len(self.values[x]) for x in pair) > 1]
        found: dict[tuple[str, str], Difference] = {}
        for own in filter(None, [tested, [pair for pair in wanted if pair not in tested]]):
            models = list(dict.fromkeys(model for pair in own for model in pair))
            pairs = Pairs(*np.array([[models.index(x) for x in pair] for pair in own]).T)
            comparing = Comparing(pairs, {self.metric.key: margin})
            rows = concluded(self._estimates(models), self.settings, True, comparing).differences
            found |= dict(zip(own, rows, strict=True))
        for row in map(found.__getitem__, wanted):
            note = " ".join(filter(None, [row.note, self._seeds_needed(row, len(tested))])) or None
            yield SummaryDifference(**vars(replace(row, note=note)), summary=self.summary)

    def _seeds_needed(self, row: Difference, tests: int) -> str | None:
        """For a test that would find a true difference of this size four times in five."""
        if row.verdict != "undecided" or row.p_value is None or self.metric.ideal is not None:
            return None
        runs = min(len(self.values[model]) for model in (row.model_a, row.model_b))
        t, z = -stdtrit(runs - 1, row.p_value / 2), -ndtri(self.settings.significance / tests / 2)
        needed = runs * ((z + ndtri(_POWER)) / max(t, 1e-9)) ** 2 + z**2 / 2
        if needed > _MOST_SEEDS:
            return worded(Note("too_many_seeds", count=_MOST_SEEDS))
        return worded(Note("seeds_needed", count=max(int(two_digits(needed)), runs + 1)))


def experiments_to_match(
    model: str, metric: Metric, curves: Curves, baseline: Curves, settings: Settings
) -> Summary:
    """Where the mean curve first reaches the baseline's final value.

    The interval runs from where the curve might have reached it to where it surely has.
    """
    sign, counts = 1 if metric.better == "higher" else -1, curves.progress.mean(axis=0)
    gaps = sign * (curves.values.mean(axis=0) - baseline.values[:, -1].mean())
    gaps[np.abs(gaps) <= 1e-12 * np.abs(curves.values).max()] = 0

    def crossing(heights: Floats) -> float:
        if not (heights >= 0).any():
            return math.nan
        at = int((heights >= 0).argmax())
        return float(
            np.interp(0, heights[at - 1 : at + 1], counts[at - 1 : at + 1]) if at else counts[0]
        )

    value, low, high = crossing(gaps), math.nan, math.nan
    fewest, notes = min(len(curves.runs), len(baseline.runs)), list[Note]()
    if settings.n_resamples and fewest > 1 and curves is not baseline:
        runs = {run: at for at, run in enumerate(dict.fromkeys(curves.runs + baseline.runs))}
        deviations = np.zeros((len(runs), len(counts)))
        for own, values in ((curves, curves.values), (baseline, -baseline.values[:, -1:])):
            scale = math.sqrt(len(values) * (len(values) - 1))
            deviations[[runs[run] for run in own.runs]] += (values - values.mean(axis=0)) / scale
        margin = np.linalg.norm(deviations, axis=0) * stdtrit(
            fewest - 1, (1 + settings.confidence_level) / 2
        )
        low, high = crossing(gaps + margin), crossing(gaps - margin)
        if math.isnan(high) and not math.isnan(value):
            notes.append(Note("may_not_match", count=round(counts[-1])))
        low = counts[-1] if math.isnan(low) else low
    if math.isnan(value):
        notes.append(Note("no_match", count=round(counts[-1])))
    elif gaps[0] > 0:
        notes.append(Note("matched_at_once"))
    return Summary(
        model,
        metric.key,
        "experiments_to_match",
        value,
        or_none(float(low)),
        or_none(high),
        paragraph(notes),
    )
