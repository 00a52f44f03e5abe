"""What is written is whole, harms no input, and suits the platform."""

import copy
import io
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import calipers as cp
from calipers.cli import main
from calipers.runtime import shell

EXAMPLE = Path(__file__).parents[2] / "examples/forest.csv"
STORED = Path(__file__).parents[1] / "stored"


def test_redirected_input_is_not_replaced(tmp_path):
    (path := tmp_path / "in.csv").write_text("y,y_pred\n1,2\n")
    with path.open() as file:
        command = [sys.executable, "-m", "calipers", "score", "-", "-o", path]
        result = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert (result.returncode, path.read_text()) == (2, "y,y_pred\n1,2\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device")
def test_a_full_disk_names_the_file(refused):
    assert "/dev/full: No space" in refused("score", EXAMPLE, "--metrics", "mae", "-o", "/dev/full")


def test_sigterm_leaves_no_scratch_file(cli, monkeypatch):
    def interrupted(path, *_, **__):
        path.touch()
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Path, "write_text", interrupted)
    assert cli("score", EXAMPLE, "--metrics", "mae", "-o", "out.json").code == 143
    assert os.listdir() == []


@pytest.mark.parametrize("kind", ["selection", "campaign", "leaderboard", "comparison", "scores"])
def test_a_null_anywhere_is_shown_or_refused(kind, tmp_path):
    stored, refusals = json.loads((STORED / f"{kind}-c004448.json").read_text()), 0
    for part, rows in stored.items():
        for key in rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else ():
            damaged = copy.deepcopy(stored)
            damaged[part][0][key] = None
            (tmp_path / "x.json").write_text(json.dumps(damaged))
            try:
                result = cp.load(tmp_path / "x.json")
            except cp.InputError:
                refusals += 1
            else:
                assert str(result) and result._repr_html_()
    assert refusals


def test_windows_does_not_expand_a_glob_of_columns(cli, monkeypatch, capsys):
    Path("a.csv").write_text("task,a,b\nx,1,2\ny,2,4\n")
    monkeypatch.setattr(
        sys, "argv", ["calipers", "leaderboard", "a.csv", "--value", "*", "--better", "lower"]
    )
    home = sys.modules["typer.core"]
    monkeypatch.setattr(home, "os", type("Windows", (), vars(os) | {"name": "nt"}))
    with pytest.raises(SystemExit):
        main()
    assert "2 models on 2 tasks" in capsys.readouterr().out


def test_data_is_utf8_under_any_code_page(cli, monkeypatch):
    Path("a.csv").write_text("g,y,y_pred,y_std\n東京,1,2,1\n東京,3,2,1\n", encoding="utf-8")
    assert cli("recalibrate", "fit", "a.csv", "-o", "fix.json").code == 0
    for command in ("recalibrate apply fix.json a.csv", "score a.csv --by g --format csv"):
        monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        with pytest.raises(SystemExit):
            main(command.split())
        out.flush()
        assert "東京" in out.buffer.getvalue().decode()


def test_a_suggested_command_pastes_on_windows(cli, monkeypatch):
    Path("my model.csv").write_bytes(EXAMPLE.read_bytes())
    monkeypatch.setattr(shell, "sys", type("Windows", (), {"platform": "win32"}))
    shown = cli("score", "my model.csv").out
    assert 'calipers recalibrate apply fix.json "my model.csv" -o repaired.csv\n' in shown
    assert "\\\n" not in shown


def write(text, name="a.csv"):
    Path(name).write_bytes(text.replace("/", "\n").encode())
    return name


def test_an_output_is_no_input_keeps_its_mode_and_has_its_format(cli, refused):
    Path("parts").mkdir()
    write("y,y_pred/1,2/2,4", "parts/a.csv")
    for inputs in (["parts", "--stream"], ["parts/{model}.csv"]):
        assert "also an input" in refused("score", *inputs, "-o", "parts/a.csv")
    Path("out.json").touch(0o600)
    for ending in ("json", "tsv", "html"):
        assert cli("score", "parts/a.csv", "-o", f"out.{ending}").code == 0
    assert stat.S_IMODE(Path("out.json").stat().st_mode) == 0o600
    assert pd.read_csv("out.tsv", sep="\t").value[1] == 1.5
    assert Path("out.html").read_text().startswith("<!doctype html>")
    for ending in ("xlsx", "parquet"):
        assert "results are written as" in refused("score", "parts/a.csv", "-o", f"out.{ending}")
