"""DuckDB, which is loaded only once a file needs it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from calipers.data.labels import MISSING, Labels, as_written
from calipers.errors import require
from calipers.reading.sources.base import Chunk, Wanted
from calipers.runtime.caching import cached
from calipers.runtime.threads import thread_count


class Database:
    """One connection for all the files of a call."""

    def __reduce__(self) -> Any:
        return Database, ()

    @cached
    def _connection(self) -> Any:
        import duckdb

        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        return duckdb.connect(config={**offline, "temp_directory": "", "threads": thread_count()})

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        """Through Arrow, DuckDB's errors arrive as OSError."""
        import duckdb

        return duckdb.Error, OSError

    def rows(self, sql: str, path: str) -> list[Any]:
        return list(self.cursor(path).execute(sql).fetchall())

    def cursor(self, path: str) -> Any:
        """No SQL holds anything of the user's: it reads the variable `path`."""
        cursor = self._connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        # A parameter would make DuckDB import pandas, so the path is given by its bytes.
        cursor.execute(f"SET VARIABLE path = decode(unhex('{path.encode().hex()}'))")
        return cursor

    def fetched(self, sql: str, path: str, size: int | None = None) -> Iterator[dict[str, Any]]:
        """The columns of a query: at once, or with a `size`, so many rows at a time."""
        import duckdb

        try:
            cursor = self.cursor(path)  # In DuckDB 1, a relation does not keep it alive.
            relation = cursor.sql(sql)
            if size is None:
                yield relation.fetchnumpy()
                return
            arrow = require("pyarrow", "arrow")
            reader = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
            for table in _evenly(arrow, reader(size), size):
                yield {x: from_arrow(table[x].combine_chunks()) for x in table.column_names}
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None

    @staticmethod
    def chunk(fetched: dict[str, Any], wanted: Wanted, size: int) -> Chunk:
        """A chunk, from a query that selects numbers as v0, v1, ... and labels as t0, t1, ..."""

        def labels(column: Any) -> Labels:
            return column if isinstance(column, Labels) else as_written(column, "labels")

        def numbers(column: Any) -> Any:
            if isinstance(column, Labels) or column.dtype == object:
                return labels(column).per_row(labels(column).names, "", object).tolist()
            return np.ma.filled(column, np.nan)

        return Chunk(
            size,
            {at: numbers(fetched[f"v{at}"]) for at in wanted.numbers if f"v{at}" in fetched},
            {at: labels(fetched[f"t{at}"]) for at in wanted.labels},
        )


def is_utf8(path: str) -> bool:
    """DuckDB opens no file with another name."""
    return path.encode(errors="replace").decode() == path


def _evenly(arrow: Any, batches: Any, size: int) -> Iterator[Any]:
    """Recut batches to one size.

    Where DuckDB ends a batch depends on its threads, and a stream's intervals must not.
    """
    held = arrow.Table.from_batches([], batches.schema)
    for batch in batches:
        held = arrow.Table.from_batches([*held.to_batches(), batch])
        while len(held) >= size:
            yield held.slice(0, size)
            held = held.slice(size)
    if len(held):
        yield held


def from_arrow(column: Any) -> Any:
    """Unlike `to_numpy`, none of this imports pandas."""
    if column.type == "double":
        return np.from_dlpack(column.fill_null(np.nan) if column.null_count else column)
    if column.type == "bool":
        return np.from_dlpack(column.cast("uint8"))
    coded = column.dictionary_encode()
    codes = np.from_dlpack(coded.indices.fill_null(MISSING)).astype(np.intp)
    names = as_written(coded.dictionary.to_pylist(), "labels")
    return Labels(np.append(names.codes, MISSING)[codes], names.names)
