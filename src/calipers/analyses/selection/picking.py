"""The best k of a pool. Only its leaders are ever sorted or named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from calipers.data import arrays
from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, occurrences
from calipers.data.logarithms import Logarithm
from calipers.data.notes import Note
from calipers.data.predictions import Prediction
from calipers.data.predictions.base import centre_of
from calipers.data.resolution import blank_rows
from calipers.data.variants import SITE, site_of
from calipers.errors import InputError, counted, listed
from calipers.typing import Floats, Ints


class Choice(NamedTuple):
    k: int
    hit: float | None
    exploration: float
    level: float
    max_per_cluster: int | None
    maximize: bool

    @classmethod
    def of(
        cls, k: Any, hit: Any, exploration: Any, level: Any, most: Any, maximize: Any
    ) -> "Choice":
        return cls(
            arrays.as_count(k, "k"),
            None if hit is None else arrays.as_number(hit, "hit"),
            arrays.as_number(exploration, "exploration"),
            arrays.as_level(level, "level"),
            None if most is None else arrays.as_count(most, "max_per_cluster"),
            bool(maximize),
        )

    def on_scale(self, scale: Logarithm | None) -> "Choice":
        """A hit is given in the file's own units."""
        if scale is None or self.hit is None:
            return self
        if self.hit <= -scale.shift:
            raise InputError(f"the hit {self.hit:g} has no logarithm. Give it untransformed.")
        return self._replace(hit=float(scale.forward(self.hit)))

    @property
    def sign(self) -> int:
        return 1 if self.maximize else -1

    def centres(self, prediction: Prediction, title: str) -> Floats:
        """The predicted values, signed so that higher is better."""
        if not prediction.offers("mean") and not prediction.usual_level:
            raise InputError(f"{title} is {prediction.kind}, which gives no value to rank by.")
        if not np.isfinite(centres := centre_of(prediction) * self.sign).all():
            raise InputError(f"{title} has an unbounded interval, which cannot be ranked.")
        return centres

    def scores(self, prediction: Prediction, centres: Floats) -> Floats:
        """What the candidates are ranked by."""
        if self.exploration and not prediction.offers("std"):
            raise InputError(
                f"exploration needs a standard deviation, and the pool is {prediction.kind}."
            )
        return centres + self.exploration * prediction.std if self.exploration else centres


@dataclass
class Pool:
    prediction: Prediction
    # The "id", or else a "name", and the "cluster" of every candidate, as far as they are known.
    roles: dict[str, Labels]
    # Each candidate's position in the input, if some were left out.
    positions: Ints | None = None
    notes: tuple[Note, ...] = ()
    transform: str | None = None
    # The candidates whose target is filled in, if only some are.
    measured: Ints | None = None
    # What the column of ids is called.
    id_title: str | None = None
    # The labels that have no role, in which clusters that the validation shows are looked up.
    unused: dict[str, Labels] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset) -> "Pool":
        """Where only some rows have a target, the others are the candidates."""
        notes = data.notes
        if rest := _unmeasured(data):
            notes = (
                *(x for x in notes if x.code != "dropped"),
                Note("already_measured", count=len(data)),
            )
            data = rest
        positions = np.arange(len(data)) if data.positions is None else data.positions
        roles = {str(role): labels for role, labels in data.roles.items()}
        if (names := data.origin.unused.get(data.origin.row_title)) and "id" not in roles:
            roles["name"] = names[positions]
        records = positions if data.origin.records is None else data.origin.records[positions]
        title = data.origin.column_names.get("id")
        unused = data.labels_without_role()
        return cls(
            only_model(data), roles, records, notes, data.origin.transform, None, title, unused
        )

    def has(self, role: str) -> bool:
        return role in self.roles

    def labels(self, role: str, rows: Ints) -> list[str | None]:
        return list(self.roles[role][rows].texts())

    def clusters_of(self, rows: Ints, column: str | None) -> Labels | None:
        """The declared clusters of some candidates, or else their labels in this column."""
        if "cluster" in self.roles or column is None:
            return self.roles["cluster"][rows] if "cluster" in self.roles else None
        title = column.removesuffix(SITE)
        known = self.roles.get("id") if title == self.id_title else self.unused.get(title)
        if known is None:
            return None
        labels = known[rows]
        labels = labels if title == column else labels.renamed(map(site_of, labels.names))
        return labels if labels.codes.min() >= 0 else None

    def rows_with_ids(self, ids: Sequence[str]) -> Ints:
        known_ids = self.roles["id"]
        wanted = set(ids)
        return np.flatnonzero(
            known_ids.per_row((name in wanted for name in known_ids.names), False, bool)
        )


def _unmeasured(data: Dataset) -> Dataset | None:
    """The rows that were left out only for want of a target."""
    if (whole := data.whole) is None or whole.kind != "predictions" or len(whole.models) > 1:
        return None
    is_open = np.isnan(whole.targets)
    for rows in blank_rows(whole).values():
        is_open &= ~rows
    return whole.take(np.flatnonzero(is_open))


def only_model(data: Dataset) -> Prediction:
    if len(data.models) > 1:
        raise InputError(f"a selection is by one model, and there are {listed(data.models)}.")
    return next(iter(data.models.values()))


class Picked(NamedTuple):
    rows: Ints
    notes: list[Note]


def best_of(
    pool: Pool, scores: Floats, k: int, most: int | None, rng: np.random.Generator
) -> Picked:
    """A score of −∞ is never picked. `most` is how many may come from one cluster."""
    available = int(np.count_nonzero(scores > -np.inf))
    depth = k if most is None else 20 * k
    if k > available:
        raise InputError(f"k is {k:,}, but there are only {counted(available, 'candidate')}.")
    while True:
        depth = min(depth, available)
        rows = rng.permutation(np.flatnonzero(scores >= _kth_largest(scores, depth)))
        rows = eligible = rows[np.argsort(-scores[rows], kind="stable")]
        if most is not None:
            eligible = rows[occurrences(pool.roles["cluster"].codes[rows]) < most]
        if len(eligible) >= k:
            break
        if len(rows) == available:
            raise InputError(
                f"with at most {most:,} of each cluster, only {len(eligible):,} can be picked."
            )
        depth *= 20
    picks = eligible[:k]
    last = scores[eligible[k - 1]]
    tied, taken = (int(np.count_nonzero(scores[x] == last)) for x in (rows, picks))
    return Picked(picks, [Note("tied_cut", tied=tied, taken=taken)] if tied > taken else [])


def _kth_largest(scores: Floats, k: int) -> float:
    """The k-th largest score. That of a sample is a floor, which leaves few scores to partition."""
    if len(sample := scores[::100]) > 10 * k:
        scores = scores[scores >= np.partition(sample, -k)[-k]]
    return float(np.partition(scores, -k)[-k])
