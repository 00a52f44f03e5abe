import numpy as np
import pytest
from scipy import stats

import calipers as cp
from calipers.kernels import pairs, ranks
from calipers.kernels.normal import density_and_tail
from calipers.kernels.ranks import Order, Weights


def all_pairs_loss(means, targets, weights):
    gap, order = means[:, None] - means, np.sign(targets[:, None] - targets)
    loss = ((1 + order) * np.logaddexp(0, -gap) + (1 - order) * np.logaddexp(0, gap)) / 2
    return np.triu(loss * np.outer(weights, weights), 1).sum() / weights.sum() ** 2


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (40, 0), (1, 1e9)])
@pytest.mark.parametrize("n", [1, 2, 7, 1500])
def test_pair_loss_equals_the_sum_over_all_pairs(rng, n, scale, offset):
    targets = rng.normal(size=n).round(1)
    means = (targets + rng.normal(size=n)).round(2) * scale + offset
    expected = all_pairs_loss(means, targets, np.ones(n))
    assert cp.metrics.pairwise_xent(targets, means) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_tiny_pair_loss_keeps_its_digits():
    means = 50.0 * np.arange(20)
    expected = all_pairs_loss(means, means, np.ones(20))
    assert cp.metrics.pairwise_xent(means, means) == pytest.approx(expected, rel=1e-12, abs=0)


def test_each_lane_is_a_resample_by_repeated_rows(rng):
    x, y = rng.integers(12, size=(2, 60)).astype(float)
    counts, unit = rng.poisson(1, (20, 37)).astype(float), np.arange(60) // 3
    weights, by_x, by_y = Weights(counts, unit), Order.of(x), Order.of(y)
    rho = ranks.spearman(by_x, by_y, by_x.places_in(by_y), weights)
    loss = pairs.pair_loss(np.sort(x), by_x, by_y, by_x.places_in(by_y), weights)
    tau = pairs.kendall(by_x, y.astype(np.intp)[by_x.rows], weights)
    for lane, copies in enumerate(counts[unit].T):
        repeated = x.repeat(copies.astype(int)), y.repeat(copies.astype(int))
        assert rho[lane] == pytest.approx(stats.spearmanr(*repeated)[0], abs=1e-13)
        assert tau[lane] == pytest.approx(stats.kendalltau(*repeated)[0], abs=1e-13)
        assert loss[lane] == pytest.approx(all_pairs_loss(x, y, copies), rel=1e-12)


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_kendall_keeps_its_digits_on_many_rows(rng, decimals):
    x, y = rng.normal(size=(2, 300_000)).cumsum(axis=0).round(decimals)
    assert cp.metrics.kendall(x, y) == pytest.approx(stats.kendalltau(x, y)[0], abs=1e-13)


def test_the_normal_polynomials_hold_11_digits_far_into_the_tail():
    z = np.linspace(-10, 10, 2001)
    expected = np.column_stack([stats.norm.pdf(z), stats.norm.sf(np.abs(z))])
    np.testing.assert_allclose([density_and_tail(x) for x in z], expected, rtol=1e-11)
