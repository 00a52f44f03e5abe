import pickle
import pickletools

import numpy as np
import pytest

import calipers as cp
from calipers.metrics.record import CATALOGUE

STREAMING = [m.bind(k=7) if "k" in m.parameters else m for m in CATALOGUE.values() if m.streams]


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-9), (1e9, 1e-6)])
@pytest.mark.parametrize("seed", range(6))
def test_any_split_merged_in_any_order_equals_score(seed, offset, tolerance):
    rng = np.random.default_rng(seed)
    mean = np.sort(rng.normal(size=200)).round(1) + offset
    y, p = mean + rng.normal(size=200), cp.Normal(mean, std=rng.integers(1, 4, 200) / 2)
    by, weights = rng.integers(3, size=200), rng.exponential(size=200) if seed % 2 else None
    options = {"maximize": seed % 3 > 0, "n_resamples": 0}
    metrics = [m for m in STREAMING if m.weighted or weights is None]
    parts = [cp.Accumulator(metrics, **options) for _ in range(5)]
    for at in np.split(np.arange(200), np.sort([0, 1, 1, *rng.integers(200, size=8)])):
        parts[rng.integers(4)].update(
            y[at], p[at], by=by[at], sample_weight=None if weights is None else weights[at]
        )
    while len(parts) > 1:
        other = pickle.loads(pickle.dumps(parts.pop(rng.integers(len(parts)))))
        parts[rng.integers(len(parts))].merge(other)
    streamed, whole = (
        parts[0].result(),
        cp.score(y, p, metrics=metrics, by=by, sample_weight=weights, **options),
    )
    assert [(r.metric, r.group, r.n) for r in streamed] == [(r.metric, r.group, r.n) for r in whole]
    assert [r.value for r in streamed] == pytest.approx(
        [r.value for r in whole], rel=tolerance, nan_ok=True
    )


def test_a_refused_batch_changes_nothing(model):
    y, p = model
    accumulator = cp.Accumulator().update(y, p)
    before = pickle.dumps(accumulator)
    for batch, extra in [
        ((y * np.nan, p), {}),
        ((y, p.mean), {}),
        ((y, p), {"by": y > 0}),
        ((y[1:], p), {}),
    ]:
        with pytest.raises(cp.InputError):
            accumulator.update(*batch, **extra)
    assert pickle.dumps(accumulator) == before


def test_memory_does_not_grow_even_when_every_score_is_tied(rng):
    accumulator, sizes = cp.Accumulator(STREAMING), []
    for _ in range(30):
        accumulator.update(rng.normal(size=3000), cp.Normal(np.zeros(3000), std=np.ones(3000)))
        sizes.append(len(pickle.dumps(accumulator)))
    assert sizes[-1] < 1.01 * sizes[1]


@pytest.mark.parametrize("key", ["spearman", "pairwise_xent", "rank_coverage_0.95", "recall_at_5"])
def test_metrics_of_all_rows_are_refused_by_name(key):
    with pytest.raises(cp.InputError, match=f"{key} needs every row at once.*Use"):
        cp.Accumulator(["rmse", key])


def test_intervals_agree_with_those_of_score(model):
    y, p = model
    merged = cp.Accumulator()
    for at in np.arange(300)[:, None]:
        merged.merge(cp.Accumulator().update(y[at], p[at]))
    whole = cp.score(y, p)
    for row in merged.result():
        assert row.high - row.low == pytest.approx(
            whole[row.metric].high - whole[row.metric].low, rel=0.3
        )


def test_a_cluster_stays_whole_across_batches(model):
    y, p = model
    accumulator = cp.Accumulator("mae").update(y, p, cluster=np.arange(300))
    once = accumulator.result()["mae"].standard_error
    accumulator.update(y, p, cluster=[str(i) for i in range(300)])
    assert accumulator.result()["mae"].standard_error == pytest.approx(once)


def test_an_undefined_batch_makes_the_metric_undefined_and_dropped_rows_are_counted():
    accumulator = cp.Accumulator("nll", nan_policy="omit").update(
        [1, np.nan], cp.Normal([1, 1], std=[1, 1])
    )
    scores = accumulator.update([1], cp.Normal([1], std=[0])).result()
    assert "variance of zero" in scores["nll"].note
    assert scores.notes[0].startswith("Dropped 1 row")


def test_models_may_come_in_any_order():
    stream = cp.Accumulator("mae").update([0], {"a": [1], "b": [2]})
    assert stream.update([0], {"b": [4], "a": [1]}).result().get("mae", model="b").value == 3


@pytest.mark.parametrize("weighted", [False, True])
def test_small_batches_that_wait_give_what_they_give_at_once(monkeypatch, weighted):
    rng = np.random.default_rng(0)
    y, mean, std, weights = rng.uniform(1, 2, size=(4, 150, 64))

    def streamed():
        accumulator, reused = cp.Accumulator(), np.empty((3, 64))
        for at in range(150):
            reused[:] = y[at], mean[at], weights[at]
            models = {"bare": reused[1], "normal": cp.Normal(mean[at], std=std[at])}
            accumulator.update(reused[0], models, sample_weight=reused[2] if weighted else None)
            if at == 20:
                accumulator = pickle.loads(pickle.dumps(accumulator))
            if at == 30:
                with pytest.raises(cp.InputError, match="do not fit"):
                    accumulator.update(y[at], mean[at])
                assert accumulator.result().get("rmse", model="bare").n == 31 * 64
        rows = cp.Accumulator().merge(accumulator).result()
        return np.array([(x.n, x.value, x.low, x.high) for x in rows])

    waited = streamed()
    monkeypatch.setattr("calipers.analyses.streams.backlog.MOST_ROWS", 0)
    assert waited == pytest.approx(streamed(), rel=1e-6)


@pytest.mark.parametrize(("clusters", "tolerance"), [(100, 0), (40_000, 0.04)])
def test_a_stream_has_the_settings_of_score(rng, clusters, tolerance):
    y, cluster = rng.normal(size=2 * clusters), np.arange(2 * clusters) % clusters
    stream = cp.Accumulator("mae")
    for at in np.array_split(np.arange(len(y)), 3):
        stream = pickle.loads(pickle.dumps(stream.update(y[at], 0 * y[at], cluster=cluster[at])))
    settings = stream.result().settings
    assert settings["n_clusters"] == pytest.approx(clusters, rel=tolerance)
    assert settings.keys() > cp.score(y, 0 * y, metrics="mae", cluster=cluster).settings.keys()


def test_a_pickled_accumulator_names_no_internal_class(model):
    stored = pickle.dumps(cp.Accumulator(["r2", "ece", "top_5_mean"]).update(*model))
    operations = [(op.name, argument) for op, argument, _ in pickletools.genops(stored)]
    assert [name for name, _ in operations].count("STACK_GLOBAL") == 1
    assert [x for _, x in operations if "calipers" in str(x)] == ["calipers"]
