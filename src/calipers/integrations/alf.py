"""Make an existing ALF loop use calipers' metrics, with one line."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper
from typing import Any, Self

from calipers.errors import InputError
from calipers.regression.functions import Ranking
from calipers.regression.registry import BUILT_IN, LISTENERS, regression_metric_registry

__all__ = ["Acceleration", "accelerate"]


class Acceleration:
    """`undo()` puts alf-core's own metrics back, as does leaving a `with` block.

    Examples:
        >>> from calipers.integrations.alf import accelerate
        >>> accelerate().undo()
    """

    def __init__(self, registry: Any) -> None:
        self._registry = registry

    def _put(self, name: str, function: Callable[..., Any], requires_variance: bool) -> None:
        """Enter a function, which remembers what was there before calipers."""
        there = self._registry.metrics.get(name)
        ours = update_wrapper(partial(function), function)
        before = there, self._registry.variance_required.get(name)
        vars(ours).update(_replaces=getattr(there, "_replaces", before), _owner=self)
        self._registry.register(name, ours, requires_variance)

    def undo(self) -> None:
        """Take out what this put in."""
        registry = self._registry
        with suppress(ValueError):
            LISTENERS.remove(self._put)
        for name, function in list(registry.metrics.items()):
            if getattr(function, "_owner", None) is self:
                if function._replaces[0]:
                    registry.register(name, *function._replaces)
                else:
                    del registry.metrics[name], registry.variance_required[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate(*, ranking: Ranking = "exact") -> Acceleration:
    """Put calipers' 18 metrics into alf-core's registry, under the same names and keys.

    Those that you register with calipers, before or after, go there too. Those that you registered
    with alf-core are left alone, also under a built-in name.

    Args:
        ranking: That of the rank metrics. "auto" gives alf-core's simulation up to 1,000 rows.

    Returns:
        An `Acceleration`, which can undo it.

    Examples:
        >>> from calipers.integrations.alf import accelerate
        >>> with accelerate():
        ...     pass  # Run an ALF task here.
    """
    from alf_core.utils.metrics import regression_metric_registry as theirs

    if ranking not in ("auto", "monte_carlo", "exact"):
        raise InputError(f'ranking is "auto", "monte_carlo" or "exact", not {ranking!r}.')
    acceleration = Acceleration(theirs)
    ours = regression_metric_registry
    for name, function in ours.metrics.items():
        there = theirs.metrics.get(name)
        original = getattr(there, "_replaces", [there])[0]
        is_built_in = name in BUILT_IN and function is BUILT_IN[name][0]
        if getattr(original, "__module__", "").startswith("alf_core.") or not (
            original or is_built_in
        ):
            if is_built_in and name.startswith("rank_"):
                function = update_wrapper(partial(function, ranking=ranking), function)
            acceleration._put(name, function, ours.variance_required[name])
    LISTENERS[:] = [acceleration._put]
    return acceleration
