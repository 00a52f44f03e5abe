"""Metrics with arguments, and users' own."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer

import calipers as cp


def test_two_sets_of_levels_are_two_rows(model):
    chosen = [cp.metrics.wis.bind(levels=own) for own in [(0.05, 0.95), (0.25, 0.75)]]
    scores = cp.score(*model, metrics=chosen)
    assert [(row.metric, row.value) for row in scores] == [
        ("wis_0.05_0.95", chosen[0](*model)),
        ("wis_0.25_0.75", chosen[1](*model)),
    ]
    assert cp.score(*model, metrics=chosen[0])["wis"].value == chosen[0](*model)


def test_a_custom_direction_ranks_the_plot_also_after_saving(model, tmp_path):
    skill = cp.metrics.custom(lambda y, m: -np.abs(y - m).mean(), name="mae", better="higher")
    models = {"poor": model[1].mean + 1, "good": model[1].mean}
    cp.score(model[0], models, metrics=skill, n_resamples=0).save(tmp_path / "s.json")
    ax = cp.plots.ranking(cp.load(tmp_path / "s.json"), ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["good", "poor"]


@pytest.mark.parametrize("name", ["coverage_90", "hit_rate_1", "wis", "rmse", "coverage_0.95"])
def test_a_users_function_keeps_its_own_meaning_under_any_name(model, tmp_path, name):
    def function(targets, means):
        """A number of my own."""
        return 1234.5

    function.__name__, (targets, normal) = name, model
    quantiles = cp.Quantiles(np.column_stack([normal.quantile(p) for p in (0.1, 0.5)]), [0.1, 0.5])
    models, options = (
        {"a": normal, "b": quantiles},
        {"metrics": iter([function]), "n_resamples": 50},
    )
    page = cp.report(targets, models, path=tmp_path / "r.html", **options).read_text()
    assert "A number of my own." in page
    assert "misses by 123" not in page
    assert (
        cp.compare(targets, models, metrics=function, n_resamples=50).scores.rows[0].value == 1234.5
    )


def test_a_metric_is_an_ordinary_function(model):
    fitted = DummyRegressor().fit([[0]], [1])
    assert make_scorer(cp.metrics.rmse)(fitted, [[0]], [4]) == 3
    assert (
        pickle.loads(pickle.dumps(cp.metrics.rmse))
        is copy.deepcopy(cp.metrics.rmse)
        is cp.metrics.rmse
    )
    bound = pickle.loads(pickle.dumps(cp.metrics.coverage.bind(level=0.5)))
    assert bound(*model) == cp.metrics.coverage(*model, level=0.5)
    assert (bound.__name__, inspect.signature(bound).parameters["level"].default) == (
        "coverage",
        0.5,
    )
    assert pickle.loads(pickle.dumps(cp.metrics.custom(np.dot)))([1, 2], [3, 4]) == 11
