"""Files as people save them give the clean result, or a message that names the cause."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import calipers as cp

CLEAN = "id,y,y_pred\na,1.5,2\nb,2,4.25\nc,-3,-3\n"
RIGHT = {"n": 3, "mae": pytest.approx(2.75 / 3)}
SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padded cells": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,y,y_pred\na,"1,5",2\nb,2,"4,25"\nc,-3,-3\n',
    "typeset minus": CLEAN.replace("-", "−"),
    "title": "Run 3, target and mean\n\n" + CLEAN,
    "padded title": "Target,EGFR,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\nb", "\n\n,,\n  \n,\nb") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "case and spaces": CLEAN.replace("y,y_pred", " Y ,Y Pred"),
    "ids that all start with a hash": CLEAN.replace("\n", "\n#", 3),
    "a line break in a cell": CLEAN.replace("\nb", '\n"b\nb"'),
    "JSON Lines": '\ufeff{"y": 1.5, "Y_pred": 2}\r\n\r\n'
    '{"Y_pred": "4.25", "y": 2}\n{"y": -3, "Y_pred": -3, "z": []}',
    "JSON array": '[\n  {\n "y": 1.5, "y_pred": 2},\n{"y": 2, "y_pred": 4.25},'
    '\n{"y": -3, "y_pred": -3}]',
}
REFUSED = {
    "": "is empty",
    "y,y_pred\n": "no rows",
    "1,2\n3,4\n": "has no header",
    "y,y_pred\n1,2\n3,4,5\n5,6,7\n": "line 3: it has more cells than the header's 2",
    "id,y,y_pred\na,1\nb,3,4\n": "line 2: it has fewer cells",
    'y,y_pred\n1,2\n"3,4\n5,6\n': "line 3: a quote is opened and not closed",
    "1,2\ny,y_pred\n3,4\n": "look like rows of data",
    'title\n\nid,y,y_pred\n"a\na",1,2\n\nb,3,4 mM\n': 'line 7, column "y_pred": "4 mM" is not',
    "y,y_pred\n1,2\n3,NA\n4,\n": 'line 3, column "y_pred": the value is missing (2 such rows)',
    "y,y_pred\n1,2\n-inf,4\n": 'line 3, column "y": -inf is infinite',
    "y,y_pred,y_var\n1,2,1\n3,4,-0.003\n": 'line 3, column "y_var": -0.003 is negative',
    "y\ty_pred\n1,234\t2\n": "a decimal comma or a thousands separator",
    "y;y_pred\n1.234;2,5\n": "not clear which is the decimal mark",
    "y;y_pred\n1.234;950\n": "a decimal point or a thousands separator",
    "id,y,y_pred\na,1,2\nb,3,4\nTotal,4,6\n": 'line 4: this "Total" row',
    '# notes\n{"y": 1, "y_pred": 2}\n': "line 1: this is not valid JSON",
    "id,y,y_pred\na,1,2\nb,3,4\nAverage,2,3\nTotal,4,6\n": 'line 4: this "Average" row',
    "y,y_pred\n1,5,2\n2,5,4\n": "a row name, as R's write.table",
    '{"y":{"0":1},"y_pred":{"0":2}}': "In JSON, give each row an object",
    "y,y_pred\n<4.5,2\n": "A censored value",
    "y,target,y_pred\n1,2,3\n": "could each be meant",
    "y,y_pred,std,variance\n1,2,3,4\n": "--std or --var",
    "y,Y,y_pred\n1,2,3\n": "could each be meant",
    "y,guess\n1,2\n": "Name it with --mean",
    '{"y": 1, "y_pred": 2}\n\n{"y": 1}\n': 'line 3, column "y_pred": the value is missing',
    '{"y": 1, "y_pred": 2}\n{"y": 1,,}\n': "line 2",
}


def write(name, text):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_result(scored, text):
    assert scored(write("a.csv", text), "--metrics", "mae") == RIGHT


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_a_refusal_that_names_its_cause(refused, text, cause):
    message = refused("score", write("a.csv", text))
    assert cause in message
    assert "a.csv" in message


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(refused, encoding):
    Path("a.csv").write_bytes(CLEAN.replace("a,", "é,").encode(encoding))
    assert "not UTF-8" in refused("score", "a.csv")


def test_other_containers(scored, refused):
    frame = pd.read_csv(write("a.csv", CLEAN))
    frame.to_parquet("a.parquet")
    frame.astype(str).to_parquet("text.parquet")
    frame.to_json("a.jsonl.gz", orient="records", lines=True)
    Path("a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    for name in ("a.parquet", "text.parquet", "a.jsonl.gz", "a.csv.gz", "a.xlsx"):
        assert scored(name, "--metrics", "mae") == RIGHT
        Path(name).write_bytes(Path(name).read_bytes()[:-12])
        assert "cannot be read" in refused("score", name)


def test_a_workbook_names_the_row_and_refuses_two_tables(refused):
    book = openpyxl.Workbook()
    for row in [["Title"], [], ["y", "y_pred"], [1, 2], [3, "high"]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert 'line 5, column "y_pred": "high"' in refused("score", "a.xlsx")
    book.copy_worksheet(book.active)
    book.save("a.xlsx")
    assert "could each be meant" in refused("score", "a.xlsx")


def test_a_sheet_may_be_named_beside_a_truth_that_has_only_one(cli):
    pd.DataFrame({"id": [1, 2], "y": [0, 0]}).to_excel("truth.xlsx", index=False)
    with pd.ExcelWriter("models.xlsx") as book:
        for name, mean in [("gp", 3), ("forest", 5)]:
            pd.DataFrame({"id": [1, 2], "y_pred": mean}).to_excel(book, sheet_name=name)
    flags = "--truth truth.xlsx --id id --sheet forest --metrics mae --format json"
    result = cli("score", "models.xlsx", *flags.split())
    assert json.loads(result.out)["rows"][0]["value"] == 5
    assert "so its only one is read" in result.err


def test_standard_input():
    command = [
        sys.executable,
        "-m",
        "calipers",
        "score",
        "-",
        "--metrics",
        "mae",
        "--format",
        "json",
    ]
    result = subprocess.run(
        command, input=gzip.compress(CLEAN.encode()), capture_output=True, check=True
    )
    assert json.loads(result.stdout)["rows"][0]["value"] == RIGHT["mae"]


@pytest.mark.parametrize("name", ["a*.csv", "a[1].csv", "a?.csv", 'it\'s "a".csv', "y=9/$path.csv"])
def test_a_file_name_is_that_file(scored, name):
    write("a1.csv", "id,y,y_pred\nz,0,100\n")
    Path(name).parent.mkdir(exist_ok=True)
    assert scored(write(name, CLEAN), "--metrics", "mae") == RIGHT


@pytest.mark.parametrize("flags", [[], ["--stream"]])
@pytest.mark.slow
def test_a_bad_cell_on_the_last_line_of_a_large_file(refused, flags):
    write("a.csv", "y,y_pred\n" + "1,2\n" * 700_000 + "1,2x\n")
    assert 'line 700002, column "y_pred": "2x"' in refused("score", "a.csv", *flags)
    write("a.csv", "y,y_pred\n" + "1,2\n" * 700_000 + "1\n")
    assert "line 700002: it has fewer cells" in refused("score", "a.csv", *flags)


def test_a_missing_column_lists_the_near_names(refused):
    assert 'Did you mean "y_pred"?' in refused("score", write("a.csv", CLEAN), "--mean", "ypred")


def test_an_open_name_is_not_guessed_but_pointed_out(cli):
    result = cli("score", write("a.csv", "y,y_pred,uncertainty\n1,2,3\n2,2,3\n"))
    assert "coverage" not in result.out
    assert '"uncertainty" is not used' in result.err
    assert 'target "y", mean "y_pred"' in result.err


@pytest.mark.parametrize("names", ["q0.95,q0.05", "Q_0.95,Q_0.05", "p95,p5", "q 95%,q 5%"])
def test_quantile_levels_come_from_names(scored, names):
    values = scored(write("a.csv", f"y,{names}\n1,3,0\n5,3,1\n"), "--quantiles", "[pq]*")
    assert (values["coverage_0.90"], values["interval_width_0.90"]) == (0.5, 2.5)


@pytest.mark.parametrize("names", ["q1,q9", "q05,q95", "p0.5,p50", "q_low,q_high"])
def test_unclear_levels_are_refused(refused, names):
    assert "is not clear" in refused(
        "score", write("a.csv", f"y,{names}\n1,0,3\n"), "--quantiles", "[pq]*"
    )


def test_members_and_their_stds_pair_by_number(scored, refused):
    flags = "--members", "m*", "--member-std", "s*", "--metrics", "nll"
    ordered = scored(write("a.csv", "y,m2,m10,s2,s10\n0,0,5,1,9\n"), *flags)
    assert scored(write("a.csv", "y,m10,m2,s2,s10\n0,5,0,1,9\n"), *flags) == ordered
    assert 'column "s10": -9' in refused(
        "score", write("a.csv", "y,m2,m10,s2,s10\n0,0,5,1,-9\n"), *flags
    )
    assert "numbered alike" in refused(
        "score", write("a.csv", "y,m1,m2,s2,s3\n0,0,5,1,9\n"), *flags
    )


def test_a_pattern_may_not_take_the_members_summaries(scored, refused):
    write("a.csv", "y,m_a,m_b,m_c,m_mean\n0,1,8,3,4\n")
    assert "of different kinds" in refused("score", "a.csv", "--members", "m_*")
    assert scored("a.csv", "--members", "m_[a-c]", "--metrics", "mae")["mae"] == 4


def test_labels_that_may_mean_missing(cli, scored):
    frame = pd.DataFrame({"y": [1, 2, 3], "y_pred": 0, "site": [1, np.nan, 2]})
    frame.to_csv("a.csv", na_rep="NA")
    assert '"NA" in the column "site" is taken as' in cli("score", "a.csv", "--by", "site").err
    pq.write_table(pa.table({name: frame[name].to_numpy() for name in frame}), "a.parquet")
    assert scored("a.parquet", "--by", "site", "--drop-missing")["n"] == 2


def test_intervals(scored, refused):
    flags = write("a.csv", "y,lo,hi\n1,0,2\n5,0,2\n"), "--lower", "lo", "--upper", "hi"
    assert scored(*flags, "--level", 0.8)["coverage_0.80"] == 0.5
    assert "--level" in refused("score", *flags)


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_in_random_dialects(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "table.txt"
    n, delimiter, mark = rng.integers(1, 30), rng.choice(list(",;\t|")), rng.choice(list(".,"))
    numbers = rng.normal(size=(2, n)) * 10.0 ** rng.integers(-12, 12, size=(2, n))
    labels = ["".join(rng.choice(list("ab,;|\"'\n#é "), 4)) + "x" for _ in range(n)]
    columns = {"Y": numbers[0], "y pred": numbers[1], "note": labels}
    names = rng.permutation(list(columns)).tolist()
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig"])) as file:
        quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
        writer = csv.writer(file, delimiter=delimiter, quoting=int(quoting), lineterminator=ending)
        writer.writerows([["Results; final, really"], [], ["", "", ""]][: rng.integers(4)])
        writer.writerow(names)
        for row in zip(*(columns[name] for name in names), strict=True):
            writer.writerow(x if isinstance(x, str) else str(x).replace(".", mark) for x in row)
            writer.writerows([[], ["", "", ""]][: rng.integers(3)])
    data = cp.read(path, by="note")
    np.testing.assert_array_equal([data.targets, data.models["table"].mean], numbers)
    assert data.roles["by"].texts().tolist() == [x.strip() for x in labels]
