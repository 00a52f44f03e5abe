"""Labels as points in time: numbers, or dates in the usual spellings."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from calipers.data import instants
from calipers.data.calendar import calendar_places
from calipers.errors import InputError

Reading: TypeAlias = list[int | float]

# Separators are made alike before these are tried.
_DAYS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *(
        "%d %b %Y",
        "%b %d %Y",
        "%d %b %y",
        "%b %Y",
        "%b %y",
        "%Y %b",
        "%d %B %Y",
        "%B %d %Y",
        "%B %Y",
    ),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d)(?:\.(\d{1,9}))?")
_NUMPY_DURATION = re.compile(r"(-?\d+) (week|day|hour|minute|(?:milli|micro|nano)?second)s?")
_NANOSECONDS = {"nanosecond": 1, "microsecond": 10**3, "millisecond": 10**6, "second": 10**9}
_NANOSECONDS |= {"minute": 6 * 10**10, "hour": 36 * 10**11, "day": 864 * 10**11}
_NANOSECONDS |= {"week": 7 * _NANOSECONDS["day"]}


def moments(names: Sequence[str], title: str = "time") -> Any:
    """A number for each name. Only their order and their relative distances have meaning.

    Whole numbers stay whole, as float64 cannot tell nanoseconds since 1970 apart.
    """
    if (places := calendar_places(names)) is not None:
        return np.array(places)
    first, *others = (_from_start(found) for found in readings(names, title))
    for other in others:
        if (differs := first.argsort() != other.argsort()).any():
            raise day_or_month(title, names[first.argsort()[differs.argmax()]])
    return first


def readings(names: Sequence[str], title: str) -> list[Reading]:
    """The names as numbers, or as nanoseconds since 1970, in each way that they can be read."""
    if all(len(name) == 8 for name in names) and (days := _all(instants.nanoseconds, names)):
        return [days]
    for read in (_number, _iso, _quarter, _duration):
        if (found := _all(read, names)) is None:
            continue
        if read is _iso and len(kinds := {instants.is_zoned(x): x for x in names}) > 1:
            raise InputError(
                f'{title} holds "{kinds[True]}", which has a time zone, and "{kinds[False]}", '
                "which has none. Write all with their zone, or all without."
            )
        return [found]
    spelled = [partial(_spelled, day + clock) for day in _DAYS for clock in _CLOCKS]
    if every := [found for read in spelled if (found := _all(read, names)) is not None]:
        return every
    readers: list[Callable[[str], float]] = [_number, _iso, _duration, *spelled]
    best = max(readers, key=lambda read: _count_read(read, names))
    raise InputError(
        f'{title} holds "{names[_count_read(best, names)]}", which is no number or date, or is '
        "not spelled like the others. Write dates as 2024-01-31 or 2024-01-31 13:00."
    )


def days_since_1970(names: Sequence[str], title: str) -> list[float]:
    """Each date as days since 1970, by its local clock."""
    first, *others = readings([instants.on_the_wall(name) for name in names], title)
    is_compact = all(len(name) == 8 for name in names) and _all(instants.nanoseconds, names)
    if not is_compact and any(_all(read, names[:1]) for read in (_number, _quarter, _duration)):
        raise InputError(f'{title} must hold dates, such as 2024-01-31, and holds "{names[0]}".')
    for other in others:
        if differs := [
            name for name, *both in zip(names, first, other, strict=True) if len({*both}) > 1
        ]:
            raise day_or_month(title, differs[0])
    return [x / _NANOSECONDS["day"] for x in first]


def day_or_month(title: str, example: str) -> InputError:
    return InputError(
        f'the dates in {title}, such as "{example}", could have the day or the month first. '
        "Write them as 2024-01-31."
    )


def _from_start(found: Reading) -> Any:
    start = min(found)
    since = [x - start for x in found]
    return np.array(since, np.float64 if max(since) >= 1 << 62 else None)


def are_dates(names: Sequence[str]) -> bool:
    """Whether these look like dates, judging by a few."""
    few = [name.strip() for name in names[:5]]
    if not all(re.match(r"\d{1,4}[-/. ]\w+[-/., ]+\d|\d{4}-?[-QW]\d", name) for name in few):
        return False
    with suppress(InputError):
        return bool(len(moments(few[:1])))
    return False


def _all(read: Callable[[str], float], names: Sequence[str]) -> Reading | None:
    with suppress(ValueError, OverflowError):
        found = list(map(read, names))
        return found if all(map(math.isfinite, found)) else None
    return None


def _count_read(read: Callable[[str], float], names: Sequence[str]) -> int:
    """How many names come before the first that it cannot read."""
    return next((at for at, name in enumerate(names) if _all(read, [name]) is None), 0)


def _number(name: str) -> float:
    return int(name) if name.removeprefix("-").isdecimal() else float(name.replace(",", "."))


def _iso(name: str) -> int:
    """A period such as 2024-01-01/2024-01-07 is its start."""
    return instants.nanoseconds(name.partition("/")[0] if name[10:11] == "/" else name)


def _duration(name: str) -> int:
    """The nanoseconds of a duration, as pandas, Python or NumPy writes it."""
    if parts := _NUMPY_DURATION.fullmatch(name):
        return int(parts[1]) * _NANOSECONDS[parts[2]]
    if not (parts := _DURATION.fullmatch(name)):
        raise ValueError(name)
    *whole, fraction = parts.groups("0")
    units = zip(whole, ("day", "hour", "minute", "second"), strict=True)
    return sum(int(x) * _NANOSECONDS[unit] for x, unit in units) + int(fraction.ljust(9, "0"))


def _quarter(name: str) -> float:
    year, quarter = name.upper().split("Q")
    return 4 * int(year.rstrip("- ")) + int(quarter)


def _spelled(form: str, name: str) -> float:
    return _iso(datetime.strptime(re.sub(r"[-/., ]+", " ", name), form).isoformat())
