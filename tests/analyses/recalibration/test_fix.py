"""A fix with a factor for each range of a column."""

import json

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from studies.shapes import with_columns


@pytest.fixture
def frame(rng):
    return with_columns(rng, 600, 8, growth=3)


def test_a_fix_by_fifths_holds_in_each(shared, rng):
    frame, held = pd.read_csv(shared / "data/moleculeace/deployed.csv").drop(columns="y_std"), []
    for _ in range(30):
        is_fit = rng.permutation(len(frame)) % 2 == 0
        fix = cp.recalibrate(
            cp.read(frame[is_fit], by="nn_sim:5"), method="conformal", level=0.9, n_resamples=0
        )
        new = frame[~is_fit]
        bars = fix.apply(new.y_pred, by=new.nn_sim.clip(fix.ranges[0].edges[0]))
        held.append(
            new.y.between(bars.lower, bars.upper)
            .groupby(pd.qcut(new.nn_sim, 5, labels=False))
            .mean()
        )
    assert np.mean(held, axis=0).min() >= 0.87


def test_a_fix_stores_its_edges_and_counts_the_rows_outside(frame, cli, refused):
    frame.to_csv("a.csv")
    frame.assign(x7=[-9, 9, *frame.x7[2:]]).to_csv("new.csv")
    cli("recalibrate", "fit", "a.csv", "--by", "x7:3", "-o", "fix.json")
    with open("fix.json") as file:
        stored = json.load(file)
    assert stored["ranges"][0]["edges"][::3] == pytest.approx([frame.x7.min(), frame.x7.max()])
    for flags in ([], ["--by", "x7"], ["--by", "x7:3"]):
        result = cli("recalibrate", "apply", "fix.json", "new.csv", *flags, "-o", "out.csv")
        assert "in 2 rows. They get the fix of the nearest range, and their error" in result.err
    factors = pd.read_csv("out.csv").eval("calibrated_std / y_std")[:2]
    assert factors.tolist() == pytest.approx([x["factor"] for x in stored["parameters"][::2]])
    assert "not fitted on 4 ranges" in refused(
        "recalibrate", "apply", "fix.json", "new.csv", "--by", "x7:4"
    )


def test_too_many_groups_are_refused_with_the_flag_that_cuts_them():
    frame = pd.DataFrame(np.random.default_rng(0).random((5000, 3)), columns=["y", "y_pred", "mw"])
    with pytest.raises(cp.InputError, match="--by mw:5"):
        cp.read(frame, by="mw")
    assert len(cp.read(frame, by="mw:5").roles["by"].names) == 5


def test_dates_outside_a_fix_are_named_as_dates(cli, rng):
    days = pd.date_range("2024-01-01", periods=400).astype(str)
    rows = pd.DataFrame({"day": days, "y": rng.normal(size=400), "y_pred": 0.5, "y_std": 2})
    rows[:300].to_csv("early.csv", index=False)
    rows[300:].to_csv("late.csv", index=False)
    cli("recalibrate", "fit", "early.csv", "--by", "day:3", "-o", "fix.json")
    assert "(2024-01-01 to 2024-10-26)" in cli("recalibrate", "apply", "fix.json", "late.csv").err
