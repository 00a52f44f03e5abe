"""What a metric is a function of."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from calipers.data.arrays import is_constant
from calipers.data.predictions import Normal, Prediction
from calipers.kernels.rank_moments import rank_moments
from calipers.kernels.ranks import Order
from calipers.runtime.threads import thread_count
from calipers.typing import Floats

RankMoments: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


class UndefinedError(Exception):
    """A metric has no value on these rows. The message says why."""


@dataclass
class Rows:
    """The targets and one model's prediction, with the work that metrics share, done once."""

    targets: Floats
    prediction: Prediction
    weights: Floats | None = None
    maximize: bool = True
    # Shared by all the models of a call.
    of_targets: dict[str, Any] = field(default_factory=dict)
    rank_moments: RankMoments = rank_moments

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def error(self) -> Floats:
        """Prediction minus target."""
        return self.prediction.mean - self.targets

    @cached_property
    def squared_error(self) -> Floats:
        return (self.prediction.mean - self.targets) ** 2

    @cached_property
    def absolute_error(self) -> Floats:
        return np.abs(self.error)

    @cached_property
    def misses_differ(self) -> bool:
        """Whether the errors differ in size by more than the rounding of a subtraction."""
        return not is_constant(self.absolute_error, size=float(np.abs(self.targets).max()))

    @cached_property
    def interval(self) -> Callable[[float], tuple[Floats, Floats]]:
        """The prediction's central interval at a level."""
        known: dict[float, tuple[Floats, Floats]] = {}
        compute = self.prediction.interval
        return lambda level: known.get(level) or known.setdefault(level, compute(level))

    @property
    def by_target(self) -> Order:
        if "order" not in self.of_targets:
            self.of_targets["order"] = Order.of(self.targets)
        order: Order = self.of_targets["order"]
        return order

    @cached_property
    def by_mean(self) -> Order:
        return Order.of(self.prediction.mean)

    @cached_property
    def by_absolute_error(self) -> Order:
        return Order.of(self.absolute_error)

    @cached_property
    def by_std(self) -> Order:
        return Order.of(self.prediction.std)

    @property
    def by_mean_and_target(self) -> tuple[Order, Order]:
        return self._both("by_mean", "by_target")

    @property
    def by_std_and_error(self) -> tuple[Order, Order]:
        return self._both("by_std", "by_absolute_error")

    def _both(self, first: str, second: str) -> tuple[Order, Order]:
        """Two orders. Large ones are sorted at the same time."""
        if len(self) < 100_000 or thread_count() < 2:
            return getattr(self, first), getattr(self, second)
        with ThreadPoolExecutor(1) as helper:
            other = helper.submit(getattr, self, second)
            return getattr(self, first), other.result()

    @cached_property
    def ranked(self) -> "Rows":
        """The same rows in rank space, where rank 1 is the largest."""
        return Rows(len(self) + 1 - self.by_target.mid_ranks(), self._rank_prediction)

    @cached_property
    def _rank_prediction(self) -> Normal:
        mean, var = self.rank_moments(self.prediction.mean, self.prediction.std)
        return Normal._of(mean=mean, var=var)

    def as_if_calibrated(self, rng: np.random.Generator) -> "Rows":
        """These rows with targets drawn from the prediction. Work on the prediction is kept."""
        twin = Rows(self.prediction._draw(rng), self.prediction, self.weights, self.maximize)
        kept = vars(self).keys() & {"by_std", "_rank_prediction"}
        vars(twin).update({name: vars(self)[name] for name in kept})
        return twin

    def merit(self, values: Floats) -> Floats:
        """Values in the target's units, signed so that higher is better."""
        return values if self.maximize else -values
