"""Fit a repair."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from calipers.analyses.components import with_units
from calipers.analyses.preparation import prepared, refuse_bounds
from calipers.analyses.recalibration import methods
from calipers.analyses.recalibration.basis import Basis, Skewed, has_median, radii
from calipers.analyses.recalibration.checking import checked, rows_of_groups
from calipers.analyses.recalibration.fix import Method, Recalibration
from calipers.data import arrays, usage
from calipers.data.dataset import Dataset
from calipers.data.gathering import NanPolicy, gather
from calipers.data.logarithms import LOGARITHMS
from calipers.data.notes import Note
from calipers.data.predictions import Normal, Prediction
from calipers.data.predictions.distributions import bare_members
from calipers.errors import InputError, listed, warn
from calipers.inference.conformal import conformal_radius, rows_needed
from calipers.inference.settings import Settings
from calipers.results.wording import worded
from calipers.runtime.progress import progress
from calipers.typing import ArrayLike, Ints

# Fewer members than this say less about their skew than their standard deviation does.
_SKEWED_MEMBERS = 20


def recalibrate(
    targets: ArrayLike | Dataset,
    predictions: ArrayLike | Prediction = None,
    *,
    method: Method = "scale",
    level: float = 0.95,
    transform: str | None = None,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    id: ArrayLike = None,
    run: ArrayLike = None,
    time: ArrayLike = None,
    sample_weight: ArrayLike = None,
    independent: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Recalibration:
    """Fit a repair for one model's error bars, on rows that the model was not trained on.

    The arguments not listed here are those of `score`.

    Args:
        method: "scale" puts one factor on the std. "affine" makes the variance a·v + b. "conformal"
            gives intervals that hold at `level` whatever the shape of the errors, and works for any
            kind of prediction.
        level: The level of conformal intervals, and the one at which every fix is checked.
        transform: "log" or "log1p", to widen conformal intervals by a factor. The fix still takes
            and gives values in the targets' own units.
        by: A group for each row. Each group gets its own fix.

    Returns:
        A `Recalibration`, to be applied to new predictions.

    Examples:
        >>> fix = cp.recalibrate([2, -2] * 10, cp.Normal([0] * 20, std=[1] * 20))
        >>> fix.apply(cp.Normal([5], std=[3])).std
        array([6.])
    """
    settings = Settings.of(confidence_level, n_resamples, rng, independent=independent)
    data = gather(
        targets,
        predictions,
        by=by,
        cluster=cluster,
        id=id,
        run=run,
        time=time,
        sample_weight=sample_weight,
        nan_policy=nan_policy,
    )
    return recalibrate_dataset(data, method, level, transform, settings)


@progress("Fitting")
def recalibrate_dataset(
    data: Dataset, method: Method, level: float, transform: str | None, settings: Settings
) -> Recalibration:
    if len(data.models) > 1:
        raise InputError(
            f"a fix is for one model, and there are {len(data.models)}: {listed(data.models)}. "
            "Give the file or the columns of one, or keep its rows with --where."
        )
    refuse_bounds(data, "a fix")
    if "by" not in data.roles:  # Each component gets a fix. In unlike units, it is checked alone.
        data = replace(with_units(data, None), notes=data.notes)
    data, layout = prepared(data, settings, usage.FIT)
    (prediction,) = data.models.values()
    level = arrays.as_level(level, "level")
    if method == "conformal" and data.weights is not None:
        raise InputError("conformal intervals take no sample weights: their guarantee counts rows.")
    fit = partial(
        _fit, method=method, level=level, basis=_basis(prediction, method, level, transform)
    )
    fix = fit(data)
    notes = list(data.notes)
    for group, numbers in fix.parameters.items():
        if math.isinf(numbers.get("radius", 0)):
            where = "" if group is None else f' of group "{group}"'
            needed = rows_needed(level)
            notes.append(Note("unbounded", where=where, level=level, needed=needed))
            warn(worded(notes[-1]))
    if method != "conformal" and not isinstance(prediction, Normal):
        notes.append(Note("becomes_normal"))
    scores, remarks = checked(data, layout.design, fix, fit, settings)
    cut = {ranges.column: ranges for ranges in data.origin.ranges}
    by = data.origin.column_names.get("by")
    columns = data.origin.predicted_in
    if "component" in data.roles:
        columns = {"component": data.origin.column_names.get("component", "component")}
    return replace(
        fix,
        notes=tuple(map(worded, notes + remarks)),
        scores=scores,
        ranges=tuple(cut.get(x.title) for x in data.roles["by"].columns()) if cut else (),
        _columns=columns | ({"by": by} if by else {}),
    )


def _basis(prediction: Prediction, method: str, level: float, transform: Any) -> Basis:
    if method not in ("scale", "affine", "conformal"):
        raise InputError(f'method is "scale", "affine" or "conformal", not {method!r}.')
    if transform is not None and (method != "conformal" or transform not in LOGARITHMS):
        raise InputError(
            f"a fix takes one transform, of {', '.join(LOGARITHMS)}, and only with the method "
            '"conformal".'
        )
    if method != "conformal" and not prediction.offers("std"):
        raise InputError(
            f'the method "{method}" needs a standard deviation, which {prediction.kind} does not '
            'give. Use the method "conformal", which needs none.'
        )
    basis_level = level if prediction.offers("interval", level) else prediction.usual_level
    members = bare_members(prediction)
    shows_skew = has_median(prediction) and not isinstance(prediction, Normal)
    shows_skew &= basis_level is not None and (
        members is None or members.shape[1] >= _SKEWED_MEMBERS
    )
    if method == "conformal" and (transform or shows_skew):
        return Skewed(basis_level, transform)
    return "std" if prediction.offers("std") else basis_level


def _fit(data: Dataset, method: Method, level: float, basis: Basis) -> Recalibration:
    (prediction,) = data.models.values()
    sizes = radii(prediction, data.targets, basis)

    def numbers(at: Ints) -> methods.Numbers:
        if method == "conformal":
            return {"radius": conformal_radius(sizes[at], level)}
        weights = None if data.weights is None else data.weights[at]
        return (methods.scale if method == "scale" else methods.affine)(
            prediction.mean[at] - data.targets[at], prediction.std[at], weights
        )

    parameters = {name: numbers(at) for name, at in rows_of_groups(data).items()}
    return Recalibration(method, level, basis, parameters, len(data))
