"""The rows and columns in which undeclared structure is looked for."""

import numpy as np

from calipers.analyses.findings.misses import times
from calipers.data.dataset import Dataset
from calipers.data.labels import Labels
from calipers.data.predictions.base import centre_of
from calipers.inference.design import Design
from calipers.results.rows import Finding
from calipers.runtime.caching import cached
from calipers.runtime.shell import shell_word
from calipers.typing import Floats, Ints

# So many rows settle each test, and so many models speak for the rest.
MOST_ROWS = 10_000
_MOST_MODELS = 3


class Sampler:
    """Some models that have every row of the data."""

    def __init__(self, data: Dataset, design: Design, models: list[str]) -> None:
        self.data, self.design, self.models = data, design, models
        self.unit, self.rng = design.unit, np.random.default_rng(0)
        self.bare = Dataset(data.observations, {x: data.models[x] for x in models})

    @classmethod
    def of(cls, data: Dataset, design: Design) -> "Sampler | None":
        """If every model lacks some rows, it is of those of the model that has the most."""
        able = [name for name, own in data.models.items() if own.offers("mean") or own.usual_level]
        if not able:
            return None
        rows = data.covered.get(max(able, key=lambda name: len(data.models[name])))
        if rows is not None:
            data, design = data.take(rows), design.take(rows)[0]
        whole = [name for name in able if name in data.models and name not in data.covered]
        return cls(data, design, whole[:_MOST_MODELS])

    def predictions(self, rows: Ints) -> Floats:
        """Each model's central value on some rows."""
        return np.array([centre_of(own) for own in self.bare.take(rows).models.values()])

    def errors(self, rows: Ints) -> Floats:
        """Errors, their sizes, and those sizes' differences: clipped, and centred in groups."""
        targets = self.data.targets[rows]
        errors = self.predictions(rows) - targets
        series = np.vstack([errors, np.abs(errors), np.diff(np.abs(errors), axis=0)])
        ordered = np.sort(series[:, :: 1 + len(rows) // 500])
        tail = ordered.shape[1] // 20
        series = series.clip(ordered[:, tail, None], ordered[:, -1 - tail, None])
        if (groups := self.data.roles.get("by")) is not None:
            series -= means_by(series, groups.codes[rows])[:, groups.codes[rows]]
        series[np.ptp(series, axis=1) <= 1e-9 * np.abs(targets).max()] = 0
        return series

    def sort_keys(self, rows: Ints) -> Floats:
        """What a file may be sorted or classed by. That makes errors alike, and does no harm."""
        part, predictions = self.bare.take(rows), self.predictions(rows)
        stds = [x.std for x in part.models.values() if x.offers("std")]
        errors = predictions - part.targets
        return np.vstack([part.targets, predictions, errors, np.abs(errors), *stds])

    @cached
    def columns(self) -> dict[str, Labels]:
        """The labels that have no role, and the columns of the id."""
        data, at = self.data, slice(None) if self.data.positions is None else self.data.positions
        columns = {title: labels[at] for title, labels in data.origin.unused.items()}
        if "id" not in data.roles or "id" not in data.origin.column_names:
            return columns
        return columns | {column.title: column for column in data.roles["id"].columns()}

    def flag(self, role: str) -> str:
        return f"--{role}" if self.data.origin.arguments else f"{role}="

    def to_paste(self, **columns: str) -> str:
        return to_paste(self.data, **columns)

    def finding(self, code: str, fact: str, effect: float, remedy: str) -> Finding:
        """`effect` is the factor by which the variance is understated."""
        effect = min(effect, len(self.data))
        size = f"up to {times(effect**0.5)} times" if effect > 1.11 else "somewhat"
        message = (
            f"{fact}, but the rows are taken as independent. Intervals may be {size} too narrow, "
            f'and "surely better" may be false. {remedy}'
        )
        model = self.models[0] if len(self.data.models) == 1 else ""
        return Finding(model, code, message, {"factor": effect**0.5})


def to_paste(data: Dataset, **columns: str) -> str:
    """The flags that give some columns their roles; or the keywords, for rows from no file."""
    if data.origin.arguments:
        return " ".join(f"--{role} {shell_word(x)}" for role, x in columns.items())
    return ", ".join(f"{role}={x!r}" for role, x in columns.items())


def means_by(series: Floats, codes: Ints) -> Floats:
    sums = np.array([np.bincount(codes, x) for x in series])
    return np.asarray(sums / np.bincount(codes).clip(1))
