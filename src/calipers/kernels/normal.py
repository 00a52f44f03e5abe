"""The normal distribution and equal mixtures of normals, in loops that vectorise."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from calipers.kernels.jit import kernel
from calipers.typing import Floats

# libm's exp and erfc take one value at a time. The polynomials below take a vector of them, and
# hold 12 digits, relative to the result, as far as FAR standard deviations. Beyond that the tail
# is under 1e-22.
FAR = 10.0
_PIVOT = 4.0


def _mills_ratio(t: Floats) -> Floats:
    z = _PIVOT * (1 + t) / (1 - t)
    return math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


def _coefficients(series: Chebyshev) -> tuple[float, ...]:
    return tuple(map(float, series.convert(kind=Polynomial).coef))


_MILLS = _coefficients(
    Chebyshev.interpolate(_mills_ratio, 15, domain=[-1, (FAR - _PIVOT) / (FAR + _PIVOT)])
)
_ROOT_32_OF_BELL = _coefficients(
    Chebyshev.interpolate(lambda square: np.exp(-square / 64), 11, domain=[0, FAR**2])
)


@kernel(inline=True)
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Four terms at a time, so that few multiplications wait for one another."""
    square, total = x * x, 0.0
    for k in range(len(c) - 4, -1, -4):
        cubic = (c[k] + c[k + 1] * x) + (c[k + 2] + c[k + 3] * x) * square
        total = cubic if k == len(c) - 4 else total * (square * square) + cubic
    return total


@kernel(inline=True)
def density_and_tail(z: float) -> tuple[float, float]:
    """φ(z) and Φ(−|z|)."""
    z = abs(z) if abs(z) < FAR else FAR
    bell = _polynomial(_ROOT_32_OF_BELL, z * z)
    for _ in range(5):
        bell *= bell
    density = bell * (1 / math.sqrt(2 * math.pi))
    return density, density * _polynomial(_MILLS, (z - _PIVOT) / (z + _PIVOT))


@kernel(inline=True)
def _mean_absolute(mean: float, std: float) -> float:
    """E|X| for a normal X."""
    density, tail = density_and_tail(mean / std)
    excess = std * density - abs(mean) * tail
    return abs(mean) + (2 * excess if abs(mean) < FAR * std else 0.0)


@kernel()
def mean_absolute(means: Floats, stds: Floats) -> Floats:
    """E|X| for each of these normals."""
    result = np.empty(len(means))
    for i in range(len(means)):
        result[i] = _mean_absolute(means[i], stds[i])
    return result


@kernel()
def central_level(errors: Floats, stds: Floats) -> Floats:
    """Overwrite each error with the least level whose central interval holds it, or infinity."""
    for i in range(len(errors)):
        level = 1 - 2 * density_and_tail(errors[i] / stds[i])[1] if stds[i] > 0 else np.inf
        errors[i] = 0.0 if errors[i] == 0 else level
    return errors


@kernel(reorder=True)
def mixture_spread(means: Floats, stds: Floats) -> Floats:
    """E|X − X'| / 2 for two independent draws from each row's mixture."""
    rows, size = means.shape
    result = np.empty(rows)
    for row in range(rows):
        total = stds[row].sum() / math.sqrt(math.pi)
        for i in range(size):
            mean, var = means[row, i], stds[row, i] ** 2
            for j in range(i):
                total += _mean_absolute(mean - means[row, j], math.sqrt(var + stds[row, j] ** 2))
        result[row] = total / size**2
    return result


@kernel(inline=True)
def _mixture_at(x: float, means: Floats, stds: Floats) -> tuple[float, float]:
    """P(X ≤ x) and the density of the members that have one."""
    below = slope = 0.0
    for j in range(len(means)):
        density, tail = density_and_tail((x - means[j]) / stds[j])
        smooth = stds[j] > 0
        tail = tail if smooth else 0.0
        below += tail if x < means[j] else 1 - tail
        slope += density / stds[j] if smooth else 0.0
    return below / len(means), slope / len(means)


@kernel()
def mixture_cdf(x: Floats, means: Floats, stds: Floats) -> Floats:
    """P(X ≤ x) in each row."""
    result = np.empty(len(x))
    for row in range(len(x)):
        result[row] = _mixture_at(x[row], means[row], stds[row])[0]
    return result


@kernel()
def mixture_quantile(level: float, z: float, means: Floats, stds: Floats) -> Floats:
    """The least x with P(X ≤ x) ≥ level in each row, where z is the standard normal's quantile.

    Newton's method, inside a bracket that starts as the range of the members' own quantiles.
    """
    result = np.empty(len(means))
    for row in range(len(means)):
        own = means[row] + z * stds[row]
        low, high, x = own.min(), own.max(), own.mean()
        for step in range(2200):  # Bisection alone exhausts float64 in fewer steps.
            below, slope = _mixture_at(x, means[row], stds[row])
            if abs(below - level) < 1e-12 * min(level, 1 - level) and slope * (high - low) > 1e-9:
                high = x
                break
            low, high = (x, high) if below < level else (low, x)
            newton = x + (level - below) / slope
            x = newton if step < 20 and low < newton < high else low + (high - low) / 2
            if not low < x < high:
                if _mixture_at(low, means[row], stds[row])[0] >= level:
                    high = low
                break
        result[row] = high
    return result
