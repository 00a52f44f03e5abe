"""Saved runs that lack a metric or some predictions lose nothing in silence."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import calipers as cp

MODELS = {
    "normal": lambda x: cp.Normal([x], std=[1]),
    "point": lambda x: [x + 0.5],
    "crashes": lambda x: [x if x < 20 else np.nan],
}


@pytest.fixture
def errors(cli, rng):
    """The errors of "normal", whose run is saved like the others'."""
    noise = rng.normal(size=60)
    suite = [SimpleNamespace(x=x, y_true=[x + noise[x]], structure=x % 5) for x in range(60)]
    for name, model in MODELS.items():
        run = cp.evaluation.evaluate(lambda e, own=model: own(e.x), suite, nonfinite="exclude")
        run.baseline = name
        run.save(f"{name}.json")
    return noise


def result(cli, *words):
    found = cli(*words, "--format", "json")
    assert found.code == 0, found.err
    return json.loads(found.out)


@pytest.mark.parametrize("command", ["compare", "leaderboard"])
def test_no_other_metric_takes_the_place_of_the_first(errors, cli, refused, command):
    words = [command, "normal.json", "point.json", "--metrics"]
    assert 'model "point" does not give' in refused(*words, "crps,rmse")
    assert "not_for_all" in result(cli, *words, "rmse,crps")["note_codes"]


def test_a_model_without_the_metric_is_named(errors, cli):
    (note,) = result(cli, "score", "normal.json", "point.json", "--metrics", "crps")["notes"]
    assert 'prediction that "point" gave' in note


def test_a_pair_keeps_the_queries_on_which_a_third_model_failed(errors, cli):
    words = ["compare", *(f"{name}.json" for name in MODELS), "--metrics", "mae"]
    losses = np.abs(errors) - np.abs(errors - 0.5)
    cut, paired = result(cli, *words), result(cli, *words, "--pairwise")
    assert cut["rows"][0]["difference"] == pytest.approx(losses[:20].mean())
    assert paired["rows"][0]["difference"] == pytest.approx(losses.mean())
    assert '"crashes". The errors of all models leave them out' in cut["notes"][0]
    assert cut["findings"][0]["code"] == "rows_lost"
    board = result(cli, "leaderboard", *words[1:], "--drop-missing")
    assert board["findings"][0]["code"] == "rows_lost"


def test_a_shown_run_counts_the_queries_that_it_scored(errors, cli):
    text = cli("show", "crashes.json").out
    assert text.startswith("crashes: 20 rows")
    assert "40 queries have a non-finite prediction" in text
    assert "0 (4)" in text
    assert "0 (12)" not in text


@pytest.mark.parametrize("command", ["score", "compare", "leaderboard", "show"])
def test_the_methods_say_how_the_runs_were_made(errors, cli, command):
    words = (
        ["normal.json"] if command == "show" else ["normal.json", "point.json", "--metrics", "mae"]
    )
    text = cli(command, *words, "--format", "methods").out
    assert "with the masked view of each episode. dir_acc scored the sign of the level" in text
