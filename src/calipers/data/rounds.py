"""The order of a campaign's rounds."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from calipers.data.labels import Labels, numbered
from calipers.data.notes import Note
from calipers.data.times import moments
from calipers.errors import InputError
from calipers.typing import Ints


class Rounds(NamedTuple):
    # From first to last, as numbers where they are such; and the place of each label.
    names: list[int | str]
    places: dict[str, int]
    notes: list[Note]


def in_order(rounds: Labels, runs: Callable[[], Ints]) -> Rounds:
    """Order the rounds by their names if that is plain, and otherwise as the runs list them, with a
    note.
    """
    order = rounds.sorted_names() if rounds.order else _plain_order(rounds.names)
    notes = []
    if order is None:
        order = _as_listed(rounds, runs())
        notes.append(Note("rounds_as_listed", rounds=order))
    places = {name: at for at, name in enumerate(order)}
    return Rounds(
        [int(name) if re.fullmatch(r"-?(0|[1-9][0-9]*)|0[0-9]+", name) else name for name in order],
        places,
        notes,
    )


def _plain_order(names: Sequence[str]) -> list[str] | None:
    """The order of names that are numbers or dates, or numbers within a common stem. Else None."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", name) for name in names]
    has_stem = all(parts) and len({(x[1], x[3]) for x in parts if x}) == 1
    keys = [x[2] for x in parts if x] if has_stem and parts[0] and parts[0][1] != "-" else names
    decimals = [x[1] for name in names if (x := re.fullmatch(r"\d+\.(\d+)", name))]
    if len(set(map(len, decimals))) > 1 and any(x[1:].endswith("0") for x in decimals):
        return None  # 1.10 may come after 1.9.
    with suppress(InputError):
        if len(np.unique(times := moments(keys))) == len(names):
            return [names[at] for at in times.argsort()]
    return list(names) if len(names) == 1 else None


def _as_listed(rounds: Labels, runs: Ints) -> list[str]:
    """The order in which the longest run lists the rounds. Refused if another run contradicts
    it.
    """
    firsts = numbered(runs, rounds.codes)[1]
    listed: dict[int, list[str]] = {}
    for run, code in zip(runs[firsts].tolist(), rounds.codes[firsts].tolist(), strict=True):
        listed.setdefault(run, []).append(rounds.names[code])
    longest = max(listed.values(), key=len)
    for run_rounds in listed.values():
        left = iter(longest)
        if stray := next((name for name in run_rounds if name not in left), None):
            raise InputError(
                f'the order of the rounds is not plain from their names, such as "{stray}", and '
                "the runs do not list them alike. Number them, or write dates as 2024-01-31."
            )
    return longest
