"""When a mean curve first reaches a mean level, both of which vary over runs."""

import math
from typing import NamedTuple

import numpy as np

from calipers.inference.spread import Spread
from calipers.typing import Floats


class Crossing(NamedTuple):
    """NaN is a curve that never gets there."""

    value: float
    low: float
    high: float


def crossing(places: Floats, gaps: Floats, spread: Spread | None, level: float) -> Crossing:
    """Where a curve's `gaps` from its goal first reach 0, by linear interpolation.

    The interval inverts the test of the gap at each place, as Fieller's does for a ratio: it runs
    from where the curve might have got there to where it surely has.
    """

    def first(heights: Floats) -> float:
        if not (heights >= 0).any():
            return math.nan
        at = int((heights >= 0).argmax())
        return float(
            np.interp(0, heights[at - 1 : at + 1], places[at - 1 : at + 1]) if at else places[0]
        )

    if spread is None:
        return Crossing(first(gaps), math.nan, math.nan)
    (margin,), _ = spread.half_widths(level)
    low = first(gaps + margin)
    return Crossing(
        first(gaps), float(places[-1]) if math.isnan(low) else low, first(gaps - margin)
    )
