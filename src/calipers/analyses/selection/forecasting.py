"""A selection's forecast: what it rests on, and whether it can be made at all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import kolmogorov

from calipers.analyses.selection.picking import Choice, Pool, only_model
from calipers.data.dataset import Dataset
from calipers.data.labels import stacked
from calipers.data.notes import Note
from calipers.inference import forecast
from calipers.inference.conformal import rows_needed
from calipers.inference.forecast import Candidates, Forecaster, Range, Shift, Validation
from calipers.results.selection import Basis, Forecast
from calipers.results.wording import paragraph
from calipers.typing import Floats, Ints

_MOST_COMPARED = 20_000
# A pool is unlike the validation if their distributions significantly differ by this much
# somewhere.
_LEAST_GAP, _SIGNIFICANCE = 0.15, 0.001
# With less of the pool than this in the validation's range of predictions, nothing can be said.
_LEAST_OVERLAP = 0.05
# So many targets of one sign show that the other sign cannot be.
_ROWS_TO_SHOW_A_SIGN = 20


@dataclass
class BatchForecast:
    """Forecasts what some picks will measure.

    `centres` are the candidates' predictions, higher for better, and −∞ for one that is left out.
    """

    pool: Pool
    centres: Floats
    picks: Ints
    validation: Dataset
    choice: Choice
    confidence_level: float

    def __post_init__(self) -> None:
        self.sign, open_count = self.choice.sign, int(np.count_nonzero(self.centres > -np.inf))
        self.roles = self.validation.as_if_declared().roles
        self.known = self._known()
        self.picked, self.random = (
            self._batch(self.picks, len(self.picks)),
            self._batch(self._open_rows(open_count), open_count),
        )
        # How far the picks' true scores may lie below their predictions. Half of it is expected.
        self.drop = 0.0
        if self.choice.max_per_cluster is not None:
            self.drop = forecast.isolation(
                self.centres, self.pool.roles["cluster"].codes, self.picks
            )
        self.basis: Basis = "withheld"
        if not (reasons := list(self._obstacles())):
            reasons = list(self._shifts())
            self.basis = "shifted" if reasons else "exchangeable"
        self.note = paragraph(reasons)

    def _known(self) -> Validation:
        """The validation, with one row for each id."""
        data = self.validation
        scores = self.choice.centres(only_model(data), "the validation")
        clusters, ids = self.roles.get("cluster"), self.roles.get("id")
        items = ids.codes if ids else np.arange(len(data))
        counts = np.bincount(items)
        firsts = np.unique(items, return_index=True)[1]
        scores, targets = (np.bincount(items, x) / counts for x in (scores, data.targets))
        return Validation(scores, targets, clusters.codes[firsts] if clusters else None)

    def _open_rows(self, count: int) -> Ints:
        """The candidates that may be picked, or a random sample of them if they are very many."""
        if count == len(self.picks):
            return self.picks
        rows = np.arange(len(self.centres) if count <= _MOST_COMPARED else 0)
        if not len(rows):
            draws = _MOST_COMPARED * len(self.centres) // count
            rows = np.random.default_rng(0).integers(len(self.centres), size=draws)
        return rows[self.centres[rows] > -np.inf]

    def _batch(self, rows: Ints, among: int) -> Candidates:
        rows = np.sort(rows)
        inferred = (x.columns for x in self.validation.inferred if x.role == "cluster")
        ours = self.roles.get("cluster")
        column = next(iter(next(inferred, ())), None)
        theirs = ours and self.pool.clusters_of(rows, column)
        # The validation's names come first, so its codes stay as they are.
        clusters = stacked([ours, theirs]).codes[len(ours) :] if ours and theirs else None
        return Candidates(self.centres[rows], clusters, among, len(self.picks))

    def _obstacles(self) -> Iterator[Note]:
        known = self.known
        pool = self.random.scores
        if len(known.scores) < forecast.FEWEST_ROWS:
            yield Note(
                "no_forecast", count=len(known.scores), needed=forecast.FEWEST_ROWS, noun="row"
            )
        elif (
            known.clusters is not None
            and (count := len(np.unique(known.clusters))) < forecast.FEWEST_CLUSTERS
        ):
            yield Note("no_forecast", count=count, needed=forecast.FEWEST_CLUSTERS, noun="cluster")
        elif np.mean((known.scores.min() <= pool) & (pool <= known.scores.max())) < _LEAST_OVERLAP:
            yield Note("pool_apart", **self._medians())

    def _shifts(self) -> Iterator[Note]:
        roles = self.roles
        clusters = self.picked.clusters
        if "run" in roles:
            yield Note("cross_validated")
        if "round" in roles:
            yield Note("earlier_rounds")
        if clusters is not None and np.mean(clusters >= len(roles["cluster"].names)) > 0.5:
            yield Note("new_clusters")
        if self._is_unlike():
            yield Note("unlike_pool", **self._medians())

    def _medians(self) -> dict[str, float]:
        both = {"pool": self.random.scores, "validation": self.known.scores}
        return {name: self.sign * float(np.median(batch)) for name, batch in both.items()}

    def _is_unlike(self) -> bool:
        """Whether the pool's predictions differ from the validation's, by a Kolmogorov–Smirnov
        test.
        """
        ours, theirs = np.sort(self.random.scores), np.sort(self.known.scores)
        both = np.concatenate([ours, theirs])
        gap = np.abs(
            np.subtract(*(x.searchsorted(both, "right") / len(x) for x in (ours, theirs)))
        ).max()
        chance = kolmogorov(gap / math.sqrt(1 / len(ours) + 1 / len(theirs)))
        return bool(gap > _LEAST_GAP and chance < _SIGNIFICANCE)

    def _forecaster(self, batch: Candidates, drop: float) -> Forecaster:
        """The forecaster for a batch whose true scores are `drop` below its predictions."""
        shift = None
        values = self.sign * self.known.scores
        targets = self.known.targets
        if self.basis == "shifted":
            is_on_scale = (
                abs(values.mean() - targets.mean()) < targets.std() / 2
                and values.std() < 2 * targets.std()
            )
            shift = Shift(self.sign * float(batch.scores.mean()) if is_on_scale else None)
        return Forecaster(
            self.known, batch._replace(scores=batch.scores - drop), shift, self.confidence_level
        )

    def _possible(self, values: Floats) -> Floats:
        targets = self.known.targets
        if len(targets) < _ROWS_TO_SHOW_A_SIGN:
            return values
        return values.clip(0 if targets.min() >= 0 else None, 0 if targets.max() <= 0 else np.inf)

    def forecasts(self) -> Iterator[Forecast]:
        for prefix, batch, drop in (("", self.picked, self.drop), ("random_", self.random, 0)):
            for quantity in ("mean", *([] if self.choice.hit is None else ["hits"])):
                if self.basis == "withheld":
                    yield Forecast(prefix + quantity, math.nan, None, None, self.note, self.basis)
                    continue
                value, low, high = self._range(batch, drop, quantity)
                flat = [Note("no_width", noun="validation row like the picks")] * (low == high)
                note = " ".join(filter(None, [self.note, paragraph(flat)])) or None
                yield Forecast(prefix + quantity, value, low, high, note, self.basis)

    def _range(self, batch: Candidates, drop: float, quantity: str) -> Range:
        """The picks may be as good as their predictions say, or only as good as `drop` less."""
        forecasters = (self._forecaster(batch, part) for part in dict.fromkeys([drop / 2, 0, drop]))
        middle, *ends = (
            x.mean() if quantity == "mean" else x.hits(self.choice.hit or 0, self.sign)
            for x in forecasters
        )
        found = middle.holding(middle.value, *(end for other in ends for end in other))
        return Range(*self._possible(np.array(found)).tolist()) if quantity == "mean" else found

    @property
    def rows_for_intervals(self) -> int:
        return max(forecast.FEWEST_ROWS, rows_needed(self.choice.level))

    def pick_intervals(self) -> Floats | None:
        """The ends of each pick's interval, as (2, picks)."""
        if self.basis == "withheld" or len(self.known.scores) < self.rows_for_intervals:
            return None
        forecaster = self._forecaster(self.picked, self.drop / 2)
        scores = self.centres[self.picks] - self.drop / 2
        return self._possible(
            np.array(forecaster.each(scores, self.choice.level, self.rows_for_intervals))
        )
