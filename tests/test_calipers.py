"""Small inputs that other libraries get wrong, each through every entry point that it reaches."""

import json
import math
from itertools import permutations

import numpy as np
import pytest

import calipers as cp
from calipers import evaluation, regression
from calipers.metrics.lookup import by_key

DROP_INS = {
    "mse": lambda m, v, y: regression.mse(m, v, y)["mse"],
    "spearman": lambda m, v, y: regression.spearman(m, v, y)["spearman"],
    "pearson": lambda m, v, y: regression.pearson(m, v, y)["pearson"],
    "nll": lambda m, v, y: regression.nll_gaussian(m, v, y, min_variance=0)["nll"],
    "coverage_0.95": lambda m, v, y: regression.coverage(m, v, y)["coverage_0.95"],
    "rmse": lambda m, v, y: evaluation.compute_rmse(m, y),
    "nmse": lambda m, v, y: evaluation.compute_nmse(m, y),
    "r2": lambda m, v, y: evaluation.compute_r2(m, y),
}
STEPS = np.arange(1.0, 5)
CASES = {
    "column against row": ("rmse", [[1], [2], [4]], None, [1, 2, 4], 0),
    "column of variances": ("nll", [0, 0, 0], [[0.01], [1], [100]], [0.1, 1, 10], 1.4189385332),
    "uint8": ("mse", np.uint8([10, 200, 3]), None, np.uint8([42, 8, 3]), 37888 / 3),
    "large ranks": ("spearman", np.arange(80000), None, np.arange(80000) >= 10000, 0.5728219619),
    "float16": ("mse", np.float16([300, 10, 20]), None, np.float16([0, 12, 21]), 90005 / 3),
    "float32": (
        "r2",
        np.float32([0.5, 0.5, 2.5, 2.5]) + 10000,
        None,
        np.float32(STEPS + 9999),
        0.8,
    ),
    "small units, r2": ("r2", STEPS[::-1] * 1e-3, None, STEPS * 1e-3, -3),
    "small units, nmse": ("nmse", np.array([1.5, 1.5, 3.5, 3.5]) * 1e-5, None, STEPS * 1e-5, 0.2),
    "small units, nll": ("nll", [0, 0], [1e-10] * 2, [1e-5, -1e-5], -10.0939869318),
    "constant, r2": ("r2", [0.2, 0.1, 0.3], None, [0.1] * 3, math.nan),
    "constant, pearson": ("pearson", [0.2, 0.1, 0.3], None, [0.1] * 3, math.nan),
    "constant up to rounding": ("pearson", [1, 2, 3], None, [0.3, 0.1 + 0.2, 0.3], math.nan),
    "ranks of rounding": ("spearman", [1, 2, 3], None, [0.3, 0.1 + 0.2, 0.3], math.nan),
    "ties": ("spearman", [7, 7, 7, 9, 9, 2], None, [3, 1, 2, 2, 5, 5], -0.0953462589),
    "zero spread, crps": ("crps", [1, 2, 3], [0, 0, 1], [1, 4, 3], 0.7445649924),
    "zero spread, coverage": ("coverage_0.95", [0, 5], [0, 0], [0, 5], 1),
    "far tail": ("nll", [0], [1], [50], 1250.9189385332),
    "five rows": ("pearson", [1, 2, 3, 4, 5], None, [0, 0, 0, 1, 1], 0.8660254038),
}


@pytest.mark.parametrize(
    ("key", "means", "variances", "targets", "right"), CASES.values(), ids=CASES
)
def test_every_entry_point_gives_the_right_answer(key, means, variances, targets, right):
    prediction = means if variances is None else cp.Normal(means, var=variances)
    values = [by_key(key)(targets, prediction)]
    values.append(cp.score(targets, prediction, metrics=key, n_resamples=50)[key].value)
    if key in DROP_INS:
        values.append(DROP_INS[key](means, variances, targets))
    if by_key(key).streams:
        values.append(cp.Accumulator(key).update(targets, prediction).result()[key].value)
    assert values == pytest.approx([right] * len(values), abs=1e-9, nan_ok=True)
    assert {type(value) for value in values} == {float}


def test_a_tie_at_the_cut_gives_the_expected_regret_in_any_order():
    for targets in permutations([9, 6, 1, 0]):
        values = regression.regret_ucb_alpha([0] * 4, [1] * 4, targets, num_acquisitions=2)
        assert values == {"regret_ucb_0.10": 7}
        assert cp.metrics.regret(targets, cp.Normal([0] * 4, var=[1] * 4), k=2) == 7


@pytest.mark.parametrize(
    "means",
    [[1, 2, np.nan], [1, 2, None], [1, 2, np.inf], np.ma.array([1, 2, 3], mask=[0, 0, 1])],
)
@pytest.mark.parametrize(
    "entry",
    [
        cp.score,
        cp.metrics.spearman,
        lambda y, m: regression.spearman(m, None, y),
        lambda y, m: evaluation.compute_rmse(m, y),
        lambda y, m: cp.Accumulator().update(y, m),
    ],
)
def test_a_missing_value_is_named_by_its_row(entry, means):
    with pytest.raises(ValueError, match=r"(predictions|means).*row 2: .*1 such row"):
        entry([1, 2, 3], means)


@pytest.mark.parametrize(
    "make",
    [
        lambda: cp.Normal([0, 0], std=[1, -1]),
        lambda: cp.Ensemble([[0, 1], [0, 1]], var=[[1, 1], [1, -1]]),
        lambda: cp.Interval([0, 2], [1, 1], level=0.9),
        lambda: cp.Quantiles([[0, 1], [1, 0]], [0.1, 0.9]),
        lambda: regression.coverage([0, 0], [1, -1], [0, 0]),
    ],
)
def test_a_bad_spread_is_named_by_its_row(make):
    with pytest.raises(ValueError, match="row 1"):
        make()


def test_batches_are_pooled_not_averaged():
    accumulator = cp.Accumulator("rmse").update([0, 0, 0], [1, 1, 1]).update([0], [5])
    assert accumulator.result()["rmse"].value == pytest.approx(2.6457513111)


def test_ensemble_crps():
    ensemble = cp.Ensemble([[3, 0, 1]])
    assert cp.metrics.crps([2], ensemble) == pytest.approx(2 / 3)
    assert cp.metrics.crps([2], ensemble, fair=True) == pytest.approx(1 / 3)


def test_conformal_rank():
    fix = cp.recalibrate(np.arange(1, 20), np.zeros(19), method="conformal", level=0.9)
    assert fix.apply([0]).upper == [18]
    with pytest.warns(UserWarning, match="unbounded.*at least 9 rows"):
        fix = cp.recalibrate(np.arange(1, 6), np.zeros(5), method="conformal", level=0.9)
    assert fix.apply([0]).upper == [np.inf]


def test_the_mean_of_six_ones_has_no_doubt():
    score = cp.score([0] * 6, [1] * 6, metrics="bias")["bias"]
    assert (score.low, score.high) == (1, 1)
    assert evaluation.bootstrap_ci([1] * 6) == (1, 0, 1, 1)


@pytest.mark.parametrize("key", ["pearson", lambda y, m: np.corrcoef(y, m)[0, 1]])
def test_undefined_resamples_are_counted(key):
    note = cp.score([0, 0, 0, 1, 1], [1, 2, 3, 4, 5], metrics=key).rows[0].note
    assert "of 1,000 resamples were undefined" in note
    assert int(note.split()[0]) == pytest.approx(1000 * (0.6**5 + 0.4**5), abs=30)


def test_a_model_against_itself(model):
    targets, prediction = model
    for row in cp.compare(targets, {"a": prediction, "b": prediction}, metrics="all"):
        assert (row.difference, row.verdict) == (0, "undecided")
        assert row.p_value == row.p_adjusted == (None if by_key(row.metric).no_interval else 1)


def test_a_model_better_on_every_row_has_a_positive_p_value(rng):
    targets = rng.normal(size=200)
    row = cp.compare(targets, {"a": targets + 0.1, "b": targets + 1}, metrics="mae")["mae"]
    assert 0 < row.p_value <= row.p_adjusted < 0.01
    assert row.verdict == "a_better"


def test_close_alphas_keep_their_own_keys(model):
    targets, p = model
    sweep = regression.regret_ucb_alpha_sweep(p.mean, p.var, targets, [0.001, 0.002, 0.004, 0.5])
    assert [key.rpartition("_")[2] for key in sweep] == ["0.001", "0.002", "0.004", "0.50"]


def test_json_is_strict():
    scores = cp.score(np.float32([1, 1, 1]), np.float32([1, 2, 4]), metrics=["mae", "r2"])
    mae, r2 = json.loads(json.dumps(scores.to_dict(), allow_nan=False))["rows"]
    assert mae["value"] == pytest.approx(4 / 3)
    assert (r2["value"], r2["note"]) == (None, "Undefined: the targets are constant.")
