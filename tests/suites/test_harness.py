import gc
import json
import sqlite3
from collections import namedtuple
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from made_suites import Logged, logged, plain_suite, write_suite

import calipers as cp
from calipers import evaluation
from calipers.evaluation import baseline, compare_runs, evaluate, load_suite


@pytest.fixture
def suite(tmp_path):
    return load_suite(write_suite(tmp_path / "suite"))


def test_queries_are_pooled_and_unlabelled_episodes_count_only_there(suite):
    results = evaluate(baseline("AR1"), suite, dir_target="auto")
    errors = np.array([ep.x_obs[11, ep.query_target] - ep.y_true for ep in suite], dtype=float)
    assert (results.n_episodes, results.n_queries, results.dir_target) == (30, 90, "effect")
    assert results.pooled["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert results.pooled["dir_acc"] == pytest.approx(np.mean(errors + 1 > 0))
    assert list(results.per_structure) == ["back_door", "mediator"]
    assert results.per_structure["mediator"]["mae"] == pytest.approx(np.abs(errors[1::3]).mean())
    assert {"dir_acc_level", "dir_acc_effect"} <= set(results.summary().split())
    assert results.scores(n_resamples=0)["dir_acc"].value == results.pooled["dir_acc"]


def test_any_iterable_and_any_function_will_do():
    Episode = namedtuple("Episode", "x y_true")

    def double(episode):
        return 2 * episode.x

    metrics = {"worst": lambda predictions, targets: (predictions - targets).max()}
    for view in ("full", "blind"):
        results = evaluate(double, (Episode(x, x) for x in (1, 2, 3)), metrics, view=view)
        assert (results.baseline, results.pooled["worst"], "rmse" in results.pooled) == (
            "double",
            3,
            False,
        )


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([1, 2], "2 predictions for the 3 queries of episode 100"),
        ([1, 2, np.nan], "non-finite.*episode 100"),
    ],
)
def test_a_bad_prediction_names_its_episode(suite, returned, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lambda episode: returned, suite)


def test_an_empty_suite_is_refused():
    with pytest.raises(ValueError, match="empty"):
        evaluate(Logged(), [])


def test_excluded_predictions_are_counted_and_wrong_in_direction():
    suite = [SimpleNamespace(x=x, y_true=[1.0]) for x in (2, 3, np.nan, np.inf)]
    results = evaluate(lambda episode: episode.x, suite, nonfinite="exclude")
    assert [results.pooled[key] for key in ("mae", "dir_acc", "n_nonfinite")] == [1.5, 0.5, 2]
    scores = results.scores()
    assert (scores["mae"].n, scores["dir_acc"].value) == (2, 0.5)
    assert "2 queries have a non-finite" in scores.notes[0]


def test_gaps_are_filled_unless_the_model_is_mask_aware(tmp_path):
    x = np.tile(np.arange(20.0)[:, None], 3)
    x[:2, 0] = x[5:14, 1] = x[:, 2] = np.nan
    suite, seen = load_suite(write_suite(tmp_path / "gaps", x_obs=x.ravel().tolist())), []
    model = SimpleNamespace(predict=lambda episode: seen.append(episode.x_obs) or [0, 0, 0])
    evaluate(model, suite)
    assert (seen[-1][0, 0], seen[-1][13, 1], seen[-1][7, 2]) == (6.5, 4, 0)
    model.mask_aware = True
    evaluate(model, suite)
    np.testing.assert_array_equal(seen[-1], x)


def test_a_spread_adds_the_uncertainty_metrics():
    results = evaluate(lambda episode: cp.Normal(episode.x, std=[0.25, 0.25]), plain_suite())
    expected = np.mean(np.abs(np.sin(np.arange(60))) <= 0.25 * 1.959964)
    assert results.pooled["coverage_0.95"] == results.scores()["coverage_0.95"].value == expected


def reachable_numbers(root):
    """Every number that can be reached from an object, through any container or array's base."""
    numbers, pending, seen = set(), [root], set()
    while pending:
        item = pending.pop()
        if id(item) in seen or callable(item) or hasattr(item, "__objclass__"):
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray):
            numbers |= set(item.astype(np.float32).ravel().tolist())
            pending += [item.base]
        elif isinstance(item, float):
            numbers.add(float(np.float32(item)))
        else:
            pending += gc.get_referents(item)
    return numbers


@pytest.mark.parametrize("view", ["full", "blind", "history"])
def test_no_route_leads_to_the_answer(tmp_path, view):
    metadata = {
        "query_time_idx": [13, 15, 19],
        "y_causal_effect": [77.0] * 3,
        "y_obs_latent": [88.0] * 3,
    }
    suite, seen = load_suite(write_suite(tmp_path / "s", metadata_json=json.dumps(metadata))), []
    evaluate(lambda episode: seen.append(episode) or [0, 0, 0], suite, view=view)
    original, reached = suite[0], reachable_numbers(seen[0])
    answers = {*original.y_true.tolist(), *original.x_int[12:].ravel().tolist(), 77, 88}
    assert reached & answers == (answers if view == "full" else set())
    assert bool(reached & set(original.x_obs[12:].ravel().tolist())) == (view != "history")
    assert seen[0].metadata["query_time_idx"] == seen[0].query_time_idx.tolist()
    assert seen[0].length == 20


def test_oracle_says_that_it_needs_the_full_view(suite):
    with pytest.raises(ValueError, match='needs view="full"'):
        evaluate(baseline("Oracle"), suite, view="blind")


@pytest.mark.parametrize("name", ["Mean", "AR1", "BackDoorOLS"])
def test_baselines_of_the_past_need_no_more_than_the_history(suite, name):
    assert (
        evaluate(baseline(name), suite, view="history").rows == evaluate(baseline(name), suite).rows
    )


def test_a_model_that_writes_everywhere_changes_no_score(suite):
    episodes, buffer = list(suite), np.empty(3)

    def vandal(episode):
        buffer[:] = baseline("Mean").predict(episode)
        episode.y_true[:] = episode.x_obs[:] = episode.metadata["y_oracle"][:] = 0
        episode.intervention.times.clear()
        episode.structure = "changed"
        return buffer

    clean = evaluate(baseline("Mean"), episodes, dir_target="auto")
    for _ in range(2):
        run = evaluate(vandal, episodes, dir_target="auto")
        assert (run.pooled, run.per_structure) == (clean.pooled, clean.per_structure)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_that_raises_resumes_with_what_is_left(tmp_path, workers):
    options = {"checkpoint": tmp_path / "run.sqlite", "workers": workers}
    with pytest.raises(evaluation.EpisodeError, match="episode 40") as caught:
        evaluate(Logged(fails_at=40), plain_suite(), **options)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    resumed = evaluate(Logged(tmp_path / "log"), plain_suite(), **options)
    assert resumed.rows == evaluate(Logged(), plain_suite()).rows
    again = {episode for episode, _ in logged(tmp_path / "log")}
    assert (
        again == {0, 10, 20, 29, 39, *range(40, 60)}
        if workers == 1
        else 40 in again and len(again) < 60
    )


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    path, other = tmp_path / "run.sqlite", plain_suite()
    evaluate(Logged(), plain_suite(), checkpoint=path)
    other[7].y_true += 1
    other_inputs = plain_suite()
    other_inputs[9].x += 1
    for model, suite, view, difference in [
        (Logged(), other, "full", "another episode 7"),
        (Logged(), other_inputs, "full", "another episode 9"),
        (Logged(), plain_suite(61), "full", "number of episodes"),
        (lambda episode: episode.x, plain_suite(), "full", "its model"),
        (Logged(), plain_suite(), "blind", "its view"),
    ]:
        with pytest.raises(cp.InputError, match=f"another run: .*{difference}"):
            evaluate(model, suite, checkpoint=path, view=view)


@pytest.mark.parametrize("damage", ["text", "truncated", "changed"])
def test_a_damaged_checkpoint_is_refused(tmp_path, damage):
    path = tmp_path / "run.sqlite"
    evaluate(Logged(), plain_suite(), checkpoint=path)
    if damage == "changed":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE episodes SET mean = zeroblob(16) WHERE position = 3")
    else:
        path.write_bytes(b"notes\n" * 100 if damage == "text" else path.read_bytes()[:6000])
    with pytest.raises(cp.InputError, match="is damaged"):
        evaluate(Logged(), plain_suite(), checkpoint=path)


def test_a_transposed_prediction_is_refused():
    suite = [SimpleNamespace(y_true=np.arange(6).reshape(3, 2))]
    assert evaluate(lambda episode: np.arange(6), suite).pooled["rmse"] == 0
    with pytest.raises(cp.InputError, match=r"returned the shape \(2, 3\)"):
        evaluate(lambda episode: np.zeros((2, 3)), suite)


def test_saved_runs_are_compared_without_the_models(suite, tmp_path):
    for name in ("Oracle", "Mean"):
        run = evaluate(baseline(name), suite)
        run.save(tmp_path / name)
        assert cp.load(tmp_path / name).to_dict() == run.to_dict()
        assert cp.load(tmp_path / name).scores().to_dict() == run.scores().to_dict()
    runs = [cp.load(tmp_path / name) for name in ("Oracle", "Mean")]
    comparison = compare_runs(runs, margin={"dir_acc": 0.01})
    assert (comparison["rmse"].verdict, comparison["dir_acc"].verdict) == ("a_better", "a_better")
    assert comparison.settings["n_clusters"] == 30
    elsewhere = evaluate(baseline("Zero"), load_suite(write_suite(tmp_path / "other", seed=1)))
    with pytest.raises(cp.InputError, match="fingerprint"):
        compare_runs([*runs, elsewhere])


def test_the_small_functions():
    assert evaluation.compute_mae(np.ones((2, 3)), np.zeros((2, 3))) == 1
    with pytest.raises(ValueError, match="shape"):
        evaluation.compute_mae(np.ones((2, 3)), np.zeros((3, 2)))
    assert np.isnan(
        [evaluation.compute_nmse([1], [2]), evaluation.direction_accuracy([], [])["accuracy"]]
    ).all()
    found = evaluation.direction_accuracy([1, 0, -1, 5], [1, 1, 0.1, 0.05])
    assert found == {"accuracy": 1 / 3, "n_valid": 3, "n_excluded": 1}
    assert evaluation.bootstrap_ci(iter([None, np.float32("nan"), 4])) == (4, 0, 4, 4)
    assert np.isnan(evaluation.bootstrap_ci([])).all()


def test_bootstrap_in_blocks_equals_one_draw(rng):
    values = rng.normal(size=3001)
    means = values[np.random.default_rng(5).integers(0, 3001, (1000, 3001))].mean(axis=1)
    assert evaluation.bootstrap_ci(values, seed=5)[2:] == tuple(np.quantile(means, [0.025, 0.975]))


@pytest.mark.filterwarnings("error")
def test_a_suite_without_effects_is_scored_by_the_level_in_silence():
    assert evaluate(Logged(), plain_suite()).dir_target == "level"
