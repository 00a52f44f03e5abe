"""JSON Lines, and arrays of JSON objects."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from calipers.errors import InputError
from calipers.reading.sources.base import (
    FIRST_ROWS,
    Chunk,
    Kind,
    Source,
    Texts,
    Wanted,
    kind_of,
    text_of,
)
from calipers.reading.sources.frames import as_matrix
from calipers.reading.sources.text import Text


class JsonRows(Source):
    """A file of JSON objects. Its columns are the keys of its first rows."""

    def __init__(
        self, text: Text, estimated_rows: int, is_array: bool, recognises: Callable[[str], bool]
    ) -> None:
        self.name = text.name
        self.text = text
        self.is_array = is_array
        self.estimated_rows = estimated_rows
        keys = dict[str, Any]()
        self.recognises = recognises
        self._sample: list[dict[str, Any]] = []
        for record in islice(self.objects(), FIRST_ROWS):
            keys.update(record)
            if len(self._sample) < 200:
                self._sample.append(record)
        self.header = list(keys)

    def objects(self) -> Iterator[dict[str, Any]]:
        with self.text.open() as file:
            for before, piece in enumerate([file.read()] if self.is_array else file):
                if not piece.strip():
                    continue
                try:
                    parsed = json.loads(piece.rstrip())
                except json.JSONDecodeError as error:
                    raise InputError(
                        f"{self.name}, line {before + error.lineno}: this is not valid JSON "
                        f"({error.msg}). JSON Lines has one whole object on each line."
                    ) from None
                for record in parsed if self.is_array else [parsed]:
                    if not isinstance(record, dict):
                        raise InputError(
                            f"{self.name}: each row must be an object, not {record!r:.40}."
                        )
                    yield record

    def kinds(self) -> list[Kind]:
        columns = ([record.get(key) for record in self._sample] for key in self.header)
        return ["list" if isinstance(x[0], list) else kind_of(map(text_of, x)) for x in columns]

    def chunks(self, wanted: Wanted, size: int | None = None) -> Iterator[Chunk]:
        objects = self.objects()
        kinds = self.kinds()
        labels = wanted.labels + wanted.at_first
        while records := list(islice(objects, FIRST_ROWS)):
            for key in filter(self.recognises, set().union(*records).difference(self.header)):
                raise InputError(f'{self.name} has the key "{key}" only in its later rows.')
            chunk = Chunk(len(records), {}, {})
            for at in wanted.numbers:
                cells = [record.get(self.header[at]) for record in records]
                if kinds[at] == "list":
                    chunk.numbers[at] = as_matrix(cells, partial(self.cell, at))
                elif set(map(type, cells)) <= {float, type(None)}:
                    chunk.numbers[at] = np.array(cells, dtype=np.float64)
                else:
                    chunk.numbers[at] = list(map(_as_text, cells))
            for at in labels:
                chunk.labels[at] = [_as_text(record.get(self.header[at])) for record in records]
            yield chunk
            labels = wanted.labels

    def locate(self, record: int) -> str:
        if self.is_array:
            return super().locate(record)
        with self.text.open() as file:
            lines = (number for number, line in enumerate(file, 1) if line.strip())
            return f"line {next(islice(lines, record, None), '?')}"

    def as_text(self) -> Iterator[tuple[bool, Texts]]:
        for record in self.objects():
            if late := record.keys() - set(self.header):
                raise InputError(
                    f'{self.name} has the key "{min(late)}" only in its later rows. Write the '
                    "output as .jsonl."
                )
            yield True, [_as_text(record.get(key)) for key in self.header]


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return text_of(cell) if cell is None or cell != cell else str(cell)
