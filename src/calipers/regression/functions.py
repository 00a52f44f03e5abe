"""alf-core's 18 metrics: its parameters, keys and edge cases, over calipers' own definitions."""

import numbers
from collections.abc import Sequence
from itertools import count
from typing import Literal, TypeAlias

import numpy as np

from calipers import metrics
from calipers.data.arrays import as_columns, as_count, as_level, as_number, is_constant
from calipers.data.predictions import Normal, unchecked
from calipers.errors import InputError, ParameterError, warn
from calipers.kernels.rank_moments import rank_moments as exact_rank_moments
from calipers.kernels.rank_simulation import simulated_rank_moments
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.regression.registry import Values, built_in, checked_normal
from calipers.typing import ArrayLike, Floats

Ranking: TypeAlias = Literal["auto", "monte_carlo", "exact"]
Alphas: TypeAlias = float | Sequence[float] | Floats | None
_MOST_ROWS_SIMULATED = 1000


def _normal(means: ArrayLike, variances: ArrayLike) -> Normal:
    return checked_normal(as_columns({"means": means, "variances": variances}))


def monte_carlo_ranking(
    means: ArrayLike, variances: ArrayLike, num_samples: int = 10000, seed: int = 42
) -> tuple[Floats, Floats]:
    """Each row's mean rank and rank variance over draws from its normal. Rank 1 is the largest.

    Args:
        means: The predicted value of each row.
        variances: Its variance.
        num_samples: The number of draws.
        seed: Their seed.

    Returns:
        The mean ranks and the rank variances.

    Examples:
        >>> cp.regression.monte_carlo_ranking([0, 100], [1, 1])
        (array([2., 1.]), array([0., 0.]))
    """
    normal = _normal(means, variances)
    return simulated_rank_moments(
        normal.mean, normal.std, as_count(num_samples, "num_samples"), seed
    )


def rank_moments(means: ArrayLike, variances: ArrayLike) -> tuple[Floats, Floats]:
    """The limit of `monte_carlo_ranking`, with no randomness, in O(n log n).

    Args:
        means: The predicted value of each row.
        variances: Its variance.

    Returns:
        The mean ranks and the rank variances.

    Examples:
        >>> cp.regression.rank_moments([0, 0], [1, 1])[0].round(3)
        array([1.5, 1.5])
    """
    normal = _normal(means, variances)
    return exact_rank_moments(normal.mean, normal.std)


def _ranked_by(rows: Rows, ranking: Ranking) -> Rows:
    if ranking not in ("auto", "monte_carlo", "exact"):
        raise ParameterError(f'ranking is "auto", "monte_carlo" or "exact", not {ranking!r}.')
    if ranking == "monte_carlo" or (ranking == "auto" and len(rows) <= _MOST_ROWS_SIMULATED):
        rows.rank_moments = simulated_rank_moments
    return rows


def _at_level(metric: Metric, rows: Rows, alpha: float, defined: bool = True) -> Values:
    level = as_level(alpha, "alpha", closed=True)
    return {f"{metric.name}_{level:.2f}": metric.value(rows, level=level)} if defined else {}


@built_in(metrics.mse)
def mse(rows: Rows) -> Values:
    """Mean squared error.

    Examples:
        >>> cp.regression.mse([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'mse': 1.66...}
    """
    return {"mse": metrics.mse.value(rows)}


@built_in(metrics.spearman)
def spearman(rows: Rows) -> Values:
    """Rank correlation. Nothing below 2 rows; NaN if either column is constant.

    Examples:
        >>> cp.regression.spearman([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'spearman': 0.49...}
    """
    return {"spearman": metrics.spearman.value(rows)} if len(rows) > 1 else {}


@built_in(metrics.pearson)
def pearson(rows: Rows) -> Values:
    """Linear correlation. Nothing below 2 rows; NaN if either column is constant.

    Examples:
        >>> cp.regression.pearson([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'pearson': 0.32...}
    """
    return {"pearson": metrics.pearson.value(rows)} if len(rows) > 1 else {}


@built_in(metrics.pairwise_xent)
def pairwise_xent(rows: Rows) -> Values:
    """Logistic loss on the order of each pair of rows. It depends on the scale of the means.

    Examples:
        >>> cp.regression.pairwise_xent([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'pairwise_xent': 0.27...}
    """
    return {"pairwise_xent": metrics.pairwise_xent.value(rows)}


@built_in(metrics.width, alpha="level")
def width(rows: Rows, alpha: float = 0.95) -> Values:
    """Mean width of the central interval over the targets' range. Nothing if they are constant.

    Args:
        alpha: The probability that each interval is meant to hold.

    Examples:
        >>> cp.regression.width([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'width_0.95': 3.91...}
    """
    return _at_level(metrics.width, rows, alpha, defined=not is_constant(rows.targets))


@built_in(metrics.rank_width, alpha="level")
def rank_width(rows: Rows, alpha: float = 0.95, *, ranking: Ranking = "auto") -> Values:
    """`width` in rank space.

    Args:
        alpha: The probability that each interval is meant to hold.
        ranking: "monte_carlo", "exact", or "auto", which simulates up to 1,000 rows.

    Examples:
        >>> cp.regression.rank_width([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'rank_width_0.95': 1.36...}
    """
    return _at_level(metrics.rank_width, _ranked_by(rows, ranking), alpha, defined=len(rows) > 1)


@built_in(metrics.coverage, alpha="level")
def coverage(rows: Rows, alpha: float = 0.95) -> Values:
    """The share of targets inside the closed central interval.

    Args:
        alpha: The probability that each interval is meant to hold.

    Examples:
        >>> cp.regression.coverage([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'coverage_0.95': 1.0}
    """
    return _at_level(metrics.coverage, rows, alpha)


@built_in(metrics.rank_coverage, alpha="level")
def rank_coverage(rows: Rows, alpha: float = 0.95, *, ranking: Ranking = "auto") -> Values:
    """`coverage` in rank space.

    Args:
        alpha: The probability that each interval is meant to hold.
        ranking: "monte_carlo", "exact", or "auto", which simulates up to 1,000 rows.

    Examples:
        >>> cp.regression.rank_coverage([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'rank_coverage_0.95': 1.0}
    """
    return _at_level(metrics.rank_coverage, _ranked_by(rows, ranking), alpha)


@built_in(metrics.residual_spearman)
def residual_spearman(rows: Rows) -> Values:
    """Rank correlation of the absolute error and the variance.

    Examples:
        >>> cp.regression.residual_spearman([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'residual_spearman': 0.99...}
    """
    return {"residual_spearman": metrics.residual_spearman.value(rows)}


@built_in(metrics.residual_pearson)
def residual_pearson(rows: Rows) -> Values:
    """Linear correlation of the absolute error and the standard deviation.

    Examples:
        >>> cp.regression.residual_pearson([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'residual_pearson': 1.0}
    """
    return {"residual_pearson": metrics.residual_pearson.value(rows)}


def _regrets(rows: Rows, alphas: list[float], num_acquisitions: int) -> list[float]:
    k = as_count(num_acquisitions, "num_acquisitions")
    n = len(rows)
    if k > n:
        k = max(1, round(n / 2))
        warn(f"num_acquisitions ({num_acquisitions}) is greater than the {n} rows; using {k}.")
    if n < 2:
        warn("a data set of one row is too small for regret, so it is left out.")
        return []
    return [metrics.regret.value(rows, k=k, exploration=a) if k < n else 0.0 for a in alphas]


@built_in(metrics.regret, alpha="exploration", num_acquisitions="k")
def regret_ucb_alpha(rows: Rows, alpha: float = 0.1, num_acquisitions: int = 100) -> Values:
    """The sum of the best targets, less that of the rows with the highest mean + alpha·std.

    Args:
        alpha: How many standard deviations are added to each mean.
        num_acquisitions: How many rows are picked.

    Examples:
        >>> cp.regression.regret_ucb_alpha([1, 2, 4], [1, 4, 9], [1, 3, 2], num_acquisitions=1)
        {'regret_ucb_0.10': 1.0}
    """
    regrets = _regrets(rows, [as_number(alpha, "alpha")], num_acquisitions)
    return {f"regret_ucb_{alpha:.2f}": regret for regret in regrets}


@built_in(metrics.top_k_mean)
def top_k_mean(rows: Rows, k: int = 10) -> Values:
    """The mean of the k largest targets.

    Args:
        k: How many rows count.

    Examples:
        >>> cp.regression.top_k_mean([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'top_3_mean': 2.0}
    """
    k = min(as_count(k, "k"), len(rows))
    return {f"top_{k}_mean": metrics.top_k_mean.value(rows, k=k)}


@built_in(metrics.top_k_max)
def top_k_max(rows: Rows, k: int = 10) -> Values:
    """The largest target.

    Args:
        k: How many rows count.

    Examples:
        >>> cp.regression.top_k_max([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'top_3_max': 3.0}
    """
    return {f"top_{min(as_count(k, 'k'), len(rows))}_max": metrics.top_k_max.value(rows)}


@built_in(metrics.hit_rate)
def hit_rate(rows: Rows, threshold: float = 0.5) -> Values:
    """The share of targets at or above the threshold.

    Args:
        threshold: The least target that is a hit.

    Examples:
        >>> cp.regression.hit_rate([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'hit_rate_0.500': 1.0}
    """
    threshold = as_number(threshold, "threshold")
    return {f"hit_rate_{threshold:.3f}": metrics.hit_rate.value(rows, threshold=threshold)}


@built_in(metrics.nll)
def nll_gaussian(rows: Rows, *, min_variance: float | None = None) -> Values:
    """Negative log likelihood.

    Args:
        min_variance: Smaller variances are raised to this. By default only a variance of 0 is
            raised, to 1e-6.

    Examples:
        >>> cp.regression.nll_gaussian([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'nll': 1.63...}
    """
    variances = rows.prediction.var
    if min_variance is None:
        small = variances == 0
        least = 1e-6
    else:
        small = variances < (least := as_number(min_variance, "min_variance"))
    if np.count_nonzero(small):
        floored = unchecked(
            Normal, mean=rows.prediction.mean, var=np.where(small, least, variances)
        )
        rows = Rows(rows.observations, floored)
    return {"nll": metrics.nll.value(rows)}


def _alphas(alpha: Alphas) -> list[float]:
    given = alpha.tolist() if isinstance(alpha, np.ndarray) else alpha
    if given is None:
        return [0.1, 0.3, 0.5, 1.0]
    if isinstance(given, numbers.Real):
        return [as_number(given, "alpha")]
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        raise TypeError(f"alpha must be a float or a list of floats, not {type(alpha).__name__}.")
    if not given:
        raise InputError("alpha must be a float or a list of floats, and this list is empty.")
    return list(dict.fromkeys(as_number(each, "alpha") for each in given))


def _sweep_in_score(alpha: Alphas = None, num_acquisitions: int = 100) -> list[Metric]:
    return [metrics.regret.bind(k=num_acquisitions, exploration=a) for a in _alphas(alpha)]


@built_in(metrics.regret, _sweep_in_score)
def regret_ucb_alpha_sweep(rows: Rows, alpha: Alphas = None, num_acquisitions: int = 100) -> Values:
    """`regret_ucb_alpha` at several alphas: by default 0.1, 0.3, 0.5 and 1.

    Args:
        alpha: How many standard deviations are added to each mean.
        num_acquisitions: How many rows are picked.

    Examples:
        >>> cp.regression.regret_ucb_alpha_sweep([1, 2, 4], [1, 4, 9], [1, 3, 2], [0], 1)
        {'regret_ucb_sweep_0.00': 1.0}
    """
    alphas = _alphas(alpha)

    def key(a: float) -> str:
        """Alphas that would share a key get as many digits as tell them apart."""
        rivals = [other for other in alphas if f"{other:.2f}" == f"{a:.2f}"]
        digits = next(d for d in count(2) if len({f"{x:.{d}f}" for x in rivals}) == len(rivals))
        return f"regret_ucb_sweep_{a:.{digits}f}"

    return dict(zip(map(key, alphas), _regrets(rows, alphas, num_acquisitions), strict=False))


@built_in(metrics.ece, n_grid_points="n_levels")
def expected_calibration_error(rows: Rows, n_grid_points: int = 100) -> Values:
    """The mean distance of coverage from its level, over an even grid of levels from 0 to 1.

    Args:
        n_grid_points: The number of levels in the grid.

    Examples:
        >>> cp.regression.expected_calibration_error([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'ece': 0.20...}
    """
    n_levels = as_count(n_grid_points, "n_grid_points", least=2)
    return {"ece": metrics.ece.value(rows, n_levels=n_levels)}


@built_in(metrics.rank_ece)
def rank_expected_calibration_error(rows: Rows, *, ranking: Ranking = "auto") -> Values:
    """The same in rank space.

    Args:
        ranking: "monte_carlo", "exact", or "auto", which simulates up to 1,000 rows.

    Examples:
        >>> cp.regression.rank_expected_calibration_error([1, 2, 4], [1, 4, 9], [1, 3, 2])
        {'rank_ece': 0.18...}
    """
    return {"rank_ece": metrics.rank_ece.value(_ranked_by(rows, ranking))}
