"""calipers leaderboard, campaign and select."""

from enum import StrEnum
from typing import Annotated

import typer

from calipers.cli.options import (
    ComparisonFlags,
    Files,
    InputFlags,
    Metrics,
    Minimize,
    OutputFlags,
    ResamplingFlags,
    listed_in,
    switch,
    with_groups,
)
from calipers.cli.output import check_output, emit_result
from calipers.cli.scoring import saved_runs


class Aggregate(StrEnum):
    MEAN = "mean"
    GEOMETRIC = "geometric"


@with_groups
def leaderboard(
    files: Files,
    inputs: InputFlags,
    against: ComparisonFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    aggregate: Annotated[
        Aggregate, typer.Option(help="geometric: of the ratios to --baseline.")
    ] = Aggregate.MEAN,
    fixed_tasks: Annotated[
        bool, switch("--fixed-tasks", "Judge on these very tasks, not on new ones like them.")
    ] = False,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Rank models over many tasks.

    The files hold predictions, scores (--value), or runs that `calipers bench` saved.
    """
    from calipers.analyses.leaderboard import Options, rank_dataset

    check_output(out.output, inputs.paths(files))
    settings = resampling.settings()
    options = Options(against.baseline, against.margins(), aggregate.value, fixed_tasks)
    if runs := saved_runs(files, inputs, metrics):
        from calipers.suites.results import rank_runs

        board = rank_runs(runs, settings, options)
    else:
        board = rank_dataset(inputs.read(files, minimize), listed_in(metrics), settings, options)
    emit_result(board, out.format, out.output)


@with_groups
def campaign(
    files: Files,
    inputs: InputFlags,
    against: ComparisonFlags,
    metrics: Metrics = None,
    minimize: Minimize = False,
    *,
    resampling: ResamplingFlags,
    out: OutputFlags,
) -> None:
    """Tell which strategy finds good candidates sooner.

    The files hold what each round measured, a logged value (--value), or each round's predictions.
    """
    from calipers.analyses.campaign import follow_dataset

    check_output(out.output, inputs.paths(files))
    settings, margins = resampling.settings(), against.margins()
    data = inputs.read(files, minimize)
    result = follow_dataset(data, listed_in(metrics), settings, against.baseline, margins)
    emit_result(result, out.format, out.output)
