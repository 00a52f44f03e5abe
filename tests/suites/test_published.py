"""The sample suites, against the results that dotime gave on them."""

import json

import numpy as np
import pytest

from calipers.evaluation import baseline, evaluate, load_suite

SUITES = [
    "identifiability_1_0",
    "identifiability_1_2",
    "continuous",
    "regime",
    "observed",
    "irregular",
]
BASELINES = ["Zero", "Mean", "AR1", "VAR-OLS", "BackDoorOLS", "IV2SLS", "Oracle"]


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("folder", SUITES)
def test_baselines_reproduce_dotime(shared, folder, name):
    suite = load_suite(shared / "suites" / folder, repair=False)
    stored = json.loads((shared / "suites" / folder / "expected.json").read_text())[name]
    tolerance = 1e-3 if name == "VAR-OLS" else 1e-4
    for mode, expected in stored.items():
        ours = evaluate(baseline(name), suite, dir_target=mode).to_dict()
        assert list(ours) == list(expected)
        blocks, expected_blocks = (
            {"": x.pop("pooled")} | x.pop("per_structure") for x in (ours, expected)
        )
        assert ours == expected
        assert list(blocks) == list(expected_blocks)
        for label, block in expected_blocks.items():
            assert list(blocks[label]) == list(block)
            found, right = (np.array(list(x.values()), dtype=float) for x in (blocks[label], block))
            assert found == pytest.approx(right, rel=tolerance, abs=1e-6, nan_ok=True), label


@pytest.mark.parametrize("folder", SUITES)
def test_query_rows_are_dotimes(shared, folder):
    rows = [ep.query_time_idx[0] for ep in load_suite(shared / "suites" / folder, repair=False)]
    stored = json.loads((shared / "suites" / folder / "predictions.json").read_text())
    assert rows == np.ravel(stored["query_row"]).tolist()


def test_the_misordered_release_is_warned_of_and_repaired(shared):
    folder = shared / "suites/identifiability_1_0"
    with pytest.warns(UserWarning, match="wrong order.*repair=True"):
        suite = load_suite(folder)
    with pytest.raises(ValueError, match="repair=True"):
        evaluate(baseline("Mean"), suite, dir_target="effect")
    stored, repaired = (s.filter("front_door")[1] for s in (suite, load_suite(folder, repair=True)))
    assert stored.x_obs[:, 0].any()
    np.testing.assert_array_equal(repaired.x_obs, stored.x_obs[:, [1, 0, 2, 3]] * [1, 0, 1, 1])


def test_episodes_of_one_simulation_are_resampled_together(shared):
    results = evaluate(baseline("Mean"), load_suite(shared / "suites/observed"))
    with pytest.warns(UserWarning, match="only 18 clusters"):
        assert results.scores()["rmse"].value == results.pooled["rmse"]


def test_profiles_are_functions_of_the_row(shared):
    profiles = {
        getattr(ep.intervention.values, "name", None): ep.intervention
        for ep in load_suite(shared / "suites/regime")
    }
    step, ramp, table = (profiles[f"{kind}Intervention"] for kind in ("Step", "Ramp", "Trajectory"))
    assert (step.values(0), step.values(10**6), ramp.values(ramp.times[0])) == (-2, 2, -2)
    assert [table.values(t) for t in table.times] == list(
        table.values.params["trajectory_dict"].values()
    )
