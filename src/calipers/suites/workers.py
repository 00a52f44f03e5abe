"""Calling the model: in this process, in local workers, or on a user's executor."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calipers.data.arrays import as_floats
from calipers.data.predictions import Normal
from calipers.data.predictions.base import centre_of
from calipers.data.predictions.conversion import as_distribution
from calipers.errors import InputError, require
from calipers.suites.error_bars import ErrorBars
from calipers.typing import Floats

# Batches grow or shrink to take about this long: cheap to send, and cheap to lose.
_BATCH_SECONDS = 0.15


class EpisodePrediction(NamedTuple):
    mean: Floats
    # That of a normal prediction. Any other kind is in `bars`.
    std: Floats | None = None
    bars: ErrorBars | None = None

    @classmethod
    def of(cls, given: Any) -> "EpisodePrediction":
        """It is copied at once, so that the model may reuse its buffers."""
        prediction = as_distribution(given, "the prediction")
        if prediction is None:
            return cls(as_floats(given, "the prediction").copy())
        if isinstance(prediction, Normal):
            return cls(prediction.mean.copy(), prediction.std.copy())
        kept = (bars := ErrorBars.of(prediction)).prediction()
        has_centre = kept.offers("mean") or kept.usual_level
        centre = centre_of(kept) if has_centre else bars.numbers.mean(axis=1)
        return cls(np.where(np.isnan(bars.numbers).any(axis=1), np.nan, centre), None, bars)


Finished: TypeAlias = tuple[int, EpisodePrediction | Exception]
Episodes: TypeAlias = list[tuple[int, Any]]


class WorkerPool(NamedTuple):
    """Where batches go, and how many may be on their way at once."""

    submit: Callable[[Episodes], Any]
    capacity: Callable[[], int]


def _attempt(model: Any, episode: Any) -> EpisodePrediction | Exception:
    try:
        return EpisodePrediction.of(getattr(model, "predict", model)(episode))
    except SystemExit as error:
        return RuntimeError(f"the model called sys.exit({error.code!r})").with_traceback(
            error.__traceback__
        )
    except Exception as error:
        return error


class _Turns:
    """The threads of a process share one model, and so its buffers. They call it in turn."""

    lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_Turns, "lock", threading.RLock()))


def _run_batch(model: Any, batch: Episodes) -> tuple[list[Finished], float]:
    """Stop at the first error, but keep what was finished before it."""
    start = time.monotonic()
    finished = list[Finished]()
    for position, episode in batch:
        with _Turns.lock:
            outcome = _attempt(model, episode)
        if isinstance(outcome, Exception):
            finished.append((position, _portable(outcome)))
            break
        finished.append((position, outcome))
    return finished, (time.monotonic() - start) / len(finished)


def _portable(error: Exception) -> Exception:
    """An error that survives the way back from a worker, with its traceback."""
    story = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"In the worker:\n{story}")
    return error


_worker_model: Any = None


def _start_worker(model: Any) -> None:
    global _worker_model
    _worker_model = model
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # Its thread pool does not survive a fork.

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _run_in_worker(batch: Episodes) -> tuple[list[Finished], float]:
    return _run_batch(_worker_model, batch)


@contextmanager
def pool_for(model: Any, workers: int, executor: Any) -> Iterator[WorkerPool | None]:
    if hasattr(executor, "scheduler_info"):
        # A Dask client. As a task's result, the model is sent once, and outlives any worker.
        shared = executor.submit(lambda: model, pure=False)
        try:
            yield WorkerPool(
                lambda batch: executor.submit(_BoundBatch(batch), shared, pure=False),
                lambda: 2 * max(1, sum(executor.nthreads().values())),
            )
        except require("distributed", "dask").KilledWorker as error:
            raise BrokenExecutor from error  # Dask gives up on a task that keeps killing workers.
        except require("distributed.client", "dask").FutureCancelledError as error:
            raise InputError(
                "the cluster did not take the model. Its scheduler and workers must be able to "
                "import it, so install its module there."
            ) from error
    elif executor is not None:
        yield WorkerPool(lambda batch: executor.submit(_run_batch, model, batch), lambda: 64)
    elif workers > 1:
        local = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(model,))
        try:
            yield WorkerPool(lambda batch: local.submit(_run_in_worker, batch), lambda: 2 * workers)
        finally:
            local.shutdown(cancel_futures=True)
    else:
        yield None


class _BoundBatch:
    """Hides a batch from Dask, which would search the lists among a task's arguments."""

    def __init__(self, batch: Episodes) -> None:
        self.batch = batch

    def __call__(self, model: Any) -> tuple[list[Finished], float]:
        return _run_batch(model, self.batch)


def predictions(
    model: Any, episodes: Iterable[tuple[int, Any]], pool: WorkerPool | None
) -> Generator[Finished, None, None]:
    """Each episode's position with its outcome, in the order that they finish."""
    if pool is None:
        yield from ((position, _attempt(model, episode)) for position, episode in episodes)
        return
    waiting = iter(episodes)
    size = 1
    running: set[Any] = set()
    done: SimpleQueue[Any] = SimpleQueue()
    try:
        while True:
            for _ in range(pool.capacity() - len(running)):
                if batch := list(islice(waiting, size)):
                    running.add(future := pool.submit(batch))
                    future.add_done_callback(done.put)
            if not running:
                return
            running.remove(future := done.get())
            finished, seconds_each = future.result()
            size = max(1, min(2 * size, 256, int(_BATCH_SECONDS / max(seconds_each, 1e-6))))
            yield from finished
    finally:
        for future in running:
            future.cancel()
