"""A mean over tasks allows for the runs, and for what the tasks share."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from studies.runs import grid, on_both, scores

SCORES = {"model_column": "model", "value": "value", "better": "higher"}


def both_rankings(frame, run, **rules):
    """The pair of a leaderboard and that of a campaign, on one task."""
    board = cp.leaderboard(
        cp.read(frame, **SCORES, run=run, task="task"), fixed_tasks=True, **rules
    )
    campaign = cp.campaign(cp.read(frame, **SCORES, run=run, round="task"), **rules)
    return board, campaign


def on_fixed_tasks(frame, run="seed"):
    curves = pd.concat([frame.assign(round=0, value=-9), frame.assign(round=1)])
    flags = SCORES | {"run": run, "task": "task"}
    board = cp.leaderboard(cp.read(frame, **flags), fixed_tasks=True)
    return board, cp.campaign(cp.read(curves, **flags, round="round"), fixed_tasks=True)


def test_each_fixed_task_has_the_variance_of_its_own_runs(rng):
    frame = scores(rng, on_both(grid(range(6), 1, [0]), grid(range(6, 8), 1, [1])))
    wide = frame.pivot(index=["task", "seed"], columns="model", values="value")
    variance = (wide.a - wide.b).groupby("task").sem().pow(2).sum() / 4
    pair = on_fixed_tasks(frame)[0].pair("value")
    assert pair.standard_error == pytest.approx(variance**0.5)
    assert pair.p_value == pytest.approx(2 * stats.t.sf(abs(pair.difference) / variance**0.5, 1))


def test_a_fixed_task_with_one_run_allows_no_verdict(rng):
    frame = scores(rng, on_both(grid([0]), grid(range(1, 10), 1, [0])))
    frame.loc[(frame.model == "a") & (frame.task > 0), "value"] += 3
    board, campaign = on_fixed_tasks(frame)
    assert [x.pair("value").p_value for x in (board, campaign)] == [None, None]
    assert 'one run or seed on 3 tasks ("1", "2", "3")' in " ".join(campaign.notes)


@pytest.mark.parametrize("others", [[[0], [0]], [[4], [5]]])
def test_a_fixed_task_with_one_seed_in_several_folds_allows_no_verdict(rng, others):
    runs = [grid(seeds, 4, [task]) for task, seeds in enumerate([range(3), *others])]
    board, campaign = on_fixed_tasks(scores(rng, on_both(*runs), 1), ["seed", "fold"])
    assert [x.pair("value").p_value for x in (board, campaign)] == [None, None]
    assert 'one run or seed on "1"' in board.pair("value").note


@pytest.mark.parametrize("kind", ["scores", "pairwise", "predictions", "undeclared", "campaign"])
def test_seeds_that_all_tasks_share_are_as_few_as_they_are(rng, kind):
    """Where the seeds are all that varies, it is the paired t-test over them."""
    model, task, seed = np.indices((2, 12, 4)).reshape(3, -1)
    effects = rng.normal(size=(2, 4))
    frame = pd.DataFrame({"model": model, "task": task, "seed": seed})
    frame["value"] = 20 + effects[model, seed] + 1e-6 * rng.normal(size=96)
    flags, logged = {"model_column": "model", "task": "task", "run": "seed"}, {"value": "value"}
    if kind in ("predictions", "undeclared"):
        rows = frame.merge(pd.DataFrame({"row": range(5)}), how="cross")
        rows["y"] = rng.normal(size=60)[rows.task * 5 + rows.row]
        rows = rows.assign(y_pred=rows.y + rows.value).drop(columns=["value", "row"])
        data = cp.read(rows, **flags | ({"run": None} if kind == "undeclared" else {}))
        result = cp.leaderboard(data, metrics="mae")
    elif kind == "campaign":
        curves = pd.concat([frame.assign(round=0, value=0), frame.assign(round=1)])
        result = cp.campaign(cp.read(curves, **flags, **logged, better="higher", round="round"))
    else:
        data = cp.read(frame, **flags, **logged, better="higher")
        result = cp.leaderboard(data, pairwise=kind == "pairwise")
    assert result.pairs[0].p_value == pytest.approx(stats.ttest_rel(*effects).pvalue, rel=1e-3)
    assert "crossed random factor" in result.methods()


def test_molecules_that_all_tasks_share_are_as_few_as_they_are(rng):
    y, sizes = rng.normal(size=(8, 30)), rng.uniform(1, 3, size=(2, 30))
    task, molecule = np.indices(y.shape).reshape(2, -1)
    models = {x: (y + own).ravel() for x, own in zip("ab", sizes, strict=True)}
    frame = pd.DataFrame({"y": y.ravel(), "task": task, "molecule": molecule, **models})
    data = cp.read(frame, mean=["a", "b"], task="task", id="molecule")
    found = cp.leaderboard(data, metrics="mae").pair("mae").p_value
    assert found == pytest.approx(stats.ttest_rel(*sizes).pvalue, rel=1e-3)


def test_scores_of_folds_get_the_corrected_resampled_t_test(rng):
    frame = scores(rng, on_both(grid([0], 10, [0])))
    gaps = np.subtract(*(own.value.to_numpy() for _, own in frame.groupby("model")))
    expected = 2 * stats.t.sf(abs(gaps.mean()) / np.sqrt((1 / 10 + 1 / 9) * gaps.var(ddof=1)), 9)
    as_tasks = cp.read(frame, model_column="model", task="fold", value="value", better="higher")
    for result in (*both_rankings(frame, "fold"), cp.leaderboard(as_tasks)):
        assert result.pair("value").p_value == pytest.approx(expected)
