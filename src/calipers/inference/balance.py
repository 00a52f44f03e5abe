"""How much evidence a weighted mean holds when its units are unequal.

A thousand rows in three clusters, or with three heavy weights, are not worth a thousand. All that
follows is for independent units of variance 1, each with its share a of the weight. The mean then
has variance Σa². That is estimated by Σa²(x − mean)², whose own mean and variance give its bias and
its degrees of freedom, by Satterthwaite's rule. With equal shares they are n/(n − 1) and n − 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calipers.typing import Floats, Ints


@dataclass(frozen=True)
class Balance:
    variance: float
    # The mean of that variance's estimate, and half of its variance.
    estimate: float
    doubt: float
    # Kish's number of equal rows that would give as precise a mean, if rows were independent.
    effective_rows: float

    @classmethod
    def even(cls, rows: int) -> Self:
        return cls(1 / rows, (rows - 1) / rows**2, (rows - 1) / rows**4, rows)

    @classmethod
    def of_units(cls, weights: Floats | Ints, effective_rows: float) -> Self:
        shares = weights / weights.sum()
        s2, s3, s4, s5 = (float(np.sum(shares**power)) for power in range(2, 6))
        doubt = s4 - 4 * s5 + 4 * s2 * s4 - 4 * s2**2 * s3 + s2**4 + 2 * s3**2
        return cls(s2, s2 - 2 * s3 + s2**2, doubt, effective_rows)

    @classmethod
    def of_rows(cls, rows: int, clusters: Ints | None, weights: Floats | None) -> Self:
        if weights is None:
            return cls.even(rows) if clusters is None else cls.of_units(np.bincount(clusters), rows)
        shares = weights / weights.sum()
        units = shares if clusters is None else np.bincount(clusters, shares)
        return cls.of_units(units, 1 / float(np.sum(shares**2)))

    @classmethod
    def of_mean(cls, parts: Sequence[Self]) -> Self:
        """The plain mean of several independent means. One that shows no spread spoils it."""
        square = len(parts) ** 2
        mean = cls(
            sum(part.variance for part in parts) / square,
            sum(part.estimate for part in parts) / square,
            sum(part.doubt for part in parts) / square**2,
            square / sum(1 / part.effective_rows for part in parts),
        )
        return mean if all(part.shows_spread for part in parts) else replace(mean, estimate=0.0)

    @property
    def shows_spread(self) -> bool:
        """False if one unit has all of the weight, or all but about a thousandth."""
        return self.estimate > 4e-6 * self.variance

    @property
    def effective_units(self) -> float:
        return 1 / self.variance

    @property
    def degrees_of_freedom(self) -> float:
        return max(1.0, self.estimate**2 / self.doubt)

    @property
    def shortfall(self) -> float:
        """The factor by which the estimated variance is too small."""
        return self.variance / self.estimate
