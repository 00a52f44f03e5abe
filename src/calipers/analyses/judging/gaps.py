"""What gaps mean for a verdict: who lacks what, and what each two models share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from calipers.analyses.judging.judge import Judge
from calipers.data import gaps
from calipers.data.dataset import Dataset
from calipers.data.notes import Note
from calipers.errors import counted
from calipers.inference.training import Training, are_folds
from calipers.results.rows import Finding
from calipers.typing import Bools, Ints

# A model that loses more than this share of its rows is judged on others than it was asked about.
_MOST_LOST = 0.2


def lacking_of_baseline(data: Dataset, judge: Judge) -> dict[str, str]:
    """What each model lacks that the baseline has, if anything. No test can see whether that was
    the hard part, so such a model passes no gate.
    """
    whole = data.own_rows or data
    if judge.baseline is None or not whole.covered:
        return {}
    baseline = judge.models[judge.baseline]
    found = {}
    noun = "score" if data.kind == "scores" else "row"
    is_folded = are_folds(whole)
    for model in (x for x in judge.models if x in whole.covered and x != baseline):
        pair = whole.with_models([baseline, model])
        lacking = [*gaps.gaps_within_tasks(pair, is_folded), *gaps.whole_gaps(pair)]
        rows = sum(
            (lacked for name, lacked in lacking if name == model), np.zeros(len(whole), bool)
        )
        if count := int((rows & gaps.coverage(whole, baseline)).sum()):
            found[model] = counted(count, noun)
    return found


def not_judged_on(lacks: dict[str, str], judge: Judge) -> list[Note]:
    if not lacks or judge.baseline is None:
        return []
    each = [f"{model} lacks {what}" for model, what in lacks.items()]
    said = "; ".join(each[:3]) + (f"; and {len(each) - 3:,} more lack some" if each[3:] else "")
    return [Note("not_judged_on", baseline=judge.models[judge.baseline], lacks=said)]


def rows_lost(data: Dataset) -> Iterator[Finding]:
    if (whole := data.own_rows) is None:
        return
    had = {name: len(whole.models[name]) for name in data.models if name in whole.models}
    shares = {name: 1 - len(data.models[name]) / count for name, count in had.items()}
    if losers := sorted((x for x in shares if shares[x] > _MOST_LOST), key=lambda x: -shares[x]):
        first = losers[0]
        others = f", and {counted(len(losers) - 1, 'more model')} over a fifth"
        message = (
            f"as other models lack them, {first} loses {shares[first]:.0%} of its {had[first]:,} "
            f"rows{others if losers[1:] else ''}. The verdict is about the rows that are left, "
            "which may be unlike the rest. --pairwise judges each pair on all the rows that both "
            "models have."
        )
        yield Finding("", "rows_lost", message, {"share": shares[first]})


class Overlap(NamedTuple):
    """What two models share."""

    # A bit for each row.
    rows: bytes
    # Whether they are left with one training each, though there were several.
    hides_retraining: bool


class SharedRows:
    """The rows that each two models of a dataset share."""

    def __init__(self, data: Dataset, training: Training) -> None:
        self.data = data
        self.training = training
        self.names = list(data.models)
        self.has = [gaps.coverage(data, name) for name in self.names]
        self.run = data.as_if_declared().roles.get("run")
        self.runs = len(self.run.names) if self.run else 0

    def key(self, a: int, b: int) -> Overlap | None:
        pair = self.has[a], self.has[b]
        if not (rows := gaps.shared_rows(self.data, *pair)).any():
            return None
        hides = self._are_retrained(pair) and not self._are_retrained(has & rows for has in pair)
        return Overlap(np.packbits(rows).tobytes(), hides)

    def _are_retrained(self, coverages: Iterable[Bools]) -> bool:
        """Whether any of them has several trainings."""
        if not self.runs or self.data.kind == "scores":
            return False
        return any(self.training.count_draws(self.runs_of(has)) > 1 for has in coverages)

    def rows(self, key: Overlap, models: Ints) -> Ints:
        is_shared = np.unpackbits(np.frombuffer(key.rows, np.uint8), count=len(self.data)) > 0
        return np.flatnonzero(is_shared & np.logical_or.reduce([self.has[at] for at in models]))

    def dataset(self, rows: Ints, models: Ints) -> Dataset:
        return self.data.with_models([self.names[at] for at in models]).take(rows)

    def runs_of(self, rows: Ints | Bools) -> Ints:
        runs = self.run
        return np.flatnonzero(np.bincount(runs.codes[rows])) if runs else np.zeros(0, np.intp)
