import dataclasses
import json
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error

import calipers as cp


def test_groups_are_scored_alone_and_averaged(model):
    (y, p), fold = model, np.array([10, 2, 1] * 100)
    scores = cp.score(y, p, by=fold)
    assert list(dict.fromkeys(row.group for row in scores)) == [None, "1", "2", "10"]
    own = [scores.get("spearman", group=g) for g in (1, 2.0, "10")]
    expected = [stats.spearmanr(y[fold == g], p.mean[fold == g])[0] for g in (1, 2, 10)]
    assert [row.value for row in own] == pytest.approx(expected)
    mean = scores.get("spearman", scope="mean_of_groups")
    assert mean.value == pytest.approx(np.mean(expected))
    combined = np.hypot.reduce([row.standard_error for row in own]) / 3
    assert mean.standard_error == pytest.approx(combined, rel=0.15)


def test_groups_that_share_clusters_are_resampled_together(model):
    y, p = model
    twice = cp.score(
        np.tile(y, 2), np.tile(p.mean, 2), by=np.arange(600) // 300, cluster=np.arange(600) % 300
    )
    once = cp.score(y, p.mean)["mae"].standard_error
    assert twice.get("mae", scope="mean_of_groups").standard_error == pytest.approx(once)
    assert twice["mae"].standard_error == pytest.approx(once)


def test_an_undefined_group_is_not_dropped_from_the_mean():
    scores = cp.score([1, 1, 1, 2, 3, 5], [1, 2, 3, 4, 5, 6], by=list("aaabbb"), metrics="r2")
    mean = scores.get("r2", scope="mean_of_groups")
    assert np.isnan(mean.value)
    assert '1 group without a value ("a")' in mean.note


def test_the_standard_error_is_the_textbook_one(model):
    y, p = model
    scores = cp.score(y, p, metrics=["mae", "rmse"])
    assert scores["mae"].standard_error == pytest.approx(stats.sem(np.abs(y - p.mean), ddof=0))
    delta = stats.sem((y - p.mean) ** 2, ddof=0) / (2 * scores["rmse"].value)
    assert scores["rmse"].standard_error == pytest.approx(delta)


def test_many_rows_dealt_into_units_keep_their_standard_error(rng):
    y = rng.normal(size=30_000)
    m = y + np.sort(rng.normal(size=30_000))
    assert cp.score(y, m, metrics="bias")["bias"].standard_error == pytest.approx(
        stats.sem(m - y), rel=0.05
    )
    unrelated = cp.score(y, rng.normal(size=30_000), metrics="spearman")["spearman"]
    assert unrelated.standard_error == pytest.approx(30_000**-0.5, rel=0.08)


@pytest.mark.parametrize("held", [0, 17, 20])
def test_shares_get_wilsons_interval(held):
    (score,) = cp.score(
        np.arange(20) >= held, cp.Interval([0] * 20, [0] * 20, level=0.9), metrics="coverage_0.9"
    )
    assert (score.low, score.high) == pytest.approx(
        stats.binomtest(held, 20).proportion_ci(method="wilson")
    )


def test_a_heavy_row_is_still_one_observation(model):
    y, p = model
    plain, heavy = (
        cp.score(y, p, metrics="rmse", sample_weight=w)["rmse"] for w in (None, [30] * 300)
    )
    assert (heavy.low, heavy.high) == pytest.approx((plain.low, plain.high))


def test_copies_in_one_cluster_add_no_certainty(model):
    y, p = model
    rows = np.arange(300).repeat(5)
    for plain, copied in zip(cp.score(y, p), cp.score(y[rows], p[rows], cluster=rows), strict=True):
        assert copied.high - copied.low == pytest.approx(plain.high - plain.low, rel=0.02)
        assert (copied.reference_high or 0) == pytest.approx(plain.reference_high or 0, rel=0.1)


def test_few_clusters_are_warned_of(model):
    with pytest.warns(UserWarning, match="only 5 clusters") as caught:
        assert "so few clusters" in cp.score(*model, cluster=np.arange(300) % 5)["mae"].note
    assert caught[0].filename == __file__


def test_a_row_that_carries_the_error_is_noted(model):
    y, p = model
    assert "rests on a few rare rows" in cp.score(np.append(y[:-1], 20), p)["rmse"].note


@pytest.mark.parametrize("key", ["ece", "ence", "rank_ece"])
def test_the_reference_range_is_that_of_calibrated_models(model, rng, key):
    _, p = model
    (score,) = cp.score(*model, metrics=key)
    reached = [getattr(cp.metrics, key)(rng.normal(p.mean, p.std), p) for _ in range(300)]
    assert (score.reference_low, score.reference_high) == pytest.approx(
        np.quantile(reached, [0.025, 0.975]), rel=0.2
    )


def test_missing_rows_are_dropped_for_every_model_and_counted():
    models = {"a": [1, np.nan, 3, 4, 5], "b": cp.Normal([1, 2, 3, 4, 5], std=[1, 1, np.nan, 1, 1])}
    scores = cp.score(
        [1, 2, 3, 6, 7], models, by=[1, 1, 1, 1, None], nan_policy="omit", metrics="mae"
    )
    assert {(row.n, row.value) for row in scores} == {(2, 1)}
    assert scores.notes == (
        "Dropped 3 rows with missing values: 1 row (first at by, row 4); 1 row (first at "
        'predictions["a"] (mean), row 1); 1 row (first at predictions["b"] (std), row 2).',
    )


def test_threads_do_not_change_the_result(model, monkeypatch):
    results = []
    for threads in "12":
        monkeypatch.setenv("CALIPERS_THREADS", threads)
        models = {"a": model[1], "b": model[1].mean + 0.1}
        results.append([f(model[0], models, rng=3).to_dict() for f in (cp.score, cp.compare)])
    assert results[0] == results[1]
    assert cp.score(*model, rng=3).rows != cp.score(*model, rng=4).rows


def test_a_generator_leaves_a_seed_that_reproduces_the_result(model, rng):
    scores = cp.score(*model, rng=rng)
    assert cp.score(*model, rng=scores.settings["seed"]) == scores


def test_a_users_function_is_resampled_like_a_built_in(model, rng):
    def rho(targets, means):
        return stats.spearmanr(targets, means)[0]

    weights = rng.exponential(size=300)
    theirs, ours = cp.score(*model, metrics=[rho, "spearman"], n_resamples=300)
    assert theirs.value == pytest.approx(ours.value)
    assert theirs.standard_error == pytest.approx(ours.standard_error, rel=0.15)
    theirs, ours = cp.score(
        *model, metrics=[mean_absolute_error, "mae"], sample_weight=weights, n_resamples=0
    )
    assert theirs.value == pytest.approx(ours.value)
    with pytest.raises(cp.InputError, match="whole numbers"):
        cp.score(*model, metrics=rho, sample_weight=weights)


def test_parameters_are_bound_in_three_ways(model):
    coverage = cp.metrics.coverage
    scores = cp.score(
        *model, metrics=["coverage_0.5", coverage.bind(level=0.6), partial(coverage, level=0.7)]
    )
    assert [row.metric for row in scores] == ["coverage_0.50", "coverage_0.60", "coverage_0.70"]


def test_saved_scores_open_whole(model, tmp_path):
    y, p = model
    scores = cp.score(y, {"é": cp.Normal(p.mean, std=p.std / 3), "flat": 0 * y}, by=y > 0)
    scores.save(tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["schema"] == "calipers.scores/1"
    again = cp.load(tmp_path / "scores.json")
    assert (again.to_dict(), str(again)) == (scores.to_dict(), str(scores))
    assert len(again.to_pandas()) == len(scores)
    with pytest.raises(KeyError, match="name a model"):
        again["rmse"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a result"),
        ('{"schema": "calipers.scores/2"}', "newer"),
        ('{"schema": "calipers.scores/1"}', "not a whole calipers.scores.1 file"),
    ],
)
def test_other_files_do_not_load(tmp_path, text, message):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(cp.InputError, match=message):
        cp.load(tmp_path / "x.json")


@pytest.mark.parametrize(
    "call",
    [
        lambda y: cp.score(y, y, by=y),
        lambda y: cp.score(y, y, n_resamples=10**6),
        lambda y: cp.score(y, dict.fromkeys(range(1001), y)),
        lambda y: cp.compare(y, dict.fromkeys(range(300), y)),
        lambda y: cp.Ensemble(np.zeros((1, 10_001))),
    ],
)
def test_limits(call):
    with pytest.raises(cp.InputError, match="the limit is"):
        call(np.arange(2000.0))


@pytest.mark.slow
def test_ctrl_c_stops_work_that_would_take_minutes():
    script = (
        "import numpy as np, calipers as cp; y, m = np.random.rand(2, 200_000);"
        "cp.score(y[:99], m[:99], metrics='recall_at_9'); print(flush=True);"
        "cp.score(y, m, metrics='recall_at_99999', n_resamples=100_000)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([sys.executable, "-c", script], preexec_fn=listening, **pipes) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]


def test_tied_resamples_still_leave_a_width_and_a_note():
    targets = np.r_[np.zeros(182), np.ones(18)]
    (score,) = cp.score(targets, np.arange(200), metrics="selected_mean_at_10")
    assert score.low < score.value == 1
    assert "likely too narrow" in score.note


def test_ece_says_when_ties_raise_it(rng):
    members = rng.poisson(0.5, (200, 50))
    assert "tie with members" in cp.score(members[:, 0], cp.Ensemble(members))["ece"].note


def test_wis_on_different_levels_is_pointed_out():
    models = {str(low): cp.Quantiles([[0, 1], [1, 2]], [low, 1 - low]) for low in (0.1, 0.25)}
    assert "own quantile levels" in cp.score([0, 1], models, metrics="wis").notes[0]


def test_large_integer_labels_stay_apart_beside_a_gap():
    by = pd.Series([2**60 + 1, 2**60 + 2, None], dtype="Int64")
    scores = cp.score([1, 2, 3], [0, 0, 0], by=by, metrics="mae", nan_policy="omit")
    assert scores.get("mae", group=2**60 + 2).value == 2


def test_only_a_heavy_tail_raises_the_upper_end():
    quantiles = (np.arange(100) + 0.5) / 100
    for is_raised, errors in enumerate([stats.norm.ppf(quantiles), stats.t.ppf(quantiles, 3)]):
        plain = dataclasses.replace(cp.metrics.rmse, power=0, label="plain")
        ours, theirs = cp.score(0 * errors, errors, metrics=["rmse", plain])
        assert (ours.low, ours.high > theirs.high) == (theirs.low, is_raised)


def test_picks_that_happen_to_agree_do_not_give_a_narrow_interval():
    targets = np.repeat([0.0, 1.0], [100, 300])
    picked = cp.score(targets, np.arange(400), metrics="selected_mean_at_10").rows[0]
    assert picked.low < 0.9
