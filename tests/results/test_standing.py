"""A gate passes no model that skipped a part of the test, and says why."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp

GATE = "--baseline", "old", "--require", "better", "-o", "gate.json"


@pytest.mark.parametrize("how", ["--drop-missing", "--pairwise"])
@pytest.mark.parametrize("kept", [15, 398])
def test_a_candidate_that_lacks_rows(cli, rng, how, kept):
    y = rng.normal(size=442)
    old, new = (
        pd.DataFrame({"id": range(442), "y": y, "y_pred": rng.normal(y, x)}) for x in (1, 0.2)
    )
    old.to_csv("old.csv", index=False)
    new.iloc[(new.y - new.y_pred).abs().argsort()[:kept]].to_csv("new.csv", index=False)
    result = cli("compare", "old.csv", "new.csv", "--id", "id", how, *GATE)
    assert (result.code, f"new: it lacks {442 - kept} rows" in result.err) == (3, True)
    stored = cp.load("gate.json")
    assert (stored["rmse"].verdict, stored.meets("better")) == ("a_better", False)
    assert f"new lacks {442 - kept} rows" in " ".join(stored.scores.notes)


def test_a_baseline_that_lacks_rows_or_a_candidate_with_fewer_seeds_is_no_obstacle(cli, rng):
    y, seed = np.tile(rng.normal(size=100), 5), np.arange(500) // 100
    frame = pd.DataFrame({"y": y, "seed": seed, "old": rng.normal(y, 1), "new": rng.normal(y, 0.2)})
    models = "--mean", "old", "--mean", "new", "--run", "seed"
    for own, flags in (
        (frame.assign(new=frame.new.mask(seed > 2)), []),
        (frame.assign(old=frame.old.mask(np.arange(500) % 100 < 5)), ["--drop-missing"]),
    ):
        own.to_csv("a.csv", index=False)
        result = cli("compare", "a.csv", *models, *flags, *GATE)
        assert (result.code, "Shown to be better than old" in result.err) == (0, True)


@pytest.mark.parametrize("how", ["--drop-missing", "--pairwise"])
def test_a_candidate_that_lacks_tasks_has_one_verdict_and_does_not_pass(cli, rng, how):
    old = rng.uniform(1, 2, 30)
    new = np.where(np.arange(30) < 5, old * rng.normal(0.5, 0.01, 30), np.nan)
    pd.DataFrame({"task": range(30), "old": old, "new": new}).to_csv("a.csv", index=False)
    command = "leaderboard", "a.csv", "--task", "task", "--value", "*", "--better", "lower", how
    result = cli(*command, *GATE)
    assert (result.code, "new: it lacks 25 tasks" in result.err) == (3, True)
    lines = [x for x in cli(*command, *GATE[:2]).out.splitlines() if x.startswith("new  ")]
    assert [("better" in x, "undecided" in x) for x in lines] == [(True, False)] * 2


def test_a_strategy_that_lacks_a_landscape(shared):
    frame = pd.read_csv(shared / "data/campaign_tasks/measured.csv")
    frame = frame[(frame.landscape != "P3HT") | (frame.strategy != "ucb")]
    data = cp.read(frame, model_column="strategy", run="seed", round="round", task="landscape")
    result = cp.campaign(data, baseline="random", pairwise=True, margin={"top_10_mean": 10})
    assert (result.meets("no-worse"), result.settings["lacks"]) == (False, {"ucb": "1 task"})


def test_a_strategy_that_lacks_its_worst_seeds(rng):
    model, seed, step = np.indices((2, 20, 2)).reshape(3, -1)
    frame = pd.DataFrame({"model": model, "seed": seed, "round": step, "v": rng.normal(size=80)})
    frame = frame[(frame.model == 0) | (frame.seed < 7)].assign(v=lambda x: x.v + 5 * x.model)
    flags = {"model_column": "model", "run": "seed", "round": "round", "better": "higher"}
    result = cp.campaign(cp.read(frame, value="v", **flags), baseline=0)
    assert (result.pairs[0].verdict, result.meets("better")) == ("a_better", False)


def board(gaps, **rules):
    frame = pd.DataFrame({"a": 10.0, "b": 10 + gaps, "task": range(len(gaps))})
    return cp.leaderboard(cp.read(frame, value="?", better="lower"), **rules)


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
