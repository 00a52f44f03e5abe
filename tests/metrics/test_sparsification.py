"""AUSE, against the area between its two curves."""

import numpy as np
import pytest
from scipy.integrate import quad

import calipers as cp


def test_it_is_the_area_between_the_curves(rng):
    stds = rng.random(12) + 0.1
    errors = np.abs(rng.normal(0, stds))

    def mae(share, order):
        return np.clip(12 * share - np.arange(12), 0, 1) @ errors[order] / (12 * share)

    ends = np.arange(1, 12) / 12
    area = quad(lambda x: mae(x, stds.argsort()) - mae(x, errors.argsort()), 0, 1, points=ends)[0]
    found = cp.metrics.ause(0 * errors, cp.Normal(errors, std=stds))
    assert found == pytest.approx(area / errors.mean(), abs=1e-9)
