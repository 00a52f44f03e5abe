"""The judge: from estimates to differences with verdicts."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calipers.analyses.judging.power import PowerAnalysis
from calipers.analyses.judging.rules import Rules, pairs_of
from calipers.data.notes import Note
from calipers.inference.contrasts import Pairs, Tests, paired_tests
from calipers.inference.estimates import Estimates
from calipers.inference.intervals import is_biased
from calipers.inference.settings import Settings
from calipers.results.rows import Difference, Direction, or_none, shortfall
from calipers.results.wording import paragraph
from calipers.typing import Floats


class Judge:
    """Judges some models by some metrics, each of which has a direction.

    `barred` has, for a metric of width, the models that cannot win by it as their bars fail.
    Verdicts within `groups` hold for all of those at once. The metrics that are `exact_only` leave
    out censored rows, which are no random sample, and so give no verdict.
    """

    def __init__(
        self,
        models: list[str],
        directions: Mapping[str, Direction],
        rules: Rules,
        settings: Settings,
        barred: Mapping[str, Sequence[str]] | None = None,
        groups: int = 1,
        exact_only: Collection[str] = (),
    ) -> None:
        self.models = models
        self.directions = dict(directions)
        self.settings = settings
        self.baseline, self.margins = rules.baseline_among(models), rules.margins(directions)
        self.pairs = pairs_of(len(models), self.baseline)
        self.pairwise = bool(rules.pairwise)
        self.barred = dict(barred or {})
        self.groups = groups
        self.exact_only = exact_only
        # Those that its tests have used so far.
        self.corrections: set[str] = set()
        self.has_uneven_runs = False

    def recorded(self) -> dict[str, Any]:
        """What a result keeps of the rules, which is all that a `Standing` needs."""
        settings = {
            "baseline": None if self.baseline is None else self.models[self.baseline],
            "margin": self.margins,
            "better": self.directions,
            "corrections": sorted(self.corrections),
        }
        rarer = {"disqualified": self.barred, "pairwise": self.pairwise}
        rarer |= {"uneven_runs": self.has_uneven_runs}
        return settings | {name: value for name, value in rarer.items() if value}

    @np.errstate(all="ignore")
    def tests(self, estimates: Estimates, pairs: Pairs, share: float = 1) -> Tests:
        """Test some pairs, at this share of the significance level (Bonferroni's rule)."""
        if estimates.metric.key in self.exact_only:
            estimates = replace(estimates, variation=None)
        used = {"Bonferroni"} if share < 1 else set()
        if estimates.subsets[0].scope == "group" and self.groups > 1:
            share = share / self.groups
            used = used | {"groups"}
        level = 1 - (1 - self.settings.confidence_level) * share
        settings = self.settings if share == 1 else replace(self.settings, confidence_level=level)
        tests = paired_tests(estimates, pairs, settings)
        if np.isfinite(tests.p_value).any():
            self.corrections |= {tests.correction or "none", *used}
            self.has_uneven_runs |= estimates.has_uneven_runs()
        tests = tests._replace(p_adjusted=np.minimum(tests.p_adjusted / share, 1))
        if not estimates.are_logs:
            return tests
        # A difference of ratios takes the second model's as it is.
        unit = 1.0 if self.pairwise else np.exp(estimates.values[pairs.second])
        difference, low, high = (unit * np.expm1(logs) for logs in tests[:3])
        spread = tests.spread and tests.spread.times(unit * np.exp(tests.difference))
        return tests._replace(difference=difference, low=low, high=high, spread=spread)

    def differences(
        self, estimates: Estimates, pairs: Pairs, tests: Tests | None = None, *notes: Note
    ) -> list[Difference]:
        """A row for each subset and pair, of which `notes` are said too."""
        if not len(pairs.first):
            return []
        return _Verdicts(self, estimates, notes).of(pairs, tests or self.tests(estimates, pairs))


class _Verdicts:
    """Turns the tests of one metric into `Difference` rows."""

    @np.errstate(all="ignore")
    def __init__(self, judge: Judge, estimates: Estimates, notes: Sequence[Note]) -> None:
        key = estimates.metric.key
        self.settings = judge.settings
        self.estimates = estimates
        self.better = judge.directions[key]
        self.margin = judge.margins.get(key)
        self.barred = judge.barred.get(key, ())
        self.judge, self.given, self.common = judge, list(notes), self._common_notes()
        self.is_single = estimates.is_single().tolist()
        self.is_biased = np.zeros(estimates.values.shape, dtype=bool)
        if estimates.variation and estimates.subsets[0].scope == "mean_of_groups":
            self.is_biased |= is_biased(estimates, estimates.spread())

    @np.errstate(all="ignore")
    def of(self, pairs: Pairs, tests: Tests) -> list[Difference]:
        estimates = self.estimates
        margins = self._margins(pairs)
        rows = []
        verdicts = self._verdicts(pairs, tests, margins)
        power_analysis = PowerAnalysis(estimates, pairs, tests, margins)
        values, counts = estimates.values.T.tolist(), estimates.rows.T.tolist()
        for s, subset in enumerate(estimates.subsets):
            columns = (*tests[:5], margins, power_analysis.error, power_analysis.detectable)
            cells = zip(
                *(x.tolist() for x in (*pairs, verdicts[:, s], *(x[:, s] for x in columns))),
                strict=True,
            )
            for at, (a, b, verdict, difference, *figures) in enumerate(cells):
                low, high, p, p_adjusted, margin, error, detectable = map(or_none, figures)
                if math.isfinite(difference) and (self.is_single[a][s] or self.is_single[b][s]):
                    notes = list(estimates.notes[a if self.is_single[a][s] else b, s])
                elif math.isfinite(difference):
                    notes = self._notes(low, high, self.is_biased[a, s] or self.is_biased[b, s])
                else:
                    lacking = b if math.isfinite(values[s][a]) else a
                    notes = [Note("no_finite_value", model=estimates.models[lacking])]
                    notes += estimates.notes.get((lacking, s), [])
                needed = None
                advice = list[Note]()
                if self.barred and estimates.models[a if difference < 0 else b] in self.barred:
                    verdict = "undecided"
                    notes = [Note("bars_fail")]
                elif verdict.endswith("better") and self._ratios_disagree(a, b, s):
                    verdict = "undecided"
                    notes = [Note("ratios_disagree")]
                elif verdict == "undecided" and p is not None and self.better is not None:
                    needed, advice = power_analysis.needed(at, s)
                    notes += advice
                rows.append(
                    Difference(
                        model_a=estimates.models[a],
                        model_b=estimates.models[b],
                        scope=subset.scope,
                        group=subset.group,
                        metric=estimates.metric.key,
                        difference=difference,
                        low=low,
                        high=high,
                        p_value=p,
                        p_adjusted=p_adjusted,
                        verdict=verdict,
                        n=counts[s][a],
                        note=paragraph(self.given + notes) if self.given or notes else None,
                        standard_error=error,
                        detectable=detectable,
                        needed=needed,
                        advice=paragraph(advice),
                        margin=margin,
                    )
                )
        return rows

    def _ratios_disagree(self, a: int, b: int, subset: int) -> bool:
        """Whether a lead in a mean of errors comes from the units of some tasks. Each task's ratio
        counts as (a − b)/(a + b), which no unit changes and no exact model makes infinite.
        """
        if self.estimates.of_tasks is None or self.better != "lower":
            return False
        weights = self.estimates.of_tasks[0]
        first, second = self.estimates.of_tasks[1][[a, b]]
        if min(first.min(), second.min()) < 0:
            return False
        lead = self.estimates.values[a, subset] - self.estimates.values[b, subset]
        return bool(lead * (weights @ np.nan_to_num((first - second) / (first + second))) < 0)

    def _margins(self, pairs: Pairs) -> Floats:
        """The equivalence margin of each pair in each subset. NaN if there is none."""
        estimates = self.estimates
        judge = self.judge
        values = self.estimates.values
        sizes = np.ones(values[pairs.first].shape)
        if not isinstance(self.margin, str):
            return sizes * (self.margin or np.nan)
        if (
            not estimates.are_logs
        ):  # Of a pair without the baseline, the second model stands for it.
            names = estimates.models
            baseline = judge.models[judge.baseline or 0]
            sizes *= np.abs(values[names.index(baseline) if baseline in names else pairs.second])
        return sizes * float(self.margin[:-1]) / 100

    def _verdicts(self, pairs: Pairs, tests: Tests, margins: Floats) -> Any:
        """Equivalent if all of the interval is within the margin. Otherwise the test decides."""
        losses = np.vectorize(shortfall, otypes=[float])(self.estimates.values, self.better)
        winners = np.where(losses[pairs.first] < losses[pairs.second], "a_better", "b_better")
        is_significant = (tests.p_adjusted <= self.settings.significance) & (
            self.better is not None
        )
        is_within = (-margins < tests.low) & (tests.high < margins)
        return np.where(is_within, "equivalent", np.where(is_significant, winners, "undecided"))

    def _common_notes(self) -> list[Note]:
        estimates = self.estimates
        notes = []
        if estimates.variation and estimates.design.least_p_value > self.settings.significance:
            notes.append(Note("never_sure", noun=estimates.design.noun))
        if estimates.metric.caveat:
            notes.append(Note("caveat", text=estimates.metric.caveat))
        if self.better is None:
            notes.append(Note("no_direction"))
        elif isinstance(self.better, float):
            notes.append(Note("nearer_ideal", ideal=self.better))
        return notes

    def _notes(self, low: float | None, high: float | None, is_biased: bool) -> list[Note]:
        estimates = self.estimates
        noun = self.estimates.design.noun
        notes = []
        if estimates.metric.key in self.judge.exact_only:
            return [Note("exact_only")]
        if self.settings.n_resamples and estimates.metric.no_interval:
            notes.append(Note("no_interval", reason=estimates.metric.no_interval))
        elif self.settings.n_resamples and low is None:
            if estimates.variation or not self.given:
                shows_spread = np.all(estimates.design.shows_spread)
                notes.append(Note("untested") if shows_spread else Note("one_unit", noun=noun))
        else:
            notes += [Note("small_slices")] if is_biased else []
            notes += [Note("no_width", noun=noun)] if low == high is not None else []
        return notes + self.common
