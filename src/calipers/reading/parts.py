"""The files of a stream. A folder is one table, in parts."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from calipers.errors import InputError
from calipers.reading.paths import File, check_count, files_of, hive_value


def parts_of(sources: list[str]) -> list[File]:
    parts = []
    for file in files_of(sources):
        if not os.path.isdir(file.source):
            parts.append(file)
        elif found := list(_in_folder(file)):
            parts += found
        else:
            raise InputError(f"the folder {file.source} holds no files.")
    check_count(len(parts))
    return parts


def _in_folder(folder: File) -> Iterator[File]:
    seen: dict[Path, Path] = {}
    # Unlike Path.rglob, this follows links to folders.
    for name in sorted(glob.glob("**", root_dir=folder.source, recursive=True)):
        path = Path(folder.source, name)
        steps = Path(name).parts
        # Spark and others leave files such as _SUCCESS and .part-0.crc beside the parts.
        if path.is_dir() or any(step.startswith("_") and "=" not in step for step in steps):
            continue
        if (first := seen.setdefault(path.resolve(), path)) != path:
            raise InputError(f"{first} and {path} are one file, which would count twice.")
        pairs = (step.split("=", 1) for step in steps[:-1] if "=" in step)
        keys = {unquote(key): hive_value(text) for key, text in pairs}
        yield folder._replace(source=str(path), keys=keys, keys_have_roles=False)
