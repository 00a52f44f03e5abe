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
    from calipers.reading.loading import Request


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


# Any column flag may be typed twice, and must then not lose its first value in silence.
Names = list[str] | None


def column(text: str, *names: str) -> Any:
    return option("COLUMN", text, *names)


@dataclass
class PredictionFlags:
    mean: Annotated[Names, column("Predictions [y_pred]. Once for each model.", "--mean")] = None
    std: Annotated[Names, column("Their standard deviations [y_std].", "--std")] = None
    var: Annotated[Names, column("Or their variances [y_var].", "--var")] = None
    members: Annotated[Names, option("GLOB", "Ensemble members, such as 'pred_*'.")] = None
    member_std: Annotated[Names, option("GLOB", "Each member's standard deviation.")] = None
    quantiles: Annotated[Names, option("GLOB", "Quantiles, named like q0.05 or p95.")] = None
    lower: Annotated[Names, column("Lower bounds of intervals.")] = None
    upper: Annotated[Names, column("Upper bounds of intervals.")] = None
    level: Annotated[float | None, option("SHARE", "The intervals' level, such as 0.9.")] = None
    by: Annotated[Names, column("Groups, each taken on its own as well.")] = None


@dataclass
class InputFlags(PredictionFlags):
    target: Annotated[Names, column("Measured values [y].")] = None
    model_column: Annotated[Names, column("Model names, in a file of several.")] = None
    truth: Annotated[str | None, option("FILE", "Take the targets from this file, by --id.")] = None
    id: Annotated[Names, column("Match rows by this column. Repeatable.")] = None
    cluster: Annotated[Names, column("Rows alike in this are not independent.")] = None
    weight: Annotated[Names, column("How much each row counts.")] = None
    drop_missing: Annotated[
        bool, switch("--drop-missing", "Leave out incomplete and unmatched rows, and count them.")
    ] = False

    def request(self, files: list[str], minimize: bool = False) -> "Request":
        from calipers.reading.columns import PREDICTION, Columns, flag
        from calipers.reading.loading import Request

        shared: dict[str, Any] = {"id": self.id, "level": self.level}
        for part in ("target", "model_column", "by", "cluster", "weight"):
            shared[part], *more = getattr(self, part) or [None]
            if more:
                raise InputError(
                    f"{flag(part)} takes one column. To use several, join them in one."
                )
        given = {part: getattr(self, part) for part in PREDICTION if getattr(self, part)}
        if len(set(map(len, given.values()))) > 1:
            raise InputError(f"give each of {' and '.join(map(flag, given))} once for each model.")
        models = [dict(zip(given, own, strict=True)) for own in zip(*given.values(), strict=True)]
        first, *others = (Columns(**own, **shared) for own in models or [{}])
        return Request(files, first, others, self.truth, self.drop_missing, not minimize, tell)


@dataclass
class ResamplingFlags:
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="Intervals' level.")] = 0.95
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
