"""A weighted mean of groups that are fixed. It is built up a batch at a time."""

from typing import Any

import numpy as np

from calipers.data.notes import Note
from calipers.inference.balance import Balance
from calipers.inference.designs.crossed import summed
from calipers.inference.designs.runs import Retraining
from calipers.inference.estimates import Estimates, Subset
from calipers.inference.evaluate import Evaluator
from calipers.runtime.caching import cached
from calipers.typing import Floats, Ints

# More independent units than this are dealt into so many, so that a pair costs little to test.
_MOST_UNITS = 1 << 15


class MeanOfGroups:
    def __init__(self, evaluator: Evaluator, first: Estimates) -> None:
        self.evaluator, shape = evaluator, (len(first.models), 1)
        self.total = Estimates(
            first.metric,
            first.models,
            [Subset("mean_of_groups")],
            np.zeros(shape),
            np.zeros(shape, int),
            evaluator.pooled,
            bias=np.zeros(shape),
            unseen=np.zeros(shape),
            counted=np.ones(shape),
            why_not=first.why_not,
            are_folds=first.are_folds,
        )
        self.balances: list[Balance] = []
        self.weights: list[Floats] = []
        self.without_value: list[list[str | None]] = [[] for _ in first.models]
        self.rng = evaluator.settings.generator("shuffling")

    @np.errstate(all="ignore")
    def add(self, part: Estimates, pooled_units: Ints, weights: Floats) -> None:
        """`weights` has one for each model and group. A group of weight 0 may lack a value."""
        total, counts = self.total, weights > 0

        def weighed(values: Any) -> Any:
            shape = weights.shape + (1,) * (np.ndim(values) - 2)
            return np.where(counts.reshape(shape), weights.reshape(shape) * values, 0)

        total.values += weighed(part.values).sum(axis=1, keepdims=True)
        total.rows += (part.rows * counts).sum(axis=1, keepdims=True)
        total.bias += weighed(part.bias).sum(axis=1, keepdims=True)
        total.unseen = np.fmax(total.unseen, weighed(part.unseen).max(axis=1, keepdims=True))
        total.counted = np.fmin(total.counted, np.fmin.reduce(part.counted, 1, keepdims=True))
        for model, at in zip(*np.nonzero(counts & ~np.isfinite(part.values)), strict=True):
            self.without_value[model].append(part.subsets[at].group)
        is_used = counts.any(axis=0)
        self.balances.append(part.design.balance.take(is_used))
        self.weights.append(weights.max(axis=0)[is_used])
        if part.reference is not None:
            self._add_reference(weighed(part.reference))
        if part.deviations is None:
            return
        if part.resampled:
            total.design, total.resampled = part.design, True
        places = self._places(part, pooled_units)
        deviations = weighed(_filled(part.deviations) if part.resampled else part.deviations)
        total.deviations = self._scattered(total.deviations, deviations, places)
        if part.retraining:
            effects, noise, count = total.retraining or (0, None, 1)
            total.retraining = Retraining(
                effects + weighed(part.retraining.effects).sum(axis=1, keepdims=True),
                self._scattered(noise, weighed(np.nan_to_num(part.retraining.noise)), places),
                np.fmax(count, np.fmax.reduce(part.retraining.runs, axis=1, keepdims=True)),
            )

    def _places(self, part: Estimates, pooled_units: Ints) -> Ints:
        """Where each group's deviations go. Groups that share no unit share no resample."""
        if not part.resampled:
            return pooled_units
        places = np.tile(np.arange(self.evaluator.settings.n_resamples), (len(part.subsets), 1))
        return places if self.evaluator.overlap else self.rng.permuted(places, axis=1)

    @cached
    def _dealing(self) -> Ints:
        return self.rng.integers(_MOST_UNITS, size=self.evaluator.pooled.size)

    def _scattered(self, total: Floats | None, deviations: Floats, places: Ints) -> Floats:
        pooled = self.evaluator.pooled
        is_dealt = pooled.exchangeable and pooled.size > _MOST_UNITS and not self.total.resampled
        if total is None:
            size = _MOST_UNITS if is_dealt else pooled.size
            size = places.shape[1] if self.total.resampled else size
            total = np.zeros((len(deviations), 1, *deviations.shape[2:-1], size))
        for group, own in enumerate(places):
            terms = deviations[:, group]
            if is_dealt:
                dealt = self._dealing[own]
                own, terms = np.unique(dealt), summed(terms, dealt)
            total[:, 0][..., own] += terms
        return total

    def _add_reference(self, reference: Floats) -> None:
        """Means add, and so do the squares of the distances from them."""
        squares = (reference - reference[..., 1:2]) ** 2
        squares[..., 1] = reference[..., 1]
        before = 0 if self.total.reference is None else self.total.reference
        self.total.reference = before + squares.sum(axis=1, keepdims=True)

    @np.errstate(all="ignore")
    def estimates(self) -> Estimates:
        total, weights = self.total, np.concatenate(self.weights)
        free_units = self.evaluator.pooled.size - 1
        if total.resampled and self.evaluator.overlap:
            free_units = min(self.evaluator.pooled_resampling.ways) - 1
        balance = Balance.stacked(self.balances).of_mean(weights, free_units)
        total.design = total.design.with_balance(Balance.stacked([balance]))
        total.design.size = free_units + 1
        if total.reference is not None:
            below, middle, above = np.moveaxis(total.reference, -1, 0)
            total.reference = np.dstack([middle - below**0.5, middle, middle + above**0.5])
        for model, groups in enumerate(self.without_value):
            if groups:
                total.values[model] = np.nan
                total.notes[model, 0].append(Note("groups_without_value", groups=groups))
        return total


def _filled(strays: Floats) -> Floats:
    """An undefined resample of one group keeps its value. The others then count for more."""
    is_defined = np.isfinite(strays)
    return np.asarray(np.where(is_defined, strays, 0) / np.sqrt(is_defined.mean(-1, keepdims=True)))
