"""What a fix measures errors in."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from calipers.analyses.recalibration.methods import standardised
from calipers.data import arrays
from calipers.data.logarithms import LOGARITHMS
from calipers.data.predictions import Prediction
from calipers.errors import InputError
from calipers.typing import Floats


@dataclass(frozen=True)
class Skewed:
    """The distances from the median to each end of the interval at `level`; or its ends' logs."""

    level: float | None
    transform: Literal["log", "log10", "log1p", "log10p1"] | None = None


# Otherwise the std, half the width of the interval at this level, or for a point nothing.
Basis: TypeAlias = Skewed | Literal["std"] | float | None


class NonconformityScale(NamedTuple):
    """Each row's centre, and the length of one unit of error below and above it."""

    centre: Floats
    below: Floats
    above: Floats


def transform_of(basis: Basis) -> str | None:
    return basis.transform if isinstance(basis, Skewed) else None


def has_median(prediction: Prediction) -> bool:
    return prediction.offers("quantiles") and prediction.offers("mean")


def scale_of(prediction: Prediction, basis: Basis) -> NonconformityScale:
    unit = basis.level if isinstance(basis, Skewed) else basis
    if isinstance(unit, float) and prediction.offers("interval", unit):
        lower, upper = prediction.interval(unit)
        is_skewed = isinstance(basis, Skewed) and has_median(prediction)
        centre = prediction.quantile(0.5) if is_skewed else (lower + upper) / 2
        return NonconformityScale(centre, centre - lower, upper - centre)
    if unit == "std" and prediction.offers("std"):
        return NonconformityScale(prediction.mean, prediction.std, prediction.std)
    if unit is None and prediction.offers("mean"):
        return NonconformityScale(prediction.mean, *np.ones((2, len(prediction))))
    needs: dict[Basis, str] = {"std": "a standard deviation", None: "a mean"}
    need = needs.get(unit, f"an interval at {unit}")
    raise InputError(f"this fix needs {need} for each row, and was given {prediction.kind}.")


def radii(prediction: Prediction, targets: Floats, basis: Basis) -> Floats:
    """The least radius at which each row's interval holds its target."""
    if isinstance(basis, Skewed) and basis.transform:
        lower, upper = _positive_ends(prediction, basis)
        targets = _positive(targets, "targets", basis)
        return np.maximum(lower / targets, targets / upper)
    centre, below, above = scale_of(prediction, basis)
    return standardised(centre - targets, np.where(targets < centre, below, above))


@np.errstate(invalid="ignore", over="ignore")
def interval_at(prediction: Prediction, radius: Any, basis: Basis) -> tuple[Floats, Floats]:
    """On a log scale the radius is a factor on the ends (Romano, Patterson and Candès, 2019)."""
    if isinstance(basis, Skewed) and basis.transform:
        lower, upper = _positive_ends(prediction, basis)
        shift = LOGARITHMS[basis.transform].shift
        factor = np.maximum(radius, np.sqrt(lower / upper))  # The ends may meet, but not cross.
        lower = lower / factor - shift
        upper = upper * factor - shift
        return np.minimum(lower, upper), upper
    centre, below, above = scale_of(prediction, basis)
    down, up = (np.where(np.isinf(radius), np.inf, radius * x) for x in (below, above))
    return centre - down, centre + up


def _positive_ends(prediction: Prediction, basis: Skewed) -> tuple[Floats, Floats]:
    centre = scale_of(prediction, basis).centre
    if basis.level is None:
        return _positive(centre, "mean", basis), _positive(centre, "mean", basis)
    lower, upper = prediction.interval(basis.level)
    return _positive(lower, "lower", basis), _positive(upper, "upper", basis)


def _positive(values: Floats, name: str, basis: Skewed) -> Floats:
    shift = LOGARITHMS[str(basis.transform)].shift
    remedy = f"Values must be above {-shift}{'' if shift else ', or else use log1p'}."
    arrays.refuse(values <= -shift, values, name, f"{{:g}} has no {basis.transform}", remedy)
    return values + shift
