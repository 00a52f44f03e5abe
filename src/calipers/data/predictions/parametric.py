"""A prediction from any family of distributions."""

import zlib
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.predictions.base import Need, Prediction
from calipers.data.predictions.crps import crps
from calipers.data.predictions.families import Family
from calipers.runtime.caching import cached
from calipers.typing import Floats

_KEPT_QUANTILES = 6


class Parametric(Prediction):
    """A distribution from one family for each row. Its columns are the family's parameters."""

    kind = "a parametric distribution"

    def __init__(self, family: Family, parameters: dict[str, Floats]) -> None:
        self.family, self.columns = family, parameters

    @np.errstate(all="ignore")
    def _of_family(self, method: str, *values: Any) -> Floats:
        return self.family(method, self.columns, *values)

    @cached
    def mean(self) -> Floats:
        return self._of_family("mean")

    @cached
    def var(self) -> Floats:
        return self._of_family("var")

    @cached
    def std(self) -> Floats:
        return np.sqrt(self.var)

    def _lacks(self, need: Need) -> str | None:
        if need in ("mean", "std") and not np.isfinite(getattr(self, need)).all():
            return f"the distribution has no finite {'mean' if need == 'mean' else 'variance'}"
        return None

    def offers(self, need: Need, level: float | None = None) -> bool:
        return not self._lacks(need)

    @cached
    def _quantiles(self) -> dict[float, Floats]:
        """The first few are kept, as the metrics and the findings both ask for them."""
        return {}

    def quantile(self, level: float) -> Floats:
        level = arrays.as_level(level, "level", closed=True)
        if (found := self._quantiles.get(level)) is None:
            found = self._of_family("ppf", level)
            if len(self._quantiles) < _KEPT_QUANTILES:
                self._quantiles[level] = found
        return found.copy()

    def cdf(self, targets: Floats) -> Floats:
        return self._of_family("cdf", np.asarray(targets))

    def central_level(self, targets: Floats) -> Floats:
        """A count is put at random within its step of the cdf (Czado, Gneiting and Held, 2009).

        The data are the seed, so the result repeats, and no two batches share their luck.
        """
        below = self.cdf(targets)
        if self.family.is_discrete:
            luck = np.random.default_rng(zlib.crc32(below.tobytes())).random(len(below))
            below = below - luck * np.exp(self.log_density(targets))
        return np.abs(2 * below - 1)

    def crps(self, targets: Floats) -> Floats:
        return crps(self.family, self.columns, np.asarray(targets, float), self.cdf(targets))

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._of_family("ppf", rng.random(len(self)))

    def log_density(self, targets: Floats) -> Floats:
        return self._of_family("logpdf", np.asarray(targets))

    @np.errstate(all="ignore")
    def _log_tail(self, targets: Floats, signs: Floats) -> Floats:
        """The tail of a count includes that count."""
        above = self._of_family("sf", np.ceil(targets) - 1 if self.family.is_discrete else targets)
        return np.log(np.where(signs > 0, above, self.cdf(targets)))
