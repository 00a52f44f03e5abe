"""Predictions that give only some bounds: quantiles, or one interval."""

import math

import numpy as np

from calipers.data import arrays
from calipers.data.predictions.base import Need, Prediction
from calipers.errors import InputError
from calipers.typing import ArrayLike, Floats


class Quantiles(Prediction):
    """Predicted quantiles, with shape (rows, levels). The median, if given, is the point value."""

    kind = "a set of quantiles"

    def __init__(self, values: ArrayLike, levels: ArrayLike) -> None:
        matrix = arrays.as_matrix(values, "values", "levels")
        given = arrays.as_array(arrays.unwrapped(levels), "levels").ravel()
        # Through text, so that a float32 0.05 is 0.05.
        named = [round(arrays.as_level(float(str(x)), "each level"), 12) for x in given]
        if len(set(named)) != len(named) or len(named) != matrix.shape[1]:
            raise InputError(
                f"values has {matrix.shape[1]} columns, which need as many different levels, "
                f"not {named}."
            )
        self._keep({"values": values}, {"values": matrix})
        order = np.argsort(named)
        self.levels = tuple(sorted(named))
        self._column = dict(zip(self.levels, order.tolist(), strict=True))
        crossing = np.zeros(matrix.shape, dtype=bool)
        crossing[:, order[1:]] = np.diff(matrix[:, order], axis=1) < 0
        problem = "the quantiles cross: {:g} is below the quantile of a lower level"
        arrays.refuse(crossing, matrix, "values", problem, "Check the levels, or sort each row.")

    @property
    def mean(self) -> Floats:
        return self.quantile(0.5)

    def _offers(self, need: Need, level: float | None = None) -> bool:
        if need == "interval" and level is not None:
            return {round((1 - level) / 2, 12), round((1 + level) / 2, 12)} <= set(self.levels)
        return need == "quantiles" or (need == "mean" and 0.5 in self.levels)

    @property
    def _usual_level(self) -> float | None:
        levels = (0.95, *(round(1 - 2 * low, 12) for low in self.levels if low < 0.5))
        return next((level for level in levels if self._offers("interval", level)), None)

    def quantile(self, level: float) -> Floats:
        if round(level, 12) not in self._column:
            raise InputError(f"there is no quantile at {level:g}, only at {list(self.levels)}.")
        return self._given["values"][:, self._column[round(level, 12)]].copy()


class Interval(Prediction):
    """An interval for each row, meant to hold the target with probability `level`."""

    kind = "a plain interval"

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, *, level: float, mean: ArrayLike = None
    ) -> None:
        self.level = arrays.as_level(level, "level")
        sources = {"lower": lower, "upper": upper} | ({} if mean is None else {"mean": mean})
        self._keep(sources, {name: arrays.as_vector(x, name) for name, x in sources.items()})
        problem, remedy = "{:g} is above the upper bound", "Are the two bounds swapped?"
        arrays.refuse(self.lower > self.upper, self.lower, "lower", problem, remedy)

    @property
    def lower(self) -> Floats:
        return self._given["lower"]

    @property
    def upper(self) -> Floats:
        return self._given["upper"]

    def _offers(self, need: Need, level: float | None = None) -> bool:
        if need == "interval" and level is not None:
            return math.isclose(level, self.level)
        return need == "mean" and "mean" in self._given

    @property
    def _usual_level(self) -> float:
        return self.level

    def interval(self, level: float) -> tuple[Floats, Floats]:
        if not self._offers("interval", level):
            raise InputError(f"this interval is at level {self.level:g}, not {level:g}.")
        return self.lower, self.upper
