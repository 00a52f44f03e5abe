"""The tasks of a dataset: how much each counts, and every model's score on each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calipers.analyses.judging.scoring import scores_from
from calipers.data.dataset import Dataset, Role
from calipers.data.gaps import coverage
from calipers.data.gathering import check_groups
from calipers.data.labels import Labels, natural_order, numbered, spans
from calipers.errors import InputError
from calipers.inference.design import Design
from calipers.inference.factors import within_tasks
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.metrics.record import Metric
from calipers.results.leaderboard import TaskScore
from calipers.runtime.caching import cached
from calipers.typing import Bools, Floats, Ints

# So many predictions are sorted and held at a time.
_CELLS_AT_ONCE = 1 << 23


class TaskScores(NamedTuple):
    """One metric's scores, and their values as (models, tasks). A gap is NaN."""

    values: Floats
    scores: list[TaskScore]


@dataclass
class Suite:
    data: Dataset
    design: Design
    names: list[str]
    # Each task's family and kind.
    family: Ints
    kind: Ints
    # How much each task counts beside the others. Only scores can have weights of that sort.
    shares: Floats
    is_part: bool = False

    @classmethod
    def of(cls, data: Dataset) -> "Suite":
        if data.origin.directions and "run" in data.roles:
            runs = within_tasks(data.roles["run"], data.roles["task"])
            data = replace(data, roles=data.without("run").roles | {"cluster": runs})
            design = _of_scores(data)
        else:
            design = Design.of(data)
        tasks = data.roles["task"]
        check_groups(len(tasks.names), len(data.models), "task")
        names = sorted(tasks.names, key=natural_order)
        places = {name: at for at, name in enumerate(tasks.names)}
        order = np.array([places[name] for name in names])

        def of_tasks(role: Role, otherwise: Ints) -> Ints:
            if (labels := data.roles.get(role)) is None:
                return otherwise
            if spans(tasks.codes, labels.codes):
                raise InputError(f"--{role} must be the same in all rows of a task.")
            codes = np.empty(len(names), dtype=np.intp)
            codes[tasks.codes] = labels.codes
            return numbered(codes[order])[0]

        every = np.arange(len(names))
        family, kind = of_tasks("family", every), of_tasks("balance", 0 * every)
        shares = np.ones(len(names))
        if data.origin.directions and data.weights is not None:
            shares = (np.bincount(tasks.codes, data.weights) / np.bincount(tasks.codes))[order]
        return cls(data, design, names, family, kind, shares)

    def on(self, data: Dataset, rows: Ints, runs: Ints) -> tuple["Suite", Ints]:
        """The same tasks on some of the rows; and which of the design's units are left."""
        design, units = self.design.take(rows)
        design = replace(design, training=design.training.of_runs(runs))
        return replace(self, data=data, design=design, is_part=True), units

    def weights(self, used: Bools) -> Floats:
        """The mean within each family and kind, then within each kind, then over the kinds."""
        kind, weights = self.kind[used], np.zeros(len(used))
        cell = numbered(kind, self.family[used])[0]
        within = self.shares[used] / np.bincount(cell)[cell]
        of_kinds = np.bincount(kind, within)
        weights[used] = within / (of_kinds[kind] * np.count_nonzero(of_kinds))
        return weights

    def layouts(
        self, settings: Settings, models: list[str] | None = None
    ) -> Iterator[tuple[list[str], Layout]]:
        data = self.data
        if models is not None:
            data = data.with_models(models)
        return Layout.in_turns(data, settings, max(1, _CELLS_AT_ONCE // len(data)), self.design)

    @property
    def may_be_fixed(self) -> bool:
        """Whether it shows how a score varies within a task."""
        return not self.data.origin.directions or self.design.noun == "run"

    @cached
    def task(self) -> Ints:
        """Each row's place among the names."""
        tasks, places = self.data.roles["task"], {name: at for at, name in enumerate(self.names)}
        return tasks.per_row(map(places.__getitem__, tasks.names), 0, np.intp)

    @np.errstate(invalid="ignore")
    def by_run(self, model: str) -> Floats:
        """A model's scores, as (tasks, runs). NaN is a gap."""
        assert self.design.unit is not None
        rows, size = self.data.covered.get(model, slice(None)), self.design.size
        cells = (self.task * size + self.design.unit)[rows]
        (scores,) = self.data.models[model].columns.values()
        sums, counts = (np.bincount(cells, x, len(self.names) * size) for x in (scores, None))
        return np.asarray(sums / counts).reshape(-1, size)

    def _own_layouts(self, settings: Settings) -> Iterator[tuple[list[str], Layout]]:
        """Runs are few, so a model's interval must not count those that only its rivals have."""
        if not (self.design.noun == "run" and self.data.covered and settings.n_resamples):
            yield from self.layouts(settings)
            return
        for model in self.data.models:
            own = self.data.only([model])
            yield [model], Layout.of(own, settings, _of_scores(own))

    def tables(self, metrics: list[Metric], settings: Settings) -> list[TaskScores]:
        models = {name: at for at, name in enumerate(self.data.models)}
        tasks = {name: at for at, name in enumerate(self.names)}
        tables = [TaskScores(np.full((len(models), len(tasks)), np.nan), []) for _ in metrics]
        if not self.may_be_fixed:
            settings = replace(settings, n_resamples=0)
        for names, layout in self._own_layouts(settings):
            for metric, table in zip(metrics, tables, strict=True):
                for *_, part in layout.for_metric(metric).of_groups(
                    metric, names, lambda x: scores_from(x, settings)
                ):
                    for x in (score for score in part if score.n):
                        table.values[models[x.model], tasks[str(x.group)]] = x.value
                        table.scores.append(
                            TaskScore(x.model, str(x.group), x.metric, x.value, x.low, x.high, x.n)
                        )
        for table in tables:
            table.values[~np.isfinite(table.values)] = np.nan
            table.scores.sort(key=lambda score: (models[score.model], tasks[score.task]))
        return tables


def runs_of_scores(data: Dataset) -> tuple[Labels, Bools]:
    """Each run of a table of scores once, and which of them each model has."""
    unit, firsts = numbered(data.roles["cluster"].codes)
    has = [np.bincount(unit, coverage(data, model)) > 0 for model in data.models]
    return data.roles["cluster"][firsts], np.array(has)


def _of_scores(data: Dataset) -> Design:
    """Each row is a score, and its cluster is its run."""
    unit = numbered(data.roles["cluster"].codes)[0]
    return Design.of_runs(*runs_of_scores(data)).with_rows(unit, data.weights)


def with_tasks(data: Dataset) -> Dataset:
    """The tasks are the groups, and the only ones."""
    roles, names = data.roles, data.origin.column_names
    if "task" in roles and "by" in roles and names.get("task") != names.get("by"):
        raise InputError("a leaderboard has no groups beside its tasks. Repeat --task instead.")
    if (tasks := roles.get("task") or roles.get("by")) is None:
        raise InputError(
            "a leaderboard needs tasks: a column named with --task, {task} in a path, or several "
            "--target columns. For one data set, use `calipers compare`."
        )
    return replace(data, roles=roles | {"task": tasks, "by": tasks})
