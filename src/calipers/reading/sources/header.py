"""Where a text file's table begins, and what separates its cells.

The header is the line that names the most columns that calipers is looking for. That is surer than
any guess from the shape of the lines, which takes a ragged first row for a title.
"""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from calipers.errors import InputError, counted
from calipers.reading.spelling import NUMBER

# A line that starts like this is a comment, or could be. Excel's errors are cells.
COMMENT = re.compile(r"#(?!N/[AD]|NV\b|GETTING_DATA|#+[,;\t]|[¡¿]?[A-ZÀ-Ü/0_.]+[!?](?! ?[A-Za-z]))")
_NO_HEADER = "has no header. Name its columns with --columns a,b,c, or add a line that does."


class Dialect(NamedTuple):
    delimiter: str
    # Whether a run of spaces counts as one, or as none after another delimiter.
    is_padded: bool = True

    def reader(self, lines: Iterable[str]) -> Any:
        if self.delimiter == " " and self.is_padded:
            lines = (line.rstrip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_padded)

    def cells(self, line: str) -> list[str]:
        with suppress(csv.Error):
            return next(self.reader([line]), [])
        return []


_DIALECTS = [*map(Dialect, ",;\t| "), Dialect(" ", is_padded=False)]


class Header(NamedTuple):
    cells: list[str]
    dialect: Dialect
    # The number of lines up to its end, and how many of those above it are not empty.
    lines: int
    titles: int = 0
    # Whether all of its first rows do, so that they cannot be comments.
    rows_start_with_hash: bool = False
    # The number of lines above it.
    start: int = 0


def given_header(name: str, head: list[str], columns: Sequence[str]) -> Header:
    """The header that --columns gives a file that has none."""
    rows = [line for line in head if line.strip() and not COMMENT.match(line)][:20]
    fits = {d: sum(len(d.cells(line)) == len(columns) for line in rows) for d in _DIALECTS}
    if not any(fits.values()):
        raise InputError(
            f"--columns names {len(columns)} columns, but no line of {name} has so many."
        )
    return Header(list(columns), max(fits, key=fits.__getitem__), 0)


def find_header(name: str, head: list[str], recognises: Callable[[str], bool]) -> Header:
    def names_in(line: int, dialect: Dialect) -> tuple[list[str], int]:
        """A line's cells, without the mark that NumPy puts before a header; and its last line."""
        text = head[line]
        if COMMENT.match(text) and not recognises(next(iter(dialect.cells(text)), "")):
            text = text.lstrip("#").lstrip(" ")
        reader = dialect.reader([text, *head[line + 1 : line + 5]])
        with suppress(csv.Error):
            return next(reader), line + reader.line_num
        return [], line + 1

    def known_in(cells: list[str]) -> int:
        return len({cell for cell in cells if not NUMBER.fullmatch(cell) and recognises(cell)})

    def merit(candidate: tuple[int, Dialect]) -> tuple[Any, ...]:
        line, dialect = candidate
        cells, end = names_in(line, dialect)
        known = known_in(cells)
        width = sum(bool(cell.strip()) for cell in cells)
        if dialect.delimiter == " ":  # A glob fits anything, also half of two other cells.
            known = known_in([cell for cell in cells if not re.search(r"^$|[,;\t|]", cell)])
        extra = {len(row) - len(cells) for row in _rows(head[end:], dialect, 20 if known else 1)}
        fits = len(cells) > 1 and extra in ({0}, {1})
        if dialect.delimiter == " ":  # Any sentence is a row of words. A header has rows below it.
            known *= fits or (known > 1 and 2 * known > len(cells))
        is_comment = bool(COMMENT.match(head[line]))
        return known, fits, not is_comment, dialect.delimiter != " ", width, -line

    candidates = [
        (line, dialect)
        for line, text in enumerate(head[:200])
        for dialect in _DIALECTS
        if dialect.delimiter in text or dialect.delimiter == ","
    ]
    line, dialect = max(candidates, key=merit)
    cells, end = names_in(line, dialect)
    if not cells:
        raise InputError(f"{name} cannot be read as a table: its first line does not end.")
    if not known_in(cells) and any(NUMBER.fullmatch(cell) for cell in cells):
        raise InputError(f"{name} {_NO_HEADER}")
    if end > line + 1 and any(NUMBER.fullmatch(x) for x in dialect.cells(head[line + 1])):
        raise InputError(f"{name} has a misplaced quote in its header.")
    if _has_row_names(name, cells, head[end:], dialect, recognises):
        cells = ["", *cells]
    above = [text for text in head[:line] if any(map(str.strip, dialect.cells(text)))]
    known = [at for at, cell in enumerate(cells) if recognises(cell)]
    rows_above = _rows(above, dialect, len(above))
    if len(known) > 1 and any(count_numbers(row, known) > 1 for row in rows_above):
        raise InputError(
            f"{name} has {counted(len(above), 'line')} above its header, and some look like rows "
            "of data. Move them below it, or delete them."
        )
    hashes = all(text.startswith("#") for text in head[end:] if text.strip())
    return Header(cells, dialect, end, len(above), hashes, line)


def _rows(lines: list[str], dialect: Dialect, most: int) -> list[list[str]]:
    """The first rows that are neither empty nor comments."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for cells in dialect.reader(line for line in lines if not COMMENT.match(line)):
            if any(map(str.strip, cells)):
                rows.append(cells)
            if len(rows) >= most:
                break
    return rows


def _has_row_names(
    name: str, header: list[str], body: list[str], dialect: Dialect, recognises: Any
) -> bool:
    """Whether each row starts with a cell that the header leaves out, as R writes them."""
    rows = _rows(body, dialect, 20)
    if {len(row) - len(header) for row in rows} != {1}:
        return False
    firsts = [row[0].strip() for row in rows]
    line = next(line for line in body if line.strip() and not COMMENT.match(line))
    are_names = len(set(firsts)) == len(firsts)
    are_counts = are_names and all(map(str.isdecimal, firsts))
    could_be_decimals = dialect.delimiter == "," and not any("." in x for row in rows for x in row)
    is_written_by_r = line.startswith('"') or dialect.delimiter == " "
    is_named = are_counts or (are_names and not any(map(NUMBER.fullmatch, firsts)))
    if line.rstrip("\r\n").endswith(dialect.delimiter) and not any(row[-1] for row in rows):
        if not are_counts or recognises(header[-1]):
            return False  # Each line merely ends with a separator.
    elif (are_names and is_written_by_r) or (is_named and not could_be_decimals):
        return True
    raise InputError(
        f"{name}: each row has one more cell than the header. If the first is a row name, as R's "
        "write.table saves it, give that column a name. If not, is there a separator, such as a "
        "decimal comma, inside an unquoted cell?"
    )


def count_numbers(row: list[str], columns: Iterable[int]) -> int:
    return sum(at < len(row) and bool(NUMBER.fullmatch(row[at])) for at in columns)
