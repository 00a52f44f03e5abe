"""What a metric is a function of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from calipers.data import arrays
from calipers.data.observations import Observations
from calipers.data.predictions import Normal, Prediction, unchecked
from calipers.kernels.rank_moments import rank_moments
from calipers.kernels.ranks import Order
from calipers.kernels.slices import Slices
from calipers.runtime.caching import cached
from calipers.runtime.threads import in_parallel
from calipers.typing import Bools, Floats

RankMoments: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


class UndefinedError(Exception):
    """A metric has no value on these rows. The message says why."""


@dataclass
class Rows:
    """Observations and one model's prediction, with the work that metrics share, done once.

    The rows may lie in several slices, such as groups. Each slice then gets a value of its own.
    """

    observations: Observations
    prediction: Prediction
    weights: Floats | None = None
    maximize: bool = True
    sliced: Slices | None = None
    # Shared by the models that are on the same rows.
    of_targets: dict[str, Any] = field(default_factory=dict)
    rank_moments: RankMoments = rank_moments

    def __post_init__(self) -> None:
        self.targets = self.observations.values

    def __len__(self) -> int:
        return len(self.targets)

    @cached
    def slices(self) -> Slices:
        return self.sliced or Slices(np.array([0, len(self.targets)]))

    def take(self, at: Any) -> "Rows":
        weights = None if self.weights is None else self.weights[at]
        return Rows(self.observations.take(at), self.prediction[at], weights, self.maximize)

    def is_constant(self, values: Floats, size: Any = 0.0) -> Bools:
        """For each slice, whether its values differ only by rounding, at their size or `size`."""
        low, high = self.slices.reduce(np.minimum, values), self.slices.reduce(np.maximum, values)
        return np.asarray(high - low <= arrays.ROUNDING * np.maximum(np.maximum(-low, high), size))

    @cached
    def error(self) -> Floats:
        """Prediction minus target. For a censored one, minus the nearest value that it allows."""
        error = self.prediction.mean - self.targets
        if self.observations.censored is not None:
            error[self.observations.allows(self.prediction.mean)] = 0
        return error

    @cached
    def squared_error(self) -> Floats:
        is_exact = self.observations.censored is None
        squares = (self.prediction.mean - self.targets if is_exact else self.error) ** 2
        if squares[0] < 1e-300 and squares.max() < 1e-300:
            arrays.refuse_out_of_range(self.error, "the error")
        return squares

    @cached
    def absolute_error(self) -> Floats:
        return np.abs(self.error)

    @cached
    def misses_are_constant(self) -> Bools:
        """Whether the errors differ in size by no more than the rounding of a subtraction."""
        size = self.slices.reduce(np.maximum, np.abs(self.targets))
        return self.is_constant(self.absolute_error, size)

    @cached
    def _intervals(self) -> dict[float, tuple[Floats, Floats]]:
        return {}

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The prediction's central interval."""
        if level not in self._intervals:
            self._intervals[level] = self.prediction.interval(level)
        return self._intervals[level]

    @property
    def by_target(self) -> Order:
        if "order" not in self.of_targets:
            self.of_targets["order"] = Order.of(self.targets, self.slices)
        order: Order = self.of_targets["order"]
        return order

    @property
    def target_ranks(self) -> Floats:
        """The targets' centred ranks, under the rows' weights."""
        if "ranks" not in self.of_targets:
            self.of_targets["ranks"] = self.by_target.centred_ranks(self.relative_weights)
        ranks: Floats = self.of_targets["ranks"]
        return ranks

    @cached
    def relative_weights(self) -> Floats | None:
        """Weights of mean 1 in each slice, so that one running sum can serve all slices."""
        if self.weights is None:
            return None
        means = self.slices.sum(self.weights) / self.slices.sizes
        return np.asarray(self.weights / self.slices.per_row(means))

    @cached
    def by_mean(self) -> Order:
        return Order.of(self.prediction.mean, self.slices)

    @cached
    def by_absolute_error(self) -> Order:
        return Order.of(self.absolute_error, self.slices)

    @cached
    def by_std(self) -> Order:
        return Order.of(self.prediction.std, self.slices)

    @property
    def by_mean_and_target(self) -> list[Order]:
        return self._at_once(lambda: self.by_mean, lambda: self.by_target)

    @property
    def by_std_and_error(self) -> list[Order]:
        return self._at_once(lambda: self.by_std, lambda: self.by_absolute_error)

    def _at_once(self, *sorts: Callable[[], Order]) -> list[Order]:
        return list(in_parallel(lambda sort: sort(), sorts, worth_it=len(self) >= 100_000))

    @cached
    def ranked(self) -> "Rows":
        """The same rows in rank space, where rank 1 is the largest."""
        return Rows(Observations(len(self) + 1 - self.by_target.mid_ranks()), self._rank_prediction)

    @cached
    def _rank_prediction(self) -> Normal:
        mean, var = self.rank_moments(self.prediction.mean, self.prediction.std)
        return unchecked(Normal, mean=mean, var=var)

    def as_if_calibrated(self, rng: np.random.Generator) -> "Rows":
        """These rows with targets drawn from the prediction. Work on the prediction is kept."""
        drawn = Observations(self.prediction.draw(rng))
        twin = Rows(drawn, self.prediction, self.weights, self.maximize, self.sliced)
        kept = vars(self).keys() & {"by_std", "_rank_prediction"}
        vars(twin).update({name: vars(self)[name] for name in kept})
        return twin

    def merit(self, values: Floats) -> Floats:
        """Values in the target's units, signed so that higher is better."""
        return values if self.maximize else -values
