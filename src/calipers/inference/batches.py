"""Subsets of a dataset, gathered so that many of them are evaluated in one call."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from calipers.data.dataset import Dataset
from calipers.data.labels import stable_order
from calipers.inference.design import TRANSFORMED_UNITS, Design
from calipers.inference.estimates import Subset
from calipers.kernels.ranks import run_bounds
from calipers.kernels.slices import Slices
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Statistic
from calipers.typing import Floats, Ints

_ROWS_AT_ONCE = 1 << 16
_SUBSETS_AT_ONCE = 128
# Each size of group costs a batch and its own resamples. Past this many sizes, groups are padded
# with empty units, by up to an eighth. Small ones have few sizes, and large ones fill a batch.
_MOST_SIZES = 16
_PADDING = 9 / 8
_PADDED_SIZES = range(101, 8000)


class Block(NamedTuple):
    """One model's rows in a batch. They lie in a slice for each subset and run."""

    slices: Slices
    subset: Ints
    run: Ints
    # Each row's unit within its subset. None: its place there.
    unit: Ints | None
    weights: Floats | None


@dataclass
class Batch:
    """Subsets whose designs have the same shape."""

    subsets: list[Subset]
    design: Design
    # Which of the whole dataset's units each subset's own are: (subsets, units).
    pooled_units: Ints
    # The number of runs in the whole dataset, or 0 if it has no such role.
    runs: int
    blocks: dict[str, Block]
    rows: dict[str, Rows]
    # If the runs were only inferred, values are of all rows at once. This has them run by run.
    in_runs: "Batch | None" = field(default=None, kw_only=True)
    made_of: "tuple[Dataset, Sequence[Member]] | None" = field(default=None, kw_only=True)

    def part(self, model: str, subsets: Ints) -> "Batch":
        """One model in some of the subsets."""
        assert self.made_of
        data, members = self.made_of
        return batch_of(data.with_models([model]), [members[at] for at in subsets])

    def statistic(self, metric: Metric, model: str) -> Statistic:
        return metric.statistic(self.rows[model])

    def slice_rows(self, model: str) -> Ints:
        """The number of rows in each of a model's slices."""
        return self.blocks[model].slices.sizes

    def count_rows(self, model: str) -> Ints:
        subset = self.blocks[model].subset
        return np.bincount(subset, self.slice_rows(model), len(self.subsets)).astype(np.intp)


class Member(NamedTuple):
    subset: Subset
    rows: Ints
    design: Design
    pooled_units: Ints

    def padded(self, like: "Member") -> "Member":
        """The empty units stand for some of the other's, as no pooled unit may come twice."""
        spare = like.pooled_units[
            ~np.isin(like.pooled_units, self.pooled_units, kind="sort", assume_unique=True)
        ]
        units = np.append(self.pooled_units, spare)[: like.design.size]
        return self._replace(design=self.design.padded(len(units)), pooled_units=units)


def members_of(design: Design, groups: dict[str, Ints]) -> list[Member]:
    return [Member(Subset("group", name), at, *design.take(at)) for name, at in groups.items()]


def whole_batch(data: Dataset, design: Design) -> Batch:
    return batch_of(data, [Member(Subset(), np.arange(len(data)), design, np.arange(design.size))])


def evened(members: list[Member]) -> list[Member] | None:
    """The members, padded so that those of nearly one size have the same. None if few differ."""

    def step(member: Member) -> int | None:
        design = member.design
        if design.size not in _PADDED_SIZES or design.sampled or design.crossed:
            return None
        # One step ends where the scale of a test changes, so that none lies across it.
        return math.ceil(math.log(design.size / TRANSFORMED_UNITS, _PADDING))

    by_size = sorted((x for x in members if step(x) is not None), key=lambda x: x.design.size)
    if len({x.design.size for x in by_size}) <= _MOST_SIZES:
        return None
    largest = {step(x): x for x in by_size}
    return [x.padded(largest[step(x)]) if step(x) in largest else x for x in members]


def alike(members: Sequence[Member]) -> Iterator[list[Member]]:
    """The members, in lists that can each be a batch."""
    by_shape: dict[Hashable, list[Member]] = {}
    for member in members:
        by_shape.setdefault(member.design.shape, []).append(member)
    for alike in by_shape.values():
        step = max(1, min(_SUBSETS_AT_ONCE, _ROWS_AT_ONCE // max(len(m.rows) for m in alike)))
        yield from (alike[at : at + step] for at in range(0, len(alike), step))


def batches_of(data: Dataset, members: Sequence[Member]) -> list[Batch]:
    return [batch_of(data, same) for same in alike(members)]


def batch_of(data: Dataset, members: Sequence[Member]) -> Batch:
    sizes = [len(member.rows) for member in members]
    first = members[0]
    rows = np.concatenate([member.rows for member in members]) if members[1:] else first.rows
    runs = len(data.roles["run"].names) if "run" in data.roles else 0
    cell = np.arange(len(members)).repeat(sizes)
    unit = None
    if first.design.unit is not None:
        unit = np.concatenate([np.asarray(member.design.unit) for member in members])
    elif runs or data.covered or first.design.unpadded is not None:
        unit = Slices.of_sizes(sizes).places()
    if runs and unit is not None:
        cell = cell * runs + data.roles["run"].codes[rows]
        order = stable_order(cell)
        rows = rows[order]
        cell = cell[order]
        unit = unit[order]
    bare = replace(data, roles={}, inferred=()).take(rows)

    def block(at: Ints | slice) -> Block:
        bounds = run_bounds(cell[at])  # type: ignore[arg-type]
        subset, run = np.divmod(cell[at][bounds[:-1]], runs or 1)
        columns = (None if column is None else column[at] for column in (unit, bare.weights))
        return Block(Slices(bounds), subset, run, *columns)  # type: ignore[arg-type]

    whole = block(slice(None))
    shared = dict[str, Any]()
    blocks = {
        name: block(bare.covered[name]) if name in bare.covered else whole for name in bare.models
    }
    views = {
        name: Rows(
            bare.observations.take(bare.covered.get(name, slice(None))),
            prediction,
            blocks[name].weights,
            data.maximize,
            blocks[name].slices,
            {} if name in bare.covered else shared,
        )
        for name, prediction in bare.models.items()
    }
    design = Design.together([member.design for member in members])
    pooled_units = np.array([member.pooled_units for member in members])
    declared = data.as_if_declared()
    in_runs = batch_of(declared, members) if "run" in declared.roles and not runs else None
    subsets = [member.subset for member in members]
    return Batch(
        subsets, design, pooled_units, runs, blocks, views, in_runs=in_runs, made_of=(data, members)
    )
