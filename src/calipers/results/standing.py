"""Who won: the order of some models, and all that the tests of their pairs say of it.

Every ranking is worded from a `Standing`. It is made from a result's own rows, so a stored result
needs nothing computed again.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from calipers.errors import InputError
from calipers.inference import ranks
from calipers.results.cells import p_value, with_interval
from calipers.results.document import names
from calipers.results.rows import Chosen, Difference, Direction, shortfall
from calipers.runtime.caching import cached
from calipers.typing import Bools

WORDS = {"a_better": "better", "b_better": "worse", "equivalent": "equivalent"}
FAILS = "bars fail"
# What is said of some models beside the baseline, with a place for "is" or "are".
_AGAINST = {
    "better": "{} significantly better than",
    "worse": "{} significantly worse than",
    "differs": "{} significantly different from",
    "equivalent": "{} within your margin of",
    "undecided": "{} not significantly different from",
    "not tested": "{} not tested against",
}


class Entry(Protocol):
    """A model's row in any result."""

    @property
    def model(self) -> str: ...
    @property
    def metric(self) -> str: ...
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def skill_of(entry: object) -> float | None:
    return getattr(entry, "relative_skill", None)


class Standing:
    """One metric's models from best to worst. A model could be the best unless a ranked rival is
    significantly better than it. Those whose error bars fail, and the `unranked`, come last.
    """

    def __init__(
        self,
        entries: Iterable[Entry],
        pairs: Iterable[Difference],
        settings: Mapping[str, Any],
        unranked: Collection[str] = (),
    ) -> None:
        entries, self.pairs = list(entries), list(pairs)
        self.metric = entries[0].metric
        self.settings = settings
        self.better: Direction = settings["better"][self.metric]
        self.baseline: str | None = settings["baseline"]
        self.barred: Sequence[str] = settings.get("disqualified", {}).get(self.metric, ())
        self.by_skill = any(skill_of(entry) is not None for entry in entries)
        unlinked = (x.model for x in entries if self.by_skill and skill_of(x) is None)
        self.aside = {*self.barred, *unranked, *unlinked}
        self.ranking = sorted(entries, key=lambda x: (x.model in self.aside, self.loss(x)))
        self.reference = self.baseline or self.ranking[0].model
        # Each other model's difference from the reference.
        towards_reference = (
            row._swapped() if row.model_a == self.reference else row for row in self.pairs
        )
        self.against = {
            row.model_a: row for row in towards_reference if row.model_b == self.reference
        }

    def loss(self, entry: Entry) -> float:
        if not self.by_skill:
            return shortfall(entry.value, self.better)
        skill = skill_of(entry)
        return math.inf if skill is None else -skill if self.better == "higher" else skill

    @cached
    def ranked(self) -> list[Entry]:
        return [entry for entry in self.ranking if entry.model not in self.aside]

    @cached
    def _beats(self) -> Bools:
        """Whether each ranked model is significantly better than each other."""
        places = {entry.model: at for at, entry in enumerate(self.ranked)}
        beats = np.zeros((len(places), len(places)), dtype=bool)
        for row in self.pairs:
            if row.model_a in places and row.model_b in places:
                a, b = places[row.model_a], places[row.model_b]
                beats[a, b], beats[b, a] = row.verdict == "a_better", row.verdict == "b_better"
        return beats

    @cached
    def beaten_by(self) -> dict[str, str]:
        """The models that cannot be the best, each with the first that is significantly better."""
        columns = zip(self.ranked, self._beats.T, strict=True)
        return {
            x.model: self.ranked[int(is_beaten.argmax())].model
            for x, is_beaten in columns
            if is_beaten.any()
        }

    def places(self) -> dict[str, tuple[int, int, int, str]]:
        """Each ranked model's rank, the ends of its range, and its letters. It needs all pairs."""
        losses = np.array(list(map(self.loss, self.ranked)))
        columns = (x.tolist() for x in (ranks.ranks(losses), *ranks.rank_bounds(self._beats)))
        places = zip(*columns, ranks.letters(losses, self._beats | self._beats.T), strict=True)
        return dict(zip((entry.model for entry in self.ranked), places, strict=True))

    def word(self, model: str) -> str:
        """What is said of a model: against the baseline, or else as a candidate for the best."""
        if model == self.baseline:
            return "baseline"
        if model in self.barred:
            return FAILS
        if not self.baseline and model in self.beaten_by:
            return "worse"
        if model == self.reference:
            return "" if self.better is None else "best"
        if (row := self.against.get(model)) is None or row.p_adjusted is None:
            return "undefined" if row and math.isnan(row.difference) else "not tested"
        if self.better is None and row.low is not None and row.high is not None:
            return "differs" if row.low > 0 or row.high < 0 else "undecided"
        return WORDS.get(row.verdict, "undecided")

    def models(self, *words: str) -> list[str]:
        """The models of which `word` says one of these.

        Unranked ones are no candidates for the best.
        """
        among = (x.model for x in self.ranking if self.baseline or x.model not in self.aside)
        return [model for model in among if self.word(model) in words]

    def leads(self, model: str) -> bool:
        """Whether it is the best, or the tests cannot tell it from the best."""
        if (
            self.better is None
            or model in self.aside
            or math.isnan((first := self.ranked[0]).value)
        ):
            return False
        if model == first.model and (self.baseline or not self.is_tested):
            return True
        if self.baseline:  # Only a pair with the baseline in it was tested.
            rival = {first.model: model, model: first.model}.get(self.baseline)
            return rival is not None and self.word(rival) in ("undecided", "equivalent")
        return self.is_tested and self.word(model) in ("best", "undecided", "equivalent")

    @property
    def is_tested(self) -> bool:
        return any(row.p_adjusted is not None for row in self.against.values())

    def failing(self, requirement: str) -> dict[str, str]:
        """The models that are not shown to be "better" than the baseline, or "no-worse"; each with
        the reason.
        """
        if requirement not in ("better", "no-worse"):
            raise InputError(f'a requirement is "better" or "no-worse", not {requirement!r}.')
        if self.baseline is None or not self.ranking[1:]:
            raise InputError(
                "a requirement holds models against a baseline. Name it with --baseline."
            )

        every = dict.fromkeys([*(entry.model for entry in self.ranking), *self.against])
        reasons = {x: self._why_not(x, requirement) for x in every if x != self.baseline}
        return {model: reason for model, reason in reasons.items() if reason}

    def _why_not(self, model: str, requirement: str) -> str | None:
        row = self.against.get(model)
        if lacks := self.settings.get("lacks", {}).get(model):
            return f"it lacks {lacks} that the baseline has"
        if model in self.barred:
            return "its error bars fail"
        if row is None or row.low is None or row.high is None:
            return "it was not tested"
        if self._depends_on_units(row):
            return "the winner depends on the tasks' units"
        worst = {"lower": row.high, "higher": -row.low}.get(str(self.better), math.inf)
        is_within = row.verdict == "equivalent" or (row.margin is not None and worst < row.margin)
        if row.verdict == "a_better" or (requirement == "no-worse" and is_within):
            return None
        return f"the difference is {with_interval(row.difference, row.low, row.high)}"

    def _depends_on_units(self, row: Difference) -> bool:
        """Whether a test was significant, and the judge still named no winner."""
        is_significant = row.low is not None and row.high is not None and row.low * row.high > 0
        is_open = row.verdict == "undecided" and self.better in ("lower", "higher")
        return is_significant and is_open and not self.barred

    def _depending_on_units(self) -> list[str]:
        return [x for x in self.models("undecided") if self._depends_on_units(self.against[x])]

    def expectation(self, chosen: Chosen | None, what: str = "{}") -> list[str]:
        """A sentence on the winner's luck, if that is over a tenth of its interval's width."""
        best = self.ranking[0]
        if chosen is None or abs(chosen.value - best.value) <= (chosen.high - chosen.low) / 10:
            return []
        return [
            f"As the best of {len(self.ranked):,}, {chosen.model} was probably also lucky. On new "
            f"data, expect its {what.format(chosen.metric)} to be "
            f"{with_interval(chosen.value, chosen.low, chosen.high)}."
        ]

    def sentence(self, units: str = "rows", what: str = "{}") -> str:
        """The answer in words. `what` has a place for the metric, as in "mean {}"."""
        first = self.ranking[0]
        what = what.replace("{}", self.metric)
        if all(math.isnan(entry.value) for entry in self.ranking):
            return f"No model has a value for {self.metric}."
        if not self.ranked and self.barred:
            return f"No model is best in {self.metric}, as the error bars of all of them fail."
        if not self.ranked:
            return "No model has every task, so none is ranked. --pairwise ranks them."
        parts = [f"On {what}:" if self.better is None else self._opening(first, what)]
        if all(row.p_adjusted is None for row in self.pairs):
            parts += ["Nothing was tested."] if self.ranking[1:] else []
        elif self.baseline or self.better is None:
            parts += self._against_the_reference()
        else:
            parts += self._against_the_best(first.model, units)
        return " ".join(parts + self._disagreement())

    def _opening(self, first: Entry, what: str) -> str:
        is_tied = self.ranked[1:] and self.loss(first) == self.loss(self.ranked[1])
        text = f"{first.model} {'ties for' if is_tied else 'has'} the best "
        text += f"relative skill in {what}" if self.by_skill else what
        if self.barred:
            text += ", of the models whose error bars are not shown to fail"
        if unranked := [x.model for x in self.ranking if x.model in self.aside - {*self.barred}]:
            why = "for lack of shared data" if self.by_skill else "for lack of tasks"
            text += f", leaving aside {names(unranked)} {why}"
        return f"{text}."

    def _against_the_reference(self) -> list[str]:
        by_units = self._depending_on_units()
        groups = {x: [m for m in self.models(x) if m not in by_units] for x in _AGAINST}
        sentences = [
            f"{names(models)} {_AGAINST[word].format('are' if models[1:] else 'is')} "
            f"{self.reference}{self._evidence([self.against.get(x) for x in models])}."
            for word, models in groups.items()
            if models
        ]
        if by_units:
            sentences.append(
                f"Whether {names(by_units)} or {self.reference} is better depends on the tasks' "
                "units."
            )
        return sentences

    def _against_the_best(self, best: str, units: str) -> list[str]:
        worse = [model for model in self.models("worse") if model != best]
        beaten = [x for x in worse if x in self.against and self.against[x].verdict == "b_better"]
        by_units = self._depending_on_units()
        undecided = [x for x in self.models("undecided") if x not in by_units]

        def with_evidence(models: list[str]) -> str:
            rows = [self.against[model]._swapped() for model in models]
            return names(models) + self._evidence(rows)

        groups = {
            "It is significantly better than {}.": with_evidence(beaten),
            f"On these {units} it is not significantly better than {{}}.": with_evidence(undecided),
            "Whether it is better than {} depends on the tasks' units.": names(by_units),
            "It is within your margin of {}.": with_evidence(self.models("equivalent")),
            "It was not tested against {}.": names(self.models("not tested")),
            "Another model is significantly better than {}.": names(
                [x for x in worse if x not in beaten]
            ),
        }
        return [text.replace("{}", models) for text, models in groups.items() if models]

    def _evidence(self, rows: Sequence[Difference | None]) -> str:
        """The difference and its p-value, in brackets. Of several winners or losers, the
        weakest.
        """
        tested = [row for row in rows if row and row.p_adjusted is not None]
        if not tested or (rows[1:] and not tested[0].verdict.endswith("better")):
            return ""
        row = max(tested, key=lambda row: row.p_adjusted or 0)
        other = row.model_b if row.model_a == self.reference else row.model_a
        which = f"closest is {other}: " if rows[1:] else ""
        figure = with_interval(row.difference, row.low, row.high)
        return f" ({which}difference {figure}, {p_value(row.p_adjusted or 0)})"

    def _disagreement(self) -> list[str]:
        """A sentence, if relative skill and the direct pair put a model on opposite sides of the
        reference.
        """
        if not self.by_skill or self.better not in ("higher", "lower"):
            return []
        losses = {entry.model: self.loss(entry) for entry in self.ranking}
        sign = -1 if self.better == "higher" else 1
        gaps = {name: sign * row.difference for name, row in self.against.items()}
        leads = {x: loss - losses.get(self.reference, math.nan) for x, loss in losses.items()}
        turned = [x for x, gap in gaps.items() if gap * leads.get(x, math.nan) < 0]
        text = f"Against {self.reference}, the direct pair and the relative skill disagree for "
        text += f"{names(turned)}. Go by the pair"
        if not self.baseline and (rival := self.beaten_by.get(self.reference)):
            return [f"{text}: {rival} is significantly better."]
        return [f"{text}."] if turned else []
