"""`calipers recalibrate fit` and `apply`."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import calipers as cp


@pytest.fixture(autouse=True)
def example(cli):
    shutil.copy(Path(__file__).parents[2] / "examples/forest.csv", "forest.csv")


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz"])
def test_a_fix_is_fitted_applied_and_scored(cli, scored, ending):
    assert "after" in cli("recalibrate", "fit", "forest.csv", "-o", "fix.json").out
    assert cli("recalibrate", "apply", "fix.json", "forest.csv", "-o", f"out.{ending}").code == 0
    assert 0.93 < scored(f"out.{ending}", "--std", "calibrated_std")["coverage_0.95"] < 0.97


def test_apply_keeps_the_types_of_parquet_and_json(cli, refused):
    cli("recalibrate", "fit", "forest.csv", "-o", "fix.json")
    factor = cp.load("fix.json").parameters[None]["factor"]
    frame = pd.DataFrame({"y_pred": [1.5, None], "y_std": [2, None], "tags": [[1, 2], []]})
    frame = frame.assign(site=pd.Categorical(["01", "b"]), wait=pd.to_timedelta([1, 2], "s"))
    frame.index = pd.RangeIndex(100, 102, name="id")
    frame.to_parquet("new.parquet")
    cli("recalibrate", "apply", "fix.json", "new.parquet", "-o", "out.parquet")
    expected = pd.read_parquet("new.parquet").assign(calibrated_std=frame.y_std * factor)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)

    records = [{"y_pred": 1, "y_std": 2, "ok": True, "tags": [1, None]}, {"id": "01"}]
    Path("new.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    cli("recalibrate", "apply", "fix.json", "new.jsonl", "-o", "out.jsonl")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == [
        records[0] | {"calibrated_std": 2 * factor},
        records[1] | {"calibrated_std": None},
    ]
    flags = "recalibrate", "apply", "fix.json", "forest.csv", "-o", "typed.parquet"
    assert "the input's own format" in refused(*flags)


def test_apply_keeps_every_row_and_cell_and_needs_no_targets(cli):
    cli(
        "recalibrate",
        "fit",
        "forest.csv",
        "--method",
        "conformal",
        "--level",
        0.9,
        "--by",
        "fold",
        "-o",
        "fix.json",
    )
    lines = [
        "id;Note;fold;y_pred;y_std",
        '007;"a;b";1;1,50;2',
        "008;;1;;2",
        ";;;;",
        "009;=x;2;3;1e0",
    ]
    Path("new.csv").write_text("\n".join(lines))
    result = cli("recalibrate", "apply", "fix.json", "new.csv", "--by", "fold")
    kept, lower, _ = zip(*(line.rsplit(";", 2) for line in result.out.splitlines()), strict=True)
    assert list(kept) == lines
    radius = cp.load("fix.json").parameters["1"]["radius"]
    assert lower[1:4] == (repr(1.5 - 2 * radius).replace(".", ","), "", "")
    assert "empty in 1 row" in result.err
