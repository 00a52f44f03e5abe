"""Numbers written as text: what they stand for, and when that cannot be told."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from calipers.data.labels import Labels
from calipers.data.missing_codes import spellings
from calipers.errors import InputError, counted
from calipers.runtime.shell import shell_word
from calipers.typing import Floats

MISSING = ("", "na", "n/a", "#n/a", "#spill!", "#calc!", "null", "none", "<na>", "-")
# As labels these could be names too: NA is a protein, and a country.
MAY_MEAN_MISSING = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
SIGNS = {"<": -1, "<=": -1, "≤": -1, ">": 1, ">=": 1, "≥": 1}
NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_CENSORED = re.compile(r"\s*([<>]=?|[≤≥])\s*(?=[-+−.,\d])")
# In 1,234 the comma may mark thousands.
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_REMEDY = "Write numbers plainly, without units or thousands separators."
CENSORED_REMEDY = (
    "A censored value cannot be scored as if it were exact. Say what to do with such targets: "
    "--censored bound, --censored value or --censored drop."
)


class Blanks:
    """What the user declared to stand for an empty cell."""

    def __init__(self, values: Sequence[str]) -> None:
        numbers = {value: as_number(value) for value in values}
        self.numbers = spellings(x for x in numbers.values() if x is not None)
        self._numbers = set(self.numbers.tolist())
        self.texts = {value.strip().casefold() for value, x in numbers.items() if x is None}

    def of_texts(self, texts: Sequence[str]) -> Sequence[str]:
        if not self.texts:
            return texts
        return ["" if text.strip().casefold() in self.texts else text for text in texts]

    def of_numbers(self, values: Floats) -> Floats:
        return (
            np.where(np.isin(values, self.numbers), np.nan, values) if len(self.numbers) else values
        )

    def is_cell(self, text: str) -> bool:
        return text.strip().casefold() in self.texts or as_number(text) in self._numbers

    def is_label(self, name: str) -> bool:
        """Ids and folds count from 0, so among labels only a negative number is such a code."""
        number = as_number(name)
        return self.is_cell(name) and (number is None or number < 0)

    def of_labels(self, labels: Labels) -> Labels:
        if not (self.texts or len(self.numbers)):
            return labels
        return labels.renamed(None if self.is_label(name) else name for name in labels.names)


class Spelling:
    """Reads the numbers of one file, and remembers which decimal mark they have."""

    def __init__(self, delimiter: str | None) -> None:
        self.delimiter = delimiter
        # For "point", "comma" and "grouped": how to quote the first cell that is spelled so.
        self.first: dict[str, Callable[[], str]] = {}
        self._largest_whole = 0.0
        self._largest_pointed = 0.0
        self._points_fit = True

    def numbers(
        self, texts: Sequence[str], place: Callable[[int], str], signs: Floats | None = None
    ) -> Floats:
        """`place` names a row's cell. If there are `signs`, censored cells set theirs."""

        def quoted(row: int) -> Callable[[], str]:
            text = texts[row]
            return lambda: f'{place(row)}: "{text[:40]}"'

        whole = "".join(texts)
        try:
            if "_" in whole:  # Python would read 2_5 as 25.
                raise ValueError
            values = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            values = self._one_by_one(texts, quoted, signs)
        if "." in whole and "point" not in self.first:
            self.first["point"] = quoted(next(at for at, text in enumerate(texts) if "." in text))
        if self.delimiter == ";" and self._points_fit:
            self._weigh_points(values, texts)
        return values

    def _one_by_one(self, texts: Sequence[str], quoted: Any, signs: Floats | None) -> Floats:
        values = np.full(len(texts), np.nan)
        bad = []
        for row, cell in enumerate(texts):
            text = cell.strip()
            if signs is not None and (sign := _CENSORED.match(text)):
                signs[row] = SIGNS[sign[1]]
                text = text[sign.end() :]
            if (value := as_number(text)) is None:
                bad.append(row)
                continue
            values[row] = value
            if "," in text and "comma" not in self.first:
                self.first.setdefault(
                    "grouped" if GROUPED.fullmatch(text) else "comma", quoted(row)
                )
        if bad:
            remedy = _REMEDY
            cell = texts[bad[0]]
            if _CENSORED.match(cell):
                remedy = CENSORED_REMEDY
            elif cell.startswith(("[", "{")):
                remedy = "For a list of members, give --members. In JSON, give each row an object."
            elif cell.startswith("#"):
                remedy = "A formula failed there. Mend it, or empty the cell."
            elif not any(map(str.isdecimal, cell)):
                remedy = f"If it stands for an empty cell, give --missing {shell_word(cell[:40])}."
            count = counted(len(bad), "such row")
            raise InputError(f"{quoted(bad[0])()} is not a number ({count}).\n{remedy}")
        return values

    def _weigh_points(self, values: Floats, texts: Sequence[str]) -> None:
        has_point = np.array(["." in text for text in texts], dtype=bool)
        pointed = np.abs(values[has_point])
        whole = np.abs(values[~has_point])
        self._points_fit = all(
            GROUPED.fullmatch(x.strip().replace(".", ",")) for x in texts if "." in x
        )
        self._largest_pointed = np.fmax.reduce(pointed, initial=self._largest_pointed)
        self._largest_whole = np.fmax.reduce(whole, initial=self._largest_whole)

    def check(self) -> None:
        """Refuse what could be two different numbers."""
        comma = self.first.get("comma") or self.first.get("grouped")
        point = self.first.get("point")
        if comma and point:
            raise InputError(
                f"{comma()} has a comma, but {point()} has a point, so it is not clear which is "
                f"the decimal mark.\n{_REMEDY}"
            )
        # Semicolons come from the countries that write 1.234,5.
        if comma and "comma" not in self.first and self.delimiter != ";":
            raise InputError(
                f"{comma()} could have a decimal comma or a thousands separator.\n{_REMEDY}"
            )
        # As in 950 beside 1.263: every point would fit, and the whole numbers are the larger ones.
        if point and self._points_fit and self._largest_whole > 10 * self._largest_pointed:
            raise InputError(
                f"{point()} could have a decimal point or a thousands separator.\n{_REMEDY}"
            )


def as_number(text: str) -> float | None:
    """NaN for a missing value, and None for what is no number."""
    try:
        return None if "_" in text else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan if text.strip().casefold() in MISSING else None


def is_list(text: str) -> bool:
    return text.lstrip().startswith("[") and text.rstrip().endswith("]")


def has_lists(texts: Sequence[str]) -> bool:
    return "[" in "".join(texts) and any(map(is_list, texts))


def as_list(text: str) -> list[float] | None:
    """The numbers of a cell such as "[1.0, 1.2]" or "[1.0 1.2]". None for any other cell."""
    numbers = [as_number(x) for x in re.split(r"[,;\s]+", text.strip()[1:-1].strip())]
    return cast(list[float], numbers) if is_list(text) and None not in numbers else None


def leniently(cells: Any) -> Floats:
    """Cells as numbers, with NaN for one that is no number."""
    try:
        return np.asarray(cells, dtype=np.float64)
    except ValueError:
        return np.array(list(map(as_number, cells)), dtype=np.float64)
