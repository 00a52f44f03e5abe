"""A campaign: curves with bands, summaries, and verdicts between strategies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from calipers.analyses.assessment import recorded_runs
from calipers.analyses.campaign.choosing import chosen_metrics, directed
from calipers.analyses.campaign.curves import Curves
from calipers.analyses.campaign.drift import drift
from calipers.analyses.campaign.fronts import with_goals
from calipers.analyses.campaign.goals import HITS, HYPERVOLUME, Goals, Reference
from calipers.analyses.campaign.pooling import refuse_pooled_tasks
from calipers.analyses.campaign.rows import CampaignRows
from calipers.analyses.campaign.strategies import Strategies, count_measurements, strategies_of
from calipers.analyses.campaign.strategy import Strategy
from calipers.analyses.campaign.tasks import over_tasks
from calipers.analyses.judging import Judge, Rules
from calipers.analyses.judging.gaps import not_judged_on
from calipers.analyses.judging.rules import check_pairs, failing_bars
from calipers.analyses.preparation import as_dataset
from calipers.data import gaps, usage
from calipers.data.criteria import Hit, criteria_of, maximizes
from calipers.data.dataset import Dataset
from calipers.data.labels import as_labels
from calipers.data.missing import Policy
from calipers.data.notes import Note
from calipers.data.resolution import blank_rows, resolve
from calipers.errors import InputError, counted, listed
from calipers.inference.design import Design
from calipers.inference.settings import Settings
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics
from calipers.metrics.record import Metric
from calipers.results.campaign import Campaign
from calipers.results.result import joined
from calipers.results.wording import worded
from calipers.runtime.progress import progress
from calipers.runtime.threads import in_parallel


def campaign(
    data: Dataset,
    *,
    metrics: Metrics = None,
    hit: Hit = None,
    reference: Reference = None,
    baseline: str | None = None,
    margin: Mapping[str, float | str] | None = None,
    pairwise: bool = False,
    fixed_tasks: bool = False,
    maximize: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
) -> Campaign:
    """Follow strategies from round to round. A strategy is a model, and its runs vary by chance.

    The arguments not listed here are those of `compare`.

    Args:
        data: A dataset with rounds, from `calipers.read`. It holds what was measured in each
            round, a value that was logged, or the surrogate's predictions.
        metrics: A metric of the targets is taken over all that was measured so far. One of
            predictions is for each round alone. Several objectives have "hypervolume" and "hits".
        hit: The metric "hits" counts the candidates that are at least this good, or that meet all
            of some criteria, such as `["yield>=70", "cost<=0.1"]`.
        reference: The corner of the hypervolume, as `{"yield": 0}`. By default, the worst value
            that was measured of each objective.
        baseline: The strategy that the others are compared with, and whose final value they are to
            match. Without it all pairs are compared, and one called "random" is to be matched.
        fixed_tasks: If the dataset has tasks: whether the verdict is about these very ones, where
            only the runs vary. By default it is about new tasks like them.

    Returns:
        A `Campaign`.

    Examples:
        >>> data = cp.read("examples/campaign/measured.csv", model_column="strategy", run="seed",
        ...                round="round")
        >>> cp.campaign(data).pair("top_10_mean", "ucb", "random").verdict
        'a_better'
    """
    settings = Settings.of(confidence_level, n_resamples, rng)
    return follow_dataset(
        as_dataset(data, maximize),
        metrics,
        settings,
        Rules(baseline, margin, pairwise),
        bool(fixed_tasks),
        hit,
        reference,
    )


@progress("Following")
def follow_dataset(
    data: Dataset,
    metrics: Metrics,
    settings: Settings,
    rules: Rules,
    fixed_tasks: bool = False,
    hit: Hit = None,
    reference: Reference = None,
) -> Campaign:
    data = resolve(data, Policy(data.allows_gaps)).used_by(usage.CAMPAIGN)
    if data.kind == "scores" and (hit is not None or reference):
        raise InputError("--hit and --reference need the measurements, and this is a log.")
    if data.task_directions:
        raise InputError(
            "higher must be better in all of a campaign's logs, or lower in all. Negate the "
            f"values of {listed(data.task_directions)}, or leave those tasks out with --where."
        )
    if fixed_tasks and "task" not in data.roles:
        usage.warn_unused("fixed_tasks", "there is no --task")
    if data.kind != "scores":
        if "component" not in data.roles:
            data = replace(data, maximize=maximizes(criteria_of(hit, data.maximize), data.maximize))
        data, chosen = chosen_metrics(metrics, data, hit is not None)
        goals = Goals.of(data, hit, reference, HYPERVOLUME in chosen)
        return _followed(data, chosen, settings, rules, fixed_tasks, goals)
    parts = gaps.by_metric(data)
    logs = {metric.key: parts[metric.key] for metric in lookup.logged(metrics, data)}
    return joined(
        [
            _followed(x, lookup.logged(None, x), settings, rules.of_part([key], parts), fixed_tasks)
            for key, x in logs.items()
        ]
    )


@np.errstate(all="ignore")
def _followed(
    data: Dataset,
    chosen: list[Metric],
    settings: Settings,
    rules: Rules,
    is_fixed: bool,
    goals: Goals | None = None,
) -> Campaign:
    rounds, tasks = strategies_of(data)
    refuse_pooled_tasks(data)
    fronts, of_goals = with_goals(tasks, goals, chosen) if goals else ([], {})
    models = list(data.models)
    has_tasks = None not in tasks
    count = math.comb(len(models), 2) if rules.baseline is None else len(models) - 1
    check_pairs(count, 1, settings, "Compare fewer strategies, or with one --baseline.")
    judged = [directed(metric, data.maximize) for metric in chosen]
    directions = {metric.key: metric.direction(True) for metric in judged}
    judge = Judge(
        models,
        dict.fromkeys(directions, "higher") if has_tasks else directions,
        rules,
        settings,
        _failing_bars(data, chosen, settings),
    )
    matched = next((name for name in models if name.casefold() == "random"), None)
    matched = matched if judge.baseline is None else models[judge.baseline]
    notes = [x for x in data.notes if x.code not in ("blank_rows", "blank_blocks")] + rounds.notes
    counting = count_measurements(data, tasks)
    notes += [note for note in counting if note.code != "by_round"]
    cost = data.origin.column_names.get("cost") if data.observations.cost is not None else None
    lacks = _lacking(data, tasks, judge)
    notes += not_judged_on(lacks, judge)
    tasks = _with_all_strategies(tasks, data, judge.pairwise and not is_fixed, notes)
    results = CampaignRows(judge, rounds.names, matched, notes, cost)

    notes += [Note("caveat", text=metric.caveat) for metric in chosen if metric.caveat]
    curves_of_metrics = _curves(tasks, chosen, len(data) > 100_000)
    with progress("Following", len(judged) * len(tasks)) as advance:
        for metric, by_task in zip(judged, curves_of_metrics, strict=True):
            for task, curves in by_task.items():
                results.add(metric, curves, task)
                advance(1)
            if has_tasks:
                _add_whole(results, metric, {str(task): x for task, x in by_task.items()}, is_fixed)
    if not results.rows:
        raise InputError(" ".join(map(worded, dict.fromkeys(notes))))
    if any(metric.describes_targets for metric in chosen):
        notes += (
            [] if data.maximize or chosen[0] in (HYPERVOLUME, HITS) else [Note("lowest_is_top")]
        )
        failed = sum(
            int(np.sum(x.failed)) for strategies in tasks.values() for x in strategies.values()
        )
        notes += [Note("failed_are_spent", count=failed)] if failed else []
    notes += (
        []
        if judge.pairwise
        else [x for strategies in tasks.values() for x in _fewer_runs(strategies)]
    )
    has_runs = any(x.runs.names[1:] for strategies in tasks.values() for x in strategies.values())
    covers = (
        f"over other runs on {'these tasks' if has_tasks else 'this problem'}" if has_runs else None
    )
    covers = covers and covers + (results.drawn and f" ({results.drawn})")
    recorded = settings.recorded() | judge.recorded()
    recorded |= {
        "better": directions,
        "maximize": data.maximize,
        "matched": matched,
        "rounds": rounds.names,
        "by_round": Note("by_round") in counting,
        "cut": results.cuts,
        "covers": "over new tasks like these" if has_tasks and not is_fixed else covers,
        "columns": data.origin.column_names,
    }
    rarer: dict[str, Any] = {
        "spent": results.spent,
        "drawn": results.drawn,
        "shared": "runs" * results.shares_runs,
    }
    rarer |= {"runs": recorded_runs(data.roles["run"])} if "run" in data.roles else {}
    rarer |= {"lacks": lacks, "cost": cost, **of_goals}
    recorded |= {name: value for name, value in rarer.items() if value}
    recorded |= {"n_tasks": len(tasks), "fixed_tasks": is_fixed} if has_tasks else {}
    findings = [] if data.kind == "scores" or "component" in data.roles else list(drift(tasks))
    lists = (
        results.rows,
        results.summaries,
        results.pairs,
        findings,
        dict.fromkeys(map(worded, notes)),
    )
    return Campaign(*map(tuple, lists), recorded, tuple(fronts))  # type: ignore[arg-type, call-arg]


def _lacking(data: Dataset, tasks: Strategies, judge: Judge) -> dict[str, str]:
    """What each strategy lacks that the baseline has: tasks, seeds that it shares, or
    predictions.
    """
    if judge.baseline is None:
        return {}
    baseline = judge.models[judge.baseline]
    found = {}
    blanks = {name: int(rows.sum()) for name, rows in blank_rows(data.whole or data).items()}
    had = [strategies for strategies in tasks.values() if baseline in strategies]
    for model in judge.models:
        seeds = [({*x[baseline].runs.names}, x[model].runs.names) for x in had if model in x]
        counts = {
            "task": sum(model not in strategies for strategies in had),
            "run": sum(len(theirs - {*ours}) for theirs, ours in seeds if theirs & {*ours}),
            "row": blanks.get(model, 0) - blanks.get(baseline, 0),
        }
        if lacking := [counted(count, noun) for noun, count in counts.items() if count > 0]:
            found[model] = " and ".join(lacking)
    return found


def _with_all_strategies(
    tasks: Strategies, data: Dataset, may_lack: bool, notes: list[Note]
) -> Strategies:
    lacking = [task for task, strategies in tasks.items() if len(strategies) < len(data.models)]
    if not lacking or may_lack:
        return tasks
    if not data.allows_gaps or len(lacking) == len(tasks):
        raise InputError(
            f"some strategies lack the tasks {listed(lacking)}.\n--drop-missing keeps the tasks "
            f"that all of them have. For new tasks: {gaps.PAIRWISE}"
        )
    notes.append(Note("lost_tasks", names=lacking))
    return {task: strategies for task, strategies in tasks.items() if task not in lacking}


def _curves(
    tasks: Strategies, metrics: list[Metric], is_large: bool
) -> Iterator[dict[str | None, dict[str, Curves]]]:
    """Yield each metric's curves, by task and strategy."""
    every = [strategy for strategies in tasks.values() for strategy in strategies.values()]
    threaded = is_large and all(metric.describes_targets for metric in metrics)
    found = in_parallel(
        lambda strategy: [strategy.curves(metric) for metric in metrics], every, threaded
    )
    for of_metric in map(iter, zip(*found, strict=True)):
        yield {
            task: {name: next(of_metric) for name in strategies}
            for task, strategies in tasks.items()
        }


def _add_whole(
    results: CampaignRows, metric: Metric, tasks: dict[str, dict[str, Curves]], is_fixed: bool
) -> None:
    curves, is_cut, notes = over_tasks(tasks, metric.direction(True), is_fixed)
    results.notes += notes
    results.cuts |= {metric.key: None} if is_cut else {}
    as_share = replace(
        metric, function=lambda: None, better="higher", bounds=(-np.inf, np.inf), label=metric.key
    )
    if curves:
        results.add(as_share, curves, None)


def _failing_bars(data: Dataset, metrics: list[Metric], settings: Settings) -> dict[str, list[str]]:
    """The rows of one run vary together."""
    if all(metric.describes_targets for metric in metrics) or data.kind == "scores":
        return {}
    runs = gaps.codes_of(data, "task", "run")
    by_run = replace(data, roles={"cluster": as_labels(runs, "run")} if runs.any() else {})
    return failing_bars(by_run, Design.of(by_run), metrics, settings)


def _fewer_runs(strategies: dict[str, Strategy]) -> Iterator[Note]:
    """Strategies whose seeds are a part of another's."""
    seeds = {name: frozenset(strategy.runs.names) for name, strategy in strategies.items()}
    for name, run_names in seeds.items():
        if (
            lacking := frozenset().union(
                *(other for other in set(seeds.values()) if other > run_names)
            )
            - run_names
        ):
            yield Note("fewer_runs", model=name, runs=sorted(lacking))
