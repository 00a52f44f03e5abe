"""Molecules, clusters or periods that several tasks were scored on.

A model that happens to suit those does well on all such tasks at once, and more tasks do not
average that away. So they are a factor that is crossed with the tasks, as shared seeds are.
"""

from typing import NamedTuple

import numpy as np

from calipers.data.labels import spans
from calipers.inference.design import Design
from calipers.inference.estimates import Estimates
from calipers.inference.terms import Resamples
from calipers.typing import Floats, Ints

# More levels than this are dealt into so many, so that a pair of models costs little to test.
_MOST_LEVELS = 64


class SharedLevels(NamedTuple):
    # The level of each of the design's units, after dealing, and the number of those levels.
    of_unit: Ints
    size: int
    # What was sampled, and how many.
    noun: str
    sampled: int

    @classmethod
    def of(cls, design: Design, task: Ints) -> "SharedLevels | None":
        """The ids, clusters or periods that several tasks share, or None if they share none."""
        if design.unit is None or design.is_of_values:
            return None
        codes = design.sampled.codes if design.sampled else np.arange(design.size)
        noun = design.noun
        if design.timeline:
            codes = design.timeline.blocks(design.timeline.axes(design.unit_weights)[0])
        if (count := int(codes.max()) + 1) < 2 or not spans(codes[design.unit], task):
            return None
        dealt = np.random.default_rng(0).permutation(count)[codes] % _MOST_LEVELS
        return cls(dealt, min(count, _MOST_LEVELS), noun, count)

    def effects(self, estimates: Estimates, units: Ints) -> Floats:
        """Each level's part in the error of some tasks' values, as (models, tasks, levels).

        `units` are those of each task. Resamples, which the tasks share too, serve as levels.
        """
        effects = np.zeros((*estimates.values.shape, self.size))
        if isinstance(variation := estimates.variation, Resamples):
            if estimates.metric.method != "distance":
                drawn = np.nan_to_num(variation.terms[..., : self.size])
                effects[..., : drawn.shape[-1]] = drawn / np.sqrt(drawn.shape[-1])
        elif variation:
            for model, task in np.ndindex(estimates.values.shape):
                terms = np.nan_to_num(variation.terms[model, task])
                effects[model, task] = np.bincount(self.of_unit[units[task]], terms, self.size)
            effects *= np.sqrt(self.size / (self.size - 1))
        return effects
