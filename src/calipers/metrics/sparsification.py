"""How the error falls as the rows with the widest error bars are left out."""

from math import inf
from typing import Any

import numpy as np
from scipy.special import xlogy

from calipers.kernels.ranks import Order
from calipers.kernels.selection import Weights
from calipers.metrics.kinds import InLanes, set_metric
from calipers.metrics.rows import Rows
from calipers.typing import Floats


def tied_errors(errors: Floats, order: Order, weights: Floats) -> tuple[Floats, Floats]:
    """For each tie in an order: its share of the weight, and its mean error."""
    weights = weights[order.rows]
    sizes, sums = (
        np.add.reduceat(x, order.starts[:-1]) for x in (weights, weights * errors[order.rows])
    )
    return sizes / sizes.sum(), sums / np.where(sizes > 0, sizes, 1)


def _area(shares: Floats, errors: Floats) -> Any:
    """The integral of the kept rows' MAE over the share kept. In it, a row at the share u counts
    −ln u times.
    """
    kept = shares.cumsum()
    return (np.diff(kept - xlogy(kept, kept), prepend=0) * errors).sum()


@set_metric(
    needs="std",
    better="lower",
    bounds=(0, inf),
    undefined="every error is 0",
    caveat="It judges only the order of the error bars, and not their size or the errors'.",
    formula="∫ (mae of the share s with the least std − mae of that with the least error) ds / mae",
    source="Ilg and others (2018)",
)
def ause(rows: Rows) -> InLanes:
    """Area under the sparsification error. It is 0 if wider error bars always mean larger errors.

    Examples:
        >>> cp.metrics.ause([0, 0], cp.Normal([1, 3], std=[1, 2]))
        0.0
    """
    errors, orders = rows.absolute_error, rows.by_std_and_error
    given = np.ones(len(rows)) if rows.weights is None else rows.weights

    def in_lanes(counts: Weights) -> Any:
        unit = 0 if counts.unit is None else counts.unit
        return np.array([of_lane(lane[unit] * given) for lane in counts.counts.T])

    def of_lane(weights: Floats) -> Any:
        by_std, by_error = (_area(*tied_errors(errors, order, weights)) for order in orders)
        return (by_std - by_error) * weights.sum() / (errors @ weights)

    return in_lanes
