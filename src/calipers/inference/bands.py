"""Bands that hold a whole curve at once."""

import numpy as np
from scipy.special import stdtr

from calipers.inference.chance import spread_of
from calipers.inference.design import Design
from calipers.inference.spread import error_and_skew
from calipers.inference.terms import Variation
from calipers.typing import Floats


def band(design: Design, variation: Variation, level: float) -> tuple[Floats, Floats, float]:
    """How far the band of a mean curve reaches down and up; and the level of each point's interval.

    The terms are (points, runs). A curve such as the best so far is skewed, so unlike a plain
    t interval the band allows for that.
    """
    assert variation.runs is not None
    freedom = min(design.count, variation.runs.max()) - 1
    each = band_level(variation.terms, freedom, level)
    spread = spread_of(design, variation)._replace(skew=error_and_skew(variation.terms)[1])
    return *spread.half_widths(each), each


def band_level(terms: Floats, freedom: float, level: float) -> float:
    """The level at which each point's t interval makes all of them hold at `level`.

    The chance that the t curve ever leaves its bounds is at most that of starting outside, plus
    the expected number of crossings. That depends on the length of the path which the runs'
    scaled residuals trace (Hotelling, 1939). It is never taken above Bonferroni's bound.
    """
    sizes = np.linalg.norm(terms, axis=1)
    path = terms[sizes > 0] / sizes[sizes > 0, None]
    length = np.arccos(np.einsum("pr,pr->p", path[1:], path[:-1]).clip(-1, 1)).sum()
    freedom = max(freedom, 1)
    t = np.geomspace(0.1, 1e5, 3000)
    outside = 2 * stdtr(freedom, -t)
    ever = outside + length / np.pi * (1 + t**2 / freedom) ** ((1 - freedom) / 2)
    return float(1 - outside[ever <= 1 - level].max(initial=(1 - level) / len(terms)))
