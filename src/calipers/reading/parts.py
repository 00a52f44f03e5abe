"""The files of a stream. A folder is one table, in parts."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from calipers.errors import InputError, listed
from calipers.reading.columns import PREDICTION, Chosen, plain
from calipers.reading.loading import OF_ROWS, Request, model_names
from calipers.reading.sources import Source, opened

_WANTED = ("target", *PREDICTION, "model_column", *OF_ROWS)
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    file: str
    model: str
    # The columns that folders such as fold=1 stand for.
    keys: dict[str, str] = field(default_factory=dict)
    # In a folder: the columns of its first part, which every part must have.
    expected: Chosen | None = None

    @contextmanager
    def opened(self, request: Request) -> Iterator[tuple[Source, Chosen]]:
        with opened(self.file, request.columns.recognises) as stored:
            source = stored.with_constants(self.keys)
            chosen = request.choose(source, _WANTED, quietly=self.expected is not None)
            if self.expected and (differing := _names(chosen) ^ _names(self.expected)):
                raise InputError(
                    f"{self.expected.file} and {self.file} are parts of one table, but only one "
                    f"of them has {listed(sorted(differing))}."
                )
            yield source, chosen


def _names(chosen: Chosen) -> set[str]:
    return {plain(name) for part in chosen.parts for name in chosen.names(part)}


def parts_of(request: Request) -> list[Part]:
    if request.truth is not None or request.columns.id:
        raise InputError(
            "a stream cannot match rows by id. Join the files first, or do not stream."
        )
    parts = []
    for file, model in zip(request.files, model_names(request.files), strict=True):
        if not Path(file).is_dir():
            parts.append(Part(file, model))
            continue
        found = list(_in_folder(Path(file), model))
        if not found:
            raise InputError(f"the folder {file} holds no files.")
        with found[0].opened(request) as (_, chosen):
            parts += [replace(part, expected=chosen) for part in found]
    return parts


def _in_folder(folder: Path, model: str) -> Iterator[Part]:
    seen: dict[Path, Path] = {}
    # Unlike Path.rglob, this follows links to folders.
    for name in sorted(glob.glob("**", root_dir=folder, recursive=True)):
        path, steps = folder / name, Path(name).parts
        # Spark and others leave files such as _SUCCESS and .part-0.crc beside the parts.
        if path.is_dir() or any(step.startswith("_") and "=" not in step for step in steps):
            continue
        if (first := seen.setdefault(path.resolve(), path)) != path:
            raise InputError(f"{first} and {path} are one file, which would count twice.")
        pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
        yield Part(str(path), model, {key: "" if x == _NULL_KEY else x for key, x in pairs})
