"""Every metric on its own: `calipers.metrics.rmse(targets, predictions)` gives a float.

For `metrics=`, a parameter is set with `bind`, as in `coverage.bind(level=0.9)`, or in the key, as
in `"coverage_0.90"`. `custom` makes a metric of your own function.
"""

from calipers.metrics.accuracy import (
    bias,
    direction_accuracy,
    mae,
    max_error,
    mse,
    nmse,
    pearson,
    r2,
    rae,
    rmse,
)
from calipers.metrics.calibration import (
    coverage,
    ece,
    ence,
    mean_squared_z,
    rank_coverage,
    rank_ece,
    rank_width,
)
from calipers.metrics.forecasting import (
    kge,
    mape,
    mase,
    msis,
    pinball,
    rmsse,
    smape,
    wape,
    wis_dispersion,
    wis_overprediction,
    wis_underprediction,
    wql,
)
from calipers.metrics.functions import custom
from calipers.metrics.ranking import kendall, pairwise_xent, roc_auc, spearman
from calipers.metrics.selection import (
    hit_rate,
    ndcg_at_k,
    recall_at_k,
    regret,
    selected_mean_at_k,
    top_k_max,
    top_k_mean,
)
from calipers.metrics.sparsification import ause
from calipers.metrics.thresholds import brier, twcrps
from calipers.metrics.uncertainty import (
    crps,
    interval_score,
    interval_width,
    nll,
    residual_pearson,
    residual_spearman,
    width,
    wis,
)
from calipers.metrics.vectors import cosine, distance, energy_score, variogram_score

__all__ = [
    "ause",
    "bias",
    "brier",
    "cosine",
    "coverage",
    "crps",
    "custom",
    "direction_accuracy",
    "distance",
    "ece",
    "ence",
    "energy_score",
    "hit_rate",
    "interval_score",
    "interval_width",
    "kendall",
    "kge",
    "mae",
    "mape",
    "mase",
    "max_error",
    "mean_squared_z",
    "mse",
    "msis",
    "ndcg_at_k",
    "nll",
    "nmse",
    "pairwise_xent",
    "pearson",
    "pinball",
    "r2",
    "rae",
    "rank_coverage",
    "rank_ece",
    "rank_width",
    "recall_at_k",
    "regret",
    "residual_pearson",
    "residual_spearman",
    "rmse",
    "rmsse",
    "roc_auc",
    "selected_mean_at_k",
    "smape",
    "spearman",
    "top_k_max",
    "top_k_mean",
    "twcrps",
    "variogram_score",
    "wape",
    "width",
    "wis",
    "wis_dispersion",
    "wis_overprediction",
    "wis_underprediction",
    "wql",
]
