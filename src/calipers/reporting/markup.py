"""A page as one HTML file, with its style, its plots and its script inside it."""

import base64
import hashlib
import io
import math
from functools import partial
from importlib.resources import files

from calipers.errors import require
from calipers.reporting.drawing import figure_with
from calipers.reporting.outline import About, Page, Plot
from calipers.results import document
from calipers.results.cells import Cell, Figure, text_of
from calipers.results.score_tables import sentence
from calipers.version import __version__

# The characters of a table that fit across a sheet of paper.
_PRINTED_WIDTH = 110


def require_extra() -> None:
    for module in ("matplotlib", "jinja2"):
        require(module, "report")


def as_html(page: Page, command: str) -> str:
    require_extra()
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "base64": lambda text: _base64(text.encode()),
        "kind": lambda part: "text" if isinstance(part, str) else type(part).__name__,
        "panels": partial(document.panels, width=_PRINTED_WIDTH),
        "picture": _picture,
        "plain": document.printable,
        "sentence": sentence,
        "sort_key": _sort_key,
        "text": lambda cell: document.unbroken(document.printable(text_of(cell))),
        "with_room": document.with_room,
    }
    template, style, script = (
        (files("calipers.reporting") / f"report.{ending}").read_text(encoding="utf-8")
        for ending in ("html.jinja", "css", "js")
    )
    sections = [section for section in page.sections if section.parts]
    models = [
        part.model for section in sections for part in section.parts if isinstance(part, About)
    ]
    return environment.from_string(template).render(
        page=page._replace(sections=sections),
        anchors={model: f"model-{at}" for at, model in enumerate(models, 1)},
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        command=command,
        version=__version__,
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _sort_key(cell: Cell) -> str:
    is_number = isinstance(cell, Figure) and cell.value is not None and math.isfinite(cell.value)
    return f"{cell[0]:.12g}" if is_number else ""


def _picture(plot: Plot) -> str:
    """A plot as an SVG image in a data address."""
    image = io.BytesIO()
    with figure_with({}, plot.size, has_fonts=True) as figure:
        plot.draw(ax := figure.subplots())
        ax.set(**plot.limits or {})
        figure.savefig(image, format="svg", dpi=144, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{_base64(image.getvalue())}"
