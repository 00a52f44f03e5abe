"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

PATIENCE_SECONDS = 1.0


@dataclass(eq=False)
class _Step:
    description: str
    total: float | None
    done: float = 0.0

    def advance(self, amount: float) -> None:
        self.done += amount


# The steps that are under way. The innermost is shown.
_STEPS: list[_Step] = []


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. Without a total, the bar pulses."""
    step = _Step(description, total)
    with ExitStack() as stack:
        _STEPS.append(step)
        stack.callback(_STEPS.remove, step)
        if _STEPS[0] is step and sys.stderr is not None and sys.stderr.isatty():
            finished = threading.Event()
            drawer = threading.Thread(target=_draw, args=(finished,), daemon=True)
            drawer.start()
            stack.callback(drawer.join)
            stack.callback(finished.set)
        yield step.advance


def _draw(finished: threading.Event) -> None:
    if finished.wait(PATIENCE_SECONDS):
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        while not finished.is_set():
            step = _STEPS[-1]
            task = bar.add_task(step.description, total=step.total)
            while not finished.wait(0.1) and _STEPS[-1] is step:
                bar.update(task, completed=step.done, refresh=True)
            bar.remove_task(task)
