"""Turning a plot into a file. matplotlib's settings are global, so one thread draws at a time."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from calipers.errors import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOCK = threading.Lock()


@contextmanager
def figure_with(
    settings: Mapping[str, Any], size: tuple[float, float], has_fonts: bool = False
) -> "Iterator[Figure]":
    """Text stays text. With `has_fonts`, the reader's own will have any character."""
    style, figure = (require(f"matplotlib.{name}", "report") for name in ("style", "figure"))
    parameters = {
        "svg.fonttype": "none",
        "svg.hashsalt": "calipers",
        "pdf.fonttype": 42,
        **settings,
    }
    with _LOCK, style.context(["default", parameters]), warnings.catch_warnings():
        if has_fonts:
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield figure.Figure(size, layout="constrained")
