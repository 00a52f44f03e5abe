import inspect
import subprocess
import sys

import numpy as np
import pytest

import calipers as cp
from calipers import regression
from calipers.regression import regression_metric_registry as registry


@pytest.fixture
def arrays(model):
    targets, prediction = model
    return prediction.mean[:120], prediction.var[:120], targets[:120]


@pytest.fixture(autouse=True)
def restored_registry(monkeypatch):
    monkeypatch.setattr(registry, "metrics", dict(registry.metrics))
    monkeypatch.setattr(registry, "variance_required", dict(registry.variance_required))


def test_compute_equals_the_18_one_by_one(arrays):
    before = [array.copy() for array in arrays]
    assert (len(registry.get_metrics(False)), len(registry.get_metrics(True))) == (7, 11)
    one_by_one = {k: v for f in registry.metrics.values() for k, v in f(*arrays).items()}
    assert registry.compute(*arrays) == one_by_one
    assert {type(value) for value in one_by_one.values()} == {float}
    assert len(registry.compute(arrays[0], None, arrays[2])) == 7
    np.testing.assert_array_equal(arrays, before)


@pytest.mark.parametrize("name", registry.metrics)
def test_the_calling_convention(name):
    function = getattr(regression, name)
    assert list(inspect.signature(function).parameters)[:3] == ["means", "variances", "targets"]
    with pytest.raises(ValueError, match="empty"):
        function(means=[], variances=[], targets=[])
    if registry.variance_required[name]:
        with pytest.raises(TypeError, match="variances is None"):
            function([1], None, [1])


def test_edge_cases_give_no_key():
    one = [1.0], [1.0], [1.0]
    assert (
        regression.spearman(*one) == regression.pearson(*one) == regression.rank_width(*one) == {}
    )
    assert regression.width([1, 2], [1, 1], [3, 3]) == {}
    with pytest.warns(UserWarning, match="too small"):
        assert regression.regret_ucb_alpha(*one, num_acquisitions=1) == {}
    assert regression.top_k_mean([0, 0], None, [1, 2], k=5) == {"top_2_mean": 1.5}


def test_too_many_acquisitions_become_half_the_rows(arrays):
    with pytest.warns(UserWarning, match="num_acquisitions"):
        halved = regression.regret_ucb_alpha(*arrays, num_acquisitions=121)
    assert halved == regression.regret_ucb_alpha(*arrays, num_acquisitions=60)
    assert regression.regret_ucb_alpha(*arrays, num_acquisitions=120) == {"regret_ucb_0.10": 0}


def test_a_certain_row_is_a_point_at_any_level():
    assert regression.coverage([0, 0, 0], [0, 0, 1], [0, 1, 99], alpha=1) == {
        "coverage_1.00": 2 / 3
    }
    assert regression.coverage([0, 0, 0], [0, 0, 1], [0, 1, 99], alpha=0) == {
        "coverage_0.00": 1 / 3
    }


def test_the_default_variance_floor_stands_in_for_zero_only():
    small = regression.nll_gaussian([0, 0], [4e-16] * 2, [2e-8, -2e-8])
    assert small["nll"] == pytest.approx(-16.3086, abs=1e-4)
    raised = regression.nll_gaussian([0], [1e-9], [0], min_variance=1e-6)
    assert raised["nll"] == pytest.approx(-5.9888, abs=1e-4)
    assert regression.nll_gaussian([0], [0], [0]) == raised


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("coverage", {"alpha": 1.5}),
        ("top_k_max", {"k": 0}),
        ("regret_ucb_alpha", {"num_acquisitions": 2.0}),
    ],
)
def test_bad_parameters_are_value_and_assertion_errors(arrays, name, options):
    with pytest.raises(ValueError, match="should be") as caught:
        getattr(regression, name)(*arrays, **options)
    assert isinstance(caught.value, AssertionError)


def test_parameters_are_checked_without_asserts():
    script = "from calipers.regression import width; width([1], [1], [1], alpha=2)"
    assert (
        b"alpha should be in"
        in subprocess.run([sys.executable, "-O", "-c", script], capture_output=True).stderr
    )


def test_sweep_arguments(arrays):
    assert list(regression.regret_ucb_alpha_sweep(*arrays, alpha=2)) == ["regret_ucb_sweep_2.00"]
    with pytest.raises(ValueError, match="empty"):
        regression.regret_ucb_alpha_sweep(*arrays, alpha=[])
    with pytest.raises(TypeError):
        regression.regret_ucb_alpha_sweep(*arrays, alpha="0.1")


def test_auto_takes_the_limit_above_1000_rows(rng):
    means, variances, targets = rng.random((3, 1001))
    for n, ranking in [(1001, "exact"), (40, "monte_carlo")]:
        given = means[:n], variances[:n], targets[:n]
        assert regression.rank_width(*given) == regression.rank_width(*given, ranking=ranking)
    assert regression.rank_width(*given) != regression.rank_width(*given, ranking="exact")
    simulated, exact = (
        regression.monte_carlo_ranking(*given[:2]),
        regression.rank_moments(*given[:2]),
    )
    np.testing.assert_allclose(simulated, exact, rtol=0.08)


def test_a_registered_function_is_validated_computed_and_scored(arrays):
    @regression.register_requires_variance
    def sharpness(means, variances, targets):
        variances **= 0.5
        return {"mean_std": variances.mean(), "median_std": np.median(variances)}

    means, variances, targets = arrays
    with pytest.raises(ValueError, match="negative"):
        sharpness(means, -variances, targets)
    assert registry.compute(*arrays)["mean_std"] == np.sqrt(variances).mean()
    scores = cp.score(
        targets,
        cp.Normal(means, var=variances),
        metrics=[sharpness, regression.coverage],
        n_resamples=99,
    )
    assert [row.metric for row in scores] == ["mean_std", "median_std", "coverage_0.95"]
    assert scores["mean_std"].low < np.sqrt(variances).mean() < scores["mean_std"].high


def test_replacing_a_built_in_warns_and_takes_effect(arrays):
    with pytest.warns(UserWarning, match="replaces the built-in"):
        registry.register("mse", lambda *_: {"mse": -1.0})
    assert registry.compute(*arrays)["mse"] == -1
