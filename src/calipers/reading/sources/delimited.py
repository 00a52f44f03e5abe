"""CSV and its kin.

Python's `csv` module reads the first rows, which for a small file are all of them, and it defines
what every line means. DuckDB reads on, many times faster, for as long as every cell is plain. At
the first one that is not, `csv` takes over again.
"""

import csv
import glob
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter

from calipers.errors import InputError, counted, warn
from calipers.reading.sources.base import FIRST_ROWS, Chunk, Kind, Source, Texts, Wanted, kind_of
from calipers.reading.sources.database import Database
from calipers.reading.sources.header import COMMENT, Header, count_numbers
from calipers.reading.sources.text import Text
from calipers.reading.spelling import MISSING
from calipers.runtime.caching import cached

_CELLS_AT_ONCE = 1 << 19
_LONGEST_CELL = 1 << 21
# Wider tables cost DuckDB more to plan than to read.
_WIDEST_FOR_DUCKDB = 300
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|average|avg|mean):?\s*", re.IGNORECASE)


class Delimited(Source):
    delimiter: str

    def __init__(
        self,
        text: Text,
        header: Header,
        estimated_rows: int,
        recognises: Callable[[str], bool],
        database: Database,
    ) -> None:
        self.name, self.text, self.layout, self.header = text.name, text, header, header.cells
        self.delimiter, self.estimated_rows = header.dialect.delimiter, estimated_rows
        self.recognises, self.database = recognises, database
        self.remarks: list[str] = []
        if header.titles:
            self.remarks.append(f"skipped {counted(header.titles, 'line')} above the header.")
        # The line that each row starts on, as far as that is known; and the last rows.
        self._lines: list[int] = []
        self._tail: dict[int, list[str]] = {}
        self._first_column_is: str | None = None

    def _lines_of(self) -> Iterator[tuple[int, list[str] | None]]:
        """Each line's number and cells, which are None if it is empty."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        width, start, end = len(self.header), 0, 0

        def without_comments(file: Iterator[str]) -> Iterator[str]:
            nonlocal start, end
            for end, line in enumerate(
                islice(file, self.layout.lines, None), self.layout.lines + 1
            ):
                if not start:
                    if line[0] == "#" and self._is_comment(line, end):
                        continue
                    start = end
                yield line

        with self.text.open() as file:
            try:
                for cells in self.layout.dialect.reader(without_comments(file)):
                    if len(cells) != width or start != end or not cells[0].strip():
                        cells = self._irregular(cells, start, start != end)
                    yield start, cells
                    start = 0
            except csv.Error as error:
                cause = "a quote is opened and not closed" if start != end else str(error)
                raise InputError(f"{self.name}, line {start}: {cause}.") from None

    @cached
    def _known(self) -> list[int]:
        return [at for at, name in enumerate(self.header) if self.recognises(name)]

    def _is_row(self, cells: list[str]) -> bool:
        return len(cells) == len(self.header) and count_numbers(cells, self._known) > 0

    def _is_comment(self, line: str, number: int) -> bool:
        """A line of data that starts with # may have been commented out, or its label may."""
        if not COMMENT.match(line):
            return False
        if not self._is_row(cells := self.layout.dialect.cells(line)):
            return True
        if self.layout.rows_start_with_hash and self._first_column_is != "number":
            return False
        if self._first_column_is == "label":
            warn(f"{self.name}: lines that start with # are taken as rows, and not as comments.")
            return False
        if self._first_column_is == "number":
            warn(f"{self.name}: skipped the rows that start with #, as comments.")
        elif self._first_column_is == "unused":
            raise InputError(
                f"{self.name}, line {number}: this could be a comment, or a row called "
                f'"{cells[0]}".\nIf it is a comment, delete it. If not, give '
                f'--id "{self.header[0]}".'
            )
        return True

    def _irregular(self, cells: list[str], line: int, spans_lines: bool) -> list[str] | None:
        width, text = len(self.header), self.delimiter.join(cells)
        if not "".join(cells).strip():
            return None
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) == width and not spans_lines:
            return cells
        numbers = [at for at in self._known if count_numbers(cells, [at])]
        lines = (x.split(self.delimiter) for x in text.splitlines())
        row_like = sum(self._is_row(x) and count_numbers(x, numbers) == len(numbers) for x in lines)
        if spans_lines and (row_like > 1 or len(cells) != width):
            cause = "a quote is opened and not closed on its line, and takes in the next rows"
        elif len(cells) < width:
            cause = f"it has fewer cells than the header's {width}"
        elif len(cells) > width:
            cause = (
                f"it has more cells than the header's {width}; is there a separator, such as a "
                "decimal comma, inside an unquoted cell?"
            )
        else:
            return cells
        raise InputError(
            f"{self.name}, line {line}: {cause}.\nThe line is: {text.splitlines()[0][:100]}"
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        return filter(itemgetter(1), self._lines_of())  # type: ignore[arg-type]

    def kinds(self) -> list[Kind]:
        rows = [cells for _, cells in islice(self._records(), 1 + 20_000 // len(self.header))]
        return [kind_of(map(itemgetter(at), rows)) for at in range(len(self.header))]

    def chunks(self, wanted: Wanted, size: int | None = None) -> Iterator[Chunk]:
        is_label = 0 in wanted.labels
        self._first_column_is = (
            "number" if 0 in wanted.numbers else "label" if is_label else "unused"
        )
        step, records = (
            max(64, min(FIRST_ROWS, _CELLS_AT_ONCE // len(self.header))),
            self._records(),
        )
        first = list(islice(records, step))
        self._lines, done = [line for line, _ in first], len(first)
        yield self._chunk(first, wanted.numbers, wanted.labels + wanted.unused)
        if done < step:
            self._tail = {at: first[at][1] for at in range(max(0, done - 4), done)}
            return
        if self._is_plain(first, wanted):
            with suppress(_NotPlainError):
                for chunk in self._quickly(wanted, done, size):
                    yield chunk
                    done += chunk.size
                return
            records = islice(records, done - step, None)
        while rows := list(islice(records, step)):
            yield self._chunk(rows, wanted.numbers, wanted.labels)

    @staticmethod
    def _chunk(rows: list[tuple[int, list[str]]], numbers: list[int], labels: list[int]) -> Chunk:
        cells = [row for _, row in rows]
        columns = {at: list(map(itemgetter(at), cells)) for at in {*numbers, *labels}}
        return Chunk(
            len(rows), {at: columns[at] for at in numbers}, {at: columns[at] for at in labels}
        )

    def _is_plain(self, first: list[tuple[int, list[str]]], wanted: Wanted) -> bool:
        """Whether DuckDB would count the first rows as `csv` did."""
        return (
            self.delimiter in ",\t|"
            and not (self.text.compression or self.text.encoding)
            and 1 < len(self.header) <= _WIDEST_FOR_DUCKDB
            and first[-1][0] == self.layout.lines + len(first)
            and not self.layout.titles
            and not any("," in cells[at] for _, cells in first[:100] for at in wanted.numbers)
        )

    def _quickly(self, wanted: Wanted, skipped: int, size: int | None) -> Iterator[Chunk]:
        every = [f"c{at}" for at in range(len(self.header))]
        odd = [f"contains({c}, chr(10)) OR contains({c}, chr(13))" for c in every]
        odd += [
            "starts_with(c0, '#')",
            " AND ".join(f"coalesce(trim({c}), '') = ''" for c in every),
        ]
        odd += [f"contains(c{at}, '\"')" for at in wanted.labels]
        selected = [f"c{at} AS t{at}" for at in wanted.labels]
        for at in wanted.numbers:
            selected.append(f"try_cast(c{at} AS DOUBLE) AS v{at}")
            odd.append(f"contains(c{at}, '_') OR v{at} IS NULL AND lower(c{at}) NOT IN {MISSING}")
        table = (
            "read_csv(getvariable('path'), auto_detect = false, header = false, "
            f"columns = {dict.fromkeys(every, 'VARCHAR')}, delim = '{self.delimiter}', "
            f"skip = {self.layout.lines + skipped}, quote = '\"', escape = '\"', comment = '', "
            "compression = 'uncompressed', hive_partitioning = false)"
        )
        query = f"SELECT {', '.join(selected)}, ({' OR '.join(odd)}) IS TRUE AS odd FROM {table}"
        try:
            for fetched in self.database.fetched(query, glob.escape(self.text.path), size):
                if fetched["odd"].any():
                    raise _NotPlainError
                yield self.database.chunk(fetched, wanted, len(fetched["odd"]))
        except self.database.errors:
            raise _NotPlainError from None

    def locate(self, record: int) -> str:
        if record >= len(self._lines):
            lines = []
            with suppress(InputError, OSError):
                for line, _ in self._records():
                    lines.append(line)
            self._lines = lines
        return (
            f"line {self._lines[record]}" if record < len(self._lines) else super().locate(record)
        )

    def as_text(self) -> Iterator[tuple[bool, Texts]]:
        empty = [""] * len(self.header)
        return ((cells is not None, cells or empty) for _, cells in self._lines_of())

    def summary_labels(self) -> dict[int, str]:
        return {at: x for at, cells in self._tail.items() for x in cells if _SUMMARY.fullmatch(x)}


class _NotPlainError(Exception):
    """DuckDB met something that it may read differently."""
