import numpy as np
import pytest

import calipers as cp

pytestmark = pytest.mark.peer


def test_proper_scores(peer, model, rng):
    rules, (y, p) = peer("scoringrules"), model
    members, stds = rng.normal(size=(300, 7)), np.exp(rng.normal(size=(300, 7)))
    levels = np.array([0.05, 0.3, 0.5, 0.9])
    quantiles = np.column_stack([p.quantile(level) for level in levels])
    pairs = [
        (cp.metrics.crps(y, p), rules.crps_normal(y, p.mean, p.std)),
        (
            cp.metrics.crps(y, cp.Ensemble(members)),
            rules.crps_ensemble(y, members, estimator="nrg"),
        ),
        (
            cp.metrics.crps(y, cp.Ensemble(members), fair=True),
            rules.crps_ensemble(y, members, estimator="fair"),
        ),
        (cp.metrics.crps(y, cp.Ensemble(members, std=stds)), rules.crps_mixnorm(y, members, stds)),
        (
            cp.metrics.interval_score(y, p, level=0.8),
            rules.interval_score(y, *p.interval(0.8), 0.2),
        ),
        (
            cp.metrics.wis(y, cp.Quantiles(quantiles, levels)),
            rules.crps_quantile(y, quantiles, levels),
        ),
    ]
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs.mean(), rel=1e-9)
