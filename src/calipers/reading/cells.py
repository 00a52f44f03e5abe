"""From a source's rows to tables: the rows that are asked for, with their cells read."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np

from calipers.data.column_names import is_telling, plain
from calipers.data.dataset import Covariates
from calipers.data.labels import MISSING, Labels, canonical, canonical_labels, coded_texts
from calipers.data.usage import flag
from calipers.errors import InputError, listed, warn
from calipers.reading.columns import ColumnRoles, Key
from calipers.reading.conditions import Condition, Filter
from calipers.reading.covariates import sampled
from calipers.reading.request import Request
from calipers.reading.sources.base import Chunk, Source, Texts, Wanted
from calipers.reading.sources.frames import as_matrix
from calipers.reading.spelling import (
    MAY_MEAN_MISSING,
    NUMBER,
    SIGNS,
    Spelling,
    as_list,
    as_number,
    has_lists,
    leniently,
)
from calipers.reading.spelling import MISSING as SPELLED_MISSING
from calipers.reading.suffixes import GROUPINGS, grouped_by
from calipers.reading.table import MATRICES, Records, Sheet
from calipers.reading.totals import KEPT, SUMMED, RunningSums
from calipers.runtime.shell import shell_word
from calipers.typing import Bools, Floats, Ints

# Past this many rows, columns without a role are not looked at.
_MOST_ROWS_LOOKED_AT = 2_000_000


# A number, perhaps with a percent sign or an error after it.
_FIGURE = re.compile(rf"{NUMBER.pattern}(%\s*)?((±|\+/?-|\()\s*[\d.,]+\s*%?\)?\s*)?")


class Cells:
    """Reads one file. `conditions` has the column of each that applies to it.

    A row that fails a `late` condition is kept, to be matched first. Its numbers are not read.
    """

    def __init__(
        self,
        source: Source,
        chosen: ColumnRoles,
        keys: dict[str, str],
        request: Request,
        conditions: Sequence[tuple[Condition, int]],
        where: Filter,
        late: Sequence[Condition] = (),
    ) -> None:
        self.late = late
        self.blanks = where.blanks
        self.source = source
        self.chosen = chosen
        self.request = request
        self.conditions = conditions
        self.where = where
        self.stored = len(source.header)
        self.keys = keys
        self.spelling = Spelling(source.delimiter)
        self.covariates: list[Covariates] = []
        self.sheets = [Sheet(source, chosen, task, self.covariates) for task in chosen.tasks]
        self.records = 0

    def tables(self, size: int | None = None) -> Iterator[Records]:
        """A table for each task of each chunk. Its labels are as written."""
        labels = {*self.chosen.labels.values(), *(at for _, at in self.conditions)}
        labels |= {*self.chosen.passed_over, *self.chosen.in_full}
        is_looked_at = size is None and self.source.estimated_rows <= _MOST_ROWS_LOOKED_AT
        # In a very large file, only the columns whose names say what they are.
        unused = [at for at in self.chosen.unused if at not in labels and size is None]
        unused = [at for at in unused if is_looked_at or is_telling(self.chosen.header[at])]
        looked_at = [
            at for at in self.chosen.unused if at in unused or at in self.chosen.passed_over
        ]
        looked_at = sorted({*looked_at, *self.chosen.in_full})
        looked_at += [at for (role, _), at in self.chosen.labels.items() if role == "key"]
        others = [
            at for at in self.chosen.covariates if is_looked_at and at not in {*labels, *unused}
        ]
        wanted = Wanted(
            self.chosen.numbers, [at for at in labels if at < self.stored], unused, others
        )
        # A total may be that of the rows that --where keeps, or that of all.
        totals = [(RunningSums(), RunningSums()) for _ in self.sheets]
        for chunk in self.source.chunks(wanted, size):
            records = np.arange(self.records, self.records + chunk.size)
            if is_looked_at and not self.records:
                self.covariates += sampled(self.chosen, chunk)
            self.records += chunk.size
            coded = {
                at: x if isinstance(x, Labels) else coded_texts(x)
                for at, x in chunk.labels.items()
                if at not in others
            }
            for at in self.chosen.passed_over:
                self._refuse_numbers(at, coded[at], records)
            for sheet, (of_kept, of_all) in zip(self.sheets, totals, strict=True):
                table = self._table(sheet, chunk, records, dict(coded), looked_at)
                of_kept.add(table)
                if self.conditions:
                    of_all.add(self._unfiltered(table, chunk, records, coded))
                yield table
        self.spelling.check()
        for sums in chain.from_iterable(totals):
            sums.refuse_total()

    def _unfiltered(
        self, kept: Records, chunk: Chunk, records: Ints, coded: dict[int, Labels]
    ) -> Records:
        """The targets and predictions of all rows. A cell that is no number is missing."""
        columns = self.chosen.tasks[kept.sheets[0].task].items()
        numbers = {key: leniently(chunk.numbers[at[0]]) for key, at in columns if key[0] in SUMMED}
        numbers[KEPT] = np.isin(records, kept.record, assume_unique=True).astype(np.float64)
        labels = {key: coded[at] for key, at in self.chosen.labels.items() if at in coded}
        return Records(kept.sheets, 0 * records, records, numbers, labels)

    def _refuse_numbers(self, column: int, cells: Labels, records: Ints) -> None:
        """A glob passes over text. A model whose column says OOM here and there is no text."""
        if text := next(filter(_FIGURE.fullmatch, cells.names), None):
            row = int((cells.codes == cells.names.index(text)).argmax())
            name = self.chosen.header[column].strip()
            raise InputError(
                f'{self.source.name}, {self.source.locate(int(records[row]))}, column "{name}": '
                f'"{text.strip()}" is a number, but {flag(self.chosen.passed_over[column])} would '
                "ignore this column as text.\nWrite its numbers plainly and empty its other "
                f"cells, or leave it out with --ignore {shell_word(name)}."
            )

    def _table(
        self, sheet: Sheet, chunk: Chunk, records: Ints, coded: dict[int, Labels], unused: list[int]
    ) -> Records:
        zeros = np.broadcast_to(np.intp(0), chunk.size)
        for at, name in enumerate(self.chosen.header[self.stored :], self.stored):
            coded[at] = Labels(zeros, [self.keys.get(name, sheet.task or "")])
        for at in coded.keys() & unused:
            if short := chunk.size - len(coded[at]):
                coded[at] = Labels(
                    np.append(coded[at].codes, np.full(short, MISSING)), coded[at].names
                )
        kept = None
        if self.conditions:
            passed = [self.where.passes(condition, coded[at]) for condition, at in self.conditions]
            kept = np.logical_and.reduce(passed)
            self.where.rows = self.where.rows + len(kept)
            self.where.kept = self.where.kept + int(kept.sum())
            records = records[kept]
            coded = {at: labels[kept] for at, labels in coded.items()}
        coded = {at: self.blanks.of_labels(labels) for at, labels in coded.items()} | {
            at: coded[at] for (role, _), at in self.chosen.labels.items() if role == "where"
        }
        table = Records(
            [sheet],
            zeros[: len(records)],
            records,
            {},
            {key: coded[at] for key, at in self.chosen.labels.items()},
            {self.chosen.header[at].strip(): coded[at] for at in unused if at in coded},
        )
        for key, columns in self.chosen.tasks[sheet.task].items():
            parts = [
                self._numbers(table, key, j, chunk.numbers[at], kept)
                for j, at in enumerate(columns)
            ]
            if key[0] not in MATRICES and parts[0].ndim > 1:
                raise InputError(f"{table.cell(0, key)} holds lists, where one number is needed.")
            table.numbers[key] = np.column_stack(parts) if key[0] in MATRICES else parts[0]
        return table

    def _numbers(
        self, table: Records, key: Key, column: int, cells: Texts | Floats, kept: Bools | None
    ) -> Floats:
        signs = None
        if key[0] == "measured":  # Only whether there is a measurement counts, also a censored one.
            if not isinstance(cells, np.ndarray):
                cells = np.array([as_number(x) or 0 if _has_digit(x) else np.nan for x in cells])
            measured = 1.0 * ~np.isnan(self.blanks.of_numbers(cells))
            return measured if kept is None else measured[kept]
        if key[0] == "target" and self.request.censored:
            signs = table.numbers["censored", 0] = np.zeros(len(table))
        if isinstance(cells, np.ndarray):
            return self.blanks.of_numbers(cells if kept is None else cells[kept])
        texts = cells if kept is None else list(compress(cells, kept.tolist()))
        for condition in self.late:
            passes = self.where.passes(condition, table.labels["where", plain(condition.column)])
            texts = [text if is_read else "" for text, is_read in zip(texts, passes, strict=True)]
        texts = self.blanks.of_texts(texts)
        place = partial(table.cell, key=key, column=column)
        if key[0] in MATRICES and has_lists(texts[:100]):
            return self.blanks.of_numbers(_lists(texts, place))
        return self.blanks.of_numbers(self.spelling.numbers(texts, place, signs))


def _lists(texts: Texts, place: Callable[[int], str]) -> Floats:
    """Cells such as "[1.0, 1.2]", which is how chemprop writes an ensemble's members."""
    lists = list(map(as_list, texts))
    for row, text in enumerate(texts):
        if lists[row] is None and text.strip().casefold() not in SPELLED_MISSING:
            raise InputError(f'{place(row)}: "{text[:40]}" is no list of numbers.')
    return as_matrix(lists, place)


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def tidied(table: Records) -> Records:
    """The table with every label in its canonical form, and grouped by its suffix.

    A model's name stays as typed.
    """
    for key, labels in table.labels.items():
        if key[0] == "model_column":
            table.labels[key] = labels.renamed(_model_name(name) for name in labels.names)
        else:
            table.labels[key] = canonical_labels(labels)
        if (suffix := table.chosen.suffixes.get(key)) in GROUPINGS:
            # The column itself may still name the rows, or show their order in time.
            if suffix != "site" or key[0] == "cluster":
                table.unused[table.column_name(key)] = table.labels[key]
            table.labels[key] = grouped_by(table.labels[key], suffix, table.column_name(key))
        for name in sorted(MAY_MEAN_MISSING.intersection(table.labels[key].names)):
            if key[0] != "qualifier":
                warn(
                    f'"{name}" in the column "{table.column_name(key)}" is taken as a name. '
                    "If it stands for a missing value, empty those cells."
                )
    return table


def _model_name(text: str) -> str | None:
    return canonical(text) if not text.isascii() else text.strip() or None


def signs_of(table: Records, key: Key) -> Any:
    """A qualifier column as −1 for "less than", 1 for "more than", and 0."""
    labels = table.labels[key]
    names = [name.strip("'\"") for name in labels.names]
    exact = {"=", "==", "~", "", *MAY_MEAN_MISSING}
    if unknown := [name for name in names if name not in SIGNS and name not in exact]:
        row = int((labels.codes == names.index(unknown[0])).argmax())
        raise InputError(
            f"{table.cell(row, key)}: {listed(unknown, 3)} is no sign such as <, > or =."
        )
    return labels.per_row((SIGNS.get(name, 0) for name in names), 0)
