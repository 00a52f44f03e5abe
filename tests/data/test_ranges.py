"""A column of numbers is cut into ranges."""

import pandas as pd
import pytest

import calipers as cp
from studies.shapes import with_columns


@pytest.fixture
def frame(rng):
    return with_columns(rng, 600, 8, growth=3)


def test_ranges_are_pandas_and_stay_in_order(frame):
    found = cp.score(cp.read(frame, by=["x7:4", "x0"]), metrics="mae", n_resamples=0)
    expected = (
        (frame.y - frame.y_pred).abs().groupby([pd.qcut(frame.x7, 4), frame.x0], observed=True)
    )
    assert [x.value for x in found if x.group] == pytest.approx(expected.mean().tolist())
    tied = cp.read(frame.assign(x7=frame.x7.clip(0.5).round(1)), by="x7:4")
    assert tied.roles["by"].sorted_names()[0] == "0.5"


@pytest.mark.parametrize(("by", "message"), [("x0:3", "is not a number"), ("x7:1", "at least 2")])
def test_what_has_no_ranges_is_refused(frame, by, message):
    with pytest.raises(cp.InputError, match=message):
        cp.read(frame, by=by)
