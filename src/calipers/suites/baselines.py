"""DoTime's reference models, in float64. None of them uses the query time."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calipers.data.arrays import as_floats
from calipers.errors import InputError, suggestion
from calipers.suites.episode import onset
from calipers.typing import Floats

# The structures that have an observed confounder in column 1, with their number of columns.
_CONFOUNDED = {"back_door": 3, "observed_confounder": 3, "confounder_mediator": 4}


class Query(NamedTuple):
    """One query. `x` is the untreated run, and `outcome` and `treatment` are columns of it."""

    x: Floats
    outcome: int
    treatment: int
    onset: int
    dose: float | None
    structure: str

    @property
    def history(self) -> Floats:
        return self.x[: max(2, self.onset)]

    @property
    def usual(self) -> float:
        return float(self.history[:, self.outcome].mean())

    @property
    def other_columns(self) -> list[int]:
        return [j for j in range(self.x.shape[1]) if j not in (self.treatment, self.outcome)]


def _solve(design: Floats, response: Floats, penalty: float) -> Floats:
    gram = design.T @ design + penalty * np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ response).astype(np.float64)


def _ridge(response: Floats, *regressors: Floats) -> tuple[Floats, Floats]:
    """The coefficients, intercept first, and the fitted values."""
    design = np.column_stack([np.ones(len(response)), *regressors])
    coefficients = _solve(design, response, 1e-6)
    return coefficients, design @ coefficients


def _zero(query: Query) -> float:
    return 0.0


def _mean(query: Query) -> float:
    return float(query.x[: query.onset or None, query.outcome].mean())


def _last_value(query: Query) -> float:
    return float(query.x[max(0, query.onset - 1), query.outcome])


def _vector_autoregression(query: Query, lag: int = 3) -> float:
    """Fitted on every row that is shown, it forecasts the row after the last."""
    means = query.x.mean(axis=0)
    if len(query.x) <= lag:
        return float(means[query.outcome])
    centred = query.x - means
    windows = sliding_window_view(centred, (lag, len(means))).reshape(-1, lag * len(means))
    weights = _solve(windows[:-1], centred[lag:, query.outcome], 1e-3)
    return float(means[query.outcome] + weights @ windows[-1])


def _back_door(query: Query) -> float:
    """Regress on the treatment, the observed confounders and the last outcome."""
    x = query.history
    base, _, driver = query.structure.partition("+")
    driven = driver.endswith("_observed")
    widths = _CONFOUNDED | {"bi_variate": 2} if driven else {} if driver else _CONFOUNDED
    if len(x) < 4 or base not in widths:
        return query.usual
    width = widths[base] + driven
    if x.shape[1] != width or query.treatment != 0:
        raise InputError(f"a {query.structure} episode has {width} columns, and treats the first.")
    confounders = [1] * (base in _CONFOUNDED) + [width - 2] * driven
    adjusted = confounders if query.outcome == width - 1 else query.other_columns
    treatment = x[1:, query.treatment]
    outcome = x[:, query.outcome]
    coefficients, fitted = _ridge(outcome[1:], treatment, x[1:, adjusted], outcome[:-1])
    change = 0 if query.dose is None else query.dose - treatment.mean()
    return float(fitted.mean() + coefficients[1] * change)


def _two_stage(query: Query) -> float:
    """Two-stage least squares, unless the instrument is weak."""
    x, instruments = query.history, query.other_columns
    if query.structure != "instrumental_variable" or len(x) < 4 or not instruments:
        return query.usual
    treatment = x[:, query.treatment]
    fitted = _ridge(treatment, x[:, instruments])[1]
    if query.dose is None or treatment.var() <= 1e-8 or fitted.var() < 0.1 * treatment.var():
        return query.usual
    slope = _ridge(x[:, query.outcome], fitted)[0][1]
    return float(query.usual + slope * (query.dose - treatment.mean()))


@dataclass(frozen=True)
class _Baseline:
    name: str
    rule: Callable[[Query], float]

    def predict(self, episode: Any) -> Floats:
        x = as_floats(episode.x_obs, "x_obs")
        treated = episode.intervention
        dose = float(treated.values) if isinstance(treated.values, numbers.Real) else None
        rest = next(iter(treated.targets), 0), onset(episode), dose, episode.structure or ""
        rule = self.rule if len(x) else _zero
        return np.array(
            [rule(Query(x, column, *rest)) for column in np.asarray(episode.query_target).tolist()]
        )


def is_oracle(model: Any) -> bool:
    """Ours or dotime's. It is the one model that is meant to read the answers."""
    return getattr(model, "name", None) == "Oracle"


class _Oracle:
    name = "Oracle"

    def predict(self, episode: Any) -> Any:
        if not hasattr(episode, "y_true"):
            raise InputError('Oracle reads the answer, so it needs view="full" (--view full).')
        return getattr(episode, "metadata", {}).get("y_oracle", episode.y_true)


BASELINES: dict[str, Any] = {
    model.name: model
    for model in (
        _Baseline("Zero", _zero),
        _Baseline("Mean", _mean),
        _Baseline("AR1", _last_value),
        _Baseline("VAR-OLS", _vector_autoregression),
        _Baseline("BackDoorOLS", _back_door),
        _Baseline("IV2SLS", _two_stage),
    )
} | {"Oracle": _Oracle()}


def baseline(name: str) -> Any:
    """One of DoTime's baselines: Zero, Mean, AR1, VAR-OLS, BackDoorOLS, IV2SLS or Oracle.

    Args:
        name: Its name, in any letter case.

    Returns:
        A model, for `evaluate`.

    Examples:
        >>> cp.evaluation.baseline("mean").name
        'Mean'
    """
    for known, model in BASELINES.items():
        if known.casefold() == name.casefold():
            return model
    raise InputError(f'there is no baseline "{name}". {suggestion(name, BASELINES)}')
