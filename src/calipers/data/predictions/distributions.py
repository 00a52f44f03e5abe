"""Predictions that are whole distributions."""

import math
from typing import get_args

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from calipers.data import arrays, limits
from calipers.data.predictions.base import Need, Prediction, z_of
from calipers.errors import InputError
from calipers.kernels import members as ensembles
from calipers.kernels import normal
from calipers.runtime.caching import cached
from calipers.runtime.threads import in_parallel
from calipers.typing import ArrayLike, Floats


def _spread(std: ArrayLike, var: ArrayLike) -> dict[str, ArrayLike]:
    if std is not None and var is not None:
        raise TypeError("give the spread as std= or as var=, not as both.")
    return {name: x for name, x in (("std", std), ("var", var)) if x is not None}


def normal_log_density(errors: Floats, std: Floats) -> Floats:
    """NaN where the spread is zero."""
    return (errors / std) ** 2 * -0.5 - np.log(std * math.sqrt(2 * math.pi))


class Normal(Prediction):
    """A normal distribution for each row.

    Args:
        mean: The predicted value of each row.
        std: Its standard deviation.
        var: Or its variance. The spread is given by name, so that the two cannot be confused.

    Examples:
        >>> cp.Normal([0, 10], var=[1, 4]).std
        array([1., 2.])
    """

    kind = "a normal prediction"
    capabilities = frozenset(get_args(Need))

    def __init__(self, mean: ArrayLike, *, std: ArrayLike = None, var: ArrayLike = None) -> None:
        if std is None and var is None:
            raise TypeError("a Normal needs its spread, as std= or as var=.")
        super().__init__(mean=mean, **_spread(std, var))

    @cached
    def std(self) -> Floats:
        return self.columns["std"] if "std" in self.columns else np.sqrt(self.columns["var"])

    @cached
    def var(self) -> Floats:
        return self.columns["var"] if "var" in self.columns else self.columns["std"] ** 2

    def quantile(self, level: float) -> Floats:
        level = arrays.as_level(level, "level", closed=True)
        return self.mean + self._times_std(float(ndtri(level)))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        half_width = self._times_std(z_of(arrays.as_level(level, "level", closed=True)))
        return self.mean - half_width, self.mean + half_width

    def _times_std(self, z: float) -> Floats:
        """A certain row stays a point even at infinite z."""
        return z * self.std if math.isfinite(z) else np.where(self.std > 0, z, 0.0)

    @np.errstate(all="ignore")
    def cdf(self, targets: Floats) -> Floats:
        return np.where(self.std > 0, ndtr((targets - self.mean) / self.std), targets >= self.mean)

    def central_level(self, targets: Floats) -> Floats:
        return normal.central_level(targets - self.mean, self.std)

    def crps(self, targets: Floats) -> Floats:
        miss = normal.mean_absolute(targets - self.mean, self.std)
        return miss - self.std * (1 / math.sqrt(math.pi))

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.mean + self.std * rng.standard_normal(len(self))

    def log_density(self, targets: Floats) -> Floats:
        return normal_log_density(targets - self.mean, self.std)

    def _log_tail(self, targets: Floats, signs: Floats) -> Floats:
        return np.asarray(log_ndtr(signs * (self.mean - targets) / self.std))


class Posterior(Normal):
    """A Gaussian process's normal, which does not say whether it includes the noise."""


class JointNormal(Normal):
    """A normal whose components are correlated. Its column `root` has, for each component, its row
    of the square root of the covariance matrix.
    """


class Ensemble(Prediction):
    """Several members' predictions for each row.

    With spreads, each row is an equal mixture of normals. Without, it is the members' own
    distribution, whose quantiles are interpolated linearly, as NumPy's are.

    Args:
        members: The predictions, with shape (rows, members), or (rows, components, members).
        std: Each member's standard deviation, with the same shape.
        var: Or each member's variance.

    Examples:
        >>> cp.Ensemble([[1, 2, 6], [0, 0, 3]]).mean
        array([3., 1.])
    """

    kind = "an ensemble without member spreads"

    def __init__(self, members: ArrayLike, *, std: ArrayLike = None, var: ArrayLike = None) -> None:
        given = {"members": members, **_spread(std, var)}
        columns = {name: arrays.as_matrix(x, name, "members") for name, x in given.items()}
        shapes = [x.shape for x in columns.values()]
        is_mixture = len(columns) > 1
        if shapes[0] != shapes[-1]:
            raise InputError(f"members has shape {shapes[0]}, but their spread {shapes[-1]}.")
        if shapes[0][-1] < 2 and not is_mixture:
            raise InputError("an ensemble needs at least 2 members. Give one as a plain mean.")
        most = limits.MIXTURE_MEMBERS if is_mixture else limits.MEMBERS
        limits.check(shapes[0][-1], most, "members", "Is the shape (rows, members)?")
        self._keep(given, columns, axes=2)
        if "var" in columns:
            self.columns["std"] = np.sqrt(self.columns.pop("var"))
        if not is_mixture:
            values = self.columns["members"]
            if self._n_components:  # Sorting would part the components of a member.
                self.columns["draws"] = values.copy()
            pieces = np.array_split(values, 1 + values.size // (1 << 20))
            list(in_parallel(lambda piece: piece.sort(axis=-1), pieces))

    @property
    def _members(self) -> Floats:
        return self.columns["members"]

    @property
    def _stds(self) -> Floats | None:
        return self.columns.get("std")

    @cached
    def mean(self) -> Floats:
        return np.asarray(self._members.mean(axis=-1))

    @cached
    def var(self) -> Floats:
        between: Floats = (self._members - self._members[..., :1]).var(axis=-1)
        return between if self._stds is None else between + (self._stds**2).mean(axis=-1)

    @cached
    def std(self) -> Floats:
        return np.sqrt(self.var)

    def offers(self, need: Need, level: float | None = None) -> bool:
        return need != "density" or self._stds is not None

    def quantile(self, level: float) -> Floats:
        members = self._members
        level = arrays.as_level(level, "level", closed=self._stds is None)
        if self._stds is not None:
            return ensembles.mixture_quantile(members, self._stds, level=level)
        below, share = divmod(level * (members.shape[-1] - 1), 1)
        low = members[..., int(below)]
        high = members[..., int(below) + (share > 0)]
        return np.asarray(low + share * (high - low))

    def cdf(self, targets: Floats) -> Floats:
        if self._stds is None:
            return np.asarray((self._members <= np.reshape(targets, (-1, 1))).mean(axis=1))
        return ensembles.mixture_cdf(self._members, self._stds, np.asarray(targets))

    def central_level(self, targets: Floats) -> Floats:
        targets = np.asarray(targets)
        if self._stds is None:
            return ensembles.central_level(self._members, targets)
        at_least = ensembles.mixture_cdf(-self._members, self._stds, -targets)
        tail = np.minimum(self.cdf(targets), at_least)
        return np.where((tail > 0) | self._stds.any(axis=1), np.maximum(1 - 2 * tail, 0), np.inf)

    def crps(self, targets: Floats) -> Floats:
        if self._stds is None:
            return ensembles.crps(self._members, np.asarray(targets), fair=False)
        return ensembles.mixture_crps(self._members, self._stds, np.asarray(targets))

    def draw(self, rng: np.random.Generator) -> Floats:
        chosen = np.arange(len(self)), rng.integers(self._members.shape[1], size=len(self))
        return rng.normal(
            self._members[chosen], 0 if self._stds is None else abs(self._stds[chosen])
        )

    def log_density(self, targets: Floats) -> Floats:
        if self._stds is None:
            return super().log_density(targets)
        each = normal_log_density(np.reshape(targets, (-1, 1)) - self._members, self._stds)
        return logsumexp(each, axis=1) - math.log(each.shape[1])

    def _log_tail(self, targets: Floats, signs: Floats) -> Floats:
        assert self._stds is not None
        logs = log_ndtr(signs[:, None] * (self._members - targets[:, None]) / self._stds)
        return np.asarray(np.logaddexp.reduce(logs, axis=1) - math.log(logs.shape[1]))


def bare_members(prediction: Prediction) -> Floats | None:
    """The sorted members of an ensemble without spreads."""
    is_bare = isinstance(prediction, Ensemble) and not prediction.offers("density")
    return prediction.columns["members"] if is_bare else None
