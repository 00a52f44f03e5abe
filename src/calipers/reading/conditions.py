"""The conditions of --where: how they are written, and which rows pass them."""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from calipers.data import instants, times
from calipers.data.labels import MISSING, Labels, canonical, label_of
from calipers.errors import InputError, suggestion, warn
from calipers.reading.spelling import GROUPED, NUMBER, Blanks, as_number
from calipers.typing import Bools

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


class Condition(NamedTuple):
    """With "=", keep the rows that have one of these values. With any other sign, all must hold."""

    column: str
    sign: str
    values: tuple[str, ...]

    @classmethod
    def parsed(cls, entry: str) -> "Condition":
        """A column's own name may hold < or >, so an equality is looked for first."""
        for signs in ("!=|(?<![<>=])==?", "[<>]=?"):
            if parts := re.fullmatch(rf"(?s)([^=]+?)({signs})(.*)", entry):
                return cls.of(parts[1].strip(), parts[2].replace("==", "="), [parts[3]])
        raise InputError(
            f'--where is written COLUMN=VALUE, or with !=, <, <=, > or >=, and not as "{entry}".'
        )

    @classmethod
    def of(cls, column: str, sign: str, values: Iterable[Any]) -> "Condition":
        if not (texts := tuple(label_of(value) or "" for value in values)):
            raise InputError(f'where gives no value for "{column}", so no row would be kept.')
        return cls(column, sign, texts)

    def words(self) -> list[str]:
        return [f"{self.column}{self.sign}{value}" for value in self.values]


class Filter:
    """Applies conditions, and remembers what they have met so far."""

    def __init__(self, blanks: Blanks) -> None:
        self.blanks = blanks
        self.rows = self.kept = 0
        self.seen: dict[Condition, Counter[str]] = {}

    def passes(self, condition: Condition, labels: Labels) -> Bools:
        names = [canonical(name) or "" for name in labels.names]
        if condition.sign in _COMPARISONS:
            names = ["" if self.blanks.is_cell(name) else name for name in names]
            return labels.per_row(_compared(names, condition), False, bool)
        fits = [any(_is_same(name, value) for value in condition.values) for name in names]
        seen = self.seen.setdefault(condition, Counter())
        seen.update(name for name, fit in zip(names, fits, strict=True) if fit or len(seen) < 1000)
        if labels.codes.min(initial=0) == MISSING:
            seen[""] += 1
        matches = labels.per_row(fits, "" in condition.values, bool)
        return matches if condition.sign == "=" else ~matches

    def check(self) -> None:
        """A value that no row has is probably mistyped."""
        for condition, seen in self.seen.items():
            for value in condition.values:
                if not any(_is_same(name, value) for name in seen):
                    message = (
                        f'no row has "{value}" in "{condition.column}". {suggestion(value, seen)}'
                    )
                    if condition.sign == "=" and len(condition.values) == 1:
                        raise InputError(message)
                    warn(message)


def _is_same(name: str, value: str) -> bool:
    """Fractions are compared as numbers, so that .1 is 0.10; and times as instants."""
    if name == value or value[4:5] == "-":
        return instants.is_same_label(name, value)
    are_numbers = "." in name + value and all(
        NUMBER.fullmatch(x) and x.isascii() and "," not in x for x in (name, value)
    )
    return are_numbers and float(name) == float(value)


def _compared(names: Sequence[str], condition: Condition) -> list[bool]:
    """A missing value passes no comparison."""
    known = [name for name in names if (x := as_number(name)) is None or not math.isnan(x)]
    passing = set(known)
    holds = _COMPARISONS[condition.sign]
    for value, words in zip(condition.values, condition.words(), strict=True) if known else ():
        *keys, bound = _comparable(known, value, f'--where "{words}"')
        passing -= {name for name, key in zip(known, keys, strict=True) if not holds(key, bound)}
    return [name in passing for name in names]


def _comparable(names: Sequence[str], value: str, title: str) -> list[Any]:
    """The names and the value, as numbers. A time without a zone means the local clock."""
    if as_number(value) is not None:
        keys = [int(x) if x.isdecimal() else as_number(x) for x in (*names, value)]
        for name, key in zip([*names, value], keys, strict=True):
            if key is None or math.isnan(key) or GROUPED.fullmatch(name):
                raise InputError(f'{title} compares numbers, and "{name}" is no plain number.')
        return keys
    if not instants.is_zoned(value):
        names = list(map(instants.on_the_wall, names))
    elif not instants.is_zoned(names[0]):
        raise InputError(f"{title} has a time zone, and the column has none. Leave it out.")
    return [*_dates(names, title), *_dates([value], title)]


def _dates(names: Sequence[str], title: str) -> list[Any]:
    first, *others = times.readings(names, title)
    if NUMBER.fullmatch(names[0]) and len(names[0]) != 8:
        raise InputError(f'{title} compares dates, and "{names[0]}" is a number.')
    if any(other != first for other in others):
        raise times.day_or_month(title, names[0])
    return first
