"""Results go to stdout or to a file. Everything else goes to stderr."""

import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calipers.errors import InputError

if TYPE_CHECKING:
    from calipers.results.document import Block
    from calipers.results.rows import Result


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


_BY_ENDING = {".json": Format.JSON, ".csv": Format.CSV, ".md": Format.MARKDOWN}


def tell(message: str) -> None:
    from calipers.results.document import printable

    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def check_output(output: Path | None, inputs: Sequence[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if output is None:
        return
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"cannot write {output}: it must be a file in a folder that exists.")
    if output.is_file() and any(x and Path(x).is_file() and output.samefile(x) for x in inputs):
        raise InputError(f"{output} is also an input. Write to another file.")


def emit(
    blocks: "Sequence[Block]",
    content: Any,
    rows: Sequence[Mapping[str, Any]],
    chosen: Format | None,
    output: Path | None,
) -> None:
    """Write in the format that was asked for, or else in the one that the file's ending implies."""
    from calipers.results import document, storage

    match chosen or _BY_ENDING.get(output.suffix.lower() if output else "", Format.TABLE):
        case Format.JSON:
            text = storage.to_json(content)
        case Format.CSV:
            text = document.as_csv(rows)
            for note in content["notes"] if isinstance(content, dict) else ():
                tell(note)
        case Format.MARKDOWN:
            text = document.as_markdown(blocks)
        case _:
            text = document.as_text(blocks)
    if output:
        storage.write_text(output, text)
    else:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="")


def emit_result(result: "Result", chosen: Format | None, output: Path | None) -> None:
    content = result.to_dict()
    emit(result._blocks(), content, content["rows"], chosen, output)
