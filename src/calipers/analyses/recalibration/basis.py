"""What a fix measures errors in."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from calipers.data import arrays
from calipers.data.dataset import Dataset
from calipers.data.logarithms import LOGARITHMS
from calipers.data.predictions import Prediction
from calipers.errors import InputError
from calipers.typing import Floats


@dataclass(frozen=True)
class Skewed:
    """The distances from the median to each end of the interval at `level`, on some scale."""

    level: float | None
    transform: Literal["log", "log10", "log1p", "log10p1"] | None = None


# Otherwise the std, half the width of the interval at this level, or for a point nothing.
Basis: TypeAlias = Skewed | Literal["std"] | float | None


class Ruler(NamedTuple):
    """Each row's centre, and the length of one unit of error below and above it."""

    centre: Floats
    below: Floats
    above: Floats


def transform_of(basis: Basis) -> str | None:
    return basis.transform if isinstance(basis, Skewed) else None


def on_scale(values: Floats, name: str, basis: Basis) -> Floats:
    if (transform := transform_of(basis)) is None:
        return values
    floor = -LOGARITHMS[transform].shift
    remedy = f"Values must be above {floor}{'' if floor else ', or else use log1p'}."
    arrays.refuse(values <= floor, values, name, f"{{:g}} has no {transform}", remedy)
    return np.asarray(LOGARITHMS[transform].forward(values))


def off_scale(values: Floats, basis: Basis) -> Floats:
    transform = transform_of(basis)
    return values if transform is None else LOGARITHMS[transform].back(values)


def ruler_of(prediction: Prediction, basis: Basis) -> Ruler:
    unit = basis.level if isinstance(basis, Skewed) else basis
    if isinstance(unit, float) and prediction.offers("interval", unit):
        ends = zip(prediction.interval(unit), ("lower", "upper"), strict=True)
        lower, upper = (on_scale(end, name, basis) for end, name in ends)
        centre = (lower + upper) / 2
        if isinstance(basis, Skewed) and has_median(prediction):
            centre = on_scale(prediction.quantile(0.5), "mean", basis)
        return Ruler(centre, centre - lower, upper - centre)
    if unit == "std" and prediction.offers("std"):
        return Ruler(prediction.mean, prediction.std, prediction.std)
    if unit is None and prediction.offers("mean"):
        return Ruler(on_scale(prediction.mean, "mean", basis), *np.ones((2, len(prediction))))
    needs: dict[Basis, str] = {"std": "a standard deviation", None: "a mean"}
    need = needs.get(unit, f"an interval at {unit}")
    raise InputError(f"this fix needs {need} for each row, and was given {prediction.kind}.")


def errors_and_units(data: Dataset, basis: Basis) -> tuple[Floats, Floats]:
    """Each row's error, and the unit on the side that its target fell."""
    (prediction,), targets = data.models.values(), on_scale(data.targets, "targets", basis)
    centre, below, above = ruler_of(prediction, basis)
    return centre - targets, np.where(targets < centre, below, above)


def has_median(prediction: Prediction) -> bool:
    return prediction.offers("quantiles") and prediction.offers("mean")
