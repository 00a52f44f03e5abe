"""Factors: the labels by which rows vary together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calipers.data.column_names import names_fold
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
    # If its levels are folds: what their variance is multiplied by.
    overlap: float = 1.0

    @property
    def count(self) -> int:
        return self.fewest or int(self.codes.max()) + 1

    def take(self, chosen: Ints) -> Self:
        """Levels are numbered as they appear, so their spelling changes no resample."""
        return replace(self, codes=numbered(self.codes[chosen])[0])


def factors_of(data: Dataset) -> list[Factor]:
    """The cells of a vector vary together, which is one more factor unless another covers it."""
    factors = _of_roles(data)
    if (vector := data.observations.vector) is None:
        return factors
    time = data.as_if_declared().roles.get("time")
    wider = [x.codes for x in (*factors, time) if x is not None]
    is_covered = not all(spans(vector, codes) for codes in wider)
    return factors if is_covered else [*factors, Factor("row", numbered(vector)[0])]


def _of_roles(data: Dataset) -> list[Factor]:
    """The sampled factors of some rows, beside time and runs. Nesting is read from the codes: an
    id that stays within one cluster adds nothing to it.
    """
    roles = data.as_if_declared().roles
    labels = [x.labels for x in data.inferred if x.role == "cluster" and x.is_used]
    labels = labels or ([roles["cluster"]] if "cluster" in roles else [])
    clusters = [Factor("cluster", column.codes) for column in labels]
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


def overlap(tests: int, share: float) -> float:
    """The factor on the variance of the mean of so many scores, each tested on this share of the
    rows and trained on the rest (Nadeau and Bengio, 2003). They train on each other's rows, and so
    agree more than new data would.
    """
    return 1 + tests * share / (1 - share)


def overlap_by_name(labels: Labels) -> float:
    """Nadeau and Bengio's factor on the variance if a column is named as folds are, and otherwise
    1.
    """
    folds = max((len(x.names) for x in labels.columns() if names_fold(x.title)), default=1)
    return overlap(len(labels.names), 1 / folds) if folds > 1 else 1.0


def factors_of_runs(runs: Labels, has: Bools) -> list[Factor]:
    """The factors whose labels recur, where several columns name the runs, as a seed and a fold do.

    `runs` has a row for each run, and `has` says which of them each model has.
    """
    factors = []
    for column in runs.columns():
        levels = levels_had(column.codes, has)
        if ((levels > 1) & (levels < has.sum(axis=1))).any():
            noun = f'draw of "{column.title}"'
            fewest = int(levels[levels > 1].min())
            factors.append(Factor(noun, column.codes, fewest, overlap_by_name(column)))
    return factors


def notes_on_runs(runs: Labels, has: Bools) -> list[Note]:
    """Notes on the columns that are folds, and on those in which no model has a second label."""
    if has.sum(axis=1).max() < 2:
        return []
    notes = [
        Note("inferred_folds", column=x.title) for x in runs.columns() if overlap_by_name(x) > 1
    ]
    titles = [f'"{x.title}"' for x in runs.columns() if levels_had(x.codes, has).max() == 1]
    return notes + ([Note("one_draw", columns=" or ".join(titles))] if titles else [])


def within_tasks(runs: Labels, tasks: Labels) -> Labels:
    """The runs, with a blank for each column that only tells the tasks apart."""
    parts = [
        part if spans(tasks.codes, column.codes) else part.renamed([""] * len(part.names))
        for part, column in zip(runs.parts, runs.columns(), strict=False)
    ]
    return replace(runs, parts=tuple(parts))
