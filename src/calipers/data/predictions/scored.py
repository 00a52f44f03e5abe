"""Scores that were already computed, in the place of a prediction."""

from collections.abc import Mapping

from calipers.data.predictions.base import Prediction
from calipers.typing import Floats


class Scored(Prediction):
    """One model's scores that were already computed, with a column for each metric. NaN is a
    gap.
    """

    kind = "a set of scores"
    capabilities = frozenset({"mean"})

    def __init__(self, scores: Mapping[str, Floats]) -> None:
        self.columns = dict(scores)

    @property
    def mean(self) -> Floats:
        """The scores by the first metric."""
        return next(iter(self.columns.values()))
