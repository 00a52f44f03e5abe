"""What calipers raises and warns."""

import importlib
import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be evaluated. The message says what is wrong, where, and what to do.

    Examples:
        >>> try:
        ...     cp.Normal([0], std=[-1])
        ... except cp.InputError as error:
        ...     print(str(error).splitlines()[0])
        std, row 0: -1 is negative (1 such row).
    """


class ParameterError(InputError, AssertionError):
    """A parameter out of range. Also an AssertionError, which programs for alf-core catch."""


class RowError(InputError):
    """Bad values in an array, with their place, so that a file reader can name the cell."""

    def __init__(
        self, argument: str, row: int, column: int, count: int, problem: str, remedy: str
    ) -> None:
        super().__init__(argument, row, column, count, problem, remedy)
        self.argument = argument
        self.row = row
        self.column = column
        self.count = count
        self.problem = problem
        self.remedy = remedy

    def at(self, place: str) -> str:
        """The message, with `place` standing for the first bad value."""
        return f"{place}: {self.problem} ({counted(self.count, 'such row')}).\n{self.remedy}"

    def __str__(self) -> str:
        return self.at(f"{self.argument}, row {self.row}")


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = f'"calipers[{extra}]"' if extra else module
        message = f"this needs {module}. Install it with: pip install {package}"
        raise MissingExtraError(message) from error


def warn(message: str) -> None:
    """Give a UserWarning that points at the caller's code, however deep it arises."""
    frame = inspect.currentframe()
    level = 1
    ours = "calipers.", "contextlib", "numpy."  # The last two lend us decorators.
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted."""
    shown = [f'"{name}"' for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a wrong one, or else lists them."""
    spellings = {other.casefold(): other for other in known}
    if near := get_close_matches(name.casefold(), spellings, n=3):
        return f"Did you mean {listed(spellings[other] for other in near)}?"
    return f"The choices are {listed(spellings.values(), 20)}."
