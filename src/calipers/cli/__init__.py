"""The command line. Each command imports its machinery when it runs, so that --help is quick."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

import typer

from calipers.cli import benching, deciding, recalibrating, scoring
from calipers.cli.options import Command
from calipers.cli.output import tell
from calipers.errors import InputError, MissingExtraError
from calipers.version import __version__

_STYLE: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_STYLE)
recalibrate = typer.Typer(help="Repair a model's error bars.", **_STYLE)

app.command(cls=Command)(scoring.score)
app.command(cls=Command)(scoring.compare)
app.command(cls=Command)(deciding.leaderboard)
app.command(cls=Command)(deciding.campaign)
app.command(cls=Command)(deciding.select)
app.command(cls=Command)(scoring.report)
app.command(cls=Command)(benching.bench)
app.command(cls=Command)(scoring.metrics)
recalibrate.command(cls=Command)(recalibrating.fit)
recalibrate.command(cls=Command)(recalibrating.apply)
app.add_typer(recalibrate, name="recalibrate")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"calipers {__version__}")
        raise typer.Exit


@app.callback()
def _calipers(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Evaluate regression models and their uncertainty, with honest intervals.

    Start with: calipers score predictions.csv
    """


@contextmanager
def _remarks_told() -> Iterator[None]:
    """What the library logs, such as which columns it used, goes to stderr."""

    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell(record.getMessage())

    logger, teller = logging.getLogger("calipers"), Teller()
    level = logger.level
    logger.addHandler(teller)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(teller)
        logger.setLevel(level)


def main(arguments: list[str] | None = None) -> None:
    """Bad input exits with 2 and one message. A model that fails in `bench` exits with 1."""
    with warnings.catch_warnings(), _remarks_told():
        tell_once = cache(tell)
        warnings.showwarning = lambda message, *_, **__: tell_once(f"warning: {message}")
        try:
            app(arguments, prog_name="calipers")
        except (InputError, MissingExtraError) as error:
            tell(f"error: {error}")
            sys.exit(2)
        except OSError as error:
            name = f"{os.fsdecode(error.filename2 or error.filename)}: " if error.filename else ""
            tell(f"error: {name}{error.strerror or error}")
            sys.exit(2)
