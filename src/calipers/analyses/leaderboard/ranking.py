"""One metric's standings, from the scores of each model on each task."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calipers.analyses.assessment import Assessment, Comparing, concluded
from calipers.analyses.leaderboard.means import Averager
from calipers.data.notes import Note
from calipers.inference import ranks
from calipers.inference.contrasts import Pairs
from calipers.inference.estimates import Estimates
from calipers.results.leaderboard import Ranked
from calipers.results.rows import Difference, Score, or_none, shortfall
from calipers.results.wording import worded
from calipers.typing import Bools, Ints


@dataclass
class Ranking:
    """Models that have every task are ranked among themselves, so that no gap changes them."""

    averager: Averager
    baseline: int | None
    margin: float | None

    def __post_init__(self) -> None:
        averager = self.averager
        self.models, self.settings = list(averager.suite.data.models), averager.settings
        self.better = averager.metric.direction(averager.suite.data.maximize)
        self.has = ~np.isnan(averager.values)
        self.tasks = np.asarray(self.has.any(axis=0))
        self.is_whole = self.has.sum(axis=1) == self.tasks.sum()
        self.scores: dict[str, Score] = {}
        self.all_pairs, self.with_baseline = self._of_whole_models()
        for at in np.flatnonzero(~self.is_whole & self.has.any(axis=1)):
            found = self._concluded(averager.estimates(np.array([at]), self.has[at]))
            self.scores[self.models[at]] = found.scores[0]

    def _concluded(
        self, estimates: Estimates, pairs: Pairs | None = None, share: float = 1
    ) -> Assessment:
        """These pairs get this share of the significance."""
        level = 1 - (1 - self.settings.confidence_level) * share
        comparing = (
            Comparing(pairs, {estimates.metric.key: None}) if pairs and len(pairs.first) else None
        )
        maximize = self.averager.suite.data.maximize
        found = concluded(
            estimates, replace(self.settings, confidence_level=level), maximize, comparing
        )
        if self.averager.ratios_to is not None:
            found = _as_ratios(found)
        for at, row in enumerate(found.differences):
            if row.p_adjusted is not None and row.low is not None and row.high is not None:
                is_same = self.margin and -self.margin < row.low and row.high < self.margin
                if is_same or share < 1:
                    verdict = "equivalent" if is_same else row.verdict
                    found.differences[at] = replace(
                        row, verdict=verdict, p_adjusted=min(row.p_adjusted / share, 1)
                    )
        return found

    def _of_whole_models(self) -> tuple[list[Difference], list[Difference]]:
        if not len(whole := np.flatnonzero(self.is_whole)):
            return [], []
        estimates = self.averager.estimates(whole, self.tasks)
        found = self._concluded(estimates, Pairs(*np.triu_indices(len(whole), 1)))
        self.scores |= {score.model: score for score in found.scores}
        if self.baseline is None or not self.is_whole[self.baseline]:
            return found.differences, []
        at = int(whole.searchsorted(self.baseline))
        pairs = Pairs(np.delete(np.arange(len(whole)), at), np.full(len(whole) - 1, at))
        return found.differences, self._concluded(estimates, pairs).differences

    def _with_gaps(self, first: Ints, second: Ints) -> Iterator[Difference]:
        """Each pair on the tasks that both have. Together they are a family of their own."""
        by_tasks: dict[bytes, list[tuple[int, int]]] = {}
        for a, b in zip(first.tolist(), second.tolist(), strict=True):
            if not (self.is_whole[a] and self.is_whole[b]) and (self.has[a] & self.has[b]).any():
                by_tasks.setdefault((self.has[a] & self.has[b]).tobytes(), []).append((a, b))
        total = sum(map(len, by_tasks.values()))
        for key, pairs in by_tasks.items():
            models, places = np.unique(pairs, return_inverse=True)
            used: Bools = np.frombuffer(key, dtype=bool)
            estimates, own = self.averager.estimates(models, used), Pairs(*places.reshape(-1, 2).T)
            note = worded(Note("shared_tasks", count=int(used.sum())))
            for row in self._concluded(estimates, own, len(pairs) / total).differences:
                yield replace(row, note=_joined(note, row.note))

    def results(self) -> tuple[list[Ranked], list[Difference]]:
        every = np.arange(len(self.models))
        tested = self.all_pairs + list(self._with_gaps(*np.triu_indices(len(every), 1)))
        if self.baseline is None:
            return self._rows(tested), tested
        others = np.delete(every, self.baseline)
        with_gaps = self._with_gaps(others, np.full(len(others), self.baseline))
        return self._rows(tested), [*self.with_baseline, *with_gaps]

    def _rows(self, tested: list[Difference]) -> list[Ranked]:
        place, whole = {name: at for at, name in enumerate(self.models)}, self.is_whole
        values = [self.scores[x].value if x in self.scores else math.nan for x in self.models]
        losses = np.array([shortfall(value, self.better) for value in values])
        best = int(np.where(whole, losses, np.inf).argmin()) if whole.any() else None
        differs = np.zeros((len(place), len(place)), dtype=bool)
        against_best: dict[int, Difference] = {}
        for row in tested:
            a, b = place[row.model_a], place[row.model_b]
            is_sure = row.p_adjusted is not None and row.p_adjusted <= self.settings.significance
            differs[a, b] = differs[b, a] = is_sure
            if best in (a, b):
                against_best[a + b - best] = row if b == best else row._swapped()
        among = losses[whole], differs[np.ix_(whole, whole)]
        columns: list[Any] = [ranks.ranks(among[0]), *ranks.rank_bounds(*among)]
        columns = [*(column.tolist() for column in columns), ranks.letters(*among)]
        standing = dict(
            zip(np.flatnonzero(whole).tolist(), zip(*columns, strict=True), strict=True)
        )
        wins, rows = self._win_rates().tolist(), []
        for at in np.lexsort([losses, ~whole]).tolist():
            rank, least, most, letters = standing.get(at, (None, None, None, ""))
            score, pair, count = (
                self.scores.get(self.models[at]),
                against_best.get(at),
                int(self.has[at].sum()),
            )
            if not (score and score.low is not None):
                least, most, letters = None, None, ""
            is_worse = (
                pair is not None
                and best is not None
                and differs[at, best]
                and (whole[at] or pair.verdict == "b_better")
            )
            notes = (
                []
                if whole[at]
                else [
                    Note(
                        "lacks_tasks",
                        count=int(self.tasks.sum()) - count,
                        total=int(self.tasks.sum()),
                    )
                ]
            )
            notes += [Note("ahead_where_scored")] if pair and pair.verdict == "a_better" else []
            notes += [Note("within_margin")] if pair and pair.verdict == "equivalent" else []
            rows.append(
                Ranked(
                    model=self.models[at],
                    metric=self.averager.metric.key,
                    value=values[at],
                    low=score.low if score else None,
                    high=score.high if score else None,
                    rank=rank,
                    rank_low=least,
                    rank_high=most,
                    win_rate=or_none(wins[at]),
                    n_tasks=count,
                    verdict="best" if rank == 1 else "worse" if is_worse else "undecided",
                    letters=letters,
                    note=_joined(*map(worded, notes), score.note if score else None),
                )
            )
        return rows

    def _win_rates(self) -> Any:
        values, suite = self.averager.values, self.averager.suite
        losses = -values if self.better == "higher" else values
        losses = np.abs(values - self.better) if isinstance(self.better, float) else losses
        whole = suite.weights(self.tasks)
        weights = [
            whole if is_whole else suite.weights(has) if has.any() else np.nan * whole
            for has, is_whole in zip(self.has, self.is_whole, strict=True)
        ]
        return ranks.win_rates(losses, self.is_whole, np.array(weights))


def _as_ratios(found: Assessment) -> Assessment:
    """From logs. A difference of ratios takes the second model's as it is."""

    def ratio(log: Any) -> Any:
        return None if log is None else math.exp(min(log, 700))

    scores = {
        x.model: replace(
            x,
            value=ratio(x.value),
            low=ratio(x.low),
            high=ratio(x.high),
            note=x.note if x.low != x.high else None,
        )
        for x in found.scores
    }

    def gap(row: Difference, log: Any) -> Any:
        return None if log is None else scores[row.model_b].value * (ratio(log) - 1)

    differences = [
        replace(x, difference=gap(x, x.difference), low=gap(x, x.low), high=gap(x, x.high))
        for x in found.differences
    ]
    return Assessment(list(scores.values()), differences)


def _joined(*sentences: str | None) -> str | None:
    return " ".join(filter(None, sentences)) or None
