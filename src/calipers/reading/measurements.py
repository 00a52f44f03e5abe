"""What is done to the numbers of a table once they are read."""

import numpy as np

from calipers.data.notes import Note
from calipers.data.predictions.bounds import crossings
from calipers.reading.request import Request
from calipers.reading.table import Table


def measured(table: Table, request: Request) -> tuple[Table, list[Note]]:
    """With one target for each row that was measured."""
    notes = []
    if None not in table.chosen.tasks:  # Among several targets, an empty one is no fault.
        is_measured = ~np.isnan(table.numbers["target", 0])
        if blank := len(table) - int(is_measured.sum()):
            table, notes = table.take(is_measured), [Note("unmeasured", count=blank)]
    return table, notes


def with_sorted_quantiles(table: Table) -> list[Note]:
    crossed = np.zeros(len(table), dtype=bool)
    for (role, model), values in table.numbers.items():
        if role == "quantiles":
            order = np.argsort(table.quantile_levels(int(model)))
            crossed |= crossings(values[:, order]).any(axis=1)
            values[:, order] = np.sort(values, axis=1)
    return [Note("sorted_quantiles", count=int(crossed.sum()), file=table.sheets[0].source.name)]
