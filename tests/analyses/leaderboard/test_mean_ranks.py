"""Mean ranks, and tasks on which different ways are better."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


@pytest.fixture
def table(rng):
    scores = (rng.normal(size=(12, 3)) + np.arange(3)).round(0) * 10.0 ** rng.integers(
        0, 4, (12, 1)
    )
    return pd.DataFrame(scores, columns=list("abc")).assign(task=[f"t{at}" for at in range(12)])


def test_mean_ranks_and_their_paired_test(table):
    board = cp.leaderboard(cp.read(table, value="[abc]", better="higher"), aggregate="rank")
    ranks = table[list("abc")].rank(axis=1, ascending=False)
    assert {row.model: row.value for row in board} == pytest.approx(ranks.mean().to_dict())
    assert board.rows[0].model == "c"
    expected = stats.ttest_rel(ranks.a, ranks.c).pvalue
    assert board.pair("value", "a", "c").p_value == pytest.approx(expected)
    assert "mean rank" in str(board)


def test_a_task_may_go_the_other_way(table):
    expected = cp.leaderboard(cp.read(table, value="[abc]", better="higher"), aggregate="rank")
    table.loc[:1, list("abc")] *= -1
    data = cp.read(table, value="[abc]", better=["higher", "t0=lower", "T1=lower"])
    assert cp.leaderboard(data).rows == expected.rows
    with pytest.raises(cp.InputError, match="aggregate rank"):
        cp.leaderboard(data, aggregate="geometric", baseline="a")
    with pytest.raises(cp.InputError, match='"t1" has no direction'):
        cp.read(table, value="[abc]", better="t0=lower")


def test_a_model_that_lacks_a_task_moves_no_rank(table):
    expected = cp.leaderboard(cp.read(table, value="[ab]", better="higher"), aggregate="rank")
    table.loc[0, "c"] = None
    data = cp.read(table, value="[abc]", better="higher", drop_missing=True)
    board = cp.leaderboard(data, aggregate="rank")
    assert [row.value for row in board][:2] == [row.value for row in expected]
    assert board.get("value", model="c").rank is None


def test_seeds_that_tasks_share_make_no_winner_by_rank(rng):
    wins = 0
    for _ in range(60):
        scores = rng.normal(size=(1, 3, 2)) + rng.normal(size=(12, 3, 2))
        index = pd.MultiIndex.from_product([range(12), range(3)], names=["task", "seed"])
        frame = pd.DataFrame(scores.reshape(-1, 2), index, ["a", "b"])
        data = cp.read(frame, value=["a", "b"], better="lower", task="task", run="seed")
        wins += cp.leaderboard(data, aggregate="rank").pairs[0].verdict != "undecided"
    assert wins <= 9
