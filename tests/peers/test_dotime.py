import shutil

import pytest

from calipers import evaluation

pytestmark = pytest.mark.peer
SUITES = [
    "identifiability_1_0",
    "identifiability_1_2",
    "continuous",
    "regime",
    "observed",
    "irregular",
]


@pytest.fixture(scope="module")
def torch(peer):
    return peer("torch")


@pytest.fixture(scope="module")
def theirs(peer):
    return peer("dotime.evaluation")


@pytest.mark.parametrize("shape", [(2,), (500,), (20, 7)])
def test_the_functions(theirs, torch, rng, shape):
    predictions, targets = torch.tensor(rng.normal(size=(2, *shape)), dtype=torch.float32)
    for name in ("compute_rmse", "compute_mae", "compute_nmse", "compute_r2", "direction_accuracy"):
        expected = getattr(theirs, name)(predictions, targets)
        assert getattr(evaluation, name)(predictions, targets) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("size", [2, 77, 2501])
def test_bootstrap_ci(theirs, rng, size):
    values = [None, float("nan"), *rng.normal(size=size).tolist()]
    assert evaluation.bootstrap_ci(values, 999, 0.1, 3) == pytest.approx(
        theirs.bootstrap_ci(values, 999, 0.1, 3), abs=1e-12
    )


@pytest.mark.parametrize("folder", SUITES)
def test_evaluate_on_dotimes_own_objects(theirs, peer, shared, tmp_path, folder):
    ours = evaluation.load_suite(shared / "suites" / folder, tensors=True, repair=False)
    cached = tmp_path / f"{ours.meta.name}-{ours.meta.version}"
    shutil.copytree(shared / "suites" / folder, cached, copy_function=shutil.copyfile)
    suite = peer("dotime.benchmarks").load_benchmark(
        ours.meta.name, ours.meta.version, cache_dir=tmp_path
    )
    metrics = {"worst": lambda predictions, targets: (predictions - targets).abs().max().item()}
    assert vars(evaluation.check_shared_noise(suite)) == vars(theirs.check_shared_noise(suite))
    noise, oracle = theirs.check_shared_noise(suite), peer("dotime.baselines").get("Oracle")
    assert evaluation.resolve_dir_target("auto", noise) == theirs.resolve_dir_target("auto", noise)
    assert evaluation.evaluate(oracle, suite, None, "level").pooled["rmse"] == 0
    for episode in (suite[0], suite[-1]):
        assert evaluation.query_obs_levels(episode).equal(theirs.query_obs_levels(episode))
        order = range(episode.n_vars)[::-1]
        both = (
            x.realign_episode(episode, order, [0]).x_obs.nan_to_num() for x in (evaluation, theirs)
        )
        assert next(both).equal(next(both))
    assert set(theirs.__all__) <= set(evaluation.__all__)
    for name, options in [("Mean", {}), ("BackDoorOLS", {}), ("VAR-OLS", {"metrics": metrics})]:
        model = peer("dotime.baselines").get(name)
        expected = theirs.evaluate(model, suite, **options)
        for episodes, view in [
            (suite, "masked"),
            (suite, "full"),
            (suite, "blind"),
            (ours, "blind"),
        ]:
            results = evaluation.evaluate(model, episodes, view=view, **options)
            assert results.pooled == pytest.approx(expected.pooled, rel=1e-5, abs=1e-6)
            for label, block in expected.per_structure.items():
                assert results.per_structure[label] == pytest.approx(
                    block, rel=1e-4, abs=1e-6, nan_ok=True
                )
