"""A comparison, laid out for reading: the ranking first, and who cannot be told from the best."""

import math
from dataclasses import dataclass

from calipers.errors import counted
from calipers.results.document import Block, Heading, Table, alike
from calipers.results.rows import Comparison, Difference, Score
from calipers.results.score_tables import Footnotes, caption

_WORDS = {"a_better": "better", "b_better": "worse", "equivalent": "equivalent"}
_MOST_NAMES = 3


@dataclass
class Standing:
    """One metric in one scope: the models from best to worst, each against the reference model."""

    ranking: list[Score]
    reference: str
    against: dict[str, Difference]
    is_baseline: bool
    better: str | float | None

    def word(self, model: str) -> str:
        if model == self.reference:
            return "baseline" if self.is_baseline else "best" if self.better is not None else ""
        row = self.against[model]
        if row.p_adjusted is None:
            return "undefined" if math.isnan(row.difference) else "not tested"
        if self.better is None and row.low is not None and row.high is not None:
            return "differs" if row.low > 0 or row.high < 0 else "undecided"
        return _WORDS.get(row.verdict, "undecided")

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
        if self.is_baseline or self.better is None:
            text = f"On {first.metric}, against {self.reference}"
            words = ("better", "worse", "differs", "equivalent", "undecided")
            parts = [f"{word}: {_names(self.models(word))}" for word in words if self.models(word)]
            return f"{text}, {'; '.join(parts) or 'nothing was tested'}."
        text = f"{self.reference} has the best {first.metric}."
        beaten, close, same = (self.models(word) for word in ("worse", "undecided", "equivalent"))
        if beaten:
            text += f" It is surely better than {_names(beaten)}."
        if close:
            text += f" These rows cannot tell it from {_names(close)}."
        if same:
            text += f" It is within your margin of {_names(same)}."
        return text

    def table(self, notes: Footnotes) -> Table:
        """The whole ranking. A long one leaves the models' own intervals to `score`."""
        rows, short = [], len(self.ranking) <= 6
        for score in self.ranking:
            row, value = self.against.get(score.model), alike(score.value, score.low, score.high)
            gap = " ".join(alike(row.difference, row.low, row.high)).strip() if row else ""
            p = _p_value(row.p_adjusted) if row else ""
            verdict = f"{self.word(score.model)} {notes.mark(row.note if row else None)}".strip()
            own = " ".join(value).strip() if short else value[0]
            rows.append([score.model, own, gap, *([p] if short else []), verdict])
        versus = "minus baseline" if self.is_baseline else "minus best"
        return Table(["model", self.ranking[0].metric, versus, *(["p"] if short else []), ""], rows)


def standings(comparison: Comparison) -> dict[tuple[str, str, str | None], Standing]:
    """The standing of each metric, scope and group."""
    scores: dict[tuple[str, str, str | None], list[Score]] = {}
    for score in comparison.scores:
        scores.setdefault((score.metric, score.scope, score.group), []).append(score)
    baseline, result = comparison.settings["baseline"], {}
    for key, own in scores.items():
        better = comparison.settings["better"][key[0]]
        ranking = sorted(own, key=lambda score: score._shortfall(better))
        result[key] = Standing(ranking, baseline or ranking[0].model, {}, bool(baseline), better)
    for row in comparison:
        standing = result[row.metric, row.scope, row.group]
        if standing.reference in (row.model_a, row.model_b):
            row = row if row.model_b == standing.reference else row._swapped()
            standing.against[row.model_a] = row
    return result


def comparison_blocks(comparison: Comparison) -> list[Block]:
    everything = standings(comparison)
    lead = next(iter(everything.values()))
    blocks = [caption(comparison.scores), *comparison.scores.notes, lead.sentence()]
    return blocks + comparison_tables(comparison)


def comparison_tables(comparison: Comparison) -> list[Block]:
    everything, notes = standings(comparison), Footnotes()
    lead, *others = (standing for key, standing in everything.items() if key[1] == "pooled")
    blocks: list[Block] = [lead.table(notes)]
    if others:
        blocks.append(_overview("metric", {s.ranking[0].metric: s for s in others}, notes))
    metric = lead.ranking[0].metric
    groups = {
        "mean of groups" if group is None else f"group {group}": standing
        for (key, scope, group), standing in everything.items()
        if key == metric and scope != "pooled"
    }
    if groups:
        blocks += [Heading(f"{metric} by group"), _overview("", groups, notes)]
    pairs = sum((row.metric, row.scope) == (metric, "pooled") for row in comparison)
    if pairs > 1 and comparison.settings["n_resamples"]:
        blocks.append(
            f"Differences and verdicts allow for {counted(pairs, 'pair')} in each metric."
        )
    return blocks + notes.blocks()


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
            gap = " ".join(alike(row.difference, row.low, row.high)).strip()
            rows.append(
                [title, gap, _p_value(row.p_adjusted), f"{word} {notes.mark(row.note)}".strip()]
            )
            header = [corner, f"{row.model_a} minus {row.model_b}", "p", ""]
        elif first.is_baseline:
            words = ("better", "worse", "undecided", "equivalent")
            cells = [_names(standing.models(word), 1) for word in words]
            rows.append([title, *(cells if standing.is_tested else ["not tested", "", "", ""])])
            header = [corner, *words]
        else:
            close = _names(standing.models("undecided", "equivalent", "not tested"), 2) or "none"
            mark = notes.mark(_shared_note(standing))
            cells = [f"{best.model} {mark}".strip(), close if standing.is_tested else "not tested"]
            rows.append([title, *(["undefined", ""] if math.isnan(best.value) else cells)])
            header = [corner, "best", "cannot be told from it"]
    return Table(header, rows)


def _shared_note(standing: Standing) -> str | None:
    """A note that every tested pair has, such as a caveat of the metric."""
    found = {row.note for row in standing.against.values() if not math.isnan(row.difference)}
    return found.pop() if len(found) == 1 else None


def _names(models: list[str], most: int = _MOST_NAMES) -> str:
    return ", ".join(models) if len(models) <= most else f"{len(models):,} models"


def _p_value(p: float | None) -> str:
    return "" if p is None else f"{p:.2f}" if p >= 0.1 else f"{p:.3f}" if p > 9e-4 else f"{p:.0e}"
