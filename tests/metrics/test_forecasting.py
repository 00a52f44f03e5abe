"""Scaled errors from files, and the parts of WIS."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import calipers as cp

PARTS = ["wis_dispersion", "wis_overprediction", "wis_underprediction"]
FLAGS = ["now.csv", "--id", "shop", "--time", "day", "--history", "past.csv", "--metrics", "mase"]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "now.csv").write_text("shop,day,y,y_pred,s\na,9,5,7,2\nb,9,0,30,10\n")

    def write(past):
        (tmp_path / "past.csv").write_text("shop,day,y\n" + past.replace(" ", "\n"))

    write("a,3,4 b,1,0 a,1,0 a,2,3 b,2,10 b,3,20")
    return write


def test_the_scale_comes_from_a_column_or_from_the_past(files, scored):
    assert scored(*FLAGS)["mase"] == scored("now.csv", "--scale", "s")["mase"] == (2 / 2 + 3) / 2
    assert scored(*FLAGS, "--season", 2)["mase"] == (2 / 4 + 30 / 20) / 2


def test_the_past_ends_where_the_forecasts_begin(files, cli):
    files("a,1,0 a,2,2 b,1,0 b,2,10 a,9,500 b,10,7")
    found = json.loads(cli("score", *FLAGS, "--format", "json").out)
    assert (found["rows"][0]["value"], found["note_codes"]) == (2, ["later_history"])


@pytest.mark.parametrize(("past", "why"), [("b,1,4 b,2,4", "constant"), ("b,1,4", "too short")])
def test_a_series_without_a_scale_is_named(files, refused, cli, past, why):
    files(f"a,1,0 a,2,2 {past}")
    assert f'is {why}, so MASE and MSIS have nothing to divide by: "b"' in refused("score", *FLAGS)
    assert f'is {why}: "b"' in " ".join(cli("score", *FLAGS, "--drop-missing").out.split())


def test_series_are_never_mixed_up(files, refused, tmp_path):
    assert "same series and time" in refused("score", "now.csv", *FLAGS[3:])
    assert "--scale" in refused("score", "now.csv", "--metrics", "mase")
    assert "also an input" in refused("score", *FLAGS, "-o", "past.csv")


@pytest.mark.parametrize("gap", ["", "a,4, "])
def test_a_season_is_paired_across_a_gap(files, cli, gap):
    files(f"a,1,0 a,2,100 a,3,2 {gap}a,5,4 a,6,104 a,7,6 b,1,0 b,2,5 b,3,10")
    found = json.loads(cli("score", *FLAGS, "--season", 2, "--format", "json").out)
    assert (found["rows"][0]["value"], found["notes"]) == ((2 / 2 + 3) / 2, [])


@pytest.mark.parametrize(("step", "season"), [("B", 5), ("MS", 3), ("QS", 4)])
def test_weekends_and_short_months_are_no_gaps(rng, step, season):
    frame = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=40, freq=step)})
    frame["y"] = y = rng.normal(size=40)
    now = frame[-1:].assign(y_pred=y[-1] + 1)
    found = cp.score(cp.read(now, time="t", history=frame[:-1], season=season), metrics="mase")
    assert found["mase"].value == pytest.approx(1 / frame.y[:-1].diff(season).abs().mean())
    assert found.notes == ()


def test_a_history_without_the_times_says_so(files, cli, refused, tmp_path):
    past = tmp_path / "past.csv"
    past.write_text(past.read_text().replace("day", "date"))
    said = " ".join(cli("score", *FLAGS).out.split())
    assert 'As it has no column "day", the history is taken in the order of its file' in said
    message = refused("score", "now.csv", "--by", "shop", *FLAGS[5:])
    assert 'may hold a series for each "shop"' in message


def test_a_row_that_would_divide_by_zero_is_named():
    found = cp.score([0, 2, 0], [0, 1, 1], id=list("abc"), metrics=["mape", "smape"])
    assert np.isnan(found["mape"].value)
    assert found.notes == ("mape would divide by 0 in 1 row: row 2.",)
    assert found["smape"].value == pytest.approx((0 + 2 / 3 + 2) / 3)
    assert cp.metrics.mape([0, 2], [0, 1]) == 0.25


def test_the_parts_of_wis_are_brachers():
    prediction = cp.Quantiles([[1, 2, 4]] * 2, [0.1, 0.5, 0.9])
    found = [row.value for row in cp.score([0, 3], prediction, metrics=PARTS)]
    assert found == pytest.approx(np.array([0.1 * 3, (1 + 2 / 2) / 2, 1 / 2 / 2]) / 1.5)
    assert np.isnan(cp.metrics.wis_dispersion([0], cp.Quantiles([[1, 2]], [0.1, 0.5])))


def test_the_error_for_statsforecasts_layout_has_the_command(shared, refused, scored):
    path = shared / "data/electricity/cross_validation.csv"
    command = shlex.split(re.search(r"`calipers score (.*)`", refused("score", path))[1])
    frame = pd.read_csv(path)
    past = frame.assign(ds=pd.to_datetime(frame.ds) - pd.Timedelta(days=900))
    past[["unique_id", "ds", "y"]].to_csv("past.csv")
    found = scored(*command, "--history", "past.csv", "--season", 24)["Weekly"]
    scale = frame.groupby("unique_id").y.transform(lambda y: y.diff(24).abs().mean())
    assert found["mase"] == pytest.approx(((frame.Weekly - frame.y).abs() / scale).mean())
    assert (
        found["coverage_0.90"]
        == frame.y.between(frame["Weekly-lo-90"], frame["Weekly-hi-90"]).mean()
    )


def test_rmsse_divides_by_the_mean_squared_change(files, scored):
    expected = np.sqrt((2**2 / 5 + 30**2 / 100) / 2)
    assert scored(*FLAGS[:-1], "rmsse")["rmsse"] == pytest.approx(expected)


def test_kge_and_wape_are_their_definitions(rng):
    y, m = rng.normal(3, 1, (2, 50))
    parts = [np.corrcoef(y, m)[0, 1], m.std() / y.std(), m.mean() / y.mean()]
    assert cp.metrics.kge(y, m) == pytest.approx(1 - np.linalg.norm(np.subtract(parts, 1)))
    assert cp.metrics.wape(y, m) == pytest.approx(abs(y - m).sum() / abs(y).sum())
