"""The three ways to repair error bars. Each turns errors and spreads into a few numbers."""

import math
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from calipers.errors import InputError, counted
from calipers.typing import Floats

Numbers: TypeAlias = dict[str, float]


def standardised(errors: Floats, spread: Floats) -> Floats:
    """Each error in units of its spread. An exact prediction has none, whatever its spread."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(errors == 0, 0.0, np.abs(errors) / spread)


def scale(errors: Floats, std: Floats, weights: Floats | None) -> Numbers:
    """The factor on the standard deviation that has the highest normal likelihood."""
    sizes = standardised(errors, std)
    if certain := int(np.isinf(sizes).sum()):
        raise InputError(
            f"no factor can repair {counted(certain, 'row')} with an error but no spread. "
            'Use the method "affine", which adds a variance to every row.'
        )
    return {"factor": math.sqrt(np.average(sizes**2, weights=weights))}


def affine(errors: Floats, std: Floats, weights: Floats | None) -> Numbers:
    """The variance a·v + b, with a, b ≥ 0, that has the highest normal likelihood.

    Write it as c·((1 − t)·v/mean v + t). The best c has a closed form, so only t is searched.
    """
    from scipy.optimize import minimize_scalar  # It takes longer to load than most jobs to run.

    squares = errors**2
    typical = float(np.mean(std**2))
    if not typical or not squares.any():
        return {"a": 0.0, "b": float(np.average(squares, weights=weights))}
    relative = std**2 / typical

    def fitted(logit: float) -> tuple[float, float]:
        shape = expit(-logit) * relative + expit(logit)
        size = float(np.average(squares / shape, weights=weights))
        return math.log(size) + float(np.average(np.log(shape), weights=weights)), size

    # The likelihood can have several peaks, so a coarse grid chooses where to climb.
    start = min(range(-30, 31, 3), key=lambda logit: fitted(logit)[0])
    logit = float(minimize_scalar(lambda x: fitted(x)[0], bounds=(start - 3, start + 3)).x)
    size = fitted(logit)[1]
    return {"a": size * float(expit(-logit)) / typical, "b": size * float(expit(logit))}
