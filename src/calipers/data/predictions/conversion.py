"""Other libraries' distributions as predictions."""

from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.predictions.base import Point, Prediction
from calipers.data.predictions.distributions import Normal
from calipers.errors import InputError


def as_prediction(value: Any, name: str = "predictions") -> Prediction:
    """A prediction as it is, SciPy's or torch's normal distribution, or else a bare array."""
    if isinstance(value, Prediction):
        return value
    module, kind = type(value).__module__, type(value).__name__
    if module.startswith("torch.distributions"):
        if kind == "Normal":
            return Normal(value.loc, std=value.scale)
    elif module.startswith("scipy.stats"):
        kind = getattr(getattr(value, "dist", None), "name", kind)
        if kind in ("norm", "Normal"):
            return _from_scipy(value)
    else:
        return Point(value, name)
    raise InputError(
        f'{name} is a "{kind}" distribution, and only normal ones are read as they are. '
        "Give its quantiles as calipers.Quantiles, or draws from it as calipers.Ensemble."
    )


def _from_scipy(normal: Any) -> Normal:
    if hasattr(normal, "dist"):  # Its own std() is NaN where the scale is 0.
        given = dict(zip(("loc", "scale"), normal.args, strict=False)) | normal.kwds
        mean, std = given.get("loc", 0), given.get("scale", 1)
    else:
        mean, std = normal.mu, normal.sigma
    rows = len(arrays.as_vector(mean, "mean"))
    return Normal(mean, std=np.full(rows, std) if np.ndim(std) == 0 else std)
