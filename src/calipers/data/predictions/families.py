"""Families of distributions, each answering to the names of SciPy's methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from calipers.data.labels import occurrences, rows_by_code
from calipers.data.predictions.distributions import normal_log_density
from calipers.kernels import normal
from calipers.typing import Floats

Parameters = Mapping[str, Floats]


class Family:
    name: str
    is_discrete = False

    def __call__(self, method: str, parameters: Parameters, *values: Any) -> Floats:
        """ "cdf", "sf", "logpdf" or "ppf" of some values; or "mean" or "var"."""
        return np.asarray(getattr(self, method)(*values, **parameters))


class OfSciPy(Family):
    """A generator such as `scipy.stats.gamma`. Its parameters are its shapes, loc and scale."""

    def __init__(self, generator: Any) -> None:
        self.generator = generator
        self.name = generator.name
        self.is_discrete = hasattr(generator, "pmf")

    def __call__(self, method: str, parameters: Parameters, *values: Any) -> Floats:
        method = "logpmf" if self.is_discrete and method == "logpdf" else method
        return np.asarray(getattr(self.generator, method)(*values, **parameters))


@dataclass
class ForeignBatch(Family):
    """Another library's batch of distributions, which cannot be cut. Its parameter is the row."""

    name: str
    size: int
    # Calls a method on the whole batch.
    of_all: Callable[..., Floats]
    is_discrete: bool = False

    def __call__(self, method: str, parameters: Parameters, *values: Any) -> Floats:
        rows = parameters["row"].astype(np.intp)
        if not values:
            return self.of_all(method)[rows]
        given = np.broadcast_to(values[0], len(rows))
        found = np.empty(len(rows))
        for at in rows_by_code(occurrences(rows)):  # A resample has some rows several times.
            everywhere = np.full(self.size, 0.5)
            everywhere[rows[at]] = given[at]
            found[at] = self.of_all(method, everywhere)[rows[at]]
        return found


class NormalMixture(Family):
    """A mixture of normals. Its parameters are (rows, components)."""

    name = "normal mixture"

    def cdf(self, x: Floats, weight: Floats, loc: Floats, scale: Floats) -> Any:
        return (weight * ndtr((x[:, None] - loc) / scale)).sum(axis=1)

    def sf(self, x: Floats, weight: Floats, loc: Floats, scale: Floats) -> Any:
        return self.cdf(-x, weight, -loc, scale)

    def logpdf(self, x: Floats, weight: Floats, loc: Floats, scale: Floats) -> Any:
        return logsumexp(normal_log_density(x[:, None] - loc, scale), axis=1, b=weight)

    def ppf(self, level: Any, weight: Floats, loc: Floats, scale: Floats) -> Any:
        """The quantiles, by bisection between those of the components."""
        each = loc + scale * np.reshape(ndtri(level), (-1, 1))
        low, high = each.min(axis=1), each.max(axis=1)
        for _ in range(50):
            is_below = self.cdf(middle := (low + high) / 2, weight, loc, scale) < level
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return high

    def mean(self, weight: Floats, loc: Floats, scale: Floats) -> Any:
        return (weight * loc).sum(axis=1)

    def var(self, weight: Floats, loc: Floats, scale: Floats) -> Any:
        centred = loc - self.mean(weight, loc, scale)[:, None]
        return (weight * (centred**2 + scale**2)).sum(axis=1)

    @staticmethod
    def crps(y: Floats, weight: Floats, loc: Floats, scale: Floats) -> Any:
        """E|X − y| − E|X − X'|/2, where each difference is itself a mixture of normals."""

        def distance(point: Floats, std: Any) -> Any:
            gaps = (loc - point[:, None]).ravel()
            stds = np.hypot(scale, std).ravel()
            return (weight * normal.mean_absolute(gaps, stds).reshape(loc.shape)).sum(axis=1)

        components = zip(weight.T, loc.T, scale.T, strict=True)
        return distance(y, 0) - sum(w * distance(m, s[:, None]) for w, m, s in components) / 2
