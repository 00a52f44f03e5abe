"""Each correction against an answer from SciPy, or worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import calipers as cp
from calipers.inference.bands import band_level


def board(values, **rules):
    frame = pd.DataFrame(values.T, columns=list("abcdef")[: len(values)]).assign(
        task=range(values.shape[1])
    )
    return cp.leaderboard(cp.read(frame, value="?", better="lower"), **rules)


def test_few_tasks_get_holms_correction(rng):
    values = rng.normal(size=(3, 10)) + np.array([[0], [1], [2.5]])
    pairs = sorted(board(values).pairs, key=lambda row: row.p_value)
    own = sorted(stats.ttest_rel(values[a], values[b]).pvalue for a, b in ((0, 1), (0, 2), (1, 2)))
    assert [row.p_value for row in pairs] == pytest.approx(own)
    assert [row.p_adjusted for row in pairs] == pytest.approx(
        np.maximum.accumulate(np.multiply(own, [3, 2, 1]))
    )


def test_many_tasks_get_max_t_which_for_equal_spreads_is_tukeys_range(rng):
    noise = np.linalg.qr(np.c_[np.ones(400), rng.normal(size=(400, 6))])[0][:, 1:].T * 20
    pair = board(noise + np.c_[[0.18, 0, 0.09, 0.09, 0.09, 0.09]], n_resamples=50_000).pair(
        "value", "a", "b"
    )
    tukey = stats.studentized_range.sf(stats.norm.isf(pair.p_value / 2) * 2**0.5, 6, np.inf)
    assert pair.p_adjusted == pytest.approx(tukey, rel=0.05)
    assert pair.p_adjusted < 0.8 * 15 * pair.p_value


def test_pairs_with_gaps_get_bonferronis_correction(rng):
    values = rng.normal(size=(3, 20)) + np.array([[0], [0.8], [2]])
    values[0, :3] = values[1, 3:6] = np.nan
    own = stats.ttest_rel(values[0, 6:], values[1, 6:])
    pair = board(values, pairwise=True).pair("value", "a", "b")
    assert (pair.p_value, pair.p_adjusted) == pytest.approx((own.pvalue, 3 * own.pvalue))
    assert (pair.low, pair.high) == pytest.approx(own.confidence_interval(1 - 0.05 / 3))


def test_a_band_allows_for_the_length_of_its_curve():
    """The residuals turn through a quarter circle, so Hotelling's formula can be solved."""
    angles, basis = (
        np.linspace(0, np.pi / 2, 200),
        np.linalg.qr(np.c_[np.ones(10), np.eye(10)[:, :2]])[0],
    )
    curves = basis[:, 1:] @ np.array([np.cos(angles), np.sin(angles)])
    t = optimize.brentq(lambda t: 2 * stats.t.sf(t, 9) + 0.5 * (1 + t**2 / 9) ** -4 - 0.05, 1, 9)
    assert 1 - band_level(curves.T, 9, 0.95) == pytest.approx(2 * stats.t.sf(t, 9), rel=0.02)
    frame = pd.DataFrame(
        {"v": curves.ravel(), "run": np.arange(10).repeat(200), "round": np.tile(range(200), 10)}
    )
    point = cp.campaign(cp.read(frame, value="v", better="higher", run="run", round="round")).rows[
        0
    ]
    assert point.value - point.low >= 0.99 * t * stats.sem(curves[:, 0])


def test_two_way_clustering_is_that_of_cameron_gelbach_and_miller(rng):
    errors = rng.normal(size=(30, 1)) + rng.normal(size=(1, 30)) + rng.normal(size=(30, 30))
    cluster, ids = np.indices((30, 30)).reshape(2, -1)
    found = cp.score(np.zeros(900), errors.ravel(), cluster=cluster, id=ids, metrics="bias")["bias"]
    ways = stats.sem(errors.mean(axis=0)) ** 2 + stats.sem(errors.mean(axis=1)) ** 2
    assert found.standard_error**2 == pytest.approx(ways - stats.sem(errors.ravel()) ** 2)


def test_folds_double_the_variance_of_the_rows(rng):
    errors = rng.normal(size=(5, 40))
    errors = (errors - errors.mean(axis=1, keepdims=True)).ravel()  # So the folds agree.
    found = cp.score(
        np.arange(200), np.arange(200) + errors, run=np.arange(200) // 40, metrics="bias"
    )
    assert found["bias"].standard_error ** 2 == pytest.approx(2 * stats.sem(errors) ** 2)


def test_kinds_of_task_are_strata(rng):
    values = rng.normal(size=(2, 8)) + np.array([[0], [50]])
    frame = pd.DataFrame({"a": values.ravel(), "task": range(16), "kind": np.arange(16) // 8})
    (row,) = cp.leaderboard(cp.read(frame, value="a", better="lower", balance="kind"))
    error = np.sqrt(np.sum(stats.sem(values, axis=1) ** 2)) / 2
    assert row.high - row.value == pytest.approx(stats.t.ppf(0.975, 15) * error * (16 / 15) ** 0.5)


def test_a_skewed_difference_gets_johnsons_term_at_our_factor(rng):
    losses = rng.exponential(size=100)
    pair = cp.compare(np.zeros(100), {"a": losses, "b": np.zeros(100)}, metrics="mae")["mae"]
    t, skew = stats.t.ppf(0.975, 99), 2.5 * stats.skew(losses) / 10
    assert pair.high - pair.difference == pytest.approx(
        (t + skew * (2 * t**2 + 1) / 6) * stats.sem(losses)
    )


def test_the_experiments_to_match_invert_a_paired_t_test(rng):
    """Each run rises by 1 a round from its own start, so the crossing is linear in the gap."""
    starts, goals = rng.normal(size=6), rng.normal(10, size=6)
    rows = [("rising", run, at, starts[run] + at) for run in range(6) for at in range(20)]
    rows += [("random", run, at, goals[run]) for run in range(6) for at in range(20)]
    frame = pd.DataFrame(rows, columns=["model", "run", "round", "y"])
    result = cp.campaign(
        cp.read(frame, model_column="model", run="run", round="round"), metrics="top_1_mean"
    )
    found = result.get("top_1_mean", "experiments_to_match", model="rising")
    assert (found.low - 1, found.high - 1) == pytest.approx(
        stats.ttest_rel(goals, starts).confidence_interval()
    )
