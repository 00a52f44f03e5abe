"""The report's four sections. Each answers its question in words, plots and a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from calipers.analyses.overview import Overview
from calipers.metrics.rows import Rows
from calipers.reporting import charts
from calipers.results.document import Block, same_decimals, with_interval
from calipers.results.rows import Finding, Score
from calipers.results.score_tables import score_tables

_MOST_PLOTTED = 4
_MOST_RANKED = 60
_ABOUT_THE_MEAN = ("biased", "no_better_than_mean")


class Plot(NamedTuple):
    draw: Callable[[Any], object]
    caption: str
    size: tuple[float, float] = (4.4, 3.8)


@dataclass
class Section:
    question: str
    answer: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    tables: list[Block] = field(default_factory=list)


class Analysis:
    def __init__(self, overview: Overview) -> None:
        self.data, self.scores, self.comparison = (
            overview.data,
            overview.scores,
            overview.comparison,
        )
        self.batch, self.standard = overview.batch, overview.standard
        self.ranked = rows = charts.rows_of(self.data)
        if self.comparison:
            self.ranked = {
                s.model: rows[s.model] for s in self.comparison._standings().lead.ranking
            }

    def sections(self) -> list[Section]:
        return [self._accuracy(), self._comparison(), self._error_bars(), self._selection()]

    def _subject(self, name: str) -> str:
        return name if len(self.data.models) > 1 else "The model"

    def _leading(self, offers: Callable[[Any], object]) -> dict[str, Rows]:
        able = [(name, rows) for name, rows in self.ranked.items() if offers(rows.prediction)]
        return dict(able[:_MOST_PLOTTED])

    def _table(self, about_spread: bool) -> list[Block]:
        place, records = {name: at for at, name in enumerate(self.ranked)}, self.scores._metrics
        rows = [row for row in self.scores if (records[row.metric].needs != "mean") == about_spread]
        rows.sort(key=lambda row: place[row.model])
        return score_tables(rows, self.scores.settings, roomy=True) if rows else []

    def _findings(self, about_the_mean: bool) -> list[Finding]:
        place = {name: at for at, name in enumerate(self.ranked)}
        own = (f for f in self.scores.findings if (f.code in _ABOUT_THE_MEAN) == about_the_mean)
        return sorted(own, key=lambda finding: place[finding.model])

    def _accuracy(self) -> Section:
        section = Section("How good are the predictions?", findings=self._findings(True))
        shown = self._leading(lambda prediction: prediction.offers("mean"))
        for name in shown:
            rmse, r2, spearman = (self.standard[name, x] for x in ("rmse", "r2", "spearman"))
            text = f"{self._subject(name)} typically misses by {_figure(rmse)} (RMSE)."
            if r2.value > 0:
                text += f" It explains {r2.value:.0%} of the variation in the measured values."
            if math.isfinite(spearman.value):
                text += (
                    f" For the order of the rows it scores {_figure(spearman)} out of 1 (Spearman)."
                )
            section.answer.append(text)
            caption = f"{self._subject(name)}: each row's prediction against its measured value."
            section.plots.append(Plot(partial(charts.parity, shown[name]), caption))
        if not shown:
            section.answer.append("These predictions have no point values, only intervals.")
        elif len(self.ranked) > _MOST_PLOTTED:
            lead = f"Words and plots cover the {len(shown)} leading models, and tables all of them."
            section.answer.insert(0, lead)
        section.tables = self._table(False)
        return section

    def _comparison(self) -> Section:
        section = Section("Is one model really better than another?")
        if self.comparison is None:
            alone = len(self.ranked) < 2
            section.answer = [
                "There is only one model here." if alone else "The models share no metric."
            ]
            return section
        lead = self.comparison._standings().lead
        top = lead.ranking[:_MOST_RANKED]
        caption = (
            f"{'Each model' if top == lead.ranking else f'The best {len(top)}'}, with its own "
            f"interval. Two can overlap although one model "
            "is surely better, because the test compares the models row by row."
        )
        draw = partial(charts.ranking, top, set(lead.models("worse")))
        section.answer = [lead.sentence()]
        section.plots = [Plot(draw, caption, (5.4, 1.3 + 0.2 * len(top)))]
        section.tables = self.comparison._standings().tables()
        return section

    def _error_bars(self) -> Section:
        section = Section("Can the error bars be trusted?", findings=self._findings(False))
        shown = self._leading(lambda prediction: prediction.usual_level)
        if not shown:
            section.answer = [
                "These predictions have no error bars. "
                "`calipers recalibrate fit --method conformal` can add some."
            ]
            return section
        faulty = {finding.model for finding in section.findings}
        for name, rows in shown.items():
            level = rows.prediction.usual_level or 0.95
            held = self.standard[name, "coverage"]
            verdict = (
                "They have a fault, described below." if name in faulty else "No fault stands out."
            )
            if name not in faulty and len(rows) < 100:
                verdict = "No fault stands out, but so few rows can show only a large one."
            section.answer.append(
                f"{self._subject(name)} has {held.value:.0%} of the measured values inside its "
                f"{100 * level:g}% intervals. {verdict}"
            )
        if len(self.ranked) > len(shown) and faulty:
            section.answer.append(
                f"In all, {len(faulty)} of the {len(self.ranked)} models have a fault here."
            )
        caption = "Below the grey band the error bars are too narrow; above it, too wide."
        section.plots = [Plot(partial(charts.calibration_curve, self.data.only(shown)), caption)]
        for name, rows in shown.items():
            if rows.prediction.offers("std") and np.ptp(rows.prediction.std) > 0:
                caption = f"{self._subject(name)}: the orange line should follow the dashed one."
                section.plots.append(Plot(partial(charts.error_against_spread, rows), caption))
        section.tables = self._table(True)
        return section

    def _selection(self) -> Section:
        section = Section("What do I get if I select with it?")
        shown = self._leading(lambda prediction: prediction.offers("mean"))
        if not shown:
            section.answer = ["Selecting needs point values, and these predictions have none."]
            return section
        k, maximize = self.batch, self.data.maximize
        targets = np.sort(self.data.targets)
        best = (targets[-k:] if maximize else targets[:k]).mean()
        by_chance, at_best = same_decimals([targets.mean(), best], abs(best - targets.mean()) / 2)
        unweighted = "" if self.data.weights is None else " Weights play no part here."
        section.answer = [
            f"Suppose you pick the {k} of these {len(targets):,} rows with the "
            f"{'highest' if maximize else 'lowest'} predictions. A random pick would average "
            f"{by_chance}, and a perfect one {at_best}.{unweighted}",
            *map(self._about_picks, shown),
        ]
        caption = (
            "The nearer a model's line is to the perfect choice, the more its picks are worth."
        )
        section.plots = [Plot(partial(charts.selection, shown), caption)]
        return section

    def _about_picks(self, name: str) -> str:
        mean, recall = (self.standard[name, x] for x in ("selected_mean_at_k", "recall_at_k"))
        return (
            f"{self._subject(name)} picks rows that average {_figure(mean)}, and "
            f"{recall.value:.0%} of them are among the true best {self.batch}."
        )


def _figure(score: Score) -> str:
    return with_interval(score.value, score.low, score.high)
