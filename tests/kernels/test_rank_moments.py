import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy.special import ndtr

from calipers.kernels.rank_moments import rank_moments
from calipers.kernels.rank_simulation import simulated_rank_moments


def brute_force(means, stds, i):
    """Row i's rank moments by quadrature, in pieces that end wherever any row's curve bends."""
    gap, other_stds = np.delete(means - means[i], i), np.delete(stds, i)
    if stds[i] == 0:
        x, weight = np.zeros(1), np.ones(1)
    else:
        bends = np.concatenate(
            [
                stds[i] * np.linspace(-10, 10, 41),
                (gap + np.array([-8, -4, -2, 0, 2, 4, 8])[:, None] * other_stds).ravel(),
            ]
        )
        edges = np.unique(bends[np.abs(bends) <= 10 * stds[i]])
        nodes, weights = leggauss(6)
        x = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
        weight = (np.diff(edges)[:, None] * weights).ravel() * np.exp(-((x / stds[i]) ** 2) / 2)
        weight /= weight.sum()
    lead = gap - x[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        above = np.where(other_stds > 0, ndtr(lead / other_stds), (np.sign(lead) + 1) / 2)
    count, noise = above.sum(1), (above * (1 - above) * (other_stds > 0)).sum(1)
    mean = weight @ count
    return 1 + mean, np.sqrt(weight @ ((count - mean) ** 2 + noise))


def pool(kind, n, rng):
    means, stds = rng.normal(size=n), 0.3 * np.exp(0.5 * rng.normal(size=n))
    half = n // 2
    if kind == "spread stds":
        stds = np.exp(2.5 * rng.normal(size=n))
    elif kind == "half tied, almost certain":
        means[:half], stds[:half] = 0.3, 1e-9
    elif kind == "tied below float resolution":
        means[:half], stds[:half] = 0.3, 1e-30 * rng.uniform(1, 3, half)
    elif kind == "zero variances":
        means[:half], stds[:half] = means[:half].round(1), 0
    elif kind == "far outlier":
        means[-1] = 1e12
    elif kind == "large offset":
        means += 1e12
    elif kind == "tiny units":
        means, stds = means * 1e-20, stds * 1e-20
    elif kind == "all almost certain":
        stds *= 1e-3
    elif kind == "a block in one row's tail":
        means[:], stds[:] = 0, 1e-4
        means[-1], stds[-1] = rng.uniform(4, 7), 1
    return means, stds


KINDS = [
    "ordinary",
    "spread stds",
    "half tied, almost certain",
    "tied below float resolution",
    "zero variances",
    "far outlier",
    "large offset",
    "tiny units",
    "all almost certain",
    "a block in one row's tail",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 2, 3, 9, 60, 300])
def test_moments_match_integration(kind, n):
    means, stds = pool(kind, n, np.random.default_rng(n))
    mean, variance = rank_moments(means, stds)
    rows = np.unique(np.linspace(0, n - 1, 9).astype(int))
    true_mean, true_std = np.transpose([brute_force(means, stds, i) for i in rows])
    allowed = (0.01 * true_std + 0.001) / 10
    assert np.all(np.abs(mean[rows] - true_mean) <= allowed)
    assert np.all(np.abs(np.sqrt(variance[rows]) - true_std) <= allowed)


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_of_a_large_pool_sum_as_a_permutation_must(kind):
    n = 20_000
    means, stds = pool(kind, n, np.random.default_rng(0))
    mean, variance = rank_moments(means, stds)
    assert mean.mean() == pytest.approx((n + 1) / 2, rel=1e-8)
    if kind != "zero variances":
        assert mean.var() + variance.mean() == pytest.approx((n**2 - 1) / 12, rel=1e-6)


def test_certain_ties_share_their_rank():
    means, stds = np.array([1.0, 1.0, 5.0, -100.0]), np.array([0, 0, 0, 1.0])
    for moments in (rank_moments, simulated_rank_moments):
        mean, variance = moments(means, stds)
        assert mean.tolist() == [2.5, 2.5, 1, 4]
        assert variance.tolist() == [0, 0, 0, 0]


def test_simulation_in_blocks_equals_one_array_of_draws():
    means, stds = pool("ordinary", 50, np.random.default_rng(1))
    draws = np.random.default_rng(7).normal(means, stds, (3000, 50))
    ranks = (-draws).argsort(1).argsort(1) + 1
    mean, variance = simulated_rank_moments(means, stds, 3000, 7)
    np.testing.assert_allclose([mean, variance], [ranks.mean(0), ranks.var(0)], rtol=1e-12)


@pytest.mark.parametrize("distance", np.arange(3.1, 8.5, 0.37))
def test_a_small_chance_of_passing_a_large_block_counts(distance):
    block = 10_000
    means, stds = np.append(np.zeros(block), distance), np.append(np.zeros(block), 0.8)
    chance = ndtr(-distance / 0.8)
    true_std = block * np.sqrt(chance * (1 - chance))
    std = np.sqrt(rank_moments(means, stds)[1][-1])
    assert abs(std - true_std) <= 0.01 * true_std + 0.001


@pytest.mark.parametrize("kind", KINDS)
def test_blocks_of_few_cells_give_the_same_moments(kind, monkeypatch):
    means, stds = pool(kind, 300, np.random.default_rng(0))
    whole = rank_moments(means, stds)
    monkeypatch.setattr("calipers.kernels.rank_moments._CELLS_AT_ONCE", 16)
    np.testing.assert_allclose(rank_moments(means, stds), whole, rtol=1e-9, atol=1e-9)


def test_a_spread_near_the_least_float_is_resolved():
    mean, variance = rank_moments(np.array([0, 0, 50.0]), np.array([1e-290, 1e-290, 1]))
    np.testing.assert_allclose([mean, variance], [[2.5, 2.5, 1], [0.25, 0.25, 0]], atol=1e-7)
