"""Numbers and labels written as text: what they stand for, and when that cannot be told."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from calipers.errors import InputError, counted
from calipers.typing import Floats

# How a number is spelled. In GROUPED, such as 1,234, the comma may mark thousands.
PLAIN, POINT, COMMA, GROUPED, BAD = range(5)
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "<na>", "-")
# As labels these could be names too: NA is a protein, and a country.
MAY_MEAN_MISSING = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
_REMEDY = "Write numbers plainly, without units or thousands separators."


def sql(column: int) -> str:
    """Select a text column's value as v0, v1, ..., and its spelling as s0, s1, ..."""
    cell = f"c{column}::VARCHAR"
    bare = f"trim({cell}, ' ' || chr(9) || chr(160))"
    return f"""
        coalesce(
            try_cast({cell} AS DOUBLE), try_cast(translate({bare}, ',−', '.-') AS DOUBLE)
        ) AS v{column},
        CASE
            WHEN v{column} IS NULL
                THEN if(coalesce(lower({bare}), '') IN {_MISSING}, {PLAIN}, {BAD})
            WHEN contains({cell}, '.') THEN {POINT}
            WHEN NOT contains({cell}, ',') THEN {PLAIN}
            WHEN regexp_full_match({bare}, '[-+−]?[1-9][0-9]?[0-9]?,[0-9]{{3}}') THEN {GROUPED}
            ELSE {COMMA}
        END::UTINYINT AS s{column}"""


def label_sql(column: int, is_numeric: bool, is_exact: bool) -> str:
    """Select a column's label as t0, t1, ... Unless it `is_exact`, pandas' 1.0 is the label 1."""
    text = f"nullif(trim(c{column}::VARCHAR), '')"
    if is_numeric:
        text = f"if(isnan(c{column}::DOUBLE), NULL, c{column}::VARCHAR)"
    if not is_exact:
        is_whole = f"ends_with({text}, '.0') AND regexp_full_match({text}, '-?[0-9]+[.]0')"
        text = f"if({is_whole}, left({text}, -2), {text})"
    return f"{text} AS t{column}"


def check(
    spellings: dict[int, Any],
    numbers: dict[int, Floats],
    delimiter: str | None,
    quoted: Callable[[int, int], str],
) -> bool:
    """Refuse what is no number, or could be two. Returns whether the decimal mark is a comma."""
    used = {kind for column in spellings.values() for kind in np.flatnonzero(np.bincount(column))}

    def first(*kinds: int) -> tuple[str, int]:
        """The first cell that is spelled in one of these ways, and how many its column has."""
        found = ((at, np.flatnonzero(np.isin(own, kinds))) for at, own in spellings.items())
        return next((quoted(rows[0], at), len(rows)) for at, rows in found if len(rows))

    if BAD in used:
        cell, count = first(BAD)
        remedy = _REMEDY
        if re.search(r': "\s*[<>≤≥][^"]*"$', cell):
            remedy = "A censored value cannot be scored as if it were exact."
        elif re.search(r'": "[\[{]', cell):
            remedy = "Give each number a cell of its own, and in JSON each row an object."
        raise InputError(f"{cell} is not a number ({counted(count, 'such row')}).\n{remedy}")
    has_commas = bool(used & {COMMA, GROUPED})
    if has_commas and POINT in used:
        raise InputError(
            f"{first(COMMA, GROUPED)[0]} has a comma, but {first(POINT)[0]} has a point, so it is "
            f"not clear which is the decimal mark.\n{_REMEDY}"
        )
    # Semicolons come from the countries that write 1.234,5.
    if has_commas and COMMA not in used and delimiter != ";":
        cell = first(GROUPED)[0]
        raise InputError(f"{cell} could have a decimal comma or a thousands separator.\n{_REMEDY}")
    if POINT in used and delimiter == ";" and _points_may_mark_thousands(spellings, numbers):
        cell = first(POINT)[0]
        raise InputError(f"{cell} could have a decimal point or a thousands separator.\n{_REMEDY}")
    return has_commas


def _points_may_mark_thousands(spellings: dict[int, Any], numbers: dict[int, Floats]) -> bool:
    """As in 950 beside 1.263: every point would fit, and the whole numbers are the larger ones."""
    pointed, whole = (
        np.abs(np.concatenate([numbers[at][own == kind] for at, own in spellings.items()]))
        for kind in (POINT, PLAIN)
    )
    fits = ((pointed >= 1) & (pointed.round(3) == pointed)).all()
    return bool(fits and (whole > 10 * pointed.max()).any())
