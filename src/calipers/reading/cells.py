"""A file's chosen columns, as numbers and labels. A bad cell is named by its line and column."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.labels import MISSING, Labels, as_labels
from calipers.data.predictions import Ensemble, Interval, Normal, Point, Prediction, Quantiles
from calipers.errors import InputError, RowError, counted, require, warn
from calipers.reading import spelling
from calipers.reading.columns import LABELS, PATTERNS, Chosen, quantile_levels
from calipers.reading.sources import Source
from calipers.typing import Bools, Floats, Ints

_PART_OF_ARGUMENT = {"values": "quantiles", "targets": "target", "sample_weight": "weight"}


@dataclass
class Cells:
    """Some rows of one file. `records` holds each row's position in it."""

    source: Source
    chosen: Chosen
    records: Ints
    numbers: dict[int, Floats]
    labels: dict[int, Labels]
    decimal_comma: bool = False

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Ints | Bools) -> "Cells":
        numbers = {at: column[rows] for at, column in self.numbers.items()}
        labels = {at: column[rows] for at, column in self.labels.items()}
        return replace(self, records=self.records[rows], numbers=numbers, labels=labels)

    def where(self, row: int, column: int) -> str:
        line = self.source.locate(int(self.records[row]))
        return f'{self.source.name}, {line}, column "{self.source.header[column].strip()}"'

    def quoted(self, row: int, column: int) -> str:
        """A cell's place, and what is written there."""
        text = self.source.texts(int(self.records[row]))[column]
        return f'{self.where(row, column)}: "{text[:40]}"'

    def column(self, part: str) -> Any:
        """The numbers or the labels of a part that has one column. None if the file lacks it."""
        if part not in self.chosen.parts:
            return None
        return (self.labels if part in LABELS else self.numbers)[self.chosen.parts[part][0]]

    def gaps(self, parts: tuple[str, ...] | None = None) -> Iterator[tuple[int, Bools]]:
        """Each column that has missing cells, and which they are."""
        for part, columns in self.chosen.parts.items():
            for at in columns if parts is None or part in parts else ():
                gap = (
                    self.labels[at].codes == MISSING
                    if part in LABELS
                    else np.isnan(self.numbers[at])
                )
                if gap.any():
                    yield at, gap

    def refuse_gaps(self) -> None:
        if gaps := list(self.gaps()):
            at, gap = min(gaps, key=lambda found: found[1].argmax())
            rows = np.logical_or.reduce([own for _, own in gaps]).sum()
            raise InputError(
                f"{self.where(int(gap.argmax()), at)}: the value is missing "
                f"({counted(int(rows), 'such row')}).\n"
                "Fill it in, or leave out incomplete rows with --drop-missing."
            )

    def prediction(self, level: float | None) -> Prediction:
        def get(part: str) -> Any:
            if part in PATTERNS and part in self.chosen.parts:
                return np.column_stack([self.numbers[at] for at in self.chosen.parts[part]])
            return self.column(part)

        with self.located():
            return prediction_of(self.chosen, get, level)

    def check_targets_and_weights(self) -> None:
        with self.located():
            for part in self.chosen.parts.keys() & {"target", "weight"}:
                arrays.has_gaps(self.column(part), part)
            if "weight" in self.chosen.parts:
                arrays.refuse_negative(self.column("weight"), "weight", "weight")

    @contextmanager
    def located(self) -> Iterator[None]:
        """Turn an error about an argument's row into one about a cell of the file."""
        try:
            yield
        except RowError as error:
            part = _PART_OF_ARGUMENT.get(error.argument, error.argument)
            columns = self.chosen.parts.get(part) or self.chosen.parts["member_std"]
            raise InputError(error.at(self.where(error.row, columns[error.column]))) from None


def prediction_of(chosen: Chosen, get: Callable[[str], Any], level: float | None) -> Prediction:
    """The kind of prediction that these columns make. `get` gives a part's values, or None."""
    if "members" in chosen.parts:
        return Ensemble(get("members"), std=get("member_std"))
    if "quantiles" in chosen.parts:
        return Quantiles(get("quantiles"), quantile_levels(chosen))
    if level is not None:
        return Interval(get("lower"), get("upper"), level=level, mean=get("mean"))
    if "std" in chosen.parts or "var" in chosen.parts:
        return Normal(get("mean"), std=get("std"), var=get("var"))
    return Point(get("mean"))


def read(source: Source, chosen: Chosen) -> Cells:
    """The whole file, without its empty rows."""
    fetched = source.query(_selection(source, chosen)).fetchnumpy()
    source.refuse_rejects()
    cells = _cells(source, chosen, fetched, 0)
    if source.delimiter:
        _refuse_summary_row(cells)
    return cells


def read_batches(source: Source, chosen: Chosen, size: int) -> Iterator[Cells]:
    arrow, first = require("pyarrow", "arrow"), 0

    def array(column: Any) -> Any:
        if arrow.types.is_string(column.type):
            coded = column.dictionary_encode()
            codes = np.from_dlpack(coded.indices.fill_null(MISSING)).astype(np.intp)
            return Labels(codes, coded.dictionary.to_pylist())
        return np.from_dlpack(column.fill_null(np.nan) if column.null_count else column)

    try:
        for batch in source.query(_selection(source, chosen)).to_arrow_reader(size):
            yield _cells(source, chosen, {n: array(batch[n]) for n in batch.schema.names}, first)
            first += len(batch)
    except OSError as error:  # DuckDB's errors come through Arrow as these.
        raise InputError(f"{source.name} cannot be read: {str(error).splitlines()[0]}") from None
    source.refuse_rejects()


def _is_empty_sql(source: Source) -> str:
    """True for a row of a text file that has nothing in it."""
    return " AND ".join(f"coalesce(trim(c{at}), '') = ''" for at in range(source.width))


def _columns(chosen: Chosen, of_labels: bool) -> list[int]:
    found = (
        at
        for part, columns in chosen.parts.items()
        if (part in LABELS) == of_labels
        for at in columns
    )
    return list(dict.fromkeys(found))


def _selection(source: Source, chosen: Chosen) -> str:
    selected = [f"({_is_empty_sql(source)})::UTINYINT AS is_empty"] if source.delimiter else []
    for at in _columns(chosen, of_labels=False):
        if at in source.numeric:
            selected.append(f"c{at}::DOUBLE AS v{at}")
        else:
            selected.append(spelling.sql(at))
    exact = [*chosen.parts.get("id", ()), *chosen.parts.get("model_column", ())]
    for at in _columns(chosen, of_labels=True):
        selected.append(spelling.label_sql(at, at in source.numeric, at in exact))
    return ", ".join(selected)


def _cells(source: Source, chosen: Chosen, fetched: Mapping[str, Any], first: int) -> Cells:
    numbers = {
        at: np.ma.filled(fetched[f"v{at}"], np.nan) for at in _columns(chosen, of_labels=False)
    }
    labels = {at: as_labels(fetched[f"t{at}"], "labels") for at in _columns(chosen, of_labels=True)}
    for at, own in labels.items():
        for name in sorted(spelling.MAY_MEAN_MISSING.intersection(own.names)):
            warn(
                f'"{name}" in the column "{source.header[at].strip()}" is taken as a name. '
                "If it stands for a missing value, empty those cells."
            )
    records = np.arange(first, first + len(next(iter(fetched.values()))))
    cells = Cells(source, chosen, records, numbers, labels)
    spellings = {at: fetched[f"s{at}"] for at in numbers if f"s{at}" in fetched}
    cells.decimal_comma = spelling.check(spellings, numbers, source.delimiter, cells.quoted)
    empty = fetched.get("is_empty")
    return cells[empty == 0] if empty is not None and empty.any() else cells


@np.errstate(all="ignore")
def _refuse_summary_row(cells: Cells) -> None:
    """A spreadsheet may end in the total or the average of its rows, and say so."""
    column = next(iter(cells.numbers.values()))
    for row in range(max(2, len(column) - 4), len(column)):
        total, count = np.nansum(column[:row]), max(1, np.isfinite(column[:row]).sum())
        if not np.isclose(column[row], [total, total / count], rtol=0.01, atol=0).any():
            continue
        record = int(cells.records[row])
        for text in cells.source.texts(record):
            if re.fullmatch(r"(grand )?(totals?|sum|average|avg|mean):?", text.strip().casefold()):
                raise InputError(
                    f'{cells.source.name}, {cells.source.locate(record)}: this "{text}" row sums '
                    "up the rows above it, and would be scored as one of them. Delete it."
                )
