import numpy as np
import pytest

import calipers as cp
from studies.faults import FAULTS, planted


def codes(*arguments, **options):
    return [f.code for f in cp.score(*arguments, **options, n_resamples=0).findings]


@pytest.mark.parametrize("fault", FAULTS)
def test_one_cause_gives_one_finding(fault, rng):
    assert codes(**planted(fault, 1000, rng)) == [fault]


def test_a_million_rows_do_not_make_a_small_flaw_a_finding(rng):
    mean, std = rng.normal(size=10**6), np.exp(0.3 * rng.normal(size=10**6)) / 3
    targets = mean + 0.02 + 1.05 * std * rng.normal(size=10**6)
    assert codes(targets, cp.Normal(mean, std=std), metrics="rmse") == []


def test_clusters_are_respected(rng):
    cluster, targets = np.arange(2000) // 100, 5 * rng.normal(size=2000)
    means = targets + (np.linspace(-1.5, 1.5, 20) + 0.3)[cluster]
    assert codes(targets, means) == ["biased"]
    assert codes(targets, means, cluster=cluster) == []


def test_the_message_gives_the_factor_and_the_yardstick(rng):
    mean = rng.normal(size=2000)
    (finding,) = cp.score(
        mean + 0.5 * rng.normal(size=2000), cp.Normal(mean, std=np.full(2000, 0.1))
    ).findings
    assert "would hold 94.0% to 9" in finding.message
    assert float(finding.message.split("about ")[1].split()[0]) == pytest.approx(5, abs=0.3)


def test_far_rows_are_named_by_their_place_in_the_input(model):
    targets, prediction = model
    targets[0], targets[123] = np.nan, 30
    (finding,) = cp.score(targets, prediction, nan_policy="omit").findings
    assert (finding.code, "row 123 (" in finding.message) == ("heavy_tails", True)


def test_intervals_alone_are_judged_at_their_own_level(model):
    targets, prediction = model
    assert codes(targets, cp.Interval(*prediction.interval(0.5), level=0.9)) == [
        "intervals_too_narrow"
    ]
    assert codes(targets, cp.Interval(*prediction.interval(0.5), level=0.5)) == []


def test_predictions_in_other_units_are_not_sent_for_repair(rng):
    potency = rng.normal(6, 1, 300)
    scores = cp.score(10 ** (9 - potency), cp.Normal(potency, std=np.full(300, 0.3)))
    assert scores.findings[0].code == "no_better_than_mean"
    assert "same units" in scores.findings[1].message


def test_far_rows_are_counted_on_the_scale_that_the_message_names(model):
    targets, p = model
    targets[7] = 30
    message = cp.score(targets, cp.Normal(p.mean, std=p.std / 5)).findings[-1].message
    factor = float(message.split("widened ")[1].split()[0])
    assert f"{(np.abs(targets - p.mean) > 4 * factor * p.std / 5).sum()} of 300 rows" in message


def test_quantiles_are_judged_by_their_median(rng):
    levels, scale = np.array([0.025, 0.25, 0.5, 0.75, 0.975]), rng.lognormal(size=2000)
    targets, quantiles = 9 * scale + rng.exponential(size=2000), -np.log(1 - levels)

    def codes(shift):
        prediction = cp.Quantiles(9 * scale[:, None] + quantiles + shift, levels)
        return [finding.code for finding in cp.score(targets, prediction, n_resamples=0).findings]

    assert (codes(0), codes(0.4)) == ([], ["biased"])
