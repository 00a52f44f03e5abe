"""Results: one long table each, which text, CSV, Markdown and HTML only render."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from calipers.errors import listed, suggestion
from calipers.results import document, storage
from calipers.typing import PathLike

if TYPE_CHECKING:
    import pandas

Verdict: TypeAlias = Literal["a_better", "b_better", "equivalent", "undecided"]


@dataclass(frozen=True)
class Score:
    """One metric of one model in one scope. An undefined value is NaN, and `note` says why."""

    model: str
    scope: str
    group: str | None
    metric: str
    value: float
    low: float | None
    high: float | None
    standard_error: float | None
    n: int
    method: str | None
    reference_low: float | None
    reference_high: float | None
    note: str | None

    def _shortfall(self, better: str | float | None) -> float:
        """A sort key that puts the best first, and the undefined last."""
        return math.inf if math.isnan(self.value) else shortfall(self.value, better)


def shortfall(value: float, better: str | float | None) -> float:
    """A metric's value, turned so that lower is better."""
    if isinstance(better, int | float):
        return abs(value - better)
    return -value if better == "higher" else value


@dataclass(frozen=True)
class Difference:
    """`model_a` minus `model_b` in one metric and scope. All pairs' intervals hold at once."""

    model_a: str
    model_b: str
    scope: str
    group: str | None
    metric: str
    difference: float
    low: float | None
    high: float | None
    p_value: float | None
    p_adjusted: float | None
    verdict: Verdict
    n: int
    note: str | None

    def _swapped(self) -> "Difference":
        """The same comparison, as b minus a."""
        verdicts: dict[Verdict, Verdict] = {"a_better": "b_better", "b_better": "a_better"}
        changes: dict[str, Any] = {
            "model_a": self.model_b,
            "model_b": self.model_a,
            "difference": 0 - self.difference,
            "low": None if self.high is None else 0 - self.high,
            "high": None if self.low is None else 0 - self.low,
            "verdict": verdicts.get(self.verdict, self.verdict),
        }
        return Difference(**vars(self) | changes)


@dataclass(frozen=True)
class Finding:
    """A fault of one model, in words."""

    model: str
    code: str
    message: str


Row = TypeVar("Row", Score, Difference, Finding)


def _stored_rows(kind: type[Row], stored: Iterable[Mapping[str, Any]]) -> tuple[Row, ...]:
    def read(row: Mapping[str, Any], name: str) -> Any:
        return math.nan if row[name] is None and name in ("value", "difference") else row[name]

    return tuple(kind(**{f.name: read(row, f.name) for f in fields(kind)}) for row in stored)


class Result:
    """What scores and comparisons have in common."""

    schema: ClassVar[str]
    rows: Sequence[Any]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data: an undefined or infinite number is None."""
        raise NotImplementedError

    def _blocks(self) -> list[document.Block]:
        raise NotImplementedError

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows, as a long table."""
        import pandas

        return pandas.DataFrame(map(vars, self.rows))

    def save(self, path: PathLike) -> None:
        """Write JSON, which `calipers.load` opens."""
        storage.write_text(path, storage.to_json(self.to_dict()))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return document.as_text(self._blocks()).rstrip()

    def _repr_html_(self) -> str:
        return document.as_html(self._blocks())

    def _matching(self, metric: str, scope: str | None, group: object) -> list[Any]:
        from calipers.data.labels import as_labels
        from calipers.metrics.lookup import by_key

        keys = dict.fromkeys(row.metric for row in self.rows)
        try:
            key = metric if metric in keys else by_key(metric).key
        except ValueError:
            key = metric
        if key not in keys:
            raise KeyError(f'"{metric}" was not computed. {suggestion(metric, keys)}')
        name = None if group is None else as_labels([group], "group").names[0]
        wanted = key, scope or ("pooled" if group is None else "group"), name
        if found := [row for row in self.rows if (row.metric, row.scope, row.group) == wanted]:
            return found
        groups = dict.fromkeys(row.group for row in self.rows if row.group is not None)
        known = f"The groups are {listed(groups)}." if groups else "There are no groups."
        raise KeyError(f"nothing has scope {wanted[1]!r} and group {name!r}. {known}")


@dataclass(frozen=True, repr=False)
class Scores(Result):
    """What `score` returns. `scores["rmse"]` is the pooled score of the only model."""

    schema: ClassVar[str] = "calipers.scores/1"
    rows: tuple[Score, ...]
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    def get(
        self,
        metric: str,
        *,
        model: str | None = None,
        group: object = None,
        scope: str | None = None,
    ) -> Score:
        """One score: pooled, of a `group`, or with `scope="mean_of_groups"`."""
        found: dict[str, Score] = {row.model: row for row in self._matching(metric, scope, group)}
        if model is None and len({row.model for row in self.rows}) == 1:
            return next(iter(found.values()))
        if str(model) not in found:
            raise KeyError(f"name a model that has {metric}, with get(model=...): {listed(found)}.")
        return found[str(model)]

    def __getitem__(self, metric: str) -> Score:
        return self.get(metric)

    def __contains__(self, metric: object) -> bool:
        return any(row.metric == metric for row in self.rows)

    def __iter__(self) -> Iterator[Score]:
        return iter(self.rows)

    def to_dict(self) -> dict[str, Any]:
        rows, findings = [vars(row) for row in self.rows], [vars(row) for row in self.findings]
        content = {"settings": self.settings, "notes": self.notes, "rows": rows}
        return storage.stamped(self.schema, content | {"findings": findings})

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        rows, findings = (
            _stored_rows(Score, stored["rows"]),
            _stored_rows(Finding, stored["findings"]),
        )
        return cls(rows, findings, tuple(stored["notes"]), stored["settings"])

    def _blocks(self) -> list[document.Block]:
        from calipers.results.score_tables import score_blocks

        return score_blocks(self)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """What `compare` returns. `scores` holds each model's own values, from the same resamples."""

    schema: ClassVar[str] = "calipers.comparison/1"
    rows: tuple[Difference, ...]
    scores: Scores
    settings: dict[str, Any]

    def get(
        self,
        metric: str,
        model_a: str | None = None,
        model_b: str | None = None,
        *,
        group: object = None,
        scope: str | None = None,
    ) -> Difference:
        """One difference, as `model_a` minus `model_b`. The only pair need not be named."""

        def fits(row: Difference) -> bool:
            return model_a in (None, row.model_a) and model_b in (None, row.model_b)

        rows: list[Difference] = self._matching(metric, scope, group)
        found = [row if fits(row) else row._swapped() for row in rows]
        found = [row for row in found if fits(row)]
        if len(found) != 1:
            pairs = listed(f"{row.model_a} − {row.model_b}" for row in rows)
            raise KeyError(f"name one pair, with get({metric!r}, a, b). The pairs are {pairs}.")
        return found[0]

    def __getitem__(self, metric: str) -> Difference:
        return self.get(metric)

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.rows)

    def to_dict(self) -> dict[str, Any]:
        content = {"settings": self.settings, "notes": self.scores.notes}
        rows, scores = [vars(row) for row in self.rows], [vars(row) for row in self.scores]
        return storage.stamped(self.schema, content | {"rows": rows, "scores": scores})

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        settings = stored["settings"]
        scores = Scores(_stored_rows(Score, stored["scores"]), (), tuple(stored["notes"]), settings)
        return cls(_stored_rows(Difference, stored["rows"]), scores, settings)

    def _blocks(self) -> list[document.Block]:
        from calipers.results.comparison_tables import comparison_blocks

        return comparison_blocks(self)
