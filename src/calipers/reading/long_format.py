"""Quantiles or members that come one to a line, gathered into one row for each id."""

from dataclasses import replace

import numpy as np

from calipers.data import limits
from calipers.data.labels import MISSING, numbered
from calipers.errors import InputError, counted, listed
from calipers.reading.matching import describe, row_keys
from calipers.reading.request import Request
from calipers.reading.spelling import as_number
from calipers.reading.table import Records
from calipers.typing import Ints


def roles(request: Request) -> tuple[str, ...]:
    """The roles that place a line in long format. Empty for a file with one line for each row."""
    is_long = request.named.keys() & {"quantile_level", "member_id"}
    return ("id", "run", "time", "quantile_level", "member_id") if is_long else ()


def rows_of_lines(table: Records) -> Ints:
    if not table.keys("quantile_level", "member_id"):
        return np.arange(len(table))
    return _rows(table)[0]


def _rows(table: Records) -> tuple[Ints, Ints]:
    return numbered(*(table.labels[key].codes + 1 for key in row_keys(table, "key")))


def widened(table: Records, drop_missing: bool) -> Records:
    """Gather each id's lines into one row.

    With `drop_missing`, an id that lacks a level or member gets a gap.
    """
    if not (keys := table.keys("quantile_level", "member_id")) or not len(table):
        return table
    key = keys[0]
    table.refuse_gaps([key])
    rows, firsts = _rows(table)
    entries = table.labels[key].codes
    levels = None
    if key[0] == "quantile_level":
        levels, entries = _levels(table)
    _refuse_repeats(table, rows, entries)
    counts = np.bincount(rows)
    if levels is None:  # Members' names may differ from id to id, so only their number counts.
        order = np.lexsort([entries, rows])  # A member has the same place in every component.
        entries = np.empty_like(rows)
        entries[order] = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    width = int(entries.max()) + 1
    limits.check(width, limits.MEMBERS, "levels or members for one id", "Is --id complete?")
    if (short := np.flatnonzero(counts < width)).size and not drop_missing:
        lacks = f"has {counts[short[0]]:,} members, where others have {width:,}"
        if levels:
            absent = np.delete(levels, entries[rows == short[0]])
            lacks = f"lacks the level {', '.join(f'{level:g}' for level in absent[:5])}"
        raise InputError(
            f'{table.place(firsts[short[0]])}: the id "{describe(table, firsts[short[0]])}" '
            f"{lacks} ({counted(len(short), 'such id')}).\nKeep the levels or members that all "
            "ids have with --where, or leave out those ids with --drop-missing."
        )
    wide = replace(table.take(firsts), levels=levels)
    del wide.labels[key]
    for column_key, column in table.numbers.items():
        if column_key[0] in ("quantiles", "members", "member_std"):
            if column.shape[1] > 1:
                raise InputError("in long format, the quantiles or members are one column.")
            wide.numbers[column_key] = np.full((len(firsts), width), np.nan)
            wide.numbers[column_key][rows, entries] = column[:, 0]
    _refuse_disagreement(table, wide, rows, firsts)
    return wide


def _levels(table: Records) -> tuple[list[float], Ints]:
    (key,) = table.keys("quantile_level")
    labels = table.labels[key]
    values = np.array([as_number(name) or np.nan for name in labels.names])
    if (bad := ~((values > 0) & (values < 1))).any():
        row = int(bad[labels.codes].argmax())
        raise InputError(
            f'{table.cell(row, key)}: "{labels.names[labels.codes[row]]}" is no level between 0 '
            "and 1.\nIf the file holds other kinds of output too, keep the quantiles with --where."
        )
    levels, codes = np.unique(values.round(12), return_inverse=True)
    return levels.tolist(), codes[labels.codes]


def _refuse_repeats(table: Records, rows: Ints, entries: Ints) -> None:
    cells, firsts = numbered(rows, entries)
    if len(firsts) < len(table):
        again = int((firsts[cells] != np.arange(len(table))).argmax())
        raise InputError(
            f"{table.places(firsts[cells[again]], again)} give the same level or "
            f"member of the id {listed([describe(table, again)])}.\nGive --id for each column "
            "that tells forecasts apart, or keep one kind of them with --where."
        )


def _refuse_disagreement(table: Records, wide: Records, rows: Ints, firsts: Ints) -> None:
    """The lines of one id agree on all else."""
    columns = {k: x for k, x in table.numbers.items() if x.shape[1:] == wide.numbers[k].shape[1:]}
    codes = {key: table.labels[key].codes for key in wide.labels}
    for key, column in (columns | codes).items():
        values = np.nan_to_num(column, nan=MISSING).reshape(len(table), -1)
        if (differs := (values != values[firsts[rows]]).any(axis=1)).any():
            row = int(differs.argmax())
            raise InputError(
                f"{table.cell(row, key)} differs from {table.place(firsts[rows[row]])}, which has "
                "the same id. Give --id for each column that tells forecasts apart."
            )
