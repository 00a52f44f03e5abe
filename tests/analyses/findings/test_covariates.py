"""The finding that names the column along which errors grow."""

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
