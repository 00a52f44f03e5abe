"""The public interface may grow, but nothing in it may change or go.

`python tests/test_interface.py` prints it as it is now. Add new lines of that to interface.txt.
"""

import dataclasses
import inspect
import pickle
from enum import EnumType
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import typer

import calipers as cp
from calipers.cli import app
from calipers.metrics.record import Metric
from calipers.results import storage
from calipers.results.campaign import CurvePoint, Summary, SummaryDifference
from calipers.results.leaderboard import Ranked, TaskScore
from calipers.results.rows import Difference, Finding, Score
from calipers.results.selection import Forecast, Pick
from calipers.suites.episode import Episode, Intervention
from calipers.suites.reading import Suite

HERE = Path(__file__).parent
MODULES = ["", ".metrics", ".plots", ".regression", ".evaluation"]
MODULES += [".integrations.alf", ".integrations.dask", ".integrations.sklearn"]
ONLY_RETURNED = [
    "Scores",
    "Comparison",
    "Recalibration",
    "Acceleration",
    "Dataset",
    "Leaderboard",
    "Campaign",
    "Selection",
]
RETURNED = [
    Pick,
    Forecast,
    CurvePoint,
    Summary,
    SummaryDifference,
    Ranked,
    TaskScore,
    Score,
    Difference,
    Finding,
    Suite,
    Episode,
    Intervention,
]


def parameters(title, function):
    """A line for each parameter, so that adding one changes no other line."""
    yield title
    for at, p in enumerate(inspect.signature(function).parameters.values()):
        place = f"[{at}] " if p.kind == p.POSITIONAL_OR_KEYWORD else ""
        if not p.name.startswith("_"):
            yield f"{title}({place}{p.name}{'' if p.default is p.empty else f'={p.default!r}'})"


def members(title, kind):
    if kind is cp.Dataset:  # All else of it is internal, as its docstring says.
        yield from (f"{title}.{name}" for name in ("targets", "models"))
        return
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if not field.name.startswith("_"):
            yield f"{title}.{field.name}"
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") and name not in ("kind", "capabilities"):
            yield from (
                parameters(f"{title}.{name}", member)
                if inspect.isfunction(member)
                else [f"{title}.{name}"]
            )


def flags(title, group):
    """From the commands' own signatures, which do not change with Typer's version."""
    for command in group.registered_commands:
        prefix = f"{title} {command.callback.__name__}"
        for p in inspect.signature(command.callback).parameters.values():
            kind, info = get_args(p.annotation)
            if not isinstance(info, typer.models.OptionInfo):
                yield f"{prefix} {p.name.upper()}"
                continue
            names = [x for x in (info.default, *info.param_decls) if isinstance(x, str)]
            choices = [
                x for own in (kind, *get_args(kind)) if isinstance(own, EnumType) for x in own
            ]
            for name in names or [f"--{p.name.replace('_', '-')}"]:
                yield f"{prefix} {name}" + (
                    "" if p.default in (None, p.empty) else f" = {p.default}"
                )
                yield from (f"{prefix} {name} takes {choice}" for choice in choices)
    for inner in group.registered_groups:
        yield from flags(f"{title} {inner.name}", inner.typer_instance)


def interface():
    for module in (import_module(f"calipers{name}") for name in MODULES):
        for name in module.__all__:
            title, item = f"{module.__name__}.{name}", getattr(module, name)
            yield title
            if isinstance(item, Metric):
                yield f"{title} is {item.key}"
                yield from (f"{title}({key}={value!r})" for key, value in item.parameters.items())
            elif inspect.isfunction(item):
                yield from parameters(title, item)
            elif inspect.isclass(item) and not issubclass(item, Exception):
                yield from members(title, item)
                if name not in ONLY_RETURNED:
                    yield from parameters(title, item)
    yield from parameters("metric", Metric.__call__)
    yield from parameters("metric.bind", Metric.bind)
    for kind in RETURNED:
        yield from members(kind.__name__, kind)
    yield from flags("$ calipers", app)


def test_nothing_is_removed_changed_or_unrecorded():
    recorded, present = set((HERE / "interface.txt").read_text().splitlines()), set(interface())
    # A required argument may have become optional.
    present |= {line.replace("=None)", ")") for line in present} & recorded
    assert recorded - present == set(), "these break users' programs"
    assert present - recorded == set(), "record these, or make them private"


def within(new, old):
    """Stored data without the fields that were added since."""
    if isinstance(old, dict):
        return {key: within(new[key], own) for key, own in old.items()}
    return list(map(within, new, old + new[len(old) :])) if isinstance(old, list) else new


@pytest.mark.parametrize(
    "path", sorted((HERE / "stored").glob("*.json")), ids=lambda path: path.name
)
def test_stored_files_open_whole(path, tmp_path):
    result = cp.load(path)
    result.save(tmp_path / "again.json")
    stored, again = (
        storage.read_json(p) | {"calipers_version": None} for p in (path, tmp_path / "again.json")
    )
    assert within(again, stored) == stored
    assert str(result)


def test_a_stored_fix_and_run_still_work():
    assert cp.load(HERE / "stored/recalibration-1.json").apply([10], by=["a"]).upper == [19]
    run = cp.load(HERE / "stored/results-1.json")
    assert run.scores(n_resamples=0)["rmse"].value == pytest.approx(run.pooled["rmse"])


def test_a_stored_checkpoint_resumes(tmp_path):
    (tmp_path / "run.sqlite").write_bytes((HERE / "stored/checkpoint-1.sqlite").read_bytes())
    held = {"x": np.arange(3), "about": {"b": [1, 2.5, None], "a": "text"}}
    suite = [SimpleNamespace(y_true=[float(at)], **held) for at in range(4)]
    answers = iter([0.5, 1.5, -1, -1])  # It repeats the two that it finished.
    model = SimpleNamespace(name="stored", predict=lambda episode: [next(answers)])
    rows = cp.evaluation.evaluate(model, suite, checkpoint=tmp_path / "run.sqlite").rows
    assert [row["prediction"] for row in rows] == [0.5, 1.5, -1, -1]


def test_the_second_releases_fix_and_checkpoint_still_work(tmp_path):
    fix = cp.load(HERE / "stored/recalibration-c004448.json")
    repaired = fix.apply(cp.Quantiles([[1, 2, 4]], [0.05, 0.5, 0.95]), by=[1])
    assert repaired.upper == pytest.approx(4 * fix.parameters["1"]["radius"])
    (tmp_path / "run.sqlite").write_bytes((HERE / "stored/checkpoint-c004448.sqlite").read_bytes())
    suite = [SimpleNamespace(y_true=[float(at)], x=np.arange(3)) for at in range(4)]
    answers = (cp.Normal([mean], std=[std]) for mean, std in [(0.5, 2), (1.5, 2), (-1, 1), (-1, 1)])
    model = SimpleNamespace(name="stored", predict=lambda episode: next(answers))
    rows = cp.evaluation.evaluate(model, suite, checkpoint=tmp_path / "run.sqlite").rows
    assert [(x["prediction"], x["std"]) for x in rows] == [(0.5, 2), (1.5, 2), (-1, 1), (-1, 1)]


def test_the_third_releases_fix_selection_and_checkpoint_still_work(tmp_path):
    fix = cp.load(HERE / "stored/recalibration-9579bbe.json")
    low, high = (fix.apply(cp.Normal([0], std=[1]), by=[x]).upper[0] for x in (0, 441))
    radii = [numbers["radius"] for numbers in fix.parameters.values()]
    assert (low, high) == (radii[0], radii[-1])
    assert cp.load(HERE / "stored/selection-9579bbe.json").rows[0].measured == 3.88
    (tmp_path / "run.sqlite").write_bytes((HERE / "stored/checkpoint-9579bbe.sqlite").read_bytes())
    suite = [SimpleNamespace(y_true=[float(at)], x=np.arange(3) + at) for at in range(4)]

    def predict(episode):
        return cp.Quantiles([episode.x[0] + np.array([-1, 0.5, 2])], [0.05, 0.5, 0.95])

    model = SimpleNamespace(name="stored", predict=predict)
    resumed = cp.evaluation.evaluate(model, suite, checkpoint=tmp_path / "run.sqlite")
    assert resumed.rows == cp.load(HERE / "stored/results-9579bbe.json").rows


@pytest.mark.parametrize("path", sorted((HERE / "stored").glob("*.pickle")), ids=lambda x: x.name)
def test_pickled_accumulators_go_on(path):
    stored = pickle.loads(path.read_bytes())
    rng, rows = np.random.default_rng(0), np.arange(200)
    mean = rng.normal(size=200)
    y, normal = mean + rng.normal(size=200) / 2, cp.Normal(mean, std=np.full(200, 0.5))
    models = {"a": normal, "flat": cp.Normal(mean, std=np.zeros(200))}
    cases = {
        "grouped": ({"model": normal}, {"by": rows % 2}),
        "clustered": (models, {"cluster": rows // 2, "sample_weight": 1 + rows % 3}),
    }
    for name, (predictions, columns) in cases.items():
        later = {model: prediction[100:] for model, prediction in predictions.items()}
        stored[name].update(y[100:], later, **{key: x[100:] for key, x in columns.items()})
        found = stored[name].result()
        keys = list(dict.fromkeys(row.metric for row in found))
        whole = cp.score(y, predictions, metrics=keys, maximize=name != "grouped", **columns)
        assert [r.value for r in found] == pytest.approx([r.value for r in whole], nan_ok=True)
    assert (found.settings["confidence_level"], found.notes[0][:13]) == (0.9, "Dropped 1 row")
    assert stored["empty"].update([0], [2]).result()["mae"].value == 2


if __name__ == "__main__":
    print(*dict.fromkeys(interface()), sep="\n")
