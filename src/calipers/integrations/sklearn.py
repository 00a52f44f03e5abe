"""Any metric as a scorer for scikit-learn's `cross_validate` and `GridSearchCV`."""

import math
from typing import Any, Self

from calipers.data.predictions import Normal
from calipers.errors import InputError
from calipers.metrics.lookup import by_key
from calipers.metrics.record import Metric
from calipers.results.rows import shortfall
from calipers.typing import ArrayLike

__all__ = ["scorer"]


class _Scorer:
    """A scorer with the attributes by which scikit-learn passes weights to its own scorers."""

    def __init__(self, metric: Metric, maximize: bool) -> None:
        self.metric, self.maximize = metric, maximize
        # As for scikit-learn's, routed weights are an error until they are asked for or declined.
        self._requests: dict[str, Any] = {"sample_weight": None}

    def __repr__(self) -> str:
        return f"scorer({self.metric.key!r})"

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike = None
    ) -> float:
        if self.metric.need == "mean":
            prediction = estimator.predict(X)
        else:
            prediction = self._with_spread(estimator, X)
        value = self.metric(y, prediction, sample_weight=sample_weight, maximize=self.maximize)
        return (
            math.nan
            if math.isnan(value)
            else -shortfall(value, self.metric.direction(self.maximize))
        )

    def _with_spread(self, estimator: Any, X: Any) -> Normal:
        """A search does not pass `return_std` on, nor does a pipeline under metadata routing."""
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.pipeline import Pipeline

        if hasattr(estimator, "best_estimator_"):
            return self._with_spread(estimator.best_estimator_, X)
        if isinstance(estimator, Pipeline):
            return self._with_spread(
                estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X
            )
        if isinstance(estimator, TransformedTargetRegressor):
            raise InputError(
                f"{self.metric.key} needs a spread, and a normal does not stay one when its target "
                "is transformed back. Transform the targets yourself, and score on that scale."
            )
        try:
            mean, std = estimator.predict(X, return_std=True)
        except TypeError as error:
            raise InputError(
                f"{self.metric.key} needs a spread, but predict(X, return_std=True) failed: {error}"
            ) from error
        return Normal(mean, std=std)

    def set_score_request(self, **requests: Any) -> Self:
        """Under metadata routing: `sample_weight=True`, False, or the name that it is passed by."""
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        return True  # A metric that takes none says so, where scikit-learn would only warn.


def scorer(key: str | Metric, *, maximize: bool = True) -> _Scorer:
    """A scorer for which greater is better, as scikit-learn expects.

    A loss is negated. A metric with a target, such as coverage, gives minus its distance from it.
    A metric that needs a spread calls `predict(X, return_std=True)`.

    Args:
        key: The metric's key, or a metric from `calipers.metrics`.
        maximize: Whether high targets are the good ones.

    Returns:
        A scorer, for `scoring=`.

    Examples:
        >>> from calipers.integrations.sklearn import scorer
        >>> from sklearn.dummy import DummyRegressor
        >>> scorer("mae")(DummyRegressor().fit([[0]], [1]), [[0]], [3])
        -2.0
    """
    metric = key if isinstance(key, Metric) else by_key(key)
    if metric.better is None:
        reason = "describes the targets" if metric.describes_targets else "has no better direction"
        raise InputError(f"{metric.key} {reason}, so it cannot rank models.")
    return _Scorer(metric, maximize)
