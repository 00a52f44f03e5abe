"""A number, cut into ranges that serve as groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calipers.data.labels import MISSING, Labels
from calipers.typing import Floats

USUAL_COUNT = 5


@dataclass(frozen=True)
class Ranges:
    column: str
    # How many were asked for. Tied values stay together, which may leave fewer.
    count: int
    # The lowest value that was seen, and then the highest of each range.
    edges: tuple[float, ...]
    # Whether those are days since 1970.
    are_dates: bool = False

    @classmethod
    def of(cls, column: str, values: Floats, count: int, are_dates: bool = False) -> "Ranges":
        """Ranges with about as many of these values in each."""
        levels = np.arange(count + 1) / count
        lowest, *others = np.nanquantile(values, levels, method="lower").tolist()
        return cls(column, count, (lowest, *dict.fromkeys(others)), are_dates)

    @property
    def edge_names(self) -> list[str]:
        """The edges, with as many digits as tell them apart."""
        for edges in self._spellings():
            if len(set(edges)) == len(set(self.edges)):
                break
        return edges

    @property
    def names(self) -> list[str]:
        pairs = pairwise(self.edge_names)
        return [low if low == high else f"{low} to {high}" for low, high in pairs]

    def _spellings(self) -> Iterator[list[str]]:
        if self.are_dates:
            moments = (np.array(self.edges) * 86_400e3).round().astype("datetime64[ms]")
            for unit in ("D", "m", "s", "ms"):
                yield [str(x) for x in moments.astype(f"datetime64[{unit}]")]
        for digits in () if self.are_dates else range(3, 18):
            yield [
                np.format_float_positional(x, digits, fractional=False, trim="-")
                for x in self.edges
            ]

    def labels(self, values: Floats) -> Labels:
        """A value beyond the edges goes to the nearest range."""
        codes = np.where(np.isnan(values), MISSING, np.searchsorted(self.edges[1:-1], values))
        return Labels(codes, self.names, tuple(self.names))[:]

    def count_outside(self, values: Floats) -> int:
        return int(np.count_nonzero((values < self.edges[0]) | (values > self.edges[-1])))


def numbers_of(labels: Labels) -> Floats | None:
    """Each name as a number, if all are."""
    try:
        numbers = np.array([float(name.replace(",", ".")) for name in labels.names])
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
