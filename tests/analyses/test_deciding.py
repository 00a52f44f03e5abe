"""What was drawn, time's limits, looking again, what would settle a pair, and the gate."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import calipers as cp
from studies import structured


def codes(result):
    return [finding.code for finding in getattr(result, "scores", result).findings]


def test_seeds_in_folds_are_three_draws_in_any_order(rng):
    world = structured.seeds_in_folds(rng, is_shared=True)
    frame = world["run"].assign(y=world["targets"], id=world["id"], **world["predictions"])
    one, other = (
        cp.compare(cp.read(frame, mean=["a", "b"], id="id", run=run), metrics="mae")
        for run in (["seed", "fold"], ["fold", "seed"])
    )
    assert '15 runs: 3 draws of "seed", each in 5 folds' in one.settings["covers"]
    assert one["mae"].p_value == pytest.approx(other["mae"].p_value)
    by_seed = ((frame.a - frame.y).abs() - (frame.b - frame.y).abs()).groupby(frame.seed).mean()
    assert one["mae"].standard_error > stats.sem(by_seed)
    assert one["mae"].high - one["mae"].difference > 0.9 * stats.t.ppf(0.975, 2) * stats.sem(
        by_seed
    )


def test_repeats_measure_what_folds_cost(rng):
    """Predictions that no split changes show that the rows' variance needs no doubling."""
    errors, ids = rng.normal(size=100), np.hstack([rng.permutation(100) for _ in range(3)])
    found = cp.score(ids, ids + errors[ids], id=ids, run=np.arange(300) // 20, metrics="bias")
    assert "3 repeats, each in 5 folds" in found.settings["covers"]
    assert found["bias"].standard_error == pytest.approx(stats.sem(errors), rel=0.05)
    same = np.tile(np.arange(100), 3)
    found = cp.score(same, same + errors[same], id=same, run=np.arange(300) // 20, metrics="bias")
    assert found["bias"].standard_error == pytest.approx(2**0.5 * stats.sem(errors), rel=0.05)


def test_time_takes_the_mean_square_of_the_first_cosines(rng):
    from scipy.fft import dct

    errors = structured.series(rng, 200, 1, 0.8)["targets"]
    found = cp.score(np.zeros(200), errors, time=np.arange(200), metrics="bias")["bias"]
    waves = int(found.method.split()[-2])
    plain = np.sqrt(np.mean(dct(errors, norm="ortho")[1 : waves + 1] ** 2) / 200)
    assert 3 <= waves < 25
    assert found.standard_error == pytest.approx(plain)
    assert found.high - found.low > 2.02 * stats.t.ppf(0.975, waves) * plain


def test_the_lead_changes_hands(rng):
    time, errors = np.arange(300), rng.normal(size=(2, 300))
    turned = errors * np.where([time >= 200, time < 200], 3, 1)
    result = cp.compare(0 * time, dict(zip("ab", turned, strict=True)), time=time, metrics="mae")
    (message,) = (x.message for x in result.scores.findings if x.code == "lead_changes")
    assert abs(int(message.split()[6].rstrip(".")) - 200) < 8
    assert "Before that, a has the better mae" in message
    assert "Errors change so slowly here" in " ".join(str(result).split())
    steady = cp.compare(0 * time, {"a": errors[0], "b": 2 * errors[1]}, time=time, metrics="mae")
    assert "lead_changes" not in codes(steady)
    assert "slowly" not in str(steady)


@pytest.mark.parametrize("rows", [100, 400, 5000])
def test_a_sequential_interval_is_the_confidence_sequence(rng, rows):
    errors = np.r_[(half := rng.normal(size=rows // 2)), -half]
    found = cp.score(np.zeros(rows), errors, metrics="bias", sequential=400)["bias"]
    r = (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 400
    width = errors.std(ddof=1) * np.sqrt(
        2 * (rows * r + 1) / (rows**2 * r) * np.log(np.sqrt(rows * r + 1) / 0.05)
    )
    assert width <= found.high == pytest.approx(width, rel=0.04)


def test_sequential_verdicts_match_their_intervals_and_need_plain_rows(rng, refused):
    errors = rng.normal(size=(3, 300))
    for ratio in np.linspace(1.1, 1.6, 8):
        models = dict(zip("abc", errors * [[1], [ratio], [1]], strict=True))
        for row in cp.compare(np.zeros(300), models, metrics=["mae", "max_error"], sequential=400):
            assert row.low is None or (row.verdict == "undecided") == (row.low <= 0 <= row.high)
    with pytest.raises(cp.InputError, match="takes no --time"):
        cp.compare(np.zeros(300), models, time=np.arange(300), sequential=400)
    assert "--sequential" in refused("score", "x.csv", "--stream", "--sequential", 9)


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
    assert f"{words} alone never would" in note
    assert f"{'runs' if of_runs else 'ids'} in all" in note


@pytest.mark.parametrize(
    ("gap", "margin", "better", "no_worse"),
    [
        (-2, None, True, True),
        (0, None, False, False),
        (0, "2%", False, False),
        (0, "10%", False, True),
        (-0.5, 0.8, False, True),
        (0.9, "10%", False, False),
    ],
)
def test_the_gate(rng, gap, margin, better, no_worse, tmp_path):
    gaps = stats.zscore(rng.normal(size=12), ddof=1) + gap
    board(gaps, baseline="a", margin=margin and {"value": margin}).save(tmp_path / "x.json")
    result = cp.load(tmp_path / "x.json")
    assert (result.meets("better"), result.meets("no-worse")) == (better, no_worse)


def test_a_gate_and_a_share_need_a_baseline():
    with pytest.raises(cp.InputError, match="--baseline"):
        board(np.arange(6.0)).meets("better")
    with pytest.raises(cp.InputError, match="2% is a share of the baseline"):
        board(np.arange(6.0), margin={"value": "2%"})


@pytest.mark.parametrize(("margin", "code"), [("rmse=2%", 3), ("rmse=40%", 0)])
def test_the_gate_as_a_process(shared, tmp_path, margin, code):
    files = [shared / f"data/moleculeace/{name}.csv" for name in ("deployed", "candidate")]
    flags = [
        "--baseline",
        "deployed",
        "--margin",
        margin,
        "--require",
        "no-worse",
        "-o",
        tmp_path / "x.json",
    ]
    assert (
        subprocess.run([sys.executable, "-m", "calipers", "compare", *files, *flags]).returncode
        == code
    )
    assert cp.load(tmp_path / "x.json")["rmse"].difference > 0


def test_series_that_are_the_sample_need_no_time(rng):
    series, step = np.indices((100, 24)).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": series, "ds": step, "y": rng.normal(size=2400)})
    frame["y_pred"] = frame.y + rng.normal(size=(100, 24)).cumsum(axis=1).ravel()
    assert cp.score(cp.read(frame, cluster="unique_id"), metrics="mae").settings["inferred"] == {}
    assert cp.score(cp.read(frame), metrics="mae").settings["inferred"] == {"cluster": "unique_id"}


def test_overlapping_cutoffs_point_to_time(rng):
    cutoff, ahead = np.indices((60, 4)).reshape(2, -1)
    days, y = pd.date_range("2024-01-01", periods=70).astype(str), rng.normal(size=70)
    frame = pd.DataFrame({"unique_id": "a", "ds": days[cutoff + ahead + 1], "cutoff": days[cutoff]})
    frame = frame.assign(
        y=y[cutoff + ahead + 1], y_pred=0.8 * y[cutoff + ahead + 1] + 0.01 * y[cutoff]
    )
    assert cp.score(cp.read(frame), metrics="mae").settings["inferred"] == {"id": "ds"}
    frame["y_pred"] += np.sin((cutoff + ahead) / 4)
    assert cp.score(cp.read(frame), metrics="mae").settings["inferred"] == {"time": "ds"}


def test_rows_sorted_within_small_rounds_are_not_dependent(rng):
    y = np.sort(rng.normal(size=(102, 3)) + np.linspace(0, 9, 102)[:, None]).ravel()
    assert "rows_dependent" not in codes(
        cp.score(y, y / 2 + rng.normal(size=306) / 9, metrics="mae")
    )


def test_rows_that_dominate_are_named_also_where_the_bars_are_wide(rng):
    std = np.where(np.arange(13_885) < 14, 50.0, 1.0)
    y = 100 * rng.normal(size=len(std))
    errors = np.where(std > 1, std, rng.normal(size=len(std)))
    (finding,) = (
        x for x in cp.score(y, cp.Normal(y + errors, std=std), metrics="rmse").findings if x.rows
    )
    assert (finding.code, len(finding.rows)) == ("few_rows_dominate", 14)
    assert "slip" not in finding.message
