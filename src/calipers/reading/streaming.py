"""Scoring files of any size, a batch at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeAlias

import numpy as np

from calipers.analyses.score import side_by_side
from calipers.analyses.streams.accumulator import Accumulator
from calipers.data import arrays, usage
from calipers.data.gathering import checked
from calipers.data.labels import numbered
from calipers.data.missing import Policy
from calipers.data.notes import Note
from calipers.data.resolution import resolve
from calipers.data.splits import Sides, merged, refuse_training_rows, sides_of
from calipers.data.vectors import with_vectors
from calipers.errors import InputError
from calipers.metrics.lookup import needs_spread
from calipers.reading.cells import tidied
from calipers.reading.components import NEEDS_TARGETS
from calipers.reading.intake import Unplaced
from calipers.reading.laying_out import laid_out
from calipers.reading.matching import Alignment
from calipers.reading.measurements import with_sorted_quantiles
from calipers.reading.models import ModelTable, check_models
from calipers.reading.origin import without_spread
from calipers.reading.paths import File
from calipers.reading.reader import Reader, with_fields
from calipers.reading.request import Request
from calipers.reading.table import Records, concatenated
from calipers.results.scores import Scores
from calipers.results.wording import worded
from calipers.runtime.threads import thread_count

_CELLS_AT_ONCE = 3 << 19


@dataclass
class Tallied:
    """One accumulator for each model, as a file in long format need not interleave its models."""

    models: dict[str, Accumulator]
    rows: int = 0
    kept: int = 0
    crossed: int = 0
    # The rows that name no model.
    unplaced: int = 0
    sides: Sides = field(default_factory=dict)
    # The models that have given a spread above 0.
    with_spread: frozenset[str] = frozenset()

    def merge(self, more: "Tallied") -> "Tallied":
        for name, accumulator in more.models.items():
            self.models[name] = (
                self.models[name].merge(accumulator) if name in self.models else accumulator
            )
        check_models(len(self.models))
        self.rows, self.kept = self.rows + more.rows, self.kept + more.kept
        self.crossed += more.crossed
        self.unplaced += more.unplaced
        self.with_spread |= more.with_spread
        self.sides = merged(self.sides, more.sides)
        refuse_training_rows(self.sides)
        return self


Advance: TypeAlias = Callable[[float], None]


class Streamer:
    """Tallies files, here or on other machines. It holds no open file, so it can be sent there."""

    def __init__(self, request: Request, files: Sequence[File], new: Callable[[], Accumulator]):
        fields = [name for file in files if file.keys_have_roles for name in file.keys]
        usage.STREAM.unused(with_fields(request, fields).flags)
        self.request, self.new = request, new
        self.several = len({file.argument for file in files}) > 1
        # The first part of each model shows which columns all of its parts must have.
        firsts = {file.model: file for file in reversed(files)}
        self.firsts = list(reversed(firsts.values()))

    def reader(self, quiet: bool = False) -> Reader:
        return Reader(self.request, self.firsts, quiet)

    def tally(
        self,
        file: File,
        reader: Reader | None = None,
        threads: int | None = None,
        advance: Advance = lambda share: None,
    ) -> Tallied:
        """Read one file. Batches are summed on threads and merged in order, so results repeat."""
        reader = reader or self.reader(quiet=True)
        threads = threads or thread_count()
        before = (reader.where.rows, reader.where.kept)
        total = Tallied({})
        cells = reader.cells(file)
        chosen = cells.chosen
        if self.request.vector and None in chosen.tasks:
            raise InputError(NEEDS_TARGETS)
        if len(chosen.models) > 1 or not (None in chosen.tasks or self.request.vector):
            raise InputError(
                "a stream takes one model and one target, so give each flag once. For the "
                "components of a vector, add --vector."
            )
        if chosen.ranges:
            raise InputError(
                "cutting a column into ranges needs all rows at once. Leave out --stream."
            )
        for message in chosen.absent.values():
            raise InputError(message)
        reader.check_like_first(file, cells)
        # Once glibc has seen a block this large freed, it keeps freed memory for reuse. Otherwise
        # every batch's temporary arrays go back to the system, and much time goes on page faults.
        np.empty(30 << 20, dtype=np.uint8)
        size = max(1024, _CELLS_AT_ONCE // (len(chosen.numbers) + len(chosen.labels)))
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[Tallied]] = deque()
            for table in _whole_lines(cells.tables(size), len(chosen.tasks)):
                running.append(pool.submit(self._tally_table, file, table))
                advance(len(table) / len(chosen.tasks) / max(cells.source.estimated_rows, 1))
                if len(running) > threads:
                    total.merge(running.popleft().result())
            for future in running:
                total.merge(future.result())
        reader.tell_of_lines(file, cells)
        total.rows, total.kept = reader.where.rows - before[0], reader.where.kept - before[1]
        return total

    def _tally_table(self, file: File, table: Records) -> Tallied:
        table = tidied(table)
        tallied = Tallied({})
        table.check_measurements(self.request.seeks_codes)
        unplaced = Unplaced(Policy(self.request.drop_missing, is_batch=True))
        table = unplaced.without(table)
        tallied.unplaced = unplaced.count
        tallied.sides = sides_of(table.unused)
        if self.request.sort_quantiles:
            tallied.crossed = with_sorted_quantiles(table)[0].fields["count"]
        parts = {file.model: table}
        if (labels := table.role("model_column")) is not None:
            check_models(len(labels.names))
            prefix = f"{file.model}: " if self.several and "model" not in file.keys else ""
            rows = labels.rows_by_name()
            parts = {prefix + name: table.take(rows[name]) for name in labels.names}
        for name, of_model in parts.items():
            tallied.models[name] = added(self.new(), of_model, name, self.request)
            tallied.with_spread |= set() if of_model.has_zero_spread() else {name}
        return tallied

    def scores(self, total: Tallied) -> Scores:
        if not total.models:
            raise InputError(arrays.EMPTY)
        scores = side_by_side(
            {name: accumulator.result() for name, accumulator in total.models.items()}
        )
        notes = [Note("filtered", kept=total.kept, rows=total.rows)] if total.rows else []
        certain = [name for name in total.models if name not in total.with_spread]
        points = without_spread(certain, len(total.models), self.request)
        if points and not needs_spread(self.new()._metrics):
            scores = _as_points(scores, points)
            notes.append(Note("zero_spread", models=list(points)))
        notes += [Note("dropped_from_stream", count=total.unplaced)] if total.unplaced else []
        if self.request.sort_quantiles:
            notes.append(Note("sorted_quantiles", count=total.crossed, file="the stream"))
        notes += [Note("streamed"), *([Note("streamed_models")] if len(total.models) > 1 else [])]
        return replace(scores, notes=(*scores.notes, *map(worded, notes)))


def _whole_lines(tables: Iterator[Records], targets: int) -> Iterator[Records]:
    """A batch of lines comes as a table for each target."""
    if targets == 1:
        return tables
    return (concatenated(same) for _, same in groupby(tables, lambda x: x.record[:1].tobytes()))


def _as_points(scores: Scores, models: Sequence[str]) -> Scores:
    """The scores without those that judge the spreads of these models."""
    rows = tuple(x for x in scores if x.model not in models or not needs_spread(x.metric))
    records = {row.metric: scores._metrics[row.metric] for row in rows}
    return replace(scores, rows=rows, _metrics=records)


def added(accumulator: Accumulator, table: Records, model: str, request: Request) -> Accumulator:
    roles = {role: [labels] for role in ("by", "cluster") if (labels := table.role(role))}
    whole = laid_out(
        [ModelTable(table, [model], [])],
        roles,
        Alignment.apart([table]),
        are_vectors=request.vector,
    )
    if request.vector and (components := table.role("task")):
        whole = with_vectors(whole, numbered(table.record)[0], components)
    policy = Policy(request.drop_missing, is_batch=True)
    return accumulator._add_batch(resolve(checked(whole), policy))
