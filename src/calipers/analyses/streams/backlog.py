"""Small batches that wait to be summed together. Summing 64 rows costs as much as 4,000."""

from typing import NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.observations import Observations
from calipers.data.predictions import Normal, Point
from calipers.data.predictions.base import with_columns
from calipers.typing import Floats, Ints

MOST_ROWS = 4096


def form_of(data: Dataset) -> object:
    """Batches of one form can be joined. It is None for those that never wait."""
    kinds = [
        (name, type(prediction), *prediction.columns) for name, prediction in data.models.items()
    ]
    if data.roles or not len(data) or any(kind[1] not in (Point, Normal) for kind in kinds):
        return None
    return kinds, data.weights is None


class Backlog(NamedTuple):
    """`first` is a batch that was summed, so any other of its form is known to fit the stream."""

    first: Dataset | None = None
    form: object = None
    # Copies of each batch's columns, as (columns, rows).
    columns: tuple[Floats, ...] = ()
    buckets: tuple[Ints, ...] = ()
    rows: int = 0

    @classmethod
    def after(cls, data: Dataset) -> "Backlog":
        form = form_of(data) if len(data) < MOST_ROWS else None
        return cls(data.take(slice(0)), form) if form else cls()

    def takes(self, data: Dataset) -> bool:
        return bool(self.form) and self.rows + len(data) <= MOST_ROWS and form_of(data) == self.form

    def plus(self, data: Dataset, buckets: Ints) -> "Backlog":
        columns = [
            data.targets,
            *(x for prediction in data.models.values() for x in prediction.columns.values()),
        ]
        block = np.array(columns if data.weights is None else [*columns, data.weights])
        held = (*self.columns, block), (*self.buckets, buckets)
        return Backlog(self.first, self.form, *held, self.rows + len(data))

    def joined(self) -> tuple[Dataset, Ints]:
        assert self.first is not None
        columns = iter(np.hstack(self.columns))
        observations = Observations(next(columns))
        models = {
            name: with_columns(prediction, {key: next(columns) for key in prediction.columns})
            for name, prediction in self.first.models.items()
        }
        data = Dataset(observations, models, {}, next(columns, None), maximize=self.first.maximize)
        return data, np.concatenate(self.buckets)
