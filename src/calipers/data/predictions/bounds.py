"""Predictions that give only some bounds: quantiles, or one interval."""

import math

import numpy as np

from calipers.data import arrays
from calipers.data.predictions.base import Need, Prediction
from calipers.errors import InputError
from calipers.typing import ArrayLike, Bools, Floats


def crossings(ascending: Floats) -> Bools:
    """Where a quantile is below the one before it, by more than the rounding of its row."""
    rounding = arrays.ROUNDING * np.abs(ascending).max(axis=-1, keepdims=True)
    return np.asarray(np.diff(ascending, axis=-1) < -rounding)


def quantile_levels(prediction: Prediction) -> tuple[float, ...] | None:
    """The only levels that a prediction has, if it has only some."""
    return prediction.levels if isinstance(prediction, Quantiles) else None


class Quantiles(Prediction):
    """Predicted quantiles for each row. The median, if it is among them, is the point value.

    Args:
        values: The quantiles, with shape (rows, levels), or (rows, components, levels). They may
            cross by rounding only.
        levels: The level of each column, between 0 and 1, in any order.

    Examples:
        >>> cp.Quantiles([[1, 2, 4]], levels=[0.1, 0.5, 0.9]).interval(0.8)
        (array([1.]), array([4.]))
    """

    kind = "a set of quantiles"

    def __init__(self, values: ArrayLike, levels: ArrayLike) -> None:
        matrix = arrays.as_matrix(values, "values", "levels")
        given = arrays.as_array(arrays.unwrapped(levels), "levels").ravel()
        named = [round(arrays.as_level(x, "each level"), 12) for x in given]
        if len(set(named)) != len(named) or len(named) != matrix.shape[-1]:
            raise InputError(
                f"values has {matrix.shape[-1]} columns, which need as many different levels, "
                f"not {named}."
            )
        self._keep({"values": values}, {"values": matrix}, axes=2)
        matrix = self.columns["values"]
        order = np.argsort(named)
        self.levels = tuple(sorted(named))
        self._column = dict(zip(self.levels, order.tolist(), strict=True))
        crossing = np.zeros(matrix.shape, dtype=bool)
        crossing[..., order[1:]] = crossings(matrix[..., order])
        problem = "the quantiles cross: {:g} is below the quantile of a lower level"
        remedy = "Check the levels, or sort each row: --sort-quantiles, or numpy.sort."
        arrays.refuse(crossing, matrix, "values", problem, remedy)
        self.columns["values"][..., order] = np.maximum.accumulate(matrix[..., order], axis=-1)

    @property
    def mean(self) -> Floats:
        return self.quantile(0.5)

    def offers(self, need: Need, level: float | None = None) -> bool:
        if need == "interval" and level is not None:
            return {round((1 - level) / 2, 12), round((1 + level) / 2, 12)} <= set(self.levels)
        if need == "quantiles" and level is not None:
            return round(level, 12) in self.levels
        return need == "quantiles" or (need == "mean" and 0.5 in self.levels)

    @property
    def usual_level(self) -> float | None:
        levels = (0.95, *(round(1 - 2 * low, 12) for low in self.levels if low < 0.5))
        return next((level for level in levels if self.offers("interval", level)), None)

    def quantile(self, level: float) -> Floats:
        level = arrays.as_level(level, "level", closed=True)
        if round(level, 12) not in self._column:
            raise InputError(f"there is no quantile at {level:g}, only at {list(self.levels)}.")
        return self.columns["values"][..., self._column[round(level, 12)]].copy()


class Interval(Prediction):
    """An interval for each row.

    Args:
        lower: The lower bounds. Minus infinity leaves a row unbounded below.
        upper: The upper bounds, which may be infinity.
        level: The probability with which each interval is meant to hold its target.
        mean: A point prediction, if there is one.

    Examples:
        >>> cp.metrics.coverage([1, 5], cp.Interval([0, 0], [2, 2], level=0.9), level=0.9)
        0.5
    """

    kind = "a plain interval"

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, *, level: float, mean: ArrayLike = None
    ) -> None:
        self.level = arrays.as_level(level, "level")
        super().__init__(lower=lower, upper=upper, **({} if mean is None else {"mean": mean}))
        problem, remedy = "{:g} is above the upper bound", "Are the two bounds swapped?"
        arrays.refuse(self.lower > self.upper, self.lower, "lower", problem, remedy)

    def _check(self, name: str, values: Floats) -> None:
        unbounded = {"lower": -np.inf, "upper": np.inf}.get(name, np.nan)
        super()._check(name, np.where(values == unbounded, 0.0, values))

    @property
    def lower(self) -> Floats:
        """The lower bound of each row."""
        return self.columns["lower"]

    @property
    def upper(self) -> Floats:
        """The upper bound of each row."""
        return self.columns["upper"]

    def offers(self, need: Need, level: float | None = None) -> bool:
        if need == "interval" and level is not None:
            return math.isclose(level, self.level)
        return need == "mean" and "mean" in self.columns

    @property
    def usual_level(self) -> float:
        return self.level

    def interval(self, level: float) -> tuple[Floats, Floats]:
        if not self.offers("interval", arrays.as_level(level, "level", closed=True)):
            raise InputError(f"this interval is at level {self.level:g}, not {level:g}.")
        return self.lower, self.upper
