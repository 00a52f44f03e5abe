"""The one place where users' numbers become float64 arrays, and are checked."""

import math
import numbers
import sys
from collections.abc import Mapping, Sized
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from calipers.errors import InputError, ParameterError, RowError, listed
from calipers.typing import ArrayLike, Bools, Floats

# Values this close, relative to their size, differ only by a few roundings.
ROUNDING = 4 * sys.float_info.epsilon
EMPTY = "the input is empty: there are no rows to score."
_FLOAT64 = np.dtype(np.float64)


def is_tensor(values: object) -> bool:
    """Whether this is a torch tensor. If torch was never imported, nothing is."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_tensor_list(values: object) -> bool:
    return isinstance(values, list | tuple) and len(values) > 0 and is_tensor(values[0])


def frame_library(values: object) -> str | None:
    """The library of a column or frame, if it is one of the three. Nothing is imported to tell."""
    return _library_of(type(values))  # type: ignore[arg-type]


@lru_cache(64)
def _library_of(own: type) -> str | None:
    for kind in own.__mro__:
        if (library := kind.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow"):
            return library
    return None


def is_pandas(values: object) -> bool:
    """Whether this is a pandas column or frame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)


def as_floats(values: ArrayLike, name: str) -> Floats:
    """An array of any shape, with NaN for missing cells. It may share the caller's memory."""
    if type(values) is np.ndarray and values.dtype is _FLOAT64:
        return values
    try:
        array = unwrapped(values)
        if array.dtype.kind == "m":  # Durations are in seconds, whatever they are stored in.
            return np.asarray(array / np.timedelta64(1, "s"))
        if array.dtype.kind not in "fiubO" and not np.can_cast(array.dtype, np.float32):
            raise TypeError(f"it holds {'text' if array.dtype.kind in 'US' else array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers, but {error}.") from None


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Like `as_floats`, but a NumPy array of any float type is taken as it is."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    return as_floats(values, name)


def unwrapped(values: ArrayLike) -> NDArray[Any]:
    """A NumPy array of the type nearest to the given one, with NaN for masked cells."""
    if type(values) is np.ndarray:
        return values
    if values is None:
        raise TypeError("it is None")
    if is_tensor(values):
        # NumPy has no bfloat16, and some accelerators have no float64.
        narrow = values.element_size() < 4 and values.is_floating_point()
        return np.asarray((values.float() if narrow else values).numpy(force=True))
    if is_tensor_list(values):
        return np.array([unwrapped(item) for item in values])
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    array = np.asarray(values)
    if is_pandas(values) and array.dtype == object:
        return np.where(values.isna(), np.nan, array)
    return array


def as_vector(values: ArrayLike, name: str) -> Floats:
    """One number a row. A column of shape (n, 1) or (n, 1, 1) is such a vector too."""
    array = as_floats(values, name)
    if array.ndim != 1 and set(array.shape[1:]) != {1}:
        raise InputError(
            f"{name} has shape {array.shape}, but must hold one number a row: (n,) or (n, 1)."
        )
    return array.ravel()


def as_cells(values: ArrayLike, name: str) -> Floats:
    """One number a row, as (n,); or one for each component of a row, as (n, d)."""
    array = as_floats(values, name)
    return array if array.ndim == 2 and array.shape[1] > 1 else as_vector(array, name)


def as_matrix(values: ArrayLike, name: str, columns: str) -> Floats:
    """Several numbers for each row, or for each component of a row."""
    array = as_floats(values, name)
    if array.ndim not in (2, 3) or not all(array.shape[1:]):
        raise InputError(
            f"{name} has shape {array.shape}, but must be (rows, {columns}) or "
            f"(rows, components, {columns})."
        )
    return np.ascontiguousarray(array)


def as_columns(given: Mapping[str, ArrayLike], *, may_be_empty: bool = False) -> dict[str, Floats]:
    """Vectors of one length, with nothing missing or infinite."""
    columns = {}
    lengths = set()
    plain = True
    for name, values in given.items():
        columns[name] = column = as_vector(values, name)
        if has_gaps(column, name):
            refuse_missing(column, name, "Leave such rows out of every array.")
        lengths.add(len(column))
        plain = plain and (type(values) is np.ndarray or is_tensor(values))
    if len(lengths) > 1:
        check_lengths(columns)
    if not plain:
        shared_index(given)
    if 0 in lengths and not may_be_empty:
        raise InputError(EMPTY)
    return columns


def refuse(bad: Bools, values: NDArray[Any], name: str, problem: str, remedy: str) -> None:
    """Raise if any cell is bad. `problem` has a place for the first such value."""
    if np.count_nonzero(bad):
        cells = bad.reshape(len(bad), -1)
        row, column = divmod(int(cells.argmax()), cells.shape[1])
        value = values.reshape(cells.shape)[row, column]
        raise RowError(name, row, column, int(cells.any(1).sum()), problem.format(value), remedy)


def surely_finite(a: Floats, b: Floats) -> bool:
    """The quickest test of a few rows: a sum of products is finite only if all of them are."""
    return a.size < 4096 and math.isfinite(np.vdot(a, b))


def has_gaps(values: Floats, name: str) -> bool:
    """Whether any value is missing. An infinite one is refused. Clean data takes one pass."""
    if surely_finite(values, values) or np.count_nonzero(np.isfinite(values)) == values.size:
        return False
    remedy = "Infinity cannot be scored. Mend these rows, or leave them out."
    refuse(np.isinf(values), values, name, "{:g} is infinite", remedy)
    return True


def refuse_missing(values: Floats, name: str, remedy: str) -> None:
    refuse(np.isnan(values), values, name, "the value is missing, masked or NaN", remedy)


def refuse_negative(values: Floats, name: str, quantity: str) -> None:
    remedy = f"A {quantity} must be non-negative. If these are logarithms, take exp() first."
    refuse(values < 0, values, name, "{:g} is negative", remedy)


def check_lengths(arrays: Mapping[str, Sized]) -> None:
    """Refuse arrays of unequal length."""
    (first, reference), *others = arrays.items()
    for name, array in others:
        if len(array) != len(reference):
            raise InputError(
                f"{name} has {len(array):,} rows but {first} has {len(reference):,}, so their "
                "shapes do not match. Each needs one entry for every row."
            )


class RowIndex(NamedTuple):
    """What names the rows of a column: pandas' index, or xarray's dimension and its coordinate."""

    labels: Any
    dimension: Any = None


class Indexed:
    """Something that remembers the index of the columns that it was made from."""

    _index: RowIndex | None = None


def _index_of(column: object) -> RowIndex | None:
    if is_pandas(column):
        return RowIndex(cast(Any, column).index)
    if isinstance(column, getattr(sys.modules.get("xarray"), "DataArray", ())):
        labelled = cast(Any, column)
        dimension = next(iter(labelled.dims), None)
        return RowIndex(labelled.indexes.get(dimension), dimension)
    return column._index if isinstance(column, Indexed) else None


def component_names(values: object) -> list[str] | None:
    """The columns of a frame, or the coordinate of an xarray's second dimension."""
    labelled = cast(Any, values)
    if frame_library(values) and len(getattr(values, "shape", ())) == 2:
        names = getattr(values, "column_names", None) or labelled.columns
    elif isinstance(values, getattr(sys.modules.get("xarray"), "DataArray", ())):
        names = labelled.indexes.get(labelled.dims[1]) if labelled.ndim > 1 else None
    else:
        return None
    return None if names is None else [str(name) for name in names]


def in_order_of(wanted: list[str], names: list[str], values: Floats, title: str) -> Floats:
    """An array whose components have these `names`, with them in the order `wanted`."""
    if len(set(names)) < len(names):
        raise InputError(f'{title} has the component "{max(names, key=names.count)}" twice.')
    lacking = [name for name in wanted if name not in names]
    spare = [name for name in names if name not in wanted]
    if lacking or spare:
        faults = [f"lacks {listed(lacking)}"] if lacking else []
        faults += [f"has {listed(spare)} besides"] if spare else []
        raise InputError(
            f"{title} {' and '.join(faults)}. Components are matched by name. Name them alike, or "
            "match them by position with .to_numpy()."
        )
    return values if names == wanted else values[:, [names.index(name) for name in wanted]]


def shared_index(columns: Mapping[str, Any]) -> RowIndex | None:
    """The index of these columns, if any has one. Different indexes are refused."""
    labels = dimension = None
    owners = {}
    for name, column in columns.items():
        if (index := _index_of(column)) is None:
            continue
        if index.dimension is not None:
            if dimension is not None and index.dimension != dimension:
                raise InputError(
                    f'the rows of {owners["dimension"]} lie along "{dimension}", but those of '
                    f'{name} along "{index.dimension}". Transpose or rename one of them.'
                )
            dimension = index.dimension
            owners["dimension"] = name
        if index.labels is not None:
            if labels is not None and not labels.equals(index.labels):
                kind = "pandas indexes" if dimension is None else "coordinates"
                raise InputError(
                    f"{owners['labels']} and {name} have different {kind}, so their rows may not "
                    "correspond. Match them by label with .reindex(), or by position with "
                    ".to_numpy()."
                )
            labels = index.labels
            owners["labels"] = name
    return RowIndex(labels, dimension) if owners else None


def refuse_out_of_range(values: Floats, name: str) -> None:
    """Refuse a column whose squares float64 cannot hold. Zeros and stray tiny values are fine."""
    size = max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    if size and not 1e-150 <= size <= 1e150:
        raise InputError(
            f"{name} is out of range: its values reach {size:g}, and their squares fit in float64 "
            "only between 1e-150 and 1e150. Use other units."
        )


def is_constant(values: Floats, size: float = 0.0) -> bool:
    """Whether the values differ by no more than rounding, at their own size or at `size`."""
    low, high = float(values.min()), float(values.max())
    return high - low <= ROUNDING * max(-low, high, size)


def as_count(value: object, name: str, least: int = 1) -> int:
    """An integer parameter."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        kind = "a positive integer" if least == 1 else f"an integer of at least {least}"
        raise ParameterError(f"{name} should be {kind}, not {value!r}.")
    return int(value)


def as_number(value: object, name: str) -> float:
    """A finite real parameter."""
    if not isinstance(value, float | numbers.Real) or not math.isfinite(value):
        raise ParameterError(f"{name} should be a finite number, not {value!r}.")
    return float(value)


def as_level(value: object, name: str, *, closed: bool = False) -> float:
    """A probability parameter. Only a closed one may be 0 or 1."""
    if is_tensor(value) or isinstance(value, np.floating):
        value = float(str(unwrapped(value)[()]))  # Through text, so that a float32 0.9 is 0.9.
    level = as_number(value, name)
    if not (0 <= level <= 1 if closed else 0 < level < 1):
        span = "in [0,1]" if closed else "between 0 and 1"
        hint = " Write 95% as 0.95." if level > 1 else ""
        raise ParameterError(f"{name} should be {span}, not {level:g}.{hint}")
    return level
