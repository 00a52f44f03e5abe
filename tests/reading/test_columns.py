"""No column, and so no model or task, is lost or misplaced in silence."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.reading.sources.database import Database

BOARD = ["leaderboard", "a.csv", "--value", "*", "--better", "higher"]


def write(text, name="a.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text.replace("/", "\n"))
    return name


@pytest.mark.parametrize("cells", ["OOM,OOM,OOM,OOM,.9,.9", "0.9 ± 0.01," * 6, "91%," * 6])
def test_a_glob_refuses_a_column_with_some_figures(refused, cells):
    frame = pd.DataFrame({"task": list("abcdef"), "t1": 0.5, "t2": cells.split(",")[:6]})
    frame.to_csv("a.csv", index=False)
    assert 'column "t2"' in refused(*BOARD)
    with pytest.raises(cp.InputError, match=r'column "t2".*--target'):
        cp.read(frame.assign(t1_p=1), target="t?", mean="{task}_p")


def test_a_glob_names_the_text_that_it_passes_over(cli):
    write("task ,a ,b ,c /x,1,2,OOM/y,2,4,OOM")
    assert 'Ignored 1 column of text: "c".' in cli(*BOARD).out
    write("task,a,b/1,1,2/2,2,4")
    assert "2 models on 2 tasks" in cli(*BOARD).out


def test_an_average_above_the_scores_is_no_task(refused):
    write("task,a,b/Average,2,3/x,1,2/y,2,3/z,3,4")
    assert 'line 2: this "Average" row sums up the rows below' in refused(*BOARD)


def test_an_infinite_score_is_a_gap(cli, refused):
    write("task,a,b/x,1,inf/y,2,3/z,3,4/w,7,4/v,1,9")
    assert "--drop-missing" in refused(*BOARD)
    assert "total" not in cli(*BOARD, "--drop-missing").err
    write("round,best/0,inf/1,5/2,4")
    flags = ["--value", "best", "--better", "lower", "--round", "round", "--drop-missing"]
    assert "ends at a best of 4" in cli("campaign", "a.csv", *flags).out


@pytest.mark.parametrize(
    ("other", "flags"),
    [("2,1,3", "--censored bound"), ("<2,1,9", "--censored bound --target-std sd")],
)
def test_files_that_differ_in_their_measurements(refused, other, flags):
    a, b = write("y,y_pred,sd/<2,1,3/5,4,1"), write(f"y,y_pred,sd/{other}/5,4,1", "b.csv")
    assert "disagree in 1 of 2 rows" in refused("compare", a, b, *flags.split())


def test_a_usual_spread_is_not_given_to_another_mean(cli, scored):
    write("yield2,yield2_pred,y_std,yield2_std/1,2,0.1,1/3,2,0.1,1")
    result = cli("score", "a.csv", "--target", "yield2", "--mean", "yield2_pred")
    assert '"y_std" may not be the spread of "yield2_pred"' in result.err
    assert "nll" not in result.out
    assert "nll" in scored(write("y,mu,y_std/1,2,1/3,2,1"), "--mean", "mu")


def test_columns_of_containers_are_ignored():
    frame = pd.DataFrame({"y": [1, 2], "y_pred": [2, 4]})
    frame = frame.assign(a=[{"x": 1}, {}], b=[{1}, {2}], c=[None, [1]])
    assert cp.score(cp.read(frame))["mae"].value == 1.5


def test_a_variance_of_zero_is_a_point(cli, scored):
    write("label,mean,variance/1,2,0/3,3,0/5,4,0")
    shown = cli("score", "a.csv").out
    assert ("scored as a point" in shown, "hold 0%" in shown, "nll" in shown) == (
        True,
        False,
        False,
    )
    assert "coverage_0.95" in scored("a.csv", "--metrics", "coverage")


def test_a_duplicate_in_two_files_names_both(refused):
    write("id,level,q,y/a,0.5,1,1", "m/1.csv")
    write("id,level,q,y/b,0.5,1,1/a,0.5,1,1", "m/2.csv")
    for flags in (["--quantile-level", "level", "--quantiles", "q"], ["--mean", "q"]):
        message = refused("score", "{model}/*.csv", "--id", "id", *flags)
        assert "m/1.csv, line 2 and m/2.csv, line 3" in message


def test_other_formats_are_named(refused):
    Path("a.sdf").write_text(
        "\n RDKit 2D\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n$$$$\n"
    )
    Path("a.nc").write_bytes(b"CDF\x01\0\0\0\0")
    for name, what in {"a.sdf": "an SDF", "a.nc": "a netCDF"}.items():
        assert f"is {what} file. calipers reads CSV" in refused("score", name)
    pd.DataFrame({"y": [1], "y_pred": [1]}).to_parquet("a.parquet")
    os.rename("a.parquet", name := os.fsdecode(b"\xe9.parquet"))
    assert "its path is not UTF-8" in refused("score", name)


def test_several_columns_name_a_model(scored):
    write("algorithm,features,y,y_pred/svm,a,1,2/svm,b,1,4")
    found = scored("a.csv", "--model-column", "algorithm", "--model-column", "features")
    assert {name: own["mae"] for name, own in found.items()} == {"svm / a": 1, "svm / b": 3}


def test_a_list_of_plain_names_is_one_model(rng):
    values = np.sort(rng.normal(size=(5, 3)))
    frame = pd.DataFrame(values, columns=["q0.1", "q0.5", "q0.9"]).assign(y=range(5), a=1, b=2, c=3)
    for flags in ({"quantiles": "q*"}, {"members": "q*"}):
        listed = cp.read(frame, **dict.fromkeys(flags, list(frame)[:3]))
        assert cp.score(listed).rows == cp.score(cp.read(frame, **flags)).rows
    (mixture,) = cp.read(frame, members=list(frame)[:3], member_std=list("abc")).models.values()
    assert mixture.var == pytest.approx(cp.Ensemble(values, std=[[1, 2, 3]] * 5).var)
    lists = pd.DataFrame({"y": [0], "a": [[1, 2]], "b": [[3, 5]]})
    assert list(cp.read(lists, members=["a", "b"]).models) == ["a", "b"]


def test_a_weight_weighs_scores():
    frame = pd.DataFrame({"task": list("xyz"), "a": [1, 2, 6], "b": [3, 3, 3], "w": [1, 1, 8]})
    board = cp.leaderboard(cp.read(frame, value=["a", "b"], better="lower", weight="w"))
    assert {row.model: row.value for row in board} == pytest.approx({"b": 3, "a": 5.1})


def test_duckdb_keeps_to_the_threads_that_are_allowed(monkeypatch):
    monkeypatch.setenv("CALIPERS_THREADS", "1")
    assert Database().rows("SELECT current_setting('threads')", "") == [(1,)]


@pytest.mark.parametrize("summary", ["stdev", "SEM", "max"])
def test_a_summary_of_the_members_is_no_member(refused, write, summary):
    file = write(f"y,pred_1,pred_2,pred_{summary} / 1,2,3,1 / 2,2,4,1")
    assert "columns of different kinds" in refused("score", file, "--members", "pred_*")
