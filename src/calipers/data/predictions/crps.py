"""The continuous ranked probability score of a parametric distribution.

A closed form is used where one is known and finite. Otherwise counts are summed, and anything else
is integrated. Each step works on one number a row.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import special

from calipers.data.predictions.families import Family, NormalMixture, Parameters
from calipers.errors import InputError
from calipers.typing import Floats

# A sum leaves out so much of each tail, and has at most so many terms.
_TAIL, _MOST_TERMS = 1e-9, 5000
_STEP, _STEPS = 0.2, 15


def _t(z: Floats, below: Floats, df: Floats) -> Any:
    spread = special.betaln(0.5, df - 0.5) - (constant := special.betaln(0.5, df / 2))
    tail = np.exp(np.log1p(z**2 / df) * (1 - df) / 2) - np.exp(spread)
    value = z * (2 * below - 1) + 2 * np.sqrt(df) / (df - 1) * np.exp(-constant) * tail
    return np.where(df > 1, value, np.nan)


def _lognorm(z: Floats, below: Floats, s: Floats) -> Any:
    partial = special.ndtr(np.log(z.clip(0)) / s - s) - special.ndtr(-s / 2**0.5)
    return z * (2 * below - 1) - 2 * np.exp(s**2 / 2) * partial


def _gamma(z: Floats, below: Floats, a: Any = 1.0) -> Any:
    partial = a * (2 * special.gammainc(a + 1, z.clip(0)) - 1)
    return z * (2 * below - 1) - partial - 1 / special.beta(0.5, a)


def _poisson(z: Floats, below: Floats, mu: Floats) -> Any:
    partial = mu * (2 * np.where(z >= 1, special.pdtr(np.floor(z - 1).clip(0), mu), 0) - 1)
    return z * (2 * below - 1) - partial - mu * (special.i0e(2 * mu) + special.i1e(2 * mu))


def _nbinom(z: Floats, below: Floats, n: Floats, p: Floats) -> Any:
    """Beyond n = 100, SciPy's hypergeometric function is not to be relied on."""
    partial = 2 * np.where(z >= 1, special.betainc(n + 1, np.floor(z).clip(1), p), 0) - 1
    spread = special.hyp2f1(np.where(n < 100, n + 1, np.nan), 0.5, 2, -4 * (1 - p) / p**2) / p
    return z * (2 * below - 1) - n * (1 - p) / p * (partial + spread)


# By SciPy's names: functions of the standardised target, the cdf there, and the shapes.
_CLOSED_FORMS: dict[str, Callable[..., Any]] = {
    "t": _t,
    "laplace": lambda z, below: np.abs(z) + np.exp(-np.abs(z)) - 0.75,
    "logistic": lambda z, below: z - 2 * special.log_expit(z) - 1,
    "lognorm": _lognorm,
    "gamma": _gamma,
    "expon": _gamma,
    "poisson": _poisson,
    "nbinom": _nbinom,
}


@np.errstate(all="ignore")
def crps(family: Family, parameters: Parameters, targets: Floats, below: Floats) -> Floats:
    """`below` is the cdf at the targets."""
    if isinstance(family, NormalMixture):
        return np.asarray(family.crps(targets, **parameters))
    found = np.full(len(targets), np.nan)
    if closed_form := _CLOSED_FORMS.get(family.name):
        shapes = dict(parameters)
        loc, scale = shapes.pop("loc", 0), shapes.pop("scale", 1)
        found = scale * closed_form((targets - loc) / scale, below, **shapes)
    if family.is_discrete and len(at := np.flatnonzero(~np.isfinite(found))):
        found[at] = _summed(family, _of_rows(parameters, at), targets[at])
    if len(at := np.flatnonzero(~np.isfinite(found))):
        found[at] = _integrated(family, _of_rows(parameters, at), targets[at], below[at])
    # With a finite mean the score is finite, so the quantiles must be at fault.
    at = np.flatnonzero(~np.isfinite(found) & ~np.isnan(targets))
    if len(at) and np.isfinite(family("mean", _of_rows(parameters, at))).any():
        raise InputError(
            f"the CRPS of this {family.name or 'kind of'} distribution cannot be integrated from "
            "its quantiles. Name other metrics, or give draws from it as a calipers.Ensemble."
        )
    return found


def _of_rows(parameters: Parameters, rows: Any) -> Parameters:
    return {name: values[rows] for name, values in parameters.items()}


def _summed(family: Family, parameters: Parameters, targets: Floats) -> Floats:
    """∫(F(x) − 1[x ≥ y])² dx, from one count to the next. NaN where that is too many."""
    low, high = (family("ppf", parameters, level) for level in (_TAIL, 1 - _TAIL))
    total = np.where(high - low <= _MOST_TERMS, np.abs(targets - targets.clip(low, high)), np.nan)
    at = np.flatnonzero(np.isfinite(total))
    step = 0
    while len(at := at[low[at] + step < high[at]]):
        below = family("cdf", _of_rows(parameters, at), low[at] + step)
        before = (targets[at] - low[at] - step).clip(0, 1)
        total[at] += before * below**2 + (1 - before) * (1 - below) ** 2
        step += 1
    return total


def _integrated(family: Family, parameters: Parameters, targets: Floats, below: Floats) -> Floats:
    """Twice the quantile loss over all levels. It has a kink at the target, and may at the
    median.
    """

    def loss(levels: Any) -> Any:
        excess = _quantiles(family, parameters, levels) - targets
        return 2 * ((excess > 0) - levels) * excess

    return integral(loss, below.clip(0, 0.5), below.clip(0.5, 1))


def _quantiles(family: Family, parameters: Parameters, levels: Any) -> Any:
    """SciPy's search for a root can fail far out in a tail, where it hardly matters."""
    for tail in (0, 1e-6, 1e-4):
        with suppress(ValueError, RuntimeError):
            return family("ppf", parameters, levels.clip(tail, 1 - tail))
    return np.nan


def integral(of_levels: Callable[[Any], Floats], *breaks: Any) -> Floats:
    """Over the levels from 0 to 1, by tanh-sinh quadrature. Infinite where it does not settle."""
    total, size, outermost = np.zeros((3, 1))
    for start, end in zip((0, *breaks), (*breaks, 1), strict=True):
        for place, weight in _nodes():
            levels = np.clip(start + (end - start) * place, 1e-16, 1 - 1e-16)
            term = of_levels(levels) * weight * (end - start)
            # So near 0 or 1, a family's own arithmetic may round the level off, to an infinite end.
            term = np.where(np.isfinite(term) | (np.minimum(levels, 1 - levels) > 1e-14), term, 0)
            total = total + term
            size = size + np.abs(term)
            if min(place, 1 - place) < 1e-12:
                outermost = outermost + np.abs(term)
    return np.where(outermost > 1e-4 * size, np.inf, total)


def _nodes() -> Iterator[tuple[float, float]]:
    steps = _STEP * np.arange(-_STEPS, _STEPS + 1)
    places, others = (special.expit(side * np.pi * np.sinh(steps)) for side in (1, -1))
    return zip(places, _STEP * np.pi * np.cosh(steps) * places * others, strict=True)
