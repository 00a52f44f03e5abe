"""The scale of MASE pairs the past by time, and each cutoff has its own."""

import numpy as np
import pandas as pd
import pytest

import calipers as cp


def scale(times, values, season=1):
    """The scale that a forecast after this past gets."""
    past = pd.DataFrame({"t": times, "y": values})
    later = pd.DataFrame({"t": [times[-1] + (times[-1] - times[0])], "y": [0], "y_pred": [1]})
    data = cp.read(later, time="t", history=past, season=season)
    return 1 / cp.score(data, metrics="mase", n_resamples=0)["mase"].value


def test_a_pause_is_no_step():
    assert scale([1, 2, 3, 50, 51], [10, 11, 12, 100, 101]) == 1


@pytest.mark.parametrize(("step", "season"), [("h", 24), ("D", 7), ("MS", 12), ("B", 5), ("W", 1)])
def test_rows_that_are_absent_shift_no_pair(rng, step, season):
    times = pd.date_range("2001-01-01", periods=600, freq=step)
    values = pd.Series(10 * np.sin(np.arange(600) * 2 * np.pi / season) + rng.normal(size=600))
    is_kept = rng.random(600) > 0.05
    expected = values.where(is_kept).diff(season).abs().mean()
    assert scale(times[is_kept], values[is_kept].to_numpy(), season) == pytest.approx(expected)


def test_events_at_any_time_follow_each_other(rng):
    times, values = rng.random(50).cumsum(), rng.normal(size=50)
    assert scale(times, values) == pytest.approx(np.abs(np.diff(values)).mean())


@pytest.mark.parametrize("roles", [{}, {"by": "cutoff"}, {"id": "cutoff"}])
def test_each_cutoff_has_the_past_up_to_it(roles):
    past = pd.DataFrame({"t": range(1, 9), "y": [0, 1, 0, 1, 11, 1, 11, 1]})
    forecasts = past[4:].assign(cutoff=[4, 4, 6, 6], y_pred=1)
    data = cp.read(forecasts, time="t", history=past, **roles)
    rows = cp.score(data, metrics="mase", n_resamples=0).rows
    assert rows[0].value == pytest.approx((5 + 5 / 4.6) / 2)


def test_the_time_between_a_cutoff_and_its_forecast_is_not_yet_known():
    past = pd.DataFrame({"t": range(1, 9), "y": [0, 1, 0, 1, 11, 1, 11, 1]})
    data = cp.read(past[6:7].assign(origin=4, y_pred=1), time="t", history=past)
    assert cp.score(data, metrics="mase", n_resamples=0)["mase"].value == 10


def test_the_past_takes_the_suffix_of_the_times():
    past = pd.DataFrame({"t": pd.date_range("2020-01-15", periods=9, freq="31D"), "y": range(9)})
    data = cp.read(past[7:].assign(y_pred=7), time="t:month", history=past)
    assert cp.score(data, metrics="mase", n_resamples=0)["mase"].value == 0.5
