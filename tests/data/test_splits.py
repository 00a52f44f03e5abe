"""Training rows are not scored with the held-out ones."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp

COLUMNS = [
    ("split", "train", "test"),
    ("subset", "Training", "val"),
    ("is_train", True, False),
    ("is_test", 0, 1),
    ("cv_role", "train_set", "hold-out"),
]


def table(title, training, held_out, rows=500):
    y, is_training = np.random.default_rng(0).normal(size=rows), np.arange(rows) < 0.8 * rows
    marks = np.where(is_training, training, held_out)
    return pd.DataFrame({"y": y, "y_pred": y + ~is_training, title: marks})


@pytest.mark.parametrize(("title", "training", "held_out"), COLUMNS)
@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_a_mix_is_refused(scored, refused, title, training, held_out, stream):
    table(title, training, held_out).to_csv("a.csv", index=False)
    assert f"--where {title}={held_out}" in refused("score", "a.csv", *stream)
    assert scored("a.csv", "--where", f"{title}={held_out}", *stream)["mae"] == pytest.approx(1)
    assert scored("a.csv", "--by", title, *stream)["n"] == 500
    assert scored("a.csv", "--ignore", title, *stream)["n"] == 500


def test_a_mix_is_seen_wherever_it_is_marked(refused, cli):
    frame = table("split", "train", "test", 70_000)
    frame.to_csv("late.csv", index=False)
    assert "training rows" in refused("score", "late.csv")
    frame = frame[::100].assign(id=range(700))
    frame[["id", "y", "split"]].to_csv("truth.csv")
    frame[["id", "y_pred"]].to_csv("a.csv")
    assert "training rows" in refused("score", "a.csv", "--truth", "truth.csv", "--id", "id")
    frame.to_parquet("parts", partition_cols="split", basename_template="p{i}.parquet")
    assert "training rows" in refused("score", "parts", "--stream")
    assert "training rows" in refused("score", "parts/split={split}/p0.parquet")
    frame.loc[frame.id < 10, "split"] = "val"
    with pytest.raises(cp.InputError, match="training rows"):
        cp.read(frame, where="split!=val")


def test_training_rows_that_are_not_scored_do_no_harm():
    frame = table("split", "train", "test")
    frame.loc[frame.split == "train", "y_pred"] = np.nan
    assert len(cp.read(frame, drop_missing=True)) == 100


def test_groups_of_training_rows_give_no_pooled_verdict(cli, refused):
    frame = table("split", "train", "test")
    frame.assign(honest=frame.y + 0.6).to_csv("a.csv", index=False)
    flags = ["a.csv", "--mean", "y_pred", "--mean", "honest", "--baseline", "honest"]
    result = cli("compare", *flags, "--by", "split", "--require", "better")
    assert (result.code, "some are training rows" in " ".join(result.out.split())) == (3, True)
    for role in ("--cluster", "--run"):
        assert "training rows" in refused("compare", *flags, role, "split")
