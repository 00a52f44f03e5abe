"""How much evidence a weighted mean holds when its units are unequal.

A thousand rows in three clusters, or with three heavy weights, are not worth a thousand. All that
follows is for independent units of variance 1, each with its share a of the weight. The mean then
has variance Σa². That is estimated by Σa²(x − mean)², whose own mean and variance give its bias and
its degrees of freedom, by Satterthwaite's rule. With equal shares they are n/(n − 1) and n − 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from calipers.typing import Floats, Ints


@dataclass(frozen=True)
class Balance:
    """Its fields are numbers, or arrays with an entry for each of several means."""

    variance: Any
    # The mean of that variance's estimate, and half of its variance.
    estimate: Any
    estimate_variance: Any
    # Kish's number of equal rows that would give as precise a mean, if rows were independent.
    effective_rows: Any
    # The number of units, less one for each mean that was taken from them.
    free_units: Any

    @classmethod
    def even(cls, rows: int) -> Self:
        return cls(1 / rows, (rows - 1) / rows**2, (rows - 1) / rows**4, rows, rows - 1)

    @classmethod
    def of_units(cls, weights: Floats | Ints, effective_rows: float) -> Self:
        shares = weights / weights.sum()
        s2, s3, s4, s5 = (float(np.sum(shares**power)) for power in range(2, 6))
        estimate_variance = s4 - 4 * s5 + 4 * s2 * s4 - 4 * s2**2 * s3 + s2**4 + 2 * s3**2
        return cls(s2, s2 - 2 * s3 + s2**2, estimate_variance, effective_rows, len(weights) - 1)

    @classmethod
    def of_rows(cls, rows: int, clusters: Ints | None, weights: Floats | None) -> Self:
        if weights is None:
            return cls.even(rows) if clusters is None else cls.of_units(np.bincount(clusters), rows)
        shares = weights / weights.sum()
        units = shares if clusters is None else np.bincount(clusters, shares)
        return cls.of_units(units, 1 / float(np.sum(shares**2)))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, chosen: Any) -> "Balance":
        return Balance(*(np.broadcast_to(x, len(chosen))[chosen] for x in vars(self).values()))

    def of_mean(self, weights: Floats, most_free: int) -> "Balance":
        """That of a weighted sum of these means. One that shows no spread spoils it."""
        squares = weights**2
        return Balance(
            squares @ self.variance,
            squares @ self.estimate * self.shows_spread.all(),
            squares**2 @ self.estimate_variance,
            1 / (squares @ (1 / self.effective_rows)),
            min(self.free_units.sum(), most_free),
        )

    def with_at_most(self, free_units: Any) -> "Balance":
        return replace(self, free_units=np.minimum(self.free_units, free_units))

    @property
    def shows_spread(self) -> Any:
        """False if one unit has all of the weight, or all but about a thousandth."""
        return (self.estimate > 4e-6 * self.variance) & (self.free_units > 0)

    @property
    def effective_units(self) -> Any:
        return 1 / self.variance

    @property
    def degrees_of_freedom(self) -> Any:
        satterthwaite = np.divide(self.estimate**2, self.estimate_variance)
        return np.fmax(1.0, np.fmin(satterthwaite, self.free_units))

    @property
    def shortfall(self) -> Any:
        """The factor by which the estimated variance is too small."""
        return np.divide(self.variance, self.estimate)

    @property
    def inflation(self) -> Any:
        """What takes the bias out of a standard error that divides by n."""
        return np.sqrt(np.maximum(self.shortfall, 1 + np.divide(1, self.free_units)))
