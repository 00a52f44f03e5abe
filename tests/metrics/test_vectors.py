"""Scores of whole vectors, against their definitions."""

import numpy as np
import pytest
from scipy import stats

import calipers as cp

KEYS = ["distance", "cosine", "energy_score", "variogram_score_0.50"]


@pytest.fixture
def ensemble(rng):
    return rng.normal(size=(30, 4)), rng.normal(size=(30, 4, 7))


def values(targets, members, **options):
    scores = cp.score(targets, cp.Ensemble(members), metrics=KEYS, n_resamples=0, **options)
    return np.array([scores[key].value for key in KEYS])


def by_definition(y, x):
    norm, mean = np.linalg.norm, x.mean(axis=1)
    energy = norm(x.T - y, axis=1).mean() - norm(x[:, None] - x[..., None], axis=0).mean() / 2
    gaps = (abs(x[:, None] - x) ** 0.5).mean(axis=2) - abs(y[:, None] - y) ** 0.5
    return norm(mean - y), mean @ y / norm(mean) / norm(y), energy, (gaps**2).sum()


@pytest.mark.parametrize("cells", [5, 4096])
def test_each_is_its_definition(ensemble, monkeypatch, cells):
    monkeypatch.setattr("calipers.metrics.vectors._CELLS_AT_ONCE", cells)
    targets, members = ensemble
    targets[::3, 1] = np.nan
    each = [by_definition(y[y == y], x[y == y]) for y, x in zip(targets, members, strict=True)]
    assert values(targets, members) == pytest.approx(np.mean(each, axis=0), abs=1e-12)


def test_invariants(ensemble, rng):
    targets, members = ensemble
    usual, order, copies = values(*ensemble), rng.permutation(30), rng.integers(0, 3, 30)
    assert values(targets[order, ::-1], members[order, ::-1]) == pytest.approx(usual)
    assert values(4 * targets, 4 * members) == pytest.approx(usual * [4, 1, 4, 4])
    repeated = values(*(x.repeat(copies, axis=0) for x in ensemble))
    assert values(*ensemble, sample_weight=copies) == pytest.approx(repeated)


def test_with_one_component_the_energy_score_is_the_crps(ensemble):
    targets, members = ensemble
    crps = cp.metrics.crps(targets[:, 0], cp.Ensemble(members[:, 0]))
    assert cp.metrics.energy_score(targets[:, :1], cp.Ensemble(members[:, :1])) == crps
    targets[:, 1:] = np.nan
    assert cp.metrics.energy_score(targets, cp.Ensemble(members)) == pytest.approx(crps)


def test_a_joint_normal_keeps_its_dependence(rng):
    covariance = 0.2 * np.eye(3) + 0.8
    targets = rng.multivariate_normal(np.zeros(3), covariance, 200)
    joint = [stats.multivariate_normal(np.zeros(3), covariance)] * 200
    draws = cp.Ensemble(np.tile(joint[0].rvs(400, random_state=rng).T, (200, 1, 1)))
    assert cp.metrics.energy_score(targets, joint) == pytest.approx(
        cp.metrics.energy_score(targets, draws), rel=0.02
    )
    models = {"joint": joint, "apart": cp.Normal(0 * targets, std=1 + 0 * targets)}
    assert cp.compare(targets, models, metrics=KEYS[3])[KEYS[3]].verdict == "a_better"


def test_a_vector_of_length_zero_is_named(ensemble):
    targets, members = ensemble
    targets[7] = 0
    scores = cp.score(targets, members[..., 0], metrics="cosine")
    assert np.isnan(scores["cosine"].value)
    assert scores.notes == ("cosine would divide by 0 in 1 row: row 7.",)
