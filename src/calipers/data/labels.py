"""Columns that name things (groups, clusters, models, ids), as integer codes and their text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calipers.data.arrays import is_tensor, is_tensor_list, unwrapped
from calipers.errors import InputError

MISSING = -1


@dataclass(frozen=True)
class Labels:
    """Row i is called `names[codes[i]]`, unless its code is MISSING. Every name is in use."""

    codes: NDArray[np.intp]
    names: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        if len(used) and used[0] == MISSING:
            used, codes = used[1:], codes - 1
        return Labels(codes, [self.names[code] for code in used.tolist()])

    def per_row(self, per_name: Sequence[Any], missing: Any, dtype: type = float) -> NDArray[Any]:
        """Give each row the value of its name."""
        return np.array([*per_name, missing], dtype=dtype)[self.codes]  # MISSING indexes the last.

    def texts(self) -> NDArray[np.object_]:
        """Each row's name, or None."""
        return self.per_row(self.names, None, object)

    def rows_by_name(self) -> dict[str, NDArray[np.intp]]:
        """The rows that bear each name, with the names in their natural order."""
        order = np.argsort(self.codes, kind="stable")
        starts = np.searchsorted(self.codes[order], np.arange(len(self.names)))
        rows = dict(zip(self.names, np.split(order, starts)[1:], strict=True))
        return {name: rows[name] for name in sorted(rows, key=natural_order)}


def as_labels(values: Any, name: str) -> Labels:
    """Read any column of labels. None and NaN are missing; 1, 1.0 and "1" are one label."""
    if isinstance(values, Labels):
        return values
    if is_tensor(values) or is_tensor_list(values):
        values = unwrapped(values)
    if np.ma.isMaskedArray(values):
        values = values.ravel().tolist() if values.shape[1:] in ((), (1,)) else values.data
    if hasattr(values, "to_list") and np.asarray(values).dtype.kind == "f":
        values = values.to_list()  # Integers with a gap would be rounded, and large ones merged.
    if isinstance(values, list | tuple):
        column = np.fromiter(values, dtype=object, count=len(values))
    else:
        column = np.asarray(values)
    if column.ndim != 1 and column.shape[1:] != (1,):
        raise InputError(f"{name} has shape {column.shape}, but must hold one label a row.")
    if column.dtype == object:
        items, codes = column.ravel(), None
    else:
        items, codes = np.unique(column.ravel(), return_inverse=True)
    seen: dict[str | None, int] = {None: MISSING}
    texts = (item if type(item) is str else _text(item) for item in items)
    coded = np.fromiter((seen.setdefault(text, len(seen) - 1) for text in texts), np.intp)
    return Labels(coded if codes is None else coded[codes], [n for n in seen if n is not None])


def _text(label: Any) -> str | None:
    text = str(label)
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    missing = not isinstance(label, str) and text in {"None", "nan", "NaT", "<NA>"}
    return None if missing else text


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts fold2 before fold10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)], name
