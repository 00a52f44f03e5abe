"""The distributions of torch and GPyTorch, and BoTorch's posteriors, as predictions.

torch has no cdf or no quantiles for many families, so those that SciPy has are handed to it.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from calipers.data.arrays import as_floats
from calipers.data.predictions.base import Prediction
from calipers.data.predictions.crps import integral
from calipers.data.predictions.distributions import Ensemble, Normal, Posterior
from calipers.data.predictions.families import NormalMixture
from calipers.data.predictions.from_scipy import check_shape, of_batch, of_family
from calipers.data.predictions.parametric import Parametric
from calipers.errors import InputError, warn
from calipers.typing import Floats

_DRAWS = 1000
_CONVERSIONS: dict[tuple[str, str | None], Any] = {
    ("probs", "logits"): expit,
    ("logits", "probs"): logit,
}
_SYMMETRIC = ("t", "cauchy", "laplace")
_TWO_AXES = (
    "{name} has shape {shape}, but must hold one distribution a row. If its first axis is draws, "
    "as from a GPyTorch likelihood that is not Gaussian, pool them: "
    "calipers.Ensemble(d.sample((100,)).flatten(0, 1).T). If one axis is outcomes, score each "
    "alone."
)
# SciPy's name for each family; and its parameters, as a function of torch's own.
_FAMILIES: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "Bernoulli": ("bernoulli", lambda probs: {"p": probs}),
    "Beta": (
        "beta",
        lambda concentration1, concentration0: {"a": concentration1, "b": concentration0},
    ),
    "Binomial": ("binom", lambda total_count, probs: {"n": total_count, "p": probs}),
    "Cauchy": ("cauchy", lambda loc, scale: {"loc": loc, "scale": scale}),
    "Exponential": ("expon", lambda rate: {"scale": 1 / rate}),
    "Gamma": ("gamma", lambda concentration, rate: {"a": concentration, "scale": 1 / rate}),
    "Geometric": ("geom", lambda probs: {"p": probs, "loc": -1}),
    "Gumbel": ("gumbel_r", lambda loc, scale: {"loc": loc, "scale": scale}),
    "InverseGamma": ("invgamma", lambda concentration, rate: {"a": concentration, "scale": rate}),
    "Laplace": ("laplace", lambda loc, scale: {"loc": loc, "scale": scale}),
    "LogNormal": ("lognorm", lambda loc, scale: {"s": scale, "scale": np.exp(loc)}),
    "NegativeBinomial": (
        "nbinom",
        lambda total_count, logits: {"n": total_count, "p": expit(-logits)},
    ),
    "Pareto": ("pareto", lambda alpha, scale: {"b": alpha, "scale": scale}),
    "Poisson": ("poisson", lambda rate: {"mu": rate}),
    "StudentT": ("t", lambda df, loc, scale: {"df": df, "loc": loc, "scale": scale}),
    "Weibull": ("weibull_min", lambda concentration, scale: {"c": concentration, "scale": scale}),
}


def from_torch(given: Any, name: str) -> Prediction | None:
    def numbers(attribute: str, of: Any = given) -> Floats:
        # torch derives the one from the other in single precision, where a logit of 18 is certain.
        stored = next((key for key in vars(of) if key in ("probs", "logits")), None)
        if of is given and (attribute, stored) in _CONVERSIONS:
            return np.asarray(_CONVERSIONS[attribute, stored](numbers(str(stored))))
        return as_floats(getattr(of, attribute), name)

    kinds = [parent.__name__ for parent in type(given).__mro__]
    if "Independent" in kinds:
        return from_torch(given.base_dist, name)
    if len(given.batch_shape) > 1 and min(given.batch_shape[-2:]) > 1 and "Normal" not in kinds:
        raise InputError(_TWO_AXES.format(name=name, shape=tuple(given.batch_shape)))
    if "Normal" in kinds:
        check_shape(given.mean.shape, name)
        return Normal(numbers("mean").ravel(), std=numbers("scale").ravel())
    if {"MultivariateNormal", "LowRankMultivariateNormal"}.intersection(kinds):
        check_shape(given.mean.shape, name)
        kind = Posterior if hasattr(given, "lazy_covariance_matrix") else Normal
        return kind(numbers("mean").ravel(), var=as_floats(_variance(given), name).ravel())
    for family, parameters in (_FAMILIES[kind] for kind in kinds if kind in _FAMILIES):
        return of_family(family, name, **parameters(*map(numbers, parameters.__code__.co_varnames)))
    if "TransformedDistribution" in kinds and (found := _transformed(given, name)) is not None:
        return found
    components = getattr(given, "component_distribution", None)
    if type(components).__name__ == "Normal":
        check_shape(given.batch_shape, name)
        loc, scale = numbers("loc", components), numbers("scale", components)
        weight = np.broadcast_to(numbers("probs", given.mixture_distribution), loc.shape)
        columns = {"weight": weight / weight.sum(-1, keepdims=True), "loc": loc, "scale": scale}
        flat = {key: x.reshape(-1, x.shape[-1]).copy() for key, x in columns.items()}
        return Parametric(NormalMixture(), flat)
    try:
        shape = tuple(given.batch_shape + given.event_shape)
        return of_batch(partial(_of_all, given, shape), name, shape, is_discrete=False)
    except NotImplementedError:
        return None


def _variance(normal: Any) -> Any:
    """GPyTorch raises its `variance` to a floor, which is 1e-6 in single precision."""
    if not hasattr(normal, "lazy_covariance_matrix"):
        return normal.variance
    diagonal = normal.lazy_covariance_matrix.diagonal(dim1=-2, dim2=-1)
    return diagonal.expand(*normal.batch_shape, -1).reshape(normal.mean.shape).clamp(min=0)


def _transformed(given: Any, name: str) -> Prediction | None:
    """A known family that is shifted and scaled, or the exponential of a normal. Else None."""
    found = from_torch(given.base_dist, name)
    for transform in given.transforms:
        kind = type(transform).__name__
        if kind == "ExpTransform" and isinstance(found, Normal):
            found = of_family("lognorm", name, s=found.std, scale=np.exp(found.mean))
        elif kind == "AffineTransform":
            shift, factor = (as_floats(x, name).ravel() for x in (transform.loc, transform.scale))
            found = _rescaled(found, shift, factor, name)
        else:
            return None
    return found


def _rescaled(
    base: Prediction | None, shift: Floats, factor: Floats, name: str
) -> Prediction | None:
    if isinstance(base, Normal):
        return Normal(shift + factor * base.mean, std=np.abs(factor) * base.std)
    if not isinstance(base, Parametric) or base.family.is_discrete or not base.family.name:
        return None
    is_mixture = isinstance(base.family, NormalMixture)
    if (factor < 0).any() and not (is_mixture or base.family.name in _SYMMETRIC):
        return None
    shift, factor = (shift[:, None], factor[:, None]) if is_mixture else (shift, factor)
    columns = base.columns | {
        "loc": shift + factor * base.columns.get("loc", 0),
        "scale": np.abs(factor) * base.columns.get("scale", 1),
    }
    return (
        Parametric(base.family, columns)
        if is_mixture
        else of_family(base.family.name, name, **columns)
    )


def _of_all(given: Any, shape: tuple[int, ...], method: str, *values: Floats) -> Floats:
    """A method of a distribution that has its own cdf and quantiles, such as a transformed one."""
    torch = sys.modules["torch"]
    ones = np.ones(np.prod(shape))

    def quantiles(levels: Any) -> Floats:
        return _of_all(given, shape, "ppf", levels * ones)

    if method == "mean":
        return integral(quantiles, 0.5)
    if method == "var":
        mean = integral(quantiles, 0.5)
        return integral(lambda levels: (quantiles(levels) - mean) ** 2, 0.5)
    if method == "sf":
        return 1 - _of_all(given, shape, "cdf", *values)
    with torch.random.fork_rng(devices=[]):
        at = torch.tensor(values[0].reshape(shape), device=(inside := given.sample()).device)
    if method == "ppf":
        return as_floats(given.icdf(at), "the quantiles").ravel()
    # torch raises on a value outside the support.
    is_inside = given.support.check(at)
    inside = inside.double()
    values_inside = getattr(given, "cdf" if method == "cdf" else "log_prob")(
        at.where(is_inside, inside)
    )
    outside = (at > inside).double() if method == "cdf" else -np.inf
    return as_floats(values_inside.where(is_inside, outside), "the distribution").ravel()


def from_botorch(posterior: Any, name: str) -> Prediction | None:
    if hasattr(posterior, "values") and not posterior.weights.diff().any():
        return Ensemble(_members(posterior.values.movedim(-3, 0), name))
    if hasattr(posterior, "mixture_mean") and hasattr(posterior, "distribution"):
        # One GP for each draw of the hyperparameters.
        check_shape(posterior.mixture_mean.shape, name)
        means, variances = (
            _members(x.movedim(-3, 0), name)
            for x in (
                posterior.mean,
                _variance(posterior.distribution).reshape(posterior.mean.shape),
            )
        )
        return Ensemble(means, var=variances)
    if hasattr(posterior, "distribution"):
        return from_torch(posterior.distribution, name)
    torch = sys.modules["torch"]
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        draws = _members(posterior.rsample(torch.Size([_DRAWS])), name)
    warn(f"{name} has no closed form, so it is scored as an ensemble of {_DRAWS:,} draws.")
    return Ensemble(draws)


def _members(first: Any, name: str) -> Floats:
    """An ensemble's members as (rows, members), from a tensor whose first axis is the members."""
    check_shape(first.shape[1:], name)
    return as_floats(first, name).reshape(len(first), -1).T
