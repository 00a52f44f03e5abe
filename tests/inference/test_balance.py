import numpy as np
import pytest

import calipers as cp
from calipers.inference.balance import ClusterSizes


@pytest.mark.parametrize("size", [2, 5, 40])
def test_the_closed_form_is_that_of_the_quadratic_form(rng, size):
    shares = rng.dirichlet(np.ones(size))
    residuals = np.eye(size) - shares
    form = residuals.T @ np.diag(shares**2) @ residuals
    balance = ClusterSizes.of_rows(size, None, 7 * shares)
    assert balance.shortfall == pytest.approx((shares**2).sum() / form.trace())
    assert balance.degrees_of_freedom == pytest.approx(form.trace() ** 2 / (form @ form).trace())


def test_equal_units_give_students_t():
    for balance in (
        ClusterSizes.even(12),
        ClusterSizes.of_rows(36, np.arange(36) // 3, np.full(36, 1e-200)),
    ):
        assert (balance.degrees_of_freedom, balance.shortfall) == pytest.approx((11, 12 / 11))


def test_a_mean_of_groups_has_welchs_degrees_of_freedom():
    welch = (1 / 50 + 1 / 5) ** 2 / (1 / 50**2 / 49 + 1 / 5**2 / 4)
    mean = ClusterSizes.stacked([ClusterSizes.even(50), ClusterSizes.even(5)]).of_mean(
        np.full(2, 0.5), 54
    )
    assert mean.degrees_of_freedom == pytest.approx(welch, rel=0.05)


@pytest.mark.parametrize("streamed", [False, True])
def test_heavy_rows_that_happen_to_be_covered_prove_little(rng, streamed):
    targets, weights = np.r_[np.zeros(10), rng.normal(size=190)], np.repeat([200, 1], [10, 190])
    prediction = cp.Normal(np.zeros(200), std=np.ones(200))
    scores = cp.score(targets, prediction, sample_weight=weights)
    if streamed:
        scores = cp.Accumulator().update(targets, prediction, sample_weight=weights).result()
    assert scores["coverage_0.95"].low < 0.8 < 0.99 < scores["coverage_0.95"].value
    assert "intervals_too_wide" not in [finding.code for finding in scores.findings]


def test_a_group_of_one_cluster_leaves_the_mean_of_groups_no_interval(rng):
    groups, clusters = np.repeat([0, 1], [500, 50]), np.r_[np.arange(500) // 10, np.zeros(50)]
    data, options = (rng.normal(size=550), np.zeros(550)), {"by": groups, "cluster": clusters}
    streamed = cp.Accumulator("bias").update(*data, **options).result()
    for scores in (cp.score(*data, metrics="bias", **options), streamed):
        mean = scores.get("bias", scope="mean_of_groups")
        assert mean.low is None
        assert "one cluster" in mean.note


def test_a_stream_of_many_small_groups_has_an_interval_for_their_mean(rng):
    rows = np.arange(900)
    stream = cp.Accumulator("bias")
    stream.update(rng.normal(size=900), 0 * rows, by=rows // 30, cluster=rows // 10)
    mean = stream.result().get("bias", scope="mean_of_groups")
    assert 2 < (mean.high - mean.value) * 900**0.5 < 5


@pytest.mark.parametrize("correlation", [0, 0.3])
def test_unequal_clusters_against_the_matrices(correlation):
    """Bell and McCaffrey's degrees of freedom, from the covariance of the rows."""
    cluster = np.arange(6).repeat([30, 10, 4, 1, 1, 1])
    members, rows = np.eye(6)[cluster].T, len(cluster)
    covariance = correlation * members.T @ members + (1 - correlation) * np.eye(rows)
    terms = members @ (np.eye(rows) - 1 / rows) / rows
    sizes = np.linalg.eigvalsh(terms @ covariance @ terms.T)
    balance = ClusterSizes.of_rows(rows, cluster, None, correlation)
    assert balance.degrees_of_freedom == pytest.approx(sizes.sum() ** 2 / (sizes @ sizes))
    assert balance.shortfall == pytest.approx(covariance.mean() / sizes.sum())
