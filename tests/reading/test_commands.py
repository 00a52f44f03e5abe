"""Every command that a finding or a page suggests runs as pasted, through to a repaired file."""

import html
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calipers.results.document import COMMAND

MEMBERS = "--members 'm_*'"
LONG = "--quantiles value --quantile-level level --id name"
CASES = {
    "normal": "'my file.csv' --std narrow",
    "ensemble": f"members.csv {MEMBERS}",
    "groups": "'my file.csv' --std patchy --by 'the lab'",
    "wild rows": "wild.csv --std narrow",
    "weights": f"members.csv {MEMBERS} --weight w",
    "scale": f"members.csv {MEMBERS} --transform log10",
    "models": "models.csv --std narrow --model-column method --id name",
    "pattern": "'runs/{model}/{run}.csv' --std narrow --id name",
    "parts": "'runs/{model}/*.csv' --std narrow --where model=a",
    "field": "'runs/{method}/{run}.csv' --std narrow --id name --model-column method",
    "tasks": "'runs/a/{task}.csv' --std narrow --where task!=2",
    "truth": "blind.csv --std narrow --truth 'my file.csv' --id name --where 'the lab!=x'",
    "long": f"long.csv {LONG}",
    "interval": "'my file.csv' --lower low --upper high --level 0.8",
}


@pytest.fixture(autouse=True)
def files(cli, rng):
    mean, lab = rng.normal(20, 2, 400), np.array(list("wxyz") * 100)
    rows = pd.DataFrame({"name": [f"n{at}" for at in range(400)], "y": rng.normal(mean, 0.5)})
    frame = rows.assign(y_pred=mean, narrow=0.2, patchy=np.where(lab == "w", 0.15, 0.5))
    frame = frame.assign(low=mean - 0.2, high=mean + 0.2, **{"the lab": lab})
    frame.to_csv("my file.csv", index=False)
    frame.assign(y=frame.y + 100 * (frame.index < 3)).to_csv("wild.csv", index=False)
    frame.drop(columns=["y", "the lab"]).to_csv("blind.csv", index=False)
    members = {f"m_{at}": rng.normal(mean, 0.2) for at in range(25)}
    rows.assign(**members, w=1 + np.arange(400) % 2).to_csv("members.csv", index=False)
    pd.concat(frame.assign(method=x) for x in ("it's a", "b")).to_csv("models.csv", index=False)
    quantiles = {0.1: -0.2, 0.5: 0, 0.9: 0.2}.items()
    long = pd.concat(rows.assign(level=level, value=mean + x) for level, x in quantiles)
    long.to_csv("long.csv", index=False)
    for path in map(Path, ("runs/a/0.csv", "runs/a/1.csv", "runs/a/2.csv", "runs/b/0.csv")):
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(path, index=False)


def coverage():
    """That of repaired.csv, as a share of what it should be."""
    frame = pd.read_csv("repaired.csv").dropna()
    if "calibrated_std" in frame:
        half = 1.96 * frame.calibrated_std
        frame["y_pred"] = frame.get("calibrated_mean", frame.get("y_pred"))
        frame["calibrated_lower"], frame["calibrated_upper"] = (
            frame.y_pred - half,
            frame.y_pred + half,
        )
    targets = frame.y if "y" in frame else pd.read_csv("my file.csv").y
    held = targets.between(frame.calibrated_lower, frame.calibrated_upper).mean()
    return held / json.loads(Path("fix.json").read_text())["level"]


@pytest.mark.parametrize("case", CASES)
def test_those_of_a_finding(cli, case):
    scores = json.loads(cli("score", *shlex.split(CASES[case]), "--format", "json").out)
    commands = next(filter(None, (COMMAND.findall(x["message"]) for x in scores["findings"])))
    for command in commands:
        result = cli(*shlex.split(command)[1:])
        assert result.code == 0, (command, result.err)
    assert coverage() == pytest.approx(1, abs=0.03)


def test_what_a_fix_cannot_honour_is_refused(cli, refused):
    fit = "recalibrate", "fit", "my file.csv", "--method", "conformal", "-o"
    assert "saved as .json" in refused(*fit, "fix.html")
    cli(*fit, "fix.json")
    apply = "recalibrate", "apply", "fix.json", "my file.csv"
    assert "has the transform none" in refused(*apply, "--transform", "log")


@pytest.mark.slow
@pytest.mark.parametrize("medium", ["terminal", "page"])
@pytest.mark.parametrize("case", ["normal", "ensemble", "groups"])
def test_pasted_into_a_shell(cli, case, medium):
    if medium == "page":
        cli("report", *shlex.split(CASES[case]))
        found = re.findall('"command">(.*?)<', Path("report.html").read_text())
        commands = list(map(html.unescape, found))
    else:
        text = cli("score", *shlex.split(CASES[case])).out
        commands = re.findall(r"^ +(calipers (?:.*\\\n)*.*)", text, flags=re.MULTILINE)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    for command in commands:
        subprocess.run(command, shell=True, env=os.environ | path, check=True)
    assert coverage() == pytest.approx(1, abs=0.03)
