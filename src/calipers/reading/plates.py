"""What came back from the lab: a measurement for each id, some of which may have failed."""

import math
from contextlib import suppress

import numpy as np

from calipers.data.labels import Labels, as_labels
from calipers.errors import InputError, listed, warn
from calipers.reading.columns import Chooser
from calipers.reading.measurements import measured, replicate_means
from calipers.reading.paths import files_of
from calipers.reading.reader import Reader
from calipers.reading.request import Request
from calipers.reading.sources.base import Source, Wanted
from calipers.results.selection import Selection
from calipers.results.wording import worded


def measurements(path: str, request: Request, selection: Selection) -> dict[str, float]:
    """A returned plate's measurements, by id.

    The columns are by default those that the selection had.

    Replicates of one id are averaged.
    """
    if selection.rows[0].id is None:
        raise InputError(
            "these picks have no ids. In Python, give their values to `check` in order."
        )
    if request.censored == "bound":
        raise InputError("the picks' mean needs exact values. Give --censored value or drop.")
    files = files_of(path)
    opener = Reader(request, files).opener
    source = opener.open(files[0].source)
    request = _with_stored_columns(request, source, selection.settings["columns"])
    if "id" not in request.named:
        request = request.naming("id", _column_of_ids(source, selection))
    reader = Reader(request, files, opener=opener)
    reader.read_truth(files)
    reader.where_in_truth.check()
    assert reader.truth is not None
    reader.truth.check_measurements(request.seeks_codes)
    if ("replicates", 0) in reader.truth.numbers:
        ids = reader.truth.role("id")
        values = replicate_means(reader.truth)
    else:
        table, notes = measured(reader.truth, request)
        ids = table.role("id")
        values = table.numbers["target", 0]
        values = np.where(table.numbers.get(("censored", 0), 0) == 0, values, np.nan)
        for note in notes:
            warn(worded(note))
    assert isinstance(ids, Labels)
    is_known = ~np.isnan(values) & (ids.codes >= 0)
    sums, counts = (
        np.bincount(ids.codes[is_known], x, len(ids.names)) for x in (values[is_known], None)
    )
    if repeated := [name for name, count in zip(ids.names, counts, strict=True) if count > 1]:
        warn(f"{source.name} has several values for {listed(repeated)}, which are averaged.")
    return {
        x: total / count if count else math.nan
        for x, total, count in zip(ids.names, sums, counts, strict=True)
    }


def _with_stored_columns(request: Request, source: Source, names: dict[str, str]) -> Request:
    chooser = Chooser(source.name, source.header, request, source.kinds())
    for role, rivals in [("id", ()), ("target", ["replicates"]), ("replicates", ["target"])]:
        if role in names and not request.named.keys() & {role, *rivals}:
            with suppress(InputError):
                stored = names[role].split(" / ")
                request = request.naming(role, *(x for x in stored if chooser.find(role, x)))
    return request


def _column_of_ids(source: Source, selection: Selection) -> str:
    """The one that has the picks' ids. Numbers may also be those of wells."""
    chunk, *_ = source.chunks(Wanted([], [*range(len(source.header))], []))
    picks = {x.id for x in selection}
    fits = {
        at: len(picks & set(as_labels(cells, "id").names)) for at, cells in chunk.labels.items()
    }
    likely = [source.header[at] for at, fit in fits.items() if fit > max(fits.values()) / 2]
    if likely[1:]:
        raise InputError(
            f"{source.name}: the columns {listed(likely)} could each hold the picks' ids. Name one "
            "with --id."
        )
    return likely[0] if likely else source.header[0]
