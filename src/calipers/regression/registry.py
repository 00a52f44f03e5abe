"""alf-core's calling convention, `f(means, variances, targets)`, and its registry."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias

import numpy as np

from calipers.data import arrays
from calipers.data.observations import Observations
from calipers.data.predictions import Need, Normal, Point, unchecked
from calipers.errors import InputError, warn
from calipers.metrics.functions import FunctionMetric
from calipers.metrics.lookup import REGISTERED
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.runtime import docstrings
from calipers.typing import ArrayLike, Floats, Ints

Values: TypeAlias = dict[str, float]
Options = ParamSpec("Options")


class MetricFunction(Protocol[Options]):
    def __call__(
        self,
        means: ArrayLike,
        variances: ArrayLike,
        targets: ArrayLike,
        *args: Options.args,
        **kwargs: Options.kwargs,
    ) -> Values: ...


# Each built-in function, with its body, which takes rows that are already checked.
BUILT_IN: dict[str, tuple[Callable[..., Values], Callable[..., Values]]] = {}
# Called with each function that enters the main registry.
LISTENERS: list[Callable[[str, Callable[..., Values], bool], None]] = []


def checked_rows(means: ArrayLike, variances: ArrayLike, targets: ArrayLike, spread: bool) -> Rows:
    """Check a call's arrays. The variances are read only if `spread` is needed."""
    given = {"targets": targets, "means": means}
    if spread and variances is None:
        raise TypeError("variances is None, but this metric needs the model's uncertainty.")
    if spread:
        given["variances"] = variances
    columns = arrays.as_columns(given)
    if not spread:
        return Rows(Observations(columns["targets"]), unchecked(Point, mean=columns["means"]))
    return Rows(Observations(columns["targets"]), checked_normal(columns))


def checked_normal(columns: dict[str, Floats]) -> Normal:
    arrays.refuse_negative(columns["variances"], "variances", "variance")
    return unchecked(Normal, mean=columns["means"], var=columns["variances"])


class RegressionMetricRegistry:
    """Metric functions by name. `regression_metric_registry` is the one that has the built-ins.

    Attributes:
        metrics: The functions, by name.
        variance_required: Whether each needs variances.

    Examples:
        >>> registry = cp.regression.RegressionMetricRegistry()
        >>> registry.register("mse", cp.regression.mse)
        >>> registry.compute([1, 2], None, [1, 4])
        {'mse': 2.0}
    """

    def __init__(self) -> None:
        self.metrics: dict[str, Callable[..., Values]] = {}
        self.variance_required: dict[str, bool] = {}

    def register(
        self, name: str, metric_fn: Callable[..., Values], requires_variance: bool = False
    ) -> None:
        """Enter a function. It can then be passed to `score` and `compare` too."""
        built_in = BUILT_IN[name][0] if name in BUILT_IN else None
        if built_in and built_in is self.metrics.get(name) and metric_fn is not built_in:
            warn(f'"{name}" replaces the built-in metric of that name.')
        self.metrics[name] = metric_fn
        self.variance_required[name] = requires_variance
        for listener in LISTENERS if self is regression_metric_registry else ():
            listener(name, metric_fn, requires_variance)
        if all(known is not metric_fn for known, _ in REGISTERED):
            REGISTERED.append((metric_fn, partial(_as_metrics, metric_fn, name, requires_variance)))

    def get_metrics(self, requires_variance: bool) -> dict[str, Callable[..., Values]]:
        """The functions that do, or do not, need variances."""
        needs = self.variance_required
        return {name: f for name, f in self.metrics.items() if needs[name] == requires_variance}

    def compute(self, means: ArrayLike, variances: ArrayLike, targets: ArrayLike) -> Values:
        """Run every metric that applies. The built-in ones share their checks, sorts and ranks."""
        rows = checked_rows(means, variances, targets, variances is not None)
        values: Values = {}
        for name, function in self.metrics.items():
            if variances is None and self.variance_required[name]:
                continue
            built_in, body = BUILT_IN.get(name, (None, function))
            values |= body(rows) if function is built_in else function(*_arguments(rows))
        return values


regression_metric_registry = RegressionMetricRegistry()


def _arguments(rows: Rows, at: Ints | None = None) -> tuple[Floats, Floats | None, Floats]:
    """Copies for a user's function, which may write to them."""
    at = np.arange(len(rows)) if at is None else at
    variances = rows.prediction.var[at] if rows.prediction.offers("std") else None
    return rows.prediction.mean[at], variances, rows.targets[at]


def _as_metrics(
    function: Callable[..., Values], name: str, spread: bool, rows: Rows, **options: Any
) -> list[Metric]:
    """One metric for each key that the function returns on these rows."""

    def value(key: str, rows: Rows, at: Ints, weights: None) -> float:
        return function(*_arguments(rows, at), **options).get(key, np.nan)

    if not rows.prediction.offers("std" if spread else "mean"):
        raise InputError(f"{name} needs {'variances' if spread else 'means'}, and there are none.")
    keys = function(*_arguments(rows), **options) or [name]
    need: Need = "std" if spread else "mean"
    return [
        FunctionMetric(function=function, call=partial(value, key), name=key, label=key, needs=need)
        for key in keys
    ]


def _validated(metric_fn: Callable[..., Values], spread: bool) -> MetricFunction[...]:
    @wraps(metric_fn)
    def wrapper(
        means: ArrayLike, variances: ArrayLike, targets: ArrayLike, *args: Any, **kwargs: Any
    ) -> Values:
        rows = checked_rows(means, variances, targets, spread)
        means, checked, targets = _arguments(rows)
        return metric_fn(means, checked if spread else variances, targets, *args, **kwargs)

    regression_metric_registry.register(metric_fn.__name__, wrapper, spread)
    return wrapper


def register_requires_variance(metric_fn: Callable[..., Values]) -> MetricFunction[...]:
    """Check a metric's means, variances and targets on each call, and register it.

    Args:
        metric_fn: Takes `(means, variances, targets)`, and returns a dictionary of floats.

    Returns:
        The function, with those checks.

    Examples:
        >>> @cp.regression.register_requires_variance
        ... def total(means, variances, targets):
        ...     return {"total": float(sum(variances))}
        >>> total([3, 7], [4, 6], [0, 0])
        {'total': 10.0}
    """
    return _validated(metric_fn, spread=True)


def register_no_variance_required(metric_fn: Callable[..., Values]) -> MetricFunction[...]:
    """Check a metric's means and targets on each call, and register it.

    Args:
        metric_fn: Takes `(means, variances, targets)`, and returns a dictionary of floats.

    Returns:
        The function, with those checks.

    Examples:
        >>> @cp.regression.register_no_variance_required
        ... def total(means, variances, targets):
        ...     return {"total": float(sum(means))}
        >>> total([3, 7], None, [0, 0])
        {'total': 10.0}
    """
    return _validated(metric_fn, spread=False)


def built_in(
    metric: Metric, in_score: Callable[..., list[Metric]] | None = None, **renamed: str
) -> Callable[[Callable[Concatenate[Rows, Options], Values]], MetricFunction[Options]]:
    """Give a function of rows alf-core's signature, and register it.

    Passed to `score`, it stands for `metric`, whose parameters alf-core has `renamed`.
    """
    spread = metric.need != "mean"

    def as_metrics(rows: Rows, **options: Any) -> list[Metric]:
        if in_score:
            return in_score(**options)
        return [metric.bind(**{renamed.get(name, name): x for name, x in options.items()})]

    def decorate(body: Callable[Concatenate[Rows, Options], Values]) -> MetricFunction[Options]:
        @wraps(body)
        def function(
            means: ArrayLike, variances: ArrayLike, targets: ArrayLike, *args: Any, **kwargs: Any
        ) -> Values:
            return body(checked_rows(means, variances, targets, spread), *args, **kwargs)

        signature = inspect.signature(body)
        leading = list(inspect.signature(function, follow_wrapped=False).parameters.values())[:3]
        options = list(signature.parameters.values())[1:]
        vars(function)["__signature__"] = signature.replace(parameters=leading + options)
        function.__doc__ = docstrings.completed(
            body,
            f"""means: The predicted value of each row.
            variances: Its variance{"" if spread else ", which is not used, and may be None"}.
            targets: The measured value of each row.""",
            "A dictionary of floats, under alf-core's keys.",
        )
        BUILT_IN[body.__name__] = function, body
        REGISTERED.append((function, as_metrics))
        regression_metric_registry.register(body.__name__, function, spread)
        return function

    return decorate
