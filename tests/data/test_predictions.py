import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import calipers as cp


@pytest.fixture
def mixture(rng):
    return rng.normal(size=(40, 5)) * 3, np.exp(2 * rng.normal(size=(40, 5)))


@pytest.mark.parametrize("level", [1e-4, 0.025, 0.4, 0.5, 0.975])
def test_mixture_quantiles_invert_the_cdf(mixture, level):
    means, stds = mixture
    quantile = cp.Ensemble(means, std=stds).quantile(level)
    assert stats.norm.cdf(quantile[:, None], means, stds).mean(1) == pytest.approx(level, rel=1e-9)


def test_mixture_quantiles_land_on_certain_members():
    ensemble = cp.Ensemble([[0, 1, 5, 9]], std=[[0, 0, 0, 0]])
    assert [ensemble.quantile(p)[0] for p in (0.1, 0.25, 0.3, 0.6, 0.9)] == [0, 0, 1, 5, 9]


def test_mixture_scores_match_their_integrals(mixture):
    means, stds = mixture[0][:1], mixture[1][:1]
    ensemble = cp.Ensemble(means, var=stds**2)
    below = integrate.quad(lambda x: stats.norm.cdf(x, means, stds).mean() ** 2, -np.inf, 0.3)
    above = integrate.quad(lambda x: stats.norm.sf(x, means, stds).mean() ** 2, 0.3, np.inf)
    assert cp.metrics.crps([0.3], ensemble) == pytest.approx(below[0] + above[0], rel=1e-6)
    density = stats.norm.pdf(0.3, means, stds).mean()
    assert cp.metrics.nll([0.3], ensemble) == pytest.approx(-np.log(density))


def test_member_quantiles_are_numpys(mixture):
    for level in (0, 0.025, 0.5, 0.8, 1):
        assert cp.Ensemble(mixture[0]).quantile(level) == pytest.approx(
            np.quantile(mixture[0], level, axis=1)
        )


@pytest.mark.parametrize("kind", ["normal", "members", "mixture"])
def test_the_calibration_curve_is_coverage_at_every_level(mixture, rng, kind):
    means, stds = mixture[0].round(), mixture[1]
    prediction = {
        "normal": cp.Normal(means[:, 0], std=stds[:, 0] * (means[:, 1] > -2)),
        "members": cp.Ensemble(means),
        "mixture": cp.Ensemble(means, std=stds),
    }[kind]
    targets, levels = (3 * rng.normal(size=40)).round(), np.linspace(0, 1, 12)
    nudged = (levels + 1e-9).clip(max=1 - 1e-11)
    curve = np.array([cp.metrics.coverage(targets, prediction, level=p) for p in nudged])
    in_range = (means.min(1) <= targets) & (targets <= means.max(1))
    in_reach = (prediction.std > 0) | (targets == prediction.mean)
    curve[-1] = np.mean(in_range if kind == "members" else in_reach)
    assert cp.metrics.ece(targets, prediction, n_levels=12) == pytest.approx(
        np.abs(curve - levels).mean()
    )


def test_defaults_follow_the_kind_of_prediction(model):
    targets, normal = model
    levels = [0.95, 0.05, 0.5]
    quantiles = cp.Quantiles(
        np.column_stack([normal.quantile(p) for p in levels]), np.float32(levels)
    )
    interval = cp.Interval(*normal.interval(0.9), level=0.9)
    scores = cp.score(targets, {"q": quantiles, "i": interval}, n_resamples=0)
    at_level = ["coverage_0.90", "interval_width_0.90", "interval_score_0.90"]
    assert [row.metric for row in scores if row.model == "i"] == at_level
    of_quantiles = {row.metric: row.value for row in scores if row.model == "q"}
    assert list(of_quantiles) == ["rmse", "mae", "r2", "pearson", "spearman", *at_level, "wis"]
    assert of_quantiles["wis"] == pytest.approx(cp.metrics.wis(targets, normal, levels=levels))
    assert of_quantiles["coverage_0.90"] == cp.metrics.coverage(targets, normal, level=0.9)


@pytest.mark.parametrize(
    ("prediction", "key", "message"),
    [
        ([1, 2], "crps", "needs a whole distribution"),
        (cp.Ensemble([[1, 2], [2, 3]]), "nll", "needs a density"),
        (cp.Interval([0, 0], [1, 1], level=0.9), "coverage_0.95", "It has one at 0.9"),
        (cp.Quantiles([[0, 1], [0, 1]], [0.1, 0.9]), "rmse", "needs a point value"),
    ],
)
def test_nothing_becomes_a_normal_in_silence(prediction, key, message):
    with pytest.raises(cp.InputError, match=message):
        cp.score([1, 2], prediction, metrics=key)


def test_spread_is_given_once_and_by_name():
    for arguments, keywords in [([[1], [1]], {}), ([[1]], {}), ([[1]], {"std": [1], "var": [1]})]:
        with pytest.raises(TypeError):
            cp.Normal(*arguments, **keywords)


@pytest.mark.parametrize(
    ("means", "message"),
    [
        ([[1, 2, 3]], r"shape \(1, 3\)"),
        (2.0, r"shape \(\)"),
        ([1, 2], "has 2 rows but targets has 3"),
        (["1", "2", "3"], "holds text"),
        ([1j, 2, 3], "holds complex"),
        (pd.Series([1, 2, 3], index=[2, 1, 0]), "different pandas indexes"),
        (pd.Series([1, None, 3], dtype="Int64"), "row 1: the value is missing"),
    ],
)
def test_nothing_broadcasts_or_aligns(means, message):
    targets = pd.Series([1.0, 2, 3])
    for call in (cp.score, lambda y, m: cp.regression.mse(m, None, y)):
        with pytest.raises(ValueError, match=message):
            call(targets, means)


def test_a_prediction_keeps_its_own_numbers():
    mean = np.zeros(3)
    prediction = cp.Normal(mean, std=np.ones(3))
    mean += 5
    assert cp.metrics.rmse([0, 0, 0], prediction) == 0


@pytest.mark.parametrize("n_levels", [255, 256, 257, 70_000])
def test_ece_on_a_fine_grid(rng, n_levels):
    targets, std = rng.normal(size=50), np.append(np.full(45, 0.5), np.zeros(5))
    levels = np.linspace(0, 1, n_levels)
    held = np.abs(targets[:45, None]) <= 0.5 * stats.norm.ppf(0.5 + levels / 2)
    found = cp.metrics.ece(targets, cp.Normal(np.zeros(50), std=std), n_levels=n_levels)
    assert found == pytest.approx(np.abs(held.sum(axis=0) / 50 - levels).mean())


def test_an_ensemble_is_indexed_by_rows_and_has_no_quantile_below_zero(rng):
    members = rng.normal(size=(200, 5))
    ensemble = cp.Ensemble(members)
    assert ensemble[0].mean == pytest.approx([members[0].mean()])
    with pytest.raises(IndexError):
        ensemble[0, 1]
    for prediction in (ensemble, cp.Normal([0], std=[1])):
        with pytest.raises(cp.InputError, match="level should be"):
            prediction.quantile(-0.25)
