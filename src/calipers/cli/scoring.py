"""calipers score, compare, report and metrics."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from calipers.cli.options import (
    ComparisonFlags,
    Files,
    Independent,
    InputFlags,
    Metrics,
    Minimize,
    OutputFlags,
    ResamplingFlags,
    Scheduler,
    Sequential,
    listed_in,
    option,
    switch,
    with_groups,
)
from calipers.cli.output import (
    check_output,
    command_line,
    emit,
    emit_result,
    format_of,
    has_pages,
    tell,
)
from calipers.data import usage
from calipers.errors import InputError

if TYPE_CHECKING:
    from calipers.data.dataset import Dataset
    from calipers.inference.settings import Settings
    from calipers.reading.request import Request
    from calipers.results.scores import Scores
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
    sequential: Sequential = None,
    independent: Independent = False,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Score predictions, with intervals and findings."""
    inputs = inputs.used_by(usage.STREAM if stream or scheduler else usage.SCORING)
    check_output(out.output, inputs.paths(files))
    settings = resampling.settings(sequential, independent)
    if sequential and (stream or scheduler):
        raise InputError("a stream takes no --sequential. Leave out --stream.")
    data = None
    if runs := saved_runs(files, inputs):
        from calipers.suites.scoring import score_runs

        scores = score_runs(runs, listed_in(metrics), settings)
    elif stream or scheduler:
        scores = _streamed(
            files, inputs.request(), listed_in(metrics), not minimize, settings, scheduler
        )
    else:
        from calipers.analyses.score import score_dataset

        data = inputs.read(files, minimize)
        if _wants_report(out):
            # Models that cannot be compared can still be scored, and get the page of their scores.
            with suppress(InputError):
                _report(out.output, data, metrics, settings, ComparisonFlags())
                return
        scores = score_dataset(data, listed_in(metrics), settings)
    emit_result(scores, out.format, out.output, data)


def _wants_report(out: OutputFlags) -> bool:
    return format_of(out.format, out.output) == "html" and has_pages()


def _report(
    path: Any, data: "Dataset", metrics: Metrics, settings: "Settings", against: ComparisonFlags
) -> None:
    from calipers.reporting.page import write_report

    comparison = write_report(
        path, data, listed_in(metrics), settings, against.rules(), command_line()
    )
    tell(f"Wrote {path}.")
    against.enforce(comparison)


def _streamed(
    files: list[str],
    request: "Request",
    metrics: list[str] | None,
    maximize: bool,
    settings: "Settings",
    scheduler: str | None,
) -> "Scores":
    from calipers.analyses.streams.accumulator import Accumulator
    from calipers.reading.parts import parts_of
    from calipers.reading.streaming import Streamer, Tallied
    from calipers.runtime.progress import progress

    new = partial(
        Accumulator,
        metrics,
        maximize=maximize,
        confidence_level=settings.confidence_level,
        n_resamples=settings.n_resamples,
        rng=settings.seed,
        nan_policy="omit",
    )
    new()  # A metric that cannot be streamed is refused before anything is read.
    parts = parts_of(files)
    streamer = Streamer(request, parts, new)
    if scheduler:
        from calipers.integrations.dask import _connected, _tally_files

        with _connected(scheduler) as client:
            return streamer.scores(_tally_files(client, streamer, parts))
    reader, total = streamer.reader(), Tallied({})
    with progress("Reading", len(parts)) as advance:
        for part in parts:
            total.merge(streamer.tally(part, reader, advance=advance))
    reader.where.check()
    return streamer.scores(total)


@with_groups
def compare(
    files: Files,
    inputs: InputFlags,
    against: ComparisonFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    sequential: Sequential = None,
    independent: Independent = False,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Tell which models are really better.

    The first metric leads the table. The files may also be runs that `calipers bench` saved.
    """
    from calipers.analyses.compare import compare_dataset

    inputs = inputs.used_by(usage.SCORING)
    check_output(out.output, inputs.paths(files))
    settings, rules = resampling.settings(sequential, independent), against.rules()
    if runs := saved_runs(files, inputs):
        from calipers.suites.scoring import compare_saved

        comparison = compare_saved(runs, listed_in(metrics), settings, rules)
    else:
        data = inputs.read(files, minimize, against.pairwise)
        if _wants_report(out) and len(data.models) > 1:
            _report(out.output, data, metrics, settings, against)
            return
        comparison = compare_dataset(data, listed_in(metrics), settings, rules)
    emit_result(comparison, out.format, out.output)
    against.enforce(comparison)


def saved_runs(
    files: list[str], inputs: InputFlags, takes: usage.Usage = usage.SAVED_RUNS
) -> "dict[str, Results] | None":
    """The files as runs of `calipers bench`, if that is what they are."""

    def schema(file: str) -> bytes | None:
        if not Path(file).is_file():
            return None
        with open(file, "rb") as stored:
            start = stored.read(200)
            stored.seek(max(0, stored.seek(0, 2) - 200_000))  # Its keys may have been sorted.
            end = stored.read() if b'"calipers_version"' in start else b""
        found = re.search(rb'"schema":\s*"(calipers\.\w+)/', start + end)
        return found[1] if found else None

    schemas = set(map(schema, files))
    if schemas == {None}:
        return None
    if schemas != {b"calipers.results"}:
        raise InputError(
            "give either files of predictions, or runs that `calipers bench --save` wrote."
        )
    inputs.used_by(takes)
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
    independent: Independent = False,
    *,
    resampling: ResamplingFlags,
    output: Annotated[Path, option("FILE", f"The page. [{_PAGE}]", "--output", "-o")] = _PAGE,
) -> None:
    """Write one HTML page, with answers, plots and tables.

    The files may also be runs that `calipers bench` saved.
    """
    inputs = inputs.used_by(usage.SCORING)
    check_output(output, inputs.paths(files))
    if format_of(None, output) == "figure":
        raise InputError(
            f"cannot write {output}: a report is a page. For a figure, give that to `calipers "
            f"compare` or `calipers score`."
        )
    settings = resampling.settings(independent=independent)
    if runs := saved_runs(files, inputs):
        from calipers.suites.scoring import dataset_of

        data = replace(dataset_of(runs, against.pairwise), maximize=not minimize)
    else:
        data = inputs.read(files, minimize, against.pairwise)
    _report(output, data, metrics, settings, against)


@with_groups
def metrics(out: OutputFlags) -> None:
    """List the metrics, with direction and meaning."""
    from calipers.reporting import catalogue

    check_output(out.output, [])
    is_page = format_of(out.format, out.output) in ("markdown", "html")
    emit(
        catalogue.page if is_page else catalogue.listing, catalogue.entries, out.format, out.output
    )
