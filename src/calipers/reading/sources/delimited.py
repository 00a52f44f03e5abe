"""CSV and its kin. Python's `csv` module defines what every line means.

Each line is the header, a part of a row, or a skip that is counted. Anything else is refused.
"""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter

from calipers.errors import InputError, counted, warn
from calipers.reading.sources.base import FIRST_ROWS, Chunk, Kind, Source, Texts, Wanted, kind_of
from calipers.reading.sources.database import Database, is_utf8
from calipers.reading.sources.header import COMMENT, Header, count_numbers
from calipers.reading.sources.plain_text import count_lines, plain_chunks
from calipers.reading.sources.text import Text
from calipers.runtime.caching import cached

# With fewer rows, `csv` is done before DuckDB has started.
_FEWEST_FOR_DUCKDB = 50_000
_LAST_ROWS = 4
_CELLS_AT_ONCE = 1 << 19
_LONGEST_CELL = 1 << 21
# Wider tables cost DuckDB more to plan than to read.
_WIDEST_FOR_DUCKDB = 300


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
        self.name = text.name
        self.text = text
        self.layout = header
        self.header = header.cells
        self.delimiter = header.dialect.delimiter
        self.estimated_rows = estimated_rows
        self.recognises, self.database = recognises, database
        # The lines that start no row, by their kind.
        self._others = Counter[str]()
        # The line that each row starts on, as far as that is known; and the last rows.
        self._lines: list[int] = []
        self._last: dict[int, Texts] = {}
        self._first_column_is: str | None = None

    def remarks(self) -> list[str]:
        sentences = {
            "title": "skipped {} above the header.",
            "comment": "skipped {} of comments.",
            "empty": "skipped {} without any value.",
            "continued": "read {} as the rest of a quoted cell above.",
        }
        counts = self._others + Counter(title=self.layout.titles)
        return [sentences[kind].format(counted(count, "line")) for kind, count in counts.items()]

    def _lines_of(
        self, comments: list[str] | None = None
    ) -> Iterator[tuple[int, list[str] | None]]:
        """Each line's number and cells, which are None if it is empty. `comments` collects
        those.
        """
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        width = len(self.header)
        start = 0
        end = 0
        others = Counter[str]()

        def without_comments(file: Iterator[str]) -> Iterator[str]:
            nonlocal start, end
            for end, line in enumerate(
                islice(file, self.layout.lines, None), self.layout.lines + 1
            ):
                if not start:
                    if line[0] == "#" and self._is_comment(line, end):
                        others["comment"] += 1
                        if comments is not None:
                            comments.append(line)
                        continue
                    start = end
                yield line

        with self.text.open() as file:
            try:
                for cells in self.layout.dialect.reader(without_comments(file)):
                    if len(cells) != width or start != end or not cells[0].strip():
                        cells = self._irregular(cells, start, start != end)
                        others["continued"] += end - start
                        others["empty"] += cells is None
                    yield start, cells
                    start = 0
            except csv.Error as error:
                cause = "a quote is opened and not closed" if start != end else str(error)
                raise InputError(f"{self.name}, line {start}: {cause}.") from None
        self._others = others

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
        width = len(self.header)
        text = self.delimiter.join(cells)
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
        step = max(1, min(FIRST_ROWS, _CELLS_AT_ONCE // len(self.header)))
        if (plain := self._plain(wanted._replace(unused=[]), size)) is None:
            yield from self._by_csv(wanted, step)
            return
        for at, chunk in enumerate(plain):
            if wanted.at_first and not at:
                first = list(islice(self._records(), step))
                chunk.labels.update(self._chunk(first, [], wanted.at_first).labels)
            yield chunk

    def _by_csv(self, wanted: Wanted, step: int) -> Iterator[Chunk]:
        records = self._records()
        labels = wanted.labels + wanted.at_first
        last = deque[tuple[int, list[str]]](maxlen=_LAST_ROWS)
        count = 0
        while (rows := list(islice(records, step))) or not count:
            if not count:
                self._lines = [line for line, _ in rows]
            yield self._chunk(rows, wanted.numbers, labels)
            last += rows[-_LAST_ROWS:]
            labels = wanted.labels
            count = count + len(rows)
            if len(rows) < step:
                break
        self._last = {at: cells for at, (_, cells) in enumerate(last, count - len(last))}

    @staticmethod
    def _chunk(rows: list[tuple[int, list[str]]], numbers: list[int], labels: list[int]) -> Chunk:
        cells = [row for _, row in rows]
        columns = {at: list(map(itemgetter(at), cells)) for at in {*numbers, *labels}}
        return Chunk(
            len(rows), {at: columns[at] for at in numbers}, {at: columns[at] for at in labels}
        )

    def _plain(self, wanted: Wanted, size: int | None) -> Iterator[Chunk] | None:
        text = self.text
        if (
            self.estimated_rows < _FEWEST_FOR_DUCKDB
            or self.delimiter not in ",\t|"
            or not 1 < len(self.header) <= _WIDEST_FOR_DUCKDB
            or (text.compression or text.encoding or not is_utf8(text.path))
            or not (lines := count_lines(text.path))
        ):
            return None
        rows = lines.filled - self.layout.lines
        if chunks := plain_chunks(self.database, text.path, self.layout, rows, wanted, size):
            last = lines.end.splitlines()[-min(rows, _LAST_ROWS) :]
            cells = (self.layout.dialect.cells(line.decode(errors="replace")) for line in last)
            self._last = dict(enumerate(cells, rows - len(last)))
            self._others = Counter(empty=lines.empty)
        return chunks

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

    def preamble(self) -> list[str]:
        comments: list[str] = []
        with self.text.open() as file:
            above = list(islice(file, self.layout.start))
        if self._others["comment"]:
            deque(self._lines_of(comments), maxlen=0)
        return [line.rstrip("\r\n") for line in above + comments]

    def as_text(self) -> Iterator[tuple[bool, Texts]]:
        empty = [""] * len(self.header)
        return ((cells is not None, cells or empty) for _, cells in self._lines_of())

    def last_rows(self) -> dict[int, Texts]:
        return self._last
