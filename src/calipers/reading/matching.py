"""Putting the rows of several models, and of a file of true values, side by side."""

from collections.abc import Sequence

import numpy as np

from calipers.errors import InputError, counted, listed
from calipers.reading.cells import Cells
from calipers.typing import Ints


class MismatchError(InputError):
    """Models do not cover the same rows."""


def ids_of(cells: Cells) -> list[tuple[str, ...]]:
    return list(zip(*(cells.labels[at].texts() for at in cells.chosen.parts["id"]), strict=True))


def rows_by_id(title: str, cells: Cells) -> dict[tuple[str, ...], int]:
    ids = ids_of(cells)
    rows = dict(zip(ids, range(len(ids)), strict=True))
    if len(rows) < len(ids):
        again = [row for row, key in enumerate(ids) if rows[key] != row]
        repeated = list(dict.fromkeys(ids[row] for row in again))
        lines = (
            cells.source.locate(int(cells.records[at])) for at in (again[0], rows[repeated[0]])
        )
        raise InputError(
            f"{title} has {counted(len(repeated), 'duplicate id')}: {_examples(repeated)}; the "
            f"first is on {' and '.join(lines)}.\nEach row needs its own id. Give --id once for "
            "each column that it takes, or name the column of models with --model-column. "
            "For replicates, give --cluster in place of --id."
        )
    return rows


def _examples(ids: Sequence[tuple[str, ...]]) -> str:
    return listed((" / ".join(key) for key in ids), 3)


def by_id(
    tables: dict[str, Cells], drop_unmatched: bool, error: type[InputError]
) -> tuple[dict[str, Ints], list[str]]:
    """For each table, the rows of the ids that all have, in the first table's order; and notes."""
    rows = {title: rows_by_id(title, cells) for title, cells in tables.items()}
    everything = {key: None for own in rows.values() for key in own}
    lacking = [
        f"{title} has {counted(len(own), 'row')} and lacks {counted(len(absent), 'id')} "
        f"({_examples(absent)})"
        for title, own in rows.items()
        if len(own) < len(everything) and (absent := [key for key in everything if key not in own])
    ]
    shared = (
        [key for key in everything if all(key in own for own in rows.values())]
        if lacking
        else everything
    )
    account = "; ".join(lacking[:3]) + "; ..." * (len(lacking) > 3)
    if lacking and not (drop_unmatched and shared):
        raise error(
            f"of {counted(len(everything), 'id')}, {len(everything) - len(shared):,} are "
            f"unmatched: {account}.\nIds are text, so 01 is not 1. "
            f"--drop-missing keeps the {len(shared):,} that match."
        )
    note = f"Dropped {counted(len(everything) - len(shared), 'unmatched id')}: {account}."
    positions = {
        title: np.array([own[key] for key in shared], dtype=np.intp) for title, own in rows.items()
    }
    return positions, [note] if lacking else []


def check_same_rows(tables: dict[str, Cells], by_position: bool) -> None:
    """Models on the same rows agree on each row's target, group, cluster and weight."""
    (first_title, first), *others = tables.items()
    remedy = "\nIf the rows are in another order, match them with --id." * by_position
    for title, cells in others:
        if len(cells) != len(first):
            raise MismatchError(
                f"{first_title} has {counted(len(first), 'row')}, "
                f"but {title} has {len(cells):,}.{remedy}"
            )
        for part in ("target", "by", "cluster", "weight"):
            ours, theirs = first.column(part), cells.column(part)
            if ours is None or theirs is None or not len(first):
                continue
            if isinstance(ours, np.ndarray):
                # One file may have been through float32.
                known = np.nan_to_num(ours, nan=np.nan_to_num(ours).max())
                tolerance = min(1e-6 * np.abs(known).max(), 1e-3 * np.ptp(known))
                differs = np.abs(ours - theirs) > tolerance
            else:
                differs = (ours.texts() != theirs.texts()) & (ours.codes >= 0) & (theirs.codes >= 0)
            if differs.any():
                places = (
                    x.where(int(differs.argmax()), x.chosen.parts[part][0]) for x in (first, cells)
                )
                raise MismatchError(
                    f"{first_title} and {title} disagree in {int(differs.sum()):,} of "
                    f"{counted(len(first), 'row')}, first at {' and '.join(places)}.{remedy}"
                )
