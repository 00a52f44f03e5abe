"""The same invariants, put to every metric in the catalogue."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import calipers as cp
from calipers.data.predictions import Point
from calipers.metrics.kinds import RowMetric
from calipers.metrics.lookup import by_key
from calipers.metrics.record import CATALOGUE

# How a value changes when targets, means and stds are multiplied by c: by c to this power.
POWERS = dict.fromkeys(CATALOGUE, 0) | {"mse": 2}
POWERS |= dict.fromkeys(
    ["rmse", "mae", "max_error", "bias", "crps", "wis", "regret", "interval_score"], 1
)
POWERS |= dict.fromkeys(["interval_width", "selected_mean_at_k", "top_k_mean", "top_k_max"], 1)
POWERS |= dict.fromkeys(["pinball", *(name for name in CATALOGUE if name.startswith("wis_"))], 1)
POWERS |= dict.fromkeys(["mase", "msis", "rmsse"], 1)  # Their scale is held fixed here.
POWERS |= dict.fromkeys(["distance", "energy_score", "twcrps"], 1)
DIVIDE_BY_THE_TARGETS = {"mape", "smape", "wql", "wape"}
MOVE_WITH_THE_ORIGIN = {"selected_mean_at_k", "top_k_mean", "top_k_max"}


# These two mean nothing for single numbers. test_vectors.py has their invariants.
@pytest.fixture(params=sorted(CATALOGUE.keys() - {"cosine", "variogram_score"}))
def metric(request):
    return CATALOGUE[request.param]


@pytest.fixture
def columns(rng):
    """Targets, means and stds with many ties, which every number type holds exactly."""
    means = rng.integers(-12, 13, 240) / 4
    targets = means + rng.integers(-6, 7, 240) / 4
    return np.where(targets, targets, 0.25), means, rng.integers(2, 9, 240) / 4


def value(metric, targets, means, stds, **options):
    return metric(targets, cp.Normal(means, std=stds), **options, **scale_for(metric))


def scale_for(metric):
    return {"scale": 2.0} if metric.scaled else {}


def scored(*arguments, metrics, **options):
    return cp.score(*arguments, metrics=metrics, **options, **scale_for(metrics))


def test_row_order_does_not_matter(metric, columns, rng):
    order = rng.permutation(240)
    shuffled = value(metric, *(column[order] for column in columns))
    assert shuffled == pytest.approx(value(metric, *columns), rel=1e-11)


@pytest.mark.parametrize(
    "convert",
    [list, np.float16, pd.Series, pl.Series, lambda x: x[:, None], lambda x: x.repeat(2)[::2]],
    ids=["list", "float16", "pandas", "polars", "column", "strided"],
)
def test_input_types_do_not_matter(metric, columns, convert):
    converted = value(metric, *map(convert, columns))
    assert type(converted) is float
    assert converted == value(metric, *columns)


def test_weights_equal_repeats(metric, columns, rng):
    copies = rng.integers(0, 4, 240)
    if not metric.weighted:
        with pytest.raises(cp.InputError, match="takes no sample weights"):
            value(metric, *columns, sample_weight=copies)
        return
    repeated = value(metric, *(column.repeat(copies) for column in columns))
    if metric.name == "pairwise_xent":  # A row is not paired with its own copy.
        repeated -= np.log(2) * (copies * (copies - 1) / 2).sum() / copies.sum() ** 2
    for unit in (1, 1e-9):
        weighted = value(metric, *columns, sample_weight=copies * unit)
        assert weighted == pytest.approx(repeated, rel=1e-10)


@pytest.mark.parametrize("unit", [2.0**-60, 2.0**50])
def test_a_change_of_units_changes_only_the_units(metric, columns, unit):
    in_units = {
        name: x * unit for name, x in metric.parameters.items() if name in ("eps", "threshold")
    }
    rescaled = value(metric, *(column * unit for column in columns), **in_units)
    original = value(metric, *columns)
    if metric.name == "pairwise_xent":
        assert rescaled != pytest.approx(original)
    elif metric.name == "nll":
        assert rescaled == pytest.approx(original + np.log(unit))
    else:
        assert rescaled / unit ** POWERS[metric.name] == pytest.approx(original, rel=1e-9)


def test_a_large_offset_costs_no_precision(metric, columns):
    targets, means, stds = columns
    if metric.name == "direction_accuracy":
        assert value(metric, targets + 1e9, means + 1e9, stds) == 1
        return
    if metric.name == "kge":  # The ratio of the means becomes 1.
        assert value(metric, targets + 1e9, means + 1e9, stds) > value(metric, *columns)
        return
    if metric.name in DIVIDE_BY_THE_TARGETS:
        assert 0 < value(metric, targets + 1e9, means + 1e9, stds) < 1e-8
        return
    options = {"threshold": 1e9 + 0.5} if "threshold" in metric.parameters else {}
    moved = value(metric, targets + 1e9, means + 1e9, stds, **options)
    moved -= 1e9 * (metric.name in MOVE_WITH_THE_ORIGIN)
    assert moved == pytest.approx(value(metric, *columns), rel=1e-6)


def test_inputs_are_left_unchanged(metric, columns):
    before = [column.copy() for column in columns]
    scored(columns[0], cp.Normal(columns[1], std=columns[2]), metrics=metric, n_resamples=40)
    if metric.applies_to(Point([0])):  # A bare array is not copied.
        scored(columns[0], columns[1], metrics=metric, n_resamples=40)
        metric(columns[0], columns[1], **scale_for(metric))
    np.testing.assert_array_equal(columns, before)


def test_the_interval_holds_the_value_and_keeps_to_the_range(metric, columns):
    (score,) = scored(columns[0], cp.Normal(columns[1], std=columns[2]), metrics=metric)
    assert score.value == value(metric, *columns)
    if metric.no_interval:
        assert (score.low, score.high, score.method) == (None, None, None)
        assert metric.no_interval in score.note
    else:
        assert metric.bounds[0] <= score.low <= score.value <= score.high <= metric.bounds[1]
        assert score.low < score.high


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("spread", [0, 1])
def test_tiny_input_gives_a_value_or_a_reason(metric, n, spread):
    prediction = cp.Normal(np.arange(n) / 2, std=np.full(n, spread))
    (score,) = scored(np.arange(n) % 2, prediction, metrics=metric, n_resamples=50)
    assert np.isfinite(score.value) or score.note.startswith("Undefined: ")
    assert "overflow" not in (score.note or "")


def test_its_key_finds_it_and_it_is_public(metric):
    assert by_key(metric.key).key == by_key(metric.name).key == metric.key
    assert getattr(cp.metrics, metric.name) is metric
    assert metric.formula


def test_a_group_has_the_value_of_its_own_rows(metric, columns):
    (targets, means, stds), group = columns, np.arange(240) % 2
    scores = scored(targets, cp.Normal(means, std=stds), by=group, metrics=metric, n_resamples=0)
    alone = value(metric, *(column[1::2] for column in columns))
    assert scores.get(metric.key, group=1).value == pytest.approx(alone, nan_ok=True)


def test_one_call_serves_every_group_of_a_metric_of_rows():
    """Otherwise it is called for each group, and a stream checks it on half of each batch."""
    of_rows = [x for x in CATALOGUE.values() if isinstance(x, RowMetric) and x.streams]
    assert {x.name: x.sliced for x in of_rows} == {x.name: True for x in of_rows}
