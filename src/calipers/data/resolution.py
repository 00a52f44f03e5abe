"""The one policy for what is missing: it is refused, dropped and counted, or kept for the pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from calipers.data import arrays, gaps
from calipers.data.dataset import Dataset
from calipers.data.gaps import PAIRWISE
from calipers.data.labels import numbered
from calipers.data.missing import Gap, Missing, Policy, Unmatched
from calipers.data.notes import Note
from calipers.errors import InputError, counted, listed
from calipers.typing import Bools


class NoSharedRowsError(InputError):
    """Every row is lacking for some model."""


def resolve(data: Dataset, policy: Policy) -> Dataset:
    """The rows that an analysis gets. A dataset can be resolved again, under another policy.

    A row without a target, weight or group is of no use to any model. A row without one model's
    prediction is dropped for all models, unless they are judged pair by pair.
    """
    if data.policy == policy:
        return data
    whole = data if data.whole is None else replace(data.whole, maximize=data.maximize)
    if whole.missing is None and whole.weights is None and not whole.covered:
        return whole.under(policy)
    missing = whole.missing or Missing()
    data, found = _without_blank_blocks(replace(whole, missing=None, whole=whole), missing)
    data = data.under(policy)
    blanks = [gap for gap in found if gap.model is not None and len(data.models) > 1]
    unusable = [gap for gap in found if gap.model is None or len(data.models) == 1]
    refuse_gaps(unusable, policy, missing.remedy)
    if not policy.pairwise:
        hint = "" if "round" in data.roles else f" {PAIRWISE}"
        refuse_gaps(blanks, policy, missing.remedy + hint)

    own_rows = _dropping(gaps.without_blanks(data, by_model(blanks)), missing, unusable)
    if not len(own_rows) and not policy.is_batch:
        raise InputError(f"{arrays.EMPTY} Every row is incomplete, or has weight 0.")
    if policy.pairwise or not (blanks or missing.unmatched):
        return own_rows
    if missing.unmatched and not policy.drop_missing:
        # Such models can still be scored, each on its own rows.
        return replace(own_rows, mismatch=unmatched_message(missing.unmatched))
    shared = _dropping(data, missing, unusable + blanks, missing.unmatched)
    if not len(shared) and not policy.is_batch:
        raise NoSharedRowsError(f"no row is complete for every model. {PAIRWISE}")
    return replace(shared, own_rows=own_rows)


def refuse_gaps(found: Sequence[Gap], policy: Policy, remedy: str = Missing().remedy) -> None:
    """Unless incomplete rows may be dropped."""
    if not found or policy.drop_missing:
        return
    first = min(found, key=lambda gap: gap.rows.argmax())
    rows = counted(int(rows_of(found, len(first.rows)).sum()), "such row")
    count = f" ({rows} in this batch)" if policy.is_batch else f" ({rows})"
    raise InputError(f"{first.first_cell()}: the value is missing{count}.\n{remedy}")


def rows_of(found: Iterable[Gap], size: int) -> Bools:
    """The rows that have any of these gaps."""
    rows = np.zeros(size, dtype=bool)
    for gap in found:
        rows |= gap.rows
    return rows


def dropped_note(found: Sequence[Gap], count: int) -> Note:
    causes = [f"{counted(int(x.rows.sum()), 'row')} (first at {x.first_cell()})" for x in found[:5]]
    causes = list(dict.fromkeys(causes))
    return Note("dropped", count=count, causes="; ".join(causes[:4] + ["..."] * len(causes[4:])))


def unmatched_message(unmatched: Unmatched) -> str:
    total = len(unmatched.rows)
    count = int(unmatched.rows.sum())
    return (
        f"of {counted(total, 'id')}, {count:,} are unmatched: {unmatched.account}.\nIds are text, "
        f"so 01 is not 1. --drop-missing keeps the {total - count:,} that match. {PAIRWISE}"
    )


def by_model(found: Iterable[Gap]) -> dict[str, Bools]:
    rows: dict[str, Bools] = {}
    for gap in found:
        if gap.model is not None:
            rows[gap.model] = rows.get(gap.model, gap.rows) | gap.rows
    return rows


def _without_blank_blocks(data: Dataset, missing: Missing) -> tuple[Dataset, list[Gap]]:
    """A model may lack whole runs, tasks or rounds. Returns the gaps that are left."""
    found = list(missing.gaps)
    if missing.excluded is not None:
        found = [gap._replace(rows=gap.rows & ~missing.excluded) for gap in found]
    columns = [data.roles[x].codes for x in ("task", "round", "run") if x in data.roles]
    if found and columns and len(data.models) > 1:
        block = numbered(*(codes + 1 for codes in columns))[0]
        absent = dict[str, Bools]()
        for model, is_blank in by_model(found).items():
            has = gaps.coverage(data, model)
            rows = has & ~gaps.touched(block, has & ~is_blank)
            if rows.any() and (has & ~rows).any():
                absent[model] = rows
                data = data.noting(Note("blank_blocks", model=model, count=int(rows.sum())))
        data = gaps.without_blanks(data, absent)
        found = [
            gap._replace(rows=gap.rows & ~absent[gap.model]) if gap.model in absent else gap
            for gap in found
        ]
    return data, [gap for gap in found if gap.rows.any()]


def _dropping(
    data: Dataset, missing: Missing, found: list[Gap], unmatched: Unmatched | None = None
) -> Dataset:
    """Drop the rows that have these gaps or are of no use, and add a note on each kind."""
    is_kept = np.ones(len(data), dtype=bool) if missing.excluded is None else ~missing.excluded
    notes = []

    def drop(rows: Bools) -> int:
        count = np.count_nonzero(is_kept & rows)
        is_kept[rows] = False
        return int(count)

    if unmatched:
        notes.append(Note("unmatched", count=drop(unmatched.rows), account=unmatched.account))
    if count := missing.count_unplaced + drop(rows_of(found, len(data))):
        notes.append(dropped_note([*missing.unplaced, *found], count))
    if len(data.covered) == len(data.models):
        is_covered = np.zeros(len(data), dtype=bool)
        for rows in data.covered.values():
            is_covered[rows] = True
        if count := drop(~is_covered):
            notes.append(Note("blank_rows", count=count))
    if data.weights is not None and (count := drop(data.weights == 0)):
        notes.append(Note("weightless", count=count))
    if is_kept.all() and all(map(len, data.models.values())):
        return data.noting(*notes)
    kept = data.take(np.flatnonzero(is_kept))
    return kept.noting(*notes, *gaps.losses(data, kept))


def on_shared_rows(data: Dataset, are_folds: bool, may_lack_tasks: bool = False) -> Dataset:
    """Refuse or drop the runs and tasks that some models lack.

    These count as gaps only once the runs are known.
    """
    lacking = dict(gaps.gaps_within_tasks(data, are_folds))
    for name, rows in () if may_lack_tasks else gaps.whole_gaps(data):
        lacking[name] = lacking.get(name, rows) | rows
    if not lacking:
        return data
    is_lost = np.logical_or.reduce(list(lacking.values()))
    if not data.allows_gaps or is_lost.all():
        examples = "; ".join(_lack(data, *entry) for entry in list(lacking.items())[:3])
        shared = "" if is_lost.all() else ("--drop-missing keeps only what every model has. ")
        raise InputError(
            f"{counted(len(lacking), 'model')} lack{'s' * (len(lacking) == 1)} what others have: "
            f"{examples}.\nIf what they lack is the hard part, they would look better than they "
            f"are. {shared}{PAIRWISE}"
        )
    kept = replace(data.take(np.flatnonzero(~is_lost)), own_rows=data.own_rows or data)
    note = Note("gaps_dropped", count=int(is_lost.sum()), models=list(lacking))
    return kept.noting(note, *gaps.losses(data, kept))


def _lack(data: Dataset, model: str, rows: Bools) -> str:
    roles = [labels for role, labels in data.roles.items() if role in ("task", "round", "run")]
    firsts = np.flatnonzero(rows)[:1000].tolist()
    places = dict.fromkeys(" / ".join(x.names[x.codes[row]] for x in roles) for row in firsts)
    count = counted(int(rows.sum()), "score" if data.kind == "scores" else "row")
    return f'"{model}" lacks {count}' + (f" (in {listed(places, 2)})" if roles else "")


def failed_rows(whole: Dataset) -> Bools:
    """The rows whose measurement is missing or was left out. They were tried all the same."""
    excluded = whole.missing and whole.missing.excluded
    return np.isnan(whole.targets) if excluded is None else np.isnan(whole.targets) | excluded


def blank_rows(whole: Dataset) -> dict[str, Bools]:
    """For each model that has any: the rows that it lists without a prediction."""
    return by_model(_without_blank_blocks(whole, whole.missing)[1]) if whole.missing else {}
