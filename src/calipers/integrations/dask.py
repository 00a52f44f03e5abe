"""Scores of data that lives on a Dask cluster. Only the accumulators' small sums travel."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from calipers.analyses.accumulator import Accumulator
from calipers.data.dataset import NanPolicy
from calipers.errors import InputError, require
from calipers.metrics.lookup import Metrics
from calipers.reading import streaming
from calipers.reading.cells import prediction_of
from calipers.reading.columns import PREDICTION, Chosen, Columns, choose
from calipers.reading.loading import OF_ROWS, Request
from calipers.reading.parts import Part
from calipers.results.rows import Scores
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

    The column arguments are the command line's flags: columns with usual names need none, and
    `members`, `member_std` and `quantiles` are glob patterns. The rest are those of `Accumulator`.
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
    given = target, mean, std, var, members, member_std, quantiles, lower, upper
    columns = Columns(*given, by=by, cluster=cluster, weight=sample_weight, level=level)
    frame = frame.rename(columns=str)
    chosen = choose("the frame", list(frame.columns), columns, ["target", *PREDICTION, *OF_ROWS])
    used = list(dict.fromkeys(chosen.header[at] for own in chosen.parts.values() for at in own))
    tally = dask.delayed(partial(_tally_partition, empty, chosen, level), pure=False)
    tallies = [tally(partition) for partition in frame[used].to_delayed()]
    total: Accumulator = _tree(tallies, Accumulator.merge).compute()
    return total.result()


def _tally_partition(
    empty: Accumulator, chosen: Chosen, level: float | None, frame: Any
) -> Accumulator:
    def get(part: str) -> Any:
        names = [chosen.header[at] for at in chosen.parts.get(part, ())]
        return frame[names] if names else None

    extras = {"by": get("by"), "cluster": get("cluster"), "sample_weight": get("weight")}
    return copy.copy(empty).update(get("target"), prediction_of(chosen, get, level), **extras)


def _tree(tasks: list[Any], merge: Callable[[State, State], State]) -> Any:
    """A task that merges these, a few at a time. No task changes its input, as it may run twice."""
    delayed = require("dask", "dask").delayed(partial(_merge_copies, merge), pure=False)
    while len(tasks) > 1:
        tasks = [delayed(*tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def _merge_copies(merge: Callable[[State, State], State], *states: State) -> State:
    return reduce(merge, copy.deepcopy(states))


def _tally_files(
    client: Any, request: Request, new: Callable[[], Accumulator], parts: Sequence[Part]
) -> streaming.Tallied:
    """One task for each file, which this machine and every worker must find at the same path."""
    distributed = require("distributed", "dask")
    tally = partial(streaming.tally_part, replace(request, tell=print), new, threads=1)
    futures = []
    for part in parts:
        if part.expected is None:  # Its columns are chosen here, where the user is told of them.
            with part.opened(request) as (_, chosen):
                part = replace(part, expected=chosen)
        task = partial(tally, replace(part, file=str(Path(part.file).absolute())))
        futures.append(client.submit(task, pure=False))
    with progress("Reading", len(futures)) as advance:
        for future in distributed.as_completed(futures):
            if future.status == "error":
                future.result()
            advance(1)
    tallies = list(map(require("dask", "dask").delayed, futures))
    total: streaming.Tallied = client.compute(_tree(tallies, streaming.merged)).result()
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
