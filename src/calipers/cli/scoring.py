"""calipers score, compare, report and metrics."""

import re
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from calipers.cli.options import (
    ComparisonFlags,
    Files,
    InputFlags,
    Metrics,
    Minimize,
    OutputFlags,
    ResamplingFlags,
    Scheduler,
    listed_in,
    option,
    switch,
    with_groups,
)
from calipers.cli.output import check_output, emit, emit_result, tell
from calipers.errors import InputError

if TYPE_CHECKING:
    from calipers.inference.design import Settings
    from calipers.reading.loading import Request
    from calipers.results.rows import Scores
    from calipers.suites.results import Results

_PAGE = Path("report.html")


@with_groups
def score(
    files: Files,
    inputs: InputFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    stream: Annotated[
        bool, switch("--stream", "Read in batches: any size, and folders of parts.")
    ] = False,
    scheduler: Scheduler = None,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Score predictions, with intervals and findings."""
    check_output(out.output, [*files, inputs.truth])
    settings, request = resampling.settings(), inputs.request(files, minimize)
    if runs := _saved_runs(files, inputs, metrics):
        from calipers.suites.results import score_runs

        scores = score_runs(runs, settings)
    elif stream or scheduler:
        scores = _streamed(request, listed_in(metrics), settings, scheduler)
    else:
        scores = _in_memory(request, listed_in(metrics), settings)
    emit_result(scores, out.format, out.output)


def _in_memory(request: "Request", metrics: list[str] | None, settings: "Settings") -> "Scores":
    from calipers.analyses.score import score_dataset
    from calipers.reading.loading import loaded
    from calipers.reading.matching import MismatchError
    from calipers.reading.streaming import side_by_side

    with loaded(request) as files:
        try:
            return score_dataset(files.dataset(), metrics, settings)
        except MismatchError as mismatch:
            own = {
                name: score_dataset(files.dataset([name]), metrics, settings)
                for name in files.models
            }
            note = (
                "Each model is scored on its own rows, so the scores are not comparable: "
                + str(mismatch).splitlines()[0]
            )
    scores = side_by_side(own)
    return replace(scores, notes=(note, *scores.notes))


def _streamed(
    request: "Request", metrics: list[str] | None, settings: "Settings", scheduler: str | None
) -> "Scores":
    from calipers.analyses.accumulator import Accumulator
    from calipers.reading import streaming
    from calipers.reading.parts import parts_of
    from calipers.runtime.progress import progress

    new = partial(
        Accumulator,
        metrics,
        maximize=request.maximize,
        confidence_level=settings.confidence_level,
        n_resamples=settings.n_resamples,
        rng=settings.seed,
        nan_policy="omit",
    )
    new()  # A metric that cannot be streamed is refused before anything is read.
    parts, total = parts_of(request), streaming.Tallied()
    if scheduler:
        from calipers.integrations.dask import _connected, _tally_files

        with _connected(scheduler) as client:
            return streaming.scores_of(_tally_files(client, request, new, parts))
    with progress("Reading", len(parts)) as advance:
        for part in parts:
            streaming.merged(total, streaming.tally_part(request, new, part, advance=advance))
    return streaming.scores_of(total)


@with_groups
def compare(
    files: Files,
    inputs: InputFlags,
    against: ComparisonFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Tell which models are really better.

    The first metric leads the table. The files may also be runs that `calipers bench` saved.
    """
    from calipers.analyses.compare import compare_dataset
    from calipers.reading.loading import loaded

    check_output(out.output, [*files, inputs.truth])
    settings, margins = resampling.settings(), against.margins()
    if runs := _saved_runs(files, inputs, metrics):
        from calipers.suites.results import compare_saved

        comparison = compare_saved(runs, settings, against.baseline, margins)
    else:
        with loaded(inputs.request(files, minimize)) as read:
            data = read.dataset()
        comparison = compare_dataset(data, listed_in(metrics), settings, against.baseline, margins)
    emit_result(comparison, out.format, out.output)


def _saved_runs(
    files: list[str], inputs: InputFlags, metrics: Metrics
) -> "dict[str, Results] | None":
    """The files as runs of `calipers bench`, if that is what they are."""

    def schema(file: str) -> bytes | None:
        if not Path(file).is_file():
            return None
        with open(file, "rb") as stored:
            found = re.search(rb'"schema":\s*"(calipers\.\w+)/', stored.read(200))
        return found[1] if found else None

    schemas = set(map(schema, files))
    if schemas == {None}:
        return None
    if schemas != {b"calipers.results"}:
        raise InputError(
            "give either files of predictions, or runs that `calipers bench --save` wrote."
        )
    if metrics or inputs != InputFlags():
        raise InputError(
            "saved runs have their own columns and metrics, so they take no such flags."
        )
    from calipers.loading import load

    runs = [load(file) for file in files]
    names = [run.baseline for run in runs]
    return dict(zip(names if len(set(names)) == len(names) else files, runs, strict=True))


@with_groups
def report(
    files: Files,
    inputs: InputFlags,
    against: ComparisonFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    *,
    resampling: ResamplingFlags,
    output: Annotated[Path, option("FILE", f"The page. [{_PAGE}]", "--output", "-o")] = _PAGE,
) -> None:
    """Write one HTML page, with answers, plots and tables."""
    from calipers.reading.loading import loaded
    from calipers.reporting.page import write_report

    check_output(output, [*files, inputs.truth])
    settings, margins = resampling.settings(), against.margins()
    with loaded(inputs.request(files, minimize)) as read:
        command = shlex.join(["calipers", *sys.argv[1:]])
        write_report(
            output, read.dataset(), listed_in(metrics), settings, against.baseline, margins, command
        )
    tell(f"Wrote {output}.")


@with_groups
def metrics(out: OutputFlags) -> None:
    """List the metrics, with direction and meaning."""
    from calipers.reporting import catalogue

    check_output(out.output, [])
    rows = catalogue.entries()
    is_page = out.format == "markdown" or (
        not out.format and out.output and out.output.suffix == ".md"
    )
    emit(catalogue.page() if is_page else catalogue.listing(), rows, rows, out.format, out.output)
