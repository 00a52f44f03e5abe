"""Metrics against slow and obvious versions of themselves."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, ndcg_score, r2_score

import calipers as cp
from calipers.metrics.lookup import by_key


def test_weighted_accuracy(model, rng):
    (y, p), w = model, rng.exponential(size=300)
    assert cp.metrics.r2(y, p, sample_weight=w) == pytest.approx(
        r2_score(y, p.mean, sample_weight=w)
    )
    assert cp.metrics.mae(y, p, sample_weight=w) == pytest.approx(
        mean_absolute_error(y, p.mean, sample_weight=w)
    )
    covariance = np.cov(y, p.mean, aweights=w)
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert cp.metrics.pearson(y, p, sample_weight=w) == pytest.approx(expected)


def test_uncertainty(model):
    y, p = model
    errors, (lower, upper) = np.abs(y - p.mean), stats.norm.interval(0.8, p.mean, p.std)
    assert cp.metrics.nll(y, p) == pytest.approx(-stats.norm.logpdf(y, p.mean, p.std).mean())
    assert cp.metrics.mean_squared_z(y, p) == pytest.approx(np.mean((errors / p.std) ** 2))
    assert cp.metrics.residual_spearman(y, p) == pytest.approx(stats.spearmanr(errors, p.var)[0])
    assert cp.metrics.residual_pearson(y, p) == pytest.approx(stats.pearsonr(errors, p.std)[0])
    pinball = mean_pinball_loss(y, lower, alpha=0.1) + mean_pinball_loss(y, upper, alpha=0.9)
    assert cp.metrics.wis(y, p, levels=[0.1, 0.9]) == pytest.approx(pinball)
    assert cp.metrics.interval_score(y, p, level=0.8) == pytest.approx(pinball / 0.1)


def test_ence_in_ten_equal_bins(model):
    y, p = model
    bins = np.argsort(p.var).reshape(10, 30)
    spread, error = np.sqrt(p.var[bins].mean(1)), np.sqrt(((y - p.mean) ** 2)[bins].mean(1))
    assert cp.metrics.ence(y, p) == pytest.approx(np.mean(np.abs(spread - error) / spread))


def test_ence_keeps_tied_variances_together():
    assert cp.metrics.ence([0] * 20, cp.Normal([0, 2] * 10, var=[2] * 20)) == 0


def test_errors_that_differ_only_by_rounding_are_constant(model):
    y, p = model
    shifted = cp.Normal(y + 1e-3, std=p.std)
    assert np.isnan(
        [cp.metrics.residual_pearson(y, shifted), cp.metrics.residual_spearman(y, shifted)]
    ).all()


@pytest.mark.parametrize("maximize", [True, False])
@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_selection_is_the_mean_over_all_ways_to_break_ties(k, maximize):
    y, m, sign = np.array([3.0, 1, 3, 0, 7]), np.array([2.0, 2, 2, 1, 1]), 1 if maximize else -1
    orders = [np.array(order) for order in permutations(range(5))]
    picks = [order[np.argsort(-sign * m[order], kind="stable")][:k] for order in orders]
    bests = [order[np.argsort(-sign * y[order], kind="stable")][:k] for order in orders]
    options = {"k": k, "maximize": maximize}
    assert cp.metrics.selected_mean_at_k(y, m, **options) == pytest.approx(y[picks].mean())
    regret = sign * k * (y[bests].mean() - y[picks].mean())
    assert cp.metrics.regret(y, m, exploration=0, **options) == pytest.approx(regret)
    found = np.mean([len(set(pick) & set(best)) for pick in picks for best in bests])
    assert cp.metrics.recall_at_k(y, m, **options) == pytest.approx(found / k)
    gains = sign * y - (sign * y).min()
    assert cp.metrics.ndcg_at_k(y, m, **options) == pytest.approx(
        ndcg_score([gains], [sign * m], k=k)
    )


def test_exploration_favours_uncertain_rows_whichever_way_is_better():
    prediction = cp.Normal([0, 0.1, -0.1], std=[1, 0, 0])
    assert cp.metrics.regret([9, 0, 0], prediction, k=1, exploration=1) == 0
    assert cp.metrics.regret([-9, 0, 0], prediction, k=1, exploration=1, maximize=False) == 0


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("Coverage_0.9", "coverage_0.90"),
        ("coverage_0.975", "coverage_0.975"),
        ("regret_at_5_ucb_1", "regret_at_5_ucb_1.00"),
        ("hit_rate_-2", "hit_rate_-2.00"),
        ("crps_fair", "crps_fair"),
        ("direction_accuracy_eps_0.001", "direction_accuracy_eps_0.001"),
    ],
)
def test_keys(written, key):
    assert by_key(written).key == key


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("spearmen", 'Did you mean "spearman"'),
        ("coverage_95", "Write 95% as 0.95"),
        ("recall_at_0", "positive"),
    ],
)
def test_bad_keys(key, message):
    with pytest.raises(cp.InputError, match=message):
        by_key(key)
