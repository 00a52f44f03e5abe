"""Relative skill: one figure for each model, where models were scored on different things.

It is the mean, over all rivals and the model itself, of the log of the ratio of the two models'
scores on what they share (Cramer and others, 2022). For a metric that has no ratios it is the mean
difference. The baseline's is taken off. A pair's influences are laid on the units of the whole
design and added, so the interval respects that design.

Over time that would not do. A pair's influences sum to zero on the stretch that it shares, which
hides them from the slowest waves of the whole. So they are scaled to the pair's own standard error,
and the steps then serve only to show how the pairs correlate.

Its flaw is that a rival with a few absurd scores flatters just those who share them. So it orders
the models, and verdicts come from the direct pairs.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calipers.inference.balance import ClusterSizes
from calipers.inference.chance import spread_of
from calipers.inference.contrasts import Pairs
from calipers.inference.design import Design
from calipers.inference.estimates import Allowances, Estimates, as_mean
from calipers.inference.terms import Influences, Retraining
from calipers.typing import Bools, Floats, Ints


class Places(NamedTuple):
    """Which of the whole design's units and runs those of some estimates are."""

    units: Ints
    runs: Ints


class Skill:
    """Built up from the estimates of some pairs at a time."""

    def __init__(self, models: int, design: Design, runs: int, of_ratios: bool) -> None:
        if design.timeline:
            design = Design(design.noun, design.size, ClusterSizes.even(design.size))
        self.design, self.of_ratios = design, of_ratios
        self.sums, self.rivals = np.zeros((models, 1)), np.ones((models, 1))
        self.terms = np.zeros((models, 1, design.size))
        self.retraining = Retraining(
            np.zeros((models, 1, runs)),
            np.zeros((models, 1, runs, design.size)),
            np.ones((models, 1)),
        )
        # The most units that each model shares with a rival.
        self.units = np.ones(models)
        # Models that are linked by pairs have the same code.
        self.component = np.arange(models)
        self.has_influences = True
        self.last = list[Estimates]()

    @np.errstate(all="ignore")
    def add(self, estimates: Estimates, pairs: Pairs, models: Ints, places: Places) -> None:
        """`models` are the positions, among all, of those that `pairs` counts."""
        if self.of_ratios and not estimates.are_logs:
            estimates = estimates.logarithms()
        elif (ideal := estimates.metric.ideal) is not None:
            estimates = estimates.mapped(
                lambda x: np.abs(x - ideal), np.sign(estimates.values - ideal)
            )
        self.last = [estimates]
        variation = estimates.variation
        self.has_influences &= isinstance(variation, Influences) and not estimates.is_single().any()
        for a, b in zip(*pairs, strict=True):
            if not np.isfinite(estimates.values[[a, b]]).all():
                continue
            self.component[self.component == self.component[models[b]]] = self.component[models[a]]
            terms, units = _terms_of_pair(estimates, a, b)
            for one, other, sign in ((a, b, 1), (b, a, -1)):
                at = models[one]
                self.sums[at] += estimates.values[one] - estimates.values[other]
                self.rivals[at] += 1
                self.units[at] = max(self.units[at], units)
                self.terms[at, 0, places.units] += sign * terms
                if isinstance(variation, Influences) and variation.retraining and len(places.runs):
                    self._add_runs(at, variation.retraining, (one, other), places)

    def _add_runs(
        self, at: int, retraining: Retraining, pair: tuple[int, int], places: Places
    ) -> None:
        effects, noise, runs = retraining.combined(*pair, (np.ones(1), -np.ones(1)))
        self.retraining.effects[at, 0, places.runs] += effects[0]
        self.retraining.noise[at, 0][np.ix_(places.runs, places.units)] += noise[0]
        self.retraining.runs[at] = np.maximum(self.retraining.runs[at], runs)

    def are_linked(self, baseline: int | None) -> Bools:
        """The models that a chain of pairs links to the baseline, or else the most that are linked.
        Skills from sets that share nothing cannot be compared.
        """
        main = (
            np.bincount(self.component).argmax() if baseline is None else self.component[baseline]
        )
        return np.asarray((self.component == main) & (self.rivals[:, 0] > 1))

    def together(self, names: list[str], baseline: int | None) -> Estimates:
        (last,) = self.last
        runs = self.retraining if self.retraining.effects.size else None
        variation = Influences(self.terms, runs).times(1 / self.rivals)
        return replace(
            last,
            metric=replace(as_mean(last.metric, is_bounded=False), caveat=""),
            models=names,
            values=np.where(self.are_linked(baseline)[:, None], self.sums / self.rivals, np.nan),
            rows=self.rivals.astype(np.intp),
            design=Design.together([self.design]),
            variation=variation if self.has_influences else None,
            allowances=Allowances(),
        )

    def estimates(self, names: list[str], baseline: int | None) -> Iterator[Estimates]:
        """Each model's relative skill, apart, as its degrees of freedom are those of the units that
        it shares.
        """
        whole = self.together(names, baseline)
        for at in range(len(names)):
            units = min(self.units[[at, at if baseline is None else baseline]])
            design = self.design.with_balance(self.design.balance.with_at_most(units - 1))
            of_model = whole.of_models([at]) if baseline is None else whole.less(baseline, [at])
            yield replace(of_model, design=Design.together([design]))


def _terms_of_pair(estimates: Estimates, a: int, b: int) -> tuple[Floats | float, float]:
    """The influences on a less b, and how many units they are worth."""
    units = float(np.min(estimates.units_of_pair(a, b)))
    if not isinstance(estimates.variation, Influences):
        return 0.0, units
    terms = estimates.variation.terms[a] - estimates.variation.terms[b]
    if estimates.design.timeline and terms.any():
        spread = spread_of(estimates.design, terms)
        terms *= spread.standard_error / np.linalg.norm(terms)
        units = spread.degrees_of_freedom.item() + 1
    return terms[0], units
