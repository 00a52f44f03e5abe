"""A sample of the columns that have no role, along which the error may vary."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from calipers.data.dataset import Covariates
from calipers.data.labels import Labels, canonical_labels, coded_texts, stacked
from calipers.reading.columns import ColumnRoles
from calipers.reading.sources.base import Chunk
from calipers.reading.spelling import leniently
from calipers.reading.table import Records
from calipers.typing import Floats, Ints

# So many rows show any change that matters.
_MOST_ROWS = 2000


def sampled(chosen: ColumnRoles, chunk: Chunk) -> list[Covariates]:
    """A sample of the columns without a role, from the first chunk of a file."""
    given = {at: x for at, x in (chunk.numbers | chunk.labels).items() if at in chosen.covariates}
    if not (size := min(map(len, given.values()), default=0)):
        return []
    every = slice(0, size, -(-size // _MOST_ROWS))
    columns = {
        chosen.header[at].strip(): _read(given[at][every], chosen.covariates[at] == "text")
        for at in sorted(given)
    }
    return [Covariates(np.arange(size)[every], columns)]


def _read(cells: Any, is_text: bool) -> Floats | Labels:
    """A cell that is no number is missing."""
    if is_text:
        return canonical_labels(cells if isinstance(cells, Labels) else coded_texts(cells))
    if isinstance(cells, Labels):
        return cells.per_row(_read(cells.names, is_text=False), np.nan)  # type: ignore[arg-type]
    return leniently(cells)


def covariates_of(table: Records, places: Ints) -> Covariates | None:
    """The sampled columns of a table and of its truth, by each row's place in the dataset."""
    found = [
        sample for part in (table, table.truth) if part is not None for sample in _of_rows(part)
    ]
    if not found:
        return None
    rows = max((sample.positions for sample in found), key=len)
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    columns: dict[str, Floats | Labels] = {}
    for sample in found:
        at = sample.positions.searchsorted(rows).clip(max=len(sample.positions) - 1)
        for name, column in sample.columns.items():
            columns[name] = _blanked(column[at], sample.positions[at] != rows)
    return Covariates(places[rows], columns)


def _blanked(column: Floats | Labels, is_absent: Any) -> Floats | Labels:
    if isinstance(column, Labels):
        return Labels(np.where(is_absent, -1, column.codes), column.names)[:]
    return np.where(is_absent, np.nan, column)


def _of_rows(table: Records) -> Iterator[Covariates]:
    """The sampled columns, by the table's rows. A column counts if all of its files have it."""
    samples = [(at, x) for at, sheet in enumerate(table.sheets) for x in sheet.covariates]
    if not samples:
        return
    keys = np.concatenate([at << 40 | sample.positions.astype(np.int64) for at, sample in samples])
    wanted = table.sheet.astype(np.int64) << 40 | table.record
    rows = np.flatnonzero(wanted <= keys[-1])
    at = keys.searchsorted(wanted[rows])
    rows, at = rows[keys[at] == wanted[rows]], at[keys[at] == wanted[rows]]
    columns: dict[str, Floats | Labels] = {}
    for name, first in samples[0][1].columns.items():
        parts: list[Any] = [sample.columns.get(name) for _, sample in samples]
        if all(isinstance(part, type(first)) for part in parts):
            columns[name] = (
                stacked(parts) if isinstance(first, Labels) else np.concatenate(parts)
            )[at]
    if len(rows):
        yield Covariates(rows, columns)
