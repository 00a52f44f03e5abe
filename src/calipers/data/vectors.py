"""Targets that are vectors. A dataset has a row for each of their cells, and knows its vector."""

from dataclasses import replace
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, natural_order
from calipers.data.missing import Missing
from calipers.data.notes import Note
from calipers.data.predictions import Prediction
from calipers.data.predictions.base import flattened, with_columns
from calipers.data.predictions.joint import as_vectors
from calipers.errors import InputError
from calipers.typing import ArrayLike, Floats, Ints


class VectorShape:
    """Lays arrays of shape (rows, components) out row after row. Named components are sorted, so
    that the order of a frame's columns changes nothing.
    """

    def __init__(self, targets: ArrayLike, values: Floats) -> None:
        self.shape = values.shape
        self.given_names = arrays.component_names(targets)
        self.given_order = self.given_names or list(map(str, range(values.shape[1])))
        self.names = sorted(self.given_order, key=natural_order)
        self.targets = self._sorted(values, self.given_names, "targets").ravel()

    def _sorted(self, values: Floats, names: list[str] | None, title: str) -> Floats:
        """Components are matched by position, unless both sides name them."""
        names = names if names and self.given_names else self.given_order
        return arrays.in_order_of(self.names, names, values, title)

    def _check(self, shape: tuple[int, ...], title: str) -> None:
        if shape == self.shape:
            return
        hint = "Each needs a row for every row, and a column for every component."
        if shape == self.shape[::-1]:
            hint = "One of them is transposed."
        elif shape == self.shape[:1]:
            hint = "Members and quantiles go on a third axis, as (rows, components, members)."
        raise InputError(f"{title} has shape {shape}, but targets has {self.shape}. {hint}")

    def prediction(self, given: Any, title: str) -> Prediction:
        prediction = as_vectors(given, title)
        names, count = prediction._component_names, prediction._n_components
        if not (names and self.given_names and len(prediction) == self.shape[0]):
            self._check((len(prediction), count) if count else (len(prediction),), title)
        columns = {key: self._sorted(x, names, title) for key, x in prediction.columns.items()}
        cells = flattened(with_columns(prediction, columns))
        cells._index = prediction._index
        return cells

    def numbers(self, given: ArrayLike, name: str, may_be_of_components: bool) -> Floats:
        """A number for each cell, from one for each cell, row or component, or one for all."""
        values = arrays.as_floats(given, name)
        rows, count = self.shape
        if may_be_of_components and values.shape == (count,):
            if rows == count:
                raise InputError(
                    f"{name} could be of the {rows:,} rows or of the {count:,} components. Give "
                    f"it the shape ({rows}, 1) or (1, {count})."
                )
            values = values[None]
        values = values.reshape(-1, 1) if values.ndim < 2 else values
        if values.shape not in (self.shape, (rows, 1), (1, count), (1, 1)):
            self._check(values.shape, name)
        names = arrays.component_names(given) if values.shape[1] > 1 else None
        return self._sorted(np.broadcast_to(values, self.shape), names, name).ravel()

    def labels(self, labels: Labels, role: str) -> Labels:
        arrays.check_lengths({"targets": range(self.shape[0]), role: labels})
        return replace(labels, codes=labels.codes.repeat(self.shape[1]))

    def row_of(self, cell: int) -> str:
        return f"row {cell // self.shape[1]}"

    def name_of(self, cell: int) -> str:
        return f'{self.row_of(cell)}, component "{self.names[cell % self.shape[1]]}"'

    def marked(self, data: Dataset) -> Dataset:
        rows, count = self.shape
        components = Labels(np.tile(np.arange(count), rows), self.names)
        data = replace(data, origin=replace(data.origin, row_name=self.row_of))
        return with_vectors(data, np.arange(rows).repeat(count), components)


def with_vectors(data: Dataset, vector: Ints, components: Labels) -> Dataset:
    """A dataset whose rows are the cells of these vectors. An empty target is a component that was
    not measured, unless its vector has no other.
    """
    places = {name: at for at, name in enumerate(sorted(components.names, key=natural_order))}
    component = components.per_row(map(places.__getitem__, components.names), 0, np.intp)
    data = replace(
        data,
        observations=data.observations._replace(vector=vector, component=component),
        roles=data.roles | {"component": components},
    )
    if not (is_empty := np.isnan(data.targets)).any():
        return data
    is_skipped = is_empty & (np.bincount(vector, ~is_empty) > 0)[vector]
    if not is_skipped.any():
        return data
    missing = data.missing or Missing()
    excluded = is_skipped if missing.excluded is None else missing.excluded | is_skipped
    data = replace(data, missing=missing._replace(excluded=excluded))
    return data.noting(Note("unmeasured", count=int(is_skipped.sum())))
