"""The rows that a fix is applied to. Another column than it was fitted on would be misrepaired."""

from calipers.analyses.recalibration.basis import transform_of
from calipers.analyses.recalibration.fix import Recalibration
from calipers.data.labels import as_labels
from calipers.data.usage import flag
from calipers.errors import InputError, warn
from calipers.reading import long_format
from calipers.reading.origin import predicted_in
from calipers.reading.read import predictions_in
from calipers.reading.request import PREDICTION, Request, plain
from calipers.reading.suffixes import values_of
from calipers.reading.table import Records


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
        if role == "by" or not _passes_over(lines, fitted, used):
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
