"""Reading stored data into types, which msgspec checks."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypedDict, TypeVar

import msgspec

from calipers.results.wording import Worded

Kind = TypeVar("Kind")
Level: Any = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Size: Any = Annotated[float, msgspec.Meta(ge=0)]


def some(kind: Any) -> Any:
    """The type of a tuple with at least one entry of a kind."""
    return Annotated[tuple[kind, ...], msgspec.Meta(min_length=1)]


def record(**types: Any) -> Any:
    """A dictionary with these keys."""
    return TypedDict("Record", types)  # type: ignore[operator]


def typed(stored: Any, kind: type[Kind]) -> Kind:
    notes = stored.get("notes")
    if isinstance(notes, list) and len(notes) == len(codes := stored.get("note_codes", ())):
        said = zip(notes, codes, strict=True)
        stored = stored | {
            "notes": [Worded.of(x, str(code)) if isinstance(x, str) else x for x, code in said]
        }
    return msgspec.convert(_with_nan(stored), kind)


def fields(stored: Mapping[str, Any], **types: Any) -> tuple[Any, ...]:
    """Some fields of an object, each as its type."""
    return msgspec.structs.astuple(typed(stored, msgspec.defstruct("Stored", list(types.items()))))


def _with_nan(stored: Any) -> Any:
    """JSON has no NaN, so a row's undefined value or difference is stored as null."""

    def row(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        return entry | {
            key: math.nan for key in ("value", "difference") if entry.get(key, 0) is None
        }

    return {key: list(map(row, x)) if isinstance(x, list) else x for key, x in stored.items()}
