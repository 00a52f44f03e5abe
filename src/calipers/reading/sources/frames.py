"""Frames of pandas, polars and Arrow, through narwhals."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.labels import as_written
from calipers.errors import InputError, require
from calipers.reading.sources.base import FIRST_ROWS, Chunk, Kind, Source, Wanted, text_of
from calipers.typing import Floats

_AS_NUMBERS = ("Boolean", "Duration")


class Frame(Source):
    def __init__(self, frame: Any, name: str) -> None:
        import narwhals

        self.name = name

        if type(frame).__name__ == "RecordBatch":
            frame = require("pyarrow", "arrow").Table.from_batches([frame])
        if arrays.is_pandas(frame) and frame.ndim == 2:
            levels = [name for name in frame.index.names if name is not None and name not in frame]
            frame = frame.reset_index(levels) if levels else frame
            self.columns = [narwhals.from_native(x, series_only=True) for _, x in frame.items()]
        else:
            try:
                self.columns = list(narwhals.from_native(frame).lazy().collect().iter_columns())
            except TypeError:
                raise InputError(f"a {type(frame).__name__} is not a table of columns.") from None
        self.header = [str(column.name) for column in self.columns]
        self.estimated_rows = len(self.columns[0]) if self.columns else 0

    def kinds(self) -> list[Kind]:
        def kind(column: Any) -> Kind:
            if column.dtype.is_numeric():
                return "integer" if column.dtype.is_integer() else "number"
            first = next(iter(column.head(1).to_list()), None)
            return "list" if isinstance(first, list | tuple | np.ndarray) else "text"

        return list(map(kind, self.columns))

    def chunks(self, wanted: Wanted, size: int | None = None) -> Iterator[Chunk]:
        kinds = self.kinds()
        numbers = dict[int, Any]()
        for at in wanted.numbers:
            native = self.columns[at].to_native()
            name = f'the column "{self.header[at]}"'
            if kinds[at] == "list":
                numbers[at] = as_matrix(self.columns[at].to_list(), partial(self.cell, at))
            elif kinds[at] == "text" and not str(self.columns[at].dtype).startswith(_AS_NUMBERS):
                numbers[at] = list(map(text_of, self._cells(at)))
            else:
                numbers[at] = np.array(arrays.as_floats(native, name))
        labels: dict[int, Any] = {}
        for at in (at for at in wanted.others if kinds[at] != "text"):
            numbers[at] = arrays.as_floats(
                self.columns[at].head(FIRST_ROWS).to_native(), self.header[at]
            )
        for at in (
            *wanted.labels,
            *wanted.unused,
            *(at for at in wanted.others if at not in numbers),
        ):
            column = self.columns[at] if at in wanted.labels else self.columns[at].head(FIRST_ROWS)
            try:
                labels[at] = as_written(column.to_native(), self.header[at])
            except TypeError:  # Lists, sets and dictionaries cannot be hashed.
                if at in wanted.labels:
                    labels[at] = list(map(text_of, column.to_list()))
        yield Chunk(self.estimated_rows, numbers, labels)

    def _cells(self, column: int) -> Any:
        try:
            texts = as_written(self.columns[column].to_native(), self.header[column])
        except TypeError:  # Sets and dictionaries cannot be hashed.
            return self.columns[column].to_list()
        return texts.texts()

    def locate(self, record: int) -> str:
        return f"row {record}"


def as_matrix(cells: list[Any], place: Callable[[int], str]) -> Floats:
    """A column with a list of numbers in each row. A row without a list is missing."""
    sizes = [len(cell) if isinstance(cell, list | tuple | np.ndarray) else None for cell in cells]
    width = next(filter(None, sizes), 1)
    matrix = np.full((len(cells), width), np.nan)
    for row, size in enumerate(sizes):
        if not size:
            continue
        if size != width:
            raise InputError(
                f"{place(row)}: this list has {size:,} numbers, but the first has {width:,}."
            )
        try:
            matrix[row] = arrays.as_floats(cells[row], "it").reshape(width)
        except ValueError:
            raise InputError(f"{place(row)}: this is no list of numbers.") from None
    return matrix
