"""Predictions that are whole distributions."""

import math
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtri

from calipers.data import arrays, limits
from calipers.data.predictions.base import Need, Prediction, z_of
from calipers.errors import InputError
from calipers.kernels import members as member_kernels
from calipers.kernels import normal
from calipers.typing import ArrayLike, Floats


def _spread(std: ArrayLike, var: ArrayLike) -> dict[str, ArrayLike]:
    if std is not None and var is not None:
        raise TypeError("give the spread as std= or as var=, not as both.")
    return {name: x for name, x in (("std", std), ("var", var)) if x is not None}


def _normal_log_density(errors: Floats, std: Floats) -> Floats:
    """NaN where the spread is zero."""
    return -0.5 * (errors / std) ** 2 - np.log(std) - 0.5 * math.log(2 * math.pi)


class Normal(Prediction):
    """A normal distribution for each row. The spread is given by name, as `std` or as `var`."""

    kind = "a normal prediction"

    def __init__(self, mean: ArrayLike, *, std: ArrayLike = None, var: ArrayLike = None) -> None:
        if std is None and var is None:
            raise TypeError("a Normal needs its spread, as std= or as var=.")
        sources = {"mean": mean, **_spread(std, var)}
        self._keep(sources, {name: arrays.as_vector(x, name) for name, x in sources.items()})

    @cached_property
    def std(self) -> Floats:
        return self._given["std"] if "std" in self._given else np.sqrt(self._given["var"])

    @cached_property
    def var(self) -> Floats:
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
        miss = normal.mean_absolute(targets - self.mean, self.std)
        return miss - self.std * (1 / math.sqrt(math.pi))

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
    def mean(self) -> Floats:
        return np.asarray(self._members.mean(axis=1))

    @cached_property
    def var(self) -> Floats:
        between: Floats = (self._members - self._members[:, :1]).var(axis=1)
        return between if self._stds is None else between + (self._stds**2).mean(axis=1)

    @cached_property
    def std(self) -> Floats:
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
        return np.asarray(low + part * (high - low))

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
        return np.asarray(miss.mean(axis=1) - normal.mixture_spread(self._members, self._stds))

    def _draw(self, rng: np.random.Generator) -> Floats:
        chosen = np.arange(len(self)), rng.integers(self._members.shape[1], size=len(self))
        return rng.normal(self._members[chosen], 0 if self._stds is None else self._stds[chosen])

    def _log_density(self, targets: Floats) -> Floats:
        assert self._stds is not None
        each = _normal_log_density(targets[:, None] - self._members, self._stds)
        return logsumexp(each, axis=1) - math.log(each.shape[1])
