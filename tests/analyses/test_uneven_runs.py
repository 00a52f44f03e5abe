"""Runs that are fewer, shorter or less independent than they look must make no false winner."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from studies.runs import grid, on_both, scores

RUNS = {"model_column": "model", "id": "id", "run": ["seed", "fold"]}
SCORES = {"model_column": "model", "value": "value", "better": "higher"}


def seeded(rng, runs, rows=200):
    """Each model's predictions in each of its (seed, fold)."""
    y, folds = rng.normal(size=rows), 1 + max(fold for own in runs.values() for _, fold in own)
    frames = []
    for model, own in runs.items():
        sizes = {seed: np.exp(0.3 * rng.normal()) for seed, _ in own}
        for seed, fold in own:
            ids = np.arange(fold, rows, folds)
            errors = sizes[seed] * rng.normal(size=len(ids))
            columns = {"id": ids, "y": y[ids], "y_pred": y[ids] + errors}
            frames.append(pd.DataFrame(columns).assign(model=model, seed=seed, fold=fold))
    return pd.concat(frames)


def of_seeds(count, folds):
    return [(seed, fold) for seed in range(count) for fold in range(folds)]


def figures(pair):
    return [pair.difference, pair.low, pair.high, pair.p_value]


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("fewer", [1, 2])
def test_fewer_seeds_are_no_gap_for_a_pair_either(rng, folds, fewer):
    frame = seeded(rng, {"a": of_seeds(5, folds), "b": of_seeds(fewer, folds)})
    flags = {"model_column": "model", "id": "id", "run": ["seed", "fold"]}
    data = cp.read(frame, **flags)
    plain, paired = (cp.compare(data, metrics="mae", pairwise=x)["mae"] for x in (False, True))
    assert figures(paired) == pytest.approx(figures(plain))

    data = cp.read(frame.assign(task=frame.id // 100), **flags, task="task")
    boards = (cp.leaderboard(data, metrics="mae", fixed_tasks=True, pairwise=x) for x in (0, 1))
    plain, paired = (board.pair("mae") for board in boards)
    assert figures(paired) == pytest.approx(figures(plain))


def test_a_pair_that_is_left_with_one_training_gets_no_verdict(rng):
    frame = seeded(rng, {"a": of_seeds(3, 4)[:-1], "b": of_seeds(1, 4)})
    frame.loc[frame.model == "b", "y_pred"] += 5
    data = cp.read(frame, model_column="model", id="id", run=["seed", "fold"])
    pair = cp.compare(data, metrics="mae", pairwise=True)["mae"]
    assert (pair.verdict, pair.low) == ("undecided", None)
    assert "one training cannot show" in pair.note


@pytest.mark.parametrize("lost", [[(0, 0), (1, 1)], [(0, 0), (1, 1), (2, 2)]])
def test_seeds_that_lost_a_fold_are_still_three_draws(rng, lost):
    runs = [run for run in of_seeds(3, 5) if run not in lost]
    data = cp.read(seeded(rng, {"a": runs, "b": runs}), **RUNS)
    assert '3 draws of "seed"' in cp.compare(data, metrics="mae").settings["covers"]


def on_parts(rng, seeds):
    """Two models, which have so many seeds on each part of the rows."""
    frame = seeded(rng, {model: of_seeds(max(seeds), 1) for model in "ab"}, 100 * len(seeds))
    frame["part"] = frame.id // 100
    return frame[frame.seed < np.take(seeds, frame.part)]


def test_a_group_with_one_of_several_seeds_is_in_no_test(rng):
    frame = on_parts(rng, [5, 1, 1])
    result = cp.compare(cp.read(frame, **RUNS, by="part"), metrics="mae")
    assert result.get("mae", group=0).p_value is not None
    board = cp.leaderboard(cp.read(frame, **RUNS, task="part"), metrics="mae", fixed_tasks=True)
    mean = result.get("mae", scope="mean_of_groups")
    for pair in (result.get("mae", group=1), mean, board.pair("mae")):
        assert (pair.p_value, "has only one on some" in pair.note) == (None, True)
    assert "folds" not in " ".join([*result.scores.notes, *board.notes])
    assert result.scores.get("mae", model="a", group=1).low is not None


def test_the_tasks_with_the_fewest_seeds_set_the_freedom(rng):
    data = cp.read(on_parts(rng, [10, 2, 2, 2]), **RUNS, task="part")
    pair = cp.leaderboard(data, metrics="mae", fixed_tasks=True).pair("mae")
    assert (pair.high - pair.low) / 2 / pair.standard_error > stats.t.ppf(0.975, 2)


@pytest.mark.parametrize("seeds", [1, 3])
def test_tasks_that_are_left_out_in_turn_are_folds(rng, seeds):
    frame = seeded(rng, {model: of_seeds(seeds, 4) for model in "ab"}).assign(site=lambda x: x.fold)
    as_groups, as_tasks = (
        cp.compare(cp.read(frame, **RUNS, **{role: "site"}), metrics="mae")
        for role in ("by", "task")
    )
    assert figures(as_tasks["mae"]) == pytest.approx(
        figures(as_groups.get("mae", scope="mean_of_groups"))
    )
    assert as_tasks["mae"].p_value is not None
    assert as_tasks.settings["covers"].endswith("not retraining") == (seeds == 1)
    assert "as the folds of a cross-validation do" in as_tasks.scores.notes[0]


def test_rows_that_a_model_lacks_do_not_look_like_dependence(rng):
    frame = seeded(rng, {"a": [(0, 0)], "b": [(0, 0)]}, 400).drop(columns=["seed", "fold"])
    frame = frame[(frame.model == "a") | (frame.id < 200)].assign(step=lambda x: x.id)

    def inferred(own):
        data = cp.read(own, model_column="model", id="id")
        return cp.compare(data, metrics="mae", pairwise=True).settings["inferred"]

    assert inferred(frame) == {}
    assert inferred(frame.assign(y_pred=frame.y_pred + 3 * np.sin(frame.id / 20))) == {
        "time": "step"
    }


def both_rankings(frame, run, **rules):
    """The pair of a leaderboard and that of a campaign, on one task."""
    board = cp.leaderboard(
        cp.read(frame, **SCORES, run=run, task="task"), fixed_tasks=True, **rules
    )
    campaign = cp.campaign(cp.read(frame, **SCORES, run=run, round="task"), **rules)
    return board, campaign


@pytest.mark.parametrize("run", [["seed", "fold"], ["fold", "seed"]])
@pytest.mark.parametrize("pairwise", [False, True])
def test_three_seeds_in_five_folds_are_three_scores(rng, run, pairwise):
    frame = scores(rng, on_both(grid(range(3), 5, [0])), of_seeds=100)
    means = frame.groupby(["model", "seed"]).value.mean()
    expected = stats.ttest_rel(means["a"], means["b"])
    for result in both_rankings(frame, run, pairwise=pairwise):
        pair = result.pair("value", "a", "b")
        assert pair.standard_error == pytest.approx(pair.difference / expected.statistic, rel=1e-3)
        assert pair.p_value == pytest.approx(expected.pvalue, rel=0.1)
        assert '3 draws of "seed"' in str(result).replace("\n", " ")
        assert "a way of clustering" in result.methods()


def test_a_band_and_a_saving_count_the_seeds_too(rng):
    """Copies of each seed's run under five names tell no more than the seeds alone."""
    rows = [(x, seed, step) for x in ("random", "a") for seed in range(4) for step in range(8)]
    frame = pd.DataFrame(rows * 6, columns=["model", "seed", "round"])
    frame["y"] = 0.3 * rng.normal(size=len(frame)) + frame["round"] * (1 + (frame.model == "a"))
    copies = pd.concat(frame.assign(copy=at) for at in range(5))
    alone, copied = (
        cp.campaign(
            cp.read(own, model_column="model", round="round", run=run), metrics="top_3_mean"
        )
        for own, run in ((frame, "seed"), (copies, ["seed", "copy"]))
    )
    for ours, theirs in zip(alone.summaries, copied.summaries, strict=True):
        if ours.low is not None:
            assert theirs.high - theirs.low == pytest.approx(ours.high - ours.low, rel=0.1)
    # One side of a band is lengthened for skew, which the copies hide.
    ours, theirs = (
        [min(x.high - x.value, x.value - x.low) for x in own] for own in (alone, copied)
    )
    assert theirs == pytest.approx(ours, rel=0.15)


@pytest.mark.parametrize("size", [0.2, 5])
def test_fewer_seeds_get_a_moderated_variance(rng, size):
    frame = scores(rng, {"a": grid(range(8), 1, [0]), "b": grid(range(8, 11), 1, [0])})
    frame.loc[frame.model == "b", "value"] *= size
    a, b = (own.value for _, own in frame.groupby("model"))
    variance = max(b.var(), (2 * b.var() + 2 * a.var()) / 4)
    assert (variance > b.var()) == (size < 1)
    p_value = 2 * stats.t.sf(abs(a.mean() - b.mean()) / np.sqrt(a.var() / 8 + variance / 3), 4)
    board, campaign = both_rankings(frame, "seed")
    assert [x.pair("value").p_value for x in (board, campaign)] == pytest.approx([p_value] * 2)
    own = stats.ttest_1samp(a, 0).confidence_interval()
    for row in (board.get("value", model="a"), board.tasks[0], campaign.get("value", model="a")):
        assert (row.low, row.high) == pytest.approx(own)


def test_a_model_with_one_run_is_in_no_test_and_spoils_none(rng):
    runs = {"a": grid(range(5), 1, [0]), "b": grid(range(5), 1, [0]), "c": grid([9], 1, [0])}
    frame = scores(rng, runs)
    frame.loc[frame.model == "c", "value"] += 9
    expected = stats.ttest_rel(*(frame.value[frame.model == x] for x in "ab")).pvalue
    for result in both_rankings(frame, "seed"):
        assert result.pair("value", "a", "b").p_value == pytest.approx(expected)
        pair = result.pair("value", "a", "c")
        assert (pair.verdict, pair.p_value) == ("undecided", None)
        assert "one run cannot show" in pair.note
        assert "It was not tested against" in result._verdict()
        assert "not shown to be worse" in result._bold()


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


@pytest.mark.parametrize("owner", ["model", "task"])
def test_a_column_that_was_never_drawn_again_is_named(rng, owner):
    frame = scores(rng, on_both(grid(range(5))))
    for result in on_fixed_tasks(frame.assign(batch=frame[owner]), ["batch", "seed"]):
        assert 'No model has a second value of "batch"' in " ".join(result.notes)
        assert result.pair("value").p_value is not None


def measured(rng, batches, rounds=6):
    """Random picks, so many in each round of each (strategy, task)."""
    rows = [
        (*key, seed, step)
        for key, size in batches.items()
        for seed in range(6)
        for step in np.arange(rounds).repeat(size)
    ]
    frame = pd.DataFrame(rows, columns=["model", "task", "seed", "round"])
    return frame.assign(y=rng.normal(size=len(frame)))


@pytest.mark.parametrize("is_fixed", [False, True])
def test_budgets_are_made_equal_on_each_task(rng, is_fixed):
    """Both measure the very same candidates in the same order, in batches of other sizes."""
    frame = measured(rng, {("a", task): 10 for task in range(5)})
    twin = frame.assign(model="b", round=np.where(frame.task, frame["round"], frame["round"] // 3))
    data = cp.read(
        pd.concat([frame, twin]), model_column="model", task="task", run="seed", round="round"
    )
    result = cp.campaign(data, metrics="top_10_mean", fixed_tasks=is_fixed)
    assert [x.difference for x in result.pairs] == [0, 0, 0]
    assert "batches differ from task to task" in " ".join(result.notes)


def test_a_strategy_that_stops_sooner_has_no_other_batches(rng):
    frame = measured(rng, {(model, task): 10 for model in "ab" for task in range(5)})
    frame = pd.concat([frame, *[frame[frame["round"] == 0]] * 4])
    frame = frame.query("model == 'a' or task > 0 or round < 3")
    data = cp.read(frame, model_column="model", task="task", run="seed", round="round")
    assert "batches differ" not in " ".join(cp.campaign(data, metrics="top_10_mean").notes)
    notes = cp.campaign(data, metrics="top_90_mean").notes
    assert 'leaves out 1 task on which the strategies cannot all be compared: "0"' in " ".join(
        notes
    )


@pytest.mark.parametrize("pairwise", [False, True])
@pytest.mark.parametrize("baseline", ["a", "few"])
def test_a_strategy_without_a_curve_passes_no_gate(rng, pairwise, baseline):
    frame = measured(rng, {("a", 0): 5, ("b", 0): 5, ("few", 0): 1})
    frame.loc[frame.model == "b", "y"] += 9
    data = cp.read(frame, model_column="model", run="seed", round="round")
    result = cp.campaign(data, metrics="top_10_mean", baseline=baseline, pairwise=pairwise)
    assert 'no value in any round for "few"' in str(result)
    assert not result.meets("better")


def logs(rng, curves, seeds=5):
    rows = [
        (model, seed, step, value + 0.05 * rng.normal())
        for model, curve in curves.items()
        for seed in range(seeds)
        for step, value in enumerate(curve)
    ]
    return pd.DataFrame(rows, columns=["model", "seed", "round", "value"])


@pytest.mark.parametrize("are_logged", [True, False])
def test_a_short_pilot_does_not_cut_the_other_pairs(rng, are_logged):
    frame = logs(rng, {"base": [0, 1, 5, 6], "new": [1, 2, 3, 4], "pilot": [0, 3]})
    flags = SCORES if are_logged else {"model_column": "model", "target": "value"}
    metric = "value" if are_logged else "top_1_mean"

    def followed(own, **rules):
        data = cp.read(own, **flags, run="seed", round="round")
        return cp.campaign(data, metrics=metric, **rules)

    cut, paired = followed(frame), followed(frame, pairwise=True)
    expected = followed(frame[frame.model != "pilot"]).pair(metric, "new", "base")
    own = paired.pair(metric, "new", "base")
    assert (own.difference, own.p_value) == pytest.approx((expected.difference, expected.p_value))
    assert paired.get(metric, model="base").value == pytest.approx(6, abs=0.1)
    short = paired.pair(metric, "pilot", "base")
    assert short.difference == pytest.approx(2, abs=0.1)
    assert ("the 2 rounds" if are_logged else "the 2 measurements") in short.note
    assert cut.pair(metric, "new", "base").verdict == "a_better"
    assert "--pairwise compares each two" in " ".join(cut.notes)


def test_a_short_fixed_task_is_named(rng):
    frame = logs(rng, {"a": [0, 1, 5, 6], "b": [1, 2, 3, 4]})
    frame = pd.concat([frame.assign(task="long"), frame[frame["round"] < 2].assign(task="short")])
    data = cp.read(frame, **SCORES, run="seed", round="round", task="task")
    result = cp.campaign(data, fixed_tasks=True)
    assert '1 task ended sooner than others ("short")' in " ".join(result.notes)
    assert "at the end" not in result._verdict()


def test_what_never_matched_is_said_of_the_rounds_that_were_summarised(rng):
    frame = logs(rng, {"random": [0, 1, 2, 3], "a": [1, 2, 5, 6]})
    frame = frame[(frame.model == "random") | (frame.seed > 1) | (frame["round"] < 2)]
    data = cp.read(frame, model_column="model", target="value", run="seed", round="round")
    assert cp.campaign(data, metrics="top_1_mean")._savings() == [
        "a needs more than 2 to match the result of random's 4 experiments."
    ]


def test_a_log_may_start_at_infinity_but_not_end_there(rng):
    frame, flags = logs(rng, {"a": [0, 1, 2], "b": [1, 2, 3]}), {"run": "seed", "round": "round"}
    frame.loc[frame["round"] == 0, "value"] = -np.inf
    assert (
        "Took 10 infinite scores for missing"
        in cp.campaign(cp.read(frame, **SCORES, **flags)).notes[0]
    )
    frame.loc[len(frame) - 1, "value"] = -np.inf
    with pytest.raises(cp.InputError, match='"b", run "4" ends at an infinite value, in round 2'):
        cp.campaign(cp.read(frame, **SCORES, **flags))
    result = cp.campaign(cp.read(frame, **SCORES, **flags, drop_missing=True))
    assert "one that stopped is left out" in " ".join(result.notes)
    finals = frame.query("model == 'b' and round == 2 and seed < 4").value
    assert result.get("value", model="b").value == pytest.approx(finals.mean())


def test_what_would_settle_two_biases_of_opposite_signs(rng):
    y, errors = rng.normal(size=(2, 200))
    errors -= errors.mean()
    models = {"low": y + errors - 1, "high": y + errors + 1.05, "twin": y + errors - 1}
    result = cp.compare(y, models, metrics="bias", baseline="low", margin={"bias": 0.5})
    pair = result.get("bias", "high", "low")
    # The distances differ by 0.05, and each row moves that by twice its error.
    assert pair.needed == pytest.approx((2.8 * 2 * errors.std() / 0.05) ** 2, rel=0.15)
    assert cp.compare(y, models, metrics="mae").get("mae", "twin", "low").needed is None


def test_the_spelling_of_a_seed_changes_nothing(rng):
    frame = scores(rng, on_both(grid(range(4), 5, [0])), of_seeds=3)
    renamed = frame.assign(seed=frame.seed.astype(str).replace("3", "3 / rerun"))
    plain, odd = (both_rankings(own, ["seed", "fold"]) for own in (frame, renamed))
    assert [x.pair("value").p_value for x in odd] == pytest.approx(
        [x.pair("value").p_value for x in plain]
    )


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
