"""Something that the user should know, as a code and its fields. `results.wording` words it."""

from typing import Any


class Note:
    def __init__(self, code: str, **fields: Any) -> None:
        self.code, self.fields = code, fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return f"Note({self.code!r}, {self.fields})"
