import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import calipers as cp
from studies.faults import FAULTS, planted

SAMPL7 = {"target": "logP (exp)", "mean": "logP (calc)", "std": "logP model uncertainty"}
SAMPL7 |= {"model_column": "method_name", "id": "Molecule ID"}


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
    assert codes(targets, means)[0] == "biased"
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
    assert (finding.code, finding.rows) == ("few_rows_dominate", ("row 123",))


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
    targets[:6] = p.mean[:6] + 7 * p.std[:6]
    message = cp.score(targets, cp.Normal(p.mean, std=p.std / 5)).findings[-1].message
    factor = float(message.split("even with bars ")[1].split()[0])
    assert f"{(np.abs(targets - p.mean) > 4 * factor * p.std / 5).sum()} of 300 rows" in message


def test_quantiles_are_judged_by_their_median(rng):
    levels, scale = np.array([0.025, 0.25, 0.5, 0.75, 0.975]), rng.lognormal(size=2000)
    targets, quantiles = 9 * scale + rng.exponential(size=2000), -np.log(1 - levels)

    def codes(shift):
        prediction = cp.Quantiles(9 * scale[:, None] + quantiles + shift, levels)
        return [finding.code for finding in cp.score(targets, prediction, n_resamples=0).findings]

    assert (codes(0), codes(0.4)) == ([], ["biased"])


def test_a_bias_is_named_as_the_cause_of_failing_bars(rng):
    mean = rng.normal(size=500)
    (finding,) = cp.score(rng.normal(mean + 2, 0.5), cp.Normal(mean, std=0 * mean + 0.5)).findings
    assert (finding.code, "That is why its 95% error bars fail" in finding.message) == (
        "biased",
        True,
    )
    assert finding.values["coverage"] < 0.05 < 0.92 < finding.values["coverage_without_bias"]


@pytest.mark.parametrize("errors", [[3, 3.1, 2.9, 3, 3], [3, -3, 5, -4, 3]])
def test_five_rows_of_which_none_is_covered(errors):
    (finding,) = cp.score(np.arange(5) + errors, cp.Normal(range(5), std=[0.5] * 5)).findings
    assert finding.values["coverage"] == 0


def test_the_faults_of_sampl7(shared):
    data = cp.read(shared / "data/sampl7/submissions.csv", **SAMPL7)
    found = {(x.model, x.code): x for x in cp.score(data, n_resamples=0).findings}
    assert "error bars fail" in found["TFE-NHLBI-NN-IN", "biased"].message
    martel, model = found["Ensemble Martel", "intervals_too_narrow"], data.models["Ensemble Martel"]
    assert "after removing the bias, 1.5 times" in martel.message
    widened = cp.Normal(model.mean, std=1.001 * martel.values["factor"] * model.std)
    assert cp.metrics.coverage(data.targets, widened) >= 0.95


def test_bars_that_fail_are_never_the_best_for_being_narrow(shared):
    data = cp.read(shared / "data/sampl7/submissions.csv", **SAMPL7)
    comparison = cp.compare(data, metrics=["interval_width_0.95", "coverage_0.95"])
    held = {x.model: x.value for x in comparison.scores if x.metric == "coverage_0.95"}
    winners = {
        row.model_a if row.verdict == "a_better" else row.model_b
        for row in comparison
        if row.metric == "interval_width_0.95" and row.verdict != "undecided"
    }
    assert min(held[model] for model in winners) > 0.75
    assert "GROVER has the best interval_width_0.95" in repr(comparison)


@pytest.mark.parametrize("task", ["BLAT_ECOLX_Stiffler_2015", "*"])
def test_zero_shot_scores_are_on_another_scale_and_no_more(shared, task):
    folder, name = shared / "data/proteingym", f"{task.replace('*', '{task}')}.csv"
    columns = {"id": "mutant", "target": "DMS_score", "mean": "esmif1_ll", "cluster": "mutant:site"}
    data = cp.read(folder / "zero_shot/ESM_IF1" / name, truth=folder / "measured" / name, **columns)
    assert codes(data, metrics="spearman") == ["other_scale"]


@pytest.mark.parametrize("rows", [200, 5000])
def test_true_quantiles_of_small_counts_have_no_fault(rng, rows):
    rates, levels = rng.uniform(0.05, 0.6, rows), [0.1, 0.5, 0.9]
    prediction = cp.Quantiles(poisson.ppf(levels, rates[:, None]), levels)
    assert codes(rng.poisson(rates), prediction) == []


def test_the_range_of_ece_allows_for_ties(rng):
    def is_inside(rate):
        draws = cp.Ensemble(rng.poisson(1, (300, 500)))
        ece = cp.score(rng.poisson(rate, 300), draws, metrics="ece", n_resamples=20)["ece"]
        return ece.reference_low <= ece.value <= ece.reference_high

    assert np.mean([is_inside(1) for _ in range(20)]) >= 0.85
    assert not is_inside(2.5)


def test_the_top_picks_of_a_real_model_are_overpredicted(shared):
    scores = cp.score(cp.read(shared / "data/kermut/blat_random.csv"), n_resamples=0)
    (finding,) = (x for x in scores.findings if x.code == "top_overpredicted")
    assert finding.values["overpredicted"] == finding.values["picks"] == 100


def test_the_best_rows_are_the_lowest_when_minimising(rng):
    given = planted("top_overpredicted", 1000, rng)
    targets, means = -given["targets"], -given["predictions"].mean
    assert codes(targets, means) == []
    assert codes(targets, means, maximize=False) == ["top_overpredicted"]


def test_best_rows_in_no_order(rng):
    means = rng.normal(size=3000)
    top = means > np.quantile(means, 0.9)
    targets = rng.normal(np.where(top, means[top].mean(), means), 1.5)
    (finding,) = cp.score(targets, means, n_resamples=0).findings
    assert (finding.code, abs(finding.values["slope"]) < 0.25) == ("top_overpredicted", True)


def test_one_wild_id_in_many_runs_is_named_once(rng):
    targets = np.tile(np.append(50, rng.normal(size=99)), 4)
    means = targets.clip(max=2) + 0.2 * rng.normal(size=400)
    scores = cp.score(targets, means, id=np.arange(400) % 100, run=np.arange(400) // 100)
    assert [(x.code, x.values["count"]) for x in scores.findings] == [("few_rows_dominate", 1)]


def test_an_id_does_not_dominate_by_being_in_more_runs(rng):
    ids, runs = np.r_[np.zeros(60, int), 1:61], np.r_[:60, :60]
    targets = 5 * rng.normal(size=61)[ids]
    errors = np.r_[1.5 + 0.1 * rng.normal(size=60), rng.normal(size=60)]

    def named():
        found = cp.score(targets, targets + errors, id=ids, run=runs, n_resamples=0).findings
        return [x.values["count"] for x in found if x.code == "few_rows_dominate"]

    assert named() == []
    errors[:60] *= 20
    assert named() == [1]


@pytest.mark.parametrize("has_bars", [True, False])
def test_heavy_rows_dominate_only_if_their_errors_stand_apart(rng, has_bars):
    weights, means = np.repeat([200, 1], [10, 190]), 3 * rng.normal(size=200)
    errors = np.r_[2.5, -2, 0.3 * rng.normal(size=8), rng.normal(size=190)]
    prediction = cp.Normal(means, std=np.ones(200)) if has_bars else means

    def named():
        found = cp.score(means + errors, prediction, sample_weight=weights).findings
        return [x.rows for x in found if x.code == "few_rows_dominate"]

    assert named() == []
    errors[4] = 40
    assert named() == [("row 4",)]


def named(scores):
    return {finding.code: finding for finding in scores.findings}


def test_a_bias_that_drifts_over_time(rng):
    time, y = np.arange(400), rng.normal(size=400)
    steady = rng.normal(y, 0.5)
    drift = named(cp.score(y, steady + np.linspace(-0.6, 0.6, 400), time=time))["drift"]
    assert list(drift.values.values()) == pytest.approx([-0.6, 0.6], abs=0.15)
    assert "drift" not in named(cp.score(y, steady + 0.6, time=time))


def test_predictions_with_the_other_sign(rng):
    y = rng.normal(5, 1, 200)
    assert list(named(cp.score(y, -rng.normal(y, 0.3)))) == ["sign_flipped"]
    assert "sign_flipped" not in named(cp.score(y, rng.normal(-5, 1, 200)))


@pytest.mark.parametrize("kind", ["normal", "members", "quantiles"])
def test_dominant_rows_are_named_though_the_spreads_have_a_long_tail_too(rng, kind):
    std = np.append(np.full(14, 60.0), np.exp(0.5 * rng.normal(size=13871)))
    errors = std * np.append(rng.choice([-1, 1], 14), rng.standard_t(4, 13871))
    errors[14:17] = 30 * std[14:17].min()
    prediction = {
        "normal": lambda: cp.Normal(0 * std, std=std),
        "members": lambda: cp.Ensemble(std[:, None] * rng.standard_t(3, (len(std), 20))),
        "quantiles": lambda: cp.Quantiles(np.outer(std, [-2, 0, 2]), [0.025, 0.5, 0.975]),
    }[kind]()
    finding = named(cp.score(errors, prediction, metrics="rmse"))["few_rows_dominate"]
    assert set(finding.rows) >= {f"row {at}" for at in range(14)}


def test_a_model_that_is_exact_on_one_label(rng):
    y, kind = rng.normal(size=200), np.resize(["seen", "new"], 200)
    frame = pd.DataFrame(
        {"y": y, "y_pred": np.where(kind == "seen", y, rng.normal(y)), "kind": kind}
    )
    assert named(cp.score(cp.read(frame)))["error_varies"].values["rmse_best"] == 0


def test_one_tiny_series_does_not_silence_the_mean_of_groups(rng):
    by, (signal, noise) = np.append(np.arange(900) % 3, 3), rng.normal(size=(2, 901))
    scores = cp.score(5 * by + signal + noise, 5 * by + signal, by=by, metrics="r2")
    expected = np.mean([scores.get("r2", group=at).value for at in range(3)])
    assert scores.get("r2", scope="mean_of_groups").value == pytest.approx(expected)
    assert ("pooling_misleads" in named(scores), '"3"' in scores.notes[0]) == (True, True)


def test_smiles_that_differ_in_case_are_different_molecules(rng, recwarn):
    y = rng.normal(size=40)
    cp.score(y, y + 1, by=["c1ccccc1", "C1CCCCC1"] * 20)
    assert not recwarn
    with pytest.warns(UserWarning, match="look alike"):
        cp.score(y, y + 1, by=["Control", "control"] * 20)


def test_rows_that_dominate_are_named_also_where_the_bars_are_wide(rng):
    std = np.where(np.arange(13_885) < 14, 50.0, 1.0)
    y = 100 * rng.normal(size=len(std))
    errors = np.where(std > 1, std, rng.normal(size=len(std)))
    (finding,) = (
        x for x in cp.score(y, cp.Normal(y + errors, std=std), metrics="rmse").findings if x.rows
    )
    assert (finding.code, len(finding.rows)) == ("few_rows_dominate", 14)
    assert "slip" not in finding.message
