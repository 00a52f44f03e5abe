"""Months and weekdays by their names, which have no year or week to say where they start."""

from collections.abc import Sequence

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CYCLES = _MONTHS.split(), _WEEKDAYS.split()


def calendar_places(names: Sequence[str]) -> list[int] | None:
    """How many months or days each lies after the first. None unless all are such names.

    Names that are listed in the calendar's order start with the first of them, so a campaign may
    run from November to February. Others start after the longest pause.
    """
    for cycle in _CYCLES if 1 < len(names) <= 12 else ():
        found = [_place(name, cycle) for name in names]
        places = [x for x in found if x is not None]
        size = len(cycle)
        if len(set(places)) < len(names):
            continue
        since_first = [(place - places[0]) % size for place in places]
        is_by_letters = list(names) == sorted(names) and places != sorted(places)
        if since_first == sorted(since_first) and not is_by_letters:
            return since_first
        ordered = sorted(places)
        pauses = [(place - ordered[at - 1]) % size for at, place in enumerate(ordered)]
        start = ordered[pauses.index(max(pauses))]
        return [(place - start) % size for place in places]
    return None


def _place(name: str, cycle: list[str]) -> int | None:
    start = name.casefold().rstrip(".")
    return next((at for at, x in enumerate(cycle) if len(start) > 2 and x.startswith(start)), None)
