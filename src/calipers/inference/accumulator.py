"""The names by which the first release pickled an `Accumulator`. Only `pickle` imports this."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("Accumulator", "Stream", "Totals"):
        raise AttributeError(name)
    return getattr(import_module("calipers.analyses.accumulator"), name)
