import inspect
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import calipers as cp
from calipers import regression
from calipers.integrations.alf import accelerate

pytestmark = [pytest.mark.peer, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def alf(peer):
    peer("alf_core")
    return peer("alf_core.utils.metrics")


def arrays(n):
    rng = np.random.default_rng(n)
    means, variances = rng.normal(size=n), rng.uniform(0.05, 1, n)
    return means, variances, rng.normal(means, variances**0.5)


@pytest.mark.parametrize("n", [2, 3, 5, 10, 99, 100, 101, 317, 1000])
def test_all_18_give_the_same_keys_and_values(alf, n):
    theirs = alf.regression_metric_registry
    assert theirs.variance_required == regression.regression_metric_registry.variance_required
    for name, function in theirs.metrics.items():
        assert getattr(regression, name)(*arrays(n)) == pytest.approx(
            function(*arrays(n)), rel=1e-9, abs=1e-12
        )
    np.testing.assert_allclose(
        regression.monte_carlo_ranking(*arrays(n)[:2]),
        alf.monte_carlo_ranking(*arrays(n)[:2]),
        rtol=1e-10,
    )


@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("coverage", 0.5),
        ("coverage", 1),
        ("width", 0.8),
        ("rank_width", 0.3),
        ("hit_rate", -1),
        ("top_k_mean", 3),
        ("regret_ucb_alpha", 2),
        ("regret_ucb_alpha_sweep", [0, 3]),
        ("expected_calibration_error", 7),
    ],
)
def test_other_parameters(alf, name, argument):
    assert getattr(regression, name)(*arrays(150), argument) == pytest.approx(
        getattr(alf, name)(*arrays(150), argument)
    )


def test_parameter_names_and_defaults(alf):
    for name, function in alf.regression_metric_registry.metrics.items():
        theirs, ours = (
            list(inspect.signature(f).parameters.values())[3:]
            for f in (function, getattr(regression, name))
        )
        assert [(p.name, p.default) for p in theirs] == [
            (p.name, p.default) for p in ours if p.kind != p.KEYWORD_ONLY
        ]


def surrogate_evaluation(peer, n):
    """What a task of an ALF loop records for its surrogate on the test set."""
    core, (means, variances, targets) = peer("alf_core"), arrays(n)

    class TestSet(list):
        candidates, labels = None, targets

    state = SimpleNamespace(
        dataset=SimpleNamespace(test_dataset=TestSet(targets), get_metrics=dict),
        surrogate=core.Surrogate(
            SimpleNamespace(predict=lambda _: core.Predictions(means=means, variances=variances))
        ),
        problem_type=core.ProblemType.REGRESSION,
        round_metrics=SimpleNamespace(metrics={}),
    )
    return core.BaseTask.evaluate(None, state).round_metrics.metrics


def test_an_alf_loop_is_accelerated_and_restored(alf, peer):
    before, registered = (
        surrogate_evaluation(peer, 200),
        dict(alf.regression_metric_registry.metrics),
    )
    accelerate(ranking="auto")
    assert surrogate_evaluation(peer, 200) == pytest.approx(before, rel=1e-9)
    with accelerate(), warnings.catch_warnings(action="error"):
        assert surrogate_evaluation(peer, 200) == pytest.approx(before, abs=0.011)
        assert list(surrogate_evaluation(peer, 200_000)) == list(before)
    assert alf.regression_metric_registry.metrics == registered


def test_the_users_own_metrics_are_left_alone(alf, monkeypatch):
    def own(means, variances, targets):
        return {"mse": 0.0}

    monkeypatch.setitem(alf.regression_metric_registry.metrics, "mse", own)
    with accelerate():
        assert alf.regression_metric_registry.metrics["mse"] is own


def test_alf_runs_metrics_that_are_registered_with_calipers(alf, peer, monkeypatch):
    ours = regression.regression_metric_registry
    monkeypatch.setattr(ours, "metrics", dict(ours.metrics))
    monkeypatch.setattr(ours, "variance_required", dict(ours.variance_required))
    before = surrogate_evaluation(peer, 200)
    ours.register("early", lambda means, variances, targets: {"early": 1.0})
    with accelerate():

        @regression.register_requires_variance
        def late(means, variances, targets):
            return {"late": 2.0}

        new = [x for key, x in surrogate_evaluation(peer, 200).items() if key not in before]
    assert new == [1, 2]
    assert surrogate_evaluation(peer, 200) == before


def test_a_campaign_that_alf_runs_is_read_from_its_loggers_folder(peer, tmp_path):
    core, landscape = peer("alf_core"), np.random.default_rng(0).normal(size=200)

    class Landscape(core.BaseDataset):
        def load_dataset(self):
            candidates = [core.Candidate(f"A{at}C", "sequence") for at in range(200)]
            return core.LabelledCandidates(candidates, landscape)

    class Model(core.BaseModel):
        featurise = sample = None

        def train(self, train_data, val_data=None):
            return []

        def predict(self, candidate_points):
            at = np.array([int(candidate.data[1:-1]) for candidate in candidate_points])
            return core.Predictions(means=landscape[at] + np.sin(at), variances=np.ones(len(at)))

    class Greedy(core.AcquisitionFunction):
        def __call__(self, search_candidates, state):
            return core.LabelledCandidates(
                search_candidates, Model().predict(search_candidates).means
            )

    options = {"train_ratio": 0.1, "validation_frac": 0, "test_ratio": 0.2, "modality": "sequence"}
    for seed in range(3):
        dataset = Landscape(
            core.BaseDatasetConfig(name="x", seed=seed, problem_type="regression", **options)
        )
        dataset.setup()
        task = core.DesignTask(acq_batch_size=10, num_acq_rounds=3, save_round_predictions=True)
        loggers = [core.FileStateLogger(tmp_path / f"greedy/{seed}")]
        state = task.setup(dataset, core.Surrogate(Model()))
        task.run(
            state, loggers, core.Optimizer(Greedy(), core.DatasetSearch()), core.Oracle(dataset)
        )

    folder = tmp_path / "{model}/{run}"
    found = cp.campaign(cp.read(folder / "acq_round_{round}.csv"), metrics="top_k_max").rows[0]
    options = {"round": "round", "value": "acquired_candidates/round_max", "better": "higher"}
    logged = cp.campaign(cp.read(folder / "metrics.csv", **options)).rows[0]
    assert (found.value, found.n_runs) == (pytest.approx(logged.value), 3)
    predicted = cp.campaign(cp.read(folder / "round_{round}_predictions.csv"), metrics="mse").rows[
        -1
    ]
    options |= {"value": "surrogate/test_mse"}
    logged = cp.campaign(cp.read(folder / "metrics.csv", **options)).rows[-1]
    assert predicted.value == pytest.approx(logged.value)
