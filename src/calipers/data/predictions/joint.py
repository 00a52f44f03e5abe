"""Predictions of vectors: reading them from other libraries, and drawing whole vectors."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from calipers.data import arrays
from calipers.data.predictions.base import Point, Prediction, unchecked, with_columns
from calipers.data.predictions.conversion import as_distribution
from calipers.data.predictions.distributions import Ensemble, JointNormal, Normal
from calipers.data.predictions.from_scipy import of_generator, parameters_of
from calipers.errors import InputError
from calipers.typing import Floats, Ints

# A normal is scored by so many draws, which are the same for every row and model.
DRAWS = 256


def as_vectors(given: Any, name: str) -> Prediction:
    """A prediction whose columns have an axis of rows, and then one of components."""
    if isinstance(given, Prediction):
        return given
    if isinstance(given, list | tuple) and given and all(hasattr(x, "cov_object") for x in given):
        return _normals(np.array([x.mean for x in given]), np.array([x.cov for x in given]))
    if hasattr(given, "kwds") and hasattr(given, "dist"):
        return _of_scipy(given, name)
    if hasattr(given, "rsample") or hasattr(given, "batch_shape"):
        return _of_torch(given, name)
    as_distribution(given, name)  # It refuses a tuple of arrays, and unknown distributions.
    mean = arrays.as_floats(given, name)
    if mean.ndim > 2:
        raise InputError(
            f"{name} has shape {mean.shape}. Say what its last axis is, as in "
            "calipers.Ensemble(members) or calipers.Quantiles(values, levels)."
        )
    point = unchecked(Point, mean=mean)
    point._n_components = mean.shape[1] if mean.ndim == 2 else None
    point._component_names = arrays.component_names(given)
    point._index = arrays.shared_index({name: given})
    return point


def _normals(means: Floats, covariances: Floats) -> Prediction:
    normal = JointNormal(means, var=np.diagonal(covariances, axis1=1, axis2=2).clip(0))
    sizes, axes = np.linalg.eigh(np.nan_to_num(covariances))
    normal.columns["root"] = axes * np.sqrt(sizes.clip(0))[:, None] @ axes.transpose(0, 2, 1)
    return normal


def _of_scipy(given: Any, name: str) -> Prediction:
    """A frozen distribution whose parameters have a number for each cell."""
    parameters = parameters_of(given)
    spread = np.broadcast_arrays(*(arrays.as_floats(x, name) for x in parameters.values()))
    cells = dict(zip(parameters, (x.ravel() for x in spread), strict=True))
    flat = of_generator(given.dist, name, **cells)
    shape = spread[0].shape
    vectors = with_columns(flat, {key: x.reshape(shape) for key, x in flat.columns.items()})
    vectors._n_components = shape[1] if len(shape) == 2 else None
    return vectors


def _of_torch(given: Any, name: str) -> Prediction:
    """The normals of torch and GPyTorch, and BoTorch's posteriors."""
    if hasattr(given, "values") and not given.weights.diff().any():
        return Ensemble(given.values.movedim(0, -1))
    given = getattr(given, "distribution", given)
    kinds = {kind.__name__ for kind in type(given).__mro__}
    if "Independent" in kinds:
        return _of_torch(given.base_dist, name)
    if "Normal" in kinds:
        return Normal(given.loc, std=given.scale)
    if (
        kinds.isdisjoint({"MultivariateNormal", "LowRankMultivariateNormal"})
        or given.mean.ndim != 2
    ):
        raise InputError(
            f"{name} is a {type(given).__name__}, and no normal of shape (rows, components). Give "
            "draws from it: calipers.Ensemble(d.sample((200,)).movedim(0, -1))."
        )
    if "MultitaskMultivariateNormal" in kinds:  # Its covariance is of all rows at once.
        given = given.to_data_independent_dist(jitter_val=0)
    return _normals(*(arrays.as_floats(x, name) for x in (given.mean, given.covariance_matrix)))


def members_of(prediction: Prediction, component: Ints) -> Floats | None:
    """Members that are whole vectors, as (cells, members). None for a kind that has none.

    A `Normal` has independent components.
    """
    columns = prediction.columns
    if "draws" in columns:
        return columns["draws"]
    if "root" in columns:
        return prediction.mean[:, None] + columns["root"] @ _noise(columns["root"].shape[1])
    if not isinstance(prediction, Normal | Ensemble) or not prediction.offers("density"):
        return None
    noise = _noise(int(component.max()) + 1)[component]
    if isinstance(prediction, Normal):
        return prediction.mean[:, None] + prediction.std[:, None] * noise
    size = columns["members"].shape[1]
    member = np.arange(max(size, DRAWS // size * size))
    scatter = columns["std"][:, member % size] * noise[:, member % DRAWS]
    return columns["members"][:, member % size] + scatter


@cache
def _noise(components: int) -> Floats:
    """Standard normal draws as (components, draws), by Latin hypercube sampling. A component's
    draws do not depend on how many follow it.
    """
    quantiles = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(quantiles) for _ in range(components)])
