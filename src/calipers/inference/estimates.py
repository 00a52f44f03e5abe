"""Values with their influences or replicates: what every interval and test is made from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from calipers.data.arrays import ROUNDING
from calipers.data.notes import Note
from calipers.inference.design import Design
from calipers.inference.designs.runs import Retraining
from calipers.inference.spread import Spread
from calipers.metrics.record import Metric
from calipers.typing import Floats, Ints

Scope: TypeAlias = Literal["pooled", "group", "mean_of_groups"]


class Subset(NamedTuple):
    """The rows that an estimate is of."""

    scope: Scope = "pooled"
    group: str | None = None


@dataclass
class Estimates:
    """One metric, for some models and subsets. Every array starts with those two axes."""

    metric: Metric
    models: list[str]
    subsets: list[Subset]
    values: Floats
    rows: Ints
    # What turns deviations into a spread.
    design: Design
    # Each unit's influence or, if `resampled`, how far each resample strayed. NaN if unknown.
    deviations: Floats | None = None
    resampled: bool = False
    retraining: Retraining | None = None
    are_folds: bool = False
    # See `Statistic` for these four.
    bias: Any = 0.0
    unseen: Any = 0.0
    counted: Any = 1.0
    reference: Floats | None = None
    # The bootstrap-t interval, where one was drawn; else NaN.
    studentised: Floats | None = None
    # Why there are no deviations.
    why_not: Note | None = None
    notes: dict[tuple[int, int], list[Note]] = field(default_factory=lambda: defaultdict(list))

    def spread(self) -> Spread:
        assert self.deviations is not None
        return self._spread(self.deviations, self.retraining)

    def spread_of_sum(self, first: Ints, second: Ints, factors: tuple[Any, Any]) -> Spread:
        """That of a weighted sum of two models, for many pairs at once."""
        assert self.deviations is not None
        a, b = (np.broadcast_to(x, self.values[first].shape) for x in factors)
        if self.metric.method == "distance":  # A sum is off by no more than its terms together.
            a, b = np.abs(a), np.abs(b)
        deviations, other = self.deviations[first], self.deviations[second]
        deviations *= a[..., None]
        other *= b[..., None]
        deviations += other
        retraining = self.retraining and self.retraining.combined(first, second, factors)
        return self._spread(deviations, retraining)

    def _spread(self, deviations: Floats, retraining: Retraining | None) -> Spread:
        spread = self.design.spread(deviations)
        return retraining.added_to(spread, self.design, self.are_folds) if retraining else spread


def negligible(value: Any) -> Any:
    """Differences up to this size, in a metric of this size, come from rounding."""
    return 64 * ROUNDING * np.abs(value)


def side_by_side(parts: Sequence[Estimates]) -> Estimates:
    """The estimates of several sets of models, all of which have values, as one."""
    models = [name for part in parts for name in part.models]
    whole = replace(parts[0], models=models, reference=None, notes=defaultdict(list))
    for name in ("values", "rows", "deviations", "bias", "unseen", "counted"):
        if getattr(whole, name) is not None:
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
    if whole.retraining:
        fields = zip(*(part.retraining or () for part in parts), strict=True)
        whole.retraining = Retraining._make(map(np.concatenate, fields))
    return whole
