"""What a model says about each row. Metrics ask for a capability, never for a class."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from scipy.special import logsumexp, ndtri

from calipers import arrays, limits
from calipers.arrays import ArrayLike, Bools, Floats, Ints
from calipers.errors import InputError
from calipers.kernels import members as member_kernels
from calipers.kernels import normal

Need: TypeAlias = Literal["mean", "std", "interval", "quantiles", "distribution", "density"]


def z_of(level: float) -> float:
    """How many standard deviations a normal's central interval reaches to each side."""
    return abs(float(ndtri((1 - level) / 2)))


class Prediction:
    """One prediction for each row. It holds its own copy of the numbers.

    Missing values pass the constructor, so that `nan_policy` can decide what becomes of them.
    """

    kind: ClassVar[str]
    mean: Floats
    std: Floats
    var: Floats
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


def _spread(std: ArrayLike, var: ArrayLike) -> dict[str, ArrayLike]:
    if std is not None and var is not None:
        raise TypeError("give the spread as std= or as var=, not as both.")
    return {name: x for name, x in (("std", std), ("var", var)) if x is not None}


def _normal_log_density(errors: Floats, std: Floats) -> Floats:
    """NaN where the spread is zero."""
    return -0.5 * (errors / std) ** 2 - np.log(std) - 0.5 * math.log(2 * math.pi)


class Point(Prediction):
    """A bare array: one number a row, and no uncertainty. It lasts one call, so it needs no copy."""

    kind = "a point prediction"

    def __init__(self, mean: ArrayLike) -> None:
        self._keep({"mean": mean}, {"mean": arrays.as_vector(mean, "mean")}, own=False)

    @property
    def mean(self) -> Floats:  # type: ignore[override]
        return self._given["mean"]

    def _offers(self, need: Need, level: float | None = None) -> bool:
        return need == "mean"


class Normal(Prediction):
    """A normal distribution for each row. The spread is given by name, as `std` or as `var`."""

    kind = "a normal prediction"

    def __init__(self, mean: ArrayLike, *, std: ArrayLike = None, var: ArrayLike = None) -> None:
        if std is None and var is None:
            raise TypeError("a Normal needs its spread, as std= or as var=.")
        sources = {"mean": mean, **_spread(std, var)}
        self._keep(sources, {name: arrays.as_vector(x, name) for name, x in sources.items()})

    @property
    def mean(self) -> Floats:  # type: ignore[override]
        return self._given["mean"]

    @cached_property
    def std(self) -> Floats:  # type: ignore[override]
        return self._given["std"] if "std" in self._given else np.sqrt(self._given["var"])

    @cached_property
    def var(self) -> Floats:  # type: ignore[override]
        return self._given["var"] if "var" in self._given else self._given["std"] ** 2

    def _offers(self, need: Need, level: float | None = None) -> bool:
        return True

    def quantile(self, level: float) -> Floats:
        return self.mean + self._times_std(float(ndtri(level)))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        reach = self._times_std(z_of(level))
        return self.mean - reach, self.mean + reach

    def _width(self, level: float, interval: object) -> Floats:
        return self._times_std(2 * z_of(level))  # Exact, however large the mean is.

    def _times_std(self, z: float) -> Floats:
        """A certain row stays a point even at infinite z."""
        return z * self.std if math.isfinite(z) else np.where(self.std > 0, z, 0.0)

    def _central_level(self, targets: Floats) -> Floats:
        return normal.central_level(targets - self.mean, self.std)

    def _crps(self, targets: Floats, fair: bool) -> Floats:
        return normal.mean_absolute(targets - self.mean, self.std) - self.std * math.pi**-0.5

    def _draw(self, rng: np.random.Generator) -> Floats:
        return rng.normal(self.mean, self.std)

    def _log_density(self, targets: Floats) -> Floats:
        return _normal_log_density(targets - self.mean, self.std)


class Ensemble(Prediction):
    """Several members' predictions, with shape (rows, members).

    With `std` or `var` of the same shape, each row is an equal mixture of normals. Without, it is
    the members' own distribution, whose quantiles are interpolated linearly, as NumPy's are.
    """

    kind = "an ensemble without member spreads"

    def __init__(self, members: ArrayLike, *, std: ArrayLike = None, var: ArrayLike = None) -> None:
        sources = {"members": members, **_spread(std, var)}
        given = {name: arrays.as_matrix(x, name, "members") for name, x in sources.items()}
        shapes, mixture = [x.shape for x in given.values()], len(given) > 1
        if shapes[0] != shapes[-1]:
            raise InputError(f"members has shape {shapes[0]}, but their spread {shapes[-1]}.")
        if shapes[0][1] < 2 and not mixture:
            raise InputError("an ensemble needs at least 2 members. Give one as a plain mean.")
        most = limits.MIXTURE_MEMBERS if mixture else limits.MEMBERS
        limits.check(shapes[0][1], most, "members", "Is the shape (rows, members)?")
        self._keep(sources, given)
        if "var" in given:
            self._given["std"] = np.sqrt(self._given.pop("var"))
        if not mixture:
            self._given["members"].sort(axis=1)

    @property
    def _members(self) -> Floats:
        return self._given["members"]

    @property
    def _stds(self) -> Floats | None:
        return self._given.get("std")

    @cached_property
    def mean(self) -> Floats:  # type: ignore[override]
        return self._members.mean(axis=1)

    @cached_property
    def var(self) -> Floats:  # type: ignore[override]
        between: Floats = (self._members - self._members[:, :1]).var(axis=1)
        return between if self._stds is None else between + (self._stds**2).mean(axis=1)

    @cached_property
    def std(self) -> Floats:  # type: ignore[override]
        return np.sqrt(self.var)

    def _offers(self, need: Need, level: float | None = None) -> bool:
        return need != "density" or self._stds is not None

    def quantile(self, level: float) -> Floats:
        members = self._members
        if self._stds is not None:
            level = arrays.as_level(level, "the level of a mixture's quantile")
            return normal.mixture_quantile(level, float(ndtri(level)), members, self._stds)
        below, part = divmod(level * (members.shape[1] - 1), 1)
        low, high = members[:, int(below)], members[:, int(below) + (part > 0)]
        return low + part * (high - low)

    def _central_level(self, targets: Floats) -> Floats:
        if self._stds is None:
            return member_kernels.central_level(targets, self._members)
        at_most = normal.mixture_cdf(targets, self._members, self._stds)
        at_least = normal.mixture_cdf(-targets, -self._members, self._stds)
        tail = np.minimum(at_most, at_least)
        return np.where((tail > 0) | self._stds.any(axis=1), np.maximum(1 - 2 * tail, 0), np.inf)

    def _crps(self, targets: Floats, fair: bool) -> Floats:
        if self._stds is None:
            return member_kernels.crps(targets, self._members, fair)
        errors = self._members - targets[:, None]
        miss = normal.mean_absolute(errors.ravel(), self._stds.ravel()).reshape(errors.shape)
        return miss.mean(axis=1) - normal.mixture_spread(self._members, self._stds)

    def _draw(self, rng: np.random.Generator) -> Floats:
        chosen = np.arange(len(self)), rng.integers(self._members.shape[1], size=len(self))
        return rng.normal(self._members[chosen], 0 if self._stds is None else self._stds[chosen])

    def _log_density(self, targets: Floats) -> Floats:
        assert self._stds is not None
        each = _normal_log_density(targets[:, None] - self._members, self._stds)
        return logsumexp(each, axis=1) - math.log(each.shape[1])


class Quantiles(Prediction):
    """Predicted quantiles, with shape (rows, levels). The median, if given, is the point value."""

    kind = "this set of quantiles"

    def __init__(self, values: ArrayLike, levels: ArrayLike) -> None:
        matrix, given = arrays.as_matrix(values, "values", "levels"), np.atleast_1d(levels)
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
    def mean(self) -> Floats:  # type: ignore[override]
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

    kind = "this interval"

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

    @property
    def mean(self) -> Floats:  # type: ignore[override]
        if "mean" not in self._given:
            raise AttributeError("this Interval was given no mean.")
        return self._given["mean"]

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


def as_prediction(value: ArrayLike | Prediction) -> Prediction:
    return value if isinstance(value, Prediction) else Point(value)
