"""Labels as points in time: numbers, or dates in the usual spellings."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from calipers.errors import InputError
from calipers.typing import Floats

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


def moments(names: Sequence[str], title: str = "time") -> Floats:
    """A number for each name. Only their order and their relative distances have meaning."""
    if all(len(name) == 8 for name in names) and (days := _all(_iso, names)) is not None:
        return days
    for read in (_number, _iso, _quarter):
        if (found := _all(read, names)) is not None:
            return found
    spelled = [partial(_spelled, day + clock) for day in _DAYS for clock in _CLOCKS]
    readings = [found for read in spelled if (found := _all(read, names)) is not None]
    if not readings:
        readers: list[Callable[[str], float]] = [_number, _iso, *spelled]
        best = max(readers, key=lambda read: _count_read(read, names))
        raise InputError(
            f'{title} holds "{names[_count_read(best, names)]}", which is no number or date, or is '
            "not spelled like the others. Write dates as 2024-01-31 or 2024-01-31 13:00."
        )
    for other in readings[1:]:
        if (differs := readings[0].argsort() != other.argsort()).any():
            name = names[readings[0].argsort()[differs.argmax()]]
            raise InputError(
                f'the dates in {title}, such as "{name}", '
                "could have the day or the month first. Write them as 2024-01-31."
            )
    return readings[0]


def are_dates(names: Sequence[str]) -> bool:
    """Whether these look like dates, judging by a few."""
    few = [name.strip() for name in names[:5]]
    if not all(re.match(r"\d{1,4}[-/. ]\w+[-/., ]+\d|\d{4}-?[-QW]\d", name) for name in few):
        return False
    with suppress(InputError):
        return bool(len(moments(few[:1])))
    return False


def _all(read: Callable[[str], float], names: Sequence[str]) -> Floats | None:
    with suppress(ValueError):
        found = np.fromiter(map(read, names), np.float64, len(names))
        return found if np.isfinite(found).all() else None
    return None


def _count_read(read: Callable[[str], float], names: Sequence[str]) -> int:
    """How many names come before the first that it cannot read."""
    return next((at for at, name in enumerate(names) if _all(read, [name]) is None), 0)


def _number(name: str) -> float:
    return float(name.replace(",", "."))


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _iso(name: str) -> float:
    return _seconds(datetime.fromisoformat(name))


def _quarter(name: str) -> float:
    year, quarter = name.upper().split("Q")
    return 4 * int(year.rstrip("- ")) + int(quarter)


def _spelled(form: str, name: str) -> float:
    return _seconds(datetime.strptime(re.sub(r"[-/., ]+", " ", name), form))
