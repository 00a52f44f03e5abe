"""A drop-in for alf-core's regression and calibration metrics.

Every metric is `f(means, variances, targets, ...)` and returns a dictionary of floats.
docs/migrating.md lists where the results differ from alf-core's on purpose.
"""

from calipers.regression.functions import (
    coverage,
    expected_calibration_error,
    hit_rate,
    monte_carlo_ranking,
    mse,
    nll_gaussian,
    pairwise_xent,
    pearson,
    rank_coverage,
    rank_expected_calibration_error,
    rank_moments,
    rank_width,
    regret_ucb_alpha,
    regret_ucb_alpha_sweep,
    residual_pearson,
    residual_spearman,
    spearman,
    top_k_max,
    top_k_mean,
    width,
)
from calipers.regression.registry import (
    RegressionMetricRegistry,
    register_no_variance_required,
    register_requires_variance,
    regression_metric_registry,
)

__all__ = [
    "RegressionMetricRegistry",
    "coverage",
    "expected_calibration_error",
    "hit_rate",
    "monte_carlo_ranking",
    "mse",
    "nll_gaussian",
    "pairwise_xent",
    "pearson",
    "rank_coverage",
    "rank_expected_calibration_error",
    "rank_moments",
    "rank_width",
    "register_no_variance_required",
    "register_requires_variance",
    "regression_metric_registry",
    "regret_ucb_alpha",
    "regret_ucb_alpha_sweep",
    "residual_pearson",
    "residual_spearman",
    "spearman",
    "top_k_max",
    "top_k_mean",
    "width",
]
