import json
from pathlib import Path

import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/gp.csv"


@pytest.fixture
def frame(cli):
    return pd.read_csv(EXAMPLE)


@pytest.fixture
def by_fold(cli):
    def values(*arguments):
        result = cli("score", *arguments, "--by", "fold", "--format", "json")
        return {
            (row["metric"], row["scope"], row["group"], row["n"]): row["value"]
            for row in json.loads(result.out)["rows"]
            if "spearman" not in row["metric"]
        }

    return values


def test_a_folder_of_parts_gives_the_values_of_the_whole(frame, by_fold):
    Path("gp").mkdir(), Path("elsewhere").mkdir(), Path("gp/_SUCCESS").touch()
    Path("gp/linked").symlink_to("../elsewhere")
    frame[:100].astype({"fold": float}).to_parquet("gp/a.parquet")
    frame[:0].to_parquet("gp/empty.parquet")
    frame[100:200].astype({"fold": float}).to_csv("gp/b.csv")
    frame[200:].iloc[:, ::-1].to_csv("elsewhere/c.csv", sep=";", decimal=",")
    assert by_fold("gp", "--stream") == pytest.approx(by_fold(EXAMPLE), rel=1e-9)


def test_folders_named_for_a_column_supply_it(frame, by_fold):
    frame.to_parquet("gp", partition_cols=["fold"])
    (part,) = Path("gp/fold=1").iterdir()
    part.with_suffix(".csv").write_text(pd.read_parquet(part).to_csv(index=False) + ",,,\n")
    part.unlink()
    assert by_fold("gp", "--stream") == pytest.approx(by_fold(EXAMPLE), rel=1e-9)


def test_models_in_folders_are_pointed_out_and_can_be_told_apart(frame, cli, scored):
    models = pd.concat([frame.assign(model="a b"), frame.assign(model="c", y_pred=frame.y)])
    models.to_parquet("runs", partition_cols=["model"])
    assert "--model-column" in cli("score", "runs", "--stream").err
    found = scored("runs", "--stream", "--model-column", "model", "--metrics", "mae")
    assert (found["a b"]["n"], found["c"]["mae"]) == (442, 0)


def test_parts_that_differ_or_repeat_are_refused(frame, refused):
    Path("gp").mkdir()
    frame.to_csv("gp/a.csv")
    frame.drop(columns="y_std").to_csv("gp/b.csv")
    message = refused("score", "gp", "--stream")
    assert 'gp/b.csv are parts of one table, but only one of them has "y_std"' in message
    Path("gp/b.csv").unlink()
    Path("gp/latest.csv").symlink_to("a.csv")
    assert "would count twice" in refused("score", "gp", "--stream")


def test_threads_do_not_change_a_stream(frame, cli, monkeypatch):
    """With several threads, DuckDB ends a batch at each row group, and with one it does not."""
    monkeypatch.setattr("calipers.reading.streaming._CELLS_AT_ONCE", 3 * 5000)
    pd.concat([frame] * 50).to_parquet("gp.parquet", row_group_size=3000)
    results = []
    for threads in "123":
        monkeypatch.setenv("CALIPERS_THREADS", threads)
        results.append(cli("score", "gp.parquet", "--stream", "--format", "json").out)
    assert json.loads(results[0])["rows"][0]["n"] == 50 * len(frame)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_floats_alone_are_read_as_they_are_beside_a_label(frame, scored, refused, kind):
    """Arrow reads the first, and DuckDB the second."""
    frame = frame[["y_std", "y", "y_pred"]].astype(kind).rename(columns={"y": "y.true"})
    frame.loc[300, "y_pred"] = None
    frame.assign(all=1).to_parquet("gp.parquet", row_group_size=100)
    flags = "gp.parquet", "--stream", "--target", "y.true"
    assert "301" in refused("score", *flags)
    assert scored(*flags, "--drop-missing") == scored(*flags, "--drop-missing", "--where", "all=1")


def test_a_damaged_page_of_floats_is_refused(frame, refused):
    frame[["y", "y_pred"]].to_parquet("gp.parquet")
    content = Path("gp.parquet").read_bytes()
    Path("gp.parquet").write_bytes(content[:4] + b"\xff" * 200 + content[204:])
    assert "gp.parquet cannot be read" in refused("score", "gp.parquet", "--stream")
