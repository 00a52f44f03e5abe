import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


@pytest.fixture
def rivals(rng):
    y = rng.normal(size=400)
    return y, {
        name: y + size * rng.normal(size=400) for name, size in [("a", 0.5), ("b", 0.52), ("c", 1)]
    }


def test_a_pair_agrees_with_the_paired_t_test(rivals):
    y, models = rivals
    row = cp.compare(y, {k: models[k] for k in "ab"}, metrics="mae", n_resamples=4000)["mae"]
    t_test = stats.ttest_rel(*(np.abs(models[k] - y) for k in "ab"))
    assert (row.low, row.high) == pytest.approx(t_test.confidence_interval(), abs=0.003)
    assert row.p_value == row.p_adjusted == pytest.approx(t_test.pvalue, abs=0.03)


def test_verdicts_follow_direction_and_agree_with_intervals(rivals):
    comparison = cp.compare(*rivals)
    for row in comparison:
        assert row.verdict == ("a_better" if row.model_b == "c" else "undecided")
        assert (row.low > 0 or row.high < 0) == (row.p_adjusted <= 0.05)
        assert row.p_value <= row.p_adjusted
    assert comparison.get("rmse", "c", "a").verdict == "b_better"
    assert comparison.get("rmse", "c", "a").low == -comparison.get("rmse", "a", "c").high
    assert "it is not significantly better than" in " ".join(str(comparison).split())


def test_a_baseline_is_the_second_model_of_every_pair(rivals):
    rows = cp.compare(*rivals, baseline="a", metrics="rmse")
    assert [(row.model_a, row.model_b) for row in rows] == [("b", "a"), ("c", "a")]
    with pytest.raises(cp.InputError, match='the baseline "d"'):
        cp.compare(*rivals, baseline="d")


def test_equivalence_needs_the_whole_interval_inside_the_margin(rivals):
    def verdict(size):
        return cp.compare(*rivals, metrics="rmse", margin={"rmse": size}).get("rmse", "a", "b")

    reach = max(abs(verdict(1).low), abs(verdict(1).high))
    assert (verdict(reach * 1.01).verdict, verdict(reach * 0.99).verdict) == (
        "equivalent",
        "undecided",
    )
    with pytest.raises(cp.InputError, match="not compared"):
        cp.compare(*rivals, metrics="rmse", margin={"mae": 1})


def test_one_winner_among_36(rng):
    y = rng.normal(size=500)
    models = {str(m): y + rng.normal(size=500) * (1 if m else 0.5) for m in range(36)}
    rows = cp.compare(y, models, metrics=["rmse", "spearman"])
    assert [row.verdict for row in rows if row.model_a == "0"] == ["a_better"] * 70


def test_being_off_target_on_opposite_sides_wins_nothing(rivals):
    y, models = rivals
    centred = models["a"] - (models["a"] - y).mean()
    rows = cp.compare(
        y, {"high": centred + 0.3, "low": centred - 0.31, "on": centred}, metrics="bias"
    )
    assert [row.verdict for row in rows] == ["undecided", "b_better", "b_better"]


def test_minimising_turns_the_selected_mean_round(rivals):
    row = cp.compare(*rivals, metrics="selected_mean_at_100", maximize=False).get(
        "selected_mean_at_100", "a", "c"
    )
    assert (row.difference < 0, row.verdict) == (True, "a_better")


def test_a_users_function_needs_a_direction_for_a_verdict(rivals):
    def worst_decile(targets, means):
        return np.quantile(np.abs(targets - means), 0.9)

    for metric, verdict in [
        (worst_decile, "undecided"),
        (cp.metrics.custom(worst_decile, better="lower"), "a_better"),
    ]:
        row = cp.compare(*rivals, metrics=metric, n_resamples=200).get("worst_decile", "a", "c")
        assert (row.p_adjusted < 0.05, row.verdict) == (True, verdict)


def test_different_kinds_are_compared_on_what_they_share(model):
    y, normal = model

    def quantiles(*levels):
        return cp.Quantiles(np.column_stack([normal.quantile(p) for p in levels]), levels)

    rows = cp.compare(
        y, {"normal": normal, "few": quantiles(0.1, 0.9), "more": quantiles(0.1, 0.3, 0.9)}
    )
    assert {row.metric for row in rows} == {
        "coverage_0.80",
        "interval_width_0.80",
        "interval_score_0.80",
        "wis",
    }
    assert {row.difference for row in rows} == {0}


def test_an_undefined_model_does_not_spoil_the_others(rivals):
    y, models = rivals
    rows = cp.compare(y, models | {"flat": 0 * y}, metrics="spearman")
    assert rows.get("spearman", "a", "c").verdict == "a_better"
    assert rows.get("spearman", "a", "flat").note.startswith("flat has no finite value")


def test_metrics_of_the_targets_stay_out(rivals):
    with pytest.raises(cp.InputError, match="describes the targets"):
        cp.compare(*rivals, metrics="hit_rate")


def test_a_saved_comparison_opens_whole(rivals, tmp_path):
    comparison = cp.compare(*rivals, by=np.arange(400) % 2, baseline="b", margin={"rmse": 0.3})
    comparison.save(tmp_path / "c.json")
    again = cp.load(tmp_path / "c.json")
    assert (again.to_dict(), str(again)) == (comparison.to_dict(), str(comparison))


def test_agreeing_on_few_rows_makes_no_shares_equivalent():
    models = {str(std): cp.Normal(np.zeros(30), std=np.full(30, std)) for std in (1, 0.9)}
    options = {"metrics": "coverage", "margin": {"coverage": 0.01}}
    (row,) = cp.compare(np.linspace(-1, 1, 30), models, **options)
    assert (row.difference, row.verdict) == (0, "undecided")
    assert row.high > 3 / 30


def test_the_bias_of_small_groups_makes_no_winner(rng):
    errors = {"even": rng.choice([-1, 1], 1000), "spiky": rng.laplace(0, 0.5**0.5, 1000)}
    comparison = cp.compare(np.zeros(1000), errors, metrics="rmse", by=np.arange(1000) // 5)
    mean = comparison.get("rmse", scope="mean_of_groups")
    assert mean.verdict == "undecided"
    assert "groups are so small" in mean.note


def test_an_untested_metric_is_not_shown_as_a_tie(model):
    targets, p = model
    models = {str(factor): cp.Normal(p.mean, std=factor * p.std) for factor in (1, 0.1, 10)}
    for baseline in (None, "1"):
        table = str(cp.compare(targets, models, metrics=["nll", "ence"], baseline=baseline))
        assert "not tested" in next(line for line in table.splitlines() if line.startswith("ence"))


@pytest.mark.filterwarnings("ignore:with only")
@pytest.mark.parametrize("clusters", [4, 7, 60])
def test_an_interval_excludes_zero_exactly_when_there_is_a_winner(rng, clusters):
    cluster, seen = np.arange(120) % clusters, set()
    for _ in range(25):
        y = rng.normal(size=120)
        models = {x: y + (1 + x / 6) * rng.standard_t(5, 120) for x in range(3)}
        for row in cp.compare(y, models, cluster=cluster, metrics=["mse", "rmse", "spearman"]):
            seen.add((row.low > 0 or row.high < 0, row.verdict != "undecided"))
    assert seen - {(True, True)} == {(False, False)}


def test_groups_with_long_names_can_be_read(cli, rng):
    y, names = (
        rng.normal(size=200),
        ["gradient boosting on fingerprints", "message passing network"],
    )
    assays = np.repeat(["human liver microsome clearance", "kinetic solubility at pH 7"], 100)
    pd.DataFrame({"y": y, "endpoint": assays} | {x: rng.normal(y) for x in names}).to_csv("a.csv")
    flags = "--mean", names[0], "--mean", names[1], "--by", "endpoint", "--metrics", "mae"
    text = cli("compare", "a.csv", *flags).out.partition("mae by endpoint\n\n")[2]
    tables = [block for block in text.split("\n\n") if "---" in block]
    assert [table.split()[0] for table in tables] == ["endpoint"] * len(tables)
    assert set(" ".join([*names, *assays]).split()) <= set(text.split())
    assert re.search(r"solubility at pH 7 +0\.\d+", tables[0])


def test_a_comparison_is_a_container_and_has_what_score_gives(model):
    targets, normal = model
    models = {0: normal, 1: cp.Normal(normal.mean + 1, std=normal.std)}
    comparison, scores = cp.compare(targets, models), cp.score(targets, models)
    assert ("rmse" in comparison, "kendall" in comparison) == (True, False)
    assert comparison.get("rmse", 0, 1).verdict == "a_better"
    assert comparison.scores == scores
    assert scores.findings[0].values["bias"] == pytest.approx(1, abs=0.1)
