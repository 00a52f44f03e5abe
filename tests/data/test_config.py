"""One file of keywords serves every command, and one computation several files."""

import json
from pathlib import Path

import pandas as pd
import pytest
import typer

import calipers as cp
from calipers.cli import app
from calipers.data import config, usage

STUDY = """
target = "measured"
mean = ["a", "b"]
truth = "truth.csv"
id = "name"
task = "assay"
family = "assay"
where = { split = "test" }
drop-missing = true
metrics = ["mae", "rmse"]
baseline = "a"
n_resamples = 50
aggregate = "rank"
"""


@pytest.fixture
def study(cli, rng):
    Path("study").mkdir()
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=["measured", "a", "b"])
    frame = frame.assign(
        name=range(80), assay=list("wxyz") * 20, split=["train"] * 40 + ["test"] * 40
    )
    frame[["name", "measured"]].to_csv("study/truth.csv")
    frame.drop(columns="measured").to_csv("a.csv")
    Path("study/s.toml").write_text(STUDY)
    return ["a.csv", "--config", "study/s.toml"]


def test_each_command_takes_the_keywords_that_it_has_and_a_flag_wins(cli, study):
    for command in ("score", "compare", "leaderboard"):
        result = cli(command, *study, "--format", "json", "--resamples", 70)
        stored = json.loads(result.out)
        assert (stored["settings"]["n_resamples"], stored["rows"][0]["metric"]) == (70, "mae")
        assert "warning" not in result.err
    assert stored["settings"]["aggregate"] == "rank"
    assert len(cp.read("a.csv", config="study/s.toml")) == 40
    assert len(cp.read("a.csv", config="study/s.toml", where="assay=w")) == 10
    assert len(cp.read("a.csv", config="study/s.toml", where={"split": "train"})) == 40
    assert "kept 10 of 80" in cli("score", *study, "--where", "assay=w").out
    assert "also an input" in cli("score", *study, "-o", "study/s.toml").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("targte = 'y'", 'Did you mean "target"'),
        ("seed = [1, 2]", "several values"),
        ("seed = 1\nrng = 2", "twice"),
        ("seed == 1", "not valid TOML"),
    ],
)
def test_a_bad_config_is_refused(refused, study, text, cause):
    Path("study/s.toml").write_text(text)
    assert cause in refused("score", *study)


def test_every_flag_is_a_keyword():
    commands = typer.main.get_command(app).commands
    commands = [*commands.values(), *commands["recalibrate"].commands.values()]
    flags = {
        x.name for command in commands for x in command.params if x.param_type_name == "option"
    }
    assert flags - {"config"} == (usage.EVERY | config.OF_ANALYSES) - {"files"}


@pytest.mark.parametrize("command", ["score", "compare", "leaderboard", "report"])
def test_several_outputs_are_those_of_several_calls(cli, study, command):
    assert cli(command, *study, "-o", "x.json", "-o", "x.tex", "-o", "x.html").code == 0
    for ending in ("json", "tex"):
        cli(command, *study, "-o", f"alone.{ending}")
        assert Path(f"x.{ending}").read_text() == Path(f"alone.{ending}").read_text()
    assert json.loads(Path("x.json").read_text())["rows"]
    assert "<html" in Path("x.html").read_text()


def test_no_output_is_written_unless_all_can_be(refused, model):
    cp.score(*model, n_resamples=0).save("scores.json")
    Path("x.md").write_text("as it was")
    assert "does not store" in refused("show", "scores.json", "-o", "x.md", "-o", "x.pdf")
    assert "twice" in refused("show", "scores.json", "-o", "x.md", "-o", "./x.md")
    assert sorted(path.name for path in Path().iterdir()) == ["scores.json", "x.md"]
    assert Path("x.md").read_text() == "as it was"
