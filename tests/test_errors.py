"""Following what an error message advises gets past that error."""

import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from calipers.data import limits

ROWS = "/".join(f"n{x},{x},{x + x % 3}" for x in range(12))
SCORES = "leaderboard a.csv --better lower --value"
# A file; a command that is refused; the advice in its message; and the flags that follow it.
# Without those, the advice is pasted as it stands.
ADVICE = [
    ("a,b/1,2", "score a.csv --mean b", "Name it with --target", "--target a"),
    ("y,b/1,2", "compare a.csv", "Name it with --mean", "--mean b --metrics mae"),
    ("y,y_pred/1,2/,3", "score a.csv", "--drop-missing", None),
    ("y,y_pred/1,2/<1,3", "score a.csv", "--censored bound", None),
    ("1,2/3,4", "score a.csv", "--columns a,b,c", "--columns y,y_pred"),
    ("y,pred,mean/1,2,3", "score a.csv", "Name one with --mean", "--mean pred"),
    ("y,q0.1,q0.9/1,3,2", "score a.csv --quantiles q*", "--sort-quantiles", None),
    ("id,y,y_pred/a,1,2/#b,1,2", "score a.csv", '--id "id"', None),
    (
        ",y,y_pred/2024-01-01,1,2/2024-01-02,3,3",
        "score a.csv --time date",
        '--time ""',
        "!--time date",
    ),
    ("id,s,y,y_pred/a,1,1,2/a,2,1,3", "score a.csv --id id", "--run", "--run s"),
    ("y,y_pred/1,2/2,2", "score a.csv --transform log --stream", "Leave out --stream", "!--stream"),
    (
        "y,y_pred,y_std/1,2,0/2,2,1/3,4,1",
        "recalibrate fit a.csv",
        'method "affine"',
        "--method affine",
    ),
    (f"id,y,y_pred/{ROWS}", "recalibrate fit a.csv", 'method "conformal"', "--method conformal"),
    ("t,a,b/x,1,/z,2,3", f"{SCORES} *", "--drop-missing", None),
    ("t,a,b,c/x,1,,2/z,2,,3", f"{SCORES} * --drop-missing", "--ignore b", None),
    ("t,a,b c/x,1,OOM/z,2,OOM/w,1,.9", f"{SCORES} *", "--ignore 'b c'", None),
    ("m,t,v/a,x,1/a,z,2/b,x,/b,z,", f"{SCORES} v --model-column m", "--where 'm!=b'", None),
    ("t,a,b/x,1,2/z,2,3", f"{SCORES} * --aggregate geometric", "--baseline", "--baseline a"),
    (
        "t,a,b/x,-1,-2/z,0,-3",
        f"{SCORES} * --baseline a --aggregate geometric",
        "--aggregate mean",
        "!--aggregate geometric",
    ),
    (
        "t,a,b/x,1,2/z,2,3/w,1,1/v,3,2",
        f"{SCORES} * # 3 tasks",
        "some tasks with --where",
        "--where t!=v",
    ),
    (
        "y,a,b,c/1,2,3,4/2,2,5,4/4,1,3,3",
        "compare a.csv --mean a --mean b --mean c --baseline a # 1000 replicates",
        "at most 500 --resamples",
        "--resamples 300",
    ),
    ("y_pred,s/1,a/2,a", "select a.csv -k 1 --max-per-cluster 1", "--cluster", "--cluster s"),
]


@pytest.mark.parametrize(("text", "command", "advice", "flags"), ADVICE, ids=[x[2] for x in ADVICE])
def test_advice_works(cli, refused, monkeypatch, text, command, advice, flags):
    Path("a.csv").write_text(text.replace("/", "\n"))
    command, _, limit = command.partition(" # ")
    if limit:
        monkeypatch.setattr(
            limits, "GROUPS" if "tasks" in limit else "REPLICATES", int(limit.split()[0])
        )
    message = refused(*command.split())
    assert advice in message
    if flags and flags.startswith("!"):
        command, flags = command.replace(flags[1:], ""), advice if advice.endswith('"') else " "
    result = cli(*command.split(), *shlex.split(flags or advice))
    assert result.code == 0 or re.search("error: .*", result.err)[0] not in message
    assert result.code == 0 or "at least two models" in result.err, result.err


def test_the_advice_on_sheets_and_encodings(refused, scored):
    book = openpyxl.Workbook()
    for sheet, mean in ((book.active, 2), (book.create_sheet("Second"), 5)):
        sheet.append(["y", "y_pred"])
        sheet.append([1, mean])
    book.save("a.xlsx")
    assert "--sheet" in refused("score", "a.xlsx")
    assert scored("a.xlsx", "--sheet", "second")["mae"] == 4
    assert 'Did you mean "Second"' in refused("score", "a.xlsx", "--sheet", "secnd")
    book.active.sheet_state = "hidden"
    book.active = 1
    book.save("a.xlsx")
    assert scored("a.xlsx")["mae"] == 4
    Path("a.csv").write_bytes("id,y,y_pred\né,1,2".encode("cp1252"))
    assert "--text-encoding: cp1252" in refused("score", "a.csv")
    assert scored("a.csv", "--text-encoding", "cp1252")["mae"] == 1
