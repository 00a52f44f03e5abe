"""Scores of data that lives on a Dask cluster. Only the accumulators' small sums travel."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

from calipers.analyses.streams.accumulator import Accumulator
from calipers.data.dataset import UNNAMED
from calipers.data.gathering import NanPolicy
from calipers.errors import InputError, require
from calipers.metrics.lookup import Metrics
from calipers.reading.paths import File, files_of
from calipers.reading.reader import Reader
from calipers.reading.request import PREDICTION, Request
from calipers.reading.sources import Opener
from calipers.reading.streaming import Streamer, Tallied, added
from calipers.results.scores import Scores
from calipers.runtime.progress import progress

__all__ = ["score"]

_FAN_IN = 8
State = TypeVar("State")


def score(
    frame: Any,
    *,
    target: str | None = None,
    mean: str | None = None,
    std: str | None = None,
    var: str | None = None,
    members: str | None = None,
    member_std: str | None = None,
    quantiles: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    level: float | None = None,
    by: str | None = None,
    cluster: str | None = None,
    sample_weight: str | None = None,
    metrics: Metrics = None,
    maximize: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Scores:
    """Score one model's predictions in a Dask DataFrame, on whichever scheduler Dask is using.

    Args:
        frame: The Dask DataFrame. Its columns are named as for `calipers.read`.
        metrics: As for `Accumulator`, like the arguments after it.

    Returns:
        `Scores`, as a stream gives them.

    Examples:
        >>> import dask.dataframe as dd
        >>> from calipers.integrations.dask import score
        >>> round(score(dd.read_csv("examples/gp.csv"))["rmse"].value)
        54
    """
    dask = require("dask", "dask")
    empty = Accumulator(
        metrics,
        maximize=maximize,
        confidence_level=confidence_level,
        n_resamples=n_resamples,
        rng=rng,
        nan_policy=nan_policy,
    )
    columns = dict(
        zip(PREDICTION, (mean, std, var, members, member_std, quantiles, lower, upper), strict=True)
    )
    request = Request.of(
        **columns,
        target=target,
        level=level,
        by=by,
        cluster=cluster,
        weight=sample_weight,
        drop_missing=nan_policy == "omit",
    )
    files = files_of(frame._meta)
    chosen = Reader(request, files).cells(files[0]).chosen
    for message in chosen.absent.values():
        raise InputError(message)
    names = {chosen.header[at] for at in (*chosen.numbers, *chosen.labels.values())}
    used = [column for column in frame.columns if str(column) in names]
    tally = dask.delayed(partial(_tally_partition, empty, request), pure=False)
    tallies = [tally(*entry) for entry in enumerate(frame[used].to_delayed())]
    total: Accumulator = _tree(tallies, Accumulator.merge).compute()
    return total.result()


def _tally_partition(empty: Accumulator, request: Request, number: int, frame: Any) -> Accumulator:
    if not len(frame):
        return copy.copy(empty)
    files = files_of(frame)
    opener = Opener(request, frame_name=f"partition {number} of the frame")
    table = Reader(request, files, quiet=True, opener=opener).table(files)
    table.check_measurements(seeks_codes=True)
    return added(copy.copy(empty), table, UNNAMED, request)


def _tree(tasks: list[Any], merge: Callable[[State, State], State]) -> Any:
    """A task that merges these, a few at a time. No task changes its input, as it may run twice."""
    delayed = require("dask", "dask").delayed(partial(_merge_copies, merge), pure=False)
    while len(tasks) > 1:
        tasks = [delayed(*tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def _merge_copies(merge: Callable[[State, State], State], *states: State) -> State:
    return reduce(merge, copy.deepcopy(states))


def _tally_files(client: Any, streamer: Streamer, parts: Sequence[File]) -> Tallied:
    """Tally each file in a task of its own.

    This machine and every worker must find it at the same path.
    """
    reader = streamer.reader()
    for first in streamer.firsts:  # So that the user is told here which columns are used.
        reader.cells(first)

    def anywhere(file: File) -> File:
        return file._replace(source=os.path.abspath(file.source))

    streamer.firsts = list(map(anywhere, streamer.firsts))
    tasks = (partial(streamer.tally, anywhere(part), threads=1) for part in parts)
    futures = [client.submit(task, pure=False) for task in tasks]
    with progress("Reading", len(futures)) as advance:
        for future in require("distributed", "dask").as_completed(futures, loop=client.loop):
            if future.status == "error":
                future.result()
            advance(1)
    tallies = list(map(require("dask", "dask").delayed, futures))
    total: Tallied = client.compute(_tree(tallies, Tallied.merge)).result()
    return total


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            yield client
        except distributed.KilledWorker as error:
            raise InputError(
                f"a task killed each worker that tried it. Are they short of memory? {error}"
            ) from None
