"""Parquet, through DuckDB. A stream of floats alone comes from Arrow, which copies them less."""

import base64
import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from calipers.data import instants
from calipers.data.labels import Labels
from calipers.errors import InputError, require
from calipers.reading.sources.base import FIRST_ROWS, Chunk, Kind, Source, Texts, Wanted
from calipers.reading.sources.database import Database, from_arrow, is_utf8
from calipers.reading.sources.frames import as_matrix
from calipers.runtime.caching import cached
from calipers.typing import Ints

_INTEGER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
_FLOAT = re.compile(r"DOUBLE|FLOAT|DECIMAL\(.*\)")
_TIME_TYPES = re.compile(rb"timedelta|duration|period")
_ZONED = re.compile(r"TIMESTAMP.*(TZ|ZONE).*")
_CELLS_AT_ONCE = 1 << 23


_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class _Count(NamedTuple):
    """What a column of integers counts: the unit of a duration, or the frequency of a period."""

    unit: str = ""
    period: str = ""


def _count_of(field: Any) -> _Count | None:
    if str(field.type).startswith("duration"):
        return _Count(unit=field.type.unit)
    # Arrow knows the type of a period only once pandas has registered it.
    if getattr(field.type, "extension_name", "") == "pandas.period":
        return _Count(period=field.type.freq)
    if (metadata := field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return _Count(period=json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


class Parquet(Source):
    def __init__(self, name: str, path: str, database: Database) -> None:
        self.name = name
        self.path = path
        self.database = database
        if not is_utf8(path):
            raise InputError(f"{name} cannot be opened, as its path is not UTF-8. Rename it.")
        file = "read_parquet(getvariable('path'), hive_partitioning = false)"
        with self._reading():
            self.types = [kind for _, kind, *_ in self._query(f"DESCRIBE FROM {file}")]
            schema = self._query(
                "SELECT name, num_children FROM parquet_schema(getvariable('path'))"
            )
            self.header = _top_level(schema)
            ((self.estimated_rows,),) = self._query(f"SELECT count(*) FROM {file}")
        self.table = f"{file} AS t({', '.join(f'c{at}' for at in range(len(self.header)))})"

    def _query(self, sql: str) -> list[Any]:
        return self.database.rows(sql, glob.escape(self.path))

    @contextmanager
    def _reading(self, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except self.database.errors + errors as error:
            cause = re.sub(r'^[\w ]+ Error: | in file ".*?"', "", str(error).splitlines()[0])
            raise InputError(f"{self.name} cannot be read: {cause.rstrip('. ')}.") from None

    def kinds(self) -> list[Kind]:
        def kind(name: str) -> Kind:
            if name.endswith("]"):
                return "list"
            return (
                "integer"
                if _INTEGER.fullmatch(name)
                else "number"
                if _FLOAT.fullmatch(name)
                else "text"
            )

        return list(map(kind, self.types))

    def chunks(self, wanted: Wanted, size: int | None = None) -> Iterator[Chunk]:
        are_floats = {self.types[at] for at in wanted.numbers} <= {"DOUBLE", "FLOAT"}
        if size and are_floats and not (wanted.labels or wanted.at_first):
            yield from self._floats(wanted, size)
            return
        kinds = self.kinds()
        numbers = [at for at in wanted.others if kinds[at] != "text"]
        labels = [at for at in wanted.at_first if at not in numbers and not self._is_zoned(at)]
        for at, chunk in enumerate(self._chunks(wanted, size) if size else [self._whole(wanted)]):
            if not at and (numbers or labels):
                first = next(self._chunks(Wanted(numbers, labels, []), None, f"LIMIT {FIRST_ROWS}"))
                chunk.numbers.update(first.numbers)
                chunk.labels.update(first.labels)
            yield chunk

    def _floats(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
        names = {at: self.header[at] for at in wanted.numbers}
        # A buffer of bounded size, as a file may be one row group.
        options = {"pre_buffer": False, "buffer_size": 1 << 20}
        with self._reading(arrow.ArrowException), parquet.ParquetFile(self.path, **options) as file:
            for batch in file.iter_batches(size, columns=list(names.values()), use_threads=False):
                numbers = {at: from_arrow(batch[x].cast("double")) for at, x in names.items()}
                yield Chunk(len(batch), numbers, {})

    def _whole(self, wanted: Wanted) -> Chunk:
        """A few columns at a time, as DuckDB holds a query's result twice."""
        columns = list(wanted.numbers)
        step = max(1, _CELLS_AT_ONCE // (self.estimated_rows or 1))
        (chunk,) = self._chunks(Wanted(columns[:step], wanted.labels, []), None)
        for at in range(step, len(columns), step):
            (more,) = self._chunks(Wanted(columns[at : at + step], [], []), None)
            chunk.numbers.update(more.numbers)
        return chunk

    def _chunks(self, wanted: Wanted, size: int | None, clause: str = "") -> Iterator[Chunk]:
        kinds = self.kinds()
        selected = []
        lists = [at for at in wanted.numbers if kinds[at] == "list"]
        if lists and size:
            raise InputError(f"{self.name}: a column of lists cannot be streamed.")
        for at in wanted.numbers:
            if at in lists:
                selected.append(f"c{at} AS l{at}")
            else:
                selected.append(f"{self._number(at, kinds[at])} AS v{at}")
        for at in wanted.labels:
            stays = self.types[at] in ("DOUBLE", "BIGINT", "INTEGER", "VARCHAR")
            label = f"c{at}" if stays else f"nullif(c{at}::VARCHAR, 'nan')"
            if self._is_zoned(at):  # Nanoseconds overflow after the year 2262.
                label = f"epoch_{self._unit(at)}(c{at})"
            selected.append(f"{label} AS t{at}")
        query = f"SELECT {', '.join(selected)} FROM {self.table} {clause}"
        with self._reading():
            for fetched in self.database.fetched(query, glob.escape(self.path), size):
                chunk = self.database.chunk(fetched, wanted, len(next(iter(fetched.values()))))
                for at in lists:
                    chunk.numbers[at] = as_matrix(
                        fetched[f"l{at}"].tolist(), partial(self.cell, at)
                    )
                for at in wanted.labels:
                    if self._is_zoned(at):
                        chunk.labels[at] = self._in_own_zone(chunk.labels[at], at)
                    elif self._is_count(at):
                        chunk.labels[at] = self._as_times(chunk.labels[at], at)
                yield chunk

    def _number(self, column: int, kind: Kind) -> str:
        """True is 1, and a duration is in seconds, as they are in a frame."""
        if kind == "text" and self.types[column] != "BOOLEAN":
            return f"c{column}::VARCHAR"
        if not self._is_count(column):
            return f"c{column}::DOUBLE"
        if (stored := self._time_units[column]).period:
            raise InputError(f'{self.name}: "{self.header[column]}" holds periods, not numbers.')
        return f"c{column} / {_PER_SECOND[stored.unit]}"

    @cached
    def _time_units(self) -> dict[int, _Count]:
        """By position, the unit of each duration or period that Arrow stored as an integer."""
        query = "SELECT key, value FROM parquet_kv_metadata(getvariable('path'))"
        metadata = dict(self._query(query))
        # pandas lists its types in plain text, which spares most of its files the need for pyarrow.
        types = metadata.get(b"pandas")
        if b"ARROW:schema" not in metadata or (types and not _TIME_TYPES.search(types)):
            return {}
        arrow = require("pyarrow", "arrow")
        schema = arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
        return {at: count for at, field in enumerate(schema) if (count := _count_of(field))}

    def _is_count(self, column: int) -> bool:
        return self.types[column] == "BIGINT" and column in self._time_units

    def _as_times(self, counts: Any, column: int) -> Labels:
        stored = self._time_units[column]
        if stored.period:
            period = partial(require("pandas").Period, freq=stored.period)
            return Labels(counts.codes, [str(period(ordinal=int(x))) for x in counts.names])
        size = 10**9 // _PER_SECOND[stored.unit]
        return Labels(counts.codes, [instants.duration(int(x) * size) for x in counts.names])

    def _is_zoned(self, column: int) -> bool:
        return bool(_ZONED.fullmatch(self.types[column]))

    def _unit(self, column: int) -> str:
        return "ns" if "_NS" in self.types[column] else "us"

    def _in_own_zone(self, counts: Any, column: int) -> Labels:
        """DuckDB reads the instant, but not the zone that Arrow stored beside it."""
        zone = require("pyarrow.parquet", "arrow").read_schema(self.path).types[column].tz
        size = 1 if self._unit(column) == "ns" else 1000
        return Labels(counts.codes, [instants.spelled(int(x) * size, zone) for x in counts.names])

    def as_text(self) -> Iterator[tuple[bool, Texts]]:
        with self._reading():
            cursor = self.database.cursor(glob.escape(self.path))
            cursor.execute(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {self.table}")
            while some := cursor.fetchmany(10_000):
                yield from ((True, row) for row in some)

    def _numbered(self, selected: str, condition: str) -> list[Any]:
        names = ", ".join(f"c{at}" for at in range(len(self.header)))
        file = (
            "read_parquet(getvariable('path'), hive_partitioning = false, file_row_number = true)"
        )
        with self._reading():
            query = f"SELECT record{selected} FROM {file} AS t({names}, record) WHERE {condition}"
            return self._query(query)

    def cells_of(self, records: Ints, columns: Sequence[int] | None = None) -> list[Texts]:
        every = range(len(self.header)) if columns is None else columns
        selected = "".join(f", coalesce(c{at}::VARCHAR, '')" for at in every)
        found = self._numbered(selected, f"record IN (SELECT unnest({records.tolist()}))")
        by_record = {record: cells for record, *cells in found}
        return [by_record[record] for record in records.tolist()]

    def records_with(self, column: int, labels: Sequence[str]) -> list[int]:
        """The rows that bear one of these labels. The query holds them only as hexadecimal."""
        listed = ", ".join(f"'{label.encode().hex()}'" for label in labels)
        condition = f"c{column}::VARCHAR IN (SELECT decode(unhex(unnest([{listed}]))))"
        return [record for (record,) in self._numbered("", condition)]


def _top_level(schema: list[tuple[str, int | None]]) -> list[str]:
    """The columns' own names. In a query, DuckDB renames those that differ only in case."""
    names = []
    nested = 0
    for name, children in schema[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
