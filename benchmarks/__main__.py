"""Run the benchmarks whose titles hold any of the given words, or all, and print Markdown tables.

Every measurement is a process of its own, so that its peak memory is its own too.
"""

import compileall
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__

from benchmarks.calls import CASES
from benchmarks.processes import races

AVX2_SORT = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL"}
SORTS = {"": {}} | ({" (AVX2 sort)": AVX2_SORT} if __cpu_features__.get("AVX512_SKX") else {})


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(command: list[str], **environment: str) -> Run:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, out.read())


def call(*arguments: str, **environment: str) -> tuple[float, Run]:
    """The seconds of the first call, and the measurement of the later ones."""
    result = run([sys.executable, "-m", "benchmarks.calls", *arguments], **environment)
    first, seconds = json.loads(result.output)
    return first, result._replace(seconds=seconds)


def medians(rounds: list[list[Run]]) -> list[Run]:
    """Each contender's middle run."""
    return [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]


def shown(seconds: float) -> str:
    unit, factor = next((u, f) for u, f in [("s", 1), ("ms", 1e3), ("µs", 1e6)] if seconds * f >= 1)
    return f"{seconds * factor:.3g} {unit}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *header: str) -> None:
    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))


def versus(ours: Run, name: str, theirs: Run | None) -> list[str]:
    cells = [shown(ours.seconds), f"{ours.megabytes:,.0f} MB", name]
    if theirs is None:
        return [*cells, "", "", ""]
    ratio = float(f"{theirs.seconds / ours.seconds:.3g}")
    return [*cells, shown(theirs.seconds), f"{theirs.megabytes:,.0f} MB", f"{ratio:,g}×"]


def calls(wanted: list[str]) -> None:
    table(
        "Calls",
        "case",
        "rows",
        "calipers",
        "peak",
        "fastest peer",
        "time",
        "peak",
        "speed-up",
        "compile",
    )
    for title in wanted:
        case = CASES[title]
        with tempfile.TemporaryDirectory() as empty:
            compiling = (
                call(title, "ours", NUMBA_CACHE_DIR=empty)[0]
                - call(title, "ours", NUMBA_CACHE_DIR=empty)[0]
            )
            for label, setting in SORTS.items() if case.sorts else [("", {})]:
                rounds = [
                    [call(title, "ours", NUMBA_CACHE_DIR=empty, **setting)[1]]
                    + [call(title, name, **setting)[1] for name in case.peers]
                    for _ in range(case.rounds)
                ]
                ours, *others = medians(rounds)
                peers = dict(zip(case.peers, others, strict=True))
                best = min(peers, key=lambda name: peers[name].seconds, default="")
                row(
                    title + label,
                    f"{case.rows:,}",
                    *versus(ours, best, peers.get(best)),
                    f"{max(compiling, 0):.1f} s",
                )


def small() -> None:
    table("Drop-ins on 100 rows", "function", "calipers", "original", "speed-up")
    for name, (ours, theirs) in json.loads(
        run([sys.executable, "-m", "benchmarks.calls", "small"]).output
    ).items():
        row(name, shown(ours), shown(theirs), f"{theirs / ours:.2f}×")


def processes(is_wanted) -> None:
    table("Whole processes", "case", "calipers", "peak", "peer", "time", "peak", "speed-up")
    with tempfile.TemporaryDirectory() as scratch:
        for race, prepare in races(Path(scratch)):
            if not is_wanted(race.title):
                continue
            if prepare:
                run(prepare)
            # An extra first round fills the caches. The contenders take turns, to share any drift.
            rounds = [[run(race.ours), run(race.theirs)] for _ in range(race.repeats + 1)][1:]
            ours, theirs = medians(rounds)
            row(race.title, *versus(ours, race.peer, theirs))


def main(words: list[str]) -> None:
    def is_wanted(title: str) -> bool:
        return not words or any(word.casefold() in title.casefold() for word in words)

    # pip compiled the peers to bytecode, but does not do so for an editable install.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}.")
    if len(SORTS) == 1:
        print("This processor has no AVX-512, so NumPy's two sort settings are the same on it.")
    calls([title for title in CASES if is_wanted(title)])
    if is_wanted("drop-ins on 100 rows"):
        small()
    processes(is_wanted)


if __name__ == "__main__":
    main(sys.argv[1:])
