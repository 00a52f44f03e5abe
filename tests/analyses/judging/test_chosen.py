"""No winner by search: through groups, or through many models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


def test_verdicts_in_groups_allow_for_their_number(rng):
    y, by = rng.normal(size=1000), np.arange(1000) % 10
    models = {"a": rng.normal(y, 0.5), "b": rng.normal(y, 0.6)}
    result = cp.compare(y, models, by=by, metrics="mae")
    groups = [row for row in result if row.scope == "group"]
    assert [x.p_adjusted for x in groups] == pytest.approx([min(10 * x.p_value, 1) for x in groups])
    assert any(x.p_value < 0.05 and x.verdict == "undecided" and x.low < 0 < x.high for x in groups)
    assert result["mae"].p_adjusted == result["mae"].p_value
    assert "within groups were also corrected" in result.methods()


def test_the_luck_of_the_best_is_that_of_picking_again_on_resamples(rng):
    """Against Tsamardinos's bootstrap, by brute force."""
    y = rng.normal(size=400)
    losses = np.abs(errors := rng.normal(size=(15, 400)))
    result = cp.compare(y, dict(enumerate(y + errors)), metrics="mae")
    counts = rng.multinomial(400, np.full(400, 1 / 400), 3000)
    winners, left_out = (counts @ losses.T).argmin(axis=1), counts == 0
    expected = np.mean((losses[winners] * left_out).sum(axis=1) / left_out.sum(axis=1))
    own = result.scores.get("mae", model=result.chosen.model)
    assert own.value < expected - 0.03
    assert result.chosen.value == pytest.approx(expected, abs=0.005)
    assert (result.chosen.low, result.chosen.high > own.high) == (own.low, True)
    assert "probably also lucky" in " ".join(str(result).split())


def test_a_clear_winner_keeps_its_score_and_two_models_have_no_chosen(rng, tmp_path):
    y = rng.normal(size=200)
    models = {name: rng.normal(y, size) for name, size in zip("abc", (1, 3, 4), strict=True)}
    result = cp.compare(y, models, metrics=["spearman", "mae"])
    own = result.scores.get("spearman", model="a")
    assert (result.chosen.value, result.chosen.low) == pytest.approx((own.value, own.low), abs=1e-3)
    assert "lucky" not in str(result)
    result.save(tmp_path / "a.json")
    assert cp.load(tmp_path / "a.json").chosen == result.chosen
    assert cp.compare(y, {name: models[name] for name in "ab"}).chosen is None


@pytest.mark.parametrize(
    "options", [{}, {"pairwise": True}, {"aggregate": "geometric", "baseline": "m0"}]
)
def test_a_leaderboards_winner_is_expected_to_do_worse(rng, options, tmp_path):
    scores = stats.lognorm(0.2).rvs((20, 15), rng)
    frame = pd.DataFrame(scores).rename(columns="m{}".format).assign(task=range(20))
    board = cp.leaderboard(cp.read(frame, task="task", value="m*", better="lower"), **options)
    assert board.chosen.model == board.rows[0].model
    assert 1.03 < board.chosen.value / board.rows[0].value < 1.15
    board.save(tmp_path / "a.json")
    assert cp.load(tmp_path / "a.json").chosen == board.chosen


def test_a_wild_rival_is_not_the_winners_luck(rng):
    scores = pd.DataFrame(rng.normal([0.5, 0.7, 0.9], 0.01, (6, 3)), columns=list("xyz"))
    scores.loc[0, "x"] = -1234
    data = cp.read(scores.assign(task=list("abcdef")), value="[xyz]", better="higher")
    assert cp.leaderboard(data).chosen.value == pytest.approx(0.9, abs=0.03)
