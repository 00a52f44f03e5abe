"""Benchmarks of whole processes: start-up, files, suites and streams."""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SAMPLE = Path(__file__).parents[2] / "shared/suites/identifiability_1_2"
CALIPERS = [sys.executable, "-m", "calipers"]


class Race(NamedTuple):
    title: str
    ours: list[str]
    peer: str = ""
    theirs: list[str] | None = None
    repeats: int = 3


def python(script: str) -> list[str]:
    return [sys.executable, "-c", script]


def write_predictions(path: Path, rows: int) -> list[str]:
    """The command that writes a file of random predictions."""
    query = (
        "SELECT m + s * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()) AS y, m AS y_pred, "
        f"s AS y_std FROM (SELECT 4 * random() AS m, 0.2 + random() AS s FROM range({rows}))"
    )
    return python(f"import duckdb; duckdb.sql({f'COPY ({query}) TO {str(path)!r}'!r})")


BY_HAND = """
import numpy as np, pandas as pd, scoringrules as sr
from scipy import stats
d = pd.read_csv({path!r})
y, m, s = (d[name].to_numpy() for name in ("y", "y_pred", "y_std"))
e, z, levels = abs(y - m), stats.norm.ppf(0.975), np.linspace(0, 1, 100)
held = np.searchsorted(np.sort(e / s), stats.norm.ppf(0.5 + levels / 2), "right") / len(y)
print(np.mean(e**2) ** 0.5, e.mean(), 1 - np.mean(e**2) / y.var(), stats.pearsonr(y, m)[0],
      stats.spearmanr(y, m)[0], np.mean(e <= z * s), 2 * z * s.mean(),
      -stats.norm.logpdf(y, m, s).mean(),
      sr.crps_normal(y, m, s).mean(), abs(held - levels).mean(), stats.spearmanr(e, s)[0])
"""
READ = """
import duckdb
for batch in duckdb.sql("SELECT y, y_pred, y_std FROM '{path}'").to_arrow_reader(1 << 18):
    pass
"""
DOTIME = """
from dotime import baselines, benchmarks, evaluation
suite = benchmarks.load_benchmark("dot-Identifiability-v1", "1.2.0", cache_dir={cache!r})
evaluation.evaluate(baselines.get("Mean"), suite, dir_target="level")
"""
HARNESS = """
from calipers.evaluation import *
evaluate(baseline("Mean"), load_suite({folder!r}))
"""
BUSY = """
from benchmarks.processes import busy
from calipers.evaluation import *
evaluate(busy, list(load_suite({folder!r})) * 4, workers={workers})
"""


def busy(episode: object) -> float:
    """A model that computes for 20 ms."""
    import time

    start = time.thread_time()
    while time.thread_time() - start < 0.02:
        sum(range(1000))
    return 0.0


def write_long_suite(folder: str) -> None:
    """The sample's episodes 75 times over, in shards of dotime's usual size."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.concat_tables(
        [pq.read_table(path) for path in sorted(SAMPLE.glob("*.parquet"))] * 75
    )
    Path(folder).mkdir()
    shards = []
    for start in range(0, len(table), 5000):
        path, part = Path(folder, f"shard-{start}.parquet"), table.slice(start, 5000)
        pq.write_table(part, path, use_dictionary=False)
        shards.append(
            {
                "file": path.name,
                "n_episodes": len(part),
                "md5": hashlib.md5(path.read_bytes()).hexdigest(),
            }
        )
    manifest = json.loads((SAMPLE / "manifest.json").read_text()) | {
        "n_episodes": len(table),
        "shards": shards,
    }
    Path(folder, "manifest.json").write_text(json.dumps(manifest))


def races(scratch: Path) -> Iterator[tuple[Race, list[str] | None]]:
    """Each race, with the command that makes its input."""
    numpy = python("import numpy")
    yield Race("import calipers", python("import calipers"), "import numpy", numpy, 11), None
    yield Race("calipers --help", [*CALIPERS, "--help"], "import numpy", numpy, 11), None

    csv = scratch / "million.csv"
    ours, theirs = (
        [*CALIPERS, "score", str(csv), "--resamples", "0"],
        python(BY_HAND.format(path=str(csv))),
    )
    yield (
        Race("CSV of 1,000,000 rows", ours, "pandas, SciPy, scoringrules", theirs),
        write_predictions(csv, 10**6),
    )

    for rows in (10**7, 10**8):
        path = scratch / f"{rows}.parquet"
        ours, theirs = [*CALIPERS, "score", str(path), "--stream"], python(READ.format(path=path))
        yield (
            Race(f"stream of {rows:,} Parquet rows", ours, "DuckDB, reading", theirs),
            write_predictions(path, rows),
        )

    if SAMPLE.is_dir():
        folder = str(scratch / "dot-Identifiability-v1-1.2.0")
        make = python(f"from benchmarks.processes import *; write_long_suite({folder!r})")
        ours, theirs = (
            python(HARNESS.format(folder=folder)),
            python(DOTIME.format(cache=str(scratch))),
        )
        yield Race("suite of 10,800 episodes", ours, "dotime", theirs), make
        two, one = (python(BUSY.format(folder=str(SAMPLE), workers=n)) for n in (2, 1))
        yield Race("two workers, 576 episodes of 20 ms", two, "one worker", one, 1), None
