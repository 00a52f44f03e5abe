"""A call's arrays, checked against each other, as a dataset."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from calipers.data import arrays, limits
from calipers.data.dataset import UNNAMED, Dataset, Role
from calipers.data.labels import (
    MISSING,
    Labels,
    as_labels,
    joined,
    on_one_clock,
    warn_of_look_alikes,
)
from calipers.data.missing import Gap, Missing, Policy
from calipers.data.missing_codes import refuse_codes
from calipers.data.notes import Note
from calipers.data.observations import Observations
from calipers.data.predictions import Point, Prediction, as_prediction
from calipers.data.ranges import USUAL_COUNT, numbers_of
from calipers.data.resolution import resolve
from calipers.data.vectors import VectorShape
from calipers.errors import InputError
from calipers.runtime.shell import shell_word
from calipers.typing import ArrayLike, Floats

Predictions: TypeAlias = ArrayLike | Prediction | Mapping[str, ArrayLike | Prediction]
NanPolicy: TypeAlias = Literal["raise", "omit"]
_IN_UNITS = ("mean", "members", "values", "lower", "upper")
_FOR_CODES = (
    'Put NaN in the place of {}, and pass nan_policy="omit". If it is a real value, give a frame '
    'to calipers.read with missing="none".'
)
_OMIT = 'It is masked or NaN. To leave out such rows, pass nan_policy="omit" to score or compare.'


def gather(
    targets: ArrayLike | Dataset,
    predictions: Predictions = None,
    *,
    sample_weight: ArrayLike = None,
    target_std: ArrayLike = None,
    scale: ArrayLike = None,
    maximize: bool = True,
    nan_policy: NanPolicy = "raise",
    is_batch: bool = False,
    pairwise: bool = False,
    seeks_codes: bool = True,
    **roles: ArrayLike,
) -> Dataset:
    """Check the arguments of a call, and leave out the rows that the caller asked to leave out.

    A batch of a stream may be empty, and its times wait for those of the other batches.
    """
    if nan_policy not in ("raise", "omit"):
        raise InputError(f'nan_policy is "raise" or "omit", not {nan_policy!r}.')
    extras = {name: x for name, x in roles.items() if x is not None}
    numbers = {"sample_weight": sample_weight, "target_std": target_std, "scale": scale}
    extras |= {name: x for name, x in numbers.items() if x is not None}
    if isinstance(targets, Dataset):
        _refuse_extras(predictions, extras)
        policy = Policy(nan_policy == "omit" or targets.allows_gaps, pairwise)
        return resolve(replace(targets, maximize=maximize), policy)
    _check_order(targets, predictions)
    values = arrays.as_cells(targets, "targets")
    cells = VectorShape(targets, values) if values.ndim == 2 else None
    models, titles = _models(predictions, cells)
    labels = {role: labels_of(x, role, is_batch) for role, x in roles.items() if x is not None}
    if cells:
        values = cells.targets
        labels = {role: cells.labels(x, role) for role, x in labels.items()}
        target_std, scale, sample_weight = (
            None if x is None else cells.numbers(x, name, name != "sample_weight")
            for name, x in [
                ("target_std", target_std),
                ("scale", scale),
                ("sample_weight", sample_weight),
            ]
        )
    noise = _non_negative_per_row(target_std, len(values), "target_std", "standard deviation")
    scales = _non_negative_per_row(scale, len(values), "scale", "scale")
    weights = None if sample_weight is None else arrays.as_vector(sample_weight, "sample_weight")
    columns: dict[str, Any] = {"targets": values, **labels}
    given = {"target_std": noise, "scale": scales, "sample_weight": weights}
    columns |= {name: x for name, x in given.items() if x is not None}
    if weights is not None:
        arrays.refuse_negative(weights, "sample_weight", "weight")
    named = {titles[name]: prediction for name, prediction in models.items()}
    arrays.check_lengths({"targets": values, **named, **columns})
    arrays.shared_index({"targets": targets, **named, **extras})
    if not len(values) and not is_batch:
        raise InputError(arrays.EMPTY)
    gaps = tuple(_gaps(columns, models, titles, cells.name_of if cells else "row {}".format))
    if seeks_codes:
        for title, prediction in named.items():
            located = {f"{title} ({x})": y for x, y in prediction.columns.items() if x in _IN_UNITS}
            refuse_codes({"targets": values, **located}, _FOR_CODES)
            for name in prediction.columns.keys() & {"std", "var"}:
                refuse_codes({f"{title} ({name})": prediction.columns[name]}, _FOR_CODES)
    data = Dataset(
        Observations(values, noise, scale=scales),
        models,
        cast(dict[Role, Labels], labels),
        weights,
        maximize=maximize,
        missing=Missing(gaps, remedy=_OMIT) if gaps else None,
    )
    data = cells.marked(data) if cells else data
    return resolve(checked(data), Policy(nan_policy == "omit", pairwise, is_batch))


def _check_order(targets: Any, predictions: Any) -> None:
    is_mapping = isinstance(targets, Mapping)
    is_swapped = is_mapping and not isinstance(predictions, Mapping | None)
    if isinstance(targets, Prediction) or (
        is_swapped and any(isinstance(x, Prediction) for x in targets.values())
    ):
        raise InputError("the targets come first, and then the predictions. These are swapped.")
    if is_mapping:
        raise InputError(
            "targets is a dictionary, but must hold one number a row. If it holds the models' "
            "predictions, give it second. If it holds values by id, make a pandas Series of it."
        )
    if predictions is None:
        raise InputError("give the targets and the predictions, or a dataset from calipers.read.")


def _non_negative_per_row(given: ArrayLike, rows: int, name: str, quantity: str) -> Floats | None:
    """A non-negative number for each row, from an array or from one number for all."""
    if given is None:
        return None
    values = arrays.as_floats(given, name)
    sizes = arrays.as_vector(values if values.ndim else np.full(rows, values), name)
    arrays.refuse_negative(sizes, name, quantity)
    return sizes


def _refuse_extras(predictions: Any, extras: Mapping[str, Any]) -> None:
    if predictions is not None:
        raise InputError("a dataset holds its own predictions. Give the other arguments by name.")
    if extras:
        name = next(iter(extras))
        keyword = "weight" if name == "sample_weight" else name
        raise InputError(f'a dataset takes no {name}. Read it with {keyword}="COLUMN" instead.')


def checked(data: Dataset) -> Dataset:
    """What holds for every dataset, whether it came from arrays or from files."""
    if "by" in data.roles:
        check_groups(
            len(data.roles["by"].names),
            len(data.models),
            "by",
            data.origin.column_names.get("by", "COLUMN"),
        )
        data = data.noting(*_of_many_values(data))
    for role, labels in data.roles.items():
        if role not in ("id", "time", "component"):
            warn_of_look_alikes(labels, data.origin.column_names.get(role, role))
    return data


def _of_many_values(data: Dataset) -> list[Note]:
    """Whole numbers with many rows each are probably the names of things."""
    groups = data.roles["by"]
    column = data.origin.column_names.get("by")
    if not column or len(groups.names) <= 20 or (numbers := numbers_of(groups)) is None:
        return []
    if not (numbers % 1).any() and len(groups) >= 10 * len(numbers):
        return []
    return [Note("many_values", column=column, count=len(numbers), flag=_in_ranges(column))]


def _in_ranges(column: str) -> str:
    return f"--by {shell_word(f'{column}:{USUAL_COUNT}')}"


def check_range(data: Dataset) -> None:
    """Refuse errors whose squares would underflow or overflow."""
    arrays.refuse_out_of_range(data.targets, "the target")
    is_zero = not data.targets[:64].any() and not data.targets.any()
    for name, prediction in data.models.items():
        if is_zero and prediction.offers("mean"):
            arrays.refuse_out_of_range(prediction.mean, f'the prediction of "{name}"')


def check_groups(count: int, models: int, role: str = "by", column: str = "COLUMN") -> None:
    noun = role
    remedy = f"Keep some {role}s with --where."
    if role == "by":
        noun = "group"
        remedy = (
            f"Group by a column with few values, or cut a number into ranges: {_in_ranges(column)}"
        )
    limits.check(count, limits.GROUPS, f"{noun}s", remedy)
    limits.check(count * models, limits.RESULTS, f"combinations of {noun} and model", remedy)


def is_frame(values: Any) -> bool:
    """Whether this is a frame of several columns."""
    shape: Any = getattr(values, "shape", ())
    return bool(arrays.frame_library(values)) and len(shape) == 2 and shape[1] > 1


def columns_of(frame: Any) -> list[tuple[Any, Any]]:
    import narwhals

    return [(x.name, x.to_native()) for x in narwhals.from_native(frame).iter_columns()]


def labels_of(values: ArrayLike, role: str, is_batch: bool = False) -> Labels:
    """The columns of a frame are joined."""
    given = columns_of(values) if is_frame(values) else [(role, values)]
    columns = [as_labels(column, role) for _, column in given]
    if given[1:]:
        columns = [
            labels.titled(str(title)) for labels, (title, _) in zip(columns, given, strict=True)
        ]
    return joined(columns if is_batch else [on_one_clock([labels])[0] for labels in columns])


def _models(
    predictions: Predictions, cells: VectorShape | None
) -> tuple[dict[str, Prediction], dict[str, str]]:
    """The predictions by model name, and how a message refers to each."""
    convert = cells.prediction if cells else as_prediction
    if is_frame(predictions) and not cells:
        given = columns_of(predictions)
    elif isinstance(predictions, Mapping):
        given = list(predictions.items())
    else:
        return {UNNAMED: convert(predictions, "predictions")}, {UNNAMED: "predictions"}
    limits.check(len(given), limits.MODELS, "models", "Score them in several calls.")
    titles = {str(name): f'predictions["{name}"]' for name, _ in given}
    if len(titles) != len(given) or not given:
        raise InputError("predictions must hold at least one model, and each needs its own name.")
    return {str(name): convert(x, titles[str(name)]) for name, x in given}, titles


def _gaps(
    columns: Mapping[str, Any],
    models: Mapping[str, Prediction],
    titles: Mapping[str, str],
    name_of: Callable[[int], str],
) -> Iterator[Gap]:
    """An infinite value is refused, except as a prediction's bound."""
    for name, column in columns.items():
        if isinstance(column, Labels):
            if column.codes.min(initial=0) == MISSING:
                yield Gap(column.codes == MISSING, None, partial(_cell, name_of, name))
        elif arrays.has_gaps(column, name):
            yield Gap(np.isnan(column), None, partial(_cell, name_of, name))
    for model, prediction in models.items():
        for name, values in prediction.columns.items():
            if isinstance(prediction, Point):
                has_gaps = arrays.has_gaps(values, titles[model])
            else:
                has_gaps = np.isnan(values.min(initial=0))
            if has_gaps:
                rows = np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))
                yield Gap(rows, model, partial(_cell, name_of, f"{titles[model]} ({name})"))


def _cell(name_of: Callable[[int], str], name: str, row: int) -> str:
    return f"{name}, {name_of(row)}"
