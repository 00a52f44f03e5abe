"""Tables in the manual that a command rewrites, each between its own pair of marks."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from calipers.results.document import Block, as_markdown
from calipers.results.storage import write_text

DOCS = Path(__file__).parents[1] / "docs"


def run_sections(
    sections: Mapping[str, Callable[[], Iterable[Block]]], wanted: list[str], command: str
) -> None:
    """Run some sections, or all. Each is written as soon as it ends, so a stop loses only one."""
    if unknown := set(wanted) - set(sections):
        sys.exit(f"There is no section {min(unknown)}. There are: {' '.join(sections)}")
    for name in wanted or sections:
        mark = f"<!-- {command} ONLY={name} -->\n"
        (page,) = (page for page in DOCS.glob("*.md") if mark in page.read_text())
        tables = f"{as_markdown(list(sections[name]()))}\n`{command} ONLY={name}`\n"
        print(tables, flush=True)
        before, after = page.read_text().split(mark)
        write_text(page, before + mark + tables + after[re.search("<!-- end -->", after).start() :])
