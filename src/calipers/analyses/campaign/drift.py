"""Does a surrogate's coverage or bias move over the rounds?"""

from collections.abc import Iterator

import numpy as np

from calipers.analyses.campaign.strategies import Strategies
from calipers.analyses.findings.case import LEAST_BIAS
from calipers.inference.trend import trend
from calipers.metrics import accuracy, calibration
from calipers.results.cells import number, percent
from calipers.results.rows import Finding

# For all strategies and both faults together.
_SIGNIFICANCE = 0.015
_LEAST_COVERAGE = 0.03


def drift(tasks: Strategies) -> Iterator[Finding]:
    every = [(task, *entry) for task, strategies in tasks.items() for entry in strategies.items()]
    for task, model, strategy in every:
        prediction = strategy.data.models[model]
        facts = []
        values: dict[str, float | None] = {}
        significance = _SIGNIFICANCE / 2 / len(every)
        if level := prediction.usual_level:
            curves = strategy.curves(calibration.coverage.bind(level=level))
            first, last, p_value = trend(curves.complete().values)
            if p_value < significance and abs(last - first) > _LEAST_COVERAGE:
                first, last = curves.complete().values.mean(axis=0)[[0, -1]].tolist()
                facts.append(
                    f"the {percent(level)} error bars hold {first:.0%} of the targets in the "
                    f"first round and {last:.0%} in the last"
                )
                values |= {"first_coverage": first, "last_coverage": last}
        if prediction.offers("mean"):
            curves = strategy.curves(accuracy.bias)
            first, last, p_value = trend(curves.complete().values)
            if p_value < significance and abs(last - first) > LEAST_BIAS * np.nanmean(
                strategy.curves(accuracy.rmse).values
            ):
                first, last = curves.complete().values.mean(axis=0)[[0, -1]].tolist()
                facts.append(f"the bias goes from {number(first, 2)} to {number(last, 2)}")
                values |= {"first_bias": first, "last_bias": last}
        if facts:
            where = "" if task is None else f' on "{task}"'
            message = (
                f"over the rounds{where} {', and '.join(facts)}. A fix fitted in one round will "
                f"not hold in later ones: check the surrogate on fresh random rows as the campaign "
                f"goes on."
            )
            yield Finding(model, "drift", message, values)
