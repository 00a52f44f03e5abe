"""Which measurements of a campaign count, and what they cost."""

import io

import pandas as pd
import pytest

import calipers as cp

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
