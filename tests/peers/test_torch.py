"""Tensors give what the same numbers give as NumPy arrays, on the processor and on a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest

import calipers as cp
from calipers import evaluation

pytestmark = pytest.mark.peer


@pytest.fixture(scope="module")
def torch(peer):
    return peer("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.mark.parametrize("kind", ["bfloat16", "gradients", "integers", "list"])
def test_kinds_of_tensor(torch, device, kind):
    means = torch.tensor([1, 2, 4], device=device)
    means = {
        "bfloat16": means.bfloat16(),
        "gradients": means.float().requires_grad_() * 1,
        "integers": means,
        "list": list(means.float().requires_grad_()),
    }[kind]
    targets = torch.tensor([1.0, 2, 5], device=device)
    values = [
        cp.metrics.rmse(targets, cp.Normal(means, std=means)),
        cp.score(targets, means)["rmse"].value,
        np.sqrt(cp.regression.mse(means, None, targets)["mse"]),
        evaluation.compute_rmse(means, targets),
    ]
    assert values == pytest.approx([0.5773502692] * 4)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_every_entry_point(torch, device, dtype, rng):
    # Eighths, which every one of these types holds exactly.
    members = np.sort(rng.integers(-16, 17, (60, 3)) / 8)
    targets, std = members[:, 1] + rng.integers(-8, 9, 60) / 8, rng.integers(2, 9, 60) / 8
    groups, clusters, weights = np.arange(60) % 2, np.arange(60) // 2, rng.integers(1, 4, 60)

    def results(given):
        y, x, s = given(targets), given(members), given(std)
        normal = cp.Normal(x[:, 1], std=s)
        models = {
            "normal": normal,
            "ensemble": cp.Ensemble(x),
            "quantiles": cp.Quantiles(x, given(np.array([0.25, 0.5, 0.75]))),
            "interval": cp.Interval(x[:, 0], x[:, 2], level=0.5, mean=x[:, 1]),
        }
        rows = {"by": list(given(groups)), "cluster": given(clusters)}
        rows["sample_weight"] = given(weights)
        fix = cp.recalibrate(y, normal, by=rows["by"], n_resamples=0)
        episodes = [SimpleNamespace(y_true=y[at : at + 2], x=x[at : at + 2]) for at in range(50)]
        return [
            cp.score(y, models, n_resamples=50, **rows).to_dict(),
            cp.compare(y, models, n_resamples=50, **rows).to_dict(),
            cp.Accumulator(n_resamples=0).update(y, normal, **rows).result().to_dict(),
            fix.apply(normal, by=rows["by"]).std.tolist(),
            cp.regression.regression_metric_registry.compute(x[:, 1], s, y),
            evaluation.evaluate(lambda episode: episode.x[:, 1], episodes, view="blind").to_dict(),
            evaluation.bootstrap_ci(y),
        ]

    with pytest.warns(UserWarning, match="num_acquisitions"):
        found = results(lambda x: torch.tensor(x, dtype=getattr(torch, dtype), device=device))
        assert found == results(np.asarray)
