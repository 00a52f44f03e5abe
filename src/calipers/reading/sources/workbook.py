"""Excel's and LibreOffice's workbooks, as the text of the one sheet that has the columns."""

import csv
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from calipers.errors import InputError, listed, require, suggestion, warn
from calipers.reading.sources.base import text_of

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def write_sheet(
    name: str, path: str, wanted: str | None, recognises: Callable[[str], bool], csv_path: str
) -> str:
    """Write that sheet as a CSV file whose lines are its rows. Returns what to call it."""
    calamine = require("python_calamine", "excel")
    try:
        with open(path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        titles = [
            x.name for x in book.sheets_metadata if x.visible == calamine.SheetVisibleEnum.Visible
        ]
        if wanted is not None:
            titles = [_sheet_named(name, wanted, book.sheet_names)]
        sheets = {x: book.get_sheet_by_name(x).to_python(skip_empty_area=False) for x in titles}
    except calamine.CalamineError as error:
        remedy = "" if path.lower().endswith(ENDINGS) else " If it is an archive, unpack it."
        raise InputError(f"{name} cannot be read as a workbook: {error}.{remedy}") from None

    def likeness(title: str) -> int:
        rows = sheets[title][:100]
        return max((sum(recognises(str(cell)) for cell in row) for row in rows), default=-1)

    most = max(map(likeness, sheets), default=-1)
    fitting = [title for title in sheets if likeness(title) == most]
    if most > 0 and len(fitting) > 1:
        raise InputError(
            f"{name}: the sheets {listed(fitting)} could each be meant. Name one with --sheet."
        )
    if most < 0:
        raise InputError(f"{name} is empty.")
    rows = [[" ".join(text_of(cell).splitlines()) for cell in row] for row in sheets[fitting[0]]]
    if _is_xlsx(path):
        for row, column, error_text in _errors(path, fitting[0]):
            if row < len(rows) and column < len(rows[row]):
                rows[row][column] = error_text
    elif not all(map(any, rows[next((at for at, row in enumerate(rows) if all(row)), 0) :])):
        warn(f"{name} has rows that are empty, or all errors like #DIV/0!. They are skipped.")
    with open(csv_path, "w", encoding="utf-8", newline="") as copy:
        csv.writer(copy).writerows(rows)
    return name if len(book.sheet_names) < 2 else f'{name}, sheet "{fitting[0]}"'


def _sheet_named(name: str, wanted: str, titles: list[str]) -> str:
    for title in titles:
        if title.strip().casefold() == wanted.strip().casefold():
            return title
    if len(titles) == 1:  # The flag may be meant for another file.
        warn(f'{name} has no sheet "{wanted}" for --sheet, so its only one is read.')
        return titles[0]
    raise InputError(f'{name} has no sheet "{wanted}" for --sheet. {suggestion(wanted, titles)}')


def _is_xlsx(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _errors(path: str, title: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each cell like #DIV/0!, which calamine reads as empty."""
    with zipfile.ZipFile(path) as archive:

        def elements(name: str, tag: str) -> Any:
            return ElementTree.fromstring(archive.read(name)).iterfind(f".//{{*}}{tag}")

        sheet = next(x for x in elements("xl/workbook.xml", "sheet") if x.get("name") == title)
        key = next(value for name, value in sheet.items() if name.endswith("}id"))
        links = elements("xl/_rels/workbook.xml.rels", "Relationship")
        target = next(link.get("Target") for link in links if link.get("Id") == key)
        part = posixpath.join("xl", target).lstrip("/")
        if b't="e"' not in archive.read(part):
            return
        for cell in elements(part, "c[@t='e']"):
            if place := re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", "")):
                letters = enumerate(reversed(place[1]))
                column = sum((ord(letter) - 64) * 26**power for power, letter in letters)
                yield int(place[2]) - 1, column - 1, cell.findtext("{*}v") or "#VALUE!"
