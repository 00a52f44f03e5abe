"""A fix meets a second file, and takes no wrong column of it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp


@pytest.fixture
def predictions(rng, cli):
    a, b = rng.integers(2, size=(2, 400))
    frame = pd.DataFrame({"a": a, "b": b, "near": rng.random(400), "y_pred": 0, "y_std": 0.1})
    frame = frame.assign(total=1, y=rng.normal(size=400) * (1 + 5 * a))
    frame.to_csv("rows.csv", index=False)
    return frame


def fitted(cli, *flags):
    assert (
        cli("recalibrate", "fit", "rows.csv", *flags, "--resamples", 0, "-o", "fix.json").code == 0
    )
    return ["recalibrate", "apply", "fix.json", "rows.csv"]


def test_a_fix_takes_its_groups_in_any_order(predictions, cli):
    apply = fitted(cli, "--by", "a", "--by", "b")
    ours, swapped = (cli(*apply, "--by", x, "--by", y).out for x, y in ("ab", "ba"))
    assert ours == swapped != ""


def test_a_fix_is_not_cut_along_another_column(predictions, cli, refused):
    apply = fitted(cli, "--by", "near:2")
    assert 'has groups by "near"' in refused(*apply, "--by", "a")
    predictions.rename(columns={"near": "nearness"}).to_csv("rows.csv", index=False)
    assert cli(*apply, "--by", "nearness").code == 0


def test_a_fix_does_not_repair_another_spread_in_silence(predictions, cli, refused):
    apply = fitted(cli, "--std", "total")
    assert 'fitted with --std "total"' in refused(*apply)
    assert "warning" not in cli(*apply, "--std", "total").err
    assert "applied to another column" in cli(*apply, "--std", "y_std").err
    predictions.drop(columns="total").to_csv("rows.csv", index=False)
    assert "warning" not in cli(*apply).err


def test_errors_that_tie_are_all_covered(rng):
    """A Poisson count of mean 4 lies within 3 of that with a known probability."""
    fix = cp.recalibrate(rng.poisson(4, 2000), np.full(2000, 4), method="conformal", level=0.9)
    row = fix.scores.get("coverage_0.90", model="after")
    assert fix.parameters[None]["radius"] == 3
    assert 0.915 < row.low < np.ptp(stats.poisson.cdf([0, 7], 4)) < row.high
