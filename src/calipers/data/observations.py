"""What was measured."""

from typing import NamedTuple

from calipers.typing import Floats, Ints


class Observations(NamedTuple):
    """The measured value of each row, and what else is known of the measurements."""

    values: Floats

    def take(self, rows: Ints | slice) -> "Observations":
        return Observations._make(None if column is None else column[rows] for column in self)
