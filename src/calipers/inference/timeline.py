"""Time as an ordered factor: its steps, and how far errors are alike along them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calipers.data.dataset import Dataset
from calipers.data.labels import numbered, rows_by_code
from calipers.data.times import moments
from calipers.inference.autocorrelation import autocorrelation_time, cycle
from calipers.typing import Floats, Ints

# A block spans so many autocorrelation times, as far as these numbers of blocks allow. Ours: set by
# the study's sections "time" and "cycles".
TIMES_IN_A_BLOCK = 12
FEWEST_BLOCKS, MOST_BLOCKS = 4, 40
_PILOT_MODELS = 8


class Axis(NamedTuple):
    # The share of the weight that lies before each unit's step, and the number of steps.
    share: Floats
    steps: int

    @classmethod
    def of(cls, steps: Ints, weights: Floats) -> "Axis":
        by_step = np.bincount(steps, weights)
        return cls(((by_step.cumsum() - by_step / 2) / by_step.sum())[steps], len(by_step))

    def cut(self, count: int) -> Ints:
        """Each unit's stretch, of so many that have about equal weight."""
        return numbered((self.share * count).astype(np.intp))[0]


@dataclass(frozen=True)
class Timeline:
    # Each unit's time step, in order, and its fixed group.
    step: Ints
    group: Ints
    # Each step's place on an even grid, and its name.
    places: Ints
    names: NDArray[np.object_]
    # The steps after which errors repeat themselves, or 0.
    cycle: int
    # The autocorrelation times, in steps, that the cycle and the errors themselves show.
    seasonal_time: float
    error_time: float
    is_overlaid: bool = False

    @classmethod
    def of(cls, data: Dataset) -> "Timeline":
        """The timeline of a dataset, with each row as a unit."""
        labels = data.roles["time"]
        times, steps = np.unique(moments(labels.names, labels.title or "time"), return_inverse=True)
        step = steps[labels.codes]
        places = even_grid(times)
        names = np.array(labels.names, dtype=object)[np.unique(steps, return_index=True)[1]]
        group = data.roles["by"].codes if "by" in data.roles else 0 * step
        # Errors show their dependence more clearly than most metrics' influences do.
        pilot = np.array([np.bincount(step, x, len(times)) for x in _errors(data)], dtype=float)
        period, correlation = cycle(pilot, places)
        seasonal_time = period * (1 + correlation) / (1 - correlation)
        error_time = float(np.median(autocorrelation_time(pilot)))
        return cls(step, group, places, names, period, seasonal_time, error_time)

    @property
    def changes_slowly(self) -> bool:
        """Whether the errors' memory is so long that the whole series is hardly one block."""
        return self.error_time > 2 and len(self.places) < TIMES_IN_A_BLOCK * self.error_time

    def take(self, units: Ints) -> "Timeline":
        kept, step = np.unique(self.step[units], return_inverse=True)
        return replace(
            self,
            step=step,
            group=self.group[units],
            places=self.places[kept],
            names=self.names[kept],
            is_overlaid=False,
        )

    def overlaid(self) -> "Timeline":
        """For a mean of groups. Each group's influences sum to zero, so a block that held a whole
        group would show nothing. So the groups' time axes are also laid over one another.
        """
        return replace(self, is_overlaid=True)

    def axes(self, weights: Floats) -> list[Axis]:
        """The ways to lay out units of these weights from first to last."""
        whole = Axis.of(self.step, weights)
        if not self.is_overlaid:
            return [whole]
        share = np.empty(len(weights))
        steps = []
        for at in filter(len, rows_by_code(self.group)):
            axis = Axis.of(np.unique(self.step[at], return_inverse=True)[1], weights[at])
            share[at] = axis.share
            steps.append(axis.steps)
        return [Axis(share, int(np.median(steps))), whole]

    def blocks(self, axis: Axis) -> Ints:
        """Each unit's block of time. Blocks are long enough to be nearly independent."""
        count = axis.steps / TIMES_IN_A_BLOCK / max(self.error_time, self.seasonal_time)
        return axis.cut(int(min(max(count, FEWEST_BLOCKS), MOST_BLOCKS)))


def even_grid(times: Floats) -> Ints:
    """Ascending times as whole numbers of their usual step."""
    gaps = np.diff(times)
    steps = np.round(gaps / np.median(gaps)).clip(1, 1 << 30) if len(gaps) else gaps
    return np.append(0, steps.cumsum()).astype(np.intp)


def _errors(data: Dataset) -> Iterator[Floats]:
    """Some models' errors and their sizes, centred; or else the targets."""
    names = sorted(name for name, prediction in data.models.items() if prediction.offers("mean"))
    for name in names[:_PILOT_MODELS]:
        rows = data.covered.get(name, slice(None))
        errors = data.models[name].mean - data.targets[rows]
        for values in (errors, np.abs(errors)):
            centred = np.zeros(len(data))
            centred[rows] = values - values.mean()
            yield centred
    if not names:
        yield data.targets - data.targets.mean()
