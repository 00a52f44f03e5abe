"""A call's arrays, checked against each other, as a dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from calipers.data import arrays, limits
from calipers.data.dataset import UNNAMED, Dataset, Role
from calipers.data.gaps import losses, without_blanks
from calipers.data.labels import (
    MISSING,
    Labels,
    as_labels,
    joined,
    on_one_clock,
    warn_of_look_alikes,
)
from calipers.data.notes import Note
from calipers.data.observations import Observations
from calipers.data.predictions import Point, Prediction, as_prediction
from calipers.data.ranges import USUAL_COUNT, numbers_of
from calipers.errors import InputError
from calipers.runtime.shell import shell_word
from calipers.typing import ArrayLike, Bools, Floats, Ints

Predictions: TypeAlias = ArrayLike | Prediction | Mapping[str, ArrayLike | Prediction]
NanPolicy: TypeAlias = Literal["raise", "omit"]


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
        return _as_read(targets, predictions, extras, maximize)
    if isinstance(targets, Prediction | Mapping):
        raise InputError("the targets come first, and then the predictions. These are swapped.")
    if predictions is None:
        raise InputError("give the targets and the predictions, or a dataset from calipers.read.")
    models, titles = _models(predictions)
    values = arrays.as_vector(targets, "targets")
    noise = _sizes(target_std, len(values), "target_std", "standard deviation")
    scales = _sizes(scale, len(values), "scale", "scale")
    data = Dataset(
        Observations(values, noise, scale=scales),
        models,
        {
            cast(Role, role): labels_of(x, role, is_batch)
            for role, x in roles.items()
            if x is not None
        },
        None if sample_weight is None else arrays.as_vector(sample_weight, "sample_weight"),
        maximize=maximize,
    )
    named = {titles[name]: prediction for name, prediction in models.items()}
    columns: dict[str, Any] = {"targets": data.targets, **cast(dict[str, Labels], data.roles)}
    columns |= {name: x for name, x in (("target_std", noise), ("scale", scales)) if x is not None}
    if data.weights is not None:
        columns["sample_weight"] = data.weights
        arrays.refuse_negative(data.weights, "sample_weight", "weight")
    arrays.check_lengths({"targets": data.targets, **named, **columns})
    arrays.shared_index({"targets": targets, **named, **extras})

    gaps = {name: _gaps(column, name) for name, column in columns.items()}
    shared_gaps, blanks = dict(gaps), dict[str, Bools]()
    for model, prediction in models.items():
        title, is_bare = titles[model], isinstance(prediction, Point)
        own = {
            f"{title} ({name})": _gaps(values, title) if is_bare else _nans(values)
            for name, values in prediction.columns.items()
        }
        if "run" in data.roles and len(models) > 1:
            data, own = _without_blank_runs(data, model, own)
        gaps |= own
        if rows := [
            gap.reshape(len(data), -1).any(axis=1) for gap in own.values() if gap is not None
        ]:
            blanks[model] = np.logical_or.reduce(rows)
    if blanks and len(models) > 1 and (pairwise or nan_policy == "omit") and not is_batch:
        own_rows = checked(_without_missing(without_blanks(data, blanks), shared_gaps, nan_policy))
        own_rows = own_rows.only(own_rows.models).noting(*losses(data, own_rows))
        if pairwise:
            return own_rows
        data = replace(data, origin=replace(data.origin, with_gaps=own_rows))
    data = checked(_without_missing(data, gaps, nan_policy))
    if nan_policy == "omit":
        data = replace(data, origin=replace(data.origin, allows_gaps=True))
    data = data.only(data.models) if len(data.covered) == len(models) else data
    if not len(data) and not is_batch:
        dropped = " Every row is incomplete, or has weight 0." if data.notes else ""
        raise InputError(arrays.EMPTY + dropped)
    return data


def _sizes(given: ArrayLike, rows: int, name: str, quantity: str) -> Floats | None:
    """One for each row, or one for all."""
    if given is None:
        return None
    sizes = arrays.as_vector(
        np.full(rows, given) if isinstance(given, int | float) else given, name
    )
    arrays.refuse_negative(sizes, name, quantity)
    return sizes


def _as_read(data: Dataset, predictions: Any, extras: Mapping[str, Any], maximize: bool) -> Dataset:
    if predictions is not None:
        raise InputError("a dataset holds its own predictions. Give the other arguments by name.")
    if extras:
        name = next(iter(extras))
        keyword = "weight" if name == "sample_weight" else name
        raise InputError(f'a dataset takes no {name}. Read it with {keyword}="COLUMN" instead.')
    return replace(data, maximize=maximize)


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
        if role not in ("id", "time"):
            warn_of_look_alikes(labels, data.origin.column_names.get(role, role))
    if data.weights is None or data.weights.all():
        return data
    note = Note("weightless", count=int((data.weights == 0).sum()))
    return data.take(np.flatnonzero(data.weights)).noting(note)


def _of_many_values(data: Dataset) -> list[Note]:
    """Whole numbers with many rows each are probably the names of things."""
    groups, column = data.roles["by"], data.origin.column_names.get("by")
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
    noun, remedy = role, f"Keep some {role}s with --where."
    if role == "by":
        noun = "group"
        remedy = (
            f"Group by a column with few values, or cut a number into ranges: {_in_ranges(column)}"
        )
    limits.check(count, limits.GROUPS, f"{noun}s", remedy)
    limits.check(count * models, limits.RESULTS, f"combinations of {noun} and model", remedy)


def _is_frame(values: Any) -> bool:
    """Whether this is a frame of several columns."""
    shape: Any = getattr(values, "shape", ())
    return bool(arrays.frame_library(values)) and len(shape) == 2 and shape[1] > 1


def _columns_of(frame: Any) -> list[tuple[Any, Any]]:
    import narwhals

    return [(x.name, x.to_native()) for x in narwhals.from_native(frame).iter_columns()]


def labels_of(values: ArrayLike, role: str, is_batch: bool = False) -> Labels:
    """The columns of a frame are joined."""
    given = _columns_of(values) if _is_frame(values) else [(role, values)]
    columns = [as_labels(column, role) for _, column in given]
    if given[1:]:
        columns = [own.titled(str(title)) for own, (title, _) in zip(columns, given, strict=True)]
    return joined(columns if is_batch else [on_one_clock([own])[0] for own in columns])


def _models(predictions: Predictions) -> tuple[dict[str, Prediction], dict[str, str]]:
    """The predictions by model name, and how a message refers to each."""
    if _is_frame(predictions):
        given = _columns_of(predictions)
    elif isinstance(predictions, Mapping):
        given = list(predictions.items())
    else:
        return {UNNAMED: as_prediction(predictions)}, {UNNAMED: "predictions"}
    limits.check(len(given), limits.MODELS, "models", "Score them in several calls.")
    titles = {str(name): f'predictions["{name}"]' for name, _ in given}
    if len(titles) != len(given) or not given:
        raise InputError("predictions must hold at least one model, and each needs its own name.")
    return {str(name): as_prediction(x, titles[str(name)]) for name, x in given}, titles


def _gaps(column: Any, name: str) -> Bools | None:
    """The missing cells of a column that has not been checked yet. An infinite one is refused."""
    if isinstance(column, Labels):
        return column.codes == MISSING if column.codes.min(initial=0) == MISSING else None
    return np.isnan(column) if arrays.has_gaps(column, name) else None


def _nans(values: Any) -> Bools | None:
    return np.isnan(values) if np.isnan(values.min(initial=0)) else None


def blank_blocks(blocks: Ints, is_blank: Bools) -> Bools | None:
    """The rows of the blocks that are blank throughout, if some are and some are not."""
    absent = np.bincount(blocks, ~is_blank)[blocks] == 0
    return absent if absent.any() and not absent.all() else None


def _without_blank_runs(
    data: Dataset, model: str, gaps: dict[str, Bools | None]
) -> tuple[Dataset, dict[str, Bools | None]]:
    """A model may lack whole runs. The gaps that are left are missing values."""
    rows = {x: gap.reshape(len(data), -1).any(axis=1) for x, gap in gaps.items() if gap is not None}
    is_blank = np.logical_or.reduce([np.zeros(len(data), dtype=bool), *rows.values()])
    if (absent := blank_blocks(data.roles["run"].codes + 1, is_blank)) is None:
        return data, gaps
    kept = np.flatnonzero(~absent)
    data = replace(
        data,
        models=data.models | {model: data.models[model][kept]},
        covered=data.covered | {model: kept},
    ).noting(Note("blank_blocks", model=model, count=int(absent.sum())))
    return data, {name: left for name, gap in rows.items() if (left := gap & ~absent).any()}


def _without_missing(
    data: Dataset, gaps: Mapping[str, Bools | None], nan_policy: NanPolicy
) -> Dataset:
    rows = {}
    for name, gap in gaps.items():
        if gap is None:
            continue
        if nan_policy == "raise":
            remedy = 'To leave out incomplete rows, pass nan_policy="omit" to score or compare.'
            arrays.refuse(gap, gap, name, "the value is missing, masked or NaN", remedy)
        rows[name] = gap.reshape(len(data), -1).any(axis=1)
    if not rows:
        return data
    incomplete = np.logical_or.reduce(list(rows.values()))
    causes = ", ".join(f"{gap.sum():,} in {name}" for name, gap in rows.items())
    note = Note("dropped", count=int(incomplete.sum()), causes=causes)
    return data.take(np.flatnonzero(~incomplete)).noting(note)
