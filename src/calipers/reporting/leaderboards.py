"""The page for a leaderboard."""

import math
from functools import partial
from statistics import median

import numpy as np

from calipers.errors import InputError
from calipers.inference.ranks import ranks
from calipers.metrics.lookup import by_key
from calipers.reporting import charts, outline
from calipers.reporting.outline import About, Page, Part, Plot, Section
from calipers.results.cells import Cell, Figure, Words, with_interval
from calipers.results.comparison_tables import figure_of
from calipers.results.document import Heading, Table, names
from calipers.results.leaderboard import Leaderboard, Ranked, TaskScore

_AT_EACH_END = 5


def page_of(board: Leaderboard) -> Page:
    ranking = board._ranking()
    tasks = _Tasks(board)
    standings = [board._standing(key) for key in dict.fromkeys(row.metric for row in board)]
    plots = outline.ranking_plots(ranking, {row.model for row in ranking if row.verdict == "worse"})
    for sheet in outline.in_sheets(ranking[:100]) if ranking[1:] else ():
        caption = "Each cell is a model's rank on one task. Bright is best, and a blank is a gap."
        draw = partial(charts.task_map, board, None, among=[row.model for row in sheet])
        plots.append(
            Plot(
                draw, caption, (8.4, (3.2 if len(tasks.scores) <= 40 else 1.2) + 0.18 * len(sheet))
            )
        )
    tables: list[Part] = [*board._tables(roomy=True)]
    unit = "row" if board.settings["fixed_tasks"] else "task"
    sections = [
        Section("The ranking", [*tables, *outline.marks_of(tables, board._bold())]),
        Section("Set two against each other", outline.picker(standings, board._aggregate)),
        Section("In pictures", [plots]),
        Section("The tasks", tasks.overview() if ranking[1:] else []),
        Section("Each model", [tasks.about(row) for row in ranking]),
        Section(
            "How to read it",
            [
                *outline.how_to_read(standings[0], unit),
                *(_meaning(board, x.metric) for x in standings[1:]),
            ],
        ),
        outline.methods_of(board),
    ]
    answer: list[Part] = [
        board._verdict(),
        board._opening(),
        _meaning(board, ranking[0].metric),
        *board.findings,
    ]
    return Page(
        f"Leaderboard by {ranking[0].metric}",
        [Section("Which model?", answer)],
        board.notes,
        sections,
    )


def _meaning(board: Leaderboard, key: str) -> str:
    better = board.settings["better"][key]
    files = board.settings.get("scores_from")
    side = (
        f"{better.capitalize()} is better."
        if isinstance(better, str)
        else f"The ideal is {better:g}."
    )
    if board.settings["aggregate"] == "rank":
        side = "It is shown as a mean rank, and 1 is the best."
    given = (
        f"“{key}” is the score that {names(files or ['the input'], 9)} gives each model on each "
        f"task."
    )
    try:
        return f"{given if files is not None else f'{key}: {by_key(key).summary}'} {side}"
    except InputError:
        return f"{given} {side}"


class _Tasks:
    """The scores by the first metric, from best to worst on each task."""

    def __init__(self, board: Leaderboard) -> None:
        self.board = board
        self.metric = board.rows[0].metric
        self.standing = board._standing()
        self.scores: dict[str, list[TaskScore]] = {}
        self.of_model: dict[str, list[TaskScore]] = {}
        scored = (x for x in board.tasks if x.metric == self.metric and math.isfinite(x.value))
        for row in sorted(scored, key=board._loss):
            self.scores.setdefault(row.task, []).append(row)
            self.of_model.setdefault(row.model, []).append(row)
        self.places = {
            (row.task, row.model): place
            for of_task in self.scores.values()
            for row, place in zip(
                of_task, ranks(np.array(list(map(board._loss, of_task)))).tolist(), strict=True
            )
        }

    def overview(self) -> list[Part]:
        rows: list[list[Cell]] = [
            [
                task,
                Words(of_task[0].model, is_model=True),
                figure_of(of_task[0]),
                Figure(median(x.value for x in of_task), form="brief"),
            ]
            for task, of_task in sorted(self.scores.items())
        ]
        header = ["task", "first on it", f"its {self.metric}", "median of all models"]
        return ["Being first on one task may be luck: that was not tested.", Table(header, rows)]

    def about(self, ranked: Ranked) -> About:
        model = ranked.model
        task_scores = self.of_model.get(ranked.model, [])
        parts: list[Part] = [self._standing(row) for row in self.board if row.model == model]
        if rival := self.standing.beaten_by.get(model):
            parts.append(f"{rival} is significantly better in {self.metric}.")
        parts += [finding for finding in self.board.findings if finding.model == model]
        ends = {"Its tasks, from best to worst": task_scores}
        if len(task_scores) > 2 * _AT_EACH_END:
            ends = {
                "Its best tasks": task_scores[:_AT_EACH_END],
                "Its worst tasks": task_scores[: -_AT_EACH_END - 1 : -1],
            }
        if len(task_scores) > 2 * _AT_EACH_END and self.of_model.keys() - {model}:
            tasks = [
                x.task
                for x in sorted(
                    task_scores, key=lambda x: self.places[x.task, model] / len(self.scores[x.task])
                )
            ]
            parts.append(
                f"Beside the other models, it ranks highest on {names(tasks[:3])}, and lowest on "
                f"{names(tasks[:-4:-1])}."
            )
        for title, scores in ends.items() if task_scores else ():
            rows: list[list[Cell]] = [
                [x.task, figure_of(x), Figure(self.places[x.task, model], form="rank")]
                for x in scores
            ]
            parts += [
                Heading(f"{title}, by {self.metric}"),
                Table(["task", self.metric, "rank there"], rows),
            ]
        return About(model, f"rank {ranked.rank}" if ranked.rank else "not ranked", parts)

    def _standing(self, row: Ranked) -> str:
        what = (
            f"mean rank in {row.metric}"
            if self.board.settings["aggregate"] == "rank"
            else row.metric
        )
        text = f"Its {what} over the tasks is {with_interval(row.value, row.low, row.high)}"
        text += f", which gives rank {row.rank}" if row.rank else ""
        if row.rank_low != row.rank_high:
            text += f". Its true rank may be from {row.rank_low} to {row.rank_high}"
        return f"{text}. {row.note or ''}".strip()
