import importlib
import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import calipers as cp
from calipers.cli import main

ROOT = Path(__file__).parents[1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def model(rng):
    """Targets, and a calibrated and informative prediction of them."""
    mean, std = rng.normal(size=300), 0.4 * np.exp(0.4 * rng.normal(size=300))
    return mean + std * rng.normal(size=300), cp.Normal(mean, std=std)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("REQUIRE_SHARED") else pytest.skip
        stop("the published data and sample suites (../shared) are not here")
    return folder


@pytest.fixture(scope="session")
def peer():
    """Import another library. Without it a test skips, except where peers are required."""
    return importlib.import_module if os.environ.get("REQUIRE_PEERS") else pytest.importorskip


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in a scratch folder, at 80 columns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def scored(cli):
    """The pooled values that `calipers score` gives, by model and metric."""

    def run(*arguments):
        result = cli("score", *arguments, "--resamples", 0, "--format", "json")
        assert result.code == 0, result.err
        values = {}
        for row in json.loads(result.out)["rows"]:
            if row["scope"] == "pooled":
                values.setdefault(row["model"], {"n": row["n"]})[row["metric"]] = row["value"]
        return values if len(values) > 1 else values.popitem()[1]

    return run


@pytest.fixture
def refused(cli):
    """The message of a command that must exit with 2 and print no result."""

    def run(*arguments):
        result = cli(*arguments)
        assert (result.code, result.out) == (2, ""), result.err
        return result.err[result.err.index("error: ") :]

    return run


@pytest.fixture
def cluster():
    """A client of a real Dask cluster: two worker processes on loopback."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        yield client


@pytest.fixture
def write(cli):
    """Write a small file in the scratch folder. In its text, " / " is a line break."""

    def run(text, name="a.csv"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.replace(" / ", "\n") + "\n")
        return name

    return run
