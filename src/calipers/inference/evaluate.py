"""From a metric and a batch to estimates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data.notes import Note
from calipers.inference.batches import Batch, Block
from calipers.inference.design import Design, Resampling, Settings
from calipers.inference.designs.runs import Retraining
from calipers.inference.estimates import Estimates
from calipers.inference.resampling import Distances, Engine, Resampled, studentised
from calipers.metrics.functions import FunctionMetric
from calipers.metrics.record import Metric
from calipers.metrics.statistic import Chance, Replicates, Statistic
from calipers.metrics.tallies import Units
from calipers.runtime.caching import cached
from calipers.runtime.threads import in_parallel
from calipers.typing import Floats, Ints

# From this many units on, and up to this skewness of the estimate, a closed form does as well as
# the bootstrap-t. docs/statistics.md has the simulation.
CLOSED_FORM_UNITS = 100
CLOSED_FORM_SKEW = 0.12


@dataclass
class Evaluator:
    """Evaluates the batches of one dataset."""

    pooled: Design
    settings: Settings
    # Whether groups have units in common, and so must be resampled together.
    overlap: bool = False
    # How many groups a mean is taken of.
    averaged: int = 1
    are_folds: bool = False

    def __post_init__(self) -> None:
        self.engine = Engine(self.settings)

    @cached
    def pooled_resampling(self) -> Resampling:
        return self.pooled.resampling(self.settings.generator("dealing"))

    @np.errstate(all="ignore")
    def estimates(self, metric: Metric, models: list[str], batch: Batch) -> Estimates:
        shape = len(models), len(batch.subsets)
        found = Estimates(
            metric,
            models,
            batch.subsets,
            np.full(shape, np.nan),
            np.zeros(shape, int),
            batch.design,
            are_folds=self.are_folds,
        )
        found.bias, found.unseen, found.counted = np.zeros(shape), np.zeros(shape), np.ones(shape)
        if self.settings.n_resamples and metric.no_interval:
            found.why_not = Note("no_interval", reason=metric.no_interval)
        tasks = [_Task(self, metric, batch, model) for model in models if model in batch.blocks]
        is_large = sum(task.block.slices.bounds[-1] for task in tasks) > 20_000
        threaded = is_large and not isinstance(metric, FunctionMetric)
        for task in in_parallel(_Task.run, tasks, threaded):
            task.enter(found, models.index(task.model))
        for at in zip(*np.nonzero(found.rows == 0), strict=True):
            found.notes[at].append(Note("undefined", reason="the model has no rows here"))
        return found


class _Task:
    """One metric of one model in one batch."""

    def __init__(self, evaluator: Evaluator, metric: Metric, batch: Batch, model: str) -> None:
        self.evaluator, self.metric, self.batch, self.model = evaluator, metric, batch, model
        self.block: Block = batch.blocks[model]
        self.design, self.settings = batch.design, evaluator.settings
        self.units = Units(self.block.slices, self.design.size, self.block.unit, self.block.weights)
        self.fields: dict[str, Any] = {}
        self.retraining: Retraining | None = None
        self.resampled: Design | None = None

    def run(self) -> "_Task":
        statistic = self.batch.statistic(self.metric, self.model)
        self.notes = {int(self.block.subset[at]): note for at, note in statistic.notes.items()}
        self.fields["values"] = self._over_runs(statistic.values)
        if self.settings.n_resamples:
            if statistic.reference:
                self.fields["reference"] = self._over_runs(statistic.reference(self._chance()))
            if not self.metric.no_interval:
                self._add_deviations(statistic)
        return self

    def _add_deviations(self, statistic: Statistic) -> None:
        if statistic.influence:
            deviations = statistic.influence(self.units)
            if statistic.bias and self._bias_matters:
                self.fields["bias"] = self._over_runs(statistic.bias(self.units))
            if self.metric.method == "studentised" and statistic.resampler:
                self._add_studentised(statistic, deviations)
        elif statistic.resampler:
            deviations = self._strays(statistic)
        else:
            return
        deviations[~np.isfinite(statistic.values)] = np.nan
        for name in ("counted", "unseen"):
            each = np.broadcast_to(getattr(statistic, name), len(statistic.values))
            self.fields[name] = self._over_runs(each)
        self.fields["deviations"] = self._over_runs(deviations)
        if self.batch.runs:
            noise = 0 * deviations if self.metric.method == "distance" else deviations
            has_run = self._by_run(np.ones(len(deviations))) > 0
            self.retraining = Retraining.of(
                self._by_run(statistic.values), self._by_run(noise), has_run
            )

    @property
    def _bias_matters(self) -> bool:
        """A mean of many slices keeps their bias, while its error shrinks."""
        groups = self.evaluator.averaged if self.batch.subsets[0].scope == "group" else 1
        slices = groups * len(self.block.subset) // len(self.batch.subsets)
        units = min(self.design.size, self.block.slices.sizes.min())
        return bool(slices > max(1, units / 8))

    def _by_run(self, per_slice: Floats) -> Floats:
        result = np.zeros((len(self.batch.subsets), self.batch.runs or 1, *per_slice.shape[1:]))
        result[self.block.subset, self.block.run] = per_slice
        return result

    def _over_runs(self, per_slice: Floats) -> Floats:
        """Each subset's mean over its runs. NaN for a subset that has none."""
        if not self.batch.runs and len(per_slice) == len(self.batch.subsets):
            return per_slice
        counts = np.bincount(self.block.subset, minlength=len(self.batch.subsets))
        return np.asarray((self._by_run(per_slice).sum(axis=1).T / counts).T)

    def _chance(self) -> Chance:
        rows = np.minimum(
            self.design.balance.effective_rows[self.block.subset], self.batch.slice_rows(self.model)
        )
        units = None if self.design.independent else self._resampled_units()[0]
        return Chance(
            self.settings.generator("reference"), self.settings.confidence_level, rows, units
        )

    def _resampled_units(self, jointly: bool = False) -> tuple[Units, tuple[int, ...], Ints]:
        """The rows' units of resampling, how those are drawn, and which of the drawn they are."""
        if jointly:
            of_unit, ways = self.evaluator.pooled_resampling
            of_unit = of_unit[self.batch.pooled_units]
        else:
            of_unit, ways = self.design.resampling(self.settings.generator("dealing"))
            if self.design.exchangeable and ways == (self.design.size,):
                return self.units, ways, of_unit
            of_unit = np.broadcast_to(of_unit, self.batch.pooled_units.shape)
        is_used = np.bincount(of_unit.ravel()) > 0
        subset = self.block.slices.per_row(self.block.subset)
        of_row = (is_used.cumsum() - 1)[of_unit[subset, self.units.unit_of_row]]
        used = is_used.nonzero()[0]
        return Units(self.block.slices, len(used), of_row, self.block.weights), ways, used

    def _replicates(self, statistic: Statistic, jointly: bool = False) -> tuple[Replicates, int]:
        """The resamples, and the fewest units that any way of drawing them has."""
        assert statistic.resampler
        units, ways, used = self._resampled_units(jointly)
        cells = units.slices.count * max(units.size, 32)
        # A user's function may not be safe to call from two threads.
        threaded = not isinstance(self.metric, FunctionMetric)
        resample = statistic.resampler(units)
        return self.evaluator.engine.run(resample, ways, cells, used, threaded), min(
            *ways, len(used)
        )

    def _strays(self, statistic: Statistic) -> Floats:
        jointly = self.evaluator.overlap and self.batch.subsets[0].scope == "group"
        replicates, units = self._replicates(statistic, jointly)
        is_distance = self.metric.method == "distance"
        balance = self.design.balance.with_at_most(units - 1)
        self.resampled = (Distances if is_distance else Resampled).of_units(units, balance)
        self.resampled.noun, self.resampled.enough = self.design.noun, self.design.enough
        strays = replicates.values - (0 if is_distance else statistic.values[:, None])
        return np.where(np.isfinite(strays), strays, np.nan)

    def _add_studentised(self, statistic: Statistic, influences: Floats) -> None:
        if self.batch.runs or not self.design.exchangeable or self.design.size < 2:
            return
        if len(influences) < len(self.batch.subsets):
            return
        spread = self.design.spread(influences)
        is_small = spread.degrees_of_freedom < CLOSED_FORM_UNITS
        wanted = (is_small | (np.abs(spread.skew) > CLOSED_FORM_SKEW)) & (spread.error > 0)
        if wanted.any():
            replicates, level = self._replicates(statistic)[0], self.settings.confidence_level
            bounds = studentised(self.metric, statistic.values, spread, replicates, level)
            self.fields["studentised"] = np.where(wanted[:, None], bounds, np.nan)
            undefined = np.count_nonzero(~np.isfinite(replicates.values), axis=1)
            for at in np.flatnonzero(wanted & (undefined > 0)).tolist():
                total = self.settings.n_resamples
                self.notes[at] = Note("undefined_resamples", count=int(undefined[at]), total=total)

    def enter(self, found: Estimates, at: int) -> None:
        """Put this model's part into the estimates of all."""
        models = len(found.models)
        found.rows[at] = self.batch.count_rows(self.model)
        for name, values in self.fields.items():
            if getattr(found, name) is None:
                setattr(found, name, np.full((models, *values.shape), np.nan))
            getattr(found, name)[at] = values
        if self.retraining:
            found.retraining = found.retraining or Retraining._make(
                np.full((models, *part.shape), np.nan) for part in self.retraining
            )
            for whole, part in zip(found.retraining, self.retraining, strict=True):
                whole[at] = part
        if self.resampled:
            found.design, found.resampled = self.resampled, True
        for subset, note in self.notes.items():
            found.notes[at, subset].append(note)
