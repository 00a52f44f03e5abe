"""Whatever a model gave, as a prediction."""

from typing import Any

from calipers.data.predictions.base import Point, Prediction
from calipers.data.predictions.from_scipy import from_scipy
from calipers.data.predictions.from_torch import from_botorch, from_torch
from calipers.errors import InputError

_READERS = {
    "scipy.stats": from_scipy,
    "torch.distributions": from_torch,
    "botorch.posteriors": from_botorch,
}


def as_prediction(value: Any, name: str = "predictions") -> Prediction:
    """A prediction as it is, another library's distribution, or else a bare array."""
    found = as_distribution(value, name)
    return Point(value, name) if found is None else found


def as_distribution(value: Any, name: str) -> Prediction | None:
    """Another library's distribution as a prediction. None for what may be a plain array."""
    if isinstance(value, Prediction) and value._n_components:
        raise InputError(
            f"{name} has {value._n_components:,} components in each row, and one number a row is "
            "needed here. To score vectors, give the targets the shape (rows, components)."
        )
    if isinstance(value, Prediction):
        return value
    if isinstance(value, tuple) and len(value) > 1 and _is_long(value[0]):
        raise InputError(
            f"{name} is a tuple of {len(value)} arrays. Say what they are, as in "
            "calipers.Normal(mean, std=std), or calipers.Interval(lower, upper, level=0.9)."
        )
    if hasattr(value, "__array__") or isinstance(value, list | tuple | range | float | int | None):
        return None
    modules = [kind.__module__ for kind in type(value).__mro__]
    if any(module.startswith("ngboost") for module in modules) and hasattr(value, "dist"):
        return as_distribution(value.dist, name)
    for library, reader in _READERS.items():
        is_theirs = any(module.startswith(library) for module in modules)
        if is_theirs and (found := reader(value, name)) is not None:
            return found
    for method, draws in (("sample", "d.sample((1000,)).T"), ("rvs", "d.rvs((1000, len(y))).T")):
        if hasattr(value, method):
            raise InputError(
                f"{name} is a {type(value).__name__}, whose quantiles cannot be read. Give draws "
                f"from it, one row for each target: calipers.Ensemble({draws})."
            )
    return None


def _is_long(values: Any) -> bool:
    return any(size > 1 for size in getattr(values, "shape", ()))
