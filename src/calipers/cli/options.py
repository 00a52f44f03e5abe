"""The flags that commands share, declared once as dataclasses."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calipers.cli.output import Format, tell
from calipers.errors import InputError

if TYPE_CHECKING:
    from calipers.inference.design import Settings
    from calipers.tables.loading import Request


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in parameters
        for flag in (
            inspect.signature(groups[p.name]).parameters.values() if p.name in groups else [p]
        )
    ]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return run


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Parquet, JSON Lines or xlsx; - for standard input. Each is one model.",
    ),
]
Metrics = Annotated[
    list[str] | None,
    option("A,B|all", "Metrics by key; `calipers metrics` lists them.", "--metrics"),
]
Minimize = Annotated[bool, switch("--minimize", "Low targets are the good ones, when selecting.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Work on this Dask cluster.")]
OutputFile = Annotated[Path | None, option("FILE", "Write to this file.", "--output", "-o")]


@dataclass
class PredictionFlags:
    mean: Annotated[
        str | None, option("COLUMN", "Predicted values. [y_pred, mean, prediction]", "--mean")
    ] = None
    std: Annotated[
        str | None, option("COLUMN", "Standard deviations. [y_std, std, sigma]", "--std")
    ] = None
    var: Annotated[str | None, option("COLUMN", "Variances. [y_var, variance]", "--var")] = None
    members: Annotated[str | None, option("GLOB", "Ensemble members, such as 'pred_*'.")] = None
    member_std: Annotated[str | None, option("GLOB", "Each member's standard deviation.")] = None
    quantiles: Annotated[str | None, option("GLOB", "Quantiles, named like q0.05 or p95.")] = None
    lower: Annotated[str | None, option("COLUMN", "Lower bounds of intervals.")] = None
    upper: Annotated[str | None, option("COLUMN", "Upper bounds of intervals.")] = None
    level: Annotated[float | None, option("SHARE", "The intervals' level, such as 0.9.")] = None
    by: Annotated[str | None, option("COLUMN", "Groups, each taken on its own as well.")] = None


@dataclass
class InputFlags(PredictionFlags):
    target: Annotated[str | None, option("COLUMN", "Measured values. [y, y_true, target]")] = None
    model_column: Annotated[str | None, option("COLUMN", "Model names, in a file of several.")] = (
        None
    )
    truth: Annotated[str | None, option("FILE", "Take the targets from this file, by --id.")] = None
    id: Annotated[list[str] | None, option("COLUMN", "Match rows by this column. Repeatable.")] = (
        None
    )
    cluster: Annotated[str | None, option("COLUMN", "Rows alike in this are not independent.")] = (
        None
    )
    weight: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None
    drop_missing: Annotated[
        bool, switch("--drop-missing", "Leave out incomplete and unmatched rows, and count them.")
    ] = False

    def request(self, files: list[str], minimize: bool = False) -> "Request":
        from calipers.tables.columns import Columns
        from calipers.tables.loading import Request

        columns = Columns(**{field.name: getattr(self, field.name) for field in fields(Columns)})
        return Request(files, columns, self.truth, self.drop_missing, not minimize, tell)


@dataclass
class ResamplingFlags:
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="Level of the intervals.")] = (
        0.95
    )
    resamples: Annotated[int, typer.Option(metavar="N", help="0 gives no intervals.")] = 1000
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the resamples.")] = 0

    def settings(self) -> "Settings":
        from calipers.inference.design import Settings

        return Settings.of(self.confidence, self.resamples, self.seed)


@dataclass
class ComparisonFlags:
    baseline: Annotated[str | None, option("NAME", "Compare each model with this one only.")] = None
    margin: Annotated[
        list[str] | None, option("KEY=SIZE", "A difference too small to matter, such as rmse=0.05.")
    ] = None

    def margins(self) -> dict[str, float]:
        try:
            pairs = (entry.split("=") for entry in listed_in(self.margin) or [])
            return {key.strip(): float(size) for key, size in pairs}
        except ValueError:
            raise InputError(
                "--margin is written as rmse=0.05, or as rmse=0.05,mae=0.04."
            ) from None


@dataclass
class OutputFlags:
    format: Annotated[
        Format | None, typer.Option(help="By default a table, or what the ending of -o implies.")
    ] = None
    output: OutputFile = None


def listed_in(flags: list[str] | None) -> list[str] | None:
    """The entries of a flag that takes a,b and can be repeated."""
    return flags and [entry.strip() for flag in flags for entry in flag.split(",") if entry.strip()]
