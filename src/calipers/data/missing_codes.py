"""Numbers such as -9999, which instruments and databases write in the place of a missing value."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from calipers.data import arrays
from calipers.data.labels import rows_by_code
from calipers.typing import Bools, Floats, Ints

_NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
# The fill values of CMIP, netCDF and GDAL, and the largest float32 and float64.
_FILLS = [1e20, 1e30, 1e35, 1e36, 9.96921e36, 9.97e36, 1e37, 1e38, 3.4e38, 3.4028235e38]
_FILLS += [np.finfo(np.float64).max]
# Those of well logs and of 16-bit rasters are among these.
_OTHERS = [-99, -99.9, -99.99, -999.25, -32768, -32767, 32767, 65535]
# So many values that are all positive show that a negative one cannot be.
_ENOUGH_FOR_SIGN = 20


@np.errstate(over="ignore")
def spellings(codes: Iterable[float]) -> Floats:
    """Each code, and what a column of float32 makes of it."""
    exact = np.array(list(codes), dtype=np.float64)
    both = np.union1d(exact, exact.astype(np.float32))
    return both[np.isfinite(both)]


_USUAL = spellings([*(sign * x for x in (*_NINES, *_FILLS) for sign in (1, -1)), *_OTHERS])
_IS_USUAL = frozenset(_USUAL.tolist())


def refuse_codes(columns: Mapping[str, Floats], remedy: str, tasks: Ints | None = None) -> None:
    """Refuse a usual code that lies far from all other values of its task.

    The columns are in one unit, so a prediction of -990 shows that a target of -999 is real.
    `remedy` has a place for the code.
    """
    if not any(_may_hold_code(values, tasks is None) for values in columns.values()):
        return
    is_code = {name: np.isin(values, _USUAL) for name, values in columns.items()}
    scales: list[Any] = [slice(None), *([] if tasks is None else rows_by_code(tasks + 1))]
    for rows in scales:
        others = {name: _finite(x[rows][~is_code[name][rows]]) for name, x in columns.items()}
        every = np.concatenate(list(others.values()))
        for name, values in columns.items() if len(every) else ():
            for code in np.unique(values[rows][is_code[name][rows]]).tolist():
                if _stands_apart(code, every, others[name]):
                    _refuse(name, values, rows, code, every, remedy)


def _may_hold_code(values: Floats, is_one_scale: bool) -> bool:
    """A quick test for a code.

    On one scale, a code that stands apart is the least or greatest value.
    """
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if is_one_scale and -np.inf < low and high < np.inf:
        return low in _IS_USUAL or high in _IS_USUAL
    return bool(max(-low, high) >= 99)


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _stands_apart(code: float, every: Floats, of_column: Floats) -> bool:
    low, high = float(every.min()), float(every.max())
    if max(low - code, code - high) > max(high - low, abs(code) / 2):
        return True
    return code < 2 * min(low, 0) and len(of_column) >= _ENOUGH_FOR_SIGN and of_column.min() >= 0


def _refuse(
    name: str, values: Floats, rows: Ints | slice, code: float, every: Floats, remedy: str
) -> None:
    is_such: Bools = np.zeros(values.shape, dtype=bool)
    is_such[rows] = values[rows] == code
    spelled = str(np.float32(code) if abs(code) < 1e39 else code).removesuffix(".0")
    spelled = f"{code:.0f}" if code.is_integer() and abs(code) < 1e10 else spelled
    problem = (
        f"{spelled} is a usual code for a missing value, and the other values lie between "
        f"{every.min():.4g} and {every.max():.4g}"
    )
    arrays.refuse(is_such, values, name, problem, remedy.format(spelled))
