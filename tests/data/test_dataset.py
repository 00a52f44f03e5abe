"""Files, frames and arrays make the same dataset."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calipers as cp

EXAMPLE = Path(__file__).parents[2] / "examples/gp.csv"


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_a_frame_gives_what_its_file_gives(cli, library):
    frame = pd.read_csv(EXAMPLE).assign(
        site=lambda f: (f.patient % 40).astype(float),
        day=lambda f: pd.Timestamp("2024-03-01") + pd.to_timedelta(f.patient % 2, "D"),
        is_odd=lambda f: f.fold % 2 == 1,
        w=lambda f: 1 + f.patient % 3,
    )
    frame.to_csv("model.csv", index=False)
    flags = "--by day --by is_odd --cluster site --weight w --id patient -o out.json"
    assert cli("score", "model.csv", *flags.split()).code == 0
    given = {
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "arrow": pl.from_pandas(frame).to_arrow(),
    }
    data = cp.read(given[library], by=["day", "is_odd"], cluster="site", weight="w", id="patient")
    scores, stored = cp.score(data), cp.load("out.json")
    assert (scores.rows, scores.settings) == (stored.rows, stored.settings)
    assert scores.get("mae", group="2024-03-02 / True").n > 0


def test_a_dataset_takes_no_arrays_beside_it():
    data = cp.read(EXAMPLE)
    with pytest.raises(cp.InputError, match='weight="COLUMN"'):
        cp.score(data, sample_weight=np.ones(442))
    with pytest.raises(cp.InputError, match="holds its own predictions"):
        cp.compare(data, data.targets)
    assert cp.score(pickle.loads(pickle.dumps(data))) == cp.score(data)


@pytest.mark.parametrize("noise", [np.float32(2), np.int64(2), np.array(2.0)])
def test_one_number_of_any_type_serves_all_rows(noise):
    assert cp.metrics.mase([1, 2], [2, 5], scale=noise) == 1
