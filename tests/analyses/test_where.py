"""Ranges of a number, the finding that names a column, and fixes by range."""

import json

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from studies.shapes import with_columns


def named(data, **options):
    found = cp.score(
        data if isinstance(data, cp.Dataset) else cp.read(data, **options), n_resamples=0
    )
    return [x for x in found.findings if x.code == "error_varies"]


@pytest.fixture
def frame(rng):
    return with_columns(rng, 600, 8, growth=3)


def test_moleculeace(shared, cli):
    path = shared / "data/moleculeace/deployed.csv"
    assert "add: --by nn_sim:5" in " ".join(cli("score", path).out.split())
    found = cp.score(cp.read(path, by="nn_sim:5"), metrics="rmse")
    assert [round(x.value, 3) for x in found if x.group] == [0.905, 0.639, 0.622, 0.501, 0.531]
    assert "--by nn_sim:5" in cp.score(cp.read(path, by="nn_sim"), n_resamples=0).notes[-1]


def test_ranges_are_pandas_and_stay_in_order(frame):
    found = cp.score(cp.read(frame, by=["x7:4", "x0"]), metrics="mae", n_resamples=0)
    expected = (
        (frame.y - frame.y_pred).abs().groupby([pd.qcut(frame.x7, 4), frame.x0], observed=True)
    )
    assert [x.value for x in found if x.group] == pytest.approx(expected.mean().tolist())
    tied = cp.read(frame.assign(x7=frame.x7.clip(0.5).round(1)), by="x7:4")
    assert tied.roles["by"].sorted_names()[0] == "0.5"


@pytest.mark.parametrize(("by", "message"), [("x0:3", "is not a number"), ("x7:1", "at least 2")])
def test_what_has_no_ranges_is_refused(frame, by, message):
    with pytest.raises(cp.InputError, match=message):
        cp.read(frame, by=by)


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "truth", "large"])
def test_the_column_is_found_in_any_file(frame, tmp_path, kind, rng):
    path, options = tmp_path / f"a.{kind}", {}
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif kind == "truth":
        frame = frame.rename_axis("id").reset_index()
        path, options = (
            frame[["id", "y_pred"]][::-1],
            {"truth": frame.drop(columns="y_pred"), "id": "id"},
        )
    else:
        path = tmp_path / "a.csv"
        (with_columns(rng, 60_000, 8, growth=3).round(3) if kind == "large" else frame).to_csv(path)
    (finding,) = named(path, **options, where="y_pred>-4")
    assert (finding.column, "a sample of" in finding.message) == ("x7", kind == "large")


def test_a_label_and_a_failing_coverage_are_named(rng):
    frame = with_columns(rng, 600, 8)
    wrong = frame.assign(y=frame.y + (frame.x2 == "c") * rng.normal(0, 2, 600))
    assert 'where "x2" is "c", and' in named(wrong)[0].message
    (finding,) = named(frame.assign(y_std=np.where(frame.x6 > 0.8, 0.4, 1)))
    assert (finding.column, finding.values["coverage_worst"] < 0.7) == ("x6", True)


def test_a_column_that_restates_is_never_named(rng):
    mean = rng.uniform(1, 9, 800)
    y = mean * np.exp(0.3 * rng.normal(size=800))
    error = mean - y
    frame = pd.DataFrame({"y": y, "y_pred": mean, "log": np.log(y), "rounded": mean.round()})
    frame = frame.assign(size=abs(error), share=abs(error) / y, square=error**2, signed=error)
    frame = frame.assign(kind=np.where(y > 5, "active", "not"), bad=1 * (abs(error) > 2))
    assert not named(frame.assign(again=y + rng.normal(0, 0.3, 800), rank=frame.y.rank()))


def test_a_fall_over_ordered_groups_is_named(rng):
    count, mean = np.arange(2000) % 5 + 1, rng.normal(size=2000)
    y = mean + rng.normal(0, 0.6 * count) - 2 * count
    found = cp.score(y, mean, by=count, metrics="spearman").findings
    assert "pooling_misleads" not in [x.code for x in found]
    assert any("spearman falls from 0.8" in x.message for x in found)


def test_the_report_plots_it(frame, tmp_path):
    page = cp.report(cp.read(frame), path=tmp_path / "a.html", n_resamples=0).read_text()
    assert "the error along “x7”" in page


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
        assert "in 2 rows. They get the fix of the nearest range, and nothing is" in result.err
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
