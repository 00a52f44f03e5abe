"""Benchmarks of calls within a process.

A contender is a function that imports what it needs and returns the call to time. That call takes
fresh (means, variances, targets) each time, so nothing can be remembered between calls.
"""

import atexit
import importlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import by_hand

Contender = Callable[[], Callable[..., Any]]


def fresh(rng: np.random.Generator, rows: int, members: int = 0) -> list[np.ndarray]:
    means, stds = rng.normal(size=rows), 0.4 * np.exp(0.4 * rng.normal(size=rows))
    targets = rng.normal(means, stds)
    return [rng.normal(means[:, None], 1, (rows, members)) if members else means, stds**2, targets]


def in_groups(rng: np.random.Generator, rows: int, count: int) -> list[np.ndarray]:
    return [*fresh(rng, rows), by_hand.groups(rows, max(rows // count, 20))]


def in_unequal_groups(rng: np.random.Generator, rows: int, count: int) -> list[np.ndarray]:
    return [*fresh(rng, rows), rng.integers(min(count, rows // 20), size=rows)]


class Case(NamedTuple):
    rows: int
    ours: Contender
    peers: dict[str, Contender]
    # Makes the arguments of a call from a generator and a number of rows.
    data: Callable[[np.random.Generator, int], list[Any]] = fresh
    # How often the contenders take turns, so that they share any drift in the machine's speed.
    rounds: int = 3


def on(module: str, call: Callable[..., Any], tensors: bool = False) -> Contender:
    """`call(module, means, variances, targets)`, given torch tensors if the library needs them."""

    def contender() -> Callable[..., Any]:
        library = importlib.import_module(module)

        def bound(*arrays: Any) -> Any:
            return call(library, *arrays)

        bound.convert = importlib.import_module("torch").from_numpy if tensors else None
        return bound

    return contender


def drop_in(name: str, module: str = "calipers.regression") -> Contender:
    return on(module, lambda library, *arrays: getattr(library, name)(*arrays))


def metric(name: str) -> Contender:
    return on("calipers.metrics", lambda metrics, m, v, y: getattr(metrics, name)(y, m))


def default_score(**options: Any) -> Contender:
    return on("calipers", lambda cp, m, v, y: cp.score(y, cp.Normal(m, var=v), **options))


def of_release(commit: str, contender: Contender) -> Contender:
    """The same call, on calipers as it was at a commit."""

    def released() -> Callable[..., Any]:
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder)
        archive = subprocess.check_output(["git", "archive", commit, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sys.path.insert(0, f"{folder}/src")
        return contender()

    return released


def once_compiled(contender: Contender) -> Contender:
    """As in a long loop, which has been through enough rows to compile the kernels."""

    def compiled() -> Callable[..., Any]:
        call = contender()
        call(*fresh(np.random.default_rng(0), 300_000))
        return call

    return compiled


def accumulate(cp: Any, means: Any, _: Any, targets: Any) -> Any:
    accumulator = cp.Accumulator(["rmse", "mae", "r2"], n_resamples=0)
    for y, m in zip(targets.view(-1, 64), means.view(-1, 64), strict=True):
        accumulator.update(y, m)
    return accumulator.result()


def accumulate_in_torch(library: Any, means: Any, _: Any, targets: Any) -> Any:
    metrics = library.MeanSquaredError(False), library.MeanAbsoluteError(), library.R2Score()
    for y, m in zip(targets.view(-1, 64), means.view(-1, 64), strict=True):
        for own in metrics:
            own.update(m, y)
    return [own.compute() for own in metrics]


def one_by_one(library: Any, *arrays: Any) -> None:
    for function in library.regression_metric_registry.metrics.values():
        function(*arrays)


def scipy_bootstrap(stats: Any, m: Any, v: Any, y: Any) -> Any:
    def spearman(a: Any, b: Any, axis: int) -> Any:
        return stats.pearsonr(
            stats.rankdata(a, axis=axis), stats.rankdata(b, axis=axis), axis=axis
        )[0]

    options = {"paired": True, "n_resamples": 1000, "method": "percentile", "batch": 20}
    return stats.bootstrap((y, m), spearman, **options)


def accuracy_peers(sklearn: str, torchmetrics: str) -> dict[str, Contender]:
    return {
        "scikit-learn": on("sklearn.metrics", lambda s, m, v, y: getattr(s, sklearn)(y, m)),
        "torchmetrics": on(
            "torchmetrics.functional", lambda t, m, v, y: getattr(t, torchmetrics)(m, y), True
        ),
    }


ALF = "alf_core.utils.metrics"
MILLION = 1_000_000
compute = on(
    "calipers.regression", lambda r, *arrays: r.regression_metric_registry.compute(*arrays)
)
alf_core = {"alf-core": on(ALF, one_by_one)}
DROP_INS = {
    "alf-core's 18 metrics one by one, 10,000 rows": Case(
        10_000, once_compiled(on("calipers.regression", one_by_one)), alf_core, rounds=1
    ),
    "all at once, 10,000 rows": Case(10_000, once_compiled(compute), alf_core, rounds=1),
    "the same in the first calls": Case(10_000, compute, {}, rounds=1),
    "all at once, 1,000,000 rows": Case(MILLION, compute, {}, rounds=1),
}
METRICS = {
    "Spearman, 1,000,000 rows": Case(
        MILLION,
        drop_in("spearman"),
        {"SciPy": on("scipy.stats", lambda s, m, v, y: s.spearmanr(y, m))},
    ),
    "Kendall, 1,000,000 rows": Case(
        MILLION,
        metric("kendall"),
        {"SciPy": on("scipy.stats", lambda s, m, v, y: s.kendalltau(y, m))},
    ),
    "ECE, 1,000,000 rows": Case(
        MILLION,
        drop_in("expected_calibration_error"),
        {"alf-core": drop_in("expected_calibration_error", ALF)},
    ),
    "MSE, 1,000,000 rows": Case(
        MILLION, metric("mse"), accuracy_peers("mean_squared_error", "mean_squared_error")
    ),
    "R², 1,000,000 rows": Case(MILLION, metric("r2"), accuracy_peers("r2_score", "r2_score")),
    "Pearson, 1,000,000 rows": Case(
        MILLION,
        metric("pearson"),
        {
            "SciPy": on("scipy.stats", lambda s, m, v, y: s.pearsonr(y, m)),
            "torchmetrics": on(
                "torchmetrics.functional", lambda t, m, v, y: t.pearson_corrcoef(m, y), True
            ),
        },
    ),
    "CRPS, 100,000 rows of 100 members": Case(
        100_000,
        on("calipers", lambda cp, m, v, y: cp.metrics.crps(y, cp.Ensemble(m))),
        {
            f"scoringrules ({estimator}, {backend})": on(
                "scoringrules",
                lambda s, m, v, y, e=estimator, b=backend: s.crps_ensemble(
                    y, m, estimator=e, backend=b
                ).mean(),
            )
            for estimator in ("pwm", "qd")
            for backend in ("numba", "numpy")
        },
        partial(fresh, members=100),
        rounds=1,
    ),
}
INTERVALS = {
    "default score, 1,000,000 rows": Case(
        MILLION, default_score(), {"calipers, no intervals": default_score(n_resamples=0)}
    ),
    "compare by Spearman, 10 models, 200 groups of 2,000 rows": Case(
        400_000,
        on("calipers", by_hand.compare_in_groups),
        {"pandas and SciPy, bare values": on("pandas", by_hand.spearman_in_groups)},
        partial(by_hand.rivals, models=10, size=2000),
    ),
    "default score, 1,000 groups of 20 rows": Case(
        20_000,
        on("calipers", by_hand.score_in_groups),
        {"pandas and SciPy, bare values": on("pandas", by_hand.defaults_in_groups)},
        partial(in_groups, count=1000),
        rounds=1,
    ),
    **{
        f"default score, 200,000 rows in {count:,} {kind} groups": Case(
            200_000,
            on("calipers", by_hand.score_in_groups),
            {"pandas and SciPy, bare values": on("pandas", by_hand.defaults_in_groups)},
            partial(data, count=count),
        )
        for kind, data in (("equal", in_groups), ("unequal", in_unequal_groups))
        for count in (10, 100, 1000)
    },
    "Spearman with an interval, 100,000 rows": Case(
        100_000,
        on("calipers", lambda cp, m, v, y: cp.score(y, m, metrics="spearman")),
        {"SciPy": on("scipy.stats", scipy_bootstrap)},
        rounds=1,
    ),
}
LOOPS = {
    "score without intervals, 442 rows": Case(
        442,
        default_score(n_resamples=0),
        {"the first release": of_release("07d4598", default_score(n_resamples=0))},
    ),
    "RMSE, MAE and R² over 1,000 batches of 64 tensor rows": Case(
        64_000,
        on("calipers", accumulate, tensors=True),
        {"torchmetrics": on("torchmetrics", accumulate_in_torch, tensors=True)},
    ),
}
READING = {
    "2,000 files of 50 rows, by a pattern": Case(
        2000,
        on("calipers", lambda cp, folder: cp.read(f"{folder}/{{part}}.csv")),
        {"pandas": on("pandas", lambda pd, x: pd.concat(map(pd.read_csv, Path(x).iterdir())))},
        by_hand.small_files,
    ),
    "10,000 columns of 200 rows": Case(
        200,
        on("calipers", lambda cp, x: cp.read(f"{x}/10000.csv", members="m*")),
        {
            "calipers, 1,000 columns": on(
                "calipers", lambda cp, x: cp.read(f"{x}/1000.csv", members="m*")
            )
        },
        by_hand.wide_files,
    ),
}
LEADERBOARDS = {
    "97 models, 217 tasks, 2,500,000 rows (1,870 MB), Spearman": Case(
        2_500_000,
        on("calipers", by_hand.rank_suite),
        {"pandas and SciPy, bare values": on("pandas", by_hand.spearman_by_task)},
        by_hand.suite,
        rounds=1,
    ),
    "the same from its scores, all 4,656 pairs": Case(
        217,
        on("calipers", by_hand.rank_scores),
        {"fev, 100 resamples": on("fev", by_hand.fev_pairs)},
        by_hand.table_of_scores,
        rounds=1,
    ),
}
CAMPAIGNS = {
    f"10 strategies, 100 seeds, {rounds} rounds of 96": Case(
        rounds,
        on("calipers", by_hand.follow),
        {"pandas, bare curves": on("pandas", by_hand.curves_by_hand)},
        by_hand.acquired,
        rounds=1,
    )
    for rounds in (25, 100)
}


def of_vectors(rng: np.random.Generator, rows: int, members: int = 0) -> list[np.ndarray]:
    """Targets of ten components, and their means or members."""
    targets = rng.normal(size=(rows, 10))
    predictions = targets[..., None] + rng.normal(size=(rows, 10, members or 1))
    return [targets, predictions if members else predictions[..., 0]]


VECTORS = {
    "score, 100,000 rows of 10 components": Case(
        100_000,
        on("calipers", lambda cp, y, m: cp.score(y, m)),
        {"the same cells flat": on("calipers", lambda cp, y, m: cp.score(y.ravel(), m.ravel()))},
        of_vectors,
        rounds=1,
    ),
    "energy_score, 10,000 rows of 10 components and 100 members": Case(
        10_000,
        on("calipers", lambda cp, y, x: cp.metrics.energy_score(y, cp.Ensemble(x))),
        {
            "scoringrules, numba": on(
                "scoringrules", lambda sr, y, x: sr.es_ensemble(y, x, -1, -2, backend="numba")
            )
        },
        lambda rng, rows: of_vectors(rng, rows, 100),
        rounds=1,
    ),
}

SECTIONS = {
    "vectors": VECTORS,
    "leaderboards": LEADERBOARDS,
    "campaigns": CAMPAIGNS,
    "drop-ins": DROP_INS,
    "metrics": METRICS,
    "intervals": INTERVALS,
    "loops": LOOPS,
    "reading": READING,
}


def timed(call: Callable[..., Any], rows: int, data: Any = fresh, budget: float = 2.0) -> float:
    """The median seconds of a call, after one on few rows that loads and compiles what it needs."""
    rng, times = np.random.default_rng(0), []

    def once(size: int) -> float:
        arguments = [call.convert(x) if call.convert else x for x in data(rng, size)]
        start = time.perf_counter()
        call(*arguments)
        return time.perf_counter() - start

    once(min(rows, 1280) if rows > 300 else 10)
    deadline = time.monotonic() + budget
    # The first large calls load the compiled kernels, so a median needs several more.
    while time.monotonic() < deadline or (len(times) < 7 and sum(times) < 8):
        times.append(once(rows))
    return statistics.median(times)


def in_turns(calls: list[Callable[..., Any]], rows: int) -> list[float]:
    """The median seconds of each call, over short turns."""
    turns = [[timed(call, rows, budget=0.1) for call in calls] for _ in range(5)]
    return np.median(turns, axis=0).tolist()


def small() -> dict[str, list[float]]:
    """Each drop-in function on 100 rows: our seconds, and its original's."""
    pairs = {
        name: (drop_in(name), drop_in(name, ALF))
        for name in importlib.import_module(ALF).regression_metric_registry.metrics
    }
    for name in ("compute_rmse", "compute_mae", "compute_nmse", "compute_r2", "direction_accuracy"):
        pairs[name] = tuple(
            on(
                f"{package}.evaluation",
                lambda e, m, v, y, name=name: getattr(e, name)(m, y),
                tensors=True,
            )
            for package in ("calipers", "dotime")
        )
    pairs["bootstrap_ci"] = tuple(
        on(f"{package}.evaluation", lambda e, m, v, y: e.bootstrap_ci(y))
        for package in ("calipers", "dotime")
    )
    return {name: in_turns([side() for side in pair], 100) for name, pair in pairs.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "small":
        print(json.dumps(small()))
    else:
        case = SECTIONS[sys.argv[1]][sys.argv[2]]
        print(json.dumps(timed(case.peers.get(sys.argv[3], case.ours)(), case.rows, case.data)))
