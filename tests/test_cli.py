import csv
import io
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calipers as cp

EXAMPLES = Path(__file__).parents[1] / "examples"
HOSTILE = ["=1+1", "[red]a|b", "\x1b[31mred", "<b>x</b>", "'); DROP TABLE t; --"]


@pytest.fixture(autouse=True)
def examples(cli):
    for name in ("gp.csv", "forest.csv"):
        shutil.copy(EXAMPLES / name, name)


def test_the_command_gives_what_the_function_gives(cli):
    frame = pd.read_csv("gp.csv").assign(
        w=lambda f: 1 + f.patient % 3, pair=lambda f: f.patient // 2
    )
    frame.to_parquet("gp.parquet")
    flags = (
        "--by fold --cluster pair --weight w --confidence 0.9 --resamples 200 --seed 4 -o out.json"
    )
    assert cli("score", "gp.parquet", *flags.split()).code == 0
    direct = cp.score(
        frame.y,
        {"gp": cp.Normal(frame.y_pred, std=frame.y_std)},
        by=frame.fold,
        cluster=frame.pair.astype(str),
        sample_weight=frame.w,
        confidence_level=0.9,
        n_resamples=200,
        rng=4,
    )
    assert cp.load("out.json").rows == direct.rows


def test_minimize(scored):
    assert (
        scored("gp.csv", "--metrics", "selected_mean_at_20", "--minimize")["selected_mean_at_20"]
        < 100
    )


def test_compare_with_a_baseline_and_a_margin(cli):
    flags = "--baseline gp --margin rmse=10 --metrics rmse,nll --format csv"
    rows = csv.DictReader(io.StringIO(cli("compare", "gp.csv", "forest.csv", *flags.split()).out))
    assert [(row["model_a"], row["verdict"]) for row in rows] == [
        ("forest", "equivalent"),
        ("forest", "b_better"),
    ]


@pytest.mark.parametrize("command", ["score", "compare"])
def test_names_stay_text(cli, command):
    rows = [[name, name, y, y * at] for at, name in enumerate(HOSTILE) for y in range(4)]
    pd.DataFrame(rows, columns=[HOSTILE[-1], "\x1b[2Jmodel", "y", "y_pred"]).to_csv(
        "a.csv", index=False
    )

    def shown(kind):
        result = cli(
            command, "a.csv", "--model-column", HOSTILE[-1], "--metrics", "mae", "--format", kind
        )
        assert "\x1b" not in result.out + result.err
        return result.out

    assert all(name in shown("table") for name in ["[red]a|b", "\\x1b[31mred", "<b>x</b>"])
    assert "=1+1" in {
        row.get("model") or row["model_a"] for row in json.loads(shown("json"))["rows"]
    }
    assert not [
        cell
        for row in csv.reader(io.StringIO(shown("csv")))
        for cell in row
        if cell.startswith("=")
    ]
    table = [line for line in shown("markdown").splitlines() if line.startswith("|")]
    assert len({line.replace("\\|", "").count("|") for line in table}) == 1
    assert "<b>" not in shown("markdown")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score nothing.csv", "does not exist"),
        ("score .", "is a folder"),
        ("score gp.csv --metrics rsme", 'Did you mean "rmse"'),
        ("score gp.csv --confidence 95", "Write 95% as 0.95"),
        ("score gp.csv --std y_std --var y_std", "Give one"),
        ("score gp.csv --target y --mean y", "is both"),
        ("score gp.csv -o gp.csv", "also an input"),
        ("score gp.csv -o no/such.json", "cannot write"),
        ("score gp.csv --truth forest.csv", "--truth needs --id"),
        ("score gp.csv --stream --metrics spearman", "needs every row at once"),
        ("compare gp.csv", "at least two models"),
        ("compare gp.csv forest.csv --margin 3", "rmse=0.05"),
        ("recalibrate apply gp.csv gp.csv", "not valid JSON"),
        ("bench nowhere --model Mean", "no folder and no published suite"),
        ("bench nowhere --model Oracle", "--view full"),
        ("bench nowhere --model no_module:thing", "cannot be loaded"),
    ],
)
def test_bad_input_exits_with_2(refused, arguments, message):
    assert message in refused(*arguments.split())


def test_a_column_where_every_value_differs_is_no_grouping(refused):
    pd.DataFrame({"y": np.arange(5000), "y_pred": 1}).to_csv("a.csv")
    for flags in ([], ["--stream"]):
        assert "5,000 groups, and the limit is 1,000" in refused(
            "score", "a.csv", "--by", "y", *flags
        )


def test_a_file_too_large_for_memory_is_sent_to_stream(refused, monkeypatch):
    monkeypatch.setattr("calipers.reading.reader._ROW_BYTES", 10**12)
    assert "--stream" in refused("score", "gp.csv")


def test_long_work_shows_a_bar_on_a_terminal_only():
    """The work here is one step, which tells nothing until it is done."""
    script = (
        "import calipers.runtime.progress as p, calipers as cp, time; p.PATIENCE_SECONDS = 0;"
        "cp.score([1, 2], [1, 4], metrics=lambda y, m: time.sleep(0.5) or 0.0, n_resamples=0)"
    )
    screen, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", script],
        stderr=terminal,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"Scoring" in shown.read(4096)
    assert (
        b"Scoring" not in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    )
