"""What the roles of a dataset mean for `score`, `compare`, `recalibrate` and the report."""

from dataclasses import replace

from calipers.analyses.components import as_groups, with_units
from calipers.analyses.structure import with_structure
from calipers.analyses.structure.repeats import ids_by_position
from calipers.data import limits
from calipers.data.dataset import Dataset, Role
from calipers.data.gathering import check_groups, check_range
from calipers.data.labels import joined
from calipers.data.notes import Note
from calipers.data.predictions import Point
from calipers.data.usage import SCORING, Usage
from calipers.errors import InputError
from calipers.inference.layout import Layout
from calipers.inference.settings import Settings
from calipers.inference.training import are_folds
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics


def require(data: Dataset, *roles: str) -> None:
    """Refuse a dataset in which the "target" or the "mean" was not found."""
    for role in roles:
        if role in data.absent:
            raise InputError(data.absent[role])


def refuse_bounds(data: Dataset, work: str) -> None:
    if data.observations.censored is not None:
        raise InputError(f"{work} needs exact values. Give --censored value or --censored drop.")


def as_dataset(data: object, maximize: bool) -> Dataset:
    if not isinstance(data, Dataset):
        raise InputError(f"this takes a dataset from calipers.read, not a {type(data).__name__}.")
    return replace(data, maximize=maximize)


def with_points(data: Dataset, metrics: Metrics) -> Dataset:
    """Models that have no spread, as point predictions, unless a metric needs a spread."""

    names = [name for name in data.origin.without_spread if name in data.models]
    if not names or lookup.needs_spread(metrics):
        return data
    points = {name: Point(data.models[name].mean) for name in names}
    data = replace(
        data, models=data.models | points, origin=replace(data.origin, without_spread=())
    )
    return data.noting(Note("zero_spread", models=names))


def for_metrics(data: Dataset, metrics: Metrics) -> Dataset:
    """The dataset, as far as its form depends on which metrics are asked for."""
    return with_units(with_points(data, metrics), metrics)


def prepared(data: Dataset, settings: Settings, usage: Usage = SCORING) -> tuple[Dataset, Layout]:
    data = with_structure(grouped(with_runs(comparable(data.used_by(usage)))), settings)
    return data, Layout.of(data, settings)


def comparable(data: Dataset) -> Dataset:
    """Refuse models that cannot be scored on the same rows."""
    require(data, "target", "mean")
    if data.mismatch:
        raise InputError(data.mismatch)
    check_range(data)
    return data


def grouped(data: Dataset) -> Dataset:
    """Tasks and rounds are groups too. Tasks are pooled only if they are named as groups."""
    roles = dict(data.roles)
    names = data.origin.column_names
    if components := as_groups(data):
        check_groups(len(components.names), len(data.models))
        origin = replace(
            data.origin, column_names=names | {"by": names.get("component", "component")}
        )
        return replace(data, roles=roles | {"by": components}, origin=origin)
    given = {column.title for column in roles["by"].columns()} if "by" in roles else set()
    grouping: list[Role] = [
        x for x in ("task", "round") if x in roles and names.get(x) not in given
    ]
    if "task" in roles and ("task" not in grouping or len(roles["task"].names) == 1):
        del roles["task"]
    if not (grouping := [role for role in grouping if role in roles]):
        return replace(data, roles=roles)
    grouping += ["by"] if "by" in roles else []
    roles["by"] = joined([roles[role] for role in grouping])
    check_groups(len(roles["by"].names), len(data.models), grouping[0])
    title = " / ".join(names.get(role, role) for role in grouping)
    return replace(
        data, roles=roles, origin=replace(data.origin, column_names=names | {"by": title})
    )


def with_runs(data: Dataset) -> Dataset:
    """The dataset with the ids that its runs imply, and notes on what so many runs can show."""
    if "run" not in data.roles:
        return data
    limits.check(len(data.roles["run"].names), limits.RUNS, "runs", "Is --run the right column?")
    runs = data.count_runs()
    if (
        "id" not in data.roles
        and (ids := ids_by_position(data, data.roles["run"].codes)) is not None
    ):
        data = replace(data, roles=data.roles | {"id": ids}).noting(Note("runs_by_position"))
    data = data.noting(Note("folds")) if are_folds(data) else data
    single = [name for name, count in runs.items() if count == 1]
    if single and len(single) < len(runs):
        data = data.noting(Note("one_run", models=single))
    return data.noting(Note("two_runs")) if 2 in runs.values() else data
