"""Scoring files of any size, a batch at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from calipers.analyses.accumulator import Accumulator
from calipers.data import limits
from calipers.errors import InputError
from calipers.reading.cells import Cells, read_batches
from calipers.reading.loading import Request, split_models
from calipers.reading.parts import Part
from calipers.results.rows import Scores
from calipers.runtime.threads import thread_count

# One accumulator for each model, as a file in long format need not interleave its models.
Tallied: TypeAlias = dict[str, Accumulator]
_CELLS_AT_ONCE = 3 << 18


def merged(total: Tallied, more: Tallied) -> Tallied:
    """Add `more` into `total`."""
    for name, accumulator in more.items():
        total[name] = total[name].merge(accumulator) if name in total else accumulator
    limits.check(len(total), limits.MODELS, "models", "Is --model-column the right column?")
    return total


def tally_part(
    request: Request,
    new: Callable[[], Accumulator],
    part: Part,
    *,
    threads: int | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Tallied:
    """Read one file. Batches are summed on threads and merged in order, so results repeat."""
    total: Tallied = {}
    threads = threads or thread_count()
    # Once glibc has seen a block this large freed, it keeps freed memory for reuse. Otherwise every
    # batch's temporary arrays go back to the system, and a fifth of the time goes on page faults.
    np.empty(30 << 20, dtype=np.uint8)

    def tally(cells: Cells) -> Tallied:
        cells.check_targets_and_weights()
        if not request.drop_missing:
            cells.refuse_gaps()
        for at, gap in cells.gaps(("model_column",)):
            raise InputError(f"{cells.where(int(gap.argmax()), at)}: the model is missing.")
        return {
            model: new().update(
                own.column("target"),
                {model: own.prediction(request.columns.level)},
                by=own.column("by"),
                cluster=own.column("cluster"),
                sample_weight=own.column("weight"),
            )
            for model, own in split_models(part.model, cells, len(request.files) > 1).items()
        }

    with part.opened(request) as (source, chosen), ThreadPoolExecutor(threads) as pool:
        size = max(1024, _CELLS_AT_ONCE // sum(map(len, chosen.parts.values())))
        running: deque[Future[Tallied]] = deque()
        for cells in read_batches(source, chosen, size):
            running.append(pool.submit(tally, cells))
            advance(len(cells) / max(source.estimated_rows, 1))
            if len(running) > threads:
                merged(total, running.popleft().result())
        for future in running:
            merged(total, future.result())
    return total


def scores_of(total: Tallied) -> Scores:
    if not total:
        raise InputError("the input is empty: there are no rows to score.")
    scores = side_by_side({name: accumulator.result() for name, accumulator in total.items()})
    note = "A stream gives no findings, and no metric that needs all rows at once."
    if len(total) > 1:
        note += " It does not check that the models cover the same rows."
    return replace(scores, notes=(*scores.notes, note))


def side_by_side(scores: dict[str, Scores]) -> Scores:
    """One result from models that were scored on their own."""

    def notes() -> Iterator[str]:
        for name, own in scores.items():
            yield from (note if len(scores) == 1 else f"{name}: {note}" for note in own.notes)

    return replace(
        next(iter(scores.values())),
        rows=tuple(row for own in scores.values() for row in own),
        findings=tuple(finding for own in scores.values() for finding in own.findings),
        notes=tuple(notes()),
    )
