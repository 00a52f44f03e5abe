"""Odd files, each with its right answer or its refusal."""

import bz2
import gzip
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import calipers as cp
from calipers.reading.sources.text import opener

RIGHT = {
    "R's row names": ('"y" "y_pred" "note"/"1" 10 11 ""/"2" 20 21 ""/"3" 30 31 ""', "", 1),
    "R's row names, with notes": ('"y" "y_pred" "note"/"1" 10 11 "a b"/"2" 20 21 ""', "", 1),
    "R's row names, unquoted": ("y\ty_pred/a\t10\t11/b\t20\t21", "", 1),
    "savetxt": ("# pred_0,pred_1,pred_2,y/10,2,3,5/30,4,5,13", "--members pred_*", 0),
    "savetxt, spaces": ("# pred_0 pred_1 pred_2 y/10 2 3 5/30 4 5 13", "--members pred_*", 0),
    "comments": ("# y, y_pred: run 3/id,y,y_pred/a,1,2/# it's \"new/c,3,4/#", "", 1),
    "no header": ("a,1.5,101.5/b,2,2/c,3,3", "--columns id,y,y_pred", 100 / 3),
    "aligned": ("  id     y  y_pred /   a   1.0     2.0/  bb  30.0    31.0", "", 1),
    "line ends": ("y,y_pred\r\r/1,2\r\r/3,3\r\r/5,4\r\r/", "", 2 / 3),
    "mixed line ends": ("y,y_pred\r/1,2/3,3\r5,4/", "", 2 / 3),
    "Actual": ("Actual,Predicted/1,2", "", 1),
    "tidymodels": ("observed,.pred/1,2", "", 1),
    "ALF": ("label,mean/1,2", "", 1),
    "a label beside y": ("label,y,y_pred/7,1,2", "", 1),
}
REFUSED = {
    "id,y,y_pred/a,1,2/#b,100,2/c,3,4": 'line 3: this could be a comment, or a row called "#b"',
    "a,1.5,101.5/b,2,2/c,3,3": "--columns",
    "y,y_pred,note/1,10,11,/2,20,21,": "one more cell than the header",
    'text\ty\ty_pred/"Great\t1\t2/ok\t3\t5/he is 6"\t4\t9/fine\t1\t1': "line 2: a quote is opened",
    'y,y_pred,text/1,2,"Great/3,5,ok': "line 2: a quote is opened",
    "y,y_pred/2_5,1": '"2_5" is not a number',
    "y,y_pred/#VALUE!,1": "A formula failed",
}


def write(text, name="a.csv"):
    Path(name).write_bytes(text.replace("/", "\n").encode())
    return name


@pytest.mark.parametrize(("text", "flags", "mae"), RIGHT.values(), ids=RIGHT)
def test_the_right_answer(scored, text, flags, mae):
    assert scored(write(text), *flags.split(), "--metrics", "mae")["mae"] == pytest.approx(mae)


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_a_refusal(refused, text, cause):
    assert cause in refused("score", write(text))


def test_a_row_that_is_commented_out_is_mentioned(cli):
    result = cli("score", write("y,y_pred/1,2/#100,2/3,4"), "--metrics", "mae")
    assert ("2 rows" in result.out, "skipped the rows that start with #" in result.err) == (
        True,
        True,
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_once_it_is_named(cli, refused, encoding):
    Path("a.csv").write_bytes("id\ty\ty_pred\né\t1\t2\n".encode(encoding))
    assert "--text-encoding" in refused("score", "a.csv")
    assert cp.read("a.csv", text_encoding=encoding, by="id").roles["by"].names == ["é"]


def test_other_formats_are_read_or_named(scored, refused):
    with opener("zstd")("a.csv.zst", "wt") as file:
        file.write("y,y_pred\n1,2\n")
    assert scored("a.csv.zst")["mae"] == 1
    Path("a.bz2").write_bytes(bz2.compress(b"y,y_pred\n1,2\n"))
    pd.DataFrame({"y": [1]}).to_feather("a.feather")
    np.save("a.npy", [1])
    for name, what in {"a.bz2": "bzip2", "a.feather": "Feather", "a.npy": "NumPy"}.items():
        assert what in refused("score", name)


@pytest.mark.parametrize("last", [",6,7", "Summe,6,7", "x,2,2.3333"])
def test_a_total_is_known_by_its_numbers(cli, last):
    rows = "a,1,2/b,2,1/c,3,4" if last[0] != "x" else "a,1,2/b,2,1/c,3.5,4"
    last = last.replace("x,2,", "x,2.1667,")
    assert "error: a.csv, line 5: th" in cli("score", write(f"id,y,y_pred/{rows}/{last}")).err
    assert "total" not in cli("score", write(f"id,y,y_pred/{rows}/d,6,5")).err


def test_no_row_is_lost(refused):
    book = openpyxl.Workbook()
    for row in [["y", "y_pred"], [1, 2], ["#DIV/0!", "#DIV/0!"], [3, 4]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert 'line 3, column "y": "#DIV/0!"' in refused("score", "a.xlsx")
    for rows in (1, 60_000):
        write("id,y,y_pred/" + "a,1,2/" * rows + "x" * 33_000_000 + ",1,9/b,1,2/")
        assert f"line {rows + 2}: field larger" in refused("score", "a.csv")
    packed = bytearray(gzip.compress(b"y,y_pred\n" + b"1,2\n3,5\n" * 50_000))
    for at in (-6, 40):
        Path("a.gz").write_bytes(packed[:at] + bytes([packed[at] ^ 255]) + packed[at + 1 :])
        assert "a.gz" in refused("score", "a.gz")


@pytest.mark.parametrize("stream", [[], ["--stream"]])
@pytest.mark.parametrize(
    "odd", ["b,1,2", "\n,,\nb,1,2", "# note\nb,1,2", '"b\nb",1,2', "b,1,2,", "b, 1 ,2\r", "b,−1,0"]
)
@pytest.mark.slow
def test_a_large_file_means_the_same_after_its_first_rows(scored, odd, stream):
    Path("a.csv").write_text("id,y,y_pred\n" + "a,0,0\n" * 120_000 + odd + "\n" + "c,0,2\n" * 3)
    assert scored("a.csv", "--metrics", "mae", *stream) == {
        "n": 120_004,
        "mae": pytest.approx(7 / 120_004),
    }


@pytest.mark.parametrize("odd", ["b,2_5,1", "b,+-1,1", "#b,100,2", '"b,1,2\nc,3,4\nd",5,6'])
def test_a_large_file_hides_no_doubt(refused, odd):
    Path("a.csv").write_text("id,y,y_pred\n" + "a,0,0\n" * 60_000 + odd + "\n")
    assert "line 60002" in refused("score", "a.csv")


def test_parquet_keeps_letter_case_and_lists(scored):
    frame = pd.DataFrame({"y": [1.0], "y_pred": [2.0], "Y": [7.0], "draws": [[1.0, 3.0, 8.0]]})
    frame.to_parquet("a.parquet")
    assert scored("a.parquet", "--target", "Y")["mae"] == 5
    assert scored("a.parquet", "--target", "y", "--members", "draws")["mae"] == 3
    lists = frame[["y", "draws"]].rename(columns={"draws": "y_pred"})
    lists.to_parquet("b.parquet")
    lists.to_json("b.jsonl", orient="records", lines=True)
    expected = cp.metrics.crps([1], cp.Ensemble([[1, 3, 8]]))
    assert scored("b.parquet")["crps"] == scored("b.jsonl")["crps"] == expected
    assert cp.score(cp.read(lists))["crps"].value == expected


def test_each_row_has_its_own_tolerance(refused, cli):
    a, b = write("y,y_pred/1e7,0/1,0/5,0/9,0"), write("y,y_pred/1e7,0/9,0/1,0/5,0", "b.csv")
    assert "disagree in 3 of 4 rows" in refused("compare", a, b)
    assert cli("compare", a, write("y,y_pred/1e7,0/1.0000001,0/5,0/9,0", "b.csv")).code == 0


def test_labels_that_look_alike(cli):
    names = ["Boston", "BOSTON", "Boston.", "Zürich", unicodedata.normalize("NFD", "Zürich")]
    result = cli(
        "score", write("y,y_pred,city/" + "/".join(f"1,2,{x}" for x in names)), "--by", "city"
    )
    assert '"Boston", "BOSTON", "Boston.", which look alike' in result.err
    assert "Zürich (2)" in result.out


def test_a_date_is_one_label_in_every_format(scored):
    days = pd.to_datetime(["2024-03-01", "2024-03-02"])
    pd.DataFrame({"day": days, "y": [1, 2]}).to_csv("truth.csv", index=False)
    pd.DataFrame({"day": days[::-1], "y_pred": [2, 1]}).to_parquet("a.parquet")
    assert scored("a.parquet", "--truth", "truth.csv", "--id", "day")["mae"] == 0
    paris = pd.DataFrame({"day": days.tz_localize("Europe/Paris"), "y": 1, "y_pred": 2})
    paris.to_parquet("paris.parquet")
    paris.to_csv("paris.csv")
    for source in ("paris.parquet", "paris.csv", paris):
        assert cp.read(source, by="day").roles["by"].names == ["2024-03-01", "2024-03-02"]


def test_duplicates_that_no_model_predicts_do_not_matter(scored):
    truth = write("id,y/a,1/b,2/b,3", "truth.csv")
    assert (
        scored(write("id,y_pred/a,2"), "--truth", truth, "--id", "id", "--drop-missing")["mae"] == 1
    )


def test_no_flag_loses_a_value(scored, refused):
    flags = "--lower a --upper b --level 0.8 --lower c --upper d --level 0.9"
    found = scored(write("y,a,b,c,d/1,0,2,3,4"), *flags.split())
    assert (found["a"]["coverage_0.80"], found["c"]["coverage_0.90"]) == (1, 0)
    for flag in ("--seed", "--truth", "--confidence"):
        assert f"{flag} takes one value" in refused("score", "a.csv", flag, 1, flag, 2)


def test_too_many_members_are_refused(refused):
    pd.DataFrame(np.zeros((20, 10_001))).add_prefix("m").assign(y=0).to_csv("a.csv", index=False)
    assert "10,001 members" in refused("score", "a.csv", "--members", "m*")
