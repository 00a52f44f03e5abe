"""A checkpoint knows its model, a model sees no answers, and no saved run is lost."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from made_suites import plain_suite, write_suite

import calipers as cp
from calipers.evaluation import EpisodeError, baseline, evaluate, load_suite


class Linear:
    def __init__(self, weight=1.0, noise=None, fails_at=None, std=None):
        self.weight, self.noise, self.fails_at, self.std = weight, noise, fails_at, std
        self.calls = 0

    def predict(self, episode):
        self.calls += 1
        assert episode.number != self.fails_at
        mean = self.weight * episode.x + (self.noise() if self.noise else 0)
        return mean if self.std is None else cp.Normal(mean, std=[self.std] * 2)


def stopped(tmp_path, **options):
    with pytest.raises(EpisodeError):
        evaluate(Linear(fails_at=40, **options), plain_suite(), checkpoint=tmp_path / "a.sqlite")
    return tmp_path / "a.sqlite"


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("change", [{"weight": 1.01, "std": 1}, {"std": 2}, {}])
def test_other_weights_are_refused_and_the_checkpoint_stays_whole(tmp_path, change, workers):
    before = (path := stopped(tmp_path, std=1)).read_bytes()
    with pytest.raises(cp.InputError, match="now predicts something else"):
        evaluate(Linear(**change), plain_suite(), checkpoint=path, workers=workers)
    assert path.read_bytes() == before
    resumed = evaluate(mended := Linear(std=1), plain_suite(), checkpoint=path)
    assert (resumed.rows, mended.calls) == (evaluate(Linear(std=1), plain_suite()).rows, 25)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["normal", "coin", "rounding"])
def test_a_random_model_resumes(tmp_path, kind, seed):
    rng = np.random.default_rng(seed)
    noise = {
        "normal": rng.normal,
        "coin": lambda: rng.integers(2),
        "rounding": lambda: 1e-7 * rng.normal(),
    }[kind]
    path = stopped(tmp_path, noise=noise)
    assert evaluate(Linear(noise=noise), plain_suite(), checkpoint=path).n_episodes == 60


def test_a_random_model_with_far_other_weights_is_refused(tmp_path, rng):
    path = stopped(tmp_path, noise=lambda: rng.normal(0, 0.1))
    with pytest.raises(cp.InputError, match="now predicts something else"):
        evaluate(Linear(1, lambda: rng.normal(2, 0.1)), plain_suite(), checkpoint=path)


def test_an_error_of_the_users_own_database_is_theirs(tmp_path):
    def suite():
        yield from plain_suite(3)
        sqlite3.connect(":memory:").execute("SELECT * FROM episodes")

    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        evaluate(Linear(), suite(), checkpoint=tmp_path / "a.sqlite")


@pytest.mark.parametrize(
    "leak",
    [
        lambda e: e.y_true,
        lambda e: e.x_int[e.query_time_idx, e.query_target],
        lambda e: e.metadata["y_oracle"],
        lambda e: e.metadata["y_causal_effect"],
    ],
)
def test_the_answers_are_masked_by_default(tmp_path, leak):
    suite = load_suite(write_suite(tmp_path / "suite"))
    with pytest.raises(cp.InputError, match="those are NaN"):
        evaluate(leak, suite)
    assert evaluate(leak, suite, view="full").n_episodes == 30
    assert evaluate(baseline("Oracle"), suite).pooled["rmse"] == 0


def test_a_masked_episode_keeps_its_class_methods_and_shapes():
    @dataclass(frozen=True)
    class Question:
        x: float
        y_true: np.ndarray

        def guess(self):
            return np.full(self.y_true.shape, self.x)

    suite = [Question(x, np.array([x + 1, x - 1])) for x in range(5)]
    assert evaluate(Question.guess, suite).pooled["mae"] == 1
    assert suite[0].y_true.tolist() == [1, -1]


def test_another_run_of_one_name_is_kept(cli):
    for seed, suite in enumerate(["one", "other", "other"]):
        suite = suite if Path(suite).exists() else write_suite(suite, seed=seed)
        assert (
            cli("bench", suite, "--model", "Mean", "--save", "runs", "--submission", "s").code == 0
        )
    assert sorted(path.name for path in Path("runs").iterdir()) == ["Mean-2.json", "Mean.json"]
    assert len(list(Path("s").iterdir())) == 2


def test_a_users_metric_can_have_the_spread(model):
    def sharpness(targets, means, std):
        return np.mean(std)

    y, normal = model
    assert cp.score(y, normal, metrics=[sharpness]).rows[0].value == pytest.approx(
        normal.std.mean()
    )
    assert cp.metrics.custom(lambda y, m, var: var.max())(y, normal) == normal.var.max()
    with pytest.raises(cp.InputError, match="sharpness"):
        cp.score(y, normal.mean, metrics=[sharpness])
    suite = [SimpleNamespace(number=0, x=np.zeros(2), y_true=[1, 2])]
    assert evaluate(Linear(std=3), suite, {"sharpness": sharpness}).pooled["sharpness"] == 3
