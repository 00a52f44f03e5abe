"""Each run's value in each round, from any of the three kinds of input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, numbered, rows_by_code, stable_order
from calipers.errors import InputError
from calipers.inference.layout import Layout, are_tiny
from calipers.inference.settings import Settings
from calipers.kernels.slices import Slices
from calipers.metrics import selection
from calipers.metrics.record import Metric
from calipers.runtime.caching import cached
from calipers.typing import Floats, Ints

# Curves are summarised as far as this share of their runs goes.
_MOST_RUNS = 0.8


class Curves(NamedTuple):
    """One metric of one strategy. Both arrays are (runs, rounds), with NaN where a run has none."""

    runs: Labels
    # The rounds' places among those of all strategies.
    rounds: Ints
    values: Floats
    # How many experiments had been spent, for a metric of all so far.
    measured: Floats | None
    # What a run is. Over new tasks, each task takes the place of a run.
    noun: str = "run"
    # How many runs they are worth, if each stands for several tasks.
    worth: float = math.inf
    # Over new tasks: each seed's own curve, as (tasks, seeds, rounds), and those seeds.
    by_seed: Floats | None = None
    seeds: Labels | None = None
    # The rounds that are drawn, but have too few rows to be summarised.
    tiny: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.runs.texts())

    def of_runs(self, is_kept: Any) -> "Curves":
        kept = np.flatnonzero(is_kept)
        measured = None if self.measured is None else self.measured[kept]
        by_seed = None if self.by_seed is None else self.by_seed[kept]
        values = self.values[kept]
        return self._replace(
            runs=self.runs[kept], values=values, measured=measured, by_seed=by_seed
        )

    def _at(self, rounds: Ints, taken: Ints) -> "Curves":
        """These curves on some rounds. Each run takes its value from the round that `taken`
        gives.
        """
        by_seed = (
            None if self.by_seed is None else np.take_along_axis(self.by_seed, taken[:, None], 2)
        )
        values = np.take_along_axis(self.values, taken, 1)
        return self._replace(rounds=self.rounds[rounds], values=values, by_seed=by_seed)

    def seed_by_seed(self, function: "Callable[[Curves], Floats]") -> Floats | None:
        """A function of each seed's curves, with the seeds along a last axis."""
        if self.by_seed is None:
            return None
        each = (self._replace(values=of_seed) for of_seed in self.by_seed.swapaxes(0, 1))
        return np.stack(list(map(function, each)), axis=-1)

    def complete(self) -> "Curves":
        """These curves without the runs that lack a round."""
        return self.of_runs(~np.isnan(self.values).any(axis=1))

    def settled(self) -> "Curves":
        """These curves on the rounds that most runs reach.

        A run that stopped keeps what it had found.
        """
        present = self.of_runs(~np.isnan(self.values).all(axis=1))
        has = ~np.isnan(present.values)
        is_usual = has.sum(axis=0) >= math.ceil(_MOST_RUNS * len(has) - 1e-9)
        kept = np.flatnonzero(is_usual & ~np.isin(present.rounds, present.tiny))
        if present.measured is None:
            return present._at(kept, kept[None])
        last = np.maximum.accumulate(np.where(has, np.arange(has.shape[1]), 0), axis=1)[:, kept]
        measured = np.where(has, present.measured, np.nanmean(present.measured, axis=0))[:, kept]
        return present._at(kept, last)._replace(measured=measured).complete()

    @property
    def progress(self) -> Floats:
        """The experiments so far, for a metric that has them."""
        assert self.measured is not None
        return self.measured


@dataclass
class Strategy:
    """One strategy's rows. `step` is each row's place among all the rounds."""

    data: Dataset
    runs: Labels
    step: Ints
    steps: int
    # The experiments that gave no value, as (runs, rounds); and each row's candidate.
    failed: Any = 0
    ids: Ints | None = None
    # For each row of a log: the measurements so far, where the strategies differ in those.
    spent: Floats | None = None

    @cached
    def _cells(self) -> Ints:
        return self.step * len(self.runs.names) + self.runs.codes

    @cached
    def counts(self) -> Ints:
        """The rows of each run in each round, as (runs, rounds)."""
        return self._summed(None).astype(np.intp)

    def _summed(self, values: Any) -> Floats:
        sums = np.bincount(self._cells, values, self.steps * len(self.runs.names))
        return sums.reshape(self.steps, -1).T.astype(np.float64)

    def curves(self, metric: Metric) -> Curves:
        measured = None
        spent = self.counts
        if metric.describes_targets:
            spent = self.counts + self.failed
            measured = spent.cumsum(axis=1).astype(np.float64)
            values = self._so_far(metric, measured)
            is_over = measured - spent == measured[:, -1:]
            is_late = np.isnan(values) & ~is_over
            values[:, is_late[~np.isnan(values[:, -1])].any(axis=0)] = np.nan
            values[is_over] = np.nan
        else:
            values = self._in_each_round(metric)
            if self.spent is not None:
                measured = self._summed(self.spent) / self.counts
        values[~np.isfinite(values) | ~spent.any(axis=0)] = np.nan
        kept = np.flatnonzero(~np.isnan(values).all(axis=0))
        if measured is not None:
            measured = np.where(np.isnan(values), np.nan, measured)[:, kept]
        is_predicted = not metric.describes_targets and self.data.kind != "scores"
        tiny = tuple(self.tiny_rounds().tolist()) if is_predicted else ()
        return Curves(self.runs.named(self.runs.names), kept, values[:, kept], measured, tiny=tiny)

    @cached
    def _merits(self) -> Floats:
        return self.data.targets * (1 if self.data.maximize else -1)

    @cached
    def _has_repeats(self) -> bool:
        return self.ids is not None and len(numbered(self.runs.codes, self.ids)[1]) < len(self.ids)

    def _so_far(self, metric: Metric, measured: Floats) -> Floats:
        sign = 1 if self.data.maximize else -1
        if metric.function is selection.hit_rate.function:
            goal = sign * metric.parameters["threshold"]
            if self._has_repeats:
                return self._of_candidates(lambda means: np.count_nonzero(means >= goal)) / measured
            return np.asarray(self._summed(self._merits >= goal).cumsum(axis=1) / measured)
        k = 1 if metric.function is selection.top_k_max.function else metric.parameters["k"]
        if isinstance(k, str):
            raise InputError(f"{metric.key}: a campaign needs a number of rows, not a share.")
        if self._has_repeats:
            return sign * self._of_candidates(
                lambda x: np.partition(x, -k)[-k:].mean() if len(x) >= k else np.nan
            )
        values = np.full(measured.shape, np.nan)
        if k <= measured.max():
            best = np.full((len(values), k), -np.inf)
            for at, new in enumerate(self._batches):
                best = np.partition(np.hstack([best, new]), -k, axis=1)[:, -k:]
                values[:, at] = sign * best.mean(axis=1)
        return np.where(np.isfinite(values), values, np.nan)

    def _of_candidates(self, function: Any) -> Floats:
        """A function, in each round, of the candidates so far. Each counts once, at its mean."""
        assert self.ids is not None
        values = np.full(self.counts.shape, np.nan)
        for run, rows in enumerate(rows_by_code(self.runs.codes)):
            rows = rows[stable_order(self.step[rows])]
            ids = numbered(self.ids[rows])[0]
            merits = self._merits[rows]
            for step, end in enumerate(self.counts[run].cumsum().tolist()):
                values[run, step] = function(
                    np.bincount(ids[:end], merits[:end]) / np.bincount(ids[:end])
                )
        return values

    @cached
    def _batches(self) -> list[Floats]:
        """Each round's measurements as (runs, rows), signed so that higher is better."""
        merits = self._merits[stable_order(self._cells)]
        batches = []
        rounds = Slices.of_sizes(self.counts.sum(axis=0)).each()
        for at, counts in zip(rounds, self.counts.T, strict=True):
            batches.append(np.full((len(counts), counts.max()), -np.inf))
            batches[-1][np.arange(counts.max()) < counts[:, None]] = merits[at]
        return batches

    def tiny_rounds(self) -> Ints:
        """The rounds in which a run has too few predictions to count in a summary."""
        sizes = self.counts.max(axis=0)
        return np.flatnonzero(sizes)[are_tiny(sizes[sizes > 0])]

    def _in_each_round(self, metric: Metric) -> Floats:
        (model,) = self.data.models
        values = np.full(self.counts.shape, np.nan)
        for batch in self._layout.groups:
            block = batch.blocks[model]
            steps = np.array([int(x.group or 0) for x in batch.subsets])
            values[block.run, steps[block.subset]] = batch.statistic(metric, model).values
        return values

    @cached
    def _layout(self) -> Layout:
        steps = Labels(self.step, list(map(str, range(self.steps))))[:]
        by_round = Dataset(
            self.data.observations,
            self.data.models,
            {"by": steps, "run": self.runs},
            self.data.weights,
            maximize=self.data.maximize,
        )
        return Layout.of(by_round, Settings(0.95, 0, 0), may_pool=False)
