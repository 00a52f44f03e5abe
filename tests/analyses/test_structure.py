"""What the rows show is used without a flag, and changes no value."""

import json

import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.reading import cells
from studies import inferring

METRICS = ["rmse", "spearman", "selected_mean_at_10"]
SCAFFOLDS = "40 scaffolds of 10, at 0.7"


def world(case, seed=0, ratio=1.0):
    return inferring.DEPENDENT[case][0](np.random.default_rng(seed), ratio)


def compared(frame, flags=None, metrics="mae", **options):
    return cp.compare(cp.read(frame, mean=["a", "b"], **flags or {}), metrics=metrics, **options)


@pytest.mark.parametrize("case", [x for x in inferring.DEPENDENT if "0.05" not in x])
def test_the_default_is_what_the_flags_give_and_no_value_moves(case):
    frame, flags = world(case), inferring.DEPENDENT[case][1]
    default, naive = (compared(frame, metrics=METRICS, independent=x) for x in (False, True))
    assert default.settings["inferred"] == flags
    assert [x.value for x in default.scores] == [x.value for x in naive.scores]
    declared = compared(frame, flags)
    assert compared(frame)["mae"].p_value == pytest.approx(declared["mae"].p_value, rel=1e-3)
    assert declared.settings["inferred"] == {}
    assert all(f'"{x.removesuffix(":site")}"' in default.methods() for x in flags.values())


def test_the_first_lines_say_what_was_taken_and_independent_what_was_seen(cli):
    world(SCAFFOLDS).to_csv("a.csv", index=False)
    command = "compare", "a.csv", "--mean", "a", "--mean", "b"
    assert cli(*command).out.split("\n\n")[2].startswith('Errors are alike within each "scaffold"')
    result = json.loads(cli(*command, "--independent", "--format", "json").out)
    assert (result["settings"]["inferred"], result["note_codes"]) == ({}, ["independent"])
    assert (result["findings"][0]["code"], result["findings"][0]["column"]) == (
        "rows_dependent",
        "scaffold",
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "score a.csv --mean a --format json",
        "leaderboard a.csv --mean a --mean b --task half --fixed-tasks --format json",
        "recalibrate fit a.csv --mean a --method conformal --format json",
        "select a.csv -k 5 --mean a --validation a.csv --format json",
    ],
)
def test_every_analysis_infers_unless_told_not_to(cli, arguments):
    world(SCAFFOLDS).assign(half=np.arange(400) % 2).to_csv("a.csv", index=False)
    for flags, expected in (([], {"cluster": "scaffold"}), (["--independent"], {})):
        assert json.loads(cli(*arguments.split(), *flags).out)["settings"]["inferred"] == expected


def test_a_declared_role_wins_and_groups_are_fixed():
    frame = world(SCAFFOLDS).assign(well=lambda x: x.scaffold * 5 + x.index % 5)
    result = compared(frame, {"cluster": "well"})
    assert (result.settings["inferred"], result.settings["n_clusters"]) == ({}, 200)
    assert result.scores.findings[0].column == "scaffold"
    assert compared(frame).settings["inferred"] == {"cluster": "scaffold"}
    for role in ("by", "ignore"):
        assert compared(frame.drop(columns="well"), {role: "scaffold"}).settings["inferred"] == {}


def test_a_fold_of_whole_scaffolds_is_not_taken_in_their_place():
    frame = world(SCAFFOLDS).assign(fold=lambda x: x.scaffold % 5)
    assert compared(frame).settings["inferred"] == {"cluster": "scaffold"}


def test_two_clusterings_that_cross_are_both_taken(rng):
    frame = world(SCAFFOLDS).assign(plate=rng.integers(20, size=400))
    frame["a"] += rng.normal(size=20)[frame.plate]
    assert sorted(compared(frame).settings["inferred"]["cluster"]) == ["plate", "scaffold"]


def test_few_labels_and_quantities_are_no_sample(rng):
    frame = inferring.spare(rng, 1, [])
    frame = frame.assign(lab=rng.integers(3, size=400), age=rng.integers(20, 60, size=400))
    frame["a"] += frame.lab + (frame.age - 40) / 10
    assert compared(frame).settings["inferred"] == {}


def test_dependence_is_seen_in_the_difference_of_two_late_models(rng):
    y, label = rng.normal(size=400), rng.permutation(400) % 40
    models = {f"m{at}": rng.normal(y, 1) for at in range(6)}
    sign, size = rng.choice([-1, 1], 400), rng.uniform(2, 6, 400)
    models |= {"x": y + sign * size, "z": y + sign * (size + 0.02 * rng.normal(size=40)[label])}
    data = cp.read(pd.DataFrame({"y": y, "kind": label, **models}), mean=list(models))
    assert cp.compare(data, metrics="mae").settings["inferred"] == {"cluster": "kind"}


def test_stacked_arrays_are_runs_of_the_same_rows():
    frame = world("five seeds, stacked")
    models = {name: frame[name].to_numpy() for name in "ab"}
    found = cp.compare(frame.y.to_numpy(), models, metrics="mae")
    assert found.settings["inferred"] == {"id": None, "run": None}
    expected = cp.compare(frame.y, frame[["a", "b"]], run=frame.seed, metrics="mae")
    assert found["mae"].p_value == pytest.approx(expected["mae"].p_value)


@pytest.mark.parametrize("place", ["truth", "path", "second file", "wide file", "large file"])
def test_the_column_is_seen_wherever_it_stands(cli, monkeypatch, place):
    frame = world(SCAFFOLDS).rename(columns={"a": "y_pred"}).drop(columns="b").reset_index()
    source, flags = ["a.csv"], {"id": "index"}
    if place == "truth":
        frame.drop(columns="y_pred").to_csv("truth.csv", index=False)
        frame, flags["truth"] = frame[["index", "y_pred"]], "truth.csv"
    elif place == "path":
        source = "part_{scaffold}.csv"
        for scaffold, part in frame.groupby("scaffold"):
            part.drop(columns="scaffold").to_csv(f"part_{scaffold}.csv", index=False)
    elif place == "second file":
        frame.to_csv("b.csv", index=False)
        frame, source = frame.drop(columns="scaffold"), ["a.csv", "b.csv"]
    elif place == "wide file":
        frame = pd.concat([pd.DataFrame({f"x{at}": [at] * 400 for at in range(30)}), frame], axis=1)
    else:
        monkeypatch.setattr(cells, "_MOST_ROWS_LOOKED_AT", 10)
    frame.to_csv("a.csv", index=False)
    found = cp.score(cp.read(source, **flags), metrics="mae")
    assert found.settings["inferred"] == {"cluster": "scaffold"}


def test_many_rows_are_tested_on_a_sample(rng):
    frame = inferring.clustered(rng, 1, "x", [10] * 3000, 0.3)
    assert compared(frame).settings["inferred"] == {"cluster": "x"}


def test_a_row_without_a_label_stands_alone():
    frame = world(SCAFFOLDS).assign(scaffold=lambda x: x.scaffold.mask(x.scaffold == 0))
    assert compared(frame).settings["n_clusters"] == 39 + 10


def test_sequential_takes_clusters_but_gives_no_verdict_over_time():
    clustered = compared(world(SCAFFOLDS, ratio=3), sequential=40)
    assert (clustered["mae"].verdict, clustered.settings["n_clusters"]) == ("a_better", 40)
    dated = compared(world("AR(0.8), with dates", ratio=3), sequential=400)
    assert (dated["mae"].verdict, dated["mae"].p_value) == ("undecided", None)
    assert "no verdict" in " ".join(dated.scores.notes)


def test_inferred_runs_go_with_gaps_and_groups():
    frame = world("five seeds, stacked")
    frame = frame.assign(b=frame.b.mask(frame.molecule < 10), half=frame.molecule % 2)
    flags = {"by": "half"}, {"by": "half", "id": "molecule", "run": "seed"}
    found, expected = (compared(frame, own, pairwise=True) for own in flags)
    assert [x.p_value for x in found] == pytest.approx([x.p_value for x in expected])


def test_structures_are_seen_with_several_targets_and_with_groups(shared):
    path, one = shared / "data/forces/solvent.csv", {"target": "fx", "mean": "fx_pred"}
    several = {"target": ["fx", "fy", "fz"], "mean": "{task}_pred"}
    for flags in (one, one | {"by": "element"}, several, several | {"by": "element"}):
        scores = cp.score(cp.read(path, **flags), metrics="mae", n_resamples=0)
        assert scores.settings["inferred"] == {"cluster": "structure"}


def test_a_gate_does_not_pass_on_undeclared_folds(shared, cli):
    flags = (
        "--target LOG_HPPB --where dset=test --where group=random --mean tabpfn --mean lgbm_prop"
    )
    flags += " --metrics mae --baseline lgbm_prop --require better"
    command = "compare", shared / "data/repeated_cv/LOG_HPPB_results.csv", *flags.split()
    assert (cli(*command).code, cli(*command, "--independent").code) == (3, 0)


def test_a_validation_with_folds_or_sites_widens_the_forecast(shared):
    frame = pd.read_csv(shared / "data/kermut/blat_random.csv")
    is_known = frame.mutant.str[1:-1].astype(int) % 10 == 0
    known, pool = frame[is_known], frame[~is_known][["mutant", "y_pred"]]
    for column, flags in (("fold", {"run": "fold"}), ("mutant", {"cluster": "mutant:site"})):
        validation = known[[column, "y", "y_pred"]].sample(frac=1, random_state=0)
        found = cp.select(cp.read(pool), 48, validation=cp.read(validation))
        candidates = cp.read(pool, **flags) if column == "mutant" else cp.read(pool)
        expected = cp.select(candidates, 48, validation=cp.read(validation, **flags))
        assert found.settings["inferred"].items() >= flags.items()
        assert found.forecast[0].basis == expected.forecast[0].basis == "shifted"
    assert found.forecast == expected.forecast


def test_a_baseline_that_is_constant_in_each_cluster_hides_nothing():
    frame = world(SCAFFOLDS).rename(columns={"scaffold": "x"})
    frame[["y", "a", "b"]] = frame[["y", "a", "b"]].add(100 * frame.x, axis=0)
    frame["base"] = frame.groupby("x").y.transform("mean")
    found = cp.compare(cp.read(frame, mean=["a", "b", "base"]), metrics="mae")
    assert found.settings["inferred"] == {"cluster": "x"}


def test_seeds_are_those_of_the_model_that_has_them(rng):
    frame = world("five seeds, stacked").sort_values(["molecule", "seed"])
    long = frame.melt(["y", "molecule", "seed"], ["a", "b"], "model", "y_pred")
    fixed = long.assign(seed=long.seed.where(long.model == "b", 0))
    assert cp.compare(cp.read(fixed, model_column="model")).settings["inferred"]["run"] == "seed"
    mixed = long.assign(seed=long.seed.where(long.model == "b", (long.seed + long.molecule) % 5))
    with pytest.raises(cp.InputError, match="--run seed"):
        cp.compare(cp.read(mixed, model_column="model"))


def test_names_that_only_contain_a_word_and_rows_sorted_by_a_feature_say_nothing(rng):
    frame = inferring.spare(rng, 1, []).assign(x=np.sort(rng.random(400)))
    frame = frame.assign(a=frame.a + 2 * np.sin(6 * frame.x), seed_type=rng.integers(2, size=400))
    assert compared(frame).settings["inferred"] == {}
    assert compared(frame.drop(columns="x")).settings["inferred"] == {"time": None}


def test_five_large_clusters_can_show_a_large_difference(rng):
    result = compared(inferring.clustered(rng, 7, "site", [200] * 5, 0.1))
    assert (result.settings["n_clusters"], result["mae"].verdict) == (5, "a_better")
