"""Scoring files of any size, a batch at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from calipers import limits
from calipers.errors import InputError
from calipers.inference.accumulator import Accumulator
from calipers.inference.results import Scores
from calipers.kernels.threads import thread_count
from calipers.tables.cells import Cells, read_batches
from calipers.tables.columns import PREDICTION
from calipers.tables.loading import OF_ROWS, Request, model_names, split_models
from calipers.tables.sources import opened

# One accumulator for each model, as a file in long format need not interleave its models.
Tallied: TypeAlias = dict[str, Accumulator]
PARTS = ("target", *PREDICTION, "model_column", *OF_ROWS)
_CELLS_AT_ONCE = 3 << 18


def parts_of(request: Request) -> list[tuple[str, str]]:
    """Each file to read, with its model's name. A folder is one model, in parts."""
    if request.truth is not None or request.columns.id:
        raise InputError(
            "a stream cannot match rows by id. Join the files first, or do not stream."
        )
    parts = []
    for file, name in zip(request.files, model_names(request.files), strict=True):
        found = [file]
        if (folder := Path(file)).is_dir():
            paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
            # Spark and others leave files such as _SUCCESS and .part-0.crc beside the parts.
            found = [
                str(p) for p in paths if all(x[0] not in "._" for x in p.relative_to(folder).parts)
            ]
        if not found:
            raise InputError(f"the folder {file} holds no files.")
        parts += [(part, name) for part in found]
    return parts


def merged(total: Tallied, more: Tallied) -> Tallied:
    """Add `more` into `total`."""
    for name, accumulator in more.items():
        total[name] = total[name].merge(accumulator) if name in total else accumulator
    limits.check(len(total), limits.MODELS, "models", "Is --model-column the right column?")
    return total


def tally_part(
    request: Request,
    new: Callable[[], Accumulator],
    part: tuple[str, str],
    *,
    quietly: bool = True,
    threads: int | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Tallied:
    """Read one file. Batches are summed on threads and merged in order, so results repeat."""
    file, name = part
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
            for model, own in split_models(name, cells, prefix=len(request.files) > 1).items()
        }

    with opened(file, request.columns.recognises) as source, ThreadPoolExecutor(threads) as pool:
        chosen = request.choose(source, PARTS, quietly)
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
