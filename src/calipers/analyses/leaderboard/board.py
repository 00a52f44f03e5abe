"""The leaderboard: every metric's ranking, and what they have in common."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from calipers.analyses.assessment import recorded_runs
from calipers.analyses.judging import Judge, Rules
from calipers.analyses.judging.chosen import chosen
from calipers.analyses.judging.gaps import (
    SharedRows,
    lacking_of_baseline,
    not_judged_on,
    rows_lost,
)
from calipers.analyses.judging.pairwise import skill_note
from calipers.analyses.judging.rules import check_pairs, exact_only, failing_bars, shared_metrics
from calipers.analyses.leaderboard.findings import ratio_dominates, task_dominates, tasks_cancel
from calipers.analyses.leaderboard.mean_ranks import as_ranks, rank_metric
from calipers.analyses.leaderboard.means import Averager
from calipers.analyses.leaderboard.ranking import MetricRanking
from calipers.analyses.leaderboard.tasks import TaskScores, TaskSet, runs_of_scores, with_tasks
from calipers.analyses.preparation import as_dataset, comparable, for_metrics, with_runs
from calipers.analyses.structure import as_keywords, left_out, with_structure
from calipers.data import gaps, usage
from calipers.data.dataset import Dataset
from calipers.data.missing import Policy
from calipers.data.notes import Note
from calipers.data.resolution import on_shared_rows, resolve
from calipers.errors import InputError, counted, listed
from calipers.inference.design import ENOUGH
from calipers.inference.estimates import has_ratios
from calipers.inference.factors import notes_on_runs
from calipers.inference.settings import Settings
from calipers.inference.training import are_folds
from calipers.metrics import lookup, ranking
from calipers.metrics.lookup import Metrics
from calipers.metrics.record import Metric
from calipers.results.leaderboard import Leaderboard, Ranked
from calipers.results.result import joined
from calipers.results.rows import Chosen, Difference, Finding
from calipers.results.settings import LeaderboardSettings
from calipers.results.wording import worded
from calipers.runtime.progress import progress
from calipers.typing import Floats


class Averaging(NamedTuple):
    aggregate: str = "mean"
    fixed_tasks: bool = False


def leaderboard(
    data: Dataset,
    *,
    metrics: Metrics = None,
    baseline: str | None = None,
    margin: Mapping[str, float | str] | None = None,
    pairwise: bool = False,
    aggregate: Literal["mean", "geometric", "rank"] = "mean",
    fixed_tasks: bool = False,
    maximize: bool = True,
    independent: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
) -> Leaderboard:
    """Rank models over many tasks. Each task is scored on its own rows, and nothing is pooled.

    The arguments not listed here are those of `compare`.

    Args:
        data: A dataset with tasks, from `calipers.read`. It may hold predictions, or scores.
        aggregate: "geometric" takes the geometric mean of the ratios to the baseline, for errors
            on different scales. "rank" takes the mean of each model's ranks on the tasks. Tasks
            that go different ways are always aggregated so.
        fixed_tasks: Whether the verdict is about these very tasks, where only rows and runs vary.
            By default the tasks are a sample, and it is about new tasks like them.

    Returns:
        A `Leaderboard`.

    Examples:
        >>> data = cp.read("examples/{model}.csv", task="fold")
        >>> cp.leaderboard(data, metrics="mae").get("mae", model="gp").rank
        1
    """
    settings = Settings.of(confidence_level, n_resamples, rng, independent=independent)
    rules = Rules(baseline, margin, pairwise)
    how = Averaging(aggregate, bool(fixed_tasks))
    return rank_dataset(as_dataset(data, maximize), metrics, settings, rules, how)


@progress("Ranking")
def rank_dataset(
    data: Dataset, metrics: Metrics, settings: Settings, rules: Rules, how: Averaging
) -> Leaderboard:
    if how.aggregate not in ("mean", "geometric", "rank"):
        raise InputError(f'aggregate is "mean", "geometric" or "rank", not {how.aggregate!r}.')
    if data.task_directions:
        if how.aggregate == "geometric":
            raise InputError(
                "higher is better on some tasks and lower on others, so there is no geometric "
                "mean. Use --aggregate rank."
            )
        how = how._replace(aggregate="rank")
    if how.aggregate == "rank":
        given = {"fixed-tasks": how.fixed_tasks, "pairwise": rules.pairwise, "margin": rules.margin}
        for name in filter(given.get, given):
            raise InputError(
                f"mean ranks take no --{name}: a rank says only who was ahead on each whole task."
            )
    if how.aggregate == "geometric" and rules.baseline is None:
        raise InputError("a geometric mean is of the ratios to one model. Name it with --baseline.")
    check_pairs(math.comb(len(data.models), 2), 1, settings, "Rank fewer models.")
    metrics = lookup.reusable(metrics)
    # A model that lacks a task must cost the others none, so each starts with all of its rows.
    data = resolve(data, Policy(data.allows_gaps, pairwise=rules.pairwise or data.allows_gaps))
    if data.kind != "scores":
        data = with_tasks(for_metrics(data.used_by(usage.LEADERBOARD), metrics))
        data = with_runs(comparable(data))
        wanted = _metrics(metrics, data, how)
        return _ranked(data, wanted, settings, rules, how, lookup.is_open(metrics))
    if data.mismatch:
        raise InputError(data.mismatch)
    parts = gaps.by_metric(with_tasks(data.used_by(usage.LEADERBOARD_OF_SCORES)))
    return joined(
        [
            _ranked(parts[m.key], [m], settings, rules.of_part([m.key], parts), how)
            for m in lookup.logged(metrics, data)
        ]
    )


def _ranked(
    data: Dataset,
    metrics: Sequence[Metric],
    settings: Settings,
    rules: Rules,
    how: Averaging,
    may_leave_out: bool = False,
) -> Leaderboard:
    whole = data
    data, findings = (data, []) if rules.pairwise else _with_whole_tasks(data)
    data = data if data.kind == "scores" else with_structure(data, settings)
    suite = TaskSet.of(data, settings.independent)
    models = list(data.models)
    notes = list(data.notes)
    if folds := _folds(suite, how):
        notes.insert(0, Note("inferred_folds", column=folds))
    if how.fixed_tasks and not suite.may_be_fixed:
        raise InputError(
            "--fixed-tasks needs to know how each task's score varies, and one score for each "
            "task cannot show that. Give the predictions, or several runs with --run."
        )
    tables = dict(zip(metrics, suite.tables(list(metrics), settings), strict=True))
    tables = _scorable(suite, tables, may_leave_out, rules.pairwise or data.allows_gaps, notes)
    directions = {metric.key: metric.direction(data.maximize) for metric in tables}
    barred = failing_bars(suite.data, suite.design, [*tables], settings)
    exact = exact_only(data, tables)
    unranked = next(iter(tables.values()))
    of_scores = directions
    if how.aggregate == "rank":
        tables = {rank_metric(m, len(models)): as_ranks(suite, m, x) for m, x in tables.items()}
        directions = dict.fromkeys(directions, "lower")
    judge = Judge(models, directions, rules, settings, barred, exact_only=exact)
    rows = list[Ranked]()
    pairs = list[Difference]()
    shared = SharedRows(data, suite.design.training)
    expected: Chosen | None = None
    is_geometric = how.aggregate == "geometric"
    faults = list[Finding]()
    for metric, table in tables.items():
        values = table.values
        if is_geometric:
            _check_ratios(suite, metric, values, None if judge.pairwise else judge.baseline)
        baseline = None if judge.pairwise else judge.baseline
        averager = Averager(
            suite, metric, table, settings, how.fixed_tasks, how.aggregate, baseline
        )
        of_ratios = is_geometric or has_ratios(metric, directions[metric.key], values)
        ranking = MetricRanking(averager, judge, shared, of_ratios)
        notes += [skill_note(of_ratios, judge.baseline is not None)] * (judge.pairwise and not rows)
        ranked = list(ranking.rows())
        expected = expected if rows else chosen(ranked[0], ranking.luck)
        rows = rows + ranked
        pairs = pairs + ranking.pairs
        faults += (
            []
            if faults
            else (ratio_dominates if is_geometric else task_dominates)(suite, metric, values)
        )
        findings += tasks_cancel(suite, metric, values)
    if how.fixed_tasks and suite.design.noun == "run":
        notes += notes_on_runs(*runs_of_scores(suite.data))
    findings = left_out(data) + findings
    if data.observations.censored is not None and judge.exact_only:
        count = int((data.observations.censored == 0).sum())
        notes.append(Note("exact_rows", metrics=", ".join(judge.exact_only), count=count))
    recorded = (
        settings.recorded()
        | {"maximize": data.maximize}
        | judge.recorded()
        | _about(suite, settings, how)
    )
    if how.aggregate == "rank":
        notes += [Note("ways_differ")] * bool(data.task_directions)
        recorded |= {"scores_better": of_scores, "tasks_better": data.task_directions}
    if recorded["n_families"] < ENOUGH["task"] and not how.fixed_tasks:
        needs = "" if suite.may_be_fixed else ", with the predictions or with several runs"
        notes.append(Note("few_tasks", count=recorded["n_families"], needs=needs))
    if settings.n_resamples and (rough := suite.rough()):
        notes.append(Note("rough_tasks", tasks=rough))
    scores = tuple(score for table in tables.values() for score in table.scores)
    if lacks := lacking_of_baseline(whole, judge) | _unscored(unranked, judge):
        recorded["lacks"] = lacks
    said = tuple(map(worded, [*notes, *not_judged_on(lacks, judge)]))
    found = *findings, *faults
    return Leaderboard(
        tuple(rows),
        tuple(pairs),
        scores,
        found,
        said,
        cast(LeaderboardSettings, recorded),
        expected,
    )


def _unscored(table: TaskScores, judge: Judge) -> dict[str, str]:
    """How many of the baseline's tasks each model has no score on, if any."""
    if judge.baseline is None:
        return {}
    counts = (np.isnan(table.values) & ~np.isnan(table.values[judge.baseline])).sum(axis=1).tolist()
    return {x: counted(n, "task") for x, n in zip(judge.models, counts, strict=True) if n}


def _folds(suite: TaskSet, how: Averaging) -> str | None:
    """The column of the tasks, if those are taken as folds and the verdict is over new ones."""
    return suite.data.roles["task"].title if suite.overlap > 1 and not how.fixed_tasks else None


def _with_whole_tasks(data: Dataset) -> tuple[Dataset, list[Finding]]:
    """The models that have every task, on the rows that they share. The others cost them none."""
    if not data.covered:
        return data, []
    sparse = dict(gaps.whole_gaps(data))
    if len(sparse) == len(data.models):
        return data, []
    ranked = data.with_models(name for name in data.models if name not in sparse)
    ranked = replace(ranked, positions=np.arange(len(data)))
    kept = on_shared_rows(ranked, are_folds(ranked), may_lack_tasks=True)
    assert kept.positions is not None
    return replace(data.take(kept.positions), notes=kept.notes), list(rows_lost(kept))


def _about(suite: TaskSet, settings: Settings, how: Averaging) -> dict[str, Any]:
    covers = "over new tasks like these"
    runs = suite.data.count_runs().values()
    origin = suite.data.origin
    more: dict[str, Any] = (
        {"scores_from": list(origin.files)} if suite.data.kind == "scores" else {}
    )
    more |= {"suite": origin.suite} if origin.suite else {}
    labels = suite.data.as_if_declared().roles.get(
        "cluster" if suite.design.noun == "run" else "run"
    )
    more |= {"runs": recorded_runs(labels)} if labels else {}
    more |= {"overlap": suite.overlap} if suite.overlap > 1 and not how.fixed_tasks else {}
    shared = ["runs"] * suite.has_shared_runs + ([f"{suite.shared.noun}s"] if suite.shared else [])
    if shared and not how.fixed_tasks:
        more["shared"] = " and ".join(shared)
        covers += f", and new {more['shared']} in the place of those that the tasks share"
    if how.fixed_tasks:
        _, layout = next(suite.layouts(settings, list(suite.data.models)[:1]))
        layout = replace(layout, runs=(min(runs), max(runs)))
        covers = layout.covers()
        more["design"] = layout.design.recorded(max(runs))
    return (
        how._asdict()
        | more
        | {
            "n_tasks": len(suite.names),
            "n_families": int(suite.family.max()) + 1,
            "n_kinds": int(suite.kind.max()) + 1,
            "covers": covers,
            "inferred": as_keywords(suite.data) | ({"run": x} if (x := _folds(suite, how)) else {}),
            "columns": suite.data.origin.column_names,
        }
    )


def _metrics(metrics: Metrics, data: Dataset, how: Averaging) -> list[Metric]:
    wanted = shared_metrics(metrics, data)
    if lookup.is_open(metrics):  # One that has no scale leads, unless ratios are taken.
        wanted = [
            m for m in wanted if m.better is not None and (m.power or how.aggregate != "geometric")
        ]
        wanted.sort(key=lambda metric: not metric.is_same_as(ranking.spearman))
    if not wanted:
        raise InputError("these models share no metric. Give each a mean, or the same levels.")
    for metric in wanted:
        if metric.better is None:
            raise InputError(f"{metric.key} does not say which way is better, so it ranks nothing.")
    return wanted


def _scorable(
    suite: TaskSet,
    tables: dict[Metric, TaskScores],
    is_open: bool,
    allows_gaps: bool,
    notes: list[Note],
) -> dict[Metric, TaskScores]:
    """Refuse gaps, unless they are allowed. A metric that nobody asked for just makes way."""
    undefined = {metric: np.isnan(table.values) for metric, table in tables.items()}
    models = np.array(list(suite.data.models), dtype=object)
    kept = {}
    fewest = min(gap.sum() for gap in undefined.values())
    for metric, gap in undefined.items():
        lacking, unscored = gap.any(axis=1), gap.all(axis=0)
        if is_open and gap.sum() > fewest:
            notes.append(Note("undefined_metric", metric=metric.key, models=list(models[lacking])))
            continue
        if gap.all():
            raise InputError(f"{metric.key} is undefined on every task: {metric.undefined}.")
        if gap.any() and not allows_gaps:
            names = np.array(suite.names)
            counts = [
                f'"{name}" lacks {lacks.sum():,} ({listed(names[lacks].tolist(), 2)})'
                for name, lacks in list(zip(models[lacking], gap[lacking], strict=True))[:3]
            ]
            raise InputError(
                f"of {counted(len(suite.names), 'task')}, {counted(int(lacking.sum()), 'model')} "
                f"cannot be scored by {metric.key} on all: {'; '.join(counts)}.\nAn undefined "
                "score is a gap too. With --drop-missing such a model keeps its own mean, "
                "unranked. " + gaps.PAIRWISE
            )
        if unscored.any():
            tasks = np.array(suite.names)[unscored].tolist()
            notes.append(Note("unscored_tasks", metric=metric.key, tasks=tasks))
        kept[metric] = tables[metric]
    return kept


def _check_ratios(suite: TaskSet, metric: Metric, values: Floats, baseline: int | None) -> None:
    models = list(suite.data.models)
    if metric.ideal is not None:
        raise InputError(
            f"a ratio of {metric.key} has no meaning, as neither higher nor lower is better."
        )
    if (values <= 0).any():
        model, task = np.argwhere(values <= 0)[0].tolist()
        raise InputError(
            f'a geometric mean needs scores above 0, and "{models[model]}" has a {metric.key} of '
            f'{values[model, task]:g} on "{suite.names[task]}". Use --aggregate mean, or leave '
            "that task out with --where. If the errors were negated, take off their sign."
        )
    if baseline is not None and (np.isnan(values[baseline]) & ~np.isnan(values).all(axis=0)).any():
        raise InputError(
            f'the baseline "{models[baseline]}" lacks some tasks, so they have no ratio. '
            + gaps.PAIRWISE
        )
