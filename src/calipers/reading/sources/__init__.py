"""Files and frames as sources of rows. A file's format is told from its content."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from typing import Any

from calipers.data.usage import warn_unused
from calipers.errors import InputError
from calipers.reading.request import Request
from calipers.reading.sources.base import STDIN, Source
from calipers.reading.sources.database import Database
from calipers.reading.sources.delimited import Delimited
from calipers.reading.sources.frames import Frame
from calipers.reading.sources.header import Header, find_header, given_header
from calipers.reading.sources.json_rows import JsonRows
from calipers.reading.sources.parquet import Parquet
from calipers.reading.sources.text import Text

_COMPRESSED = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMATS = "calipers reads CSV, TSV, JSON Lines, Parquet and workbooks, so save its table as one"
_OTHER_FORMATS = {
    rb"BZh\d1AY": "compressed with bzip2. Unpack it, or use gzip or zstd",
    rb"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip or zstd",
    rb"ARROW1|FEA1": "a Feather file. Save it as Parquet, or pass the frame to calipers.read",
    rb"\x93NUMPY": "a NumPy .npy array. Save it as CSV, or pass the array to calipers.score",
    rb"\x89HDF": f"an HDF5 or netCDF file. {_FORMATS}",
    rb"\x80[\x02-\x05]": "a pickle. Save its table as CSV or Parquet",
    rb"CDF[\x01\x02\x05]": f"a netCDF file. {_FORMATS}",
    rb"SQLite f": "an SQLite database. Export its table as CSV",
}


class Opener:
    """Opens the files of one call. They share a database, and what was learnt of their headers."""

    def __init__(self, request: Request, frame_name: str = "the frame") -> None:
        self.frame_name = frame_name
        self.request = request
        self.recognises = request.recogniser()
        self.database = Database()
        self._headers: dict[str, Header] = {}
        self._pipes: dict[str, _Scratch] = {}

    def open(self, source: Any) -> Source:
        if not isinstance(source, str):
            self._warn_of_unused("a frame")
            return Frame(source, self.frame_name)
        if os.path.isfile(source) and source != STDIN:
            return self._file(source, os.path.abspath(source))
        if source != STDIN and os.path.isdir(source):
            raise InputError(
                f"{source} is a folder. Name its files, give a pattern such as "
                f"'{os.path.join(source, '{model}.csv')}', or score it whole with --stream."
            )
        if source != STDIN and not os.path.exists(source):
            raise InputError(f"{source} does not exist.")
        if (scratch := self._pipes.get(source)) is None:
            scratch = self._pipes[source] = _Scratch.of_pipe(source)
        return scratch.kept_by(
            self._file("standard input" if source == STDIN else source, scratch.path)
        )

    def _warn_of_unused(self, kind: str, *used: str) -> None:
        for name in ("columns", "text_encoding", "sheet"):
            if getattr(self.request, name) and name not in used:
                warn_unused(name, f"{kind} has no use for it")

    def _file(self, name: str, path: str) -> Source:
        with open(path, "rb") as file:
            start = file.read(16)
            size = os.fstat(file.fileno()).st_size
        ending = os.path.splitext(path)[1].lower()
        if start.startswith(b"PAR1") or ending == ".parquet":
            self._warn_of_unused("a Parquet file")
            return Parquet(name, path, self.database)
        if start.startswith(_WORKBOOKS) or ending in (".xlsx", ".xls", ".ods"):
            self._warn_of_unused("a workbook", "columns", "sheet")
            return self._workbook(name, path)
        for magic, what in _OTHER_FORMATS.items():
            if re.match(magic, start):
                raise InputError(f"{name} is {what}.")
        compression = next((x for magic, x in _COMPRESSED.items() if start.startswith(magic)), None)
        self._warn_of_unused("a text file", "columns", "text_encoding")
        text = Text(name, path, compression, self.request.text_encoding)
        return self._text(text, size * (3 if compression else 1))

    def _workbook(self, name: str, path: str) -> Source:
        from calipers.reading.sources.workbook import write_sheet

        scratch = _Scratch()
        title = write_sheet(name, path, self.request.sheet, self.recognises, scratch.path)
        sheet = self._text(Text(title, scratch.path), os.path.getsize(scratch.path))
        sheet.is_workbook = True
        return scratch.kept_by(sheet)

    def _text(self, text: Text, size: int) -> Source:
        with text.open() as file:
            head = file.readlines(2000)
            if not head or head[0] not in self._headers:
                head += file.readlines(1 << 16) + file.readlines(1)
        start = "".join(head).lstrip()
        if not start:
            raise InputError(f"{text.name} is empty.")
        if "\0" in start[:200]:
            raise text.undecodable()
        rows = size * len(head) // len(start)
        if not (header := self._headers.get(head[0])):
            if re.match(r'\{\s*"schema":\s*"calipers\.', start):
                raise InputError(f"{text.name} is a result that calipers saved, not predictions.")
            if re.match(r'(.*\n)??\[?\s*\{\s*"', start):
                self._warn_of_unused("JSON", "text_encoding", "sheet")
                return JsonRows(text, rows, start[0] == "[", self.recognises)
            if re.search(r"(?m)^M  END\s*$| V[23]000\s*$", start[:10_000]):
                raise InputError(f"{text.name} is an SDF file. {_FORMATS}.")
            if self.request.columns:
                header = given_header(text.name, head, self.request.columns)
            else:
                header = find_header(text.name, head, self.recognises)
            if header[2:] == (1, 0, False, 0) and header.cells == header.dialect.cells(head[0]):
                self._headers[head[0]] = header
        return Delimited(text, header, rows, self.recognises, self.database)


class _Scratch:
    """A file that is removed once nothing refers to it."""

    def __init__(self) -> None:
        handle, self.path = tempfile.mkstemp()
        os.close(handle)
        weakref.finalize(self, os.unlink, self.path)

    @classmethod
    def of_pipe(cls, source: str) -> "_Scratch":
        """A file is read more than once, so a pipe is copied first."""
        scratch = cls()
        given: Any = sys.stdin.fileno() if source == STDIN else source
        with open(given, "rb", closefd=source != STDIN) as pipe, open(scratch.path, "wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return scratch

    def kept_by(self, source: Source) -> Source:
        vars(source).setdefault("scratch", []).append(self)
        return source
