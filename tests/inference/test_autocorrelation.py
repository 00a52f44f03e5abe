"""Cycles are found where they are, and nowhere else."""

import numpy as np

from calipers.inference.autocorrelation import cycle

# Twenty series in one period, and one more in another.
PLACES, SIZES = np.r_[0:1500, 3000:4500], np.repeat([15, 1], 1500)


def test_a_period_with_fewer_rows_makes_no_cycle(rng):
    found = [cycle(rng.normal(size=(2, 3000)) * SIZES, PLACES)[0] for _ in range(100)]
    assert sum(period > 200 for period in found) <= 2


def test_a_cycle_is_still_found_there(rng):
    series = (rng.normal(size=(1, 3000)) + np.resize(rng.normal(size=168), 4500)[PLACES]) * SIZES
    assert cycle(series, PLACES)[0] == 168
