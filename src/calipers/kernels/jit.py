"""How hot loops are run: by Python while the work is small, and compiled once it is not.

Importing numba takes longer than scoring a small file, so nothing here does so until it pays.
"""

import logging
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_CALLED_BY_KERNELS: list[Callable[..., Any]] = []
_LOCK = threading.Lock()


def kernel(
    *, patience: int, uncompiled: Callable[..., Any] | None = None
) -> Callable[[Function], Function]:
    """Compile a function when it is worth it, keep the machine code on disk, and drop the GIL.

    Threads come from a pool and never from `parallel=True`, which is not safe across a fork.

    Args:
        patience: How many elements of its first argument, over all calls, are worked through
            before it is compiled. Both ways give the same bits.
        uncompiled: For a loop over a formula, that formula. NumPy applies it to whole arrays.
    """

    def decorate(function: Function) -> Function:
        compiled = None
        left = patience

        def run(*arguments: Any) -> Any:
            nonlocal compiled, left
            if compiled is None:
                left -= max(arguments[0].size, patience // 2000, 1)
                if left >= 0:
                    with np.errstate(all="ignore"):
                        return (uncompiled or function)(*arguments)
                compiled = _compiled(function)
            return compiled(*arguments)

        return cast(Function, run)

    return decorate


def subroutine(function: Function) -> Function:
    """A function that kernels call. It is compiled into them."""
    _CALLED_BY_KERNELS.append(function)
    return function


def where(condition: Any, yes: Any, no: Any) -> Any:
    """`np.where`, for a formula that runs on whole arrays in Python and on numbers in a kernel."""
    return np.where(condition, yes, no)


def _compiled(function: Callable[..., Any]) -> Any:
    with _LOCK:
        numba, edition = _numba()
        while _CALLED_BY_KERNELS:
            called = _CALLED_BY_KERNELS.pop()
            numba.extending.register_jitable(error_model="numpy", inline="always")(called)
        # numba's cache notices a change only in a function's own file, but kernels inline one
        # another. With the edition in their names, no upgrade can leave old machine code in use.
        function.__qualname__ = f"{function.__name__}_{edition:08x}"
        options = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return numba.njit(**options)(function)


@cache
def _numba() -> tuple[Any, int]:
    """numba, made ready, and a checksum of all kernels."""
    import numba
    import numba.extending
    from numba.core import event

    @numba.extending.overload(where)
    def _(condition, yes, no):  # type: ignore[no-untyped-def]
        return lambda condition, yes, no: yes if condition else no

    class CompileNotice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, compilation: Any) -> None:
            module = compilation.data["dispatcher"].py_func.__module__ or ""
            if module.startswith("calipers.") and not self.given:
                self.given = True
                logging.getLogger("calipers").warning(
                    "calipers is compiling its kernels. This takes some seconds, on first use only."
                )

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", CompileNotice())
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return numba, zlib.crc32(b"".join(map(Path.read_bytes, sources)))
