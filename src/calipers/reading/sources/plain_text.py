"""Large delimited files that hold nothing unusual, through DuckDB.

A file is plain if each line below its header is one row, no cell holds a quote, and each number is
spelled in the simplest way. Every CSV reader gives the same rows for such a file. All of it is
checked before any row is handed on, so one engine reads the whole of any file.
"""

import glob
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calipers.reading.sources.base import Chunk, Wanted
from calipers.reading.sources.database import Database
from calipers.reading.sources.header import Header
from calipers.reading.spelling import MISSING

_BYTES_AT_ONCE = 1 << 20


class Lines(NamedTuple):
    """How many lines a file has, less the empty ones at its end; their number; its last bytes."""

    filled: int
    empty: int
    end: bytes


def count_lines(path: str) -> Lines | None:
    """Count a file's lines. None unless they all end in LF, or all in CRLF."""
    feeds = returns = both = 0
    end = b""
    with open(path, "rb") as file:
        while block := file.read(_BYTES_AT_ONCE) + file.readline():
            codes = np.frombuffer(block, np.uint8)
            is_feed = codes == ord("\n")
            feeds += int(np.count_nonzero(is_feed))
            if b"\r" in block:
                is_return = codes == ord("\r")
                returns += int(is_return.sum())
                both += int((is_return[:-1] & is_feed[1:]).sum())
            end = end[-(1 << 16) :] + block[-(1 << 16) :]
    if returns and not returns == both == feeds:
        return None
    filled = end.rstrip(b"\r\n")
    closing = end[len(filled) :].count(b"\n")
    return Lines(feeds - closing + 1, max(closing - 1, 0), filled)


def plain_chunks(
    database: Database, path: str, header: Header, rows: int, wanted: Wanted, size: int | None
) -> Iterator[Chunk] | None:
    """All rows, if there are just so many and all are plain. Otherwise None."""
    query = _query(header, wanted)
    path = glob.escape(path)
    try:
        if size is None:
            batches = iter(whole := list(database.fetched(query, path)))
            found = len(whole[0]["odd"]), whole[0]["odd"].any()
        else:
            batches = database.fetched(query, path, size)
            (found,) = database.rows(f"SELECT count(*), bool_or(odd) FROM ({query})", path)
    except database.errors:
        return None
    if found != (rows, False):
        return None
    return (database.chunk(batch, wanted, len(batch["odd"])) for batch in batches)


def _query(header: Header, wanted: Wanted) -> str:
    every = [f"c{at}" for at in range(len(header.cells))]
    is_empty = " AND ".join(
        f"coalesce(regexp_full_match({c}, '[\\s\\pZ\\pC]*'), true)" for c in every
    )
    odd = ["starts_with(c0, '#')"]
    odd += [f"contains({c}, '\"')" for at, c in enumerate(every) if at not in wanted.numbers]
    selected = [f"c{at} AS t{at}" for at in wanted.labels]
    for at in wanted.numbers:
        selected.append(f"try_cast(c{at} AS DOUBLE) AS v{at}")
        is_other = (
            f"v{at} IS NULL OR contains(c{at}, '+-') OR regexp_matches(c{at}, '[^-+.0-9eE ]')"
        )
        odd.append(f"CASE WHEN {is_other} THEN lower(c{at}) NOT IN {(*MISSING, 'nan')} END")
    has_no_number = f"v{wanted.numbers[0]} IS NULL" if wanted.numbers else "true"
    odd.append(f"CASE WHEN {has_no_number} THEN {is_empty} END")
    table = (
        "read_csv(getvariable('path'), auto_detect = false, header = false, "
        f"columns = {dict.fromkeys(every, 'VARCHAR')}, delim = '{header.dialect.delimiter}', "
        f"skip = {header.lines}, quote = '\"', escape = '\"', comment = '', "
        "compression = 'uncompressed', hive_partitioning = false)"
    )
    return f"SELECT {', '.join(selected)}, ({' OR '.join(odd)}) IS TRUE AS odd FROM {table}"
