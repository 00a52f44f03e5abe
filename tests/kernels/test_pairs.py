from functools import partial

import numpy as np
import pytest
from scipy import stats

import calipers as cp
from calipers.kernels.normal import density_and_tail
from calipers.kernels.pairs import Kendall, PairLoss
from calipers.kernels.ranks import Order, Spearman
from calipers.kernels.slices import Slices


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


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["spearman", "kendall", "loss"])
def test_an_influence_is_the_derivative_by_a_rows_weight(rng, kind, weighted):
    x, y = rng.integers(12, size=(2, 40)).astype(float)
    orders, weights = (Order.of(x), Order.of(y)), rng.exponential(size=40) if weighted else None
    make = {"spearman": Spearman, "kendall": Kendall, "loss": partial(PairLoss, x)}[kind]
    base = np.ones(40) if weights is None else weights
    slopes = [
        (make(*orders, base * (1 + step)).values - make(*orders, base * (1 - step)).values) / 2e-6
        for step in 1e-6 * np.eye(40)
    ]
    assert make(*orders, weights).influence() == pytest.approx(np.ravel(slopes), abs=1e-8)


def test_slices_and_lanes_are_each_a_correlation_of_repeated_rows(rng):
    x, y = rng.integers(12, size=(2, 60)).astype(float)
    slices, copies = Slices.of_sizes([25, 15, 20]), rng.poisson(2, (60, 7))
    orders = Order.of(x, slices), Order.of(y, slices)
    found, influences = Spearman(*orders, copies.astype(float)), Spearman(*orders, None).influence()
    for values, at in zip(found.values, slices.each(), strict=True):
        expected = [stats.spearmanr(x[at].repeat(n), y[at].repeat(n))[0] for n in copies[at].T]
        assert values == pytest.approx(expected, abs=1e-13)
        alone = Spearman(Order.of(x[at]), Order.of(y[at]), None)
        assert influences[at] == pytest.approx(alone.influence(), abs=1e-13)


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_kendall_keeps_its_digits_on_many_rows(rng, decimals):
    x, y = rng.normal(size=(2, 300_000)).cumsum(axis=0).round(decimals)
    assert cp.metrics.kendall(x, y) == pytest.approx(stats.kendalltau(x, y)[0], abs=1e-13)


def test_the_normal_polynomials_hold_11_digits_far_into_the_tail():
    z = np.linspace(-10, 10, 2001)
    expected = np.column_stack([stats.norm.pdf(z), stats.norm.sf(np.abs(z))])
    np.testing.assert_allclose([density_and_tail(x) for x in z], expected, rtol=1e-11)
