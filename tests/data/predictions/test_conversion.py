"""Other libraries' distributions, against their own methods and against integration."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import calipers as cp
from studies import shapes

MU = np.array([0.2, 1.0, 3.0, 40.0])
Y = np.array([0.0, 1.0, 7.0, 33.0])
OTHERS = {
    "weibull": lambda mu: stats.weibull_min(1.5, scale=mu),
    "cauchy": lambda mu: stats.cauchy(mu),
    "logistic": lambda mu: stats.logistic(mu, 2),
    "expon": lambda mu: stats.expon(1, mu),
    "truncated": lambda mu: stats.truncnorm(-1, np.inf, mu),
    "binomial": lambda mu: stats.binom(50, mu / 50),
    "shifted counts": lambda mu: stats.poisson(mu, loc=2),
    "nearly Poisson": lambda mu: stats.nbinom(500, 500 / (500 + mu)),
}


def brute_crps(one, y):
    if hasattr(one, "pmf"):
        x = np.arange(0, 3000, 0.5) + 0.25
        return np.sum((one.cdf(x) - (x > y)) ** 2) / 2
    ends = sorted([-np.inf, y, *one.ppf([1e-9, 0.01, 0.5, 0.99]).clip(-1e3), np.inf])
    pieces = zip(ends, ends[1:], strict=False)  # noqa: RUF007
    return sum(integrate.quad(lambda x: (one.cdf(x) - (x > y)) ** 2, a, b)[0] for a, b in pieces)


@pytest.mark.parametrize("family", (shapes.FAMILIES | OTHERS).items(), ids=lambda own: own[0])
def test_crps_is_the_integral_and_nll_is_scipys(family):
    make, y = family[1], Y + 0.5
    whole, expected = make(MU), [brute_crps(make(mu), own) for mu, own in zip(MU, y, strict=True)]
    found = cp.score(y, whole, by=range(4), metrics="crps", n_resamples=0)
    assert [found.get("crps", group=at).value for at in range(4)] == pytest.approx(expected, 1e-6)
    y = whole.ppf(0.7)
    logs = whole.logpmf(y) if hasattr(whole, "pmf") else whole.logpdf(y)
    assert cp.metrics.nll(y, whole) == pytest.approx(-logs.mean())


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="SciPy 1.16 has the random variables")
def test_scipys_random_variables_equal_its_frozen_ones(rng):
    mu, groups = rng.uniform(1, 9, 40), np.arange(40) % 3
    pairs = [
        (stats.exp(stats.Normal(mu=np.log(mu), sigma=0.5)), stats.lognorm(0.5, scale=mu)),
        (stats.Logistic() * 2 + mu, stats.logistic(mu, 2)),
        (stats.Binomial(n=10, p=mu / 10), stats.binom(10, mu / 10)),
    ]
    for new, old in pairs:
        y, keys = old.rvs(random_state=rng), ["mae", "nll", "crps", "coverage"]
        ours, theirs = (cp.score(y, x, by=groups, metrics=keys, n_resamples=0) for x in (new, old))
        assert [x.value for x in ours] == pytest.approx([x.value for x in theirs], 1e-6)


def test_a_joint_distribution_is_scored_by_its_marginals():
    joint = stats.multivariate_normal([0, 1], [[4, 1], [1, 9]])
    assert cp.metrics.nll([1, 1], joint) == cp.metrics.nll([1, 1], cp.Normal([0, 1], std=[2, 3]))


def test_a_missing_mean_or_variance_is_undefined(rng, tmp_path):
    mu = rng.normal(size=100)
    y, models = mu + rng.standard_cauchy(100), {"none": stats.cauchy(mu), "some": stats.t(2, mu)}
    found = cp.score(y, models)
    assert found.get("rmse", model="none").note == "Undefined: the distribution has no finite mean."
    assert "no finite variance" in found.get("residual_spearman", model="some").note
    assert np.isfinite(
        [found.get("crps", model="none").value, found.get("mae", model="some").value]
    ).all()
    assert cp.metrics.crps(y, stats.t(0.4, mu)) == np.inf
    assert np.isnan(cp.Accumulator().update(y, models["none"]).result()["rmse"].value)
    assert cp.report(y, models, path=tmp_path / "a.html", n_resamples=50).exists()


@pytest.mark.parametrize("name", ["log-normal", "negative binomial"])
def test_a_calibrated_one_is_not_accused_and_a_wrong_one_is(name):
    y, right = shapes.calibrated(np.random.default_rng(1), name, 2000)
    found = cp.score(y, right)
    assert found["ece"].value < found["ece"].reference_high
    assert not found.findings
    assert "biased" in [finding.code for finding in cp.score(np.round(2 * y), right).findings]


def test_it_is_repaired_picked_from_and_pickled(rng):
    mu = np.exp(rng.normal(size=2000))
    y, narrow = stats.lognorm(1, scale=mu).rvs(random_state=rng), stats.lognorm(0.5, scale=mu)
    fix = cp.recalibrate(y, narrow, method="conformal", level=0.9, transform="log", n_resamples=0)
    assert cp.metrics.coverage(y, fix.apply(narrow), level=0.9) == pytest.approx(0.9, abs=0.002)
    assert cp.select(narrow, 1).rows[0].index == mu.argmax()
    accumulator = pickle.loads(pickle.dumps(cp.Accumulator("crps").update(y, narrow)))
    assert accumulator.result()["crps"].value == pytest.approx(cp.metrics.crps(y, narrow))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((MU, MU), r"tuple of 2 arrays.*calipers.Normal\(mean, std=std\)"),
        (stats.t(3), "one distribution, and each row needs its own"),
        (stats.t(3, np.ones((4, 2))), "one outcome at a time"),
        (stats.gamma(MU - 1), "the parameters make no distribution"),
        (stats.t(3, [0, 1, np.nan, 2]), "missing"),
        (stats.dirichlet(MU), r"calipers.Ensemble\("),
    ],
)
def test_what_cannot_be_read_gets_the_line_to_write(given, message):
    with pytest.raises(cp.InputError, match=message):
        cp.score(Y, given)


def scipy_families():
    from scipy.stats._distr_params import distcont

    # SciPy takes minutes to find the quantiles of these.
    slow = {"ksone", "levy_stable", "studentized_range"}
    quick = {"halfnorm", "foldnorm", "triang", "vonmises", "truncnorm"}
    return [
        pytest.param(name, shapes, id=name, marks=[pytest.mark.slow] * (name not in quick))
        for name, shapes in dict(distcont).items()
        if name not in slow
    ]


@pytest.mark.parametrize(("name", "shapes"), scipy_families())
@pytest.mark.filterwarnings("ignore")
def test_crps_agrees_with_quadrature_inside_and_outside_the_support(name, shapes):
    family = getattr(stats, name)
    one = family(*shapes)
    if not np.isfinite(one.mean()):
        return
    knots = one.ppf([1e-5, 1e-3, 0.02, 0.25, 0.5, 0.75, 0.98, 1 - 1e-3, 1 - 1e-4])
    ends, width = [end for end in one.support() if np.isfinite(end)], knots[5] - knots[3]
    targets = [knots[2] - 5 * width, knots[3], knots[6] + 5 * width]
    targets += [end + np.sign(end - knots[4]) for end in ends]
    nodes, weights = np.polynomial.legendre.leggauss(60)
    for y in targets:
        cuts = np.unique([*knots, *ends, y])[:, None]
        halves = np.diff(cuts, axis=0) / 2
        x = cuts[:-1] + halves * (nodes + 1)
        expected = ((one.cdf(x).clip(0, 1) - (x >= y)) ** 2 * weights * halves).sum()
        found = cp.metrics.crps([y], family(*shapes, loc=[0.0]))
        assert found == pytest.approx(expected, rel=1e-4)


def test_a_family_whose_quantiles_fail_is_refused_by_name():
    class Broken(stats.rv_continuous):
        def _cdf(self, x):
            return stats.norm.cdf(x)

        def _ppf(self, q):
            return np.where(q < 0.9, stats.norm.ppf(q), np.nan)

        def _stats(self):
            return 0, 1, 0, 0

    with pytest.raises(cp.InputError, match="this broken distribution cannot be integrated"):
        cp.metrics.crps([0], Broken(name="broken")(loc=[0.0]))
