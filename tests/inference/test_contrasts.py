"""Each correction against an answer from SciPy, or worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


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


def test_a_skewed_difference_gets_johnsons_term_at_our_factor(rng):
    losses = rng.exponential(size=100)
    pair = cp.compare(np.zeros(100), {"a": losses, "b": np.zeros(100)}, metrics="mae")["mae"]
    t, skew = stats.t.ppf(0.975, 99), 2.5 * stats.skew(losses) / 10
    assert pair.high - pair.difference == pytest.approx(
        (t + skew * (2 * t**2 + 1) / 6) * stats.sem(losses)
    )
