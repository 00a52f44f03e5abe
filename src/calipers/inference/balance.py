"""How much evidence a weighted mean holds when its units are unequal.

A thousand rows in three clusters, or with three heavy weights, are not worth a thousand. Each unit
has its share a of the weight, and a mean x with variance v. The whole mean then has variance Σa²v.
That is estimated by Σa²(x − mean)², whose own mean and variance give its bias and its degrees of
freedom (Bell and McCaffrey, 2002). With equal units they are n/(n − 1) and n − 1.

A cluster of n rows that correlate by ρ has v = ρ + (1 − ρ)/n, with ρ estimated from the errors
(Imbens and Kolesár, 2016). Where it is not known it is 1, which is cautious.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from calipers.typing import Floats, Ints


@dataclass(frozen=True)
class ClusterSizes:
    """How unequal units inflate a standard error and cost degrees of freedom.

    The fields are numbers, or arrays with an entry for each of several means.
    """

    variance: Any
    # The mean of that variance's estimate, and half of its variance.
    estimate: Any
    estimate_variance: Any
    # Kish's number of equal rows that would give as precise a mean, if rows were independent.
    effective_rows: Any
    # The number of units, less one for each mean that was taken from them.
    free_units: Any
    # Σa², whose inverse is the number of equal units that they are worth.
    concentration: Any

    @classmethod
    def even(cls, rows: int) -> Self:
        return cls(1 / rows, (rows - 1) / rows**2, (rows - 1) / rows**4, rows, rows - 1, 1 / rows)

    @classmethod
    def of_units(cls, weights: Floats | Ints, effective_rows: float, variances: Any = 1.0) -> Self:
        a = weights / weights.sum()
        w = a**2 * variances
        # The units' terms have the covariance diag(w) − a·bᵀ − b·aᵀ. These are its trace, and that
        # of its square.
        b = w - w.sum() * a / 2
        estimate = w.sum() - 2 * a @ b
        estimate_variance = w @ w - 4 * w @ (a * b) + 2 * (a @ b) ** 2 + 2 * (a @ a) * (b @ b)
        return cls(w.sum(), estimate, estimate_variance, effective_rows, len(a) - 1, a @ a)

    @classmethod
    def of_rows(
        cls, rows: int, clusters: Ints | None, weights: Floats | None, correlation: float = 1.0
    ) -> Self:
        if weights is None and clusters is None:
            return cls.even(rows)
        shares = np.full(rows, 1 / rows) if weights is None else weights / weights.sum()
        effective_rows = rows if weights is None else 1 / float(shares @ shares)
        if clusters is None:
            return cls.of_units(shares, effective_rows)
        units = np.bincount(clusters, shares)
        if correlation == 1:
            return cls.of_units(units, effective_rows)
        if_independent = np.bincount(clusters, shares**2) / np.maximum(units**2, 1e-300)
        return cls.of_units(units, effective_rows, correlation + (1 - correlation) * if_independent)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, chosen: Any) -> "ClusterSizes":
        return ClusterSizes(*(np.broadcast_to(x, len(chosen))[chosen] for x in vars(self).values()))

    def of_mean(self, weights: Floats, most_free: int) -> "ClusterSizes":
        """The sizes for a weighted sum of these means.

        If one of them shows no spread, neither does the sum.
        """
        squares = weights**2
        return ClusterSizes(
            squares @ self.variance,
            squares @ self.estimate * self.shows_spread.all(),
            squares**2 @ self.estimate_variance,
            1 / (squares @ (1 / self.effective_rows)),
            min(self.free_units.sum(), most_free),
            squares @ self.concentration,
        )

    def with_at_most(self, free_units: Any) -> "ClusterSizes":
        return replace(self, free_units=np.minimum(self.free_units, free_units))

    @property
    def shows_spread(self) -> Any:
        """False if one unit has all of the weight, or all but about a thousandth."""
        return (self.estimate > 4e-6 * self.variance) & (self.free_units > 0)

    @property
    def effective_units(self) -> Any:
        return 1 / self.concentration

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
