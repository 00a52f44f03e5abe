"""A spreadsheet may start or end with the total or the average of its rows."""

import math
import re
from collections import deque
from typing import NamedTuple

import numpy as np

from calipers.errors import InputError
from calipers.reading.sources.base import Texts
from calipers.reading.table import Records
from calipers.typing import Floats

_SUMMARY = re.compile(
    r"(?i)\s*(grand )?(tota(ls?|le|al)|sum(me|a)?|somme|gesamt|overall|average|avg|mean"
    r"|mittelwert|moyenne|promedio|média|合[计計]|总计|平均|итого):?\s*"
)
SUMMED = ("target", "mean")
# In a table that --where has not yet cut: 1 for the rows that it keeps.
KEPT = ("kept", 0)
_LAST_ROWS = 4
_MOST_COLUMNS = 4
_SAMPLE = 1000
# A row with a name of its own is a total only if its numbers would match by chance less often than
# this. An average lies among the other rows, so it matches by chance more readily.
_CHANCE = {"total": 1e-3, "average": 1e-4}
# The same for a row that lacks a name where its neighbour has one.
_CHANCE_UNNAMED = 0.01
_POWERS = 10.0 ** np.arange(15)


class Edge(NamedTuple):
    """One of the first or last rows."""

    table: Records
    row: int
    values: list[float]

    def texts(self) -> list[str]:
        """Its labels that are filled in, and in a text file's last rows its other cells too."""
        return [cell for cell in self._cells() or self._labels() if cell.strip()]

    def summary(self, beside: "Edge") -> str | None:
        """A word such as "Total" that it has, and an ordinary row has not."""
        usual = beside.texts()
        return next((x for x in self.texts() if _SUMMARY.fullmatch(x) and x not in usual), None)

    def lacks_a_name(self, beside: "Edge") -> bool:
        """Whether it leaves a cell blank, other than a summed one, that an ordinary row fills."""
        if self._cells() and beside._cells():
            mine, usual = (len(x.texts()) - np.sum(~np.isnan(x.values)) for x in (self, beside))
            return bool(mine < usual)
        return len(self._labels()) < len(beside._labels())

    def _cells(self) -> Texts:
        return self.table.sheets[0].source.last_rows().get(int(self.table.record[self.row]), [])

    def _labels(self) -> list[str]:
        columns = [*self.table.labels.values(), *self.table.unused.values()]
        return [x.names[x.codes[self.row]] for x in columns if x.codes[self.row] >= 0]


class RunningSums:
    """Sums up a file as it is read, so that a stream is held to the same rule."""

    def __init__(self) -> None:
        self.rows = 0
        self.sums: list[float] = []
        self.counts: list[int] = []
        self.sample: list[Floats] = []
        self.first: Edge | None = None
        self.last = deque[Edge](maxlen=_LAST_ROWS)

    @np.errstate(all="ignore")
    def add(self, table: Records) -> None:
        columns = [x for key, x in table.numbers.items() if key[0] in SUMMED and x.ndim == 1]
        if not (columns := columns[:_MOST_COLUMNS]) or not len(table):
            return
        rows = [0, *range(max(0, len(table) - _LAST_ROWS), len(table))]
        first, *last = [Edge(table, row, [x.item(row) for x in columns]) for row in rows]
        if not self.rows:
            self.first = first
            self.sample = [x[:_SAMPLE].copy() for x in columns]
            self.sums, self.counts = [0.0] * len(columns), [0] * len(columns)
        for at, column in enumerate(columns):
            if not math.isfinite(total := float(column.sum())):
                column = column[np.isfinite(column)]
                total = float(column.sum())
            self.sums[at] += total
            self.counts[at] += len(column)
        self.last += last
        self.rows += len(table)

    def refuse_total(self) -> None:
        if self.first is None:
            return
        last = list(self.last)
        # A total may be followed by an average, so each of the last rows sums up those above it.
        for at in range(1, len(last)):
            self._check(last[at], last[at:], "above", last[0])
        self._check(self.first, [self.first], "below", last[len(last) // 2])

    def _check(self, edge: Edge, left_out: list[Edge], side: str, beside: Edge) -> None:
        target = edge.values[0]
        total, count = self._without(left_out, 0)
        is_scored = KEPT not in edge.table.numbers or edge.table.numbers[KEPT][edge.row]
        if count < 2 or not is_scored or not math.isfinite(target):
            return
        for kind, expected in (("total", total), ("average", total / count)):
            if abs(target - expected) > max(0.01 * abs(expected), 0.05):
                continue
            if math.isclose(target, expected, rel_tol=0.01) and (name := edge.summary(beside)):
                fact = f'this "{name}" row sums up the rows {side} it'
            elif self._is_no_accident(edge, beside, self._chance(edge, left_out, kind), kind):
                fact = f"these numbers are the {kind} of the rows {side} them"
            else:
                continue
            raise InputError(
                f"{edge.table.place(edge.row)}: {fact}, and would be scored as one of those. "
                "Delete the row, or if it is a real one, move it among the others."
            )

    def _without(self, rows: list[Edge], column: int) -> tuple[float, int]:
        """The sum and the count of a column's other values."""
        values = [x.values[column] for x in rows if math.isfinite(x.values[column])]
        return self.sums[column] - sum(values), self.counts[column] - len(values)

    def _is_no_accident(self, edge: Edge, beside: Edge, chance: float, kind: str) -> bool:
        if chance < _CHANCE[kind]:
            return True
        if math.isinf(chance) or not edge.lacks_a_name(beside):
            return False
        is_largest = np.count_nonzero(np.abs(self.sample[0]) >= abs(edge.values[0])) <= 1
        return bool(chance < _CHANCE_UNNAMED or is_largest)

    def _chance(self, edge: Edge, left_out: list[Edge], kind: str) -> float:
        """About how often an ordinary row would match so closely. Infinite if it does not match."""
        chance = 1.0
        first = self.sample[0]
        for at, (value, sample) in enumerate(zip(edge.values, self.sample, strict=True)):
            if not math.isfinite(value):
                continue
            total, count = self._without(left_out, at)
            divisor = 1 if kind == "total" else max(count, 1)
            # The sum may be that of the values before they were rounded.
            rounding = _last_digit(sample) * math.sqrt(count) / divisor
            leeway = max(_last_digit(np.array([value])) / 2, 1e-6 * abs(value))
            if (miss := abs(value - total / divisor)) > leeway + rounding:
                return math.inf
            # A prediction follows its target, so only its error says something more.
            others, departure = (sample - first, value - edge.values[0]) if at else (sample, value)
            if len(others := others[np.isfinite(others)]):
                centre = np.median(others)
                spread = max(2 * np.median(np.abs(others - centre)), abs(departure - centre))
                chance *= min(1.0, 2 * max(leeway, miss) / spread) if spread else 1.0
        return chance


def _last_digit(values: Floats) -> float:
    """The size of the last decimal that any of these has."""
    values = values[np.abs(values) < 1e15, None]
    fits = (np.rint(values * _POWERS) / _POWERS == values).all(axis=0)
    return float(1 / _POWERS[fits.argmax()]) if fits.any() else 0.0
