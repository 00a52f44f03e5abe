"""A quick, seeded part of the simulation study. The bands allow for its fewer trials."""

import pytest

from studies.comparisons import false_winners, power
from studies.coverage import DEFAULT, coverage, streamed_coverage
from studies.faults import FAULTS, reported
from studies.unequal import unequal

pytestmark = pytest.mark.slow


def test_default_intervals_hold_the_truth():
    cells = coverage(DEFAULT, 200, "Laplace", 300)
    assert {
        metric: cell.held for metric, cell in cells.items() if not 0.91 <= cell.held <= 0.99
    } == {}


@pytest.mark.parametrize(("rows", "cluster_size"), [(22, 1), (400, 10)])
def test_few_heavy_tailed_units(rows, cluster_size):
    assert coverage(["rmse"], rows, "Laplace", 600, cluster_size)["rmse"].held >= 0.9


@pytest.mark.parametrize("case", ["sorted", "clusters"])
def test_streamed_intervals(case):
    assert 0.91 <= streamed_coverage(case, 300).held <= 0.99


@pytest.mark.parametrize("metric", ["rmse", "spearman"])
def test_equal_models_seldom_have_a_winner(metric):
    assert false_winners(metric, 50, 300) <= 0.065


def test_power_is_near_the_t_tests():
    ours, theirs = power(50, 1.4, 400)
    assert ours >= theirs - 0.05


def test_findings():
    assert max(reported(None, rows, 150)[1] for rows in (50, 300)) <= 0.08
    assert min(reported(fault, 1000, 30)[0] for fault in FAULTS) >= 0.9


@pytest.mark.parametrize("design", ["3 clusters of 200, 37 of 2", "mean of groups of 500, 500, 5"])
def test_unequal_units(design):
    cells, accused = unequal(design, 100)
    assert min(cells["bias"].held, cells["coverage_0.95"].held) >= 0.9
    assert accused <= 0.08
