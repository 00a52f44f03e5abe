"""A user's file again, with every row and column, and some new columns after them."""

import csv
import glob
import gzip
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from calipers.arrays import Floats
from calipers.document import spreadsheet_text
from calipers.errors import InputError, listed
from calipers.storage import replacing
from calipers.tables.cells import Cells
from calipers.tables.columns import plain

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", "")


def write(cells: Cells, added: dict[str, Floats], output: Path) -> None:
    """The format follows the ending of `output`."""
    ending = Path(output.name.lower().removesuffix(".gz")).suffix
    if ending not in _ENDINGS:
        raise InputError(
            f"cannot write {output}. Its ending must be one of {listed(_ENDINGS[:-1])}."
        )
    with replacing(output) as scratch:
        if ending in (".parquet", ".jsonl"):
            _write_typed(cells, added, scratch, "parquet" if ending == ".parquet" else "json")
            return
        opener: Any = gzip.open if output.suffix.lower() == ".gz" else open
        with opener(scratch, "wt", encoding="utf-8", newline="") as file:
            write_text(cells, added, file, "\t" if ending == ".tsv" else None)


def write_text(
    cells: Cells, added: dict[str, Floats], file: IO[str], delimiter: str | None = None
) -> None:
    """A delimited file keeps its cells, separator and decimal mark exactly as they were."""
    source = cells.source
    _refuse_clash(cells, added)
    kept = str if source.delimiter and not source.is_workbook else spreadsheet_text
    writer = csv.writer(file, delimiter=delimiter or source.delimiter or ",", lineterminator="\n")
    writer.writerow([*map(kept, source.header), *added])
    texts = ", ".join(f"coalesce(c{at}::VARCHAR, '')" for at in range(len(source.header)))
    result = source.database.execute(f"SELECT {texts} FROM {source.sql}", source.parameters)
    new_cells = _new_cells(cells, added, "," if cells.decimal_comma else ".")
    while rows := result.fetchmany(10_000):
        writer.writerows([*map(kept, row), *next(new_cells)] for row in rows)


def _new_cells(cells: Cells, added: dict[str, Floats], mark: str) -> Iterator[list[str]]:
    """The new cells of each record, and then empty ones without end."""
    values = np.full((cells.records.max(initial=-1) + 1, len(added)), np.nan)
    values[cells.records] = np.column_stack(list(added.values()))
    for row in values:
        yield ["" if math.isnan(x) else repr(x).replace(".", mark) for x in row.tolist()]
    while True:
        yield [""] * len(added)


def _write_typed(cells: Cells, added: dict[str, Floats], path: Path, kind: str) -> None:
    source = cells.source
    _refuse_clash(cells, added)

    def quoted(name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    old = (f"c{at} AS {quoted(name or f'column{at}')}" for at, name in enumerate(source.header))
    with tempfile.TemporaryDirectory() as folder:
        rows = zip(
            range(cells.records.max(initial=-1) + 1), _new_cells(cells, added, "."), strict=False
        )
        (Path(folder) / "new.csv").write_text(
            "".join(f"{at},{','.join(new)}\n" for at, new in rows)
        )
        columns = {"record": "BIGINT"} | dict.fromkeys(added, "DOUBLE")
        source.database.execute(
            f"COPY (SELECT {', '.join([*old, *added])} FROM {source.sql} POSITIONAL JOIN "
            "read_csv($new, auto_detect = false, header = false, columns = $added)) "
            f"TO $output (FORMAT {kind})",
            source.parameters
            | {"new": glob.escape(f"{folder}/new.csv"), "added": columns, "output": str(path)},
        )


def _refuse_clash(cells: Cells, added: dict[str, Floats]) -> None:
    if taken := [name for name in cells.source.header if plain(name) in added]:
        raise InputError(f"{cells.source.name} already has the column {listed(taken)}. Rename it.")
