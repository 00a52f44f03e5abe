"""A comparison, laid out for reading: the ranking first, and who cannot be told from the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calipers.errors import counted
from calipers.results.document import (
    Block,
    Heading,
    Table,
    has_the_best,
    names,
    number,
    p_value,
    with_interval,
)
from calipers.results.rows import Difference, Direction, Score, shortfall
from calipers.results.score_tables import (
    THESE_GROUPS_ONLY,
    Footnotes,
    group_title,
    leading_scope,
)

WORDS = {"a_better": "better", "b_better": "worse", "equivalent": "equivalent"}
_AGAINST = {
    "better": "Surely better than",
    "worse": "Surely worse than",
    "differs": "Surely unlike",
    "equivalent": "Within your margin of",
    "undecided": "Not told apart from",
    "not tested": "Not tested against",
}
_FAILS = "bars fail"
_MOST_COLUMNS = 4


@dataclass
class Standing:
    """One metric in one scope: the models from best to worst, each against the reference model."""

    ranking: list[Score]
    reference: str
    against: dict[str, Difference]
    is_baseline: bool
    better: Direction
    # The models whose narrow intervals count for nothing, as they fail. They are ranked last.
    disqualified: Sequence[str] = ()

    def word(self, model: str) -> str:
        if model in self.disqualified and not (self.is_baseline and model == self.reference):
            return _FAILS
        if model == self.reference:
            return "baseline" if self.is_baseline else "best" if self.better is not None else ""
        row = self.against[model]
        if row.p_adjusted is None:
            return "undefined" if math.isnan(row.difference) else "not tested"
        if self.better is None and row.low is not None and row.high is not None:
            return "differs" if row.low > 0 or row.high < 0 else "undecided"
        return WORDS.get(row.verdict, "undecided")

    @property
    def is_tested(self) -> bool:
        return any(row.p_adjusted is not None for row in self.against.values())

    def models(self, *words: str) -> list[str]:
        return [score.model for score in self.ranking if self.word(score.model) in words]

    def sentence(self) -> str:
        """The answer in words."""
        first = self.ranking[0]
        if math.isnan(first.value):
            return f"No model has a value for {first.metric}."
        if first.model in self.disqualified:
            return f"No model is best in {first.metric}, as the intervals of all of them fail."
        if self.is_baseline or self.better is None:
            best = f"{has_the_best(self.ranking)} {first.metric}."
            parts = [f"On {first.metric}:" if self.better is None else best]
            for word, phrase in _AGAINST.items():
                if own := self.models(word):
                    parts.append(f"{phrase} {self.reference}: {names(own)}.")
            return " ".join(parts)
        among = ", of the models whose intervals do not surely fail" if self.disqualified else ""
        text = f"{has_the_best(self.ranking)} {first.metric}{among}."
        beaten, close, same = (self.models(word) for word in ("worse", "undecided", "equivalent"))
        if beaten:
            text += f" It is surely better than {names(beaten)}."
        if close:
            text += f" These rows cannot tell it from {names(close)}."
        if same:
            text += f" It is within your margin of {names(same)}."
        return text

    def table(self, notes: Footnotes) -> Table:
        """The whole ranking. A long one leaves the models' own intervals to `score`."""
        rows, short = [], len(self.ranking) <= 6
        for score in self.ranking:
            row = self.against.get(score.model)
            gap = with_interval(row.difference, row.low, row.high) if row else ""
            p = p_value(row.p_adjusted) if row else ""
            verdict = f"{self.word(score.model)} {notes.mark(row.note if row else None)}".strip()
            own = with_interval(score.value, score.low, score.high)
            own = own if short else own.split()[0]
            rows.append([score.model, own, gap, *([p] if short else []), verdict])
        versus = "minus baseline" if self.is_baseline else "minus best"
        header = ["model", self.ranking[0].metric, versus, *(["p"] if short else []), "verdict"]
        return Table(header, rows, has_verdicts=True)


class Standings:
    """The standing of each metric, scope and group."""

    def __init__(
        self, scores: Sequence[Score], pairs: Sequence[Difference], settings: Mapping[str, Any]
    ) -> None:
        self.settings, self.scope = settings, leading_scope(scores)
        self.models = list(dict.fromkeys(score.model for score in scores))
        by_key: dict[tuple[str, str, str | None], list[Score]] = {}
        for score in scores:
            by_key.setdefault((score.metric, score.scope, score.group), []).append(score)
        self.all = {key: self._ranked(own) for key, own in by_key.items()}
        for row in pairs:
            standing = self.all[row.metric, row.scope, row.group]
            if standing.reference in (row.model_a, row.model_b):
                row = row if row.model_b == standing.reference else row._swapped()
                standing.against[row.model_a] = row
        self.lead, *self.others = (x for key, x in self.all.items() if key[1] == self.scope)
        self.metric = self.lead.ranking[0].metric
        self.pairs = sum((row.metric, row.scope) == (self.metric, self.scope) for row in pairs)

    def _ranked(self, scores: list[Score]) -> Standing:
        better, baseline = self.settings["better"][scores[0].metric], self.settings["baseline"]
        barred = self.settings.get("disqualified", {}).get(scores[0].metric, ())
        ranking = sorted(scores, key=lambda x: (x.model in barred, shortfall(x.value, better)))
        return Standing(ranking, baseline or ranking[0].model, {}, bool(baseline), better, barred)

    def tables(self) -> list[Block]:
        notes = Footnotes()
        blocks: list[Block] = [self.lead.table(notes)]
        if self.others:
            by_metric = {standing.ranking[0].metric: standing for standing in self.others}
            blocks.append(_overview("metric", by_metric, notes))
        blocks += self._by_group(notes)
        if self.pairs > 1 and self.settings["n_resamples"]:
            pairs = counted(self.pairs, "pair")
            blocks.append(f"Differences and verdicts allow for {pairs} in each metric.")
        return blocks + notes.blocks()

    def _by_group(self, notes: Footnotes) -> list[Block]:
        groups = {
            "mean of groups" if group is None else group: standing
            for (metric, scope, group), standing in self.all.items()
            if metric == self.metric and scope != "pooled"
        }
        if not groups:
            return []
        title = group_title(self.settings)
        values = {
            name: {score.model: score for score in standing.ranking}
            for name, standing in groups.items()
        }
        if len(self.models) <= _MOST_COLUMNS:
            rows = [[n, *(number(own[m].value) for m in self.models)] for n, own in values.items()]
            scores = Table([title, *self.models], rows, "<" + ">" * len(self.models))
        else:
            means = list(groups.values())[-1].ranking
            rows = [[mean.model, with_interval(mean.value, mean.low, mean.high)] for mean in means]
            scores = Table(["model", "mean of groups"], rows)
        heading = Heading(f"{self.metric} by {title}")
        return [heading, scores, _overview(title, groups, notes), THESE_GROUPS_ONLY]


def _overview(corner: str, lines: dict[str, Standing], notes: Footnotes) -> Table:
    """One line for each standing."""
    first, rows = next(iter(lines.values())), []
    for title, standing in lines.items():
        best = standing.ranking[0]
        if len(standing.ranking) == 2:
            (row,) = standing.against.values()
            order = sorted(score.model for score in standing.ranking)
            row = row if first.is_baseline or row.model_a == order[0] else row._swapped()
            winner = {"a_better": row.model_a, "b_better": row.model_b}.get(row.verdict)
            word = f"{winner} better" if winner else standing.word(next(iter(standing.against)))
            if barred := names(standing.disqualified):
                word = word if winner else f"{_FAILS}: {barred}"
            gap = with_interval(row.difference, row.low, row.high)
            rows.append(
                [title, gap, p_value(row.p_adjusted), f"{word} {notes.mark(row.note)}".strip()]
            )
            header = [corner, f"{row.model_a} minus {row.model_b}", "p", "verdict"]
        elif first.is_baseline:
            words = ["better", "worse", "undecided", "equivalent"]
            words += [_FAILS] if any(x.disqualified for x in lines.values()) else []
            cells = [names(standing.models(word), 2) for word in words]
            rows.append([title, *(cells if standing.is_tested else ["not tested", *cells[1:]])])
            header = [corner, *words]
        else:
            close = names(standing.models("undecided", "equivalent", "not tested"), 2) or "none"
            mark = notes.mark(_shared_note(standing))
            cells = [f"{best.model} {mark}".strip(), number(best.value, 3)]
            cells.append(close if standing.is_tested else "not tested")
            if math.isnan(best.value) or best.model in standing.disqualified:
                cells = ["undefined" if math.isnan(best.value) else f"none: all {_FAILS}", "", ""]
            rows.append([title, *cells])
            header = [corner, "best", "value", "cannot be told from it"]
    return Table(header, rows, has_verdicts=True)


def _shared_note(standing: Standing) -> str | None:
    """A note that every tested pair has, such as a caveat of the metric."""
    found = {row.note for row in standing.against.values() if not math.isnan(row.difference)}
    return found.pop() if len(found) == 1 else None
