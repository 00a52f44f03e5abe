"""The names by which the first release pickled an `Accumulator`. Only `pickle` imports this."""

from importlib import import_module
from types import SimpleNamespace
from typing import Any

Stream = Totals = SimpleNamespace


def __getattr__(name: str) -> Any:
    if name != "Accumulator":
        raise AttributeError(name)
    return import_module("calipers").Accumulator
