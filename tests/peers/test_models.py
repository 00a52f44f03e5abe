"""What real surrogates return, passed as it is."""

import re

import numpy as np
import pytest
from scipy import stats

import calipers as cp

pytestmark = pytest.mark.peer
KEYS = ["mae", "nll", "crps", "coverage"]


def values(y, prediction, keys=KEYS):
    return [row.value for row in cp.score(y, prediction, metrics=keys, n_resamples=0)]


@pytest.fixture
def data(rng):
    x = rng.random((60, 2))
    return x, np.exp(x.sum(axis=1) + 0.1 * rng.normal(size=60))


def test_gpytorch_and_botorch(peer, data):
    torch, gpytorch, botorch = map(peer, ("torch", "gpytorch", "botorch"))
    x, y = map(torch.tensor, data)
    model = botorch.models.SingleTaskGP(x[:30], y[:30, None])
    botorch.fit_gpytorch_mll(gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model))
    posterior = model.posterior(x[30:], observation_noise=True)
    expected = values(y[30:], cp.Normal(posterior.mean, var=posterior.variance))
    assert values(y[30:], posterior) == pytest.approx(expected)
    assert values(y[30:], model.posterior(x[30:, None], observation_noise=True)) == pytest.approx(
        expected
    )
    output = model.likelihood(model(x[30:]))
    assert isinstance(output, gpytorch.distributions.MultivariateNormal)
    assert values(y[30:], output) == values(y[30:], cp.Normal(output.mean, var=output.variance))
    with pytest.raises(cp.InputError, match="one outcome at a time"):
        cp.score(y, botorch.models.SingleTaskGP(x, torch.stack([y, y], 1)).posterior(x))


def test_botorchs_other_posteriors(peer, data):
    torch, botorch = peer("torch"), peer("botorch")
    x, y = map(torch.tensor, data)
    model = botorch.models.SingleTaskGP(
        x, y[:, None], outcome_transform=botorch.models.transforms.Log()
    )
    with pytest.warns(UserWarning, match="1,000 draws"):
        found = cp.metrics.mae(y, posterior := model.posterior(x))
    assert found == pytest.approx(cp.metrics.mae(y, posterior.mean), rel=0.05)
    members = y + torch.arange(3.0)[:, None]
    ensemble = botorch.posteriors.ensemble.EnsemblePosterior(members[..., None])
    assert cp.metrics.crps(y, ensemble) == cp.metrics.crps(y, cp.Ensemble(members.T))
    joint = peer("gpytorch").distributions.MultivariateNormal(
        members, torch.eye(60).double().expand(3, 60, 60)
    )
    mixture = botorch.posteriors.fully_bayesian.GaussianMixturePosterior(joint)
    assert values(y, mixture) == values(y, cp.Ensemble(members.T, var=np.ones((60, 3))))


@pytest.mark.parametrize("family", ["Normal", "LogNormal"])
def test_ngboost(peer, data, family):
    ngboost, (x, y) = peer("ngboost"), data
    model = ngboost.NGBRegressor(getattr(ngboost.distns, family), n_estimators=20, verbose=False)
    predicted = model.fit(x, y).pred_dist(x)
    assert cp.metrics.nll(y, predicted) == pytest.approx(-predicted.dist.logpdf(y).mean())


def test_each_of_torchs_families_has_its_own_density_and_mean(peer):
    torch = peer("torch")
    torch.manual_seed(0)
    d, a, p = (
        torch.distributions,
        torch.linspace(2, 4, 20).double(),
        torch.linspace(0.2, 0.7, 20).double(),
    )
    every = [kind(a, a + 1) for kind in (d.Beta, d.Gamma, d.Gumbel, d.InverseGamma, d.Laplace)]
    every += [kind(a, a + 1) for kind in (d.Pareto, d.Weibull, d.Uniform, d.Kumaraswamy)[:3]]
    every += [d.Bernoulli(p), d.Geometric(p), d.Binomial(9, p), d.NegativeBinomial(a, p), d.Chi2(a)]
    every += [
        d.Poisson(a),
        d.Exponential(a),
        d.HalfNormal(a),
        d.StudentT(a, p, a),
        d.LogNormal(a, p),
    ]
    for own in every:
        y = own.sample()
        expected = [float((own.mean - y).abs().mean()), float(-own.log_prob(y).mean())]
        assert values(y, d.Independent(own, 1), KEYS[:2]) == pytest.approx(expected, 1e-6), own


def test_torchs_transformed_distributions_and_mixtures(peer, rng):
    torch = peer("torch")
    d, mu, y = torch.distributions, rng.normal(size=30), rng.normal(1, 1, 30)
    logs = d.TransformedDistribution(d.Normal(torch.tensor(mu), 0.5), [d.ExpTransform()])
    assert values(y, logs) == pytest.approx(values(y, stats.lognorm(0.5, scale=np.exp(mu))), 1e-6)
    weights = d.Categorical(torch.tensor([2.0, 1.0]).double().expand(30, 2))
    mixture = d.MixtureSameFamily(weights, d.Normal(torch.tensor(np.c_[mu, mu + 4]), 0.5))
    keys = [*KEYS, "interval_width", "mean_squared_z", "ece"]
    thirds = cp.Ensemble(np.c_[mu, mu, mu + 4], std=np.full((30, 3), 0.5))
    assert values(y, mixture, keys) == pytest.approx(values(y, thirds, keys))
    with pytest.raises(cp.InputError, match=r"calipers.Ensemble\(d.sample"):
        cp.score(y, d.VonMises(torch.tensor(mu), 1.0))


def test_crps_equals_scoringrules(peer, rng):
    rules, mu, y = peer("scoringrules"), rng.uniform(0.5, 9, 50), rng.integers(1, 12, 50) * 1.0
    pairs = [
        (stats.t(4, mu, 2), rules.crps_t(y, 4, mu, 2)),
        (stats.laplace(mu, 2), rules.crps_laplace(y, mu, 2)),
        (stats.lognorm(0.7, scale=mu), rules.crps_lognormal(y, np.log(mu), 0.7)),
        (stats.gamma(mu, scale=2), rules.crps_gamma(y, mu, scale=2)),
        (stats.poisson(mu), rules.crps_poisson(y, mu)),
        (stats.nbinom(mu, 0.4), rules.crps_negbinom(y, mu, 0.4)),
    ]
    for prediction, expected in pairs:
        assert cp.metrics.crps(y, prediction) == pytest.approx(expected.mean(), 1e-6)


def test_the_forecasters_metrics_equal_utilsforecasts(peer, rng):
    losses, pd = peer("utilsforecast.losses"), peer("pandas")
    series, step = np.indices((3, 40)).reshape(2, -1)
    whole = pd.DataFrame({"unique_id": series, "ds": step, "y": rng.gamma(3, 1 + series)})
    whole = whole.assign(m=whole.y + rng.normal(size=120), q25=whole.y - rng.random(120) + 0.3)
    past, frame = whole[step < 30], whole[step >= 30].assign(q75=lambda own: own.q25 + 0.4)
    options = {"id": "unique_id", "time": "ds", "history": past, "season": 7}
    ours = cp.score(cp.read(frame, mean="m", **options), metrics=["mase", "mape", "smape"])
    theirs = [
        losses.mase(frame, ["m"], 7, past),
        losses.mape(frame, ["m"]),
        losses.smape(frame, ["m"]),
    ]
    assert [x.value for x in ours] == pytest.approx(
        np.array([x.m.mean() for x in theirs]) * [1, 1, 2]
    )
    one = frame[frame.unique_id == 0]
    quantiles, levels = cp.Quantiles(one[["q25", "q75"]], [0.25, 0.75]), np.array([0.25, 0.75])
    pinball = losses.quantile_loss(one, {"m": "q75"}, 0.75).m.item()
    assert cp.metrics.pinball(one.y, quantiles, level=0.75) == pytest.approx(pinball)
    scaled = losses.scaled_crps(one, {"m": ["q25", "q75"]}, levels).m.item()
    assert cp.metrics.wql(one.y, quantiles) == pytest.approx(scaled)


def test_a_subclass_of_ngboosts_distribution(peer):
    class Mine(peer("ngboost").distns.Laplace):
        pass

    assert cp.metrics.nll([0], Mine(np.zeros((2, 1)))) == pytest.approx(np.log(2))


def test_gpytorchs_floor_is_not_the_variance(peer, rng):
    torch, gpytorch = peer("torch"), peer("gpytorch")
    y, covariance = (
        rng.normal(size=50) * 3e-4,
        peer("linear_operator").to_linear_operator(torch.eye(50) * 1e-8),
    )
    expected = values(y, cp.Normal(0 * y, var=np.full(50, 1e-8)))
    normal = gpytorch.distributions.MultivariateNormal(torch.zeros(50), covariance)
    assert values(y, normal) == pytest.approx(expected)
    posterior = peer("botorch").posteriors.GPyTorchPosterior(normal)
    assert values(y, posterior) == pytest.approx(expected)
    assert "observation_noise=True" in " ".join(x.message for x in cp.score(y, posterior).findings)


def test_the_advice_for_another_likelihood_works(peer):
    torch, gpytorch = peer("torch"), peer("gpytorch")
    latent = gpytorch.distributions.MultivariateNormal(torch.arange(30.0), torch.eye(30) / 100)
    for likelihood in ("StudentTLikelihood", "LaplaceLikelihood"):
        d = getattr(gpytorch.likelihoods, likelihood)()(latent)
        with pytest.raises(cp.InputError, match="not Gaussian") as refusal:
            cp.score(np.arange(30), d)
        advice = re.search(r"calipers\.Ensemble\(.*\.T\)", str(refusal.value))[0]
        assert cp.metrics.mae(np.arange(30), eval(advice, {"calipers": cp, "d": d})) < 0.2


def test_large_logits_keep_their_precision(peer):
    torch = peer("torch")
    d, logits = torch.distributions, torch.tensor([18.0])
    assert cp.metrics.nll([9], d.Binomial(10, logits=logits)) == pytest.approx(15.697, abs=1e-3)
    assert cp.metrics.nll([0], d.Bernoulli(logits=logits)) == pytest.approx(18, abs=1e-3)


def test_transformed_families(peer):
    torch = peer("torch")
    d, one, y = torch.distributions, torch.ones(1), [2.5]
    shift, grow = d.AffineTransform(2 * one, -3 * one), d.AffineTransform(one, 2 * one)
    cases = [
        (d.Normal(0 * one, 2), [d.ExpTransform()], stats.lognorm([2])),
        (d.Normal(0 * one, 2), [d.ExpTransform(), grow], stats.lognorm([2], 1, 2)),
        (d.StudentT(5 * one, 1), [shift], stats.t([5], -1, 3)),
        (d.Gamma(2 * one, 1), [grow], stats.gamma([2], 1, 2)),
    ]
    for base, transforms, expected in cases:
        given = d.TransformedDistribution(base, transforms)
        assert values(y, given) == pytest.approx(values(y, expected))
        assert cp.metrics.custom(lambda y, m, std: std[0])(y, given) == pytest.approx(
            expected.std()[0]
        )
