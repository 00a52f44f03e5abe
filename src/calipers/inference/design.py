"""How rows become the units that are resampled, and how a resample's counts are drawn."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data import arrays, limits
from calipers.inference.balance import Balance
from calipers.typing import Floats, Ints

# More rows or clusters than this are dealt at random into this many units. The units are still
# independent, so the bootstrap stays valid, and its cost no longer grows with the data. The price
# is noise of 1.6% in a standard error, less than 1,000 resamples add anyway.
MOST_UNITS = 2048


@dataclass(frozen=True)
class Settings:
    confidence_level: float
    n_resamples: int
    seed: int

    @classmethod
    def of(cls, confidence_level: float, n_resamples: int, rng: Any) -> "Settings":
        """Check the settings. A generator, or None, gives a seed that the result can record."""
        n_resamples = arrays.as_count(n_resamples, "the number of resamples", least=0)
        limits.check(n_resamples, limits.RESAMPLES, "resamples", "1,000 are enough for most work.")
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
            rng = np.random.default_rng(rng).integers(2**32)
        level = arrays.as_level(confidence_level, "the confidence level")
        return cls(level, n_resamples, arrays.as_count(rng, "the seed", least=0))

    def generator(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on the order of work."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))


@dataclass(frozen=True)
class Design:
    """The units of one scope. Each stratum is resampled on its own."""

    rows: int
    strata: tuple[int, ...]
    balance: Balance
    clustered: bool = False
    weighted: bool = False
    is_mean_of_groups: bool = False
    # In a stream, only the units' sums are left of the rows.
    is_summed: bool = False

    @property
    def units(self) -> int:
        return sum(self.strata)

    @property
    def free_units(self) -> int:
        return self.units - len(self.strata)

    @property
    def shows_spread(self) -> bool:
        return min(self.strata) > 1 and self.balance.shows_spread

    @property
    def degrees_of_freedom(self) -> float:
        return min(self.balance.degrees_of_freedom, self.free_units)

    @property
    def error_factor(self) -> float:
        """What takes the bias out of a standard error that divides by n."""
        return math.sqrt(max(self.balance.shortfall, self.units / self.free_units))

    @property
    def independent(self) -> bool:
        """Whether each row is one full observation."""
        return not (self.clustered or self.weighted)

    @property
    def lanes(self) -> int:
        """Resamples at once: enough to vectorise, few enough to stay in cache and bound memory."""
        held = self.units if self.is_summed else self.rows
        return max(1, min(max(32, (1 << 16) // self.units), (1 << 24) // held, 1024))

    def draw(self, rng: np.random.Generator, lanes: int) -> Floats:
        """How often each unit is drawn in each resample, as (units, lanes)."""
        blocks = []
        for size in self.strata:
            cells = rng.integers(size, size=(size, lanes)) * lanes + np.arange(lanes)
            blocks.append(np.bincount(cells.ravel(), minlength=size * lanes).reshape(size, lanes))
        return np.concatenate(blocks, dtype=np.float64)


def assign_units(rows: int, clusters: Ints | None, rng: np.random.Generator) -> tuple[Ints, int]:
    """Each row's unit, and how many units there are. A cluster is never split."""
    count = rows if clusters is None else int(clusters.max()) + 1
    unit = np.arange(count) if count <= MOST_UNITS else rng.permutation(count) % MOST_UNITS
    return unit if clusters is None else unit[clusters], min(count, MOST_UNITS)
