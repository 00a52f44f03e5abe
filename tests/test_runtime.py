"""The package as it is installed and run: wheels, extras, start-up, forks and threads."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_suites import write_suite

import calipers as cp

ROOT = Path(__file__).parents[1]
COMPILES = (
    "from calipers.regression import rank_moments; rank_moments(range(300_000), [1e8] * 300_000)"
)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


@pytest.mark.parametrize("script", ["import calipers", "import calipers.cli"])
def test_importing_loads_nothing_heavy(script):
    heavy = "{'numpy', 'numba', 'duckdb', 'matplotlib', 'scipy', 'torch'}"
    assert (
        run(sys.executable, "-c", f"{script}, sys; print({heavy} & set(sys.modules))").stdout
        == "set()\n"
    )


def everything(seed):
    rng = np.random.default_rng(seed)
    mean, std = rng.normal(size=400), rng.uniform(0.2, 1, 400)
    return cp.score(
        rng.normal(mean, std), cp.Normal(mean, std=std), metrics="all", n_resamples=400
    ).to_dict()


@pytest.mark.parametrize("forked", [False, True])
def test_threads_and_forked_workers_give_the_same_results(forked):
    expected = [everything(seed) for seed in range(3)]
    with ProcessPoolExecutor(2, get_context("fork")) if forked else ThreadPoolExecutor(3) as pool:
        assert list(pool.map(everything, range(3), timeout=120)) == expected


@pytest.mark.slow
def test_kernels_give_the_same_bits_before_and_after_they_are_compiled():
    script = f"""
import sys, numpy as np, calipers as cp
mean, std = np.random.default_rng(0).lognormal(size=(2, 2000))
def show():
    moments = np.array(cp.regression.rank_moments(mean, std**2))
    print("numba" in sys.modules, hash(moments.tobytes()))
show(); {COMPILES}; show()
"""
    was, before, is_now, after = run(sys.executable, "-c", script, check=True).stdout.split()
    assert (was, is_now, before) == ("False", "True", after)


@pytest.mark.slow
def test_a_change_to_one_kernel_reaches_those_that_inline_it(tmp_path):
    shutil.copytree(ROOT / "src/calipers", tmp_path / "calipers")
    script = f"{COMPILES}; print(rank_moments([0, 1], [1, 1])[0])"
    before = run(sys.executable, "-c", script, cwd=tmp_path, check=True).stdout
    normal = tmp_path / "calipers/kernels/normal.py"
    normal.write_text(normal.read_text().replace("bell *= bell", "bell *= bell * bell"))
    assert run(sys.executable, "-c", script, cwd=tmp_path, check=True).stdout != before


@pytest.mark.peer
def test_a_wheel_with_no_extras(tmp_path, peer):
    peer("build")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, check=True)
    run(sys.executable, "-m", "venv", tmp_path / "env", check=True)
    run(tmp_path / "env/bin/pip", "install", *tmp_path.glob("*.whl"), check=True)
    shutil.copy(ROOT / "examples/gp.csv", tmp_path)
    pd.read_csv(tmp_path / "gp.csv").to_excel(tmp_path / "gp.xlsx")
    pd.read_csv(tmp_path / "gp.csv").to_parquet(tmp_path / "gp.parquet")
    write_suite(tmp_path / "suite")
    # A file where the cache's folder should be makes the package read-only for numba, even to root.
    (kernels,) = tmp_path.glob("env/lib/*/site-packages/calipers/kernels")
    shutil.rmtree(kernels / "__pycache__")
    (kernels / "__pycache__").touch()
    assert (kernels.parent / "reporting/report.html.jinja").exists()

    def calipers(arguments, cache="cache"):
        environment = {"PATH": os.defpath, "XDG_CACHE_HOME": str(tmp_path / cache)}
        return run(tmp_path / "env/bin/calipers", *arguments.split(), cwd=tmp_path, env=environment)

    small = calipers("score gp.csv --metrics spearman,rank_ece")
    assert ("spearman" in small.stdout, "compiling" in small.stderr) == (True, False)
    large = np.random.default_rng(0).random((40_000, 2))
    pd.DataFrame(large, columns=["y", "y_pred"]).to_csv(tmp_path / "large.csv", index=False)
    compiled = "score large.csv --metrics kendall"
    first, second = calipers(compiled), calipers(compiled)
    assert ("compiling" in first.stderr, "compiling" in second.stderr) == (True, False)
    assert first.stdout == second.stdout == calipers(compiled, cache="gp.csv/unwritable").stdout
    for arguments, extra in {
        "report gp.csv": "report",
        "score gp.xlsx": "excel",
        "score gp.parquet --stream": "arrow",
        "score gp.csv --scheduler 127.0.0.1:1": "dask",
        "bench suite --model Mean": "suites",
    }.items():
        result = calipers(arguments)
        assert (result.returncode, f'pip install "calipers[{extra}]"' in result.stderr) == (2, True)


@pytest.mark.slow
def test_other_code_that_numba_compiles_is_left_alone():
    script = (
        f"import numba; {COMPILES};"
        "made = {}; exec('def square(x): return x * x', made); print(numba.njit(made['square'])(3))"
    )
    assert run(sys.executable, "-c", script).stdout == "9\n"


@pytest.mark.slow
def test_an_install_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    # With this environment's dependencies. The wheel's test has fresh ones.
    install = ["-m", "pip", "install", "--no-deps", "--target"]
    run(sys.executable, *install, tmp_path, f"git+{ROOT.as_uri()}", check=True)
    shutil.copy(ROOT / "examples/gp.csv", tmp_path)
    script = "import calipers as cp; cp.report(cp.read('gp.csv')); print(cp.__file__)"
    assert run(sys.executable, "-c", script, cwd=tmp_path).stdout.startswith(str(tmp_path))
    assert "error bars hold" in (tmp_path / "report.html").read_text()
