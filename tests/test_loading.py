"""A damaged file names its fault."""

import json
from pathlib import Path

import pytest

import calipers as cp


def write(text, name="a.csv"):
    Path(name).write_bytes(text.replace("/", "\n").encode())
    return name


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("recalibration", ["parameters", 0, "radius"], -1),
        ("scores", ["rows", 0, "value"], "x"),
        ("comparison", ["settings", "better"], None),
        ("results", ["pooled"], None),
    ],
)
def test_a_damaged_result_names_its_field(tmp_path, name, path, value):
    stored = inner = json.loads((Path(__file__).parent / f"stored/{name}-1.json").read_text())
    for step in path[:-1]:
        inner = inner[step]
    inner[path[-1]] = value
    (tmp_path / "x.json").write_text(json.dumps(stored))
    with pytest.raises(cp.InputError, match=rf"\.{path[-1]}`"):
        cp.load(tmp_path / "x.json")


def test_a_fix_without_a_factor_is_refused_and_sorted_keys_open(cli, refused, model):
    stored = cp.recalibrate(*model).to_dict()
    stored["parameters"][0]["factor"] = None
    Path("fix.json").write_text(json.dumps(stored))
    assert "factor" in refused("recalibrate", "apply", "fix.json", write("y_pred,y_std/1,1"))
    run = json.loads((Path(__file__).parent / "stored/results-1.json").read_text())
    Path("run.json").write_text(json.dumps(run, sort_keys=True))
    assert cli("score", "run.json").code == 0
