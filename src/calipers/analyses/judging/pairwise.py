"""Judging each pair on all that the two share. Pairs that share the same are judged together."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from calipers.analyses.judging.chosen import SelectionBias, selection_bias
from calipers.analyses.judging.judge import Judge
from calipers.analyses.judging.scoring import scores_from
from calipers.data.notes import Note
from calipers.inference.contrasts import Pairs
from calipers.inference.design import Design
from calipers.inference.estimates import Estimates, Subset
from calipers.inference.skill import Places, Skill
from calipers.metrics.record import Metric
from calipers.results.rows import Difference, Skilled, or_none
from calipers.results.wording import worded
from calipers.runtime.progress import progress
from calipers.typing import Ints


class Shared(NamedTuple):
    """The estimates of some models on the data that they share. The leading scope comes first."""

    estimates: Sequence[Estimates]
    places: Places
    # Whether they are left with one training each, though there were several.
    hides_retraining: bool = False
    # What else is to be said of what they share.
    notes: Sequence[Note] = ()


class Sharing(Protocol):
    """What an analysis knows of its gaps, for one metric."""

    metric: Metric
    # Of all the models' units and runs together; and the leading scope.
    design: Design
    runs: int
    subset: Subset

    def shares(self, count: int) -> Note:
        """What is said of a pair whose estimates have so many `rows`."""

    def key(self, a: int, b: int) -> Hashable | None:
        """What two models share. None if it is nothing."""

    def on(self, key: Hashable, models: Ints) -> Shared: ...


class Judged(NamedTuple):
    # The differences of each family of pairs, and each model's relative skill.
    families: list[list[Difference]]
    skills: list[Skilled]
    # That of the model with the best skill.
    luck: SelectionBias | None = None


def skill_note(of_ratios: bool, has_baseline: bool) -> Note:
    meaning = (
        "the geometric mean of a model's ratios"
        if of_ratios
        else "the mean of a model's differences"
    )
    meaning += " to all rivals"
    if has_baseline:
        meaning += ", over the baseline's" if of_ratios else ", less the baseline's"
    return Note("pairwise", meaning=f"{meaning}.")


@np.errstate(all="ignore")
def on_shared(
    judge: Judge, sharing: Sharing, families: Sequence[Pairs], of_ratios: bool | None = None
) -> Judged:
    """Judge each pair on the data that it shares, correcting within each family of pairs.

    Unless `of_ratios` is None, also find the relative skills.
    """
    count = len(judge.models)
    skill = None
    wanted = [list(zip(*(pair.tolist() for pair in pairs), strict=True)) for pairs in families]
    every = {(min(pair), max(pair)) for family in wanted for pair in family}
    if of_ratios is not None:
        skill = Skill(count, sharing.design, sharing.runs, of_ratios)
        every = {(a, b) for b in range(count) for a in range(b)}
    blocks: dict[Hashable, list[tuple[int, int]]] = {}
    for pair in sorted(every):
        blocks.setdefault(sharing.key(*pair), []).append(pair)
    found: list[dict[tuple[int, int], list[Difference]]] = [{} for _ in families]
    members = list(map(set, wanted))
    blocks.pop(None, None)
    with progress("Pairs", len(blocks)) as advance:
        for key, pairs in blocks.items():
            models = np.unique(pairs)
            shared = sharing.on(key, models)
            if skill:
                skill.add(shared.estimates[0], _among(models, pairs), models, shared.places)
            for family, rows in zip(members, found, strict=True):
                if ordered := [x for a, b in pairs for x in ((a, b), (b, a)) if x in family]:
                    judged = _of_block(
                        judge, sharing, shared, _among(models, ordered), len(ordered) / len(family)
                    )
                    rows |= {pair: judged[at :: len(ordered)] for at, pair in enumerate(ordered)}
            advance(1)
    differences = [
        [row for pair in family for row in rows.get(pair) or [unshared(judge, sharing, pair)]]
        for family, rows in zip(wanted, found, strict=True)
    ]
    luck = None
    better = judge.directions[sharing.metric.key]
    if skill and skill.last and isinstance(better, str):  # A distance from an ideal has no sign.
        luck = selection_bias(judge, skill.together(judge.models, judge.baseline), better)
        luck = luck and luck._replace(bounds=sharing.metric.bounds)
    return Judged(differences, list(_skills(judge, skill)), luck)


def _among(models: Ints, pairs: Sequence[tuple[int, int]]) -> Pairs:
    return Pairs(*models.searchsorted(pairs).T)


def _of_block(
    judge: Judge, sharing: Sharing, shared: Shared, pairs: Pairs, share: float
) -> list[Difference]:
    whole = sharing.design
    lead = shared.estimates[0]
    rows = []
    size = len(shared.places.units)
    notes = [Note("as_share")] if lead.are_logs and judge.pairwise else []
    notes += shared.notes
    is_part = size < whole.size or len(shared.places.runs) < sharing.runs
    of_part = sharing.shares(int(lead.rows.min()))
    if is_part:
        notes.append(of_part)
    is_too_little = size < min(whole.enough, whole.size)
    if is_too_little:
        notes.append(Note("shares_too_little", needed=whole.enough, noun=whole.noun))
    elif is_too_little := shared.hides_retraining:
        notes.append(Note("shares_one_training"))
    for estimates in shared.estimates:
        tested = replace(estimates, variation=None) if is_too_little else estimates
        said = notes if estimates is lead else [x for x in notes if x is not of_part]
        rows += judge.differences(tested, pairs, judge.tests(tested, pairs, share), *said)
    return rows


def unshared(judge: Judge, sharing: Sharing, pair: tuple[int, int]) -> Difference:
    a, b = (judge.models[at] for at in pair)
    about = a, b, sharing.subset.scope, None, sharing.metric.key
    return Difference(
        *about, math.nan, None, None, None, None, "undecided", 0, worded(Note("shares_nothing"))
    )


def _skills(judge: Judge, skill: Skill | None) -> Iterable[Skilled]:
    if skill is None or not skill.last:
        return [Skilled() for _ in judge.models]
    rows = (
        scores_from(estimates, judge.settings)[0]
        for estimates in skill.estimates(judge.models, judge.baseline)
    )
    return (
        Skilled(
            relative_skill=or_none(x.value), relative_skill_low=x.low, relative_skill_high=x.high
        )
        for x in rows
    )
