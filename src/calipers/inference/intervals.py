"""Confidence intervals from resamples. docs/statistics.md says why each method was chosen."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from calipers.inference.design import Design
from calipers.inference.resampling import Draws, negligible
from calipers.metrics.record import Metric
from calipers.typing import Floats

FEW_UNITS = 20
SMALL_GROUPS = "The groups are so small that the mean of their values is biased."
# A resample that misses the one or two units that matter has almost no standard error of its own,
# and would dominate the pivots. It is given at least this share of the data's.
_LEAST_ERROR = 0.1


class Uncertainty(NamedTuple):
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    method: str | None = None
    notes: tuple[str, ...] = ()


class Scale(NamedTuple):
    """The map that stretches a range over the whole line: log, logit, or Fisher's z."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def name(self) -> str:
        ends = math.isfinite(self.low) + math.isfinite(self.high)
        return ("", ", log scale", ", Fisher scale")[ends]

    def forward(self, x: Any) -> Any:
        if not self.name:
            return x
        up = np.log(x - self.low) if math.isfinite(self.low) else 0
        return up - (np.log(self.high - x) if math.isfinite(self.high) else 0)

    def slope(self, x: Any) -> Any:
        return 1 / (x - self.low) + 1 / (self.high - x) if self.name else 1.0

    def back(self, y: Any) -> Any:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return self.low + (self.high - self.low) * expit(y)
        if math.isfinite(self.low):
            return self.low + np.exp(y)
        return self.high - np.exp(-y) if math.isfinite(self.high) else y


def student(design: Design, level: float) -> float:
    """The critical value of a t interval, for a standard error that divides by n."""
    return float(stdtrit(design.degrees_of_freedom, (1 + level) / 2)) * design.error_factor


def small_sample_factor(design: Design, level: float) -> float:
    """How much a plain bootstrap falls short for not knowing its own variance."""
    return student(design, level) / float(ndtri((1 + level) / 2))


def upper_quantile(pivots: Floats, level: float) -> float:
    """The order statistic that a new draw exceeds with probability at most 1 − level."""
    at = math.ceil(level * (len(pivots) + 1) - 1e-9) - 1
    return float(np.partition(pivots, at)[at]) if at < len(pivots) else math.inf


def wilson(share: float, rows: float, critical: float) -> tuple[float, float]:
    pull = critical**2 / rows
    reach = critical * math.sqrt(share * (1 - share) / rows + pull / rows / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return 0.0 if share == 0 else low, 1.0 if share == 1 else high


def effective_rows(share: float, error: float, design: Design, counted: float = 1.0) -> float:
    """How many independent rows would leave a share as uncertain as it is.

    Where the heavy rows happen to agree, the error is small by luck. So their weights cap it.
    """
    if error > 1e-12:
        return min(share * (1 - share) / error**2, design.balance.effective_rows)
    return max(1.0, counted * design.balance.effective_units)


@np.errstate(all="ignore")
def interval(
    metric: Metric, draws: Draws, at: int, design: Design, level: float, counted: float
) -> Uncertainty:
    """The interval of one statistic among `draws`."""
    value, usable = float(draws.value[at]), np.isfinite(draws.values[at])
    error = 0.0 if draws.error is None else float(draws.error[at])
    if metric.method == "wilson":
        return _share(value, error, design, level, counted)

    values, notes = draws.values[at, usable], []
    if not usable.all():
        notes.append(f"{(~usable).sum():,} of {len(usable):,} resamples were undefined.")
    if usable.mean() < 0.5 or math.isinf(upper_quantile(values, (1 + level) / 2)):
        return Uncertainty(notes=(*notes, "No interval: too few resamples have a value."))
    if metric.method == "distance":
        reach = upper_quantile(values, level) * small_sample_factor(design, level)
        found = Uncertainty(value - reach, value + reach, None, "distance bound")
    elif np.ptp(values) <= negligible(value):
        found = Uncertainty(value, value, 0.0, metric.method)
        notes.append("The interval has no width, because every resample gave this value.")
    elif draws.errors is not None and draws.concentration is not None and error > 0:
        found = _studentised(metric, value, values, error, draws.errors[at, usable], design, level)
        if _few_dominate(draws.concentration[at], design):
            unit = "clusters" if design.clustered else "rows"
            notes.append(
                f"A few {unit} carry much of the error: the interval is likely too narrow."
            )
    else:
        found = _symmetric(metric, value, values, design, level)
        if np.mean(np.abs(values - value) <= negligible(value)) > 0.5:
            notes.append("Most resamples gave this very value: the interval is likely too narrow.")
    is_shifted = found.standard_error and abs(values.mean() - value) > values.std()
    if design.is_mean_of_groups and is_shifted:
        notes.append(SMALL_GROUPS)
    low, high = np.array([found.low, found.high]).clip(*metric.bounds).tolist()
    return found._replace(low=low, high=high, notes=tuple(notes))


def _scale(metric: Metric, value: float, values: Floats) -> Scale:
    """The metric's own scale, if it wants no other or if a value lies on the edge of its range."""
    low, high = metric.bounds
    inside = low < min(value, values.min()) and max(value, values.max()) < high
    return Scale(low, high) if metric.transformed and inside else Scale()


def _studentised(
    metric: Metric,
    value: float,
    values: Floats,
    error: float,
    errors: Floats,
    design: Design,
    level: float,
) -> Uncertainty:
    """The bootstrap-t interval. Neither side is let be shorter than a t interval's."""
    scale = _scale(metric, value, values)
    centre, step = scale.forward(value), error * scale.slope(value)
    steps = np.fmax(errors * scale.slope(values), _LEAST_ERROR * step)
    pivots = (scale.forward(values) - centre) / steps
    down, up = (
        max(upper_quantile(side * pivots, (1 + level) / 2), student(design, level))
        for side in (1, -1)
    )
    low, high = scale.back(centre - down * step), scale.back(centre + up * step)
    return Uncertainty(low, high, error, "studentised" + scale.name)


def _symmetric(
    metric: Metric, value: float, values: Floats, design: Design, level: float
) -> Uncertainty:
    """As far to each side as the resamples stray from the value."""
    scale = _scale(metric, value, values)
    centre = scale.forward(value)
    strays = np.abs(scale.forward(values) - centre)
    reach = upper_quantile(strays, level)
    reach = reach if reach > negligible(centre) else strays.max()  # Nearly all of them are tied.
    reach *= small_sample_factor(design, level)
    low, high = scale.back(centre - reach), scale.back(centre + reach)
    return Uncertainty(low, high, float(values.std()), "bootstrap" + scale.name)


def _share(value: float, error: float, design: Design, level: float, counted: float) -> Uncertainty:
    critical = student(design, level) if design.clustered else float(ndtri((1 + level) / 2))
    if design.independent and not design.is_mean_of_groups:
        rows = design.rows * counted
        error, method = math.sqrt(value * (1 - value) / rows), "wilson"
    else:
        rows, method = effective_rows(value, error, design, counted), "wilson, effective n"
    return Uncertainty(*wilson(value, rows, critical), error, method)


def _few_dominate(concentration: float, design: Design) -> bool:
    """The threshold comes from simulation: the squares of normal errors seldom pass it."""
    return bool(concentration > (2 / design.units) ** 0.125)
