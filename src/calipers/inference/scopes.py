"""The scopes of a result: all rows pooled, each group, and the mean of the groups."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from calipers.data.dataset import Dataset
from calipers.errors import counted, listed
from calipers.inference.balance import Balance
from calipers.inference.design import Design, Settings, assign_units
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.metrics.statistic import Replicates, Statistic
from calipers.metrics.tallies import Units
from calipers.typing import Floats, Ints

ScopeKind: TypeAlias = Literal["pooled", "group", "mean_of_groups"]


@dataclass(frozen=True)
class Scope:
    kind: ScopeKind
    group: str | None
    design: Design


@dataclass(frozen=True)
class Part:
    """Some rows, and how to bind a metric to one model's predictions for them."""

    design: Design
    statistic: Callable[[Metric, str], Statistic]
    # Where groups share clusters: the pooled unit that each of this part's units is.
    pooled_units: Ints | None = None


@dataclass(frozen=True)
class Layout:
    pooled: Part
    groups: dict[str, Part]

    @property
    def scopes(self) -> int:
        return len(self.groups) + 2 if self.groups else 1

    def statistics(
        self, metric: Metric, models: Sequence[str]
    ) -> Iterator[tuple[Scope, list[Statistic]]]:
        """Each scope, with the metric's statistic for each model."""

        def bound(part: Part) -> list[Statistic]:
            return [part.statistic(metric, model) for model in models]

        yield Scope("pooled", None, self.pooled.design), bound(self.pooled)
        by_group = []
        for name, part in self.groups.items():
            by_group.append(bound(part))
            yield Scope("group", name, part.design), by_group[-1]
        if self.groups:
            design, members = self._joint_design()
            means = [self._mean(each, design, members) for each in zip(*by_group, strict=True)]
            yield Scope("mean_of_groups", None, design), means

    def _joint_design(self) -> tuple[Design, list[Ints]]:
        """One resample of all groups: each on its own, unless they have clusters in common."""
        shared = [p.pooled_units for p in self.groups.values() if p.pooled_units is not None]
        balance = Balance.of_mean([part.design.balance for part in self.groups.values()])
        design = replace(self.pooled.design, balance=balance, is_mean_of_groups=True)
        if shared:
            return design, shared
        design = replace(design, strata=tuple(part.design.units for part in self.groups.values()))
        return design, np.split(np.arange(design.units), np.cumsum(design.strata)[:-1])

    def _mean(self, parts: Sequence[Statistic], design: Design, members: list[Ints]) -> Statistic:
        named = zip(self.groups, parts, strict=True)
        if bad := [name for name, part in named if not math.isfinite(part.value)]:
            note = f"Undefined: {counted(len(bad), 'group')} without a value ({listed(bad, 3)})."
            return Statistic(math.nan, note)
        mean = Statistic(math.fsum(part.value for part in parts) / len(parts))
        mean.counted = min(part.counted for part in parts)
        resamplers = [part.resample for part in parts if part.resample]
        references = [part.calibrated for part in parts if part.calibrated]

        def resample(counts: Floats) -> Replicates:
            values, influence = np.zeros(counts.shape[1]), None
            for part, resample_group, units in zip(parts, resamplers, members, strict=True):
                group = resample_group(counts[units])
                # Among shared clusters a draw can miss a whole group, which then keeps its value.
                drawn = counts[units].sum(axis=0) > 0
                values += np.where(drawn, group.values, part.value) / len(parts)
                if group.influence is not None:
                    influence = np.zeros(counts.T.shape) if influence is None else influence
                    influence[:, units] += np.where(drawn[:, None], group.influence, 0) / len(parts)
            return Replicates(values, influence)

        def calibrated(rng: np.random.Generator, rows: int, independent: bool) -> Floats:
            sizes = (round(part.design.balance.effective_rows) for part in self.groups.values())
            draws = [draw(rng, n, independent) for draw, n in zip(references, sizes, strict=True)]
            return np.asarray(np.mean(draws, axis=0))

        mean.resample = resample if resamplers else None
        mean.calibrated = calibrated if references else None
        mean.note = parts[0].note
        return mean


def design_of(data: Dataset, units: int) -> Design:
    clusters = None if data.clusters is None else data.clusters.codes
    balance = Balance.of_rows(len(data), clusters, data.weights)
    return Design(len(data), (units,), balance, clusters is not None, data.weights is not None)


def layout_of(data: Dataset, rows: dict[str, Rows], settings: Settings) -> Layout:
    """Divide data that is in memory into its scopes and their units."""
    rng = settings.generator(0)

    def units_of(data: Dataset) -> tuple[Ints | None, int]:
        if not settings.n_resamples:
            return None, 1
        return assign_units(len(data), None if data.clusters is None else data.clusters.codes, rng)

    def part(data: Dataset, rows: dict[str, Rows], index: Ints | None, size: int) -> Part:
        units = None if index is None else Units(index, size, data.weights)
        return Part(
            design_of(data, size), lambda metric, model: metric.statistic(rows[model], units)
        )

    unit, size = units_of(data)
    members = {} if data.groups is None else data.groups.rows_by_name()
    subsets = {name: data[at] for name, at in members.items()}
    within = sum(len(subset.clusters.names) for subset in subsets.values() if subset.clusters)
    distinct = {name for s in subsets.values() if s.clusters for name in s.clusters.names}
    groups = {}
    for name, subset in subsets.items():
        if unit is not None and within > len(distinct):
            used, index = np.unique(unit[members[name]], return_inverse=True)
            groups[name] = replace(part(subset, subset.rows(), index, len(used)), pooled_units=used)
        else:
            groups[name] = part(subset, subset.rows(), *units_of(subset))
    return Layout(part(data, rows, unit, size), groups)
