"""Patterns, filters and long formats."""

from pathlib import Path

import pandas as pd
import pytest

import calipers as cp
from calipers.data import limits


@pytest.fixture
def files(cli):
    def write(**texts):
        for name, text in texts.items():
            path = Path(name.replace("__", "/") + ".csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace(" ", "\n"))

    return write


def test_a_pattern_makes_models_and_columns(files, cli):
    files(r__a__x="id,p 1,1 2,2", r__a__z="id,p 1,5", r__b__x="id,q 2,3 1,1", r__b__z="id,q 1,9")
    files(t__x="id,y 1,1 2,2", t__z="id,y 1,4", t__other="id,y 1,0")
    options = {"truth": "t/{assay}.csv", "id": "id", "by": "assay", "mean": {"a": "p", "b": "q"}}
    scores = cp.score(cp.read("r/{model}/{assay}.csv", **options), metrics="mae")
    assert [row.value for row in scores] == pytest.approx([1 / 3, 0, 1, 0.5, 2, 0.5, 5, 2.75])
    flags = "--truth t/{assay}.csv --id id --mean a=p --mean b=q"
    assert cli("score", "r/{model}/{assay}.csv", *flags.split()).err.count(" mean ") == 2


def test_a_pattern_that_matches_nothing_or_ambiguously_says_so(files, refused):
    files(r__gp_big_1="y,y_pred 1,1")
    assert 'r has no file like "{model}.tsv". It holds "gp_big_1.csv"' in refused(
        "score", "r/{model}.tsv"
    )
    assert "in several ways" in refused("score", "r/{model}_{seed}.csv")


def test_a_file_with_braces_in_its_name_is_that_file(files, scored):
    files(**{"{model}": "y,y_pred 1,2", "other": "y,y_pred 1,9"})
    assert scored("{model}.csv")["mae"] == 1


def test_too_many_files_are_refused_before_any_is_read(files, refused, monkeypatch):
    files(a="junk", b="junk", c="junk")
    monkeypatch.setattr(limits, "FILES", 2)
    assert "the limit is 2" in refused("score", "{part}.csv")


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_where_keeps_rows_and_counts_them(files, scored, cli, refused, stream):
    files(a="set,k,y,y_pred train,1,1,oops test,1,1,2 val,1.0,1,4 test,2,1,9")
    flags = "a.csv", *stream, "--where", "set=test", "--where", "set=val", "--where", "k!=2"
    assert scored(*flags)["mae"] == 2
    assert "--where kept 2 of 4 rows." in cli("score", *flags).out
    assert 'Did you mean "test"' in refused("score", "a.csv", *stream, "--where", "set=Test")
    assert "COLUMN=VALUE" in refused("score", "a.csv", *stream, "--where", "k")


def test_where_may_name_a_column_of_the_truth(files):
    files(a="id,y_pred 1,2 2,9", t="id,y,set 1,1,test 2,1,train")
    scores = cp.score(cp.read("a.csv", truth="t.csv", id="id", where={"set": "test"}))
    assert (scores["mae"].value, scores.notes) == (1, ("--where kept 1 of 2 rows.",))


def test_crossing_quantiles_are_sorted_on_request(files, refused):
    files(a="y,q0.9,q0.1 1,0,2 1,3,0")
    assert "--sort-quantiles" in refused("score", "a.csv", "--quantiles", "q*")
    scores = cp.score(cp.read("a.csv", quantiles="q*", sort_quantiles=True))
    assert (scores["interval_width_0.80"].value, "in 1 row." in scores.notes[0]) == (2.5, True)


def test_long_format_is_wide_format(files, refused, scored):
    files(wide="y,q0.1,q0.9 1,0,2 5,1,3", long="id,y,at,v a,1,0.9,2 b,5,.1,1 a,1,0.1,0 b,5,0.90,3")
    flags = "long.csv", "--id", "id", "--quantiles", "v", "--quantile-level", "at"
    assert scored(*flags) == scored("wide.csv", "--quantiles", "q*")
    files(long="id,y,at,v a,1,0.9,2 b,5,0.1,1 a,1,0.1,0")
    assert 'the id "b" lacks the level 0.9' in refused("score", *flags)
    assert scored(*flags, "--drop-missing")["n"] == 1
    files(long="id,y,at,v a,1,0.9,2 a,1,0.9,3")
    assert "the same level" in refused("score", *flags)
    files(long="id,y,at,v a,1,0.1,2 a,2,0.9,3")
    assert 'column "y" differs' in refused("score", *flags)


def test_members_names_may_differ_from_id_to_id():
    frame = pd.DataFrame(
        {"id": list("abab"), "m": list("wxyz"), "v": [0, 5, 2, 9], "y": [1, 5] * 2}
    )
    data = cp.read(frame, id="id", members="v", member_id="m")
    assert data.models["model"].mean.tolist() == [1, 7]


HUB = "--target observation --id location,reference_date,horizon,target_end_date,target"
HUB += " --where location=25 --where location=48"
HUB += " --where reference_date=2022-11-19 --where reference_date=2022-12-17"
LEVELS = " ".join(f"--where output_type_id={x}" for x in (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95))


@pytest.mark.parametrize(
    ("flags", "metric", "published"),
    [
        (
            f"--where output_type=quantile {LEVELS} --quantiles value "
            "--quantile-level output_type_id",
            "wis",
            [329.4545, 315.2393, 227.9527],
        ),
        (
            "--where output_type=sample --members value --member-id output_type_id",
            "crps",
            [351.5887, 347.1502, 247.3640],
        ),
    ],
)
def test_a_forecast_hub(shared, scored, flags, metric, published):
    hub = shared / "data/flu_hub"
    inputs = hub / "model-output/{model}/*.csv", "--truth", hub / "time-series.csv"
    found = scored(*inputs, *f"{HUB} {flags}".split(), "--where", "target=wk inc flu hosp")
    assert [own[metric] for own in found.values()] == pytest.approx(published, abs=1e-4)


def test_the_parts_of_wis_add_up_on_a_forecast_hub(shared, scored):
    hub, parts = shared / "data/flu_hub", "wis_dispersion,wis_overprediction,wis_underprediction"
    flags = "--where output_type=quantile --quantiles value --quantile-level output_type_id"
    inputs = hub / "model-output/{model}/*.csv", "--truth", hub / "time-series.csv"
    inputs += "--where", "target=wk inc flu hosp", "--metrics", f"wis,{parts}"
    for own in scored(*inputs, *f"{HUB} {flags}".split()).values():
        assert sum(own[x] for x in parts.split(",")) == pytest.approx(own["wis"], rel=1e-12)


def test_a_campaigns_folder_by_strategy_and_round(shared):
    folder = shared / "data/campaign"
    data = cp.read(folder / "{model}/seed={run}/round_{round}_predictions.csv")
    rows = pd.concat(map(pd.read_csv, folder.glob("ucb/*/round_10_predictions.csv")))
    found = cp.score(data, metrics="mae", n_resamples=0).get("mae", model="ucb", group=10)
    assert (found.n, found.value) == (
        len(rows),
        pytest.approx((rows.targets - rows["mean"]).abs().mean()),
    )
