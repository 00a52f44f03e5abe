"""Intervals that hold however often one looks."""

import numpy as np
import pytest

import calipers as cp


@pytest.mark.parametrize("rows", [100, 400, 5000])
def test_a_sequential_interval_is_the_confidence_sequence(rng, rows):
    errors = np.r_[(half := rng.normal(size=rows // 2)), -half]
    found = cp.score(np.zeros(rows), errors, metrics="bias", sequential=400)["bias"]
    r = (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 400
    width = errors.std(ddof=1) * np.sqrt(
        2 * (rows * r + 1) / (rows**2 * r) * np.log(np.sqrt(rows * r + 1) / 0.05)
    )
    assert width <= found.high == pytest.approx(width, rel=0.04)


def test_sequential_verdicts_match_their_intervals_and_need_plain_rows(rng, refused):
    errors = rng.normal(size=(3, 300))
    for ratio in np.linspace(1.1, 1.6, 8):
        models = dict(zip("abc", errors * [[1], [ratio], [1]], strict=True))
        for row in cp.compare(np.zeros(300), models, metrics=["mae", "max_error"], sequential=400):
            assert row.low is None or (row.verdict == "undecided") == (row.low <= 0 <= row.high)
    with pytest.raises(cp.InputError, match="takes no --time"):
        cp.compare(np.zeros(300), models, time=np.arange(300), sequential=400)
    assert "--sequential" in refused("score", "x.csv", "--stream", "--sequential", 9)
