"""A metric's record: what it is called, what it needs, which way is better, how sure it can be."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, TypedDict

import numpy as np

from calipers.data import arrays
from calipers.data.dataset import gather
from calipers.data.predictions import Need, Prediction
from calipers.errors import InputError, suggestion
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.statistic import Statistic
from calipers.metrics.tallies import Units
from calipers.typing import ArrayLike

# A number is a target to be near. None: the metric does not rank models.
Better: TypeAlias = Literal["lower", "higher"] | float | None
Method: TypeAlias = Literal["studentised", "bootstrap", "wilson", "distance"]

NEEDS: dict[Need, str] = {
    "mean": "a point value (a mean, or the 0.5 quantile)",
    "std": "a standard deviation (a normal prediction or an ensemble)",
    "interval": "a central interval at that level",
    "quantiles": "quantiles",
    "distribution": "a whole distribution (a normal prediction or an ensemble)",
    "density": "a density (a normal prediction, or an ensemble with member spreads)",
}
_PARAMETER_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "k": arrays.as_count,
    "n_levels": lambda value, name: arrays.as_count(value, name, least=2),
    "level": arrays.as_level,
    "levels": lambda values, name: values and tuple(arrays.as_level(x, name) for x in values),
    "fair": lambda value, name: bool(value),
}
_NUMBER = r"-?\d*\.?\d+"


class Traits(TypedDict, total=False):
    """The keywords that every metric decorator takes. `Metric` explains them."""

    template: str
    needs: Need | Callable[..., Need]
    better: Better
    bounds: tuple[float, float]
    method: Method
    transformed: bool
    no_interval: str
    undefined: str
    caveat: str
    weighted: bool
    streams: bool
    has_reference: bool
    describes_targets: bool
    follows_goal: bool
    formula: str
    source: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Metric:
    """Call a metric for a float. `bind` sets its parameters, for use in `metrics=`."""

    function: Callable[..., Any]
    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # The key, with a place for each parameter that it always shows. By default, the name.
    template: str = ""
    needs: Need | Callable[..., Need] = "mean"
    better: Better = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    method: Method = "bootstrap"
    # Whether the interval is built on the scale that maps `bounds` to the whole line.
    transformed: bool = False
    # Why it has no interval, why it may be NaN, and what a comparison of it can hide.
    no_interval: str = ""
    undefined: str = "the arithmetic overflows"
    caveat: str = ""
    weighted: bool = True
    streams: bool = False
    # Whether to show the range that a calibrated model would reach.
    has_reference: bool = False
    describes_targets: bool = False
    # Whether it is a target's own value, so that lower is better under `maximize=False`.
    follows_goal: bool = False
    formula: str = ""
    source: str = ""

    def __call__(
        self,
        targets: ArrayLike,
        predictions: ArrayLike | Prediction,
        *,
        sample_weight: ArrayLike = None,
        maximize: bool = True,
        **parameters: Any,
    ) -> float:
        """The value for one model: NaN where it is undefined."""
        if isinstance(predictions, Mapping):
            raise InputError(f"{self.name} takes one model. calipers.score takes several.")
        metric = self.bind(**parameters) if parameters else self
        data = gather(targets, predictions, sample_weight=sample_weight, maximize=maximize)
        (rows,) = data.rows().values()
        metric.check(rows.prediction, "the prediction", weighted=rows.weights is not None)
        return metric.value(rows)

    def __repr__(self) -> str:
        return f"<metric {self.key}>"

    def bind(self, **parameters: Any) -> Self:
        """This metric with other parameters: `coverage.bind(level=0.9)`."""
        checked = dict(self.parameters)
        for name, value in parameters.items():
            if name not in checked:
                hint = suggestion(name, checked) if checked else "It takes none."
                raise TypeError(f'{self.name} has no parameter "{name}". {hint}')
            value = value.tolist() if isinstance(value, np.ndarray) else value
            checked[name] = _PARAMETER_CHECKS.get(name, arrays.as_number)(value, name)
        return replace(self, parameters=checked)

    @cached_property
    def key(self) -> str:
        """The name under which results appear, such as `coverage_0.90`."""
        key = self.template or self.name
        for name, default in defaults_of(self.function).items():
            value = self.parameters.get(name, default)
            if f"{{{name}}}" in key:
                key = key.replace(f"{{{name}}}", spelled(value))
            elif value != default and not isinstance(value, tuple):
                key += f"_{name}" if value is True else f"_{name}_{spelled(value)}"
        return key

    def from_key(self, key: str) -> Self | None:
        """This metric with the parameters that a key spells, if the key is one of its own."""
        pattern = re.sub(r"{(\w+)}", lambda m: f"(?P<{m[1]}>{_NUMBER})", self.template or self.name)
        for name, value in self.parameters.items():
            if f"<{name}>" not in pattern and isinstance(value, bool):
                pattern += f"(?P<{name}>_{name})?"
            elif f"<{name}>" not in pattern and value is not None:
                pattern += f"(?:_{name}_(?P<{name}>{_NUMBER}))?"
        if not (match := re.fullmatch(pattern, key)):
            return None
        found = {name: text for name, text in match.groupdict().items() if text}
        return self.bind(**{name: _parsed(text) for name, text in found.items()})

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or self.name).split("\n\n")[0].replace("\n", " ")

    @property
    def need(self) -> Need:
        return self.needs(**self.parameters) if callable(self.needs) else self.needs

    @property
    def target(self) -> float | None:
        """The best value, for a metric that should be neither high nor low."""
        if isinstance(self.better, float):
            return float(self.parameters.get("level", self.better))
        return None

    def direction(self, maximize: bool) -> Better:
        """Which way is better, when the user wants high targets or low ones."""
        if self.follows_goal and not maximize:
            return "lower"
        return self.better if self.target is None else self.target

    def applies_to(self, prediction: Prediction) -> bool:
        return prediction._offers(self.need, self.parameters.get("level"))

    def check(self, prediction: Prediction, title: str, *, weighted: bool) -> None:
        """Refuse input that this metric cannot be computed on."""
        if not self.applies_to(prediction):
            level = prediction._usual_level
            offer = f" It has one at {level:g}." if level and self.need == "interval" else ""
            raise InputError(
                f"{self.key} needs {NEEDS[self.need]}, which {title} does not give: "
                f"it is {prediction.kind}.{offer}"
            )
        if weighted and not self.weighted:
            raise InputError(
                f"{self.key} takes no sample weights: it counts rows, and a part of a row has no "
                "meaning there. Leave out the weights, or this metric."
            )

    def value(self, rows: Rows, **parameters: Any) -> float:
        """The value alone. Parameters given here are trusted."""
        return self.statistic(rows, None, **parameters).value

    @np.errstate(all="ignore")
    def statistic(self, rows: Rows, units: Units | None, **parameters: Any) -> Statistic:
        """This metric on these rows, ready to be resampled if `units` are given."""
        try:
            supplied = self.function(rows, **{**self.parameters, **parameters})
        except UndefinedError as reason:
            return Statistic(math.nan, f"Undefined: {reason}.")
        return self.settled(self._bound(supplied, rows, None if self.no_interval else units))

    def settled(self, statistic: Statistic) -> Statistic:
        """Keep rounding from taking a value out of range, and explain one that is not finite."""
        value, (low, high) = float(statistic.value), self.bounds
        if math.isnan(value):
            return Statistic(value, f"Undefined: {self.undefined}.")
        if math.isinf(value):
            return Statistic(value, "Infinite: a prediction is unbounded, or the sum overflows.")
        statistic.value = low if value < low else high if value > high else value
        return statistic

    def _bound(self, supplied: Any, rows: Rows, units: Units | None) -> Statistic:
        raise NotImplementedError


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """A metric's parameters are its function's keyword-only arguments."""
    return dict(getattr(function, "__kwdefaults__", None) or {})


def spelled(number: float) -> str:
    """A parameter in a key. A fraction has at least two decimals, and more if it needs them."""
    if isinstance(number, int):
        return str(number)
    whole, _, decimals = np.format_float_positional(float(f"{number:.12g}")).partition(".")
    return f"{whole}.{decimals:0<2}"


def _parsed(text: str) -> float:
    return True if text.startswith("_") else float(text) if "." in text else int(text)
