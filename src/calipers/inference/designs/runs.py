"""Retraining: a second source of chance, beside whichever design the rows have.

A value is the mean over runs. The runs' values differ for two reasons: training is random, and each
run is judged on a sample of rows. The design of the rows already counts the second. So only the
runs' variance in excess of it is added.
"""

from typing import Any, NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.labels import numbered
from calipers.inference.design import Design
from calipers.inference.spread import Spread
from calipers.typing import Bools, Floats

# In a cross-validation each row also trains the models that the other rows test. So what two rows
# do to each other counts twice in the value, and once in the rows' spread. One dataset cannot show
# how much of the variance that is (Bengio and Grandvalet, 2004), so all of it is taken to be.
FOLD_VARIANCE = 2


def are_folds(data: Dataset) -> bool:
    """Whether most runs are tested on a part of the ids. Folds in time train on the past only."""
    if "run" not in data.roles or "time" in data.roles:
        return False
    runs, ids = data.roles["run"].codes, data.roles.get("id")
    if ids is None:
        return bool(runs.max() > 0)
    tested = np.bincount(runs[numbered(runs, ids.codes)[1]])
    return bool(np.median(tested) <= 0.6 * len(ids.names))


class Retraining(NamedTuple):
    """Runs with the same label have the same place, which is what pairs them."""

    # Each run's departure from the mean, scaled so that their squares sum to its variance.
    effects: Floats  # (..., runs)
    # Each unit's influence on those effects.
    noise: Floats  # (..., runs, units)
    runs: Floats  # (...)

    @classmethod
    def of(cls, values: Floats, influences: Floats, has_run: Bools) -> "Retraining":
        """From each run's value and influences, which are 0 where there is no such run."""
        count = has_run.sum(axis=-1, keepdims=True)
        scale = has_run / np.sqrt(np.maximum(count * (count - 1), 1))
        effects = scale * (values - values.sum(axis=-1, keepdims=True) / count)
        mean_influence = influences.sum(axis=-2, keepdims=True) / count[..., None]
        return cls(effects, scale[..., None] * (influences - mean_influence), count[..., 0] * 1.0)

    def combined(self, first: Any, second: Any, factors: tuple[Any, Any]) -> "Retraining":
        """A weighted sum of two models, which lie along the first axis.

        A model with one run cannot show what retraining does to it. It is taken to vary as much as
        one run of the other does, or it would win or lose by its luck.
        """
        counts = self.runs[first], self.runs[second]
        fewest, most = np.minimum(*counts), np.maximum(*counts)
        borrowed = np.where(fewest == 1, np.sqrt(1 + most), 1)
        a, b = ((factor * borrowed)[..., None] for factor in factors)
        return Retraining(
            a * self.effects[first] + b * self.effects[second],
            a[..., None] * self.noise[first] + b[..., None] * self.noise[second],
            np.where(fewest == 1, most, fewest),
        )

    def added_to(self, spread: Spread, design: Design, are_folds: bool) -> Spread:
        if are_folds:
            spread = spread._replace(inflation=spread.inflation * FOLD_VARIANCE**0.5)
        from_rows = design.spread(np.moveaxis(self.noise, -2, 0)).error ** 2
        # Few runs often agree by luck, so a little less than the rows' part is taken off.
        counted = from_rows.sum(axis=0) * (1 - 1 / self.runs)
        excess = np.maximum((self.effects**2).sum(axis=-1) - counted, 0)
        both = spread.plus(excess, np.maximum(self.runs - 1, 1))
        before, after = (x.t_critical(0.95) * x.standard_error for x in (spread, both))
        return both._replace(retraining=np.where(after > 0, 1 - (before / after) ** 2, 0))
