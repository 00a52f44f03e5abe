"""Run some sections of the benchmark, or all, and rewrite their tables in docs/benchmarks.md.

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
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks import calls, processes, sweep
from calipers.results.document import Block, Table
from studies.pages import run_sections

HEADER = ["case", "calipers", "peak", "peer", "its time", "its peak", "calipers is"]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(command: list[str]) -> Run:
    with (
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
        tempfile.TemporaryDirectory() as empty,
    ):
        command = [word.replace(processes.EMPTY_FOLDER, empty) for word in command]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, out.read())


def call(*arguments: str) -> Run:
    """The time of one call within a process."""
    result = run([sys.executable, "-m", "benchmarks.calls", *arguments])
    return result._replace(seconds=json.loads(result.output))


def medians(rounds: list[list[Run]]) -> list[Run]:
    """Each contender's middle run."""
    return [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]


def shown(seconds: float) -> str:
    unit, factor = next((u, f) for u, f in [("s", 1), ("ms", 1e3), ("µs", 1e6)] if seconds * f >= 1)
    return f"{seconds * factor:.3g} {unit}"


def ratio(ours: float, theirs: float) -> str:
    size = float(f"{max(ours / theirs, theirs / ours):.2g}")
    return f"{size:,g}× {'faster' if ours < theirs else 'slower'}"


def row(title: str, ours: Run, peer: str = "", theirs: Run | None = None) -> list[str]:
    cells = [title, shown(ours.seconds), f"{ours.megabytes:,.0f} MB", peer]
    if theirs is None:
        return [*cells, "", "", ""]
    cells += [shown(theirs.seconds), f"{theirs.megabytes:,.0f} MB"]
    return [*cells, ratio(ours.seconds, theirs.seconds)]


def machine() -> str:
    libraries = ", ".join(f"{x} {version(x)}" for x in ("numpy", "scipy", "numba", "duckdb"))
    return f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}."


def of_calls(section: str) -> Iterator[Block]:
    rows = []
    for title, case in calls.SECTIONS[section].items():
        names = ["ours", *case.peers]
        rounds = [[call(section, title, name) for name in names] for _ in range(case.rounds)]
        ours, *others = medians(rounds)
        fastest = min(zip(others, case.peers, strict=True), default=(None, ""))
        rows.append(row(title, ours, fastest[1], fastest[0]))
    yield from (Table(HEADER, rows), machine())


def of_small_calls() -> Iterator[Block]:
    times = json.loads(run([sys.executable, "-m", "benchmarks.calls", "small"]).output)
    rows = [[name, *map(shown, pair), ratio(*pair)] for name, pair in times.items()]
    yield from (Table(["on 100 rows", "calipers", "original", "calipers is"], rows), machine())


def of_processes(section: str) -> Iterator[Block]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for race in processes.SECTIONS[section](Path(scratch)):
            if race.prepare:
                run(race.prepare)
            # An extra first round fills the caches. The contenders take turns, to share any drift.
            rounds = [[run(race.ours), run(race.theirs)] for _ in range(race.repeats + 1)][1:]
            ours, theirs = medians(rounds)
            rows.append(row(race.title, ours, race.peer, theirs))
    yield from (Table(HEADER, rows), machine())


def of_a_billion() -> Iterator[Block]:
    """Forty files of 25,000,000 rows, against the first four, and on a cluster."""
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as every:
        for at in range(40):
            part = Path(every, f"{at}.parquet")
            run(processes.write_predictions(part, 25 * 10**6, kind="FLOAT"))
            if at < 4:
                Path(few, part.name).hardlink_to(part)
        stream = [*processes.CALIPERS, "score", "--stream", "--format", "json"]
        run([*stream, few])
        tenth, whole = run([*stream, few]), run([*stream, every])
        cluster = run([sys.executable, "-m", "benchmarks.cluster", every])
    runs = {"--stream, a tenth": tenth, "--stream": whole, "two workers, one killed": cluster}
    scores = {x: json.loads(x.output)["rows"] for x in runs.values()}
    rows = [
        [*row(title, x)[:3], f"{scores[x][0]['n']:,}", f"{x.seconds / tenth.seconds:.1f}"]
        for title, x in runs.items()
    ]
    pairs = zip(scores[whole], scores[cluster], strict=True)
    apart = max(abs(ours["value"] / theirs["value"] - 1) for ours, theirs in pairs)
    yield Table(["case", "time", "peak", "rows", "time over the first"], rows)
    yield f"Cluster against stream, the largest relative difference in a value is {apart:.1g}."
    yield machine()


def first_and_second(command: list[str]) -> tuple[Run, Run]:
    """A command's first run ever, and its next. They are alike unless the first compiled."""
    with tempfile.TemporaryDirectory() as cache:
        command = ["env", f"NUMBA_CACHE_DIR={cache}", *processes.CALIPERS, *command]
        first = run(command)
        return first, run(command) if any(Path(cache).rglob("*.nbc")) else first


def of_sweep(section: str) -> Iterator[Block]:
    rows, steep = [], []
    start = min(run([*processes.CALIPERS, "score", str(processes.EXAMPLE)]) for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        run([sys.executable, "-m", "benchmarks.sweep", section, folder])
        for title, axis in sweep.SECTIONS[section].items():
            commands = (axis.command.replace("{}", str(axis.path(folder, x))) for x in axis.sizes)
            firsts, runs = zip(*(first_and_second(x.split()) for x in commands), strict=True)
            works = list(map(axis.work, axis.sizes))
            for at in range(1, len(runs)):
                before, after = (x.seconds - start.seconds for x in runs[at - 1 : at + 1])
                if after > max(1.3 * before * works[at] / works[at - 1], 1):
                    steep.append(f"{title}, to {axis.sizes[at]:,}")
            growth = (runs[-1][at] / runs[0][at] for at in range(2))
            waits = (x.seconds / y.seconds for x, y in zip(firsts, runs, strict=True))
            rows.append(
                [
                    title,
                    " · ".join(f"{x:,}" for x in axis.sizes),
                    " · ".join(f"{x.seconds:.1f}" for x in runs),
                    " · ".join(f"{x.megabytes:,.0f}" for x in runs),
                    *(f"{x:.1f}" for x in (works[-1] / works[0], *growth, max(waits))),
                ]
            )
    header = ["axis", "sizes", "seconds", "peak, MB", "work ×", "time ×", "peak ×", "first run ×"]
    yield Table(header, rows)
    yield f"Steep steps: {'; '.join(steep) or 'none'}."
    yield machine()


SECTIONS = {
    **{name: partial(of_sweep, name) for name in sweep.SECTIONS},
    **{name: partial(of_calls, name) for name in calls.SECTIONS},
    "small": of_small_calls,
    "billion": of_a_billion,
    **{name: partial(of_processes, name) for name in processes.SECTIONS},
}

if __name__ == "__main__":
    # pip compiled the peers to bytecode, but does not do so for an editable install.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    run_sections(SECTIONS, sys.argv[1:], "make bench")
