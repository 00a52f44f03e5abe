"""Users' own functions as metrics. A resample is made for them by repeating rows."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from calipers.errors import InputError
from calipers.metrics.record import Better, Metric
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Counts, Replicates, Statistic, stacked
from calipers.metrics.tallies import Units
from calipers.typing import Floats, Ints

# From the rows, the positions to take of them, and those positions' weights, to a value.
Call = Callable[[Rows, Ints, Floats | None], Any]
_SPREADS = dict.fromkeys(["std", "stds", "y_std", "sigma"], "std")
_SPREADS |= dict.fromkeys(["var", "variance", "variances", "y_var"], "var")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FunctionMetric(Metric):
    """`function` is the user's own, and `call` knows how to hand it rows."""

    call: Call
    takes_weights: bool = False
    undefined: str = "the function returned NaN"

    def value(self, rows: Rows, **parameters: Any) -> float:
        return float(self.statistic(rows).values[0])

    def statistic(self, rows: Rows) -> Statistic:
        slices = [rows.take(at) for at in rows.slices.each()]
        return stacked([self.checked(self._of_slice(part)) for part in slices])

    def _of_slice(self, rows: Rows) -> Statistic:
        weights = rows.weights if self.takes_weights else None
        copies = np.ones(len(rows)) if rows.weights is None or self.takes_weights else rows.weights
        if (copies % 1).any():
            raise InputError(
                f"{self.key} takes no sample_weight argument, so its weights must be whole "
                "numbers, which repeat rows."
            )

        @np.errstate(all="ignore")
        def on(repeats: Floats) -> float:
            at = np.repeat(np.arange(len(rows)), repeats.astype(np.intp))
            return float(self.call(rows, at, None if weights is None else weights[at]))

        def on_resample(repeats: Floats) -> float:
            try:
                return on(repeats)
            except (ValueError, ArithmeticError):  # It worked on the data: this draw is degenerate.
                return math.nan

        def resample(units: Units, counts: Counts) -> Replicates:
            values = [on_resample(lane[units.unit_of_row] * copies) for lane in counts.T]
            return Replicates(np.array([values]))

        return Statistic(on(copies), resampler=lambda units: partial(resample, units))


def spread_parameters(function: Callable[..., Any]) -> dict[str, str]:
    """The parameters by which a function asks for the "std" or the "var": those after its first two
    that have no default.
    """
    asked = (x for x in _parameters(function)[2:] if x.default is x.empty)
    return {x.name: _SPREADS[x.name] for x in asked if x.name in _SPREADS}


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    with suppress(ValueError):  # A compiled function may have no signature.
        return list(inspect.signature(function).parameters.values())
    return []


def _of_targets_and_means(
    function: Callable[..., float],
    spreads: dict[str, str],
    rows: Rows,
    at: Ints,
    weights: Floats | None,
) -> float:
    extra = {name: getattr(rows.prediction, kind)[at] for name, kind in spreads.items()}
    extra |= {} if weights is None else {"sample_weight": weights}
    return function(rows.targets[at], rows.prediction.mean[at], **extra)


def custom(
    function: Callable[..., float], *, name: str | None = None, better: Better = None
) -> Metric:
    """Make a metric of a function, such as any of scikit-learn's.

    Args:
        function: Takes `(targets, means)` and returns a number. If it also has a parameter `std`,
            `var` or `sample_weight`, it gets those of the rows.
        name: Its key in results. By default, the function's name.
        better: "lower", "higher", or a number to be near. Without it, `compare` reports the
            differences and their p-values but names no winner.

    Returns:
        A metric, to be called or passed in `metrics=`.

    Examples:
        >>> worst = cp.metrics.custom(lambda y, m: abs(y - m).max(), name="worst", better="lower")
        >>> worst([1, 2], [1, 5])
        3.0
    """
    if isinstance(better, int | float):
        better = float(better)
    elif better not in ("lower", "higher", None):
        raise InputError(f'better is "lower", "higher" or a number, not {better!r}.')

    name = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    spreads = spread_parameters(function)
    return FunctionMetric(
        function=function,
        call=partial(_of_targets_and_means, function, spreads),
        needs="std" if spreads else "mean",
        name=str(name),
        label=str(name),
        better=better,
        takes_weights=any(x.name == "sample_weight" for x in _parameters(function)),
    )
