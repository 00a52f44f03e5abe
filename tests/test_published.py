"""Figures that others have published or certified."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp

SAMPL7 = ["--target", "logP (exp)", "--mean", "logP (calc)", "--model-column", "method_name"]
SAMPL7 += ["--id", "Molecule ID"]


@pytest.mark.parametrize(
    ("name", "spearman", "mse"),
    [
        ("blat_random", 0.9089455087233028, 0.156676327391391),
        ("tcrg1_random", 0.9196478706330201, 0.1032144305963329),
    ],
)
def test_kermut(shared, scored, name, spearman, mse):
    values = scored(shared / f"data/kermut/{name}.csv")
    assert (values["spearman"], values["rmse"] ** 2) == pytest.approx((spearman, mse), rel=1e-7)


def test_the_table_reads_at_80_columns(shared, cli):
    out = cli("score", shared / "data/kermut/blat_random.csv", "--by", "fold").out
    assert "0.90895" in out
    assert "0.39582" in out
    assert max(map(len, out.splitlines())) <= 80


def test_sampl7(shared, scored):
    folder = shared / "data/sampl7"
    ours = scored(folder / "submissions.csv", *SAMPL7, "--metrics", "rmse,mae,bias,pearson,kendall")
    published = pd.read_csv(folder / "published_statistics.csv").set_index("method name")
    assert len(ours) == len(published) == 36
    for name, row in published.iterrows():
        own = ours[name]
        assert (own["rmse"], own["mae"], -own["bias"]) == pytest.approx((row.RMSE, row.MAE, row.ME))
        if name.startswith("NULL0"):
            assert own["pearson"] is own["kendall"] is None
        else:
            assert (own["pearson"] ** 2, own["kendall"]) == pytest.approx((row.R2, row.kendall_tau))


def test_sampl7_is_compared_in_about_a_screen(shared, cli):
    lines = cli("compare", shared / "data/sampl7/submissions.csv", *SAMPL7).out.splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("Chemprop has the best rmse.")


def test_roost(shared, scored, cli):
    members = [shared / "data/roost_ensemble/predictions.csv", "--members", "pred_*"]
    values = scored(*members, "--member-std", "ale_*")
    found = values["rmse"], values["crps"], values["coverage_0.95"], scored(*members)["crps"]
    assert found == pytest.approx((0.421933, 0.190101, 0.793325, 0.202403), abs=1e-6)
    assert "error bars hold 79% of" in cli("score", *members, "--member-std", "ale_*").out


@pytest.mark.slow
def test_conformal_repairs_roost(shared, rng):
    frame = pd.read_csv(shared / "data/roost_ensemble/predictions.csv")
    ensemble = cp.Ensemble(frame.filter(like="pred_"), std=frame.filter(like="ale_"))
    targets, held = frame.target.to_numpy(), []
    for _ in range(40):
        fit, rest = np.array_split(rng.permutation(len(frame)), 2)
        fix = cp.recalibrate(targets[fit], ensemble[fit], method="conformal", n_resamples=0)
        held.append(cp.metrics.coverage(targets[rest], fix.apply(ensemble[rest])))
    assert np.mean(held) == pytest.approx(0.95, abs=0.01)


def test_nist_norris(shared):
    y, x = np.loadtxt(shared / "data/nist/Norris.dat", skiprows=60).T
    fitted = -0.262323073774029 + 1.00211681802045 * x
    assert cp.metrics.r2(y, fitted) == pytest.approx(0.999993745883712, abs=1e-14)
    assert cp.metrics.pearson(y, x) ** 2 == pytest.approx(0.999993745883712, abs=1e-14)
    assert cp.metrics.mse(y, fitted) * 36 == pytest.approx(26.6173985294224, rel=1e-12)


@pytest.mark.parametrize(("name", "mean"), [("NumAcc3", 1000000.2), ("NumAcc4", 10000000.2)])
def test_nist_moments_at_a_large_offset(shared, name, mean):
    """The certified standard deviation is 0.1. Float64 holds the input to 1e-8 of that."""
    y = np.array((shared / f"data/nist/{name}.dat").read_text().split()[-1001:], dtype=float)
    variance = 0.1**2 * 1000 / 1001
    assert cp.metrics.mse(y, np.full(1001, mean)) == pytest.approx(variance, rel=2e-8)
    assert cp.metrics.nmse(y, y + 1) == pytest.approx(1 / variance, rel=2e-8)
    assert cp.metrics.bias(y, 0 * y) == pytest.approx(-mean, rel=1e-15)
