"""Where a text file's table begins, and what separates its cells.

The header is the line that names the most columns that calipers is looking for. That is surer than
any guess from the shape of the lines, which takes a ragged first row for a title.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from calipers.errors import InputError, counted

_DELIMITERS = ",;\t| "
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


class Header(NamedTuple):
    cells: list[str]
    delimiter: str
    # How many records come before it, and how many of those are not empty.
    position: int
    titles: int


def records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of the line that it starts on."""
    reader, line = csv.reader(lines, delimiter=delimiter), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        return  # An unclosed quote. DuckDB reports it, with its line.


def find_header(name: str, head: list[str], recognises: Callable[[str], bool]) -> Header:
    tables = {mark: [cells for _, cells in records(head[:200], mark)] for mark in _DELIMITERS}

    def merit(candidate: tuple[str, int]) -> tuple[int, bool, int]:
        mark, at = candidate
        words = [cell for cell in tables[mark][at] if cell.strip() and not _NUMBER.fullmatch(cell)]
        known = len({cell for cell in words if recognises(cell)})
        if mark == " ":  # Any sentence is a row of words. A header has rows of its width below it.
            known *= known > 1 and _extra_cells(tables[mark], at, 1) in ({0}, {1})
        return known, mark != " ", sum(bool(cell.strip()) for cell in tables[mark][at])

    candidates = [(mark, at) for mark, table in tables.items() for at in range(len(table))]
    if not candidates:
        raise InputError(f"{name} cannot be read as a table: its first line does not end.")
    mark, at = max(candidates, key=merit)
    cells, above = tables[mark][at], [row for row in tables[mark][:at] if any(map(str.strip, row))]
    if all(_NUMBER.fullmatch(cell) for cell in cells if cell.strip()):
        raise InputError(f"{name} has no header. Add a first line that names its columns.")
    if len(cells) == 1 and len(cells[0].split()) > 1 and any(map(recognises, cells[0].split())):
        raise InputError(f"{name} is aligned with spaces. Separate its cells with commas or tabs.")
    known = [column for column, cell in enumerate(cells) if recognises(cell)]
    if len(known) > 1 and any(_is_data(row, known) for row in above):
        raise InputError(
            f"{name} has {counted(len(above), 'line')} above its header, and some look like rows "
            "of data. Move them below it, or delete them."
        )
    if _extra_cells(tables[mark], at, 20) == {1} and tables[mark][at + 1][-1].strip():
        raise InputError(
            f"{name}: each row has one more cell than the header. If the first is a row name, as "
            "R's write.table saves it, give that column a name. If not, is there a separator, such "
            "as a decimal comma, inside an unquoted cell?"
        )
    try:
        list(csv.reader(head[: at + 1], delimiter=mark, strict=True))
    except csv.Error as error:
        if "expected after" in str(error):
            raise InputError(f"{name} has a misplaced quote in or above its header.") from None
    return Header(cells, mark, at, len(above))


def _extra_cells(table: list[list[str]], header: int, rows: int) -> set[int]:
    """By how many cells the first rows are longer than the header."""
    return {len(row) - len(table[header]) for row in table[header + 1 :][:rows]}


def _is_data(row: list[str], columns: list[int]) -> bool:
    return sum(at < len(row) and bool(_NUMBER.fullmatch(row[at])) for at in columns) > 1
