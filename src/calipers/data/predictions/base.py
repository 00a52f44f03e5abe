"""What every prediction has, and the capabilities that one may offer."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from scipy.special import ndtri

from calipers.data import arrays
from calipers.errors import InputError
from calipers.typing import ArrayLike, Bools, Floats, Ints

Need: TypeAlias = Literal["mean", "std", "interval", "quantiles", "distribution", "density"]


def z_of(level: float) -> float:
    """How many standard deviations a normal's central interval reaches to each side."""
    return abs(float(ndtri((1 - level) / 2)))


class Prediction:
    """One prediction for each row. It holds its own copy of the numbers.

    Missing values pass the constructor, so that `nan_policy` can decide what becomes of them.
    """

    kind: ClassVar[str]
    # The arrays as given, by argument name, and the pandas index that they came with.
    _given: dict[str, Floats]
    _index: Any = None
    # True if it is known to have no missing value.
    _complete = False

    def _keep(
        self, sources: dict[str, ArrayLike], given: dict[str, Floats], own: bool = True
    ) -> None:
        arrays.check_lengths(given)
        self._complete = not sum(arrays.has_gaps(x, name) for name, x in given.items())
        for name, values in given.items():
            if name in ("std", "var"):
                quantity = "standard deviation" if name == "std" else "variance"
                arrays.refuse_negative(values, name, quantity)
        self._index = arrays.shared_index(sources)
        self._given = {name: x.copy() for name, x in given.items()} if own else given

    @classmethod
    def _of(cls, **given: Floats) -> Self:
        """Wrap arrays that are known to be valid, with no check and no copy."""
        prediction = cls.__new__(cls)
        prediction._given = given
        return prediction

    def __len__(self) -> int:
        return len(next(iter(self._given.values())))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        """The prediction for some of the rows."""
        part = copy.copy(self)
        for derived in ("mean", "std", "var", "_index"):
            vars(part).pop(derived, None)
        part._given = {name: np.ascontiguousarray(x[rows]) for name, x in self._given.items()}
        return part

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} rows>"

    @property
    def mean(self) -> Floats:
        """The point prediction of each row."""
        if "mean" not in self._given:
            raise AttributeError(f"{self.kind} has no mean.")
        return self._given["mean"]

    @property
    def std(self) -> Floats:
        """The standard deviation of each row."""
        raise AttributeError(f"{self.kind} has no standard deviation.")

    @property
    def var(self) -> Floats:
        """The variance of each row."""
        return self.std**2

    def _offers(self, need: Need, level: float | None = None) -> bool:
        """Whether this prediction can supply a capability; an interval is asked for by level."""
        raise NotImplementedError

    @property
    def _usual_level(self) -> float | None:
        """The level at which its intervals are judged unless the user names one."""
        return 0.95 if self._offers("interval", 0.95) else None

    def quantile(self, level: float) -> Floats:
        """The value that the target falls below with probability `level`."""
        raise InputError(f"{self.kind} has no quantiles.")

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The bounds of the central interval that holds the target with probability `level`."""
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def _width(self, level: float, interval: Callable[[float], tuple[Floats, Floats]]) -> Floats:
        """The interval's width. `interval` is this prediction's own, or a cache of it."""
        lower, upper = interval(level)
        return upper - lower

    # A "distribution" supplies the next three, and a "density" the last.

    def _central_level(self, targets: Floats) -> Floats:
        """The least level whose central interval holds each target: infinite if none does."""
        raise NotImplementedError

    def _crps(self, targets: Floats, fair: bool) -> Floats:
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator) -> Floats:
        """Targets for which this prediction is calibrated."""
        raise NotImplementedError

    def _log_density(self, targets: Floats) -> Floats:
        raise NotImplementedError


class Point(Prediction):
    """A bare array: one number a row, and no uncertainty. It lasts one call, so is not copied."""

    kind = "a point prediction"

    def __init__(self, mean: ArrayLike) -> None:
        self._keep({"mean": mean}, {"mean": arrays.as_vector(mean, "mean")}, own=False)

    def _offers(self, need: Need, level: float | None = None) -> bool:
        return need == "mean"


def as_prediction(value: ArrayLike | Prediction) -> Prediction:
    return value if isinstance(value, Prediction) else Point(value)
