"""Targets of shape (rows, components), in every analysis."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sklearn

import calipers as cp


@pytest.fixture
def vectors(rng):
    """Targets and means, whose errors are nearly the same in all components of a row."""
    targets = rng.normal(size=(120, 3)) * [1, 2, 3]
    return targets, targets + rng.normal(size=(120, 1)) + 0.1 * rng.normal(size=(120, 3))


def width(score):
    return score.high - score.low


def test_values_are_those_of_scikit_learn(vectors):
    scores = cp.score(*vectors, metrics=["mse", "r2"])
    each = sklearn.r2_score(*vectors, multioutput="raw_values")
    assert [scores.get("r2", group=at).value for at in range(3)] == pytest.approx(each, abs=1e-12)
    assert cp.metrics.r2(*vectors) == pytest.approx(sklearn.r2_score(*vectors), abs=1e-12)
    assert scores["mse"].value == pytest.approx(sklearn.mean_squared_error(*vectors), abs=1e-12)
    weights = np.arange(120) % 4
    assert cp.metrics.mae(*vectors, sample_weight=weights) == pytest.approx(
        sklearn.mean_absolute_error(*vectors, sample_weight=weights)
    )


def test_a_row_counts_once(vectors):
    cells = [x.ravel() for x in vectors]
    by_hand = cp.score(*cells, cluster=np.arange(360) // 3, metrics="mae")["mae"]
    found = cp.score(*vectors, metrics="mae")
    assert width(found["mae"]) == pytest.approx(width(by_hand), rel=0.02)
    assert width(found["mae"]) > 1.5 * width(cp.score(*cells, independent=True)["mae"])
    assert str(found).startswith("120 rows of 3 components")


def test_runs_of_the_same_rows_are_no_new_rows(vectors, rng):
    targets, means = (np.tile(x, (3, 1)) for x in vectors)
    once = cp.score(*vectors, metrics="distance")["distance"]
    for options in ({"run": np.arange(360) // 120}, {}):
        thrice = cp.score(targets, means, metrics="distance", **options)["distance"]
        assert thrice.value == pytest.approx(once.value)
        assert width(thrice) == pytest.approx(width(once), rel=0.15)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(vectors, frame):
    def named(values, order):
        return frame({name: values[:, "xyz".index(name)] for name in order})

    targets, means = vectors
    stds = np.ones((120, 3)) * [1, 2, 3]
    results = [
        cp.score(
            named(targets, a),
            cp.Normal(named(means, b), std=named(stds, c)),
            metrics="all",
            n_resamples=20,
        )
        for a, b, c in [("xyz", "xyz", "xyz"), ("zxy", "yzx", "zyx")]
    ]
    assert results[0].to_dict() == results[1].to_dict()
    with pytest.raises(cp.InputError, match='predictions lacks "z"'):
        cp.score(named(targets, "xyz"), named(means, "xy"))


def test_every_kind_of_prediction_scores_as_its_cells_do(vectors, rng):
    targets, means = vectors
    members = means[..., None] + rng.normal(size=(120, 3, 9))
    kinds = [
        lambda m, e: cp.Normal(m, var=1 + 0 * m),
        lambda m, e: cp.Ensemble(e),
        lambda m, e: cp.Ensemble(e, std=1 + 0 * e),
        lambda m, e: cp.Quantiles(np.sort(e)[..., ::4], [0.1, 0.5, 0.9]),
        lambda m, e: cp.Interval(m - 1, m + 1, level=0.8),
        lambda m, e: stats.t(5, loc=m),
    ]
    for kind in kinds:
        flat = cp.score(targets.ravel(), kind(means.ravel(), members.reshape(360, 9)))
        whole = cp.score(targets, kind(means, members))
        assert [whole[x.metric].value for x in flat] == pytest.approx(
            [x.value for x in flat], nan_ok=True
        )


def test_components_may_be_measured_sparsely(vectors):
    targets, means = vectors
    targets[::2, 0] = np.nan
    scores = cp.score(targets, means, metrics="mae")
    assert scores["mae"].value == pytest.approx(np.nanmean(np.abs(targets - means)))
    assert scores.notes == ("Left out 60 empty targets, as not measured.",)
    targets[5] = np.nan
    with pytest.raises(cp.InputError, match='targets, row 5, component "0"'):
        cp.score(targets, means)


def test_a_shape_that_does_not_fit_is_named(vectors):
    targets, means = vectors
    for arguments, cause in [
        ((targets, means.T), "transposed"),
        ((targets, means[:, :2]), r"shape \(120, 2\), but targets has \(120, 3\)"),
        ((targets, cp.Ensemble(means)), "third axis"),
        ((targets, means[..., None] + [0, 1]), "Say what its last axis is"),
        ((targets[:, 0], cp.Normal(means, std=1 + 0 * means)), "3 components in each row"),
    ]:
        with pytest.raises(cp.InputError, match=cause):
            cp.score(*arguments)


def test_no_component_rules_the_verdict_by_its_unit(rng):
    targets = rng.normal(size=(300, 3))
    errors = {"a": [0.5, 0.2, 0.2], "b": [0.4, 0.6, 0.6]}
    models = {name: targets + rng.normal(size=(300, 3)) * x for name, x in errors.items()}
    units = np.array([1000, 1, 1])
    scaled = targets * units, {name: x * units for name, x in models.items()}
    assert str(cp.compare(*scaled)).startswith("a has the best r2. It is significantly better")
    assert cp.compare(*scaled, metrics="rmse")["rmse"].verdict == "undecided"
    assert cp.compare(*scaled, metrics="distance")["distance"].verdict == "b_better"


def test_a_long_curve_is_drawn_and_not_listed(rng, tmp_path):
    targets = rng.normal(size=(40, 1)) * np.geomspace(1, 100, 60)
    noisy = [cp.Normal(rng.normal(targets, x), std=x + 0 * targets) for x in (1, 2)]
    models = dict(zip("ab", noisy, strict=True))
    options = {"metrics": ["rmse", "coverage"], "n_resamples": 50}
    for result in (cp.score(targets, noisy[0], **options), cp.compare(targets, models, **options)):
        assert len(str(result).splitlines()) < 60
        assert "8 of the 60 components" in str(result)
    page = cp.report(targets, models, path=tmp_path / "a.html", **options).read_text()
    assert all(x in page for x in ("coverage_0.95 along the curve", "The worst row by RMSE"))
    assert "picks" not in page


def test_a_fix_is_fitted_for_each_component(vectors):
    targets, means = vectors
    stds = np.ones((120, 3)) * [0.1, 1, 10]
    repaired = cp.recalibrate(targets, before := cp.Normal(means, std=stds)).apply(before)
    assert repaired.std[0] == pytest.approx(np.sqrt(((targets - means) ** 2).mean(axis=0)))
    assert cp.metrics.mean_squared_z(targets, repaired) == pytest.approx(1)


@pytest.mark.parametrize("metrics", [["mae", "r2"], ["distance", "mae"]])
def test_a_stream_gives_what_score_gives(vectors, metrics):
    stream = cp.Accumulator(metrics).update(*(x[:50] for x in vectors))
    stream = pickle.loads(pickle.dumps(stream)).update(*(x[50:] for x in vectors))
    whole, found = cp.score(*vectors, metrics=metrics), stream.result()
    for key in metrics:
        assert found[key].value == pytest.approx(whole[key].value)
        assert width(found[key]) == pytest.approx(width(whole[key]), rel=0.3)
    with pytest.raises(cp.InputError, match="unlike units"):
        cp.Accumulator().update(*(x * [1000, 1, 1] for x in vectors))


def test_numbered_properties_in_unlike_units_are_no_curve(rng):
    targets = pd.DataFrame(rng.normal(size=(50, 6)) * [1, 1, 900, 1, 1, 1]).add_prefix("y")
    assert cp.score(targets, 0.9 * targets).to_dict()["note_codes"] == ["unlike_units"]


def test_pairs_can_be_judged_on_what_they_share(vectors):
    targets, means = vectors
    gappy = targets + 2 * (means - targets)
    gappy[:20] = np.nan
    result = cp.compare(targets, {"a": means, "b": gappy}, pairwise=True)
    assert (result["distance"].verdict, "a has the best" in str(result)) == ("a_better", True)


def test_a_fix_for_unlike_units_blames_no_component(rng):
    stds = np.ones((200, 3)) * [1, 100, 0.01]
    means = 3 * stds * rng.normal(size=(200, 3))
    fix = cp.recalibrate(rng.normal(means, stds), before := cp.Normal(means, std=stds / 2))
    assert "group_worse" not in {x.code for x in fix.scores.findings}
    assert fix.apply(before).std == pytest.approx(stds, rel=0.15)
