"""Intervals over time, and a lead that changes hands."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp
from studies import structured


def codes(result):
    return [finding.code for finding in getattr(result, "scores", result).findings]


def test_time_takes_the_mean_square_of_the_first_cosines(rng):
    from scipy.fft import dct

    errors = structured.series(rng, 200, 1, 0.8)["targets"]
    found = cp.score(np.zeros(200), errors, time=np.arange(200), metrics="bias")["bias"]
    waves = int(found.method.split()[-2])
    plain = np.sqrt(np.mean(dct(errors, norm="ortho")[1 : waves + 1] ** 2) / 200)
    assert 3 <= waves < 25
    assert found.standard_error == pytest.approx(plain)
    assert found.high - found.low > 2.02 * stats.t.ppf(0.975, waves) * plain


def test_the_lead_changes_hands(rng):
    time, errors = np.arange(300), rng.normal(size=(2, 300))
    turned = errors * np.where([time >= 200, time < 200], 3, 1)
    result = cp.compare(0 * time, dict(zip("ab", turned, strict=True)), time=time, metrics="mae")
    (message,) = (x.message for x in result.scores.findings if x.code == "lead_changes")
    assert abs(int(message.split()[6].rstrip(".")) - 200) < 8
    assert "Before that, a has the better mae" in message
    assert "Errors change so slowly here" in " ".join(str(result).split())
    steady = cp.compare(0 * time, {"a": errors[0], "b": 2 * errors[1]}, time=time, metrics="mae")
    assert "lead_changes" not in codes(steady)
    assert "slowly" not in str(steady)


def test_series_that_are_the_sample_need_no_time(rng):
    series, step = np.indices((100, 24)).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": series, "ds": step, "y": rng.normal(size=2400)})
    frame["y_pred"] = frame.y + rng.normal(size=(100, 24)).cumsum(axis=1).ravel()
    assert cp.score(cp.read(frame, cluster="unique_id"), metrics="mae").settings["inferred"] == {}
    assert cp.score(cp.read(frame), metrics="mae").settings["inferred"] == {"cluster": "unique_id"}
