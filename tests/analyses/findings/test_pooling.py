"""Pooled scores that hide what holds within the groups."""

import numpy as np
import pandas as pd

import calipers as cp


def codes(result):
    return [finding.code for finding in getattr(result, "scores", result).findings]


def test_pooling_that_flips_the_winner_or_inflates_r2(shared):
    folder = shared / "data/proteingym"
    options = {
        "id": "mutant",
        "target": "DMS_score",
        "mean": {"ESM_IF1": "esmif1_ll", "TranceptEVE": "avg_score"},
    }
    data = cp.read(
        folder / "zero_shot/{model}/{assay}.csv",
        truth=folder / "measured/{assay}.csv",
        by="assay",
        **options,
    )
    assert "pooling_misleads" in codes(cp.compare(data, metrics="spearman", independent=True))
    rng, by = np.random.default_rng(0), np.arange(900) % 3
    signal, noise = rng.normal(size=(2, 900))
    for step, is_found in [(5, True), (0, False)]:
        scores = cp.score(step * by + signal + noise, step * by + signal, by=by)
        assert ("pooling_misleads" in codes(scores)) == is_found


def test_tasks_are_not_pooled():
    frame = pd.DataFrame({"y": [0, 0, 0, 0], "y_pred": [1, 1, 1, 9], "assay": list("aaab")})
    scores = cp.score(cp.read(frame, task="assay"), metrics="mae")
    assert (scores["mae"].value, scores["mae"].scope) == (5, "mean_of_groups")
    assert "pooled" not in {row.scope for row in scores}
