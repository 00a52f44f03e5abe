"""`--history`: each row's scale, from the past of its series (Hyndman and Koehler, 2006)."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from calipers.data.column_names import names_cutoff
from calipers.data.labels import Labels, canonical_labels, joined, numbered, occurrences, stacked
from calipers.data.notes import Note
from calipers.data.times import are_dates, moments
from calipers.errors import InputError, counted, listed
from calipers.reading.cells import Cells, tidied
from calipers.reading.clocks import share_clocks
from calipers.reading.columns import Chooser, Key
from calipers.reading.conditions import Filter
from calipers.reading.paths import files_of
from calipers.reading.reader import Reader
from calipers.reading.request import LABELS
from calipers.reading.seasons import Past, scales_at
from calipers.reading.spelling import Blanks
from calipers.reading.table import Records, concatenated
from calipers.typing import Ints

_OF_SERIES = ("id", "cluster", "task")


def with_scales(reader: Reader, tables: list[Records]) -> tuple[list[Records], list[Note]]:
    request = reader.request
    past = _read(reader, tables[0])
    share_clocks([past, *tables])
    clock = next(iter(tables[0].keys("time")), None)
    season = request.season or 1
    keys = _of_series(past, tables[0], clock)
    sizes = np.cumsum([len(table) for table in (past, *tables)])

    def column(key: Key) -> Labels:
        return stacked([table.labels[key] for table in (past, *tables)])

    all_rows = Labels(np.zeros(sizes[-1], np.intp), ["all rows"])
    series = joined(list(map(column, keys))) if keys else all_rows
    of_past, of_forecasts = np.split(series.codes, [len(past)])
    values = past.numbers["target", 0]
    notes = []
    if clock is not None and clock in past.labels:
        times, ends, are_dates = _times(
            column(clock), past.column_name(clock), of_forecasts, tables
        )
        _refuse_repeats(past, of_past, np.unique(times, return_inverse=True)[1])
        scales, unused, irregular = scales_at(
            Past(of_past, times, values, are_dates), of_forecasts, ends, season
        )
        notes += [Note("later_history", count=unused)] if unused else []
        if irregular and season > 1:
            notes.append(
                Note("history_gaps", names=[series.names[x] for x in irregular], season=season)
            )
    else:
        listed_past = Past(of_past, occurrences(of_past), values, are_dates=False)
        scales = scales_at(
            listed_past, of_forecasts, np.full(len(of_forecasts), len(past)), season
        )[0]
        why = (
            f'it has no column "{tables[0].column_name(clock)}"' if clock else "there is no --time"
        )
        notes.append(Note("history_as_listed", why=why, series="" if keys else "as one series, "))
    unchanging = "constant" if season == 1 else "the same in every season"
    for why, is_such in (("too short", np.isnan(scales[0])), (unchanging, scales[0] == 0)):
        if names := [series.names[at] for at in np.unique(of_forecasts[is_such])]:
            if not request.drop_missing:
                raise InputError(
                    f"the past of {len(names):,} series is {why}, so MASE and MSIS have nothing "
                    f"to divide by: {listed(names, 30)}.\nThey need two different values that lie "
                    f"one season ({counted(season, 'step')}) apart, before the first forecast. To "
                    "leave out such series, give --drop-missing."
                )
            notes.append(Note("no_past", count=int(is_such.sum()), why=why, names=names))
    each = np.split(scales, sizes[1:-1] - len(past), axis=1)
    scaled = (
        replace(t, numbers=t.numbers | {("scale", 0): x[0], ("rms_scale", 0): x[1]})
        for t, x in zip(tables, each, strict=True)
    )
    return [table.take(table.numbers["scale", 0] > 0) for table in scaled], notes


def _times(clock: Labels, title: str, series: Ints, tables: list[Records]) -> tuple[Any, Any, bool]:
    """The times of the past; for each forecast, the time before which its past lies; and whether
    those are dates. `clock` has the forecasts last.
    """
    found = [_cutoffs(table) for table in tables]
    cutoffs = stacked(cast(list[Labels], found)) if all(found) else None
    names = clock.names
    known = moments(clock.names, title)
    until = None
    if cutoffs is not None and cutoffs.codes.min() >= 0:
        with suppress(InputError):  # A cutoff may be a mere name, such as "window 1".
            known, until = np.split(moments([*names, *cutoffs.names], title), [len(names)])
    times, ahead = np.split(known[clock.codes], [len(clock) - len(series)])
    window = series if cutoffs is None else numbered(series, cutoffs.codes + 1)[0]
    ends = np.full(window.max() + 1, ahead.max())
    np.minimum.at(ends, window, ahead)
    ends = ends[window]
    if until is not None and cutoffs is not None and until.min() >= times.min():
        # The first time of the past after the cutoff.
        steps = np.append(np.unique(times), ahead.max())
        after = steps[:-1].searchsorted(until[cutoffs.codes], "right")
        ends = np.minimum(ends, steps[after])
    return times, ends, are_dates(names)


def _cutoffs(table: Records) -> Labels | None:
    """When each forecast was made, if a column says so, with or without a role."""
    named = {
        table.column_name(key): table.labels[key] for key in table.keys(*LABELS) if key[0] != "time"
    }
    found = (labels for title, labels in (table.unused | named).items() if names_cutoff(title))
    return next(map(canonical_labels, found), None)


def _of_series(past: Records, like: Records, clock: Key | None) -> list[Key]:
    """The columns that say whose past each row is."""
    named = [key for key in like.keys(*_OF_SERIES) if not clock or key[1] != clock[1]]
    named = [key for key in named if not names_cutoff(like.column_name(key))]
    if keys := [key for key in named if key in past.labels]:
        return keys
    file = past.sheets[0].source.name
    for key in named:
        if 1 < len(like.labels[key].names) < len(like):
            raise InputError(
                f'{file} has no column "{like.column_name(key)}", which is needed to tell which '
                "series each row belongs to."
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
    request = reader.request
    parts = list[Records]()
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
                if suffix := like.holder(key).chosen.suffixes.get(key):
                    chooser.chosen.suffixes[key] = suffix
        chooser.take_targets([])
        for message in chooser.chosen.absent.values():
            raise InputError(message)
        parts += Cells(
            source,
            chooser.chosen,
            file.keys,
            replace(request, censored=None),
            [],
            Filter(Blanks(request.missing)),
        ).tables()
    past = tidied(concatenated(parts))
    past.check_measurements(request.seeks_codes)
    past.refuse_gaps(past.keys(*_OF_SERIES, "time"))
    return past


def _refuse_repeats(past: Records, series: Ints, steps: Ints) -> None:
    cells, firsts = numbered(series, steps)
    if len(firsts) < len(past):
        again = int((firsts[cells] != np.arange(len(past))).argmax())
        raise InputError(
            f"{past.places(firsts[cells[again]], again)} are of the same series and time. Name the "
            "column that tells the series apart, with --id or --cluster."
        )
