"""Spreading work over the processors."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from calipers.errors import ParameterError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# In a pool's thread, `stopped` is the event that asks it to give up.
_worker = threading.local()


def thread_count() -> int:
    """`CALIPERS_THREADS`, or else the processors that this process may use."""
    if setting := os.environ.get("CALIPERS_THREADS"):
        if not setting.isdecimal() or not int(setting):
            raise ParameterError(f"CALIPERS_THREADS should be a positive integer, not {setting!r}.")
        return int(setting)
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, 16)


def in_parallel(
    function: Callable[[Item], Outcome], items: Sequence[Item], worth_it: bool = True
) -> Iterator[Outcome]:
    """`map`, on threads. Only the outermost call that has several items starts any.

    Few outcomes wait at a time. Leaving early, as on Ctrl-C, stops the threads at their next item.
    """
    stopped = getattr(_worker, "stopped", None)
    if stopped or not worth_it or len(items) < 2 or (threads := thread_count()) < 2:
        for item in items:
            if stopped and stopped.is_set():
                raise InterruptedError
            yield function(item)
        return
    stopped, errors = threading.Event(), np.geterr()

    def start() -> None:
        _worker.stopped = stopped
        np.seterr(**errors)

    pool = ThreadPoolExecutor(threads, initializer=start)
    try:
        waiting = []
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads + 1:
                yield waiting.pop(0).result()
        while waiting:
            yield waiting.pop(0).result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
