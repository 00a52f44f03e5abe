"""Every public name has a docstring that is its reference page, and its example runs."""

import doctest
import inspect
import shutil
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from made_suites import write_suite
from test_interface import MODULES

import calipers as cp

PUBLIC = {
    f"{module.__name__}.{name}": item
    for module in (import_module(f"calipers{name}") for name in MODULES)
    for name in module.__all__
    if callable(item := getattr(module, name))
}
CASES = [pytest.param(name, marks=[pytest.mark.peer] * (".alf." in name)) for name in PUBLIC]


@pytest.mark.parametrize("name", CASES)
def test_a_public_name_has_an_example_that_runs(name, cli, peer, monkeypatch):
    text = inspect.getdoc(PUBLIC[name])
    if not inspect.isclass(PUBLIC[name]):
        assert "Args:" in text
        assert "Returns:" in text
    if ".alf." in name:
        peer("alf_core")
    if "examples/" in text:
        shutil.copytree(Path(__file__).parents[1] / "examples", "examples")
    if "my_suite" in text:
        write_suite("my_suite")
    registry = cp.regression.regression_metric_registry
    monkeypatch.setattr(registry, "metrics", dict(registry.metrics))
    monkeypatch.setattr(registry, "variance_required", dict(registry.variance_required))
    plt.switch_backend("agg")
    examples, story = doctest.DocTestParser().get_doctest(text, {"cp": cp}, name, None, 0), []
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, out=story.append)
    plt.close("all")
    assert outcome.attempted
    assert not outcome.failed, "".join(story)
