"""From the tables of a request to one whole dataset: every row, and what is missing from it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast, get_args

import numpy as np

from calipers.data import arrays
from calipers.data.column_names import plain
from calipers.data.dataset import Dataset, Role
from calipers.data.gathering import checked
from calipers.data.labels import Labels, numbered
from calipers.data.missing import Gap, Missing, Policy
from calipers.data.notes import Note
from calipers.data.resolution import refuse_gaps, rows_of
from calipers.data.splits import refuse_training_rows, sides_of
from calipers.errors import InputError
from calipers.reading import matching
from calipers.reading.components import with_components
from calipers.reading.history import with_scales
from calipers.reading.laying_out import laid_out
from calipers.reading.measurements import measured, with_sorted_quantiles
from calipers.reading.models import ModelTable, check_models, model_parts
from calipers.reading.origin import origin_of
from calipers.reading.reader import MATCHED, Reader
from calipers.reading.request import Request
from calipers.reading.spelling import Blanks
from calipers.reading.suffixes import cut_into_ranges
from calipers.reading.table import Records
from calipers.reading.task_info import task_info
from calipers.reading.transforms import Transforms
from calipers.runtime.progress import progress

_ONLY_RUN = "only run"


class Unplaced:
    """Sets aside the rows that do not say what they are of, such as those without an id."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.gaps: list[Gap] = []
        self.count = 0

    def without(self, table: Records) -> Records:
        if not (gaps := table.gaps(table.keys("model_column", *matching.IDENTITY))):
            return table
        refuse_gaps(gaps, self.policy)
        rows = rows_of(gaps, len(table))
        self.gaps += gaps
        self.count += int(rows.sum())
        return table.take(~rows)


@progress("Reading")
def whole_dataset(reader: Reader) -> Dataset:
    request = reader.request
    unplaced = Unplaced(Policy(request.drop_missing))
    transforms = Transforms(request.transform)
    parts, metrics = model_parts(reader, unplaced.without)
    parts, notes = _with_truth(reader, [part for part in parts if len(part.table)], unplaced)
    reader.where.check()
    reader.where_in_truth.check()
    if reader.where.rows:
        notes.insert(0, Note("filtered", kept=reader.where.kept, rows=reader.where.rows))
    tables = []
    for part in parts:
        table, more = _prepared(part.table, request, transforms)
        tables.append(table)
        notes += [note for note in more if note not in notes]
    if request.history is not None and not metrics and tables:
        tables, more = with_scales(reader, tables)
        notes += more
    parts = [part._replace(table=table) for part, table in zip(parts, tables, strict=True)]
    if lost := [name for part in parts if not len(part.table) for name in part.models]:
        notes.append(Note("lost_models", names=lost))
    if not (parts := [part for part in parts if len(part.table)]):
        raise InputError(arrays.EMPTY + (" No row passes --where." if reader.where.rows else ""))
    _check_names(parts)
    ranges = cut_into_ranges([part.table for part in parts], Blanks(request.missing))
    notes += [*transforms.notes(), *_passed_over(parts)]

    roles = _roles([part.table for part in parts], request)
    tables_by_model = {part.models[0]: part.table for part in parts}
    alignment = matching.alignment_of(tables_by_model, roles, bool(metrics))
    are_vectors = bool(request.vector or request.component)
    data = laid_out(parts, roles, alignment, metrics, request.censored == "drop", are_vectors)
    if unplaced.count:
        missing = (data.missing or Missing())._replace(
            unplaced=tuple(unplaced.gaps), count_unplaced=unplaced.count
        )
        data = replace(data, missing=missing)
    tasks = data.roles["task"].names if "task" in data.roles else []
    directions, task_directions = request.directions(metrics, tasks) if metrics else ({}, {})
    origin = origin_of(reader, parts, metrics, alignment, data.roles.get("id"))
    data = replace(
        data,
        roles=data.roles | _further_roles(reader, parts, alignment, data.roles),
        notes=(*notes, *data.notes),
        origin=replace(origin, ranges=ranges, transform=transforms.only),
        directions=directions,
        task_directions=task_directions,
        absent=_absent(parts),
    )
    _check_splits(data)
    return checked(with_components(data, request, parts[0].table, reader.truth))


def _check_splits(data: Dataset) -> None:
    """Refuse training rows among held-out ones. Only rows with a target and a prediction count."""
    pooled = (data.roles[role].columns() for role in ("cluster", "run") if role in data.roles)
    columns = data.origin.unused | {x.title: x for labels in pooled for x in labels}
    if not data.absent and (sides := sides_of(columns)):
        is_scored = ~np.isnan(data.targets) | (data.kind == "scores")
        if len(data.models) == 1:
            is_scored &= ~rows_of(data.missing.gaps if data.missing else (), len(data))
        refuse_training_rows(sides_of({title: columns[title][is_scored] for title in sides}))


def _with_truth(
    reader: Reader, parts: list[ModelTable], unplaced: Unplaced
) -> tuple[list[ModelTable], list[Note]]:
    if reader.truth is None or not parts:
        return parts, []
    request = reader.request
    truth = unplaced.without(reader.truth)
    keys = [key for key in truth.keys(*MATCHED) if all(key in p.table.labels for p in parts)]
    tables, notes = matching.with_truth(
        {part.models[0]: part.table for part in parts},
        truth,
        keys,
        request.drop_missing,
        bool(request.where),
    )
    return [x._replace(table=_filtered(reader, tables[x.models[0]])) for x in parts], notes


def _filtered(reader: Reader, table: Records) -> Records:
    """Apply the conditions on the truth's columns, which is possible only once the truth is
    joined.
    """
    where, conditions = reader.where, reader.late_conditions
    if conditions and len(conditions) == len(reader.request.where):
        where.rows += len(table)
        where.kept += len(table)
    for condition in conditions:
        # The truth's own filter has seen every value, also of the rows that no model predicts.
        passes = reader.where_in_truth.passes(
            condition, table.labels["where", plain(condition.column)]
        )
        where.kept -= int((~passes).sum())
        table = table.take(passes)
    return table


def _prepared(
    table: Records, request: Request, transforms: Transforms
) -> tuple[Records, list[Note]]:
    table.check_measurements(request.seeks_codes)
    table, notes = measured(transforms.applied(table), request)
    return table, notes + (with_sorted_quantiles(table) if request.sort_quantiles else [])


def _check_names(parts: list[ModelTable]) -> None:
    names = [name for part in parts for name in part.models]
    check_models(len(names))
    if len(set(names)) < len(names):
        raise InputError(f'the model "{max(names, key=names.count)}" is given twice.')


def _passed_over(parts: list[ModelTable]) -> Iterator[Note]:
    tables = (x for part in parts for x in (part.table, part.table.truth) if x is not None)
    names = (x.chosen.header[at].strip() for x in tables for at in x.chosen.passed_over)
    if columns := list(dict.fromkeys(names)):
        yield Note("passed_over", columns=columns)


def _absent(parts: list[ModelTable]) -> dict[str, str]:
    absent = {role: why for x in reversed(parts) for role, why in x.table.chosen.absent.items()}
    if len(absent) == 2:
        raise InputError(absent["target"])
    return absent


def _roles(tables: list[Records], request: Request) -> dict[str, list[Labels]]:
    """Each table's labels, for the roles that all tables have."""
    roles = {}
    for role in (*get_args(Role), "key"):
        columns = [table.role(role) for table in tables]
        if role == "run" and any(columns):
            columns = [
                labels or Labels(np.zeros(len(table), np.intp), [_ONLY_RUN])
                for labels, table in zip(columns, tables, strict=True)
            ]
        if all(columns):
            roles[role] = cast(list[Labels], columns)
        elif any(columns) and role != "key":
            raise InputError(
                f"only some of the files have a column for --{role}. Add it to every file."
            )
        elif role == "run" and role in request.named:
            raise InputError(f'no file has the column "{request.named[role][0]}" for --run.')
    return roles


def _further_roles(
    reader: Reader,
    parts: list[ModelTable],
    alignment: matching.Alignment,
    roles: dict[Role, Labels],
) -> dict[Role, Labels]:
    """The roles that are in no column of the tables: ids by line, and those from --task-info."""
    found: dict[Role, Labels] = {}
    if None not in parts[0].table.chosen.tasks and "id" not in roles:
        # The targets on one line are of one thing.
        lines = np.concatenate([part.table.record for part in parts])[alignment.firsts]
        found["id"] = Labels.of_codes(numbered(lines)[0])
    return found if reader.request.task_info is None else found | task_info(reader, roles)
