"""A fitted repair, and how it is applied and stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from calipers.analyses.recalibration.methods import Numbers
from calipers.data import arrays
from calipers.data.labels import as_labels
from calipers.data.predictions import Interval, Normal, Prediction, as_prediction
from calipers.errors import InputError, listed
from calipers.results import document, storage
from calipers.results.rows import Scores
from calipers.results.score_tables import finding_blocks, score_tables
from calipers.typing import ArrayLike, Floats, PathLike

Method: TypeAlias = Literal["scale", "affine", "conformal"]
# What errors are measured in: the std, half the width of the interval at this level, or nothing.
Basis: TypeAlias = Literal["std"] | float | None
_NUMBERS = {"scale": ["factor"], "affine": ["a", "b"], "conformal": ["radius"]}


def centre_and_spread(prediction: Prediction, basis: Basis) -> tuple[Floats, Floats]:
    if isinstance(basis, float) and prediction._offers("interval", basis):
        lower, upper = prediction.interval(basis)
        return (lower + upper) / 2, (upper - lower) / 2
    if basis == "std" and prediction._offers("std"):
        return prediction.mean, prediction.std
    if basis is None and prediction._offers("mean"):
        return prediction.mean, np.ones(len(prediction))
    needs: dict[Basis, str] = {"std": "a standard deviation", None: "a mean"}
    need = needs.get(basis, f"an interval at {basis}")
    raise InputError(f"this fix needs {need} for each row, and was given {prediction.kind}.")


@dataclass(frozen=True, repr=False)
class Recalibration:
    """What `recalibrate` returns.

    `parameters` holds the fitted numbers of each group, or of the one group `None`. `scores` shows
    the model "before" and "after" the fix on rows that it was not fitted to; it is not stored.
    """

    schema: ClassVar[str] = "calipers.recalibration/1"
    method: Method
    level: float
    basis: Basis
    parameters: dict[str | None, Numbers]
    n: int
    notes: tuple[str, ...] = ()
    scores: Scores | None = field(default=None, compare=False)

    def apply(self, predictions: ArrayLike | Prediction, *, by: ArrayLike = None) -> Prediction:
        """The repaired prediction: an `Interval` from "conformal", and otherwise a `Normal`.

        A fix that was fitted by group needs each row's group. Missing values stay missing.
        """
        prediction = as_prediction(predictions)
        centre, spread = centre_and_spread(prediction, self.basis)
        index = arrays.shared_index({"predictions": prediction, "by": by})
        fitted = self._per_row(by, centre)
        repaired: Prediction
        if self.method == "conformal":
            with np.errstate(invalid="ignore"):
                reach = np.where(np.isinf(fitted["radius"]), np.inf, fitted["radius"] * spread)
            mean = {"mean": prediction.mean.copy()} if prediction._offers("mean") else {}
            repaired = Interval._of(lower=centre - reach, upper=centre + reach, **mean)
            repaired.level = self.level
        elif self.method == "scale":
            repaired = Normal._of(mean=centre, std=fitted["factor"] * spread)
        else:
            repaired = Normal._of(mean=centre, var=fitted["a"] * spread**2 + fitted["b"])
        repaired._index = index
        return repaired

    def _per_row(self, by: ArrayLike, rows: Floats) -> Mapping[str, Any]:
        if (None in self.parameters) != (by is None):
            raise InputError(
                "this fix was fitted by group, so it needs each row's group (by)."
                if by is None
                else "this fix was not fitted by group, so it takes no groups (by)."
            )
        if by is None:
            return self.parameters[None]
        groups = as_labels(by, "by")
        arrays.check_lengths({"predictions": rows, "by": groups})
        if unknown := [name for name in groups.names if name not in self.parameters]:
            raise InputError(
                f"this fix has no numbers for group {listed(unknown)}. "
                f"It was fitted on {listed(self.parameters)}."
            )
        return {
            key: groups.per_row([self.parameters[name][key] for name in groups.names], np.nan)
            for key in _NUMBERS[self.method]
        }

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data: an unbounded radius is None."""
        groups = [{"group": group, **numbers} for group, numbers in self.parameters.items()]
        content = {"method": self.method, "level": self.level, "basis": self.basis, "n": self.n}
        return storage.stamped(self.schema, content | {"parameters": groups, "notes": self.notes})

    def save(self, path: PathLike) -> None:
        """Write JSON, which `calipers.load` opens."""
        storage.write_text(path, storage.to_json(self.to_dict()))

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        keys = _NUMBERS[stored["method"]]
        parameters = {
            entry["group"]: {k: math.inf if entry[k] is None else float(entry[k]) for k in keys}
            for entry in stored["parameters"]
        }
        fitted = [x for numbers in parameters.values() for x in numbers.values()]
        if not fitted or not all(x >= 0 for x in fitted):
            raise ValueError("its fitted numbers are missing or negative")
        notes = tuple(stored["notes"])
        return cls(
            stored["method"], stored["level"], stored["basis"], parameters, stored["n"], notes
        )

    def _blocks(self) -> list[document.Block]:
        units: dict[Basis, str] = {"std": " × std", None: ""}
        unit = units.get(self.basis, " × half the interval's width")
        formula = {
            "scale": "std becomes {factor:.4g} × std",
            "affine": "variance becomes {a:.4g} × variance + {b:.4g}",
            "conformal": f"the {100 * self.level:g}% interval is ±{{radius:.4g}}{unit}",
        }[self.method]
        fixes = [[str(group), formula.format(**own)] for group, own in self.parameters.items()]
        blocks: list[document.Block] = [f"Fitted on {self.n:,} rows: {fixes[0][1]}."]
        if None not in self.parameters:
            blocks = [f"Fitted on {self.n:,} rows.", document.Table(["group", "fix"], fixes)]
        blocks += self.notes
        if self.scores:
            blocks.append("Each row below was repaired by a fix that was fitted without it.")
            pooled = [row for row in self.scores if row.scope == "pooled"]
            blocks += score_tables(pooled, self.scores.settings)
            blocks += finding_blocks(self.scores.findings, "What this fix does not repair")
        return blocks

    def __repr__(self) -> str:
        return document.as_text(self._blocks()).rstrip()

    def _repr_html_(self) -> str:
        return document.as_html(self._blocks())
