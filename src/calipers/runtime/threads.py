"""How many threads may run kernels at once."""

import os

from calipers.data import arrays


def thread_count() -> int:
    """`CALIPERS_THREADS`, or else the processors that this process may use."""
    if setting := os.environ.get("CALIPERS_THREADS"):
        return arrays.as_count(int(setting) if setting.isdigit() else setting, "CALIPERS_THREADS")
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, 16)
