"""Factors: the labels by which rows vary together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, numbered, spans, summed
from calipers.data.notes import Note
from calipers.typing import Bools, Ints

# Fewer ids than this that recur over time are the series of interest, and no sample of such.
FEWEST_SAMPLED_SERIES = 20


@dataclass(frozen=True)
class Factor:
    """A level for each row or unit. The levels are a sample, and each adds an error of its own."""

    # What one level is called, as in "40 clusters".
    noun: str
    codes: Ints
    # If the models have different levels: the fewest that any has, of those that have several.
    fewest: int | None = None

    @property
    def count(self) -> int:
        return self.fewest or int(self.codes.max()) + 1

    def take(self, chosen: Ints) -> Self:
        """Levels are numbered as they appear, so their spelling changes no resample."""
        return replace(self, codes=numbered(self.codes[chosen])[0])


def factors_of(data: Dataset) -> list[Factor]:
    """The sampled factors of some rows, beside time and runs. Nesting is read from the codes: an
    id that stays within one cluster adds nothing to it.
    """
    roles = data.roles
    clusters = [Factor("cluster", roles["cluster"].codes)] if "cluster" in roles else []
    ids = roles.get("id")
    if ids is None or len(ids.names) == len(data):
        return clusters
    if "time" in roles:
        is_series = spans(ids.codes, roles["time"].codes) and not clusters
        counts = is_series and len(ids.names) >= FEWEST_SAMPLED_SERIES
    else:
        counts = all(spans(ids.codes, cluster.codes) for cluster in clusters)
    return [*clusters, Factor("id", ids.codes)] if counts else clusters


def levels_had(codes: Ints, has: Bools) -> Ints:
    """How many levels each model has. `has` says which units it has, as (models, units)."""
    return np.asarray(np.count_nonzero(summed(has.astype(float), codes), axis=1))


def factors_of_runs(runs: Labels, has: Bools) -> list[Factor]:
    """Where several columns name the runs, as a seed and a fold do: those whose labels recur.

    `runs` has a row for each run, and `has` says which of them each model has.
    """
    factors = []
    for column in runs.columns():
        levels = levels_had(column.codes, has)
        if ((levels > 1) & (levels < has.sum(axis=1))).any():
            noun = f'draw of "{column.title}"'
            factors.append(Factor(noun, column.codes, int(levels[levels > 1].min())))
    return factors


def never_redrawn(runs: Labels, has: Bools) -> list[Note]:
    """A note on the columns in which no model has a second label, though it has a second run."""
    titles = [f'"{x.title}"' for x in runs.columns() if levels_had(x.codes, has).max() == 1]
    has_runs = has.sum(axis=1).max() > 1
    return [Note("one_draw", columns=" or ".join(titles))] if titles and has_runs else []


def within_tasks(runs: Labels, tasks: Labels) -> Labels:
    """The runs, with a blank for each column that only tells the tasks apart."""
    parts = [
        part if spans(tasks.codes, column.codes) else part.renamed([""] * len(part.names))
        for part, column in zip(runs.parts, runs.columns(), strict=False)
    ]
    return replace(runs, parts=tuple(parts))
