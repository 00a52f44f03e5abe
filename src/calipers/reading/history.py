"""`--history`: each row's scale, from the past of its series (Hyndman and Koehler, 2006)."""

from dataclasses import replace

import numpy as np

from calipers.data.labels import Labels, joined, numbered, stacked
from calipers.data.notes import Note
from calipers.data.times import moments
from calipers.errors import InputError, listed
from calipers.reading.cells import Cells, tidied
from calipers.reading.clocks import share_clocks
from calipers.reading.columns import Chooser, Key
from calipers.reading.conditions import Filter
from calipers.reading.paths import files_of
from calipers.reading.reader import Reader
from calipers.reading.table import Records, concatenated
from calipers.typing import Floats, Ints

_OF_SERIES = ("id", "cluster", "task")


def with_scales(reader: Reader, tables: list[Records]) -> tuple[list[Records], list[Note]]:
    request, past = reader.request, _read(reader, tables[0])
    share_clocks([past, *tables])
    clock, season = next(iter(tables[0].keys("time")), None), request.season or 1
    keys = _of_series(past, tables[0], clock)

    def column(key: Key) -> Labels:
        return stacked([table.labels[key] for table in (past, *tables)])

    sizes = np.cumsum([len(table) for table in (past, *tables)])
    series = (
        joined(list(map(column, keys)))
        if keys
        else Labels(np.zeros(sizes[-1], np.intp), ["all rows"])
    )
    codes = series.codes[: len(past)]
    if clock is not None and clock in past.labels:
        labels = column(clock)
        times = moments(labels.names, past.column_name(clock))[labels.codes]
        rows = _before_forecasts(past, series, times)
        earlier, later = _seasons(rows, codes, season)
        uneven = _uneven(times[later] - times[earlier], codes[later], season)
        notes = [Note("later_history", count=len(past) - len(rows))] * (len(rows) < len(past))
        if season > 1 and (names := [series.names[at] for at in uneven]):
            notes.append(Note("history_gaps", names=names, season=season))
    else:
        earlier, later = _seasons(np.arange(len(past)), codes, season)
        why = (
            f'it has no column "{tables[0].column_name(clock)}"' if clock else "there is no --time"
        )
        notes = [Note("history_as_listed", why=why, series="" if keys else "as one series, ")]
    values = past.numbers["target", 0]
    scales = _means(np.abs(values[later] - values[earlier]), codes[later], len(series.names))
    wanted = np.bincount(series.codes[len(past) :], minlength=len(scales))
    for why, is_such in (("too short", np.isnan(scales)), ("constant", scales == 0)):
        if names := [series.names[at] for at in np.flatnonzero(is_such & (wanted > 0))]:
            if not request.drop_missing:
                raise InputError(
                    f"the past of {len(names):,} series is {why}, which gives no scale: "
                    f"{listed(names, 30)}.\nA scale needs two different values, "
                    f"{season:,} apart and before the first forecast. To leave out "
                    f"such series, give --drop-missing."
                )
            notes.append(Note("no_past", count=int(wanted[is_such].sum()), why=why, names=names))
    each = np.split(scales[series.codes], sizes[:-1])[1:]
    scaled = (
        replace(t, numbers=t.numbers | {("scale", 0): x}) for t, x in zip(tables, each, strict=True)
    )
    return [table.take(table.numbers["scale", 0] > 0) for table in scaled], notes


def _of_series(past: Records, like: Records, clock: Key | None) -> list[Key]:
    """The columns that say whose past each row is."""
    named = [key for key in like.keys(*_OF_SERIES) if not clock or key[1] != clock[1]]
    if keys := [key for key in named if key in past.labels]:
        return keys
    file = past.sheets[0].source.name
    for key in named:
        if 1 < len(like.labels[key].names) < len(like):
            raise InputError(
                f'{file} has no column "{like.column_name(key)}", which says whose past each row '
                "is."
            )
    # With times, several series would show by having the same ones.
    for key in () if clock in past.labels else past.keys("by"):
        if key not in like.chosen.ranges and len(past.labels[key].names) > 1:
            raise InputError(
                f'{file} may hold a series for each "{like.column_name(key)}".\nName the series '
                "with --id, and the times, in both files, with --time."
            )
    return []


def _read(reader: Reader, like: Records) -> Records:
    request, parts = reader.request, list[Records]()
    if None not in like.chosen.tasks:
        raise InputError("--history takes one --target. For several, give each row's --scale.")
    for file in files_of(request.history):
        source = reader.opener.open(file.source)
        chooser = Chooser(
            source.name,
            source.header,
            request.without("target_std", "replicates"),
            source.kinds(),
            file.keys,
        )
        for key in like.keys(*_OF_SERIES, "time", "by"):
            if chooser.has(name := like.column_name(key)):
                (chooser.chosen.labels[key],) = chooser.find(key[0], name)
        chooser.take_targets([])
        for message in chooser.chosen.absent.values():
            raise InputError(message)
        parts += Cells(
            source, chooser.chosen, file.keys, replace(request, censored=None), [], Filter()
        ).tables()
    past = tidied(concatenated(parts))
    past.check_measurements()
    past.refuse_gaps(past.keys(*_OF_SERIES, "time"))
    return past


def _before_forecasts(past: Records, series: Labels, times: Floats) -> Ints:
    """Those rows of the past, in order of time. `series` and `times` have the forecasts last."""
    steps, ahead = np.split(np.unique(times, return_inverse=True)[1], [len(past)])
    codes, of_forecasts = np.split(series.codes, [len(past)])
    _refuse_repeats(past, codes, steps)
    starts = np.full(len(series.names), np.inf)
    np.minimum.at(starts, of_forecasts, ahead)
    rows = np.flatnonzero(steps < starts[codes])
    return rows[steps[rows].argsort(kind="stable")]


def _refuse_repeats(past: Records, series: Ints, steps: Ints) -> None:
    cells, firsts = numbered(series, steps)
    if len(firsts) < len(past):
        again = int((firsts[cells] != np.arange(len(past))).argmax())
        raise InputError(
            f"{past.places(firsts[cells[again]], again)} are of the same series and time. Name the "
            "column that tells the series apart, with --id or --cluster."
        )


def _seasons(rows: Ints, series: Ints, season: int) -> tuple[Ints, Ints]:
    """Of rows that are in order of time: each two of one series that are a season apart."""
    rows = rows[series[rows].argsort(kind="stable")]
    earlier, later = rows[:-season], rows[season:]
    is_one_series = series[earlier] == series[later]
    return earlier[is_one_series], later[is_one_series]


def _uneven(spans: Floats, series: Ints, season: int) -> Ints:
    """The series in which one season is over half a step longer than another."""
    shortest = np.full(series.max(initial=0) + 1, np.inf)
    np.minimum.at(shortest, series, spans)
    return np.unique(series[spans > shortest[series] * (1 + 0.5 / season)])


@np.errstate(invalid="ignore")
def _means(errors: Floats, series: Ints, count: int) -> Floats:
    """Each series' mean, of those that are not missing."""
    is_known = ~np.isnan(errors)
    sums, sizes = (np.bincount(series[is_known], x, count) for x in (errors[is_known], None))
    return sums / sizes
