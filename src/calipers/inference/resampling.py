"""The one resampling engine. Every model gets the same counts, which is what pairs them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calipers.inference.scales import Scale
from calipers.inference.settings import Settings
from calipers.inference.spread import Spread, upper_quantile
from calipers.metrics.record import Metric
from calipers.metrics.statistic import Replicates, Resampler
from calipers.runtime.threads import in_parallel
from calipers.typing import Floats, Ints

# Resamples are drawn in blocks of this many, and worked through in pieces of about so many cells.
_BLOCK = 1000
_PIECE = 1 << 18
# So many are counted at a time, which stay in the processor's cache.
_AT_ONCE = 32
_KEPT_BYTES = 1 << 27
# A resample that misses the one or two units that matter has almost no standard error of its own,
# and would dominate the pivots. It is given at least this share of the data's.
_LEAST_ERROR = 0.1


class Engine:
    """Draws the counts of one call. Subsets with as many units get the same ones."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._kept: dict[tuple[int, ...], NDArray[np.uint8]] = {}

    def _counts(self, size: int, way: int, start: int) -> NDArray[np.uint8]:
        """How often each unit is drawn in each resample of a block."""
        if (counts := self._kept.get((size, way, start))) is None:
            count = min(_BLOCK, self.settings.n_resamples - start)
            rng = self.settings.generator("resamples", size, way, start)
            counts = np.empty((size, count), np.uint8)
            for some in np.split(counts, range(_AT_ONCE, count, _AT_ONCE), axis=1):
                drawn = rng.integers(size, size=some.T.shape)
                drawn *= len(drawn)
                drawn += np.arange(len(drawn))[:, None]
                some[:] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(some.shape)
            if sum(kept.size for kept in list(self._kept.values())) < _KEPT_BYTES:
                self._kept[size, way, start] = counts
        return counts

    def _blocks(self, ways: tuple[int, ...], used: Ints | slice) -> Iterator[NDArray[Any]]:
        for start in range(0, self.settings.n_resamples, _BLOCK):
            counts, *others = (self._counts(size, way, start) for way, size in enumerate(ways))
            for other in others:
                counts = (counts[:, None] * other).reshape(-1, other.shape[1])
            yield counts[used]

    def run(
        self,
        resample: Resampler,
        ways: tuple[int, ...],
        cells: int,
        used: Ints | slice = slice(None),
        threaded: bool = True,
    ) -> Replicates:
        """All resamples of a statistic that works through `cells` numbers for each."""
        step = max(8, _PIECE // cells)
        found = list[Replicates]()
        for block in self._blocks(ways, used):
            pieces = [block[:, at : at + step] for at in range(0, block.shape[1], step)]
            found += in_parallel(resample, pieces, threaded)
        errors = [each.errors for each in found if each.errors is not None]
        values = np.hstack([each.values for each in found])
        return Replicates(values, np.hstack(errors) if errors else None)


def studentised(
    metric: Metric, values: Floats, spread: Spread, replicates: Replicates, level: float
) -> Floats:
    """The bootstrap-t interval of each slice. Neither side is shorter than a t interval's."""
    assert replicates.errors is not None
    value = values[:, None]
    error = spread.error[:, None]
    drawn = np.where(np.isfinite(replicates.values), replicates.values, np.nan)
    least, most = (f(value, f.reduce(drawn, axis=1, keepdims=True)) for f in (np.fmin, np.fmax))
    scale = Scale.of(metric, least, most)
    steps = np.fmax(
        replicates.errors * scale.slope(drawn), _LEAST_ERROR * error * scale.slope(value)
    )
    pivots = (scale.forward(drawn) - scale.forward(value)) / steps
    shortest = spread.t_critical(level) * spread.inflation
    down, up = (
        np.maximum(upper_quantile(side * pivots, (1 + level) / 2), shortest)[:, None]
        for side in (1, -1)
    )
    return np.hstack([scale.moved(value, -down * error), scale.moved(value, up * error)])
