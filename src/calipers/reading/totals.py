"""A spreadsheet may start or end with the total or the average of its rows."""

from typing import Any

import numpy as np

from calipers.errors import InputError, warn
from calipers.kernels.ranks import run_bounds
from calipers.kernels.slices import Slices
from calipers.reading.table import Table


@np.errstate(all="ignore")
def check_for_totals(table: Table) -> None:
    """Refuse such a row if it says what it is. If only its numbers show it, warn."""
    columns = [table.numbers[key] for key in table.numbers if key[0] in ("target", "mean")][:4]
    if not columns or not len(table) or len(table) > 1_000_000:
        return
    files = Slices(run_bounds(table.sheet))  # type: ignore[arg-type]
    for at in files.each():
        _refuse_labelled(table, columns[0], at)
    first, last = files.bounds[:-1], files.bounds[1:] - 1
    # A total may be followed by an average, and so be the last row but one.
    for rows, ignored in ((first, None), (last, None), (np.maximum(last - 1, first), last)):
        is_total, is_mean = np.all([_sums_up(x, files, rows, ignored) for x in columns], axis=0)
        for row in rows[(is_total | is_mean) & (files.sizes > 3 + (ignored is not None))].tolist():
            if len(columns) > 1 or is_total.any():
                warn(
                    f"{table.place(row)}: these numbers are the total or the average of the other "
                    "rows. If that is what they are, delete this row: it is scored as one of them."
                )
                return


def _sums_up(column: Any, files: Slices, rows: Any, ignored: Any) -> tuple[Any, Any]:
    """For each file, whether one row is the total of the others; and whether it is their mean."""
    others = column.copy()
    others[rows] = np.nan
    if ignored is not None:
        others[ignored] = np.nan
    count, total = files.sum(~np.isnan(others)), files.sum(np.nan_to_num(others))
    spread = files.reduce(np.fmax, others) - files.reduce(np.fmin, others)
    value, mean = column[rows], total / count
    is_total = np.abs(value - total) < 2e-4 * (spread + np.abs(total))
    # In evenly spaced or centred data, a row may be the mean by design.
    is_mean = (np.abs(value - mean) < 2e-4 * spread) & (value != np.round(value))
    return is_total & (value != 0), is_mean


def _refuse_labelled(table: Table, column: Any, at: slice) -> None:
    for record, text in table.sheets[table.sheet[at.start]].source.summary_labels().items():
        row = at.start + int(table.record[at].searchsorted(record))
        above = column[at.start : row]
        if len(above) < 2 or row >= at.stop or table.record[row] != record:
            continue
        if np.isclose(column[row], [np.nansum(above), np.nanmean(above)], rtol=0.01, atol=0).any():
            raise InputError(
                f'{table.place(row)}: this "{text}" row sums up the rows above it, and would be '
                "scored as one of them. Delete it."
            )
