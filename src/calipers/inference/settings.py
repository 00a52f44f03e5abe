"""What the user asked of every interval and test."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data import arrays, limits
from calipers.inference.sequential import ConfidenceSequence


@dataclass(frozen=True)
class Settings:
    confidence_level: float
    n_resamples: int
    seed: int
    # If the rows are looked at as they arrive: the number of units at which intervals are tightest.
    sequential: int | None = None
    # Whether to infer no dependence beyond what was declared.
    independent: bool = False

    @classmethod
    def of(
        cls,
        confidence_level: float,
        n_resamples: int,
        rng: Any,
        sequential: int | None = None,
        independent: bool = False,
    ) -> "Settings":
        """Check the settings. A generator, or None, gives a seed that the result can record."""
        n_resamples = arrays.as_count(n_resamples, "the number of resamples", least=0)
        limits.check(n_resamples, limits.RESAMPLES, "resamples", "1,000 are enough for most work.")
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
            rng = np.random.default_rng(rng).integers(2**32)
        level = arrays.as_level(confidence_level, "the confidence level")
        planned = None if sequential is None else arrays.as_count(sequential, "sequential")
        seed = arrays.as_count(rng, "the seed", least=0)
        return cls(level, n_resamples, seed, planned, bool(independent))

    def recorded(self) -> dict[str, Any]:
        given = vars(self).items()
        return {name: value for name, value in given if value is not None and value is not False}

    def looks(self, units: int) -> ConfidenceSequence:
        return ConfidenceSequence.after(units, self.sequential, 1 - self.confidence_level)

    @property
    def significance(self) -> float:
        """A p-value up to this is significant. It allows for the rounding of the subtraction."""
        return 1 - self.confidence_level + 1e-12

    def generator(self, purpose: str, *details: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on the order of work."""
        key = zlib.crc32(purpose.encode()), *details
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
