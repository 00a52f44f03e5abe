"""Users' own functions as metrics. A resample is made for them by repeating rows."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data.predictions import Need
from calipers.errors import InputError
from calipers.metrics.record import Better, Metric
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Replicates, Statistic
from calipers.metrics.tallies import Units
from calipers.typing import Floats, Ints

# From the rows, the positions to take of them, and those positions' weights, to a value.
Call = Callable[[Rows, Ints, Floats | None], Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FunctionMetric(Metric):
    takes_weights: bool = False

    def _bound(self, supplied: Call, rows: Rows, units: Units | None) -> Statistic:
        weights = rows.weights if self.takes_weights else None
        copies = np.ones(len(rows)) if rows.weights is None or self.takes_weights else rows.weights
        if (copies % 1).any():
            raise InputError(
                f"{self.key} takes no sample_weight argument, so its weights must be whole "
                "numbers, which repeat rows."
            )

        def on(repeats: Floats) -> float:
            at = np.repeat(np.arange(len(rows)), repeats.astype(np.intp))
            return float(supplied(rows, at, None if weights is None else weights[at]))

        def on_resample(counts: Floats) -> float:
            assert units
            try:
                return on(counts[units.of_row] * copies)
            except (ValueError, ArithmeticError):  # It worked on the data: this draw is degenerate.
                return math.nan

        def resample(counts: Floats) -> Replicates:
            return Replicates(np.array([on_resample(lane) for lane in counts.T]))

        return Statistic(on(copies), resample=units and resample)


def function_metric(
    call: Call, name: str, needs: Need = "mean", better: Better = None, takes_weights: bool = False
) -> Metric:
    return FunctionMetric(
        function=lambda rows: call,
        name=name,
        needs=needs,
        better=better,
        takes_weights=takes_weights,
        undefined="the function returned NaN",
    )


def custom(
    function: Callable[..., float], *, name: str | None = None, better: Better = None
) -> Metric:
    """Make a metric of `function(targets, means)`, such as any of scikit-learn's.

    `better` is "lower", "higher" or a number to be near. Without it, `compare` reports the
    differences and their p-values but names no winner.
    """
    if isinstance(better, int | float):
        better = float(better)
    elif better not in ("lower", "higher", None):
        raise InputError(f'better is "lower", "higher" or a number, not {better!r}.')

    def call(rows: Rows, at: Ints, weights: Floats | None) -> float:
        extra = {} if weights is None else {"sample_weight": weights}
        return function(rows.targets[at], rows.prediction.mean[at], **extra)

    name = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    takes_weights = "sample_weight" in inspect.signature(function).parameters
    return function_metric(call, str(name), better=better, takes_weights=takes_weights)
