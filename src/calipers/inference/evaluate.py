"""From a metric and a batch to estimates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calipers.data.notes import Note
from calipers.inference.batches import Batch, Block
from calipers.inference.chance import spread_of
from calipers.inference.design import Design, Resampling
from calipers.inference.estimates import Allowances, Estimates, Notes, side_by_side
from calipers.inference.resampling import Engine, studentised
from calipers.inference.settings import Settings
from calipers.inference.terms import Influences, Resamples, Retraining, Variation
from calipers.metrics.functions import FunctionMetric
from calipers.metrics.kinds import RowMetric
from calipers.metrics.record import Metric
from calipers.metrics.statistic import ReferenceInputs, Replicates
from calipers.metrics.tallies import Units
from calipers.runtime.caching import cached
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Floats, Ints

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

    # Whether only differences are wanted. Those need no model's own interval or reference, and a
    # mean of groups must keep an influence for each of the design's own units.
    for_pairs: bool = False
    # The models that were trained several times on the same rows.
    retrained: frozenset[str] = frozenset()
    groups_are_tasks: bool = False

    def __post_init__(self) -> None:
        self.engine = Engine(self.settings)

    @cached
    def pooled_resampling(self) -> Resampling:
        return self.pooled.resampling(self.settings.generator("dealing"))

    @np.errstate(all="ignore")
    def estimates(self, metric: Metric, models: list[str], batch: Batch) -> Estimates:
        rows = sum(block.slices.bounds[-1] for block in batch.blocks.values())
        threaded = rows > 20_000 and not isinstance(metric, FunctionMetric)

        def of_model(model: str) -> Estimates:
            if model in batch.blocks:
                return _Evaluation(self, metric, batch, model).estimates()
            return self.of_one(metric, batch, model, np.full(len(batch.subsets), np.nan), {})

        return side_by_side(list(in_parallel(of_model, models, threaded)))

    def of_one(
        self, metric: Metric, batch: Batch, model: str, values: Floats, notes: dict[int, Note]
    ) -> Estimates:
        """One model's values alone."""
        rows = batch.count_rows(model) if model in batch.blocks else np.zeros(len(values), np.intp)
        absent = Note("undefined", reason="the model has no rows here")
        notes = notes | dict.fromkeys(np.flatnonzero(rows == 0).tolist(), absent)
        return Estimates(
            metric,
            [model],
            batch.subsets,
            values[None],
            rows[None],
            batch.design,
            notes={(0, subset): [note] for subset, note in notes.items()},
        )


class _Evaluation:
    """One metric of one model in one batch."""

    def __init__(self, evaluator: Evaluator, metric: Metric, batch: Batch, model: str) -> None:
        self.evaluator = evaluator
        self.metric = metric
        self.batch = batch
        self.model = model
        self.block: Block = batch.blocks[model]
        self.design, self.settings = batch.design, evaluator.settings
        self.units = Units(self.block.slices, self.design.size, self.block.unit, self.block.weights)
        self.statistic = batch.statistic(metric, model)
        self.notes = {int(self.block.subset[at]): x for at, x in self.statistic.notes.items()}

    def estimates(self) -> Estimates:
        statistic = self.statistic
        known = dict[str, Any]()
        if self.settings.n_resamples and statistic.reference and not self.evaluator.for_pairs:
            ranges = statistic.reference(self._reference_inputs())
            known["reference"] = self._over_runs(ranges)[None]
        if self.settings.n_resamples and not self.metric.no_interval:
            if statistic.influence:
                known["variation"] = self._influences(statistic.influence(self.units))
            elif statistic.resampler:
                known["variation"], known["design"] = self._resamples()
            known["allowances"] = self._allowances()
        values = self._over_runs(statistic.values)
        found = self.evaluator.of_one(self.metric, self.batch, self.model, values, self.notes)
        if self.batch.runs:
            has_run = self._by_run(np.ones(len(statistic.values))) > 0
            known["by_run"] = np.where(has_run, self._by_run(statistic.values), np.nan)[None]
        elif self.batch.in_runs:
            known |= self._of_inferred_runs(self.batch.in_runs, known.get("variation"))
        if "variation" in known and self.model in self.evaluator.retrained:
            known["notes"] = self._noting_single_runs(found.notes, known["variation"].retraining)
        return replace(found, **known) if known else found

    def _of_inferred_runs(self, in_runs: Batch, variation: Variation | None) -> dict[str, Any]:
        """What retraining adds, as if the runs had been declared."""
        each = _Evaluation(self.evaluator, self.metric, in_runs, self.model).estimates()
        if variation and each.retraining:
            # A run that is too small to have a value shows nothing of retraining.
            variation = replace(
                variation, retraining=Retraining(*map(np.nan_to_num, each.retraining))
            )
        return {"by_run": each.by_run} | ({"variation": variation} if variation else {})

    @staticmethod
    def _noting_single_runs(notes: Notes, retraining: Retraining | None) -> Notes:
        """The other subsets' runs are no guide to how much a subset's only one is off."""
        single = np.flatnonzero(retraining.runs[0] == 1).tolist() if retraining else []
        return {
            **notes,
            **{(0, at): [*notes.get((0, at), ()), Note("one_training")] for at in single},
        }

    def _influences(self, terms: Floats) -> Influences:
        is_drawn = self.metric.method == "studentised" and self.statistic.resampler
        bounds = self._studentised(terms) if is_drawn and not self.evaluator.for_pairs else None
        return Influences(*self._with_runs(terms), studentised=bounds)

    def _with_runs(self, terms: Floats) -> tuple[Floats, Retraining | None]:
        """Average each subset's terms over its runs, and find what those runs show of
        retraining.
        """
        values = self.statistic.values
        retraining = None
        terms[~np.isfinite(values)] = np.nan
        if self.batch.runs:
            noise = 0 * terms if self.metric.method == "distance" else terms
            values, noise, has_run = (
                self._by_run(x)[None] for x in (values, noise, np.ones(len(terms)))
            )
            retraining = Retraining.of(values, noise, has_run, self.design.training)
        return self._over_runs(terms)[None], retraining

    def _allowances(self) -> Allowances:
        statistic = self.statistic
        bias: Any = 0.0
        if statistic.influence and statistic.bias and (matters := self._bias_matters()).any():
            bias = np.where(matters[self.block.subset], statistic.bias(self.units), 0.0)
        each = (
            np.broadcast_to(x, len(statistic.values))
            for x in (bias, statistic.unseen, statistic.counted)
        )
        return Allowances(*(self._over_runs(x)[None] for x in each))

    def _bias_matters(self) -> Bools:
        """For each subset. A mean of many slices keeps their bias, while its error shrinks."""
        groups = self.evaluator.averaged if self.batch.subsets[0].scope == "group" else 1
        slices = groups * len(self.block.subset) // len(self.batch.subsets)
        units = np.full(len(self.batch.subsets), self.design.sizes)
        np.minimum.at(units, self.block.subset, self.block.slices.sizes)
        return np.asarray(slices > np.maximum(1, units / 8))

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

    def _reference_inputs(self) -> ReferenceInputs:
        rows = np.minimum(
            self.design.balance.effective_rows[self.block.subset], self.batch.slice_rows(self.model)
        )
        units = None if self.design.independent else self._resampled_units()[0]
        level = 1 - self.settings.looks(self.design.count).now(1 - self.settings.confidence_level)
        return ReferenceInputs(self.settings.generator("reference"), level, rows, units)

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

    def _replicates(self, jointly: bool = False) -> tuple[Replicates, int]:
        """The resamples, and the fewest units that any way of drawing them has."""
        assert self.statistic.resampler
        units, ways, used = self._resampled_units(jointly)
        cells = units.slices.count * max(units.size, 32)
        if isinstance(self.metric, RowMetric):  # Its resamples are one matrix product.
            cells = units.size // 2 + 16 * units.slices.count
        # A user's function may not be safe to call from two threads.
        threaded = not isinstance(self.metric, FunctionMetric)
        resample = self.statistic.resampler(units)
        replicates = self.evaluator.engine.run(resample, ways, cells, used, threaded)
        return replicates, min(*ways, len(used))

    def _resamples(self) -> tuple[Resamples, Design]:
        jointly = self.evaluator.overlap and self.batch.subsets[0].scope == "group"
        replicates, units = self._replicates(jointly)
        is_distance = self.metric.method == "distance"
        design = self.design.resampled(units, "distances" if is_distance else "resamples")
        terms = replicates.values - (0 if is_distance else self.statistic.values[:, None])
        return Resamples(*self._with_runs(np.where(np.isfinite(terms), terms, np.nan))), design

    def _studentised(self, influences: Floats) -> Floats | None:
        if (
            self.batch.runs
            or self.batch.in_runs
            or self.settings.sequential
            or not self.design.exchangeable
            or self.design.size < 2
        ):
            return None
        influences = self._over_runs(influences)  # NaN in the subsets that the model lacks.
        spread = spread_of(self.design, influences)
        is_small = spread.degrees_of_freedom < CLOSED_FORM_UNITS
        is_wanted = (is_small | (np.abs(spread.skew) > CLOSED_FORM_SKEW)) & (spread.error > 0)
        if not len(wanted := np.flatnonzero(is_wanted)):
            return None
        part = self
        if not is_wanted.all():
            batch = self.batch.part(self.model, wanted)
            part = _Evaluation(self.evaluator, self.metric, batch, self.model)
            spread = spread_of(part.design, influences[wanted])
        replicates = part._replicates()[0]
        undefined = np.count_nonzero(~np.isfinite(replicates.values), axis=1)
        for at, count in zip(wanted.tolist(), undefined.tolist(), strict=True):
            if count:
                total = self.settings.n_resamples
                self.notes[at] = Note("undefined_resamples", count=count, total=total)
        level = self.settings.confidence_level
        bounds = np.full((1, len(influences), 2), np.nan)
        bounds[0, wanted] = studentised(
            self.metric, part.statistic.values, spread, replicates, level
        )
        return bounds
