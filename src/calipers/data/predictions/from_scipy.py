"""SciPy's distributions as predictions: the frozen ones, and its newer random variables."""

from functools import partial
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.predictions.base import Prediction
from calipers.data.predictions.distributions import Normal
from calipers.data.predictions.families import ForeignBatch, OfSciPy
from calipers.data.predictions.parametric import Parametric
from calipers.errors import InputError
from calipers.typing import Floats

_NEWER_NAMES = {"sf": "ccdf", "ppf": "icdf", "var": "variance"}


def from_scipy(given: Any, name: str) -> Prediction | None:
    kind = type(given).__name__
    if hasattr(given, "kwds") and not hasattr(given.dist, "xk"):
        return of_generator(given.dist, name, **parameters_of(given))
    if kind == "multivariate_normal_frozen":
        return Normal(given.mean, var=np.diag(given.cov))
    if kind == "multivariate_t_frozen":
        return of_family("t", name, df=given.df, loc=given.loc, scale=np.diag(given.shape) ** 0.5)
    if kind == "Normal":
        return of_family("norm", name, loc=given.mu, scale=given.sigma)
    if not hasattr(given, "icdf"):
        return None
    is_discrete = any(parent.__name__ == "DiscreteDistribution" for parent in type(given).__mro__)
    shape = np.shape(given.support()[0])
    return of_batch(partial(_of_all, given, shape, is_discrete), name, shape, is_discrete)


def parameters_of(frozen: Any) -> dict[str, Any]:
    """A frozen distribution's parameters by name, however they were given."""
    shapes = (frozen.dist.shapes or "").replace(",", " ").split()
    return dict(zip([*shapes, "loc", "scale"], frozen.args, strict=False), **frozen.kwds)


def _of_all(given: Any, shape: Any, is_discrete: bool, method: str, *values: Floats) -> Floats:
    if is_discrete and method in ("cdf", "sf"):  # They would be interpolated between counts.
        values = (np.floor(values[0]),)
    method = "logpmf" if is_discrete and method == "logpdf" else _NEWER_NAMES.get(method, method)
    return np.ravel(getattr(given, method)(*(value.reshape(shape) for value in values)))


def of_family(family: str, name: str, **parameters: Any) -> Prediction:
    """A prediction from SciPy's name for a family, and its parameters."""
    from scipy import stats

    return of_generator(getattr(stats, family), name, **parameters)


def of_generator(generator: Any, name: str, **parameters: Any) -> Prediction:
    spread = np.broadcast_arrays(*(arrays.as_floats(x, name) for x in parameters.values()))
    check_shape(spread[0].shape if spread else (), name)
    columns = dict(zip(parameters, (array.flatten() for array in spread), strict=True))
    found: Prediction = Parametric(OfSciPy(generator), columns)
    if generator.name == "norm":
        ones = np.ones(spread[0].size)
        found = Normal(columns.get("loc", 0 * ones), std=columns.get("scale", ones))
    else:
        is_given = ~np.isnan(list(columns.values())).any(axis=0)
        _refuse_invalid(np.isnan(generator.support(**columns)[0]) & is_given, name)
    found._index = arrays.shared_index(parameters)
    return found


def of_batch(of_all: Any, name: str, shape: tuple[int, ...], is_discrete: bool) -> Prediction:
    check_shape(shape, name)
    family = ForeignBatch("", size := int(np.prod(shape)), of_all, is_discrete)
    found = Parametric(family, {"row": np.arange(size, dtype=np.float64)})
    _refuse_invalid(np.isnan(found.quantile(0.5)), name)
    return found


def _refuse_invalid(is_invalid: Any, name: str) -> None:
    problem, remedy = "the parameters make no distribution", "Is a scale zero or negative?"
    arrays.refuse(is_invalid, is_invalid, name, problem, remedy)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if not shape:
        raise InputError(
            f"{name} is one distribution, and each row needs its own. Give it a parameter with an "
            "entry for each row, as in loc=numpy.full(len(targets), 0.0)."
        )
    if sum(size > 1 for size in shape) > 1:
        raise InputError(
            f"{name} has shape {tuple(shape)}, but must hold one distribution a row. Score one "
            "outcome at a time, as in calipers.Normal(d.mean[:, 0], var=d.variance[:, 0])."
        )
