"""A file may hold the rows that a model was trained on, beside those that it is to be scored on."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from calipers.data.labels import Labels, canonical
from calipers.errors import InputError
from calipers.runtime.shell import shell_word

_TRAINING = r"(train(ing)?|in_sample)"
_HELD_OUT = (
    r"(test(ing)?|val(id(ation)?)?|dev|eval(uation)?|hold_?out|held_?out|out_of_sample|external"
    r"|cal(ib(ration)?)?|ood)"
)
_SET = r"(_?(set|data|split))?"
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
# A column with more labels than this names no split.
_MOST_LABELS = 20
# By column: one of its labels for "training" rows, and one for "held out" rows, as far as seen.
Sides: TypeAlias = dict[str, dict[str, str]]


def sides_of(columns: Mapping[str, Labels]) -> Sides:
    found: Sides = {}
    for title, labels in columns.items():
        # Sorted backwards, "test" comes after "val", and is the one that is kept.
        for name in sorted(labels.names, reverse=True) if len(labels.names) <= _MOST_LABELS else ():
            if side := _side(_plain(title), _plain(canonical(name) or "")):
                found.setdefault(title, {})[side] = name.strip()
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def has_training_rows(groups: Labels) -> bool:
    """Whether some of these groups are training rows, and others held out."""
    sides = sides_of({column.title: column for column in groups.columns()})
    return any(len(labels) == 2 for labels in sides.values())


def _side(title: str, label: str) -> str | None:
    if label not in _TRUTHS:
        if re.fullmatch(rf"{_TRAINING}{_SET}(_?\d+)?", label):
            return "training"
        return "held out" if re.fullmatch(rf"{_HELD_OUT}(_\w+|\d+|set|data)?", label) else None
    if re.fullmatch(rf"(is_?|in_?|used_for_)?{_TRAINING}{_SET}", title) and title != "training":
        return "training" if _TRUTHS[label] else "held out"
    # A bare "test" may be whether a test was positive, and "is_valid" whether a molecule is.
    if re.fullmatch(rf"(is_?|in_?)(test|val|validation|hold_?out){_SET}|test_?set", title):
        return "held out" if _TRUTHS[label] else "training"
    return None


def merged(ours: Sides, theirs: Sides) -> Sides:
    return {title: ours.get(title, {}) | theirs.get(title, {}) for title in ours | theirs}


def refuse_training_rows(sides: Sides) -> None:
    for title, labels in sides.items():
        if len(labels) == 2:
            keep = shell_word(f"{title}={labels['held out']}")
            raise InputError(
                f'the column "{title}" marks some rows as training rows ("{labels["training"]}") '
                f'and others as held out ("{labels["held out"]}"). Scored together, they would '
                f"flatter a model that overfits.\nKeep the held-out rows with --where {keep}, or "
                f"score each kind with --by {shell_word(title)}."
            )
