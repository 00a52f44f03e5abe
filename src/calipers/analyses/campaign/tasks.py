"""Several landscapes as one campaign."""

from typing import NamedTuple

import numpy as np

from calipers.analyses.campaign.curves import Curves
from calipers.analyses.campaign.grids import Grid
from calipers.analyses.campaign.summaries import by_run
from calipers.data.labels import Labels, coded_texts, joined, stacked
from calipers.data.notes import Note
from calipers.inference.factors import factors_of_runs, within_tasks
from calipers.inference.values import over_fixed_tasks
from calipers.results.rows import Direction, shortfall
from calipers.typing import Floats

Tasks = dict[str, dict[str, Curves]]


class Whole(NamedTuple):
    """Each strategy's curves over all tasks, and whether they end before some task's do."""

    curves: dict[str, Curves]
    is_cut: bool
    notes: list[Note]


def over_tasks(tasks: Tasks, better: Direction, is_fixed: bool) -> Whole:
    """Of the tasks on which all strategies have a value."""
    notes, single, by_strategy = list[Note](), set[str](), Tasks()
    lost = [t for t, own in tasks.items() if not all(x.settled().values.size for x in own.values())]
    tasks = {task: own for task, own in tasks.items() if task not in lost}
    if is_cut := bool(tasks) and _batches_differ(tasks):
        equal = {task: own for task, x in tasks.items() if (own := _at_equal_counts(x))}
        tasks, lost = equal, lost + [task for task in tasks if task not in equal]
        notes.append(Note("batches_by_task"))
    notes += [Note("tasks_left_out", tasks=lost)] if lost else []
    for task, curves in _with_shared_runs(tasks).items():
        for name, shares in _as_shares(curves, better).items():
            by_strategy.setdefault(name, {})[task] = shares
    whole = {name: _over_tasks(own, is_fixed, single) for name, own in by_strategy.items()}
    short = _short_tasks(tasks) if is_fixed else []
    notes += [Note("short_tasks", tasks=short)] if short else []
    notes += [Note("tasks_with_one_run", tasks=sorted(single))] if single else []
    return Whole(whole, is_cut or bool(short), notes)


def _with_shared_runs(tasks: Tasks) -> Tasks:
    """With each run named only by the columns that vary within some task."""
    runs = [own.runs for curves in tasks.values() for own in curves.values()]
    if not runs or not (listed := stacked(runs)).parts:
        return tasks
    task = [name for name, curves in tasks.items() for own in curves.values() for _ in own.names]
    shared = joined(within_tasks(listed, coded_texts(task)).columns())
    rows = iter(np.split(np.arange(len(shared)), np.cumsum(list(map(len, runs)))))
    return {
        task: {name: own._replace(runs=shared[next(rows)]) for name, own in curves.items()}
        for task, curves in tasks.items()
    }


def _batches_differ(tasks: Tasks) -> bool:
    """Whether some strategy spreads its measurements over the tasks otherwise than the rest.

    Equal means over the tasks would then not be equal numbers on each.
    """
    names = list(dict.fromkeys(name for own in tasks.values() for name in own))
    logs = np.full((len(tasks), len(names)), np.nan)
    for row, curves in zip(logs, tasks.values(), strict=True):
        settled = {name: own.settled() for name, own in curves.items()}
        if any(own.measured is None for own in settled.values()):
            return False
        end = min(own.rounds[-1] for own in settled.values())
        for name, own in settled.items():
            at = own.rounds.searchsorted(end)
            row[names.index(name)] = np.log(own.progress[:, at].mean() / (own.rounds[at] + 1))
    logs -= np.nanmean(logs, axis=1, keepdims=True)
    return bool(np.nanmax(np.abs(logs - np.nanmean(logs, axis=0))) > 0.01)


def _at_equal_counts(curves: dict[str, Curves]) -> dict[str, Curves]:
    """One task's curves at the counts that all reach, which take the places of its first rounds."""
    curves = {name: own.settled() for name, own in curves.items()}
    if (grid := Grid.of(list(curves.values()))) is None or not grid.counts:
        return curves if grid else {}
    rounds = np.unique(np.concatenate([own.rounds for own in curves.values()]))[: len(grid.counts)]
    return {
        name: own._replace(
            rounds=rounds,
            values=grid.values(own),
            measured=np.tile(grid.counts, (len(own.runs), 1)),
        )
        for name, own in curves.items()
    }


def _as_shares(curves: dict[str, Curves], better: Direction) -> dict[str, Curves]:
    """One task's values as the share of the way from its worst mean in the first round, which is 0,
    to the best value that any run reached. Where those are the same, every run is there.
    """
    losses = {name: _losses(own.values, better) for name, own in curves.items()}
    start = max(np.nanmean(own[:, 0]) for own in losses.values())
    span = start - min(np.nanmin(own) for own in losses.values())
    shares = {name: (start - own) / span if span else 1 + 0 * own for name, own in losses.items()}
    return {name: own._replace(values=shares[name]) for name, own in curves.items()}


def _losses(values: Floats, better: Direction) -> Floats:
    return np.where(np.isnan(values), np.nan, np.vectorize(shortfall)(values, better))


def _over_tasks(tasks: dict[str, Curves], is_fixed: bool, single: set[str]) -> Curves:
    """One strategy's curves over all tasks. What varies takes the place of the runs.

    That is the tasks, each with its mean curve. If they are fixed it is the seeds, as far as
    all tasks go; and those that have but one are added to `single`.
    """
    settled = [own.settled() for own in tasks.values()]
    rounds = np.unique(np.concatenate([own.rounds for own in settled]))

    def cube(columns: list[Floats]) -> tuple[Labels, Floats]:
        """The seeds, and the values as (tasks, seeds, rounds)."""
        wide = [np.full((len(own), len(rounds)), np.nan) for own in columns]
        for own, column, table in zip(settled, columns, wide, strict=True):
            table[:, rounds.searchsorted(own.rounds)] = column
        return by_run([own.runs for own in settled], wide)

    def means(values: Floats) -> Floats:
        return np.asarray(np.nansum(values, axis=1) / np.count_nonzero(~np.isnan(values), axis=1))

    runs, values = cube([own.values for own in settled])
    spent = None if settled[0].measured is None else means(cube([x.progress for x in settled])[1])
    if not is_fixed:
        names = coded_texts(list(tasks))
        return Curves(names, rounds, means(values), spent, "task", by_seed=values, seeds=runs)
    factors = [x.codes for x in factors_of_runs(runs, np.ones((1, len(runs)), bool))]
    pseudo, worth, lone = over_fixed_tasks(values, np.full(len(tasks), 1 / len(tasks)), factors)
    single.update(task for at, task in enumerate(tasks) if at in lone and len(runs) > 1)
    kept, is_run = (~np.isnan(pseudo).all(axis=axis) for axis in (0, 1))
    spent = None if spent is None else np.tile(spent.mean(axis=0)[kept], (len(runs), 1))
    return Curves(runs, rounds[kept], pseudo[:, kept], spent, worth=worth).of_runs(is_run)


def _short_tasks(tasks: Tasks) -> list[str]:
    """Those on which some strategy ends sooner than it does on another."""
    ends = {
        (task, name): own.settled().rounds.max(initial=0)
        for task, curves in tasks.items()
        for name, own in curves.items()
    }
    furthest = {name: end for (_, name), end in sorted(ends.items(), key=lambda entry: entry[1])}
    return list(dict.fromkeys(task for (task, name), end in ends.items() if end < furthest[name]))
