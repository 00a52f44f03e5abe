"""What `score` and `compare` return."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar, cast

from calipers.data.labels import find_label, label_of
from calipers.errors import InputError, listed
from calipers.results import methods, paper
from calipers.results.comparison_tables import Standings
from calipers.results.document import Block, Heading
from calipers.results.result import Ranking, Result, key_among
from calipers.results.rows import (
    DOUBTS,
    Chosen,
    Difference,
    Direction,
    Finding,
    MetricRecord,
    Score,
    SkilledScore,
)
from calipers.results.score_tables import (
    finding_blocks,
    group_title,
    in_brackets,
    leading_scope,
    opening,
    score_tables,
)
from calipers.results.settings import ComparisonSettings, ResultSettings
from calipers.results.standing import Standing

Row = TypeVar("Row", Score, Difference)


def _matching(rows: Sequence[Row], metric: str, scope: str | None, group: object) -> list[Row]:
    key = key_among(metric, rows)
    name = None if group is None else label_of(group)
    has_pooled = any(row.scope == "pooled" for row in rows)
    scope = scope or (
        "group" if group is not None else "pooled" if has_pooled else "mean_of_groups"
    )
    of_metric = (row for row in rows if (row.metric, row.scope) == (key, scope))
    of_group: dict[str, list[Row]] = {}
    for row in of_metric:
        of_group.setdefault(label_of(row.group) or "", []).append(row)
    if (found := find_label(name or "", of_group)) is not None:
        return of_group[found]
    groups = dict.fromkeys(row.group for row in rows if row.group is not None)
    known = f"The groups are {listed(groups)}." if groups else "There are no groups."
    raise KeyError(f"nothing has scope {scope!r} and group {name!r}. {known}")


@dataclass(frozen=True, repr=False)
class Scores(Result):
    """What `score` returns.

    Attributes:
        rows: A `Score` for each model, scope and metric.
        findings: The faults that were found, the most useful first.
        notes: What happened to the input, such as rows that were left out.
        settings: How it was made. `settings["covers"]` says what the intervals are about.

    Examples:
        >>> scores = cp.score([1, 2, 3], [2, 2, 5])
        >>> scores["mae"].value, "rmse" in scores
        (1.0, True)
    """

    schema: ClassVar[str] = "calipers.scores/1"
    rows: tuple[Score, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    settings: ResultSettings
    _metrics: dict[str, MetricRecord] = field(default_factory=dict)

    def get(
        self,
        metric: str,
        *,
        model: str | None = None,
        group: object = None,
        scope: str | None = None,
    ) -> Score:
        """One score. `scores[metric]` is short for `scores.get(metric)`.

        Args:
            metric: Its key.
            model: Its model, if there are several.
            group: A group's label, for that group's own score.
            scope: "mean_of_groups" for that mean. By default the rows are pooled.
        """
        found = {row.model: row for row in _matching(self.rows, metric, scope, group)}
        if model is None and len({row.model for row in self.rows}) == 1:
            return next(iter(found.values()))
        if str(model) not in found:
            raise KeyError(f"name a model that has {metric}, with get(model=...): {listed(found)}.")
        return found[str(model)]

    def __getitem__(self, metric: str) -> Score:
        return self.get(metric)

    def __iter__(self) -> Iterator[Score]:
        return iter(self.rows)

    def flat(self) -> dict[str, float]:
        """For a logger: `{"rmse": …, "rmse/low": …, "rmse/high": …}`.

        Where there are several models or groups, those lead the key, as in "gp/fold 2/rmse". A mean
        of groups is "mean_of_groups/rmse". An undefined value is NaN, and has no interval.
        """
        several = len({row.model for row in self.rows}) > 1
        flat = dict[str, float]()
        for row in self.rows:
            scope = [] if row.scope == "pooled" else [row.scope if row.group is None else row.group]
            key = "/".join([*[row.model] * several, *scope, row.metric])
            if key in flat:
                raise InputError(
                    f'two scores would both be called "{key}". Rename a model or a group.'
                )
            ends = {f"{key}/low": row.low, f"{key}/high": row.high}
            flat |= {key: row.value} | {name: x for name, x in ends.items() if x is not None}
        return flat

    def _methods(self) -> Iterator[str]:
        return methods.of_scores(self.rows, leading_scope(self.rows), self.settings)

    def _paper(self) -> list[paper.Captioned]:
        scope, title = leading_scope(self.rows), group_title(self.settings)
        better = {key: self._direction(key) for key in dict.fromkeys(x.metric for x in self.rows)}
        table = paper.by_metric(x for x in self.rows if x.scope == scope)
        several = len({x.model for x in self.rows}) > 1
        untested = "The models were not tested against each other, so none is bold." * several
        arrows = paper.arrows(better.values())
        found = [
            paper.Captioned(
                table, paper.caption(*opening(self.rows, self.settings), arrows, untested), better
            )
        ]
        if groups := [row for row in self.rows if row.scope == "group"]:
            table = paper.by_metric(
                groups,
                corner=f"model, {title}" if several else title,
                name=lambda x: f"{x.model}, {x.group}" if several else x.group,
            )
            found.append(
                paper.Captioned(
                    table, paper.caption(f"By {title}.{in_brackets(self.settings)}", arrows), better
                )
            )
        return found

    def _of_metric(self, metric: str | None) -> tuple[list[Score], Direction]:
        """Each model's leading score on a metric, by default the first; and which way is better."""
        rows = _matching(self.rows, metric or self.rows[0].metric, None, None)
        return rows, self._direction(rows[0].metric)

    def _direction(self, key: str) -> Direction:
        return self._metrics[key].better if key in self._metrics else None

    def _content(self) -> dict[str, Any]:
        content = {"settings": self.settings, "notes": self.notes, "rows": self.rows}
        return content | {"findings": self.findings, "metrics": self._metrics}

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any], rows: str = "rows", kind: type = Score) -> Self:
        from calipers.results import schemas

        fields = schemas.fields(
            stored,
            **{rows: schemas.some(kind)},
            findings=tuple[Finding, ...],
            notes=tuple[str, ...],
            settings=dict[str, Any],
            metrics=dict[str, MetricRecord],
        )
        schemas.fields(stored, settings=ResultSettings)
        return cls(*fields)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [*opening(self.rows, self.settings), *self.notes]
        blocks += score_tables(self.rows, self.settings)
        return blocks + finding_blocks(self.findings, "Findings")


@dataclass(frozen=True, repr=False)
class Comparison(Ranking):
    """What `compare` returns.

    Attributes:
        rows: A `Difference` for each pair of models, scope and metric.
        scores: Each model's own `Scores`, with the findings and notes.
        settings: How it was made.
        chosen: With three or more models: what to expect of the winner on new data, in the first
            metric. Its own score is flattered by its having been picked.

    Examples:
        >>> comparison = cp.compare(cp.read(["examples/gp.csv", "examples/forest.csv"]))
        >>> comparison.get("rmse", "gp", "forest").verdict
        'a_better'
    """

    schema: ClassVar[str] = "calipers.comparison/1"
    rows: tuple[Difference, ...]
    scores: Scores
    settings: ComparisonSettings
    chosen: Chosen | None = None

    def get(
        self,
        metric: str,
        model_a: str | None = None,
        model_b: str | None = None,
        *,
        group: object = None,
        scope: str | None = None,
    ) -> Difference:
        """One difference, as `model_a` minus `model_b`. The only pair need not be named.

        `metric`, `group` and `scope` are as for `Scores.get`.
        """
        return one_pair(_matching(self.rows, metric, scope, group), model_a, model_b)

    def __getitem__(self, metric: str) -> Difference:
        return self.get(metric)

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.rows)

    def _content(self) -> dict[str, Any]:
        differences = {"settings": self.settings, "rows": self.rows, "scores": self.scores.rows}
        return self.scores._content() | differences | {"chosen": self.chosen}

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        from calipers.results import schemas

        rows, _ = schemas.fields(stored, rows=schemas.some(Difference), settings=ComparisonSettings)
        kind = SkilledScore if stored["settings"].get("pairwise") else Score
        scores = Scores._from_dict(stored, "scores", kind)
        (chosen,) = schemas.fields(stored, chosen=Chosen | None)
        return cls(rows, scores, cast(ComparisonSettings, scores.settings), chosen)

    def _standing(self, metric: str | None = None) -> Standing:
        rows = _matching(self.scores.rows, metric or self.scores.rows[0].metric, None, None)
        return Standing(rows, _matching(self.rows, rows[0].metric, None, None), self.settings)

    def _methods(self) -> Iterator[str]:
        yield from self.scores._methods()
        yield from methods.of_tests(self.settings)
        yield from [methods.CHOSEN] if self.chosen else []

    def _bold(self) -> str:
        standings = self._standings()
        return paper.bold([standings.lead, *standings.others], self.settings["baseline"])

    def _paper(self) -> list[paper.Captioned]:
        standings = self._standings()
        better = self.settings["better"]
        text = paper.caption(
            *opening(self.scores.rows, self.settings), paper.arrows(better.values()), self._bold()
        )
        table = paper.of_standings([standings.lead, *standings.others])
        return [paper.Captioned(table, text, better), *self.scores._paper()[1:]]

    def _marked_blocks(self) -> list[Block]:
        """A terminal has no room for every model's value in every metric."""
        table = self._paper()[0].table
        every: list[Block] = [Heading("Every metric"), table]
        return self._blocks() + (every if table.header[2:] else [])

    def _standings(self) -> Standings:
        return Standings(self.scores.rows, self.rows, self.settings)

    def _blocks(self) -> list[Block]:
        standings = self._standings()
        scores = self.scores
        doubts = [finding for finding in scores.findings if finding.code in DOUBTS]
        return [
            standings.lead.sentence(),
            *standings.lead.expectation(self.chosen),
            *opening(scores.rows, self.settings),
            *scores.notes,
            *finding_blocks(doubts),
            *standings.tables(),
        ]


Pair = TypeVar("Pair", bound=Difference)


def one_pair(rows: Sequence[Pair], model_a: object, model_b: object) -> Pair:
    def fits(row: Difference) -> bool:
        wanted = (model_a, row.model_a), (model_b, row.model_b)
        return all(name is None or str(name) == actual for name, actual in wanted)

    found = list(filter(fits, (row if fits(row) else row._swapped() for row in rows)))
    if len(found) != 1:
        pairs = listed(f"{row.model_a} − {row.model_b}" for row in rows)
        raise KeyError(f"name one pair, with get({rows[0].metric!r}, a, b). The pairs are {pairs}.")
    return found[0]
