"""A campaign's rows, sorted into tasks and strategies."""

from dataclasses import replace
from functools import partial

import numpy as np

from calipers.analyses.campaign.curves import Strategy
from calipers.analyses.preparation import refuse_bounds, require
from calipers.data import gaps, limits
from calipers.data.dataset import Dataset, Role
from calipers.data.labels import Labels, numbered, spans, stacked
from calipers.data.notes import Note
from calipers.data.resolution import by_model, failed_rows
from calipers.data.rounds import Rounds, in_order
from calipers.errors import InputError
from calipers.typing import Floats, Ints

_ONLY_RUN = "only run"
# By task and name. Without tasks, there is the one task None.
Strategies = dict[str | None, dict[str, Strategy]]


def strategies_of(data: Dataset) -> tuple[Rounds, Strategies]:
    require(data, "target")
    refuse_bounds(data, "a campaign")
    if "round" not in data.roles:
        raise InputError(
            "a campaign needs rounds: a column named with --round, or {round} in a path."
        )
    failed = _failed(data.whole or data)
    labels = stacked([data.roles["round"], *(labels["round"] for labels in failed.values())])
    limits.check(len(labels.names), limits.ROUNDS, "rounds", "Is --round the right column?")
    rounds = in_order(labels, partial(_listings, data, labels))
    steps = rounds.places
    tasks: list[str | None] = (
        [*data.roles["task"].sorted_names()] if "task" in data.roles else [None]
    )
    limits.check(len(tasks), limits.GROUPS, "tasks", "Keep some tasks with --where.")
    found: Strategies = {task: {} for task in tasks}
    for name in data.models:
        of_strategy = data.only([name])
        parts = of_strategy.roles["task"].rows_by_name() if "task" in data.roles else {None: None}
        for task, rows in parts.items():
            part = of_strategy if rows is None else of_strategy.take(rows)
            found[task][name] = _strategy(part, failed.get(name, {}), task, steps)
        if data.kind == "scores" and name in failed and not data.allows_gaps:
            _refuse_diverged(of_strategy, failed[name], steps)
    return rounds, found


def _failed(whole: Dataset) -> dict[str, dict[Role, Labels]]:
    """Where each strategy's failed experiments belong, or in a log its infinite values."""
    if whole.missing is None:
        return {}
    if whole.kind == "scores":
        rows = by_model(whole.missing.infinite)
    else:
        is_failed = failed_rows(whole)
        rows = {name: is_failed & gaps.coverage(whole, name) for name in whole.models}
    roles: list[Role] = ["task", "run", "round"]
    return {
        name: {role: whole.roles[role][failed] for role in roles if role in whole.roles}
        for name, failed in rows.items()
        if failed.any()
    }


def count_measurements(data: Dataset, tasks: Strategies) -> list[Note]:
    """Give each strategy the measurements that its log counts, if that count grows in every run
    and the strategies differ in it. The note says what a log is compared by.
    """
    every = [entry for strategies in tasks.values() for entry in strategies.items()]
    if data.kind != "scores" or len(data.models) < 2:
        return []
    if not data.origin.spent.keys() >= data.models.keys():
        return [Note("by_round")]
    counts = [data.origin.spent[name][_positions(strategy.data)] for name, strategy in every]
    if not all(_grows(strategy, spent) for (_, strategy), spent in zip(every, counts, strict=True)):
        return [Note("by_round")]
    steps = np.concatenate([strategy.step for _, strategy in every])
    if not spans(steps, np.unique(np.concatenate(counts), return_inverse=True)[1]):
        return []
    for (_, strategy), spent in zip(every, counts, strict=True):
        strategy.spent = spent
    return [Note("counted_in", column=data.origin.spent_in)]


def _positions(data: Dataset) -> Ints | slice:
    return slice(None) if data.positions is None else data.positions


def _grows(strategy: Strategy, spent: Floats) -> bool:
    order = np.lexsort([strategy.step, strategy.runs.codes])
    within_run = np.diff(strategy.runs.codes[order]) == 0
    return bool(within_run.any() and (np.diff(spent[order])[within_run] > 0).all())


def _strategy(
    data: Dataset, failed: dict[Role, Labels], task: str | None, steps: dict[str, int]
) -> Strategy:
    def places(labels: Labels) -> Ints:
        return labels.per_row(map(steps.get, labels.names), 0, np.intp)

    runs = data.roles.get("run") or Labels(np.zeros(len(data), dtype=np.intp), [_ONLY_RUN])
    limits.check(len(runs.names), limits.RUNS, "runs", "Is --run the right column?")
    ids = data.roles.get("id")
    bare = replace(data, roles={})
    strategy = Strategy(
        bare, runs, places(data.roles["round"]), len(steps), ids=ids.codes if ids else None
    )
    if failed:
        names = (
            failed["run"].texts() if "run" in failed else np.full(len(failed["round"]), _ONLY_RUN)
        )
        codes = {name: at for at, name in enumerate(runs.names)}
        run = np.array([codes.get(name, -1) for name in names])
        is_own = (run >= 0) & (task is None or failed["task"].texts() == task)
        strategy.failed = np.zeros((len(runs.names), len(steps)), dtype=np.intp)
        np.add.at(strategy.failed, (run[is_own], places(failed["round"])[is_own]), 1)
    return strategy


def _refuse_diverged(data: Dataset, infinite: dict[Role, Labels], steps: dict[str, int]) -> None:
    """A log of the best so far may start at infinity. One that ends there has failed."""
    roles: list[Role] = [role for role in ("task", "run") if role in infinite]

    def lasts(labels: dict[Role, Labels]) -> dict[tuple[str, ...], str]:
        rows = zip(*(labels[role].texts() for role in ("round", *roles)), strict=True)
        return {tuple(run): round for round, *run in sorted(rows, key=lambda row: steps[row[0]])}

    finite = lasts(data.roles)
    for run, last in lasts(infinite).items():
        if run not in finite or steps[finite[run]] < steps[last]:
            where = "".join(f', {role} "{name}"' for role, name in zip(roles, run, strict=True))
            raise InputError(
                f'the log of "{next(iter(data.models))}"{where} ends at an infinite value, in '
                f"round {last}. Leaving that value out would make the strategy look too "
                "good.\nPut a value in its place that is as bad as you judge it, or take it for "
                "missing with --drop-missing."
            )


def strategy_of_rows(data: Dataset) -> Ints:
    """A code for each row's strategy. A row that strategies share is of the first."""
    strategy = np.zeros(len(data), dtype=np.intp)
    for at, rows in reversed(list(enumerate(data.covered.values()))):
        strategy[rows] = at
    return strategy


def _listings(data: Dataset, rounds: Labels) -> Ints:
    """A code for each run of each strategy. The failed experiments say nothing of the order, so
    each of their rounds is listed alone.
    """
    runs = numbered(strategy_of_rows(data), gaps.codes_of(data, "task", "run"))[0]
    return np.append(runs, len(data) + rounds.codes[len(data) :])
