"""`calipers bench`."""

import json
from pathlib import Path

from made_suites import write_suite


def test_bench_ranks_saves_and_submits(cli):
    write_suite("suite")
    flags = "--model zero --model Oracle --view full --save runs --submission ctp --checkpoint kept"
    out = cli("bench", "suite", *flags.split()).out
    assert out.index("\nOracle") < out.index("\nZero") < out.index("rmse by structure")
    submission = json.loads(Path("ctp/zero.ctp.json").read_text())
    assert (submission["schema"], submission["model"], submission["n_queries"]) == (
        "ctp-submission/1",
        "Zero",
        90,
    )
    assert "Oracle has the best rmse" in cli("compare", "runs/zero.json", "runs/Oracle.json").out
    assert cli("bench", "suite", *flags.split()).out == out
    assert cli("report", "runs/zero.json").err == "Wrote report.html.\n"


def test_bench_is_blind_and_shows_a_models_own_traceback(cli):
    write_suite("suite")
    Path("peeking.py").write_text("def model(episode):\n    return episode.y_true\n")
    result = cli("bench", "suite", "--model", "peeking:model")
    assert result.code == 1
    assert "return episode.y_true" in result.err
    assert "failed on episode 100: AttributeError: y_true is withheld" in result.err
