"""calipers recalibrate fit and apply."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from calipers.cli.options import (
    Independent,
    InputFlags,
    OutputFile,
    ResamplingFlags,
    option,
)
from calipers.cli.output import Format, Target, check_output, data_out, emit_result, format_of, tell
from calipers.data import usage
from calipers.errors import InputError, counted
from calipers.runtime.progress import progress

File = Annotated[str, typer.Argument(metavar="FILE", help="One model's predictions.")]


class Method(StrEnum):
    SCALE = "scale"
    AFFINE = "affine"
    CONFORMAL = "conformal"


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
    independent: Independent = False,
    *,
    inputs: InputFlags,
    resampling: ResamplingFlags,
    format: Annotated[Format, typer.Option(help="How to show before and after.")] = Format.TABLE,
) -> None:
    """Fit a repair, and check it on rows that it has not seen.

    Use predictions for rows that the model was not trained on.
    """
    from calipers.analyses.recalibration.fit import recalibrate_dataset

    check_output(output, inputs.paths([file]))
    if format_of(None, output) not in ("json", "table"):
        raise InputError(f"cannot write {output}: a fix is saved as .json.")
    inputs, level = inputs.with_own_level(0.95, "a fix is for")
    # The fix keeps the scale, so that `apply` takes and gives values in the file's own units.
    transform = ",".join(inputs.transform or ()).strip().lower()
    data = replace(inputs, transform=None).read([file])
    settings = resampling.settings(independent=independent)
    scale = None if transform in ("", "none") else transform
    fix = recalibrate_dataset(data, method.value, level, scale, settings)
    if output:
        fix.save(output)
    is_data = format in (Format.JSON, Format.CSV)
    emit_result(fix.scores if fix.scores and is_data else fix, Target(format, None))
    saved = f"Wrote {output}. `calipers recalibrate apply` adds the repaired error bars to a file."
    tell(saved if output else "Nothing was saved. To keep the fix, add: -o fix.json")


def apply(
    fix: Annotated[
        Path, typer.Argument(metavar="FIX", help="What `calipers recalibrate fit` saved.")
    ],
    file: File,
    output: OutputFile = None,
    *,
    inputs: InputFlags,
) -> None:
    """Add repaired error bars to a file, as new columns.

    It needs no targets, and keeps every row and column.
    """
    import numpy as np

    from calipers.analyses.recalibration.fix import Recalibration
    from calipers.loading import load
    from calipers.reading.repairs import repaired_columns
    from calipers.reading.rewriting import Rewriting

    check_output(output, [str(fix), *inputs.paths([file])], any_format=True)
    if not isinstance(repair := load(fix), Recalibration):
        raise InputError(f"{fix} is not a fix. `calipers recalibrate fit` makes one.")
    takes = usage.APPLY
    if not (inputs.quantile_level or inputs.member_id or inputs.component):
        takes = takes.without("id", "run", "time")
    if None in repair.parameters:
        takes = takes.without("task", "round")
    inputs = inputs.used_by(takes)
    inputs.by = inputs.by or [ranges.column for ranges in repair.ranges if ranges]
    lines, added, flags = repaired_columns(file, inputs.request(), repair)
    rewriting = Rewriting(lines.sheets[lines.sheet[0]], lines.record, added)
    if output:
        with progress("Writing"):
            rewriting.write(output)
    else:
        rewriting.write_delimited(data_out())
    if empty := int(np.isnan(list(added.values())).any(axis=0).sum()):
        tell(f"warning: the new cells are empty in {counted(empty, 'row')} with missing values.")
    if inputs.where:
        tell("The rows that --where leaves out are kept, with empty new cells.")
    tell(f"Added {' and '.join(added)}. To score the result, give: {flags}")
