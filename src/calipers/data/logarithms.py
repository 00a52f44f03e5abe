"""The scales on which values can be scored or repaired."""

from typing import Any, NamedTuple

import numpy as np


class Logarithm(NamedTuple):
    # What is added before the logarithm, and what that is divided by.
    shift: int
    divisor: float

    def forward(self, values: Any) -> Any:
        return (np.log1p if self.shift else np.log)(values) / self.divisor

    def back(self, values: Any) -> Any:
        return (np.expm1 if self.shift else np.exp)(values * self.divisor)


LOGARITHMS = {
    "log": Logarithm(0, 1.0),
    "log10": Logarithm(0, np.log(10)),
    "log1p": Logarithm(1, 1.0),
    "log10p1": Logarithm(1, np.log(10)),
}
