"""What can be said of each model in plain words. A sentence that reassures has a test behind it."""

import math
from typing import NamedTuple

from calipers.analyses.findings.remedies import recalibration
from calipers.analyses.overview import Overview
from calipers.reporting.outline import Part, Section
from calipers.results.cells import number, percent, same_decimals, with_interval
from calipers.results.document import names
from calipers.results.rows import DOUBTS, Finding, Score

# Each says that the error bars fail somewhere, even if their coverage holds on the whole.
_FLAWS = {
    "uncertainty_uninformative": "their size says little about which rows are wrong",
    "group_undercovered": "they fail in some groups",
    "coverage_uneven": "they fail in one range",
    "heavy_tails": "some rows miss by far more than they allow",
    "few_rows_dominate": "a few rows miss by far more than they allow",
    "intervals_too_narrow": "they are too narrow in places",
    "intervals_too_wide": "they are too wide",
    "spread_looks_like_variance": "the spread may have been misread",
    "spread_looks_like_std": "the spread may have been misread",
}


class _Answer(NamedTuple):
    sentence: str
    fails: bool = False


class Answers:
    def __init__(self, overview: Overview) -> None:
        self.overview = overview
        self.data = overview.data
        self.standard = overview.standard
        self.standing = overview.comparison._standings().lead if overview.comparison else None
        ranking = self.standing.ranking if self.standing else []
        self.ranked = [score.model for score in ranking] or list(self.data.models)
        target = self.data.origin.column_names.get("target")
        self.quantity = f"“{target}”" if target else "the measured value"
        self.is_censored = self.data.observations.censored is not None
        self.are_vectors = "component" in self.data.roles
        self.doubts = [x for x in overview.scores.findings if x.code in DOUBTS]
        self.faults: dict[str, dict[str, Finding]] = {model: {} for model in self.ranked}
        for finding in overview.scores.findings:
            if finding.code not in DOUBTS:
                self.faults[finding.model][finding.code] = finding

    def first(self) -> list[Section]:
        """The page's opening: all about the leading model."""
        lead = self.ranked[0]
        verdict = Section("How good is it?", [self.accuracy(lead), *self.doubts])
        if len(self.ranked) > 1:
            comparison = self.overview.comparison
            luck = (
                self.standing.expectation(comparison.chosen) if self.standing and comparison else []
            )
            verdict = Section("Which model?", [self.verdict(), *self.doubts, *luck])
        return [
            verdict,
            Section("Do its error bars hold?", [self.error_bars(lead)]),
            *([] if self.are_vectors else [Section("What do its picks give?", [self.picks(lead)])]),
            Section("What next?", self.next_step(lead)),
        ]

    def name(self, model: str) -> str:
        return model if len(self.ranked) > 1 else "The model"

    def _whose(self, model: str) -> str:
        return f"{model}'s" if len(self.ranked) > 1 else "Its"

    def verdict(self) -> str:
        if (standing := self.standing) is None:
            return "The models share no metric, so they cannot be compared."
        lead = self.ranked[0]
        text = standing.sentence()
        if not standing.is_tested:
            return text
        metric = standing.metric
        elsewhere = self.on_other_scale()
        if elsewhere and not self.overview.is_scale_free:
            return (
                f"The scores of {names(elsewhere)} are on another scale, so {metric} cannot rank "
                "the models. Make this page with the metric spearman."
            )
        if "task" in self.data.roles and not self.data.has_unlike_units:
            text += " That holds for these tasks only."
        if self.doubts:
            return f"{text} But see this first:"
        if "few_rows_dominate" in self.faults[lead] and not self.overview.is_scale_free:
            return f"{text} But a few rows carry most of the error, so check them first."
        if (r2 := self._score(lead, "r2")) and r2.value <= 0 and not self.overview.is_scale_free:
            return (
                f"{text} But always predicting the mean of these targets would do as well or "
                "better."
            )
        beaten = [name for name, row in standing.against.items() if row.verdict == "b_better"]
        if (
            standing.baseline
            or standing.by_skill
            or len(beaten) < len(self.ranked) - 1
            or "task" in self.data.roles
        ):
            return text
        return f"Use {lead}. It{text.removeprefix(lead)}" if text.startswith(lead) else text

    def on_other_scale(self) -> list[str]:
        return [model for model, faults in self.faults.items() if "other_scale" in faults]

    def _score(self, model: str, metric: str) -> Score | None:
        """A score that a sentence may quote.

        With censoring that is only RMSE, as the exact rows are no random sample.
        """
        if self.is_censored and metric != "rmse":
            return None
        score = self.standard.get((model, metric))
        return score if score and math.isfinite(score.value) else None

    def accuracy(self, model: str) -> str:
        rmse, r2, order = (self._score(model, key) for key in ("rmse", "r2", "spearman"))
        if rmse is None:
            return f"{self.name(model)} has no point values to judge."
        if self.data.has_unlike_units and r2:
            return f"{self.name(model)} has an R² of {_figure(r2)}, as the mean of the components."
        text = f"{self.name(model)} has an RMSE of {_figure(rmse)} in {self.quantity}"
        text += ", mostly from a few rows." if "few_rows_dominate" in self.faults[model] else "."
        if (typical := self.overview.median_miss(model)) is not None:
            text += f" Half of its predictions miss by {number(typical, 2)} or less."
        if "other_scale" in self.faults[model]:
            text = f"{self.name(model)} gives scores on another scale than {self.quantity}."
        elif r2 and r2.value > 0 and (r2.low or 0) < 0:
            text += f" It explains {r2.value:.0%} of the variation here, but that may be luck."
        elif r2 and r2.value > 0:
            text += f" It explains {_share(r2)} of the variation in it."
        elif r2:
            text += " Always predicting the mean of these targets would do as well or better."
        if order:
            text += f" For the order of the rows it scores {_figure(order)} out of 1 (Spearman)."
        return text

    def error_bars(self, model: str) -> str:
        return self._of_error_bars(model).sentence

    def _of_error_bars(self, model: str) -> _Answer:
        level = self.data.models[model].usual_level
        faults = self.faults[model]
        if not level:
            return _Answer(f"{self.name(model)} has no error bars.")
        flaw = next(filter(None, map(_flaw, faults.values())), None)
        if (held := self._score(model, "coverage")) is None:
            if flaw:
                return _Answer(f"No: {flaw}.", fails=True)
            return _Answer("Censored measurements cannot confirm that they do.")
        whose = self._whose(model)
        fact = f"{whose} {percent(level)} error bars hold {_share(held)} of the measured values."
        if held.low is None or held.high is None:
            return _Answer(f"Not tested. {fact}")
        if held.high < level:
            is_slight = 1 - held.value < 1.5 * (1 - level)
            word = "Not quite" if is_slight else "No"
            return _Answer(f"{word}. {fact} {_cause_of_misses(faults)}", fails=True)
        if flaw:
            return _Answer(f"Not fully. {fact} But {flaw}.", fails=True)
        # To pass, the rows must rule out twice the misses that the level allows.
        if held.low < max(1 - 2 * (1 - level), level - 0.1) or self.doubts:
            return _Answer(f"These rows cannot tell. {fact}")
        return _Answer(
            f"Yes, {'with room to spare' if held.low > level else 'on the whole'}. {fact}"
        )

    def remedy(self, model: str) -> str:
        """For error bars that do not hold."""
        if not self._of_error_bars(model).fails:
            return ""
        faults = self.faults[model]
        repair = next((x.repair for x in faults.values() if x.repair and _flaw(x)), None)
        if "biased" in faults and not repair:
            return "Mend the bias first."
        if self.is_censored:
            return ""
        return f"To repair them: {repair or recalibration(self.data, model, 'conformal')}"

    def picks(self, model: str) -> str:
        mean, recall = (self._score(model, x) for x in ("selected_mean_at_k", "recall_at_k"))
        if (score := mean or recall) is None:
            why = (
                "Censored measurements" if self.is_censored else "Without point values, these rows"
            )
            return f"{why} cannot say."
        chance, best = self.overview.blind_and_perfect(model)
        whose = self._whose(model)
        if recall:
            text = (
                f"{whose} best tenth of a task holds {_share(recall)} of the true best tenth. "
                f"Random picks would hold {chance:.0%}."
            )
        else:
            figures = same_decimals(
                [score.value, chance, best, score.low or 0, score.high or 0], abs(best - chance) / 2
            )
            side = "highest" if self.data.maximize else "lowest"
            text = (
                f"{whose} {self.overview.batch:,} {side}-ranked rows of these "
                f"{self.overview.pool:,} measured "
                f"{figures[0]} in {self.quantity}, on average. Random picks would give "
                f"{figures[1]}, and perfect ones {figures[2]}."
            )
            if score.low is not None:
                bound = figures[3 if self.data.maximize else 4]
                text += f" For other pools like this one, a cautious figure is {bound}."
        if score.low is not None and score.high is not None and score.low <= chance <= score.high:
            text += " On these rows its picks are not significantly better than random ones."
        if "top_overpredicted" in self.faults[model]:
            text += " Among its best rows, do not take its predictions at face value."
        return text

    def next_step(self, model: str) -> list[Part]:
        if self.doubts:
            return ["Settle the doubt above, and make this page again."]
        if faults := list(self.faults[model].values()):
            return [faults[0]]
        if self.standing and self.standing.models("undecided") and self.standing.is_tested:
            return [
                "To settle the ranking, test on more rows. If a small difference would not matter, "
                "say how small with --margin (in Python, margin=)."
            ]
        if self.is_censored:
            return [
                "`calipers select` picks the next batch. Its forecast needs exact measurements."
            ]
        if not self.data.models[model].usual_level:
            return [f"To give it error bars: {recalibration(self.data, model, 'conformal')}"]
        if self.are_vectors:
            return ["These rows show no fault that needs repair."]
        return [
            "`calipers select` picks the next batch from a pool of candidates, and uses these rows "
            "to forecast what it will give."
        ]


def _cause_of_misses(faults: dict[str, Finding]) -> str:
    if "intervals_too_narrow" in faults:
        both = "It is biased, and they are too narrow too."
        return both if "biased" in faults else "They are too narrow."
    if "biased" in faults:
        return "Its bias is why." if "coverage" in faults["biased"].values else "It is biased."
    if "noise_explains_misses" in faults:
        return "The noise of the measurements explains that."
    return "They are too narrow, or off centre."


def _flaw(finding: Finding) -> str | None:
    """What a finding says against the error bars, if anything.

    Any that quotes a coverage is about them.
    """
    return _FLAWS.get(finding.code, "they fail in places" if "coverage" in finding.values else None)


def _figure(score: Score) -> str:
    return with_interval(score.value, score.low, score.high)


def _share(score: Score) -> str:
    if score.low is None or score.high is None:
        return f"{score.value:.0%}"
    digits = 0 if score.high - score.low > 0.03 else 1
    return f"{score.value:.{digits}%} [{score.low:.{digits}%}, {score.high:.{digits}%}]"
