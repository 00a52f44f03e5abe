"""Whether the lead between two models changes hands over time.

The series of their differences is cut where its cumulative sum strays furthest from a straight line
(the CUSUM estimate of a change point). The lead has changed if both parts are significant, each by
its own cosine test, and to opposite sides. Choosing the cut flatters both tests, so they must be
strict.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from calipers.data.labels import summed
from calipers.inference import cosines
from calipers.inference.autocorrelation import autocorrelation_time
from calipers.inference.design import Design
from calipers.typing import Floats

_FEWEST_STEPS = 12


class Change(NamedTuple):
    # The first time of the later part, the mean difference in each part, and the larger p-value.
    when: str
    before: float
    after: float
    p_value: float


@np.errstate(all="ignore")
def change_of_lead(design: Design, influences: Floats, difference: float) -> Change | None:
    assert design.timeline
    by_step, weights = (summed(x, design.timeline.step) for x in (influences, design.unit_weights))
    edge = max(_FEWEST_STEPS, len(by_step) // 10)
    shares = weights / weights.sum()
    if len(by_step) < 2 * edge + 1 or not np.isfinite(by_step).all():
        return None
    cut = edge + int(np.abs(by_step.cumsum()[edge - 1 : -edge]).argmax())
    parts = by_step + difference * shares
    (before, p), (after, q) = (
        _mean(parts[at], shares[at]) for at in (slice(cut), slice(cut, None))
    )
    return (
        Change(design.timeline.names[cut], before, after, max(p, q)) if before * after < 0 else None
    )


def _mean(parts: Floats, shares: Floats) -> tuple[float, float]:
    mean = parts.sum() / shares.sum()
    stretches = np.arange(len(parts)) * min(len(parts), 1024) // len(parts)
    series = summed((parts - mean * shares) / shares.sum(), stretches)[None]
    places = (np.arange(series.size) + 0.5) / series.size
    n_cosines = cosines.count_cosines(series.size, autocorrelation_time(series))
    (variance,), (n_cosines,) = cosines.cosine_variance(series, places, n_cosines)
    return float(mean), float(2 * stdtr(n_cosines, -abs(mean) / np.sqrt(variance)))
