"""A quick, seeded part of the simulation study. The bands allow for its fewer trials."""

import pytest

from studies import inferring, real, structured
from studies.comparisons import false_winners, power, power_of_ranks
from studies.coverage import DEFAULT, coverage, streamed_coverage
from studies.faults import FAULTS, reported
from studies.populations import assays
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


@pytest.mark.parametrize(
    "case",
    [
        "3 seeds, spread 10%",
        "5×5, ridge on 60 features",
        "AR(0.9), 200 steps, 5 series",
        "daily AR(0.7), 200 steps, 1 series",
    ],
)
def test_seeds_folds_and_time(case):
    held, won = structured.honesty(case, 250, draws=40)
    assert min(held) >= 0.89
    assert max(won) <= 0.1


def test_honesty_is_not_bought_with_width():
    assert structured.power_of_seeds(5, 50) >= 0.9
    assert max(structured.price_of_time(200, 100)) <= 1.2


def test_real_errors(shared):
    *_, heavy, _, _ = assays()
    assert real.held(heavy, ["rmse"], 400, 200)[0].held >= 0.8
    assert min(cell.held for cell in real.held(heavy, real.CUTS, 400, 100)) >= 0.85
    assert real.mean_of_small_groups(heavy, 5, 100).held >= 0.9
    assert real.false_winners_by_nll("BLAT_ECOLX_Stiffler_2015", 100, 300) <= 0.08


def test_rank_correlations_have_power_on_few_rows():
    assert power_of_ranks(50, 0.5, 400) >= 0.6


@pytest.mark.parametrize("case", ["8 laboratories, at 0.3", "five seeds, stacked"])
def test_undeclared_structure_makes_no_false_winners(case):
    naive, false, held, power, with_flags = inferring.undeclared(case, 150)
    assert (naive > 0.2, false <= 0.09, held >= 0.9, power >= with_flags - 0.05) == (True,) * 4
