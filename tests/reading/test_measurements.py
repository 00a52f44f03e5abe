"""Noisy and censored measurements."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


def codes(scores):
    return [finding.code for finding in scores.findings]


def test_a_perfect_model_is_at_the_ceiling_and_its_bars_are_excused(rng):
    truth = rng.normal(size=400)
    y, perfect = rng.normal(truth, 0.5), cp.Normal(truth, std=np.full(400, 0.1))
    scores = cp.score(y, perfect, target_std=0.5)
    assert scores["rmse"].reference_high == pytest.approx(
        0.5 * (stats.chi2.ppf(0.975, 400) / 400) ** 0.5
    )
    for name in ("rmse", "mae", "r2", "pearson", "spearman"):
        assert scores[name].reference_low < scores[name].value < scores[name].reference_high
    assert codes(scores) == ["noise_explains_misses", "at_noise_ceiling"]
    assert "if calibrated or perfect" in repr(scores)
    assert codes(cp.score(y, perfect, target_std=0.1)) == ["intervals_too_narrow"]
    assert "leaked" in cp.score(y, y, target_std=0.5).findings[0].message


def test_replicates_are_averaged_and_may_differ_in_number():
    frame = pd.DataFrame({"r1": [1, 4, 9], "r2": [3, 4, None], "r3": [None, 7, None], "y_pred": 0})
    data = cp.read(frame, replicates="r*")
    assert data.targets.tolist() == [2, 5, 9]
    assert data.observations.std == pytest.approx([1, 1, (8 / 3) ** 0.5])
    with pytest.raises(cp.InputError, match="no row has two"):
        cp.read(frame[2:].astype(float), replicates="r*")


@pytest.fixture
def assay(rng):
    """A calibrated model, with a third of the measurements outside the assay's range."""
    mean, std = rng.normal(size=900), rng.uniform(0.3, 0.7, 900)
    y = rng.normal(mean, std)
    sign = np.select([y < -0.8, y > 1.3], ["<", ">"], "=")
    return pd.DataFrame({"y": y.clip(-0.8, 1.3), "sign": sign, "y_pred": mean, "y_std": std})


def test_signs_in_cells_and_in_a_column_are_the_same(assay, cli, scored, refused):
    assay.to_csv("apart.csv")
    signs = assay.sign.map({"<": "≤", ">": "> ", "=": ""})
    assay.assign(y=signs + assay.y.astype(str)).drop(columns="sign").to_csv("cells.csv")
    inputs = ["cells.csv"], ["apart.csv", "--qualifier", "sign"]
    assert all("--censored bound" in refused("score", *own) for own in inputs)
    for way in ("bound", "value", "drop"):
        assert scored(*inputs[0], "--censored", way) == scored(*inputs[1], "--censored", way)
        assert (
            f"{(assay.sign == '<').sum()} below" in cli("score", "cells.csv", "--censored", way).out
        )
    assert scored("cells.csv", "--censored", "value") == scored("apart.csv")
    assert scored("cells.csv", "--censored", "drop")["n"] == (assay.sign == "=").sum()


@pytest.mark.parametrize("has_truth", [False, True])
def test_each_target_has_its_own_signs(assay, has_truth):
    wide = pd.DataFrame({"a": assay.y, "a_sign": assay.sign, "b": assay.y + 1, "b_sign": "="})
    wide, predicted = wide.assign(id=assay.index), {"a_pred": assay.y_pred, "b_pred": assay.y_pred}
    flags = {"target": ["a", "b"], "mean": "{task}_pred", "id": "id", "censored": "drop"}
    source = (wide[["id"]] if has_truth else wide).assign(**predicted)
    flags |= {"truth": wide} if has_truth else {}
    scores = cp.score(cp.read(source, **flags, qualifier="{task}_sign"), metrics="mae")
    assert [scores.get("mae", group=x).n for x in "ab"] == [(assay.sign == "=").sum(), len(assay)]
    with pytest.warns(UserWarning, match="applied to every target"):
        cp.read(source, **flags, qualifier="a_sign")


def test_bounds_against_scipy(assay):
    scores = cp.score(cp.read(assay, qualifier="sign", censored="bound"))
    normal, below, above = (
        stats.norm(assay.y_pred, assay.y_std),
        assay.sign == "<",
        assay.sign == ">",
    )
    logs = np.select(
        [below, above], [normal.logcdf(assay.y), normal.logsf(assay.y)], normal.logpdf(assay.y)
    )
    errors = assay.y_pred - assay.y_pred.clip(assay.y.mask(below), assay.y.mask(above))
    assert (scores["nll"].value, scores["mae"].value) == pytest.approx(
        (-logs.mean(), errors.abs().mean())
    )
    exact = assay[~below & ~above]
    assert (scores["pearson"].value, scores["pearson"].n) == (
        pytest.approx(exact.y.corr(exact.y_pred)),
        len(exact),
    )
    assert scores["spearman"].value == pytest.approx(assay.y.corr(assay.y_pred, "spearman"))
    assert (codes(scores), "pearson" in scores.notes[-1]) == ([], True)
    narrow = cp.read(assay.assign(y_std=assay.y_std / 1.6), qualifier="sign", censored="bound")
    assert codes(cp.score(narrow)) == ["intervals_too_narrow"]


def test_with_nothing_censored_no_number_changes(assay):
    exact = assay[assay.sign == "="]
    assert (
        cp.score(cp.read(exact, qualifier="sign", censored="bound")).rows
        == cp.score(cp.read(exact)).rows
    )


def test_kendall_counts_the_pairs_whose_order_is_known(rng):
    frame = pd.DataFrame({"y": rng.integers(5, size=90), "sign": rng.choice(list("<>=="), 90)})
    frame["y_pred"] = frame.y + rng.integers(4, size=90)

    def tau(frame):
        low = np.where(frame.sign == "<", -np.inf, frame.y + 0.1 * (frame.sign == ">"))
        high = np.where(frame.sign == ">", np.inf, frame.y - 0.1 * (frame.sign == "<"))
        a, b = np.array(list(combinations(range(len(frame)), 2))).T
        y = 1.0 * (low[a] > high[b]) - (low[b] > high[a])
        counts = (y != 0) | ((low[a] == high[b]) & (low[b] == high[a]))
        m = np.sign(frame.y_pred.to_numpy()[a] - frame.y_pred.to_numpy()[b])[counts]
        return y[counts] @ m / np.sqrt((y @ y) * (m @ m))

    found = cp.score(cp.read(frame, qualifier="sign", censored="bound"), metrics="kendall").rows[0]
    left_out = [tau(frame.drop(at)) for at in range(90)]
    assert (found.value, found.standard_error) == (
        pytest.approx(tau(frame)),
        pytest.approx(np.std(left_out) * 89**0.5, rel=0.1),
    )
