import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.inference import batches

SIZES = [30, 100, 103, 108, 180, 190, 495, 500, 505, 2040, 2060]
METRICS = ["rmse", "pearson", "spearman", "coverage", "ece", "recall_at_20"]


def with_and_without_padding(monkeypatch, call):
    monkeypatch.setattr(batches, "_MOST_SIZES", 0)
    padded = call()
    monkeypatch.setattr(batches, "_MOST_SIZES", 1000)
    return padded, call()


def rivals(role, copies=1):
    rng = np.random.default_rng(0)
    by = np.arange(len(SIZES)).repeat(SIZES)
    item = np.arange(len(by)).repeat(copies)
    y = rng.normal(size=len(by))[item]
    models = {x: cp.Normal(rng.normal(y, 1), std=1 + 0 * y) for x in "abc"}
    roles = {
        "rows": {},
        "weights": {"sample_weight": rng.uniform(1, 3, len(y))},
        "clusters": {"cluster": item},
        "shared clusters": {"cluster": np.concatenate([np.arange(x) for x in SIZES])},
        "runs": {"id": item, "run": np.arange(len(y)) % copies},
    }
    return y, models, {"by": by[item], **roles[role]}


@pytest.mark.parametrize(
    ("role", "copies"),
    [("rows", 1), ("weights", 1), ("clusters", 2), ("shared clusters", 1), ("runs", 2)],
)
def test_padding_changes_only_random_draws(monkeypatch, role, copies):
    y, models, roles = rivals(role, copies)
    metrics = METRICS[: 5 if role == "weights" else None]
    padded, plain = with_and_without_padding(
        monkeypatch, lambda: cp.score(y, models["a"], metrics=metrics, **roles)
    )
    ratios = []
    for ours, theirs in zip(padded, plain, strict=True):
        assert (ours.group, ours.n, ours.method) == (theirs.group, theirs.n, theirs.method)
        assert ours.value == pytest.approx(theirs.value, nan_ok=True)
        # The bias of a mean of Spearman's correlations is found from random halves.
        has_halves = ours.metric == "spearman" and (ours.scope != "group" or role == "runs")
        if has_halves or str(ours.method).startswith(("studentised", "bootstrap", "distance")):
            ratios.append((ours.high - ours.low) / (theirs.high - theirs.low))
        else:
            assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high))
            assert ours.note == theirs.note
    assert 0.75 < min(ratios) < 1 < max(ratios) < 1.35
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)


def test_padding_changes_no_test_and_no_sample_size(monkeypatch):
    y, models, roles = rivals("rows")
    padded, plain = with_and_without_padding(
        monkeypatch, lambda: cp.compare(y, models, metrics=["rmse", "pearson"], **roles)
    )
    for ours, theirs in zip(padded, plain, strict=True):
        assert (ours.verdict, ours.needed) == (theirs.verdict, theirs.needed)
        figures = ((x.p_value, x.p_adjusted, x.low, x.high) for x in (ours, theirs))
        assert next(figures) == pytest.approx(next(figures))


@pytest.mark.parametrize("count", [16, 17])
def test_a_group_among_few_sizes_has_the_interval_that_it_has_alone(count):
    by = np.arange(count).repeat(range(101, 101 + count))
    y, mean = np.random.default_rng(0).standard_t(4, size=(2, len(by)))
    among = cp.score(y, mean, metrics="rmse", by=by).get("rmse", group=0)
    alone = cp.score(y[:101], mean[:101], metrics="rmse")["rmse"]
    assert (among.high == pytest.approx(alone.high)) == (count == 16)


def test_padding_changes_no_leaderboard_of_models_with_gaps(monkeypatch):
    y, models, roles = rivals("shared clusters")
    frame = pd.DataFrame({"y": y, **roles, **{name: x.mean for name, x in models.items()}})
    frame.loc[::7, "c"] = np.nan
    data = cp.read(frame, mean=list(models), task="by", cluster="cluster", drop_missing=True)
    padded, plain = with_and_without_padding(
        monkeypatch, lambda: cp.leaderboard(data, metrics="pearson", pairwise=True)
    )
    figures = ([(x.difference, x.low, x.p_value) for x in board.pairs] for board in (padded, plain))
    np.testing.assert_allclose(*figures)
