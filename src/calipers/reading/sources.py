"""A file as a DuckDB relation with the columns c0, c1, ..., whatever its format."""

import csv
import glob
import gzip
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb

from calipers.errors import InputError, counted, listed, require
from calipers.reading.header import Header, find_header, records

STDIN = "-"
_NUMBER_TYPES = re.compile(r"DOUBLE|FLOAT|DECIMAL.*|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass
class Source:
    name: str
    header: list[str]
    # The relation's SQL. It holds nothing of the user's: paths and names are parameters.
    sql: str
    parameters: dict[str, Any]
    estimated_rows: int
    database: duckdb.DuckDBPyConnection
    # The columns that are stored as numbers. All others are read as text.
    numeric: frozenset[int] = frozenset()
    # Where the record at a position is, in words.
    locate: Callable[[int], str] = lambda record: f"row {record + 1}"
    # Only a delimited text file has one.
    delimiter: str | None = None
    is_workbook: bool = False
    # To write it again in its own format: a Parquet file's path, or the SQL of JSON's objects.
    parquet: Path | None = None
    objects: str | None = None
    # How many of the last columns are constants, and not in the file.
    constants: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.header) - self.constants

    def with_constants(self, values: Mapping[str, str]) -> "Source":
        """With a further column for each of these names that the file does not have."""
        new = [name for name in values if name not in self.header]
        columns = "".join(f", $key{at}::VARCHAR AS c{self.width + at}" for at in range(len(new)))
        return replace(
            self,
            header=self.header + new,
            sql=f"(SELECT *{columns} FROM {self.sql})",
            parameters=self.parameters | {f"key{at}": values[name] for at, name in enumerate(new)},
            constants=len(new),
        )

    def query(self, select: str) -> duckdb.DuckDBPyRelation:
        """A lazy relation. Parameters would make DuckDB run it at once; variables do not."""
        for name, value in self.parameters.items():
            self.database.execute(f"SET VARIABLE {name} = ?", [value])
        return self.database.sql(
            f"SELECT {select} FROM " + re.sub(r"\$(\w+)", r"getvariable('\1')", self.sql)
        )

    def texts(self, record: int) -> list[str]:
        """One record's cells as they are written. A scan that is under way is not disturbed."""
        query = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {self.sql} LIMIT 1 OFFSET {record}"
        return list(self.database.cursor().execute(query, self.parameters).fetchall()[0])

    def refuse_rejects(self) -> None:
        """After a scan of a text file, refuse any line that DuckDB set aside, if not empty."""
        if self.delimiter is None:
            return
        lines = self.database.execute(
            "SELECT line, min(error_type), min(csv_line) FROM reject_errors "
            "WHERE trim(csv_line, $empty) <> '' GROUP BY line ORDER BY line",
            {"empty": f' \t\r\n"{self.delimiter}'},
        ).fetchall()
        if lines:
            line, kind, text = lines[0]
            cause = {
                "MISSING COLUMNS": f"it has fewer cells than the header's {self.width}",
                "TOO MANY COLUMNS": f"it has more cells than the header's {self.width}; is "
                "there a separator, such as a decimal comma, inside an unquoted cell?",
                "INVALID ENCODING": "it is not UTF-8 text; save the file as CSV UTF-8",
                "UNQUOTED VALUE": "a quote is opened and not closed",
            }.get(kind, kind.lower())
            raise InputError(
                f"{self.name}, line {line}: {cause} ({counted(len(lines), 'such line')}).\n"
                f"The line is: {text.strip().splitlines()[0][:100]}"
            )


@contextmanager
def opened(path: str, recognises: Callable[[str], bool]) -> Iterator[Source]:
    """Open a file, or standard input. `recognises` tells a header's cells from a title's."""
    name = "standard input" if path == STDIN else path
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(
            duckdb.connect(config=config | {"temp_directory": str(scratch)})
        )
        database.execute("SET enable_progress_bar = false")
        try:
            yield _open(name, _on_disk(path, scratch), recognises, database, scratch)
        except UnicodeDecodeError:
            raise InputError(
                f"{name} is not UTF-8 text, Parquet or a workbook. Save it as CSV UTF-8."
            ) from None
        except (duckdb.Error, gzip.BadGzipFile, EOFError) as error:
            if isinstance(error, duckdb.InterruptException):
                raise KeyboardInterrupt from None
            cause = re.sub(r'^[\w ]+ Error: | in file ".*?"', "", str(error).splitlines()[0])
            if "state machine" in cause:
                cause = "its lines end in more than one way, or a quote is misplaced. Save it again"
            raise InputError(f"{name} cannot be read: {cause.rstrip('. ')}.") from None


def _on_disk(path: str, scratch: Path) -> Path:
    """A file is read more than once, so a pipe is copied first."""
    if os.path.isfile(path) and path != STDIN:
        return Path(path).absolute()
    if os.path.isdir(path) and path != STDIN:
        raise InputError(f"{path} is a folder. Name its files, or score it whole with --stream.")
    if path != STDIN and not os.path.exists(path):
        raise InputError(f"{path} does not exist.")
    given = sys.stdin.fileno() if path == STDIN else path
    with open(given, "rb", closefd=path != STDIN) as pipe, (scratch / "input").open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return scratch / "input"


def _open(
    name: str, path: Path, recognises: Callable[[str], bool], database: Any, scratch: Path
) -> Source:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return _parquet(name, path, database)
    if magic == b"PK\x03\x04" or path.suffix.lower() in _WORKBOOKS:
        return _workbook(name, path, recognises, database, scratch)
    text = _Text(path, "gzip" if magic.startswith(b"\x1f\x8b") else "uncompressed")
    with text.open() as file:
        head = file.readlines(1 << 16)
    start = "".join(head).lstrip()
    if not start:
        raise InputError(f"{name} is empty.")
    rows = path.stat().st_size * (3 if text.compression == "gzip" else 1) * len(head) // len(start)
    if re.match(r'\{\s*"schema":\s*"calipers\.', start):
        raise InputError(f"{name} is a result that calipers saved, not a table of predictions.")
    if re.match(r'(.*\n)??\[?\s*\{\s*"', start):
        return _json(name, text, rows, database, is_array=start[0] == "[")
    return _delimited(name, text, find_header(name, head, recognises), rows, database)


@dataclass
class _Text:
    path: Path
    compression: str

    def open(self) -> IO[str]:
        opener: Callable[..., IO[str]] = gzip.open if self.compression == "gzip" else open
        return opener(self.path, "rt", encoding="utf-8-sig", newline="")

    @property
    def parameters(self) -> dict[str, Any]:
        return {"path": glob.escape(str(self.path)), "compression": self.compression}


def _delimited(name: str, text: _Text, header: Header, rows: int, database: Any) -> Source:
    """DuckDB's sniffer may skip lines or guess a comment mark, so it is told everything."""
    width = len(header.cells)
    sql = (
        "read_csv($path, compression = $compression, delim = $delimiter, skip = $skip, "
        "columns = $columns, auto_detect = false, header = false, quote = '\"', escape = '\"', "
        "comment = '', store_rejects = true, hive_partitioning = false)"
    )
    columns = {f"c{at}": "VARCHAR" for at in range(width)}
    dialect = {"delimiter": header.delimiter, "skip": header.position + 1, "columns": columns}

    def locate(record: int) -> str:
        with text.open() as file:
            body = islice(records(file, header.delimiter), header.position + 1, None)
            lines = (line for line, cells in body if len(cells) >= width or width == 1)
            return f"line {next(islice(lines, record, None), '?')}"

    source = Source(name, header.cells, sql, text.parameters | dialect, rows, database)
    source.locate, source.delimiter = locate, header.delimiter
    if header.titles:
        source.notes.append(f"{name}: skipped {counted(header.titles, 'line')} above the header.")
    return source


def _json(name: str, text: _Text, rows: int, database: Any, is_array: bool) -> Source:
    objects = (
        "read_json_objects($path, compression = $compression, hive_partitioning = false, "
        f"format = '{'array' if is_array else 'newline_delimited'}')"
    )
    query = f"SELECT DISTINCT json_keys(json) AS keys FROM {objects} ORDER BY keys"
    try:
        shapes = database.execute(query, text.parameters).fetchall()
    except duckdb.InvalidInputException:
        _refuse_malformed_json(name, text, is_array)
        raise
    header = list(dict.fromkeys(key for (keys,) in shapes for key in keys or ()))
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in header]
    cells = ", ".join(f"cells[{at + 1}] AS c{at}" for at in range(len(header)))
    sql = f"(SELECT {cells} FROM (SELECT json_extract_string(json, $keys) AS cells FROM {objects}))"

    def locate(record: int) -> str:
        with text.open() as file:
            lines = (number for number, line in enumerate(file, 1) if line.strip())
            return f"line {next(islice(lines, record, None), '?')}"

    source = Source(name, header, sql, text.parameters | {"keys": pointers}, rows, database)
    source.locate, source.objects = source.locate if is_array else locate, objects
    return source


def _refuse_malformed_json(name: str, text: _Text, is_array: bool) -> None:
    """DuckDB's own message miscounts the lines."""
    with text.open() as file:
        for before, piece in enumerate([file.read()] if is_array else file):
            try:
                json.loads(piece.rstrip() or "{}")
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{name}, line {before + error.lineno}: this is not valid JSON ({error.msg}). "
                    "JSON Lines has one whole object on each line."
                ) from None


def _parquet(name: str, path: Path, database: Any) -> Source:
    # A file's statistics leave out NaN, so DuckDB would otherwise conclude that there is none.
    table = "read_parquet($path, hive_partitioning = false, can_have_nan = true)"
    parameters = {"path": glob.escape(str(path))}
    described = database.execute(f"DESCRIBE SELECT * FROM {table}", parameters).fetchall()
    (rows,) = database.execute(f"SELECT count(*) FROM {table}", parameters).fetchone()
    sql = f"{table} AS t({', '.join(f'c{at}' for at in range(len(described)))})"
    numeric = frozenset(
        at for at, column in enumerate(described) if _NUMBER_TYPES.fullmatch(column[1])
    )
    header = [column[0] for column in described]
    return Source(name, header, sql, parameters, rows, database, numeric, parquet=path)


def _workbook(
    name: str, path: Path, recognises: Callable[[str], bool], database: Any, scratch: Path
) -> Source:
    """The one sheet that has the columns, as a CSV file whose lines are the sheet's rows."""
    calamine = require("python_calamine", "excel")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = {
            s: book.get_sheet_by_name(s).to_python(skip_empty_area=False) for s in book.sheet_names
        }
    except calamine.CalamineError as error:
        remedy = "" if path.suffix.lower() in _WORKBOOKS else " If it is an archive, unpack it."
        raise InputError(f"{name} cannot be read as a workbook: {error}.{remedy}") from None

    def likeness(title: str) -> int:
        return max(
            (sum(recognises(str(cell)) for cell in row) for row in sheets[title][:100]), default=-1
        )

    most = max(map(likeness, sheets), default=-1)
    fitting = [title for title in sheets if likeness(title) == most]
    if most > 0 and len(fitting) > 1:
        raise InputError(
            f"{name}: the sheets {listed(fitting)} all fit. Save one as a file of its own."
        )
    with (scratch / "sheet.csv").open("w", encoding="utf-8", newline="") as copy:
        csv.writer(copy).writerows(
            map(_as_text, row) for row in (sheets[fitting[0]] if fitting else [])
        )
    title = name if len(sheets) < 2 else f'{name}, sheet "{fitting[0]}"'
    source = _open(title, scratch / "sheet.csv", recognises, database, scratch)
    source.is_workbook = True
    return source


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(str(cell).splitlines())
