"""A user's file again, with every row and column, and some new columns after them."""

import csv
import gzip
import json
import math
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import numpy as np

from calipers.errors import InputError, listed, require
from calipers.reading.cells import Cells
from calipers.reading.columns import plain
from calipers.reading.sources import Source
from calipers.results.document import spreadsheet_text
from calipers.results.storage import replacing, strict
from calipers.typing import Floats

_DELIMITED = (".csv", ".tsv", ".txt", "")


def write(cells: Cells, added: dict[str, Floats], output: Path) -> None:
    """The format follows the ending of `output`. No column's type is guessed, so none changes."""
    source, ending = cells.source, Path(output.name.lower().removesuffix(".gz")).suffix
    endings = [*filter(None, _DELIMITED), *[".parquet"] * bool(source.parquet)]
    endings += [".jsonl"] * bool(source.objects)
    if ending and ending not in endings:
        raise InputError(
            f"cannot write {output} from {source.name}. Its ending must be one of "
            f"{listed(endings)}: delimited text, or the input's own format."
        )
    with replacing(output) as scratch:
        if ending == ".parquet":
            _write_parquet(cells, added, scratch)
            return
        opener: Callable[..., IO[str]] = gzip.open if output.suffix.lower() == ".gz" else open
        with opener(scratch, "wt", encoding="utf-8", newline="") as file:
            if ending == ".jsonl":
                _write_json_lines(cells, added, file)
            else:
                write_delimited(cells, added, file, "\t" if ending == ".tsv" else None)


def write_delimited(
    cells: Cells, added: dict[str, Floats], file: IO[str], delimiter: str | None = None
) -> None:
    """A delimited file keeps its cells, separator and decimal mark exactly as they were."""
    source, mark = cells.source, "," if cells.decimal_comma else "."
    # Empty records may follow the last row.
    new_cells = chain(_by_record(cells, added), repeat(np.full(len(added), np.nan)))
    kept = str if source.delimiter and not source.is_workbook else spreadsheet_text
    writer = csv.writer(file, delimiter=delimiter or source.delimiter or ",", lineterminator="\n")
    writer.writerow([*map(kept, source.header), *added])
    query = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {source.sql}"
    for old, new in zip(_fetched(source, query), new_cells, strict=False):
        numbers = ("" if math.isnan(x) else repr(x).replace(".", mark) for x in new.tolist())
        writer.writerow([*map(kept, old), *numbers])


def _write_json_lines(cells: Cells, added: dict[str, Floats], file: IO[str]) -> None:
    objects = _fetched(cells.source, f"SELECT json FROM {cells.source.objects}")
    for (old,), new in zip(objects, _by_record(cells, added), strict=True):
        if isinstance(record := json.loads(old), dict):
            record |= dict(zip(added, strict(new), strict=True))
        print(json.dumps(record, ensure_ascii=False), file=file)


def _write_parquet(cells: Cells, added: dict[str, Floats], path: Path) -> None:
    """Through Arrow, which keeps what DuckDB would lose: pandas' index, categories, time zones."""
    arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
    with parquet.ParquetFile(cells.source.parquet) as file:
        table = file.read()
    for name, values in zip(added, _by_record(cells, added).T, strict=True):
        table = table.append_column(name, arrow.array(values, mask=np.isnan(values)))
    parquet.write_table(table, path)


def _by_record(cells: Cells, added: dict[str, Floats]) -> Floats:
    """The new cells, as (records, columns), with NaN for records that are no rows."""
    if taken := [name for name in cells.source.header if plain(name) in added]:
        raise InputError(f"{cells.source.name} already has the column {listed(taken)}. Rename it.")
    values = np.full((cells.records.max(initial=-1) + 1, len(added)), np.nan)
    values[cells.records] = np.column_stack(list(added.values()))
    return values


def _fetched(source: Source, query: str) -> Iterator[tuple[Any, ...]]:
    used = {name: value for name, value in source.parameters.items() if f"${name}" in query}
    result = source.database.execute(query, used)
    while rows := result.fetchmany(10_000):
        yield from rows
