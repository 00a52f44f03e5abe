"""What every file or frame offers, whatever its format."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from calipers.data.labels import Labels
from calipers.reading.spelling import as_list, as_number
from calipers.typing import Floats, Ints

STDIN = "-"
# The rows that are read at first. Columns without a role are looked at in these only.
FIRST_ROWS = 50_000
Kind: TypeAlias = Literal["number", "integer", "text", "list", "empty"]
Texts: TypeAlias = Sequence[str]


class Wanted(NamedTuple):
    """Columns by position. Of the `unused` and the `others`, the first rows are enough.

    The others are labels too, unless the format says that they are numbers.
    """

    numbers: list[int]
    labels: list[int]
    unused: list[int]
    others: Sequence[int] = ()

    @property
    def at_first(self) -> list[int]:
        return [*self.unused, *self.others]


class Chunk(NamedTuple):
    """Consecutive rows. A column is text, unless the format has already said what it holds."""

    size: int
    numbers: dict[int, Texts | Floats]
    labels: dict[int, Texts | Labels]


class Source:
    name: str
    header: list[str]
    estimated_rows: int
    # Only a delimited text file has one.
    delimiter: str | None = None
    is_workbook = False

    def remarks(self) -> list[str]:
        """What the user is told of the lines that were no rows, once all have been read."""
        return []

    def kinds(self) -> list[Kind]:
        """What each column holds, to judge by its type or its first rows."""
        raise NotImplementedError

    def chunks(self, wanted: Wanted, size: int | None = None) -> Iterator[Chunk]:
        """All rows, without the empty ones. With a `size`, about so many at a time."""
        raise NotImplementedError

    def locate(self, record: int) -> str:
        """Where the row with this number is, in words."""
        return f"row {record + 1}"

    def cell(self, column: int, record: int) -> str:
        return f'{self.name}, {self.locate(record)}, column "{self.header[column]}"'

    def preamble(self) -> list[str]:
        """The lines that are no part of the table, such as a title or a comment on the units."""
        return []

    def as_text(self) -> Iterator[tuple[bool, Texts]]:
        """Every line's cells, to be written again; and whether it is one of the rows."""
        raise NotImplementedError

    def cells_of(self, records: Ints) -> list[Texts]:
        """Every cell of a few rows, in the order given."""
        wanted = dict.fromkeys(records.tolist())
        rows = enumerate(cells for is_row, cells in self.as_text() if is_row)
        found = {record: cells for record, cells in rows if record in wanted}
        return [found[record] for record in wanted]

    def last_rows(self) -> dict[int, Texts]:
        """Every cell of the last few rows of a text file, by their numbers, once it is read."""
        return {}


def kind_of(cells: Iterable[str]) -> Kind:
    """A column of numbers with a few typing errors is still one, and is refused when it is read."""
    cells = list(cells)
    if (first := next(filter(None, cells), "")).startswith("[") and as_list(first):
        return "list"
    values = [x for x in map(as_number, cells) if x is None or not math.isnan(x)]
    numbers = [x for x in values if x is not None]
    if 2 * len(numbers) <= len(values):
        return "text" if values else "empty"
    return "integer" if all(x.is_integer() for x in numbers) else "number"


def text_of(cell: Any) -> str:
    """A cell of a typed format as a text file would hold it."""
    if isinstance(cell, float) and (cell.is_integer() or math.isnan(cell)):
        return "" if math.isnan(cell) else str(int(cell))
    return "" if cell is None else str(cell)
