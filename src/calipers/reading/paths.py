"""From paths and patterns to files, with the columns that their paths stand for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from calipers.data import arrays, limits
from calipers.data.dataset import UNNAMED
from calipers.data.labels import natural_order
from calipers.errors import InputError, listed
from calipers.reading.sources.base import STDIN

_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_PACKED = (".gz", ".zst")


class File(NamedTuple):
    # A path, or a frame.
    source: Any
    # What the user typed for it, the model that it is of, and the fields of its pattern.
    argument: str
    model: str
    keys: dict[str, str]
    # Those of a stream's folders, such as run=1, are plain columns.
    keys_have_roles: bool = True


def files_of(sources: Any) -> list[File]:
    """A plain file is one model. A pattern's files are one, or one for each value of `{model}`."""
    given = list(sources) if isinstance(sources, list | tuple | Iterator) else [sources]
    if not given:
        raise InputError("there is nothing to read: the list of files is empty.")
    if any(map(arrays.frame_library, given)):
        if len(given) > 1:
            raise InputError("read one frame at a time. Put several in one, with a model column.")
        return [File(given[0], "the frame", UNNAMED, {})]
    if not all(isinstance(source, str | os.PathLike) for source in given):
        raise InputError(
            "calipers.read takes a path, a pattern, a list of them, or a pandas, polars or Arrow "
            f"frame, and not {type(given[0]).__name__}."
        )
    arguments: list[tuple[str, list[tuple[str, dict[str, str]]]]] = []
    for argument in map(os.fspath, given):
        if os.path.lexists(argument) or not (_FIELD.search(argument) or "*" in argument):
            arguments.append((argument, [(argument, {})]))
        elif _FIELD.search(argument):
            arguments.append((argument, _matches(argument)))
        else:  # As a shell would have done.
            arguments += [(path, [(path, {})]) for path, _ in _matches(argument)]
        check_count(len(arguments))
    names = model_names([argument for argument, _ in arguments])
    files = [
        File(path, argument, keys.get("model", name), keys)
        for (argument, found), name in zip(arguments, names, strict=True)
        for path, keys in found
    ]
    check_count(len(files))
    limits.check(len({x.model for x in files}), limits.MODELS, "models", "Use several calls.")
    _refuse_repeats(files)
    return files


def check_count(files: int) -> None:
    if files > limits.FILES:
        raise InputError(
            f"there are over {limits.FILES:,} files, and the limit is {limits.FILES:,}. "
            "Narrow the pattern, or join the files."
        )


def _refuse_repeats(files: list[File]) -> None:
    """Within a model, a link to another of its files would count that file's rows twice."""
    seen: dict[Any, str] = {}
    for file in files:
        if file.keys:
            status = os.stat(file.source)
            if (key := (file.model, status.st_dev, status.st_ino or file.source)) in seen:
                raise InputError(
                    f"{seen[key]} and {file.source} are one file, which would count twice."
                )
            seen[key] = file.source


def model_names(arguments: list[str]) -> list[str]:
    """Each file's name without its endings, or its whole path where that leaves two alike."""
    if len(set(arguments)) < len(arguments):
        raise InputError("the same file is given twice.")

    def stem(argument: str) -> str:
        path = Path(argument)
        if not os.path.lexists(argument) and _FIELD.search(argument):
            fixed = [step for step in path.parts[:-1] if not re.search(r"[{*]", step)]
            return fixed[-1] if fixed and fixed[-1].strip("./") else UNNAMED
        path = path.with_suffix("") if path.suffix.lower() in _PACKED else path
        return UNNAMED if argument == STDIN else path.stem or argument

    stems = list(map(stem, arguments))
    return stems if len(set(stems)) == len(stems) else arguments


def _matches(pattern: str) -> list[tuple[str, dict[str, str]]]:
    """Each file that fits, with its fields. A field or a `*` stays within one name of the path."""
    steps = Path(pattern).parts
    found = [("", dict[str, str]())]
    for at, step in enumerate(steps):
        is_last = at == len(steps) - 1
        deeper = []
        for folder, keys in found:
            for name, fields in _fitting(folder, step, keys):
                path = os.path.join(folder, name)
                if not os.path.isdir(path) if is_last else os.path.isdir(path):
                    deeper.append((path, fields))
            check_count(len(deeper))
        if not deeper:
            folder = found[0][0] or "."
            there = sorted(os.listdir(folder), key=natural_order)
            raise InputError(
                f"nothing matches {pattern}: {folder} has no {'file' if is_last else 'folder'} "
                f'like "{step}". It holds {listed(there, 8) or "nothing"}.'
            )
        found = deeper
    hive = {name for name in _FIELD.findall(pattern) if re.search(rf"={{{name}}}[/\\]", pattern)}
    return [
        (path, {name: hive_value(x) if name in hive else x for name, x in keys.items()})
        for path, keys in found
    ]


def hive_value(text: str) -> str:
    """What follows the = in a folder such as site=a%2Fb, as Spark, Arrow and DuckDB write it."""
    return "" if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)


def _fitting(folder: str, step: str, keys: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    if not _FIELD.search(step) and "*" not in step:
        if os.path.lexists(os.path.join(folder, step)):
            yield step, keys
        return
    shortest, longest = (_expression(step, keys, field) for field in (".+?", ".+"))
    names = [
        name
        for name in os.listdir(folder or ".")
        # Hidden files, and the locks that Excel leaves beside an open workbook.
        if shortest.fullmatch(name) and (step[0] == "." or not name.startswith((".", "~$")))
    ]
    check_count(len(names))
    for name in sorted(names, key=natural_order):
        one, other = (re.fullmatch(x, name).groupdict() for x in (shortest, longest))  # type: ignore[union-attr]
        if one != other and "*" not in step:
            raise InputError(
                f'{os.path.join(folder, name)} fits "{step}" in several ways: {one} and {other}. '
                "Spell out more of the name in the pattern."
            )
        yield name, keys | one


def _expression(step: str, keys: dict[str, str], field: str) -> re.Pattern[str]:
    """A field that comes again must have the same value."""
    pieces = []
    named = set()
    for at, piece in enumerate(_FIELD.split(step)):
        if at % 2 == 0:
            pieces.append(".*".join(map(re.escape, re.split(r"\*+", piece))))
        elif piece in keys:
            pieces.append(re.escape(keys[piece]))
        else:
            pieces.append(f"(?P={piece})" if piece in named else f"(?P<{piece}>{field})")
            named.add(piece)
    return re.compile("".join(pieces), re.DOTALL)
