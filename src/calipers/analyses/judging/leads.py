"""The finding that a verdict over time hides a change of the lead."""

from collections.abc import Iterator

import numpy as np

from calipers.analyses.judging.judge import Judge
from calipers.inference.changes import change_of_lead
from calipers.inference.estimates import Estimates
from calipers.inference.evidence import SIGNIFICANCE
from calipers.inference.terms import Influences
from calipers.results.cells import number
from calipers.results.rows import Finding

_MOST_RIVALS = 10


def lead_changes(judge: Judge, estimates: Estimates) -> Iterator[Finding]:
    """Between the baseline, or else the best model, and its nearest rivals. By the first metric."""
    key = estimates.metric.key
    design = estimates.design
    variation = estimates.variation
    if key != next(iter(judge.directions)) or estimates.subsets[0].scope != "pooled":
        return
    if not design.timeline or not isinstance(variation, Influences):
        return
    if not (sign := {"lower": 1, "higher": -1}.get(str(judge.directions[key]))):
        return
    losses = sign * estimates.values[:, 0]
    names = estimates.models
    order = np.argsort(losses).tolist()
    first = order[0] if judge.baseline is None else judge.baseline
    rivals = [at for at in order if at != first][:_MOST_RIVALS]
    for rival in rivals:
        influences = sign * (variation.terms[rival, 0] - variation.terms[first, 0])
        change = change_of_lead(design, influences, losses[rival] - losses[first])
        if change and change.p_value < SIGNIFICANCE / len(rivals):
            early, late = (names[first], names[rival])[:: 1 if change.before > 0 else -1]
            message = (
                f"the lead changes hands at about {change.when}. Before that, {early} has the "
                f"better {key}, by {number(abs(change.before), 2)}; from then on {late} has, by "
                f"{number(abs(change.after), 2)}. The verdict is on both periods together. If the "
                "future will be like the later period, keep only that with --where."
            )
            yield Finding(
                "", "lead_changes", message, {"before": change.before, "after": change.after}
            )
            return
