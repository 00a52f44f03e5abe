"""Any metric as a scorer for scikit-learn's `cross_validate` and `GridSearchCV`."""

from dataclasses import dataclass
from typing import Any

from calipers.data.predictions import Normal
from calipers.errors import InputError
from calipers.metrics.lookup import by_key
from calipers.results.rows import shortfall
from calipers.typing import ArrayLike

__all__ = ["scorer"]


@dataclass(frozen=True)
class _Scorer:
    """It holds only the key, so that it can be pickled for `n_jobs`."""

    key: str
    maximize: bool

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike = None
    ) -> float:
        metric = by_key(self.key)
        if metric.need == "mean":
            prediction = estimator.predict(X)
        else:
            try:
                mean, std = estimator.predict(X, return_std=True)
            except TypeError as error:
                raise InputError(
                    f"{self.key} needs a spread, but predict(X, return_std=True) failed: {error}"
                ) from error
            prediction = Normal(mean, std=std)
        value = metric(y, prediction, sample_weight=sample_weight, maximize=self.maximize)
        return -shortfall(value, metric.direction(self.maximize))


def scorer(key: str, *, maximize: bool = True) -> _Scorer:
    """A scorer for which greater is better, as scikit-learn expects.

    A loss is negated. A metric with a target, such as coverage, gives minus its distance from it.
    A metric that needs a spread calls `predict(X, return_std=True)`.

    Args:
        key: The metric's key.
        maximize: Whether high targets are the good ones.

    Returns:
        A scorer, for `scoring=`.

    Examples:
        >>> from calipers.integrations.sklearn import scorer
        >>> from sklearn.dummy import DummyRegressor
        >>> scorer("mae")(DummyRegressor().fit([[0]], [1]), [[0]], [3])
        -2.0
    """
    if by_key(key).better is None:
        raise InputError(f"{key} describes the targets, so it cannot rank models.")
    return _Scorer(key, maximize)
