"""calipers recalibrate fit and apply."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from calipers.cli.options import (
    InputFlags,
    OutputFile,
    PredictionFlags,
    ResamplingFlags,
    option,
    with_groups,
)
from calipers.cli.output import Format, check_output, emit, tell
from calipers.errors import InputError, counted, listed

File = Annotated[str, typer.Argument(metavar="FILE", help="One model's predictions.")]


class Method(StrEnum):
    SCALE = "scale"
    AFFINE = "affine"
    CONFORMAL = "conformal"


@with_groups
def fit(
    file: File,
    output: Annotated[
        Path | None, option("FILE", "Save the fix here, as JSON.", "--output", "-o")
    ] = None,
    method: Annotated[
        Method,
        typer.Option(
            help="One factor on the std; variance a*v + b; or intervals at --level (0.95)."
        ),
    ] = Method.SCALE,
    *,
    inputs: InputFlags,
    resampling: ResamplingFlags,
    format: Annotated[Format, typer.Option(help="How to show before and after.")] = Format.TABLE,
) -> None:
    """Fit a repair, and check it on rows that it has not seen.

    Use predictions for rows that the model was not trained on.
    """
    from calipers.analyses.recalibration.fit import recalibrate_dataset
    from calipers.reading.loading import loaded

    check_output(output, [file, inputs.truth])
    level = 0.95 if inputs.level is None else inputs.level
    # --level is that of the fix, and of the input too only if the input is an interval.
    inputs = inputs if inputs.lower else replace(inputs, level=None)
    with loaded(inputs.request([file])) as read:
        if len(read.models) > 1:
            raise InputError(
                f"a fix is for one model. Put each in its own file: {listed(read.models)}."
            )
        fix = recalibrate_dataset(read.dataset(), method.value, level, resampling.settings())
    if output:
        fix.save(output)
    content = fix.scores.to_dict() if fix.scores else fix.to_dict()
    emit(fix._blocks(), content, content.get("rows") or content["parameters"], format, None)
    tell(f"Wrote {output}." if output else "Nothing was saved. To keep the fix, add: -o fix.json")


@with_groups
def apply(
    fix: Annotated[
        Path, typer.Argument(metavar="FIX", help="What `calipers recalibrate fit` saved.")
    ],
    file: File,
    output: OutputFile = None,
    *,
    inputs: PredictionFlags,
) -> None:
    """Add repaired error bars to a file, as new columns.

    It needs no targets, and keeps every row and column.
    """
    import numpy as np

    from calipers.analyses.recalibration.fix import Recalibration
    from calipers.data.predictions import Interval
    from calipers.loading import load
    from calipers.reading import cells, rewriting, sources
    from calipers.reading.columns import PREDICTION

    check_output(output, [fix, file])
    request, repair = InputFlags(**vars(inputs)).request([file]), load(fix)
    if not isinstance(repair, Recalibration):
        raise InputError(f"{fix} is not a fix. `calipers recalibrate fit` makes one.")
    with sources.opened(file, request.columns.recognises) as source:
        rows = cells.read(source, request.choose(source, [*PREDICTION, "by"]))
        repaired = repair.apply(rows.prediction(inputs.level), by=rows.column("by"))
        if isinstance(repaired, Interval):
            added = {"calibrated_lower": repaired.lower, "calibrated_upper": repaired.upper}
            usage = f"--lower calibrated_lower --upper calibrated_upper --level {repair.level:g}"
        else:
            added = {"calibrated_mean": repaired.mean} if inputs.members else {}
            added["calibrated_std"] = repaired.std
            usage = "--mean calibrated_mean " * bool(inputs.members) + "--std calibrated_std"
        if output:
            rewriting.write(rows, added, output)
        else:
            rewriting.write_delimited(rows, added, sys.stdout)
    if empty := int(np.isnan(list(added.values())).any(axis=0).sum()):
        tell(f"warning: the new cells are empty in {counted(empty, 'row')} with missing values.")
    tell(f"Added {' and '.join(added)}. To score the result, give: {usage}")
