"""A run's queries as columns, and dotime's block of scores for them."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calipers import metrics
from calipers.data.observations import Observations
from calipers.data.predictions import Normal, Point, Prediction, unchecked
from calipers.errors import InputError
from calipers.metrics import lookup
from calipers.metrics.accuracy import DIRECTION_THRESHOLD
from calipers.metrics.functions import spread_parameters
from calipers.metrics.record import Metric
from calipers.metrics.rows import Rows
from calipers.suites.answers import Answer
from calipers.suites.error_bars import ErrorBars
from calipers.suites.workers import EpisodePrediction
from calipers.typing import Bools, Floats, Ints

_LABELS = ("episode", "structure", "simulation")
_NUMBERS = ("target", "prediction", "std", "untreated")
ERROR_METRICS: list[Metric] = [metrics.rmse, metrics.mae, metrics.nmse, metrics.r2]


def spread_metrics(prediction: Prediction) -> list[Metric]:
    """The usual ones that judge a prediction's uncertainty."""
    return [metric for metric in lookup.usual(prediction) if metric.need != "mean"]


@dataclass(frozen=True, eq=False)
class Queries:
    """One entry for each query. `std` and `untreated` are NaN where there is none."""

    episode: NDArray[np.object_]
    structure: NDArray[np.object_]
    simulation: NDArray[np.object_]
    target: Floats
    prediction: Floats
    std: Floats
    untreated: Floats
    # The prediction, unless it is a point or a normal.
    bars: ErrorBars | None = None

    @classmethod
    def of(cls, finished: Sequence[tuple[Answer, EpisodePrediction]]) -> "Queries":
        answers, outcomes = zip(*finished, strict=True)
        for answer, outcome in finished:
            if (outcome.std is None) != (outcomes[0].std is None):
                raise InputError(
                    f"there is a spread for only one of {answers[0].title} and {answer.title}."
                )
            if (outcome.bars and outcome.bars.form) != (outcomes[0].bars and outcomes[0].bars.form):
                raise InputError(
                    f"the predictions for {answers[0].title} and {answer.title} differ in their "
                    f"kind, their levels or their number of members."
                )
        bars = [outcome.bars for outcome in outcomes if outcome.bars]
        sizes = [len(answer.targets) for answer in answers]

        def repeated(labels: Iterable[Any]) -> NDArray[np.object_]:
            return np.fromiter(labels, dtype=object).repeat(sizes)

        def joined(parts: Iterable[Floats | None]) -> Floats:
            sized = zip(parts, sizes, strict=True)
            return np.concatenate([np.full(n, np.nan) if x is None else x for x, n in sized])

        ids = (a.position if a.scm_id is None else a.scm_id for a in answers)
        return cls(
            repeated(int(x) if isinstance(x, int | np.integer) else str(x) for x in ids),
            repeated(answer.structure for answer in answers),
            repeated(answer.simulation for answer in answers),
            joined(answer.targets for answer in answers),
            joined(outcome.mean for outcome in outcomes),
            joined(outcome.std for outcome in outcomes),
            joined(answer.untreated for answer in answers),
            ErrorBars(bars[0].form, np.vstack([part.numbers for part in bars])) if bars else None,
        )

    def to_rows(self) -> list[dict[str, Any]]:
        columns = {name: getattr(self, name).tolist() for name in (*_LABELS, *_NUMBERS)}
        if self.bars:  # JSON has no infinity, so the end of an unbounded interval is text.
            every = self.bars.numbers.tolist()
            columns["error_bars"] = [
                [str(x) if math.isinf(x) else x for x in numbers] for numbers in every
            ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]], form: Any) -> "Queries":
        def column(name: str) -> Any:
            return np.array([row[name] for row in rows], object if name in _LABELS else float)

        try:
            found = cls(*map(column, (*_LABELS, *_NUMBERS)))
            found = (
                replace(found, bars=ErrorBars(json.dumps(form), column("error_bars")))
                if form
                else found
            )
            found[found.finite].predicted()
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"its saved rows cannot be read: {error}") from None
        return found

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Bools | Ints) -> "Queries":
        columns = {name: getattr(self, name)[rows] for name in (*_LABELS, *_NUMBERS)}
        return Queries(**columns, bars=self.bars and self.bars.take(rows))

    @property
    def has_spread(self) -> bool:
        return not np.isnan(self.std).all()

    @property
    def finite(self) -> Bools:
        return np.isfinite(self.prediction) & (np.isfinite(self.std) | (not self.has_spread))

    def predicted(self) -> Prediction:
        if self.bars and len(self):
            return self.bars.prediction()
        if self.has_spread:
            return unchecked(Normal, mean=self.prediction, std=self.std)
        return unchecked(Point, mean=self.prediction)

    def directions(self, effect: bool) -> Rows:
        """The rows of direction accuracy. A non-finite prediction becomes 0, which is wrong."""
        origin = self.untreated if effect else 0.0
        change = np.where(self.finite, self.prediction - origin, 0.0)
        return Rows(Observations(self.target - origin), unchecked(Point, mean=change))

    def errors(
        self, custom: Mapping[str, Callable[..., float]] | None, tensors: bool
    ) -> dict[str, float]:
        """The error metrics, or the user's own in their place, over the finite predictions."""
        kept = self[self.finite]
        rows = Rows(Observations(kept.target), kept.predicted())
        points = Rows(rows.observations, unchecked(Point, mean=kept.prediction))

        def given(values: Floats) -> Any:
            torch = sys.modules["torch"] if tensors else None
            return torch.tensor(values, dtype=torch.float32) if torch else values.copy()

        def of_user(name: str, function: Callable[..., float]) -> float:
            if (spreads := spread_parameters(function)) and not rows.prediction.offers("std"):
                raise InputError(f'the metric "{name}" needs a spread, and the model gives none.')
            extra = {key: given(getattr(rows.prediction, kind)) for key, kind in spreads.items()}
            return float(function(given(kept.prediction), given(kept.target), **extra))

        values = {
            name: of_user(name, x) if kept else math.nan for name, x in (custom or {}).items()
        }
        whole = rows.prediction if kept else self.predicted()
        ours = [(m, points) for m in ERROR_METRICS if not custom]
        ours += [(metric, rows) for metric in spread_metrics(whole)]
        return values | {
            m.key: m.value(scored) if kept else math.nan
            for m, scored in ours
            if m.key not in values
        }


def direction_counts(rows: Rows, eps: float = DIRECTION_THRESHOLD) -> tuple[float, int]:
    """Direction accuracy, and the number of rows that it counts."""
    right, counted = map(np.count_nonzero, metrics.direction_accuracy.function(rows, eps=eps))
    return float(right / counted) if counted else math.nan, int(counted)


def direction_block(rows: Rows, suffix: str = "") -> dict[str, float]:
    accuracy, counted = direction_counts(rows)
    error = math.sqrt(accuracy * (1 - accuracy) / counted) if counted else math.nan
    return {
        f"dir_acc{suffix}": accuracy,
        f"dir_n_valid{suffix}": counted,
        f"dir_acc_se{suffix}": error,
    }
