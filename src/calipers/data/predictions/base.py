"""What every prediction has, and the capabilities that one may offer."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

import numpy as np
from scipy.special import ndtri

from calipers.data import arrays
from calipers.errors import InputError
from calipers.typing import ArrayLike, Bools, Floats, Ints

Need: TypeAlias = Literal["mean", "std", "interval", "quantiles", "distribution", "density"]
Kind = TypeVar("Kind", bound="Prediction")


def z_of(level: float) -> float:
    """How many standard deviations a normal's central interval reaches to each side."""
    return abs(float(ndtri((1 - level) / 2)))


class Prediction(arrays.Indexed):
    """One prediction for each row. Subclass this for a kind of prediction of your own.

    A subclass lists its `capabilities`, and writes the members that each of them asks for:

    | Capability | Members |
    |---|---|
    | `mean` | `mean`, or a column of that name |
    | `std` | `std` |
    | `quantiles`, `interval` | `quantile` |
    | `distribution` | `cdf`, `crps`, `draw` |
    | `density` | `log_density` |

    Args:
        columns: Its numbers by name, one entry for each row. They are copied, as float64, into
            `self.columns`. Missing values pass, so that `nan_policy` can decide about them.

    Examples:
        >>> class Uniform(cp.Prediction):
        ...     capabilities = frozenset({"quantiles", "interval"})
        ...     def quantile(self, level):
        ...         return level * self.columns["top"]
        >>> cp.metrics.coverage([1, 5], Uniform(top=[2, 2]))
        0.5
    """

    kind: ClassVar[str] = "a prediction of another kind"
    capabilities: ClassVar[frozenset[str]] = frozenset()
    columns: dict[str, Floats]
    # If each row is a vector: its length, and the components' names if they came with any.
    _n_components: int | None = None
    _component_names: list[str] | None = None

    def __init__(self, **columns: ArrayLike) -> None:
        self._keep(columns, {name: arrays.as_cells(x, name) for name, x in columns.items()})

    def _keep(
        self, given: Mapping[str, ArrayLike], columns: dict[str, Floats], axes: int = 1
    ) -> None:
        """`axes` is the number that the columns have if each row is a single number."""
        arrays.check_lengths(columns)
        (first, shape), *others = ((name, values.shape) for name, values in columns.items())
        for name, other in others:
            if other != shape:
                raise InputError(f"{first} has shape {shape}, but {name} has {other}.")
        if len(shape) > axes and shape[1] == 1:
            columns |= {name: values[:, 0] for name, values in columns.items()}
        elif len(shape) > axes:
            self._n_components = shape[1]
            for name in columns:
                if names := arrays.component_names(given[name]):
                    wanted = self._component_names = self._component_names or names
                    columns[name] = arrays.in_order_of(wanted, names, columns[name], name)
        for name, values in columns.items():
            self._check(name, values)
        self._index = arrays.shared_index(given)
        self.columns = {name: values.copy() for name, values in columns.items()}

    def _check(self, name: str, values: Floats) -> None:
        arrays.has_gaps(values, name)
        if quantity := {"std": "standard deviation", "var": "variance"}.get(name):
            arrays.refuse_negative(values, name, quantity)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: int | Ints | Bools | slice) -> Self:
        """The prediction for some of the rows. An integer gives a prediction of one row."""
        at = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        if isinstance(rows, tuple) or np.ndim(at) > 1:  # type: ignore[arg-type]
            raise IndexError("a prediction is indexed by its rows alone.")
        return with_columns(self, {n: np.ascontiguousarray(x[at]) for n, x in self.columns.items()})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} rows>"

    @property
    def mean(self) -> Floats:
        """The point prediction of each row."""
        if "mean" not in self.columns:
            raise AttributeError(f"{self.kind} has no mean.")
        return self.columns["mean"]

    @property
    def std(self) -> Floats:
        """The standard deviation of each row."""
        raise AttributeError(f"{self.kind} has no standard deviation.")

    @property
    def var(self) -> Floats:
        """The variance of each row."""
        return self.std**2

    def offers(self, need: Need, level: float | None = None) -> bool:
        """Whether it has a capability. An interval is asked for by its level."""
        return need in self.capabilities

    def _lacks(self, need: Need) -> str | None:
        """Why a capability that its kind has is undefined here, as a Cauchy distribution's mean
        is.
        """
        return None

    @property
    def usual_level(self) -> float | None:
        """The level at which its intervals are judged unless the user names one."""
        return 0.95 if self.offers("interval", 0.95) else None

    def quantile(self, level: float) -> Floats:
        """The value that each target falls below with probability `level`."""
        raise InputError(f"{self.kind} has no quantiles.")

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The bounds of the central interval that holds each target with probability `level`."""
        level = arrays.as_level(level, "level", closed=True)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def cdf(self, targets: Floats) -> Floats:
        """The probability of a value at or below each target."""
        raise InputError(f"{self.kind} has no distribution.")

    def central_level(self, targets: Floats) -> Floats:
        """The least level whose central interval holds each target: infinite if none does."""
        return np.abs(2 * self.cdf(targets) - 1)

    def crps(self, targets: Floats) -> Floats:
        """Each row's continuous ranked probability score."""
        raise InputError(f"{self.kind} has no distribution.")

    def draw(self, rng: np.random.Generator) -> Floats:
        """Random targets for which this prediction is calibrated."""
        raise InputError(f"{self.kind} has no distribution.")

    def log_density(self, targets: Floats) -> Floats:
        """The logarithm of the density at each target."""
        raise InputError(f"{self.kind} has no density.")

    def _log_tail(self, targets: Floats, signs: Floats) -> Floats:
        """The log of the probability below each target, or above it where its sign is positive."""
        below = self.cdf(targets)
        return np.log(np.where(signs > 0, 1 - below, below))


def centre_of(prediction: Prediction) -> Floats:
    """A prediction's point value, or else the middle of its interval."""
    if prediction.offers("mean") or not prediction.usual_level:
        return prediction.mean
    return np.asarray(np.mean(prediction.interval(prediction.usual_level), axis=0))


def log_likelihood(prediction: Prediction, targets: Floats, signs: Floats | None) -> Floats:
    """The log density of an exact measurement, and the log probability of a censored one."""
    logs = prediction.log_density(targets)
    if signs is not None and len(at := np.flatnonzero(signs)):
        logs[at] = prediction[at]._log_tail(targets[at], signs[at])
    return logs


def unchecked(kind: type[Kind], **columns: Floats) -> Kind:
    """Wrap arrays that are known to be valid, with no check and no copy."""
    prediction = kind.__new__(kind)
    prediction.columns = columns
    return prediction


def with_columns(prediction: Kind, columns: dict[str, Floats], index: Any = None) -> Kind:
    """A prediction of the same kind and parameters, on other rows."""
    twin = copy.copy(prediction)
    for name in list(vars(twin)):
        if hasattr(getattr(type(twin), name, None), "__get__"):  # A cached property.
            del vars(twin)[name]
    twin.columns, twin._index = columns, index
    return twin


def flattened(prediction: Kind) -> Kind:
    """A prediction of vectors, as one with a row for each component of each."""
    columns = {name: x.reshape(-1, *x.shape[2:]) for name, x in prediction.columns.items()}
    cells = with_columns(prediction, columns)
    cells._n_components = cells._component_names = None
    return cells


class Point(Prediction):
    """A bare array: one number a row, and no uncertainty. It lasts one call, so is not copied."""

    kind = "a point prediction"
    capabilities = frozenset({"mean"})

    def __init__(self, mean: ArrayLike, name: str = "mean") -> None:
        self.columns = {"mean": arrays.as_vector(mean, name)}
        self._index = arrays.shared_index({name: mean})


class Unpredicted(Prediction):
    """Stands for a model of which only the measured rows are known."""

    kind = "no prediction"

    def __init__(self, rows: int) -> None:
        self.columns = {"nothing": np.empty((rows, 0))}
