"""What `leaderboard` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from calipers.errors import counted
from calipers.results import methods, paper
from calipers.results.cells import Cell, Figure, Words, text_of, with_interval
from calipers.results.comparison_tables import figure_of, pair_table, skill_figure
from calipers.results.document import Block, Heading, InTerminal, Table
from calipers.results.result import Ranking, key_among, of_model
from calipers.results.rows import Chosen, Difference, Finding, Skilled, shortfall
from calipers.results.score_tables import (
    Footnotes,
    finding_blocks,
    in_brackets,
    without_empty_columns,
)
from calipers.results.scores import one_pair
from calipers.results.settings import LeaderboardSettings
from calipers.results.standing import Standing

# With more models, or letters, than these, a table of them cannot be read.
_FEW_MODELS = 6
_FEW_LETTERS = 8
_FEW_TASKS = 30
_MOST_TASKS = 1000


@dataclass(frozen=True)
class Ranked(Skilled):
    """One model's standing in one metric. A model that lacks tasks has no rank."""

    model: str
    metric: str
    value: float
    low: float | None
    high: float | None
    rank: int | None
    rank_low: int | None
    rank_high: int | None
    win_rate: float | None
    n_tasks: int
    verdict: Literal["best", "undecided", "worse"]
    letters: str
    note: str | None


@dataclass(frozen=True)
class TaskScore:
    """One model's score on one task. Its interval is over that task's rows and runs."""

    model: str
    task: str
    metric: str
    value: float
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True, repr=False)
class Leaderboard(Ranking):
    """What `leaderboard` returns.

    Attributes:
        rows: Each model's standing in each metric, from best to worst. The intervals of the ranks
            hold for all models at once. Models that share a letter cannot be told apart.
        pairs: A `Difference` for each pair of models, or for each model and the baseline.
        tasks: Each model's own score on each task.
        findings: What casts doubt on the ranking.
        notes: What happened to the input.
        settings: How it was made.
        chosen: With three or more models: what to expect of the winner on new tasks, in the first
            metric. Its own score is flattered by its having been picked.

    Examples:
        >>> board = cp.leaderboard(cp.read("examples/{model}.csv", task="fold"), metrics="mae")
        >>> [row.verdict for row in board]
        ['best', 'undecided']
    """

    schema: ClassVar[str] = "calipers.leaderboard/1"
    rows: tuple[Ranked, ...]
    pairs: tuple[Difference, ...]
    tasks: tuple[TaskScore, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    settings: LeaderboardSettings
    chosen: Chosen | None = None

    def get(self, metric: str, *, model: str | None = None) -> Ranked:
        """One model's standing. The only model need not be named."""
        return of_model(self._ranking(metric), model)

    def pair(
        self, metric: str, model_a: str | None = None, model_b: str | None = None
    ) -> Difference:
        """One difference, as `model_a` minus `model_b`. The only pair need not be named."""
        key = key_among(metric, self.pairs)
        return one_pair([row for row in self.pairs if row.metric == key], model_a, model_b)

    def __iter__(self) -> Iterator[Ranked]:
        return iter(self.rows)

    def _ranking(self, metric: str | None = None) -> list[Ranked]:
        key = key_among(metric or self.rows[0].metric, self.rows)
        return [row for row in self.rows if row.metric == key]

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        from calipers.results import schemas

        schemas.fields(stored, rows=schemas.some(Ranked), settings=LeaderboardSettings)
        return schemas.typed(stored, cls)

    def _opening(self) -> str:
        settings = self.settings
        count = self.settings["n_tasks"]
        claim = (
            "About these tasks only" if settings["fixed_tasks"] else "About new tasks like these"
        )
        text = f"{claim}: {counted(len(self._ranking()), 'model')} on {counted(count, 'task')}"
        says_more = settings["fixed_tasks"] or "shared" in settings
        shown = settings if says_more else settings | {"covers": None}
        if settings["n_families"] < count:
            text += f" in {settings['n_families']:,} families"
        if settings["n_kinds"] > 1:
            text += f", of {settings['n_kinds']:,} kinds that count equally"
        if settings["aggregate"] == "geometric" and not settings.get("pairwise"):
            text += f", as the geometric mean of the ratios to {settings['baseline']}"
        if settings["aggregate"] == "rank":
            text += ", as the mean of their ranks on each"
        return f"{text}.{in_brackets(shown)}"

    @property
    def _aggregate(self) -> str:
        """What a model's value is, with a place for the metric."""
        return "mean rank in {}" if self.settings["aggregate"] == "rank" else "mean {}"

    def _loss(self, score: TaskScore) -> float:
        """Lower is better, whichever way the metric goes on that task."""
        settings = self.settings
        usual = settings.get("scores_better", settings["better"])[score.metric]
        return shortfall(score.value, settings.get("tasks_better", {}).get(score.task, usual))

    def _standing(self, metric: str | None = None) -> Standing:
        rows = self._ranking(metric)
        pairs = (row for row in self.pairs if row.metric == rows[0].metric)
        return Standing(rows, pairs, self.settings, [x.model for x in rows if x.rank is None])

    def _verdict(self) -> str:
        first, *others = self._ranking()
        if not others:
            figure = with_interval(first.value, first.low, first.high)
            return f"{first.model} has a {self._aggregate.format(first.metric)} of {figure}."
        units = "runs" if "scores_from" in self.settings else "rows"
        return self._standing().sentence(
            units if self.settings["fixed_tasks"] else "tasks", self._aggregate
        )

    def _methods(self) -> Iterator[str]:
        keys = (row.metric for row in self.rows)
        yield from methods.of_leaderboard(len(self._ranking()), keys, self.settings)
        yield from [methods.CHOSEN] if self.chosen else []

    def _bold(self) -> str:
        return paper.bold(list(map(self._standing, dict.fromkeys(x.metric for x in self.rows))))

    def _paper(self) -> list[paper.Captioned]:
        table = paper.by_metric(self.rows, _leads)
        better = self.settings["better"]
        ranking = self._ranking()
        if self.settings["aggregate"] == "rank":
            better = {self._aggregate.format(key): side for key, side in better.items()}
            table = table._replace(
                header=[table.header[0], *map(self._aggregate.format, table.header[1:])]
            )
        sentences = [self._opening(), paper.arrows(better.values()), self._bold()]
        if skills := {x.model: skill_figure(x) for x in ranking if x.relative_skill is not None}:
            rows = [[*row, skills.get(text_of(row[0]), "")] for row in table.rows]
            table = Table([*table.header, "relative skill"], rows)
            sentences.append(
                f"Relative skill (in {ranking[0].metric}) compares each pair of models on the "
                "tasks that both have. A model's own score uses all of its tasks."
            )
        elif lacking := [
            row.model for row in ranking if row.n_tasks < max(x.n_tasks for x in ranking)
        ]:
            sentences.append(f"Not ranked, for lack of tasks: {methods.every(lacking)}.")
        return [paper.Captioned(table, paper.caption(*sentences), better)]

    def _blocks(self) -> list[Block]:
        head = [self._verdict(), *self._standing().expectation(self.chosen, self._aggregate)]
        head += [self._opening(), *self.notes]
        return [*head, *finding_blocks(self.findings), *self._tables()]

    def _tables(self, roomy: bool = False) -> list[Block]:
        notes = Footnotes()
        ranking = self._ranking()
        metric = ranking[0].metric
        models = [row.model for row in ranking]
        blocks: list[Block] = [
            _standings(ranking, self._standing(), notes, self.settings["aggregate"] == "rank")
        ]
        if len(models) > 1 and ranking[0].rank_low:
            blocks.append("The ranges of the ranks hold for all models at once.")
        if others := [row for row in self.rows if row.metric != metric]:
            show = _brief if models[1:] and not roomy else _whole
            cells = {(row.model, row.metric): show(row) for row in others}
            keys = list(dict.fromkeys(row.metric for row in others))
            rows: list[list[Cell]] = [
                [Words(x, is_model=True), *(cells.get((x, key), "") for key in keys)]
                for x in models
            ]
            blocks += [
                Heading("Other metrics"),
                Table(
                    ["model", *keys],
                    rows,
                    "<" + ">" * len(keys),
                    has_stars=bool(models[1:]) and not roomy,
                ),
            ]
            blocks += [
                InTerminal("* marks the best, and those that are not significantly worse.")
            ] * bool(models[1:])
        pairs = [row for row in self.pairs if row.metric == metric]
        if pairs and (self.settings["baseline"] or len(models) <= 4):
            what = "mean rank" if self.settings["aggregate"] == "rank" else metric
            blocks += [Heading(f"Differences in {what}"), pair_table(pairs, notes)]
            if self.settings["baseline"] and pairs[1:] and ranking[0].rank_low:
                blocks.append(
                    "These tests compare each model with the baseline only. So they can find a "
                    "difference that the ranks, which allow for all pairs, do not."
                )
        scores = {(row.task, row.model): row for row in self.tasks if row.metric == metric}
        tasks = list(dict.fromkeys(task for task, _ in scores))
        if len(models) <= _FEW_MODELS and len(tasks) <= (_MOST_TASKS if roomy else _FEW_TASKS):
            rows = [
                [task, *(figure_of(scores[task, x]) if (task, x) in scores else "" for x in models)]
                for task in tasks
            ]
            blocks += [Heading(f"{metric} on each task"), Table(["task", *models], rows)]
        else:
            blocks.append(
                InTerminal(
                    "For all pairs, and each task's own scores, give -o page.html or --format json."
                )
            )
        return blocks + notes.blocks()


def _leads(row: Ranked) -> bool:
    return row.verdict != "worse" and bool(row.rank_low or row.rank == 1)


def _whole(row: Ranked) -> Figure:
    return figure_of(row, _leads(row))


def _brief(row: Ranked) -> Figure:
    return Figure(row.value, row.low, row.high, "brief", leads=_leads(row))


def _verdict_of(row: Ranked, standing: Standing) -> str:
    """A model's verdict as the tables show it.

    With a baseline, that is the one against the baseline.
    """
    if standing.baseline:
        return standing.word(row.model)
    return row.verdict if row.rank or row.verdict == "worse" else "not ranked"


def _standings(
    ranking: list[Ranked], standing: Standing, notes: Footnotes, of_ranks: bool
) -> Table:
    has_letters = 1 < len({letter for row in ranking for letter in row.letters}) <= _FEW_LETTERS
    title = "mean rank" if of_ranks else ranking[0].metric
    header = ["model", title, "relative skill", "rank", "wins", "letters", "verdict"]
    rows: list[list[Cell]] = [
        [
            Words(row.model, is_model=True),
            figure_of(row, _leads(row)),
            skill_figure(row),
            Figure(row.rank, row.rank_low, row.rank_high, "rank") if row.rank else "none",
            Figure(row.win_rate, form="share"),
            row.letters if has_letters else "",
            Words(_verdict_of(row, standing), notes.mark(row.note)),
        ]
        for row in ranking
    ]
    return without_empty_columns(Table(header, rows, has_verdicts=True))
