"""Any prediction as plain numbers, which a checkpoint and a saved run can hold."""

import json
from typing import Any, NamedTuple

import numpy as np

from calipers.data.predictions import Ensemble, Interval, Prediction, Quantiles
from calipers.data.predictions.families import NormalMixture, OfSciPy
from calipers.data.predictions.from_scipy import of_family
from calipers.data.predictions.parametric import Parametric
from calipers.errors import InputError, warn
from calipers.typing import Bools, Floats, Ints

_LEVELS = sorted({step / 100 for step in range(1, 100)} | {0.025, 0.975})


class ErrorBars(NamedTuple):
    """`form` is JSON: the kind of prediction, and the shape of each of its columns."""

    form: str
    numbers: Floats

    @classmethod
    def of(cls, prediction: Prediction) -> "ErrorBars":
        if (form := _form(prediction)) is None:
            return cls.of(_reduced(prediction))
        shapes = {name: column.shape[1:] for name, column in prediction.columns.items()}
        return cls(
            json.dumps(form | {"columns": shapes}),
            np.column_stack(list(prediction.columns.values())),
        )

    def take(self, rows: Bools | Ints) -> "ErrorBars":
        return self._replace(numbers=self.numbers[rows])

    def prediction(self) -> Prediction:
        form = json.loads(self.form)
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in form["columns"].values()])
        parts = zip(form["columns"].items(), np.split(self.numbers, ends[:-1], axis=1), strict=True)
        columns = {name: column.reshape(len(column), *shape) for (name, shape), column in parts}
        match form["kind"]:
            case "quantiles":
                return Quantiles(columns["values"], form["levels"])
            case "interval":
                return Interval(level=form["level"], **columns)
            case "ensemble":
                return Ensemble(**columns)
            case NormalMixture.name:
                return Parametric(NormalMixture(), columns)
        return of_family(form["kind"], "the stored prediction", **columns)


def _form(prediction: Prediction) -> dict[str, Any] | None:
    """None for a kind that only its own code can make again."""
    from scipy import stats

    if type(prediction) is Quantiles:
        return {
            "kind": "quantiles",
            "levels": sorted(prediction.levels, key=prediction._column.__getitem__),
        }
    if type(prediction) is Interval:
        return {"kind": "interval", "level": prediction.level}
    if type(prediction) is Ensemble:
        return {"kind": "ensemble"}
    family = prediction.family if isinstance(prediction, Parametric) else None
    if isinstance(family, OfSciPy):
        is_known = type(family.generator) is type(getattr(stats, family.name or "", None))
        return {"kind": family.name} if is_known else None
    return {"kind": family.name} if isinstance(family, NormalMixture) else None


def _reduced(prediction: Prediction) -> Prediction:
    name = type(prediction).__name__
    if levels := [level for level in _LEVELS if prediction.offers("quantiles", level)]:
        warn(f"a run cannot store a {name}, so it keeps its quantiles. The median is its value.")
        return Quantiles(np.column_stack(list(map(prediction.quantile, levels))), levels)
    if not (level := prediction.usual_level):
        raise InputError(f"{name} has no quantiles and no interval. Return its numbers instead.")
    mean = prediction.mean if prediction.offers("mean") else None
    return Interval(*prediction.interval(level), level=level, mean=mean)
