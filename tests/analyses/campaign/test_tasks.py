"""Campaigns on several landscapes."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import calipers as cp

FLAGS = {"model_column": "strategy", "run": "seed", "round": "round"}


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
