"""Benchmarks of calls within a process.

A contender is a function that imports what it needs and returns the call to time. That call takes
fresh (means, variances, targets) each time, so nothing can be remembered between calls.
"""

import importlib
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Contender = Callable[[], Callable[..., Any]]


class Case(NamedTuple):
    rows: int
    ours: Contender
    peers: dict[str, Contender]
    # If not 0, the means are an ensemble of so many members.
    members: int = 0
    # Whether it depends on the speed of NumPy's sort.
    sorts: bool = False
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
CASES = {
    "18 metrics, one by one": Case(
        10_000, on("calipers.regression", one_by_one), alf_core, sorts=True, rounds=1
    ),
    "registry.compute": Case(10_000, compute, alf_core, sorts=True, rounds=1),
    "registry.compute, large": Case(100_000, compute, {}),
    "registry.compute, larger": Case(MILLION, compute, {}),
    "Spearman interval": Case(
        100_000,
        on("calipers", lambda cp, m, v, y: cp.score(y, m, metrics="spearman")),
        {"SciPy": on("scipy.stats", scipy_bootstrap)},
        sorts=True,
        rounds=1,
    ),
    "default score": Case(
        MILLION, on("calipers", lambda cp, m, v, y: cp.score(y, cp.Normal(m, var=v))), {}, rounds=1
    ),
    "Spearman": Case(
        MILLION,
        drop_in("spearman"),
        {"SciPy": on("scipy.stats", lambda s, m, v, y: s.spearmanr(y, m))},
        sorts=True,
    ),
    "Kendall": Case(
        MILLION,
        on("calipers.metrics", lambda metrics, m, v, y: metrics.kendall(y, m)),
        {"SciPy": on("scipy.stats", lambda s, m, v, y: s.kendalltau(y, m))},
        sorts=True,
    ),
    "ECE": Case(
        MILLION,
        drop_in("expected_calibration_error"),
        {"alf-core": drop_in("expected_calibration_error", ALF)},
    ),
    "MSE": Case(
        MILLION,
        on("calipers.metrics", lambda metrics, m, v, y: metrics.mse(y, m)),
        accuracy_peers("mean_squared_error", "mean_squared_error"),
    ),
    "R²": Case(
        MILLION,
        on("calipers.metrics", lambda metrics, m, v, y: metrics.r2(y, m)),
        accuracy_peers("r2_score", "r2_score"),
    ),
    "Pearson": Case(
        MILLION,
        on("calipers.metrics", lambda metrics, m, v, y: metrics.pearson(y, m)),
        {
            "SciPy": on("scipy.stats", lambda s, m, v, y: s.pearsonr(y, m)),
            "torchmetrics": on(
                "torchmetrics.functional", lambda t, m, v, y: t.pearson_corrcoef(m, y), True
            ),
        },
    ),
    "CRPS of 100 members": Case(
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
        members=100,
        sorts=True,
    ),
}


def fresh(rng: np.random.Generator, rows: int, members: int = 0) -> list[np.ndarray]:
    means, stds = rng.normal(size=rows), 0.4 * np.exp(0.4 * rng.normal(size=rows))
    targets = rng.normal(means, stds)
    return [rng.normal(means[:, None], 1, (rows, members)) if members else means, stds**2, targets]


def timed(
    call: Callable[..., Any], rows: int, members: int = 0, budget: float = 2.0
) -> tuple[float, float]:
    """The seconds of a first call on 1,200 rows, and the median of later calls at full size."""
    rng, times = np.random.default_rng(0), []

    def once(size: int) -> float:
        arrays = [(call.convert or np.asarray)(array) for array in fresh(rng, size, members)]
        start = time.perf_counter()
        call(*arrays)
        return time.perf_counter() - start

    first, deadline = once(1200), time.monotonic() + budget
    while not times or time.monotonic() < deadline or (len(times) < 3 and times[0] < 5):
        times.append(once(rows))
    return first, statistics.median(times)


def in_turns(calls: list[Callable[..., Any]], rows: int) -> list[float]:
    """The median seconds of each call, over short turns."""
    turns = [[timed(call, rows, budget=0.1)[1] for call in calls] for _ in range(5)]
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
        case = CASES[sys.argv[1]]
        print(json.dumps(timed(case.peers.get(sys.argv[2], case.ours)(), case.rows, case.members)))
