"""What may follow the name of a column of labels: `mutant:site`, `date:month`, `weight:5`."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from calipers.data import limits, times
from calipers.data.labels import Labels
from calipers.data.ranges import Ranges
from calipers.data.variants import sites
from calipers.errors import InputError
from calipers.reading.columns import Key
from calipers.reading.spelling import Blanks, Spelling
from calipers.reading.table import Records
from calipers.typing import Floats

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
GROUPINGS = ("site", *_PERIODS)


def grouped_by(labels: Labels, suffix: str, title: str) -> Labels:
    """Each label as its site, or as its period by the local calendar. Weeks are ISO's."""
    if suffix == "site":
        return sites(labels)
    days = times.days_since_1970(labels.names, title) if labels.names else []
    start = date(1970, 1, 1)
    return labels.renamed(f"{start + timedelta(x // 1):{_PERIODS[suffix]}}" for x in days)


def cut_into_ranges(tables: Sequence[Records], blanks: Blanks) -> tuple[Ranges, ...]:
    """Replace labels such as `weight:5` by their ranges, with the same edges in all tables."""
    found = []
    first = tables[0]
    for key in first.labels:
        if (count := first.holder(key).chosen.ranges.get(key)) is None:
            continue
        limits.check(count, limits.GROUPS, "ranges", "Five or ten are usual.")
        values = [blanks.of_numbers(values_of(table, key)) for table in tables]
        if np.isnan(every := np.concatenate(values)).all():
            raise InputError(f"{first.cell(0, key)}: the column is empty, so it has no ranges.")
        are_dates = times.are_dates(first.labels[key].names)
        found.append(ranges := Ranges.of(first.column_name(key), every, count, are_dates))
        for table, numbers in zip(tables, values, strict=True):
            table.labels[key] = ranges.labels(numbers)
    return tuple(found)


def values_of(table: Records, key: Key) -> Floats:
    """A column that was read as labels, as numbers. Dates are days since 1970."""
    labels = table.labels[key]
    spelling = Spelling(table.holder(key).sheets[0].source.delimiter)
    if labels.names and times.are_dates(labels.names):
        return labels.per_row(times.days_since_1970(labels.names, table.column_name(key)), np.nan)
    numbers = spelling.numbers(
        labels.names, lambda at: table.cell(int((labels.codes == at).argmax()), key)
    )
    spelling.check()
    return labels.per_row(np.where(np.isinf(numbers), np.nan, numbers), np.nan)
