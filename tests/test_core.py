"""What the core promises: one pipeline, designs and predictions as additions, ordinary metrics."""

import ast
import copy
import inspect
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer

import calipers as cp
from calipers.inference.evaluate import Evaluator
from calipers.results.wording import SENTENCES

EXAMPLE = Path(__file__).parents[1] / "examples/gp.csv"


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_a_frame_gives_what_its_file_gives(cli, library):
    frame = pd.read_csv(EXAMPLE).assign(
        site=lambda f: (f.patient % 40).astype(float),
        day=lambda f: pd.Timestamp("2024-03-01") + pd.to_timedelta(f.patient % 2, "D"),
        is_odd=lambda f: f.fold % 2 == 1,
        w=lambda f: 1 + f.patient % 3,
    )
    frame.to_csv("model.csv", index=False)
    flags = "--by day --by is_odd --cluster site --weight w --id patient -o out.json"
    assert cli("score", "model.csv", *flags.split()).code == 0
    given = {
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "arrow": pl.from_pandas(frame).to_arrow(),
    }
    data = cp.read(given[library], by=["day", "is_odd"], cluster="site", weight="w", id="patient")
    scores, stored = cp.score(data), cp.load("out.json")
    assert (scores.rows, scores.settings) == (stored.rows, stored.settings)
    assert scores.get("mae", group="2024-03-02 / True").n > 0


def test_a_dataset_takes_no_arrays_beside_it():
    data = cp.read(EXAMPLE)
    with pytest.raises(cp.InputError, match='weight="COLUMN"'):
        cp.score(data, sample_weight=np.ones(442))
    with pytest.raises(cp.InputError, match="holds its own predictions"):
        cp.compare(data, data.targets)
    assert cp.score(pickle.loads(pickle.dumps(data))) == cp.score(data)


def test_the_report_computes_nothing_twice(model, tmp_path, monkeypatch):
    calls, estimates = [], Evaluator.estimates

    def counted(self, metric, models, batch):
        calls.extend((metric.key, name, subset) for name in models for subset in batch.subsets)
        return estimates(self, metric, models, batch)

    monkeypatch.setattr(Evaluator, "estimates", counted)
    models = {"normal": model[1], "point": model[1].mean + 0.1}
    cp.report(model[0], models, by=np.arange(300) % 2, path=tmp_path / "r.html")
    assert len(calls) == len(set(calls)) > 40


def test_every_note_has_a_sentence_and_every_sentence_a_note():
    trees = (ast.parse(path.read_text()) for path in Path(cp.__file__).parent.rglob("*.py"))
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    notes = [call.args[0] for call in calls if getattr(call.func, "id", "") == "Note"]
    codes = {x.value for note in notes for x in ast.walk(note) if isinstance(x, ast.Constant)}
    assert codes == set(SENTENCES)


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


def test_a_comparison_is_a_container_and_has_what_score_gives(model):
    targets, normal = model
    models = {0: normal, 1: cp.Normal(normal.mean + 1, std=normal.std)}
    comparison, scores = cp.compare(targets, models), cp.score(targets, models)
    assert ("rmse" in comparison, "kendall" in comparison) == (True, False)
    assert comparison.get("rmse", 0, 1).verdict == "a_better"
    assert comparison.scores == scores
    assert scores.findings[0].values["bias"] == pytest.approx(1, abs=0.1)


def test_an_ensemble_is_indexed_by_rows_and_has_no_quantile_below_zero(rng):
    members = rng.normal(size=(200, 5))
    ensemble = cp.Ensemble(members)
    assert ensemble[0].mean == pytest.approx([members[0].mean()])
    with pytest.raises(IndexError):
        ensemble[0, 1]
    for prediction in (ensemble, cp.Normal([0], std=[1])):
        with pytest.raises(cp.InputError, match="level should be"):
            prediction.quantile(-0.25)


@pytest.mark.parametrize(("clusters", "tolerance"), [(100, 0), (40_000, 0.04)])
def test_a_stream_has_the_settings_of_score(rng, clusters, tolerance):
    y, cluster = rng.normal(size=2 * clusters), np.arange(2 * clusters) % clusters
    stream = cp.Accumulator("mae")
    for at in np.array_split(np.arange(len(y)), 3):
        stream = pickle.loads(pickle.dumps(stream.update(y[at], 0 * y[at], cluster=cluster[at])))
    settings = stream.result().settings
    assert settings["n_clusters"] == pytest.approx(clusters, rel=tolerance)
    assert settings.keys() > cp.score(y, 0 * y, metrics="mae", cluster=cluster).settings.keys()


def test_a_pickled_accumulator_names_no_internal_class(model):
    stored = pickle.dumps(cp.Accumulator(["r2", "ece", "top_5_mean"]).update(*model))
    operations = [(op.name, argument) for op, argument, _ in pickletools.genops(stored)]
    assert [name for name, _ in operations].count("STACK_GLOBAL") == 1
    assert [x for _, x in operations if "calipers" in str(x)] == ["calipers"]
