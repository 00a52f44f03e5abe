"""A first look at the models' errors, which show dependence more clearly than any one metric."""

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.predictions.base import centre_of
from calipers.inference.likeness import means_by
from calipers.typing import Floats, Ints

# So many rows settle each test.
MOST_ROWS = 10_000
_FEW_VALUES = 10


class Pilot:
    """The errors of every model that predicts a value."""

    def __init__(self, data: Dataset) -> None:
        models = [name for name, x in data.models.items() if x.offers("mean") or x.usual_level]
        sorted_models = data.with_models(sorted(models))
        self.data = Dataset(
            sorted_models.observations, sorted_models.models, covered=sorted_models.covered
        )
        self.group, self.task = (data.roles.get(role) for role in ("by", "task"))
        self.rng = np.random.default_rng(0)

    def predictions(self, rows: Ints) -> tuple[Floats, Floats]:
        """Each model's central value and standard deviation on some rows. NaN where it has none."""
        part = self.data.take(rows)
        centres, stds = np.full((2, len(part.models), len(rows)), np.nan)
        for at, (name, prediction) in enumerate(part.models.items()):
            covered = part.covered.get(name, slice(None))
            centres[at, covered] = centre_of(prediction)
            if prediction.offers("std"):
                stds[at, covered] = prediction.std
        return centres, stds[~np.isnan(stds).all(axis=1)]

    def errors(self, rows: Ints) -> Floats:
        """Each model's errors and their sizes; and what decides a verdict, which is the difference
        in size from its nearest rival. They are clipped, and centred within groups.
        """
        targets = self.data.targets[rows]
        errors = self.predictions(rows)[0] - targets
        rounding = 1e-9 * np.abs(targets).max()
        sizes = np.abs(errors)
        rivals = np.diff(sizes[np.nanmean(sizes, axis=1).argsort(kind="stable")], axis=0)
        series = np.vstack([errors, sizes, rivals])
        series = series[np.fmax.reduce(series, 1) - np.fmin.reduce(series, 1) > rounding]
        if self.task:  # Each has a scale of its own.
            scales = np.fmax.reduce(means_by(sizes, task := self.task.codes[rows]), initial=0)
            series /= np.where(scales > 0, scales, 1)[task]
        series = _clipped(series)
        if self.group:
            series -= means_by(series, group := self.group.codes[rows])[:, group]
        return series

    def sort_keys(self, rows: Ints) -> Floats:
        """What a file may be sorted or classed by. That makes errors alike, and does no harm."""
        targets = self.data.targets[rows]
        centres, stds = self.predictions(rows)
        # A baseline that predicts one value for each fold sorts nothing.
        stds = stds[[len(np.unique(std)) > _FEW_VALUES for std in stds]]
        centres = centres[[len(np.unique(centre)) > _FEW_VALUES for centre in centres]]
        keys = np.vstack([targets, centres, centres - targets, np.abs(centres - targets), stds])
        return np.asarray(keys[~np.isnan(keys).any(axis=1)])

    def sample(self, codes: Ints) -> Ints:
        """Enough rows to test some labels: whole labels if they are many, else a part of each."""
        if len(codes) <= MOST_ROWS:
            return np.arange(len(codes))
        is_many = (labels := codes.max() + 1) > MOST_ROWS // 10
        luck = self.rng.random(labels)[codes] if is_many else self.rng.random(len(codes))
        return np.flatnonzero(luck < MOST_ROWS / len(codes))


def _clipped(series: Floats) -> Floats:
    """The errors clipped at their 5th and 95th percentiles, so that outliers neither show nor hide
    anything.
    """
    ordered = np.sort(series[:, :: 1 + series.shape[1] // 500])
    counts = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    ends = (np.take_along_axis(ordered, at, 1) for at in (counts // 20, counts - 1 - counts // 20))
    return series.clip(*ends)
