"""The one resampling engine. Every model gets the same counts, which is what pairs them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple, TypeAlias

import numpy as np

from calipers.data.arrays import ROUNDING
from calipers.inference.design import Design, Settings
from calipers.metrics.statistic import Statistic
from calipers.runtime.progress import progress
from calipers.runtime.threads import thread_count
from calipers.typing import Floats

# Models a and b, and the sign of b: -1 for their difference, +1 for their sum.
Contrast: TypeAlias = tuple[int, int, int]
_KEPT_COUNTS = 1 << 21


class Draws(NamedTuple):
    """Some statistics on the data and on its resamples. Standard errors need influences."""

    value: Floats  # (statistics,)
    values: Floats  # (statistics, resamples)
    error: Floats | None = None
    errors: Floats | None = None
    # How much of each statistic's variance comes from its few most influential units, from 0 to 1.
    concentration: Floats | None = None


class Counts:
    """One block of resamples: how often each unit was drawn, as (units, lanes)."""

    def __init__(self, by_unit: Floats) -> None:
        self.by_unit = by_unit
        self.roots = np.sqrt(by_unit.T, order="C")


@dataclass
class Engine:
    settings: Settings
    pool: ThreadPoolExecutor
    advance: Callable[[float], None]
    stopped: Event
    kept_counts: dict[tuple[int, int], Counts]

    def run(
        self,
        scope: int,
        design: Design,
        statistics: Sequence[Statistic],
        contrasts: Sequence[Contrast] = (),
        threaded: bool = True,
    ) -> tuple[Draws, Draws]:
        """Resample each statistic, and each contrast of two of them."""
        total, lanes = self.settings.n_resamples, design.lanes

        def block(start: int) -> tuple[Floats, Floats | None, Floats | None]:
            counts = self.kept_counts.get((scope, start))
            if counts is None:
                rng = self.settings.generator(1, scope, start)
                counts = Counts(design.draw(rng, min(lanes, total - start)))
                if scope == 0 and total * design.units <= _KEPT_COUNTS:
                    self.kept_counts[scope, start] = counts
            return self._evaluate(statistics, contrasts, counts)

        starts, blocks = range(0, total, lanes), []
        for result in (self.pool.map if threaded and len(starts) > 1 else map)(block, starts):
            blocks.append(result[:2])
            self.advance(1 / len(starts))
        value = np.array([statistic.value for statistic in statistics])
        values = np.hstack([values for values, _ in blocks])
        a, b, sign = np.array(contrasts, dtype=np.intp).reshape(-1, 3).T
        models = Draws(value, values)
        pairs = Draws(value[a] + sign * value[b], values[a] + sign[:, None] * values[b])
        _, error, influence = self._evaluate(
            statistics, contrasts, Counts(np.ones((design.units, 1)))
        )
        if error is None or influence is None:
            return models, pairs
        errors, n = np.hstack([e for _, e in blocks if e is not None]), len(statistics)
        shares = np.divide(influence[:, 0], error[:n], where=error[:n] > 0, out=0 * influence[:, 0])
        return (
            Draws(value, values, error[:n, 0], errors[:n], np.sqrt((shares**4).sum(axis=1))),
            Draws(pairs.value, pairs.values, error[n:, 0], errors[n:]),
        )

    @np.errstate(all="ignore")
    def _evaluate(
        self, statistics: Sequence[Statistic], contrasts: Sequence[Contrast], counts: Counts
    ) -> tuple[Floats, Floats | None, Floats | None]:
        """For one block of counts: values, standard errors of models then contrasts, influences."""
        values, influences = [], []
        for statistic in statistics:
            if self.stopped.is_set():
                raise InterruptedError
            assert statistic.resample
            replicates = statistic.resample(counts.by_unit)
            values.append(replicates.values)
            if replicates.influence is not None:
                influence = replicates.influence
                influences.append(np.multiply(influence, counts.roots, out=influence))
        if not influences:
            return np.array(values), None, None
        errors = [_norm(influence) for influence in influences]
        for a, b, sign in contrasts:
            errors.append(
                _norm((np.add if sign > 0 else np.subtract)(influences[a], influences[b]))
            )
        return np.array(values), np.array(errors), np.array([each[:1] for each in influences])


def _norm(influence: Floats) -> Floats:
    squares: Floats = np.einsum("lu,lu->l", influence, influence)
    return np.sqrt(squares)


def negligible(value: Floats | float) -> Floats:
    """Differences up to this size, in a metric of this size, come from rounding."""
    return 64 * ROUNDING * np.abs(value)


@contextmanager
def engine(settings: Settings, runs: int) -> Iterator[Engine]:
    """An engine for one call. Leaving early, as on Ctrl-C, stops its threads at their next step."""
    pool, stopped = ThreadPoolExecutor(thread_count()), Event()
    try:
        with progress("Resampling", runs) as advance:
            yield Engine(settings, pool, advance, stopped, {})
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
