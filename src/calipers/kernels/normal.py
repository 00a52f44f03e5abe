"""The normal distribution. Each formula runs on whole arrays, or in a loop that vectorises."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from calipers.kernels.jit import kernel, subroutine, where
from calipers.kernels.pieces import in_pieces
from calipers.typing import Floats

# libm's exp and erfc take one value at a time. The polynomials below take a vector of them, and
# hold 12 digits, relative to the result, as far as FAR standard deviations. Beyond that the tail
# is under 1e-22.
FAR = 10.0
_PIVOT = 4.0
_PATIENCE = 3_000_000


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


@subroutine
def _polynomial(c: tuple[float, ...], x: Any) -> Any:
    """Four terms at a time, so that few multiplications wait for one another."""
    square = x * x
    total = 0.0
    for k in range(len(c) - 4, -1, -4):
        cubic = (c[k] + c[k + 1] * x) + (c[k + 2] + c[k + 3] * x) * square
        total = cubic if k == len(c) - 4 else total * (square * square) + cubic
    return total


@subroutine
def density_and_tail(z: Any) -> tuple[Any, Any]:
    """φ(z) and Φ(−|z|)."""
    size = where(abs(z) < FAR, abs(z), FAR)
    bell = _polynomial(_ROOT_32_OF_BELL, size * size)
    for _ in range(5):
        bell *= bell
    density = bell * (1 / math.sqrt(2 * math.pi))
    return density, density * _polynomial(_MILLS, (size - _PIVOT) / (size + _PIVOT))


@subroutine
def _mean_absolute(mean: Any, std: Any) -> Any:
    density, tail = density_and_tail(mean / std)
    excess = std * density - abs(mean) * tail
    return abs(mean) + where(abs(mean) < FAR * std, 2 * excess, 0.0)


def _mean_absolutes(means: Floats, stds: Floats) -> Floats:
    """E|X| for each of these normals."""
    result = np.empty(len(means))
    for i in range(len(means)):
        result[i] = _mean_absolute(means[i], stds[i])
    return result


mean_absolute = kernel(patience=_PATIENCE, uncompiled=in_pieces(_mean_absolute))(_mean_absolutes)
# A mixture has many pairs of members in each row, so a small job gets this far.
mean_absolute_of_pairs = kernel(patience=20 * _PATIENCE, uncompiled=_mean_absolute)(_mean_absolutes)


@subroutine
def _central_level(error: Any, std: Any) -> Any:
    level = where(std > 0, 1 - 2 * density_and_tail(error / std)[1], np.inf)
    return where(error == 0, 0.0, level)


@kernel(patience=_PATIENCE, uncompiled=in_pieces(_central_level))
def central_level(errors: Floats, stds: Floats) -> Floats:
    """The least level whose central interval holds each error, or infinity. Uses up `errors`."""
    for i in range(len(errors)):
        errors[i] = _central_level(errors[i], stds[i])
    return errors
