"""`date:month` and its kin mean the same for every column of labels."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp

DATES = pd.date_range("2023-12-25", periods=60)
FRAME = pd.DataFrame({"date": DATES, "y": np.arange(60.0) % 7, "y_pred": 3.0, "y_std": 1.0})
PERIODS = {
    "day": DATES.strftime("%Y-%m-%d"),
    "week": [f"{x.year}-W{x.week:02}" for x in DATES.isocalendar().itertuples()],
    "month": DATES.strftime("%Y-%m"),
    "year": DATES.strftime("%Y"),
}


@pytest.mark.parametrize("suffix", PERIODS)
@pytest.mark.parametrize("role", ["by", "cluster", "run", "task", "round", "time"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%dT23:30+09:00"])
def test_periods(role, suffix, spelling):
    frame = FRAME.assign(date=DATES.strftime(spelling))[::-1]
    labels = cp.read(frame, **{role: f"date:{suffix}"}).roles[role]
    assert list(labels.texts()) == list(PERIODS[suffix])[::-1]
    assert labels.sorted_names() == sorted(set(PERIODS[suffix]))


def test_sites_as_groups_in_memory_and_in_a_stream(cli, write):
    write("mutant,y,y_pred / H24C,1,2 / A3T,2,2 / H24A,3,3 / A3G,5,4")
    for stream in ([], ["--stream"]):
        lines = cli("score", "a.csv", "--by", "mutant:site", "--format", "csv", *stream).out
        assert lines.index("group,3,") < lines.index("group,24,")


def test_ranges_of_dates_serve_a_fix_too(tmp_path):
    data = cp.read(FRAME, by="date:2")
    names = ["2023-12-25 to 2024-01-23", "2024-01-23 to 2024-02-22"]
    assert data.roles["by"].sorted_names() == names
    cp.recalibrate(data, n_resamples=0).save(tmp_path / "fix.json")
    fix = cp.load(tmp_path / "fix.json")
    repaired = fix.apply(cp.Normal([0, 0], std=[1, 1]), by=["2024-02-01", "2024-01-01"])
    assert repaired.std.tolist() == [fix.parameters[name]["factor"] for name in names[::-1]]


@pytest.mark.parametrize(
    ("cells", "cause"), [(["01/02/2024", "02/01/2024"], "day or the month"), ([1, 2], "hold dates")]
)
def test_what_is_no_plain_date_is_refused(cells, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read(FRAME[:2].assign(date=cells), by="date:month")
