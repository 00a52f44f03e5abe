"""Random tables, as other libraries write them and as calipers does."""

import csv
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calipers as cp
from calipers.reading.request import Request
from calipers.reading.sources import Opener

AWKWARD = list("ab,;|\"'\n\r\t#é 1.")


def table(rng):
    n = int(rng.integers(1, 25))
    numbers = rng.normal(size=(3, n)) * 10.0 ** rng.integers(-3, 5)
    numbers = numbers.round(rng.choice([0, 1, 3, 6]))
    letters = AWKWARD if rng.random() < 0.3 else list("abc")
    notes = ["".join(rng.choice(letters, rng.integers(4))) for _ in range(n)]
    columns = {"y": numbers[0], "y_pred": numbers[1], "y_std": np.abs(numbers[2]), "note": notes}
    return pd.DataFrame({name: columns[name] for name in rng.permutation(list(columns)).tolist()})


def by_pandas(frame, path, pick):
    options = {"sep": pick(*",;\t| "), "index": pick(True, False), "index_label": pick(None, False)}
    options |= {"decimal": pick(*"..,"), "quoting": pick(0, 1, 2), "lineterminator": "\r\n"}
    frame.to_csv(path, encoding=pick("utf-8", "utf-8-sig"), **options)


def by_polars(frame, path, pick):
    options = {
        "separator": pick(*",;\t"),
        "quote_style": pick("necessary", "always", "non_numeric"),
    }
    pl.from_pandas(frame).write_csv(path, include_bom=pick(True, False), **options)


def by_numpy(frame, path, pick):
    frame, mark = frame.drop(columns="note"), pick(*", \t;")
    options = {"fmt": pick("%.18e", "%16.6f", "%s"), "comments": pick("# ", "#", "")}
    header = pick("", "made by a script\n") + mark.join(frame)
    np.savetxt(path, frame, delimiter=mark, header=header, footer=pick("", "", "end"), **options)


def by_csv(frame, path, pick):
    with open(path, "w", newline=pick("", "\r\n")) as file:
        writer = csv.writer(file, pick("excel", "excel-tab", "unix"))
        writer.writerows([list(frame), *frame.to_numpy().tolist()])


CAUSES = "decimal|one more cell|could be a comment|fewer cells|is missing"


@pytest.mark.parametrize("writer", [by_pandas, by_polars, by_numpy, by_csv])
def test_a_table_gives_the_clean_result_or_a_cause(tmp_path, writer):
    read = 0
    for seed in range(200):
        rng, path = np.random.default_rng(seed), tmp_path / f"{seed}.txt"
        writer(frame := table(rng), path, lambda *x, rng=rng: x[rng.integers(len(x))])
        try:
            with warnings.catch_warnings(action="ignore"):
                data = cp.read(path)
        except cp.InputError as error:
            with pytest.raises(cp.InputError, match=CAUSES):
                raise error
            continue
        found = [data.targets, data.models[str(seed)].mean, data.models[str(seed)].std]
        np.testing.assert_allclose(
            found, frame[["y", "y_pred", "y_std"]].T, 1e-12, err_msg=str(seed)
        )
        read += 1
    assert read > 150


def cells(path):
    source = Opener(Request()).open(str(path))
    return [source.header, *(list(row) for _, row in source.as_text())]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(60))
def test_what_apply_writes_is_read_back(cli, seed):
    rng = np.random.default_rng(seed)
    frame, ending = table(rng), rng.choice(["csv", "tsv", "csv.gz", "jsonl"])
    radius = [None, 1.0, 0.125, float(rng.random())][seed % 4]
    fix = cp.recalibrate([1, 2], cp.Normal([0, 0], std=[1, 1]), method="conformal").to_dict()
    Path("fix.json").write_text(
        json.dumps(fix | {"parameters": [{"group": None, "radius": radius}]})
    )
    if ending == "jsonl":
        frame.to_json("in", orient="records", lines=True)
    else:
        frame.to_csv("in", sep=";", decimal=rng.choice(list(".,")), index=False, quoting=1)
    assert cli("recalibrate", "apply", "fix.json", "in", "-o", f"out.{ending}").code == 0
    assert [row[:-2] for row in cells(f"out.{ending}")] == cells("in")
    options = {"lower": "calibrated_lower", "upper": "calibrated_upper", "level": 0.95}
    expected = cp.load("fix.json").apply(cp.read("in").models["in"])
    if ending == "tsv" and "," in str(cells("in")[1:]) and frame.y.round(3).equals(frame.y):
        return  # Without its semicolons, 1,234 is rightly ambiguous.
    np.testing.assert_array_equal(
        cp.read(f"out.{ending}", **options).models["out"].upper, expected.upper
    )
