"""Forecasts that respect their validation, checking a plate, and campaigns as labs run them."""

import io
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import calipers as cp


@pytest.fixture
def known(rng):
    mean = rng.normal(size=300)
    return pd.DataFrame(
        {"y": mean + rng.normal(size=300), "y_pred": mean, "part": np.arange(300) % 5}
    )


def width(selection, quantity="mean"):
    return selection.get(quantity).high - selection.get(quantity).low


def test_three_bases(known, rng):
    pool = rng.normal(size=2000)
    plain = cp.select(pool, 50, validation=cp.read(known), hit=2)
    assert (plain.get("mean").basis, plain.get("mean").note) == ("exchangeable", None)
    for own, flags, why in [
        (pool, {"run": "part"}, "trainings"),
        (pool, {"round": "part"}, "earlier rounds"),
        (pool / 2 + 1, {}, "unlike"),
    ]:
        shifted = cp.select(own, 50, validation=cp.read(known, **flags), hit=2)
        assert {row.basis for row in shifted.forecast} == {"shifted"}
        assert why in " ".join(str(shifted).split())
        assert width(shifted) > width(plain) and width(shifted, "hits") > width(plain, "hits")
        assert (
            shifted.rows[-1].high - shifted.rows[-1].low > plain.rows[-1].high - plain.rows[-1].low
        )
    withheld = cp.select(pool + 9, 50, validation=cp.read(known))
    assert (withheld.get("mean").basis, withheld.get("mean").low, withheld.rows[0].low) == (
        "withheld",
        None,
        None,
    )
    assert (len(withheld), "First measure" in " ".join(str(withheld).split())) == (50, True)


def test_a_shifted_forecast_takes_scores_on_any_scale(known, rng):
    pool = rng.normal(size=2000)
    one, other = (
        cp.select(
            pool * x + 50 * x,
            50,
            validation=cp.read(known.assign(y_pred=known.y_pred * x + 50 * x), run="part"),
        )
        for x in (1, 1000)
    )
    assert one.get("mean").high == pytest.approx(other.get("mean").high)
    assert 1 < one.get("mean").low < 2.3 < one.get("mean").high < 4


def test_copies_of_a_row_in_a_cluster_add_nothing(known, rng, cli):
    copies = known.assign(site=range(300), name=range(300))[:40].loc[np.arange(800) // 20]
    pool = pd.DataFrame({"y_pred": rng.normal(size=500), "site": np.arange(500) % 40})
    naive, declared = (
        cp.select(pool.y_pred, 50, validation=cp.read(copies, **x), independent=True)
        for x in ({}, {"cluster": "site"})
    )
    assert width(declared) > 2 * width(naive)
    copies.drop(columns="name").to_csv("known.csv", index=False)
    pool.drop(columns="site").to_csv("pool.csv", index=False)
    cli(
        "select",
        "pool.csv",
        "-k",
        50,
        "--validation",
        "known.csv",
        "--cluster",
        "site",
        "-o",
        "x.json",
    )
    assert width(cp.load("x.json")) == pytest.approx(width(declared))
    crowded, spread = (
        cp.select(pool.y_pred, 50, validation=cp.read(copies, cluster="site"), cluster=sites)
        for sites in (np.digitize(pool.y_pred, [1, 1.5]), pool.site)
    )
    assert width(crowded) > 1.3 * width(spread)


@pytest.mark.parametrize("flags", [{}, {"run": "part"}])
def test_one_batch_has_one_forecast(known, rng, flags):
    pool = cp.Normal(rng.normal(0.3, size=90), std=rng.uniform(0.1, 3, 90))
    plain, bold = (
        cp.select(pool, 90, validation=cp.read(known, **flags), hit=1, exploration=x)
        for x in (0, 2)
    )
    assert plain.forecast == bold.forecast
    for quantity in ("mean", "hits"):
        ours, theirs = (vars(plain.get(x + quantity)) | {"quantity": ""} for x in ("", "random_"))
        assert ours == theirs


def test_a_forecast_stays_possible(rng):
    mean = rng.normal(size=200)
    validation = np.maximum(mean + rng.normal(size=200) / 2, 0), mean
    selection = cp.select(rng.normal(size=500), 10, validation=validation, maximize=False)
    assert min(selection.get("mean").low, *(row.low for row in selection)) == 0


def test_checking_a_plate(known, cli, refused):
    known.assign(name=[f"k{x}" for x in range(300)]).to_csv("known.csv", index=False)
    pd.DataFrame({"name": [f"c{x}" for x in range(99)], "y_pred": np.linspace(2, -2, 99)}).to_csv(
        "pool.csv", index=False
    )
    cli("select", "pool.csv", "-k", 4, "--validation", "known.csv", "--hit", 2, "-o", "batch.json")
    Path("plate.csv").write_text(
        "well,sample,y\nA1,c0,2.5\nA2,c1,\nA3,c2,1.5\nA4,c3,11\nA5,control,0\n"
    )
    shown = cli("show", "batch.json", "--truth", "plate.csv", "--format", "json")
    outcome = json.loads(shown.out)["outcome"]
    assert outcome == {
        "n_measured": 3,
        "n_failed": 1,
        "mean": 5,
        "mean_held": False,
        "hits": 2,
        "hits_held": True,
        "n_inside": 2,
        "absent": [],
    }
    selection = cp.load("batch.json")
    for measured in ([2.5, None, 1.5, 11], {"c3": 11, "c0": 2.5, "c2": 1.5}):
        assert selection.check(measured).to_dict()["outcome"] == outcome
    assert "1 failed" in cli("show", "batch.json", "--truth", "plate.csv").out
    Path("other.csv").write_text("name,y\nz,1\n")
    assert "no measurement has the id of a pick" in refused(
        "show", "batch.json", "--truth", "other.csv"
    )
    with pytest.raises(cp.InputError, match="3 rows"):
        selection.check([1, 2, 3])


FLAGS = {"model_column": "strategy", "run": "seed", "round": "round"}


def test_a_candidate_counts_once():
    text = "strategy,round,id,y stuck,1,a,5 stuck,1,b,1 stuck,2,a,5 stuck,2,a,5 wide,1,a,5 "
    text += "wide,1,b,1 wide,2,c,4 wide,2,d,4.5"
    frame = pd.read_csv(io.StringIO(text.replace(" ", "\n")))
    data = cp.read(frame, model_column="strategy", round="round", id="id")
    result = cp.campaign(data, metrics=["top_3_mean", "top_2_mean", "hit_rate_4.5"])
    assert result.get("top_3_mean", model="wide").value == 4.5
    assert result._verdict().startswith("wide")
    assert [result.get(x, model="stuck").value for x in ("top_2_mean", "hit_rate_4.50")] == [
        3,
        0.25,
    ]


def trials(rng, lengths):
    rows = [
        (name, seed, at, y)
        for name, own in lengths.items()
        for seed, n in enumerate(own)
        for at, y in enumerate(rng.normal(size=n), 1)
    ]
    return pd.DataFrame(rows, columns=["strategy", "seed", "round", "y"])


@pytest.mark.parametrize("flags", [{"drop_missing": True}, {"censored": "drop"}])
def test_a_failed_experiment_is_spent(rng, flags):
    frame = trials(rng, {"safe": [50] * 4, "risky": [50] * 4})
    fails = (frame.strategy == "risky") & (frame["round"] % 10 < 7) & (frame["round"] > 1)
    listed = frame.assign(y=frame.y.astype(str).mask(fails, "<0" if "censored" in flags else ""))
    result = cp.campaign(cp.read(listed, **FLAGS, **flags), metrics="top_1_mean")
    assert {row.n_measured for row in result if row.round == 50} == {50}
    best = frame[~fails].groupby(["strategy", "seed"]).y.max().groupby("strategy").mean()
    assert result.pair("top_1_mean", "safe", "risky").difference == pytest.approx(
        best.safe - best.risky
    )


@pytest.mark.parametrize(
    ("lengths", "end"),
    [([50] * 9 + [49], 50), ([50] * 9 + [51], 50), (list(range(20, 101, 20)), 40)],
)
def test_runs_of_unequal_length_are_all_used(rng, lengths, end):
    frame = trials(rng, {"a": lengths, "b": [100] * len(lengths)})
    result = cp.campaign(cp.read(frame, **FLAGS), metrics="top_1_mean")
    best = (
        frame[frame["round"] <= end]
        .groupby(["strategy", "seed"])
        .y.max()
        .groupby("strategy")
        .mean()
    )
    assert result.pair("top_1_mean", "a", "b").difference == pytest.approx(best.a - best.b)
    assert result.pair("top_1_mean", "a", "b").n == len(lengths)


@pytest.mark.parametrize("is_fixed", [False, True])
def test_several_landscapes(shared, is_fixed, tmp_path):
    frame = pd.read_csv(shared / "data/campaign_tasks/measured.csv")

    def follow(own):
        return cp.campaign(
            cp.read(own, **FLAGS, task="landscape"), metrics="top_1_mean", fixed_tasks=is_fixed
        )

    follow(frame).save(tmp_path / "x.json")
    result = cp.load(tmp_path / "x.json")
    for task, figures in {
        "P3HT": [831.514, 738.370, 777.146],
        "AutoAM": [0.8619, 0.9240, 0.8152],
    }.items():
        found = [
            result.get("top_1_mean", model=x, task=task).value for x in ("greedy", "random", "ucb")
        ]
        assert found == pytest.approx(figures, rel=1e-4)
    keys = ["landscape", "strategy", "seed"]
    start = (
        frame[frame["round"] == 0]
        .groupby(keys)
        .y.max()
        .groupby(keys[:2])
        .mean()
        .groupby("landscape")
        .min()
    )
    shares = (frame.groupby(keys).y.max() - start) / (frame.groupby("landscape").y.max() - start)
    units = shares.groupby(["strategy", "seed" if is_fixed else "landscape"]).mean()
    pair = result.pair("top_1_mean", "ucb", "random")
    assert (pair.difference, pair.standard_error) == pytest.approx(
        (units.ucb - units.random).agg(["mean", "sem"]).tolist()
    )
    rescaled = follow(frame.assign(y=frame.y.mask(frame.landscape == "AgNP", 1000 * frame.y + 5)))
    assert [x.p_adjusted for x in rescaled.pairs] == pytest.approx(
        [x.p_adjusted for x in result.pairs]
    )
    plt.switch_backend("agg")
    assert len(cp.plots.campaign(result).figure.axes) == 6
    plt.close("all")


def test_landscapes_that_are_pooled_or_lacking(shared):
    frame = pd.read_csv(shared / "data/campaign_tasks/measured.csv").rename(
        columns={"landscape": "x"}
    )
    with pytest.raises(cp.InputError, match="Add --task x"):
        cp.campaign(cp.read(frame, **FLAGS))
    assert cp.campaign(cp.read(frame, **FLAGS, ignore="x")).pairs
    data = cp.read(frame[(frame.x != "P3HT") | (frame.strategy != "ucb")], **FLAGS, task="x")
    with pytest.raises(cp.InputError, match='lack the tasks "P3HT"'):
        cp.campaign(data)
    assert cp.campaign(data, pairwise=True).pair("top_10_mean", "ucb", "random").n == 4
