import numpy as np
import pytest
from scipy.optimize import minimize

import calipers as cp

METHODS = ["scale", "affine", "conformal"]


def overconfident(rng, n):
    mean, std = rng.normal(size=n), np.exp(0.4 * rng.normal(size=n))
    return rng.normal(mean, std), cp.Normal(mean, std=std / 3)


@pytest.mark.parametrize("method", METHODS)
def test_a_std_three_times_too_small_is_repaired(method, rng, tmp_path):
    cp.recalibrate(*overconfident(rng, 2000), method=method).save(tmp_path / "fix.json")
    targets, fresh = overconfident(rng, 2000)
    assert 0.93 <= cp.metrics.coverage(targets, cp.load(tmp_path / "fix.json").apply(fresh)) <= 0.97


def test_affine_finds_the_highest_likelihood(rng):
    var = rng.exponential(size=3000)
    targets = rng.normal(0, np.sqrt(2 * var + 0.5))
    fitted = cp.recalibrate(targets, cp.Normal(0 * var, var=var), method="affine").parameters[None]

    def loss(x):
        return np.mean(np.log(x[0] * var + x[1]) + targets**2 / (x[0] * var + x[1]))

    best = minimize(loss, [1, 1], bounds=[(1e-6, None)] * 2, tol=1e-12).x
    assert [fitted["a"], fitted["b"]] == pytest.approx(best, rel=1e-3)


def test_conformal_keeps_its_guarantee_under_heavy_tails(rng):
    """With 29 rows at level 0.9, the expected coverage is exactly 27/30."""
    held = []
    for _ in range(300):
        fix = cp.recalibrate(
            rng.standard_cauchy(29), np.zeros(29), method="conformal", level=0.9, n_resamples=0
        )
        held.append(2 / np.pi * np.arctan(fix.apply([0]).upper[0]))
    assert np.mean(held) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_each_group_gets_its_own_fix(method, rng):
    group = np.array(["quiet", "noisy"] * 1500)
    targets = rng.normal(0, np.where(group == "noisy", 5, 0.2))
    prediction = cp.Normal(np.zeros(3000), std=np.ones(3000))
    fix = cp.recalibrate(targets, prediction, method=method, by=group, n_resamples=0)
    _, upper = fix.apply(prediction[:2], by=["noisy", "quiet"]).interval(0.95)
    assert upper == pytest.approx([9.8, 0.392], rel=0.08)
    with pytest.raises(cp.InputError, match='no numbers for group "new"'):
        fix.apply(prediction[:1], by=["new"])
    with pytest.raises(cp.InputError, match="needs each row's group"):
        fix.apply(prediction)


def test_after_is_measured_on_rows_that_the_fix_has_not_seen():
    """Fitted to the one wild row, a fix would cover it. Fitted without it, it cannot."""
    targets = np.append(np.tile([-1.0, 1.0], 1), 3.0)
    prediction = cp.Normal(np.zeros(3), std=np.ones(3))
    fix = cp.recalibrate(targets, prediction)
    assert cp.metrics.coverage(targets, fix.apply(prediction)) == 1
    assert fix.scores.get("coverage_0.95", model="after").value == 2 / 3


def test_conformal_stretches_an_interval_about_its_middle(rng):
    targets, normal = overconfident(rng, 500)
    narrow = cp.Interval(*normal.interval(0.8), level=0.8)
    from_interval, from_normal = (
        cp.recalibrate(targets, p, method="conformal").apply(p) for p in (narrow, normal)
    )
    assert from_interval.upper == pytest.approx(from_normal.upper)
    with pytest.raises(cp.InputError, match="needs a standard deviation"):
        cp.recalibrate(targets, narrow)


def test_no_factor_repairs_a_certain_miss():
    with pytest.raises(cp.InputError, match="affine"):
        cp.recalibrate([1, 2], cp.Normal([0, 0], std=[0, 1]))


def test_an_unbounded_fix_is_stored_as_null(tmp_path):
    with pytest.warns(UserWarning, match="unbounded"):
        fix = cp.recalibrate([1, 2], [0, 0], method="conformal")
    fix.save(tmp_path / "fix.json")
    assert fix.to_dict()["parameters"] == [{"group": None, "radius": None}]
    assert cp.load(tmp_path / "fix.json") == fix


def test_a_fault_that_remains_is_named(model):
    fix = cp.recalibrate(model[0] + 1, model[1])
    assert "too low by" in " ".join(str(fix).partition("does not repair")[2].split())
