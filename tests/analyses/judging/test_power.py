"""How many more rows, tasks or runs would settle a pair."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import calipers as cp


def board(gaps, **rules):
    frame = pd.DataFrame({"a": 10.0, "b": 10 + gaps, "task": range(len(gaps))})
    return cp.leaderboard(cp.read(frame, value="?", better="lower"), **rules)


def test_needed_is_the_sample_size_of_a_paired_t_test(rng):
    gaps = stats.zscore(rng.normal(size=12), ddof=1)
    pair = board(gaps + 0.1, margin={"value": 0.5}).pair("value")

    def power(n, size):
        return stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, size * n**0.5)

    assert pair.standard_error == pytest.approx(12**-0.5)
    assert power(12, pair.detectable) == pytest.approx(0.8, abs=0.01)
    assert pair.needed == pytest.approx(
        optimize.brentq(lambda n: power(n, 0.5) - 0.8, 3, 99), abs=1
    )
    assert "34 tasks in all would likely settle a difference of the margin's size" in pair.note
    assert board(gaps + 5).pair("value").needed is None


@pytest.mark.parametrize("tasks", [2, 4, 5])
def test_a_gap_that_never_varies_needs_as_many_tasks_as_the_sign_test(tasks):
    needed = board(np.full(tasks, 0.1)).pair("value").needed
    assert stats.binomtest(needed, needed).pvalue < 0.05 < stats.binomtest(0, needed - 1).pvalue
    assert board(np.full(needed, 0.1)).pair("value").verdict == "a_better"


@pytest.mark.parametrize("gap", [100, 1e6])
def test_two_seeds_with_a_clear_gap_need_three(gap):
    frame = pd.DataFrame({"a": [0, 1], "b": [gap + 1, gap], "run": [0, 1], "round": 1})
    data = cp.read(frame, value=["a", "b"], better="higher", run="run", round="round")
    assert cp.campaign(data).pair("value").needed == 3


@pytest.mark.parametrize(("of_rows", "of_runs", "words"), [(1, 0, "More runs"), (0, 1, "More ids")])
def test_where_one_unit_can_never_settle_it_the_other_is_named(rng, of_rows, of_runs, words):
    run, ids = np.indices((5, 50)).reshape(2, -1)
    gaps = of_rows * stats.zscore(rng.normal(size=50))[ids] + of_runs * np.linspace(-1, 1, 5)[run]
    models = {"a": 9 + 0 * gaps, "b": 9.1 + gaps}
    note = cp.compare(0 * gaps, models, run=run, id=ids, metrics="mae")["mae"].note
    assert f"{words} alone would never" in note
    assert f"{'runs' if of_runs else 'ids'} in all" in note


def test_what_would_settle_two_biases_of_opposite_signs(rng):
    y, errors = rng.normal(size=(2, 200))
    errors -= errors.mean()
    models = {"low": y + errors - 1, "high": y + errors + 1.05, "twin": y + errors - 1}
    result = cp.compare(y, models, metrics="bias", baseline="low", margin={"bias": 0.5})
    pair = result.get("bias", "high", "low")
    # The distances differ by 0.05, and each row moves that by twice its error.
    assert pair.needed == pytest.approx((2.8 * 2 * errors.std() / 0.05) ** 2, rel=0.15)
    assert cp.compare(y, models, metrics="mae").get("mae", "twin", "low").needed is None
