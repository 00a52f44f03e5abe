"""Runs, time and crossed clusters, against formulas worked by hand and published figures."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from calipers.data.times import moments
from studies import structured


def codes(result):
    return [finding.code for finding in getattr(result, "scores", result).findings]


def seeds(runs=5, spread=0.1, seed=0, **options):
    return structured.seeds(np.random.default_rng(seed), runs, spread, **options)


def series(steps=600, count=3, correlation=0.8, **options):
    return structured.series(np.random.default_rng(0), steps, count, correlation, **options)


def width(row):
    return row.high - row.low


def test_a_value_is_the_mean_over_runs_and_its_error_adds_both_sources():
    given = seeds()
    errors = (given["predictions"]["a"] - given["targets"]).reshape(5, -1)
    scores = cp.score(**given, metrics=["rmse", "mae"])
    assert scores.get("rmse", model="a").value == pytest.approx(((errors**2).mean(1) ** 0.5).mean())
    misses = np.abs(errors)
    both = misses - misses.mean(0) - misses.mean(1)[:, None] + misses.mean()
    of_runs = stats.sem(misses.mean(1)) ** 2 - 0.8 * (both**2).sum() / (400**2 * 5 * 4)
    expected = (stats.sem(misses.mean(0)) ** 2 + of_runs) ** 0.5
    assert scores.get("mae", model="a").standard_error == pytest.approx(expected)
    assert "and retraining (400 ids, 5 runs)" in scores.settings["covers"]


@pytest.mark.parametrize(("spread", "words"), [(0, "More measurements"), (0.5, "More runs")])
def test_the_larger_source_is_named(spread, words):
    assert words in cp.compare(**seeds(10, spread), metrics="mae").scores.notes[-1]


def test_runs_with_the_same_label_are_paired():
    given = seeds(spread=0.3)
    a, y = given["predictions"]["a"], given["targets"]
    given["predictions"]["b"] = a + 0.05 * np.sign(a - y)
    assert cp.compare(**given, metrics="mae")["mae"].verdict == "a_better"
    given["predictions"]["b"] = np.roll(given["predictions"]["b"], 400)
    assert cp.compare(**given, metrics="mae")["mae"].verdict == "undecided"


def test_a_baseline_with_one_run_may_be_a_file_without_that_column(tmp_path):
    given = seeds(runs_of_b=1)
    frame = pd.DataFrame({"y": given["targets"], "id": given["id"], "seed": given["run"]})
    frame.assign(y_pred=given["predictions"]["a"]).to_csv(tmp_path / "a.csv")
    frame.assign(y_pred=given["predictions"]["b"])[:400].drop(columns="seed").to_csv(
        tmp_path / "b.csv"
    )
    expected = cp.compare(**given, metrics="mae")
    assert 'b": one run only' in " ".join(expected.scores.notes)
    for ids in ("id", None):
        found = cp.compare(cp.read(tmp_path / "{model}.csv", id=ids, run="seed"), metrics="mae")
        assert found["mae"].difference == pytest.approx(expected["mae"].difference)
        assert width(found["mae"]) == pytest.approx(width(expected["mae"]), rel=0.25)


def test_two_runs_are_said_to_show_little():
    assert any("Two runs show very little" in x for x in cp.score(**seeds(2), metrics="mae").notes)


def test_a_gap_inside_a_run_is_still_refused():
    given = seeds()
    given["predictions"]["b"][3] = np.nan
    with pytest.raises(cp.InputError, match="missing"):
        cp.compare(**given)


def test_repeated_cross_validation(shared):
    options = {"target": "LOG_HPPB", "mean": ["tabpfn", "lgbm_prop", "chemprop"]}
    options["where"] = {"dset": "test", "group": "random"}
    path = shared / "data/repeated_cv/LOG_HPPB_results.csv"
    found = cp.compare(cp.read(path, **options, id="UNIQUE_ID", run="fold"), metrics="mae")
    assert [x.value for x in found.scores] == pytest.approx([0.435044, 0.453362, 0.65642], abs=1e-6)
    assert [row.verdict for row in found] == ["undecided", "a_better", "a_better"]
    assert "rows_repeat" not in codes(found)
    naive = cp.compare(cp.read(path, **options), metrics="mae")
    assert naive.settings["inferred"] == {"id": "UNIQUE_ID", "run": "fold"}
    assert [row.verdict for row in naive] == [row.verdict for row in found]
    assert [row.p_value for row in naive] == pytest.approx([x.p_value for x in found], abs=0.02)
    board = cp.leaderboard(cp.read(path, **options, task="fold"), metrics="mae")
    assert board.pair("mae", "tabpfn", "lgbm_prop").p_value > 0.2


def test_electricity(shared):
    path, options = shared / "data/electricity/cross_validation.csv", {"by": "unique_id"}
    options["mean"] = ["Daily", "Weekly"]
    timed = cp.compare(cp.read(path, **options, time="ds"), metrics="mae")
    assert {timed.get("mae", group=x).verdict for x in ("BE", "FR")} == {"undecided"}
    assert "cycle of 24" in timed.settings["covers"]
    naive = cp.compare(cp.read(path, **options), metrics="mae")
    assert naive.rows == timed.rows


def test_time_does_not_depend_on_the_order_of_rows_or_the_spelling_of_dates():
    given = series()
    order = np.random.default_rng(1).permutation(len(given["time"]))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(given["time"][order], "D")
    y, a = given["targets"], given["predictions"]["a"]
    expected = cp.score(y, a, time=given["time"], metrics="mae")["mae"]
    assert "cosines" in expected.method
    assert width(expected) > 1.5 * width(cp.score(y, a, metrics="mae", independent=True)["mae"])
    for time in (days, *map(days.strftime, ["%d.%m.%Y", "%m/%d/%Y", "%b %d, %Y", "%Y%m%d"])):
        found = cp.score(y[order], a[order], time=time, metrics="mae")["mae"]
        assert (found.low, found.high) == pytest.approx((expected.low, expected.high))


def test_dates_that_are_unclear_are_refused():
    with pytest.raises(cp.InputError, match="day or the month first"):
        moments(["01/02/2024", "02/01/2024"])
    with pytest.raises(cp.InputError, match='"soon"'):
        moments(["2024-01-01", "soon"])
    assert moments(["2024-01-01 01:30:00+01:00", "2024-01-01 01:00:00+00:00"]).argmin() == 0


@pytest.mark.parametrize("metric", ["mae", "ece"])
def test_groups_that_are_periods_do_not_hide_the_spread_of_their_mean(metric):
    given = series(1200, 1)
    prediction = cp.Normal(given["predictions"]["a"], std=np.full(1200, 0.5))
    scores = cp.score(
        given["targets"], prediction, time=given["time"], by=given["time"] // 100, metrics=metric
    )
    mean = scores.get(metric, scope="mean_of_groups")
    assert mean.high - mean.value > 0.5 * (scores[metric].high - scores[metric].value)


@pytest.mark.peer
def test_ids_across_clusters_agree_with_statsmodels(peer):
    api, rng = peer("statsmodels.api"), np.random.default_rng(0)
    cluster, ids = np.indices((60, 50)).reshape(2, -1)
    errors = rng.normal(size=60)[cluster] + rng.normal(size=50)[ids] + rng.normal(size=3000)
    groups = np.column_stack([cluster, ids])
    fit = api.OLS(errors, np.ones(3000)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    found = cp.score(0 * errors, errors, cluster=cluster, id=ids, metrics="bias")["bias"]
    assert found.standard_error == pytest.approx(fit.bse[0], rel=1e-3)


@pytest.mark.parametrize("roles", ["run", "time", "run cluster", "time cluster", "run time"])
@pytest.mark.slow
def test_every_analysis_takes_every_design(roles, tmp_path):
    rng = np.random.default_rng(0)
    run, time, cluster = np.indices((3, 40, 6)).reshape(3, -1)
    y = rng.normal(size=(40, 6))[time, cluster]
    models = {x: cp.Normal(rng.normal(y, 0.5), std=rng.uniform(0.3, 0.7, 720)) for x in "ab"}
    columns = {"run": run, "time": time, "cluster": cluster * 5 + time % 5}
    given = {role: columns[role] for role in roles.split()} | {"by": cluster % 2, "n_resamples": 99}
    metrics = [
        "rmse",
        "spearman",
        "coverage",
        "ece",
        "selected_mean_at_10",
        lambda y, m: max(y - m),
    ]
    for row in cp.compare(y, models, **given, metrics=metrics).scores:
        assert row.low <= row.value <= row.high
    weighted = cp.score(y, models, **given, sample_weight=1 + cluster)
    assert all(row.low < row.high for row in weighted)
    assert (
        cp.recalibrate(y, models["a"], **given).scores.settings["covers"]
        == weighted.settings["covers"]
    )
    page = cp.report(y, models, **given, path=tmp_path / "r.html").read_text()
    assert weighted.settings["covers"] in page


def test_two_way_clustering_is_that_of_cameron_gelbach_and_miller(rng):
    errors = rng.normal(size=(30, 1)) + rng.normal(size=(1, 30)) + rng.normal(size=(30, 30))
    cluster, ids = np.indices((30, 30)).reshape(2, -1)
    found = cp.score(np.zeros(900), errors.ravel(), cluster=cluster, id=ids, metrics="bias")["bias"]
    ways = stats.sem(errors.mean(axis=0)) ** 2 + stats.sem(errors.mean(axis=1)) ** 2
    assert found.standard_error**2 == pytest.approx(ways - stats.sem(errors.ravel()) ** 2)


def test_folds_double_the_variance_of_the_rows(rng):
    errors = rng.normal(size=(5, 40))
    errors = (errors - errors.mean(axis=1, keepdims=True)).ravel()  # So the folds agree.
    found = cp.score(
        np.arange(200), np.arange(200) + errors, run=np.arange(200) // 40, metrics="bias"
    )
    assert found["bias"].standard_error ** 2 == pytest.approx(2 * stats.sem(errors) ** 2)


def test_kinds_of_task_are_strata(rng):
    values = rng.normal(size=(2, 8)) + np.array([[0], [50]])
    frame = pd.DataFrame({"a": values.ravel(), "task": range(16), "kind": np.arange(16) // 8})
    (row,) = cp.leaderboard(cp.read(frame, value="a", better="lower", balance="kind"))
    error = np.sqrt(np.sum(stats.sem(values, axis=1) ** 2)) / 2
    assert row.high - row.value == pytest.approx(stats.t.ppf(0.975, 15) * error * (16 / 15) ** 0.5)
