"""Vectors against scoringrules and utilsforecast, and from torch, GPyTorch and xarray."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calipers as cp

pytestmark = pytest.mark.peer


def test_scoringrules(rng):
    import scoringrules

    y, members = rng.normal(size=(40, 5)), rng.normal(size=(40, 5, 9))
    theirs = y, members.transpose(0, 2, 1)
    ours = y, cp.Ensemble(members)
    for found, expected in [
        (cp.metrics.energy_score(*ours), scoringrules.es_ensemble(*theirs, backend="numpy")),
        (
            cp.metrics.variogram_score(*ours),
            scoringrules.vs_ensemble(*theirs, p=0.5, backend="numpy"),
        ),
        (
            cp.metrics.twcrps(*ours, threshold=0.3),
            scoringrules.twcrps_ensemble(y, members, a=0.3, estimator="nrg", backend="numpy"),
        ),
    ]:
        assert found == pytest.approx(expected.mean(), abs=1e-9)


def test_rmsse(rng):
    from utilsforecast.losses import rmsse

    rows = pd.DataFrame({"unique_id": np.arange(90) % 3, "ds": np.arange(90) // 3})
    rows = rows.assign(y=rng.normal(size=90), y_pred=rng.normal(size=90))
    past, later = rows[:60].drop(columns="y_pred"), rows[60:]
    data = cp.read(later, id="unique_id", by="unique_id", time="ds", history=past, season=2)
    found = [x.value for x in cp.score(data, metrics="rmsse") if x.scope == "group"]
    assert found == pytest.approx(list(rmsse(later, ["y_pred"], 2, past).y_pred), abs=1e-9)


def test_joint_normals_and_labelled_arrays(rng):
    import gpytorch
    import torch
    import xarray
    from botorch.posteriors import GPyTorchPosterior

    y, means = rng.normal(size=(2, 20, 3))
    covariance = 0.2 * np.eye(3) + 0.8
    expected = cp.metrics.energy_score(y, [stats.multivariate_normal(x, covariance) for x in means])
    whole = torch.tensor(np.kron(np.eye(20), covariance))
    multitask = gpytorch.distributions.MultitaskMultivariateNormal(torch.tensor(means), whole)
    plain = torch.distributions.MultivariateNormal(torch.tensor(means), torch.tensor(covariance))
    for given in (plain, multitask, GPyTorchPosterior(multitask)):
        assert cp.metrics.energy_score(torch.tensor(y), given) == pytest.approx(expected)
    targets, predicted = (
        xarray.DataArray(x, dims=["atom", "axis"], coords={"axis": list("xyz")}) for x in (y, means)
    )
    assert cp.metrics.mae(targets, predicted[:, ::-1]) == pytest.approx(abs(y - means).mean())
