"""Campaigns, against figures worked out with pandas and SciPy's tests."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from studies.campaigns import dataset, measured, predicted

FOLDER = "data/campaign/{model}/seed={run}"


def read(frame, **options):
    return cp.read(frame, **{"model_column": "model", "run": "run", "round": "round"} | options)


def logged(rng, runs=6, rounds=4, shifts=(0, 0.1)):
    model, run, step = np.indices((len(shifts), runs, rounds)).reshape(3, -1)
    value = rng.normal(size=runs)[run] + 0.1 * rng.normal(size=len(run)) + np.take(shifts, model)
    return pd.DataFrame(
        {"model": np.take(list("abc"), model), "run": run, "round": step, "y": value}
    )


def test_the_figures_of_a_logged_campaign(shared):
    command = [
        sys.executable,
        "-m",
        "calipers",
        "campaign",
        shared / FOLDER / "acq_round_{round}.csv",
    ]
    found = json.loads(
        subprocess.run([*command, "--format", "json"], capture_output=True, check=True).stdout
    )
    own = [
        x for x in found["summaries"] if x["metric"] == "top_10_mean" and x["summary"] != "change"
    ]
    for model, expected in {
        "random": [1.432945, 1.290226, 240],
        "greedy": [1.488190, 1.379984, 160.032],
        "ucb": [1.512428, 1.406158, 105.545],
        "thompson": [1.525611, 1.399459, 113.123],
    }.items():
        assert [x["value"] for x in own if x["model"] == model] == pytest.approx(expected, rel=5e-6)


def test_logged_regret_with_its_blank_first_round(shared):
    options = {"round": "round", "value": "optimizer/regret", "better": "lower"}
    result = cp.campaign(cp.read(shared / FOLDER / "metrics.csv", **options))
    logs = pd.concat(map(pd.read_csv, shared.glob("data/campaign/ucb/*/metrics.csv")))
    expected = logs.groupby("round")["optimizer/regret"].mean().dropna().to_dict()
    assert {row.round: row.value for row in result if row.model == "ucb"} == pytest.approx(expected)


def test_coverage_falls_in_every_strategy(shared):
    result = cp.campaign(cp.read(shared / FOLDER / "round_{round}_predictions.csv"))
    changes = [
        x.value for x in result.summaries if (x.metric, x.summary) == ("coverage_0.95", "change")
    ]
    assert (len(changes), max(changes) < 0) == (4, True)
    assert ("thompson", "drift") in [(finding.model, finding.code) for finding in result.findings]


@pytest.mark.parametrize("sign", [1, -1])
def test_metrics_of_targets_are_of_all_so_far(rng, sign):
    frame = pd.DataFrame(
        {"model": "a", "run": 0, "round": rng.integers(12, size=200), "y": rng.normal(size=200)}
    )
    metrics = ["top_3_mean", "top_k_max", "hit_rate_0"]
    result = cp.campaign(read(frame), metrics=metrics, maximize=sign > 0)
    for row in result:
        y = sign * frame.y[frame["round"] <= row.round]
        expected = {"top_3_mean": sign * y.nlargest(3).mean(), "top_10_max": sign * y.max()}
        assert (row.value, row.n_measured) == (
            pytest.approx(expected.get(row.metric, (y >= 0).mean())),
            len(y),
        )
        assert row.low is None
    assert "one run cannot show" in result.notes[0]


def test_shared_seeds_are_paired_and_others_are_not(rng):
    frame = logged(rng)
    a, b = (frame[frame.model == x].groupby("run").y.mean() for x in "ab")
    pair = cp.campaign(read(frame, value="y", better="higher")).pair("y", summary="area")
    assert pair.p_value == pytest.approx(stats.ttest_rel(a, b).pvalue)
    frame["run"] += 100 * (frame.model == "b")
    pair = cp.campaign(read(frame, value="y", better="higher")).pair("y", summary="area")
    assert pair.p_value == pytest.approx(2 * stats.t.sf(abs(stats.ttest_ind(a, b).statistic), 5))
    assert "runs in all would likely settle" in pair.note


def test_different_batch_sizes_are_compared_at_equal_measurements(rng):
    y = measured(rng, 5)["y"]
    result = cp.campaign(dataset(large={"y": y}, small={"y": y.reshape(5, 20, 12)[:, :15]}))
    assert {round(row.difference, 12) for row in result.pairs} == {0}
    assert "up to 168" in " ".join(result.notes)
    assert max(row.n_measured for row in result) == 240


def test_a_run_that_stopped_early_is_named(rng):
    frame = logged(rng).query("model != 'b' or run != 4 or round < 2")
    for options, metric in [({"value": "y", "better": "higher"}, None), ({}, "top_1_mean")]:
        result = cp.campaign(read(frame, **options), metrics=metric)
        assert [row.n_runs for row in result if row.model == "b"] == [6, 6, 5, 5]
        assert 'b: 1 of its runs stopped early or lack a round ("4")' in " ".join(result.notes)


def test_runs_that_all_find_the_optimum_get_no_band_of_zero_width(rng):
    y = measured(rng, 5)["y"]
    y[:, 4, 0] = 99
    result = cp.campaign(dataset(a={"y": y}), metrics=["top_k_max", "hit_rate_1000"])
    assert [row.low is None for row in result] == [False] * 4 + [True] * 6 + [False] * 10
    assert (result.rows[-1].high > 0, "all runs of a strategy tie" in " ".join(result.notes)) == (
        True,
        True,
    )


def test_a_strategy_that_never_catches_up(rng):
    result = cp.campaign(
        dataset(slow=measured(rng, 5), fast=measured(rng, 5, gain=1)), baseline="fast"
    )
    assert np.isnan(result.get("top_10_mean", "experiments_to_match", model="slow").value)
    assert "slow needs more than 240" in " ".join(repr(result).split())


@pytest.mark.parametrize("seeds", [1, 8])
def test_drift_is_named_only_where_it_is(rng, seeds):
    result = cp.campaign(dataset(steady=predicted(rng, seeds), failing=predicted(rng, seeds, 0.8)))
    assert [finding.model for finding in result.findings] == ["failing"]


def test_a_file_without_predictions_is_scored_by_its_targets(tmp_path, scored, refused):
    (tmp_path / "a.csv").write_text("data,label\nx,1\ny,3\n")
    assert scored("a.csv")["top_10_max"] == 3
    assert "--mean" in refused("score", "a.csv", "--metrics", "rmse")
    assert "--round" in refused("campaign", "a.csv")


def followed(rows, metrics=None, **options):
    frame = pd.DataFrame(rows, columns=["m", "s", "t", "y"])
    return cp.campaign(
        cp.read(frame, model_column="m", run="s", round="t", **options), metrics=metrics
    )


def test_values_logged_at_different_rounds_are_compared_at_the_same_ones(rng):
    steps = {"a": range(0, 101, 10), "b": range(0, 101, 8)}
    rows = [(m, s, t, rng.normal(t, 0.1)) for m in steps for s in range(6) for t in steps[m]]
    result = followed(rows, value="y", better="higher")
    assert [result.get("y", model=m).value for m in steps] == pytest.approx([80, 80], abs=0.2)
    assert "in the last round that can be compared" in " ".join(repr(result).split())


def test_no_run_is_compared_beyond_what_it_measured():
    batches = {"a": [10] * 6, "b": [5, 25] * 3}
    rows = [
        (m, s, at // size, at + 1.0)
        for m, sizes in batches.items()
        for s, size in enumerate(sizes)
        for at in range(8 * size)
    ]
    result = followed(rows, "top_10_max")
    assert result.pair("top_10_max").difference == 0
    assert "ties for the best top_10_max after 30 measurements" in " ".join(repr(result).split())


def test_hits_are_matched_by_their_number():
    hits = {"random": lambda at: at % 5 == 0, "early": lambda at: at < 6 or at >= 40}
    rows = [(m, s, at // 10, float(hits[m](at))) for m in hits for s in (0, 1) for at in range(80)]
    found = followed(rows, "hit_rate_0.5").get(
        "hit_rate_0.5", "experiments_to_match", model="early"
    )
    assert found.value == pytest.approx(50)


def test_a_last_month_of_one_row_makes_no_headline(rng):
    month = np.append(np.arange(200) // 50, 4)
    frame = pd.DataFrame({"month": month, "y": (y := rng.normal(size=201))})
    frame["y_pred"] = y + np.where(month == 4, 9, 0.5)
    result = cp.campaign(cp.read(frame, round="month"), metrics="rmse")
    assert (result.get("rmse").value, result.rows[-1].value) == pytest.approx((0.5, 9))
    assert 'leave out 1 round with too few rows: "4"' in " ".join(result.notes)


@pytest.mark.parametrize("column", ["n_evaluations", "dataset/num_train"])
def test_logs_are_compared_at_equal_measurements_where_they_count_them(rng, column):
    sizes = {"small": 4, "large": 8}
    rows = [(m, s, t, t * sizes[m]) for m in sizes for s in range(6) for t in range(1, 9)]
    frame = pd.DataFrame(rows, columns=["model", "seed", "round", column])
    frame["hypervolume"] = rng.normal(frame[column], 0.5)
    flags = {"model_column": "model", "run": "seed", "round": "round", "better": "higher"}
    counted, bare = (
        cp.campaign(cp.read(own, value="hypervolume", **flags))
        for own in (frame, frame.drop(columns=column))
    )
    assert [counted.get("hypervolume", model=x).value for x in sizes] == pytest.approx(
        [32, 32], abs=1
    )
    assert "after 32 measurements" in " ".join(str(counted).split())
    assert "at the end, by round" in " ".join(str(bare).split())


def test_the_band_of_the_best_so_far_has_no_standing_warning():
    flags = {"model_column": "strategy", "run": "seed", "round": "round"}
    path = Path(__file__).parents[2] / "examples/campaign/measured.csv"
    assert "relied" not in str(cp.campaign(cp.read(path, **flags)))


def test_a_column_that_describes_the_strategy_or_does_not_grow_changes_nothing(rng):
    model, seed, step = np.indices((3, 5, 4)).reshape(3, -1)
    frame = pd.DataFrame({"model": model, "seed": seed, "round": step, "y": rng.normal(size=60)})
    flags = {"model_column": "model", "run": "seed", "round": "round"}
    more = frame.assign(acq_function=model.astype(str), n_samples=128 * (1 + model))
    for own in ({}, {"value": "y", "better": "higher"}):
        plain, found = (cp.campaign(cp.read(x, **flags, **own)) for x in (frame, more))
        assert str(found) == str(plain)
