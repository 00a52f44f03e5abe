"""Scores beyond a threshold, against integration."""

import numpy as np
import pytest
from scipy import integrate, stats

import calipers as cp


@pytest.mark.parametrize("maximize", [True, False])
@pytest.mark.parametrize("target", [-1.0, 2.5])
@pytest.mark.parametrize(("family", "error"), [(stats.norm, 1e-9), (stats.logistic, 1e-3)])
def test_they_are_their_definitions(family, error, target, maximize):
    def brier(z):
        return (family.cdf(z, 0.5, 2) - (target <= z)) ** 2

    ends = (1.5, 80) if maximize else (-80, 1.5)
    arguments, options = ([target], family([0.5], [2])), {"threshold": 1.5, "maximize": maximize}
    expected = integrate.quad(brier, *ends, points=[np.clip(target, *ends)])[0]
    assert cp.metrics.twcrps(*arguments, **options) == pytest.approx(expected, abs=error)
    assert cp.metrics.brier(*arguments, **options) == pytest.approx(brier(1.5))


def test_a_value_at_the_threshold_reaches_it_from_either_side():
    arguments = [1], cp.Ensemble([[0, 1, 1, 1]])
    assert cp.metrics.brier(*arguments, threshold=1) == 1 / 16
    assert cp.metrics.brier(*arguments, threshold=1, maximize=False) == 0
