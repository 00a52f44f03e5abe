"""For functions that get their public signature from a decorator."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any


def completed(function: Callable[..., Any], arguments: str, result: str) -> str:
    """Its docstring, with these arguments before its own, and with its result."""
    text, _, examples = inspect.cleandoc(function.__doc__ or "").partition("\n\nExamples:")
    summary, _, rest = text.partition("\n\nArgs:")
    shared = textwrap.indent(inspect.cleandoc(arguments), "    ")
    text = f"{summary}\n\nArgs:\n{shared}{rest}\n\nReturns:\n    {result}"
    return f"{text}\n\nExamples:{examples}" if examples else text
