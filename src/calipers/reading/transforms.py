"""Scoring on another scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calipers.data.labels import canonical
from calipers.data.logarithms import LOGARITHMS
from calipers.data.notes import Note
from calipers.data.usage import flag
from calipers.errors import InputError, counted, suggestion
from calipers.reading.table import IN_UNITS, Records
from calipers.typing import Bools

_SPREADS = ("std", "var", "member_std", "target_std")


class Transforms:
    def __init__(self, entries: Sequence[str]) -> None:
        # By task. None is for all the others.
        self.names: dict[str | None, str] = {}
        self.tasks: set[str] = set()
        for entry in entries:
            task, _, name = entry.rpartition("=")
            if (name := name.strip().lower()) not in (*LOGARITHMS, "none"):
                known = ", ".join(LOGARITHMS)
                raise InputError(f'there is no transform "{name}". Use {known} or none.')
            if self.names.setdefault(canonical(task), name) != name:
                raise InputError(f"{task or 'every task'} is given two transforms.")

    @property
    def only(self) -> str | None:
        """The one logarithm of all rows, if there is such."""
        name = self.names.get(None)
        return name if name in LOGARITHMS and len(self.names) == 1 else None

    def applied(self, table: Records) -> Records:
        if not self.names:
            return table
        tasks = table.role("task")
        usual = self.names.get(None, "none")
        of_tasks = [self.names.get(task, usual) for task in tasks.names] if tasks else [usual]
        self.tasks.update(tasks.names if tasks else ())
        table = replace(table, numbers={key: x.copy() for key, x in table.numbers.items()})
        for name in sorted(set(of_tasks) - {"none"}):
            rows = tasks.per_row([x == name for x in of_tasks], False, bool) if tasks else None
            _transform(table, name, np.ones(len(table), dtype=bool) if rows is None else rows)
        return table

    def notes(self) -> list[Note]:
        for task in self.names:
            if task is not None and task not in self.tasks:
                hint = suggestion(task, sorted(self.tasks)) if self.tasks else "There are no tasks."
                raise InputError(f'--transform names "{task}", which is no task. {hint}')
        scales = [
            name if task is None else f"{name} for {task}" for task, name in self.names.items()
        ]
        return [Note("transformed", scales=", ".join(scales))] if scales else []


def _transform(table: Records, name: str, rows: Bools) -> None:
    shift = LOGARITHMS[name].shift
    for key, values in table.numbers.items():
        if key[0] in _SPREADS:
            raise InputError(
                f"{table.cell(int(rows.argmax()), key)}: the transform {name} cannot carry "
                f"{flag(key[0])}, as a normal does not stay one.\nGive quantiles, an interval or "
                "members, or numbers that are already on that scale."
            )
        if key[0] in IN_UNITS:
            outside = (values.reshape(len(rows), -1) <= -shift) & rows[:, None]
            if outside.any():
                row, column = np.argwhere(outside)[0].tolist()
                value = values.reshape(outside.shape)[row, column]
                count = outside.any(axis=1).sum()
                raise InputError(
                    f"{table.cell(row, key, column)}: {value:g} has no {name} "
                    f"({counted(int(count), 'such row')}).\nValues must be above {-shift}."
                )
            values[rows] = LOGARITHMS[name].forward(values[rows])
