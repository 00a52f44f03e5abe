"""The rows that a fix is applied to. Another column than it was fitted on would be misrepaired."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from calipers.analyses.recalibration.basis import transform_of
from calipers.analyses.recalibration.fix import Recalibration
from calipers.data.column_names import plain
from calipers.data.labels import as_labels
from calipers.data.predictions import Interval
from calipers.data.usage import flag
from calipers.errors import InputError, warn
from calipers.reading import long_format
from calipers.reading.measurements import with_sorted_quantiles
from calipers.reading.origin import predicted_in
from calipers.reading.read import predictions_in
from calipers.reading.request import PREDICTION, Request
from calipers.reading.suffixes import values_of
from calipers.reading.table import Records
from calipers.runtime.progress import progress
from calipers.typing import Floats


class Repaired(NamedTuple):
    lines: Records
    # The new columns, with a value for each line; and the flags that would score them.
    columns: dict[str, Floats]
    flags: str


@progress("Repairing")
def repaired_columns(file: str, request: Request, fix: Recalibration) -> Repaired:
    """With --vector, each component gets new columns of its own."""
    if not request.vector:
        return _repaired(file, request, fix)
    if not (fix._is_by_component and any("{task}" in x for x in chain(*request.named.values()))):
        raise InputError(
            "--vector needs a fix with a factor for each component, and columns that are named as "
            "in --mean '{task}_pred'."
        )
    columns = dict[str, Floats]()
    for name in map(str, fix.parameters):
        named = {
            role: [x.replace("{task}", name) for x in xs] for role, xs in request.named.items()
        }
        part = _repaired(file, replace(request, named=named, vector=False), fix, name)
        columns |= {f"{name}_{title}": values for title, values in part.columns.items()}
    return Repaired(part.lines, columns, re.sub(r"calibrated_\w+", r"'{task}_\g<0>'", part.flags))


def _repaired(
    file: str, request: Request, fix: Recalibration, component: str | None = None
) -> Repaired:
    lines = lines_to_repair(file, request, fix)
    table = long_format.widened(lines, drop_missing=True)
    if request.sort_quantiles:
        with_sorted_quantiles(table)
    by: Any = table.groups() if None not in fix.parameters or "by" in request.named else None
    if request.component and "by" in request.named:  # Such a fix is for all components.
        by = table.role("by")
    repaired = fix.apply(table.prediction(), by=[component] * len(table) if component else by)
    if isinstance(repaired, Interval):
        added = {"calibrated_lower": repaired.lower, "calibrated_upper": repaired.upper}
        flags = f"--lower calibrated_lower --upper calibrated_upper --level {fix.level:g}"
    elif ("members", 0) in table.numbers:
        added = {"calibrated_mean": repaired.mean, "calibrated_std": repaired.std}
        flags = "--mean calibrated_mean --std calibrated_std"
    else:
        added = {"calibrated_std": repaired.std}
        flags = "--std calibrated_std"
    if len(lines) > len(table):
        flags += ", and keep one level or member with --where"
    rows = long_format.rows_of_lines(lines)
    return Repaired(lines, {name: column[rows] for name, column in added.items()}, flags)


def lines_to_repair(file: str, request: Request, fix: Recalibration) -> Records:
    """Read the rows that a fix is applied to, with their groups in its order, and as numbers where
    it has ranges.
    """
    transform = transform_of(fix.basis) or "none"
    if any(name.strip().lower() != transform for name in request.transform):
        raise InputError(
            f"this fix has the transform {transform}. For another, fit one with --transform."
        )
    lines = predictions_in(file, request, "task", "round", "by", *long_format.roles(request))
    _check_prediction(lines, request, fix)
    _match_groups(lines, fix)
    counts = {plain(ranges.column): ranges.count for ranges in fix.ranges if ranges}
    for (_, column), count in lines.chosen.ranges.items():
        if counts.get(str(column)) != count:
            raise InputError(
                f'this fix was not fitted on {count} ranges of "{column}". Fit one that is.'
            )
    for key in (key for key in lines.keys("by") if key[1] in counts):
        lines.labels[key] = as_labels(values_of(lines, key), "by")
    return lines


def _passes_over(lines: Records, fitted: str, used: list[str]) -> bool:
    """Whether the file has a column of the fit, and it is not used. One that lacks it may just
    call it otherwise.
    """
    return plain(fitted) in {*map(plain, lines.chosen.header)} - {*map(plain, used)}


def _check_prediction(lines: Records, request: Request, fix: Recalibration) -> None:
    used = list(predicted_in(lines).values())
    for role, fitted in fix._columns.items():
        if role in ("by", "component") or not _passes_over(lines, fitted, used):
            continue
        fact = f'this fix was fitted with {flag(role)} "{fitted}"'
        if request.named.keys().isdisjoint(PREDICTION):
            raise InputError(f"{fact}. Give the same flag here, or name the column to repair.")
        warn(f"{fact}, and is applied to another column.")


def _match_groups(lines: Records, fix: Recalibration) -> None:
    fitted = fix._columns["by"].split(" / ") if "by" in fix._columns else []
    used = [lines.column_name(key) for key in lines.keys("task", "round", "by")]
    for name in fitted if used else ():
        if _passes_over(lines, name, used):
            raise InputError(f'this fix has groups by "{name}". Name that column with --by.')
    for name in map(plain, fitted):
        if ("by", name) in lines.labels and {*map(plain, fitted)} == {*map(plain, used)}:
            lines.labels["by", name] = lines.labels.pop(("by", name))
