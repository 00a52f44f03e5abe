"""Make an existing ALF loop use calipers' metrics, with one line."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, Self

from calipers.errors import InputError
from calipers.regression.functions import Ranking
from calipers.regression.registry import BUILT_IN

__all__ = ["Acceleration", "accelerate"]


class Acceleration:
    """`undo()` puts alf-core's own metrics back, as does leaving a `with` block.

    Examples:
        >>> from calipers.integrations.alf import accelerate
        >>> accelerate().undo()
    """

    def __init__(self, metrics: dict[str, Any], swaps: dict[str, tuple[Any, Any]]) -> None:
        self._metrics, self._swaps = metrics, swaps

    def undo(self) -> None:
        for name, (theirs, ours) in self._swaps.items():
            if self._metrics.get(name) is ours:
                self._metrics[name] = theirs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate(*, ranking: Ranking = "exact") -> Acceleration:
    """Put calipers' 18 metrics into alf-core's registry, under the same names and keys.

    Metrics that you registered are left alone, also under a built-in name.

    Args:
        ranking: That of the rank metrics. "auto" gives alf-core's simulation up to 1,000 rows.

    Returns:
        An `Acceleration`, which can undo it.

    Examples:
        >>> from calipers.integrations.alf import accelerate
        >>> with accelerate():
        ...     pass  # Run an ALF task here.
    """
    from alf_core.utils.metrics import regression_metric_registry

    if ranking not in ("auto", "monte_carlo", "exact"):
        raise InputError(f'ranking is "auto", "monte_carlo" or "exact", not {ranking!r}.')
    metrics, swaps = regression_metric_registry.metrics, {}
    for name, (function, _) in BUILT_IN.items():
        # After an earlier call the entry is ours, and remembers the one that it replaced.
        theirs = getattr(metrics.get(name), "_replaces", metrics.get(name))
        if getattr(theirs, "__module__", "").startswith("alf_core."):
            options = {"ranking": ranking} if name.startswith("rank_") else {}
            ours: Callable[..., Any] = update_wrapper(partial(function, **options), function)
            vars(ours)["_replaces"] = theirs
            metrics[name], swaps[name] = ours, (theirs, ours)
    return Acceleration(metrics, swaps)
