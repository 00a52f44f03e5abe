"""A call's inputs, checked against each other: targets, models, groups, clusters and weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from calipers.data import arrays, limits
from calipers.data.labels import MISSING, Labels, as_labels
from calipers.data.predictions import Prediction, as_prediction
from calipers.errors import InputError, RowError, counted
from calipers.typing import ArrayLike, Floats, Ints

Predictions: TypeAlias = ArrayLike | Prediction | Mapping[str, ArrayLike | Prediction]
NanPolicy: TypeAlias = Literal["raise", "omit"]
UNNAMED = "model"


@dataclass(frozen=True)
class Dataset:
    """Complete, finite rows that every model covers. `position` is each row's place as given."""

    targets: Floats
    models: dict[str, Prediction]
    groups: Labels | None = None
    clusters: Labels | None = None
    weights: Floats | None = None
    maximize: bool = True
    position: Ints | None = None
    notes: tuple[str, ...] = ()
    # What to call the row at a position, such as its id or its line in a file.
    namer: Callable[[int], str] = "row {}".format

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Ints | slice) -> "Dataset":
        return replace(
            self,
            targets=self.targets[rows],
            models={name: prediction[rows] for name, prediction in self.models.items()},
            groups=None if self.groups is None else self.groups[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            weights=None if self.weights is None else self.weights[rows],
            position=_positions(rows, len(self)) if self.position is None else self.position[rows],
        )

    @property
    def extras(self) -> dict[str, Any]:
        """Those of the optional columns that were given, by argument name."""
        columns = {"by": self.groups, "cluster": self.clusters, "sample_weight": self.weights}
        return {name: column for name, column in columns.items() if column is not None}

    def name_of(self, row: int) -> str:
        return self.namer(row if self.position is None else int(self.position[row]))

    def rows(self) -> dict[str, Any]:
        """Each model's view of the data. They share what depends on the targets alone."""
        from calipers.metrics.rows import Rows

        shared: dict[str, Any] = {}
        return {
            name: Rows(self.targets, prediction, self.weights, self.maximize, shared)
            for name, prediction in self.models.items()
        }


def _positions(rows: Ints | slice, count: int) -> Ints:
    return np.arange(*rows.indices(count)) if isinstance(rows, slice) else rows


def gather(
    targets: ArrayLike,
    predictions: Predictions,
    *,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    sample_weight: ArrayLike = None,
    maximize: bool = True,
    nan_policy: NanPolicy = "raise",
    may_be_empty: bool = False,
) -> Dataset:
    """Check the arguments of a call, and leave out the rows that the caller asked to leave out."""
    if nan_policy not in ("raise", "omit"):
        raise InputError(f'nan_policy is "raise" or "omit", not {nan_policy!r}.')
    models, titles = _models(predictions)
    data = Dataset(
        arrays.as_vector(targets, "targets"),
        models,
        None if by is None else as_labels(by, "by"),
        None if cluster is None else as_labels(cluster, "cluster"),
        None if sample_weight is None else arrays.as_vector(sample_weight, "sample_weight"),
        maximize,
    )
    named = {titles[name]: prediction for name, prediction in models.items()}
    arrays.check_lengths({"targets": data.targets, **named, **data.extras})
    arrays.shared_index(
        {"targets": targets, **named, "by": by, "cluster": cluster, "sample_weight": sample_weight}
    )
    columns = {"targets": data.targets} if arrays.has_gaps(data.targets, "targets") else {}
    if data.weights is not None:
        arrays.has_gaps(data.weights, "sample_weight")
        arrays.refuse_negative(data.weights, "sample_weight", "weight")
    if data.groups is not None:
        check_groups(len(data.groups.names), len(models))

    columns |= data.extras
    for title, prediction in named.items():
        if not prediction._complete:
            columns |= {f"{title} ({name})": values for name, values in prediction._given.items()}
    data = _without_missing(data, columns, nan_policy)
    if data.weights is not None and not data.weights.all():
        note = f"Left out {counted(int((data.weights == 0).sum()), 'row')} of weight 0."
        data = replace(data[np.flatnonzero(data.weights)], notes=(*data.notes, note))
    if not len(data) and not may_be_empty:
        raise InputError(" ".join([arrays.EMPTY, *data.notes]))
    return data


def check_groups(groups: int, models: int) -> None:
    remedy = "Group by a column with few values, such as a fold or an assay."
    limits.check(groups, limits.GROUPS, "groups", remedy)
    limits.check(groups * models, limits.RESULTS, "combinations of group and model", remedy)


def _models(predictions: Predictions) -> tuple[dict[str, Prediction], dict[str, str]]:
    """The predictions by model name, and how a message refers to each."""
    given = predictions if isinstance(predictions, Mapping) else {UNNAMED: predictions}
    limits.check(len(given), limits.MODELS, "models", "Score them in several calls.")
    models, titles = {}, {}
    for key, prediction in given.items():
        name = str(key)
        titles[name] = f'predictions["{name}"]' if given is predictions else "predictions"
        with _named(titles[name]):
            models[name] = as_prediction(prediction)
    if len(models) != len(given) or not models:
        raise InputError("predictions must hold at least one model, and each needs its own name.")
    return models, titles


@contextmanager
def _named(title: str) -> Iterator[None]:
    """A bare array is checked as a `mean`; call it what the user did."""
    try:
        yield
    except RowError as error:
        error.argument = title
        raise
    except InputError as error:
        raise InputError(str(error).replace("mean", title, 1)) from None


def _without_missing(data: Dataset, columns: dict[str, Any], nan_policy: NanPolicy) -> Dataset:
    incomplete, causes = np.zeros(len(data), dtype=bool), []
    for name, column in columns.items():
        values = column.codes if isinstance(column, Labels) else column
        missing = values == MISSING if isinstance(column, Labels) else np.isnan(values)
        if not missing.any():
            continue
        if nan_policy == "raise":
            remedy = 'To leave out incomplete rows, pass nan_policy="omit" to score or compare.'
            arrays.refuse(missing, values, name, "the value is missing, masked or NaN", remedy)
        rows = missing.reshape(len(data), -1).any(axis=1)
        incomplete |= rows
        causes.append(f"{rows.sum():,} in {name}")
    if not causes:
        return data
    note = f"Dropped {counted(int(incomplete.sum()), 'row')} with missing values"
    return replace(data[np.flatnonzero(~incomplete)], notes=(f"{note}: {', '.join(causes)}.",))
