"""How every hot loop is compiled."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache notices a change only in a function's own file, but kernels inline one another. With
# this in their names, no upgrade or edit can leave old machine code in use.
_EDITION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel(*, reorder: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile on first use, keep the machine code on disk, and run without the GIL.

    `reorder` lets the compiler regroup arithmetic, which it must to vectorise a sum. Threads come
    from a pool and never from `parallel=True`, which is not safe across a fork.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc"} if reorder else {"contract"},
        "inline": "always" if inline else "never",
    }

    def compiled(function: Function) -> Function:
        function.__qualname__ += f"_{_EDITION:08x}"
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return cast(Function, numba.njit(**options)(function))

    return compiled


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("calipers.")
        if ours and not self.given:
            self.given = True
            logging.getLogger("calipers").warning(
                "calipers is compiling its kernels. This takes some seconds, on first use only."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
