import numpy as np
import pandas as pd
import pytest

import calipers as cp
from calipers.inference import batches
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings

SIZES = [100, 103, 108, 180, 190, 495, 500, 505, 2040, 2060]
METRICS = ["rmse", "pearson", "spearman", "coverage", "ece", "recall_at_100"]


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
    }
    return y, models, {"by": by[item], **roles[role]}


@pytest.mark.parametrize(
    ("role", "copies"),
    [("rows", 1), ("weights", 1), ("clusters", 2), ("shared clusters", 1)],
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
        has_halves = (ours.metric, ours.scope) == ("spearman", "mean_of_groups")
        if has_halves or ours.metric == "ece" or str(ours.method).startswith("studentised"):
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


def test_padding_changes_no_leaderboard(monkeypatch):
    y, models, roles = rivals("shared clusters")
    frame = pd.DataFrame({"y": y, **roles, **{name: x.mean for name, x in models.items()}})
    data = cp.read(frame, mean=list(models), task="by", cluster="cluster")
    padded, plain = with_and_without_padding(
        monkeypatch, lambda: cp.leaderboard(data, metrics="pearson")
    )
    figures = ([(x.difference, x.low, x.p_value) for x in board.pairs] for board in (padded, plain))
    np.testing.assert_allclose(*figures)


def test_a_model_that_lacks_a_group_keeps_its_intervals_in_the_others():
    by = np.arange(3).repeat(110)
    y, a, b = np.random.default_rng(0).standard_t(4, size=(3, len(by)))
    whole, lacking = (
        cp.compare(y, {"a": a, "b": x}, metrics="rmse", by=by, pairwise=True).scores
        for x in (b, np.where(by == 1, np.nan, b))
    )
    ours, theirs = (x.get("rmse", model="b", group=0) for x in (lacking, whole))
    assert ours.method.startswith("studentised")
    assert ours.high == pytest.approx(theirs.high)


def test_all_folds_allow_for_their_bias_if_one_is_small_enough():
    fold = np.arange(5).repeat([40, 40, 40, 39, 39])
    y, noise = np.random.default_rng(0).normal(size=(2, len(fold)))
    data = cp.read(pd.DataFrame({"y": y, "y_pred": y + noise, "fold": fold}), run="fold")
    layout = Layout.of(data, Settings(0.95, 100, 0))
    bias = layout.evaluator.estimates(cp.metrics.r2, [*data.models], layout.pooled).allowances.bias

    def jackknife(y, mean):
        rest = [cp.metrics.r2(np.delete(y, at), np.delete(mean, at)) for at in range(len(y))]
        return (len(y) - 1) * (np.mean(rest) - cp.metrics.r2(y, mean))

    each = [jackknife(y[fold == at], (y + noise)[fold == at]) for at in range(5)]
    assert bias.item() == pytest.approx(np.mean(each))


def test_small_folds_keep_the_jackknife_beside_larger_ones(monkeypatch):
    by = np.arange(3).repeat([110, 115, 121])
    y, mean = np.random.default_rng(0).normal(size=(2, len(by)))
    roles = {"by": by, "run": np.arange(len(y)) % 3}
    padded, plain = with_and_without_padding(
        monkeypatch, lambda: cp.score(y, mean, metrics="spearman", **roles)
    )
    assert padded.rows == plain.rows
