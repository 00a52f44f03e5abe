"""Everything that an analysis is about: observations, predictions, and the columns' roles."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from calipers.data.labels import Labels
from calipers.data.missing import Missing, Policy
from calipers.data.notes import Note
from calipers.data.observations import Observations
from calipers.data.predictions import Prediction
from calipers.data.ranges import Ranges
from calipers.data.usage import Usage
from calipers.errors import counted, listed
from calipers.typing import Floats, Ints

Role: TypeAlias = Literal[
    "by", "cluster", "id", "run", "time", "task", "round", "family", "balance", "component"
]
Kind: TypeAlias = Literal["predictions", "scores", "measurements", "pool"]
UNNAMED = "model"


class Arguments(NamedTuple):
    """The files and flags with which the command line reads one model alone, to repair it."""

    to_fit: list[str]
    # None if no file of the model can take the new columns.
    to_apply: list[str] | None
    by: list[str]
    weight: list[str]


class Covariates(NamedTuple):
    """The columns that were given no role, in a sample of the rows."""

    positions: Ints
    columns: dict[str, Floats | Labels]


class Inferred(NamedTuple):
    """A role that the user did not declare, and that the rows show."""

    role: Role
    labels: Labels
    # The columns that give it, if any do; and what was seen.
    columns: tuple[str, ...]
    evidence: Note
    # False where the user asked for independent rows, or declared this role otherwise.
    is_used: bool = True


@dataclass(frozen=True)
class Origin:
    """Where a dataset came from, so that results can speak of it in the user's own terms."""

    # What to call the row at a position, such as its id or its line in a file.
    row_name: Callable[[int], str] = "row {}".format
    # The user's name for the target, and for each column that has a role.
    column_names: dict[str, str] = field(default_factory=dict)
    # The columns of the first model's mean, spread or bounds.
    predicted_in: dict[str, str] = field(default_factory=dict)
    # Columns of labels that were given no role, by position.
    unused: dict[str, Labels] = field(default_factory=dict)
    covariates: Covariates | None = None
    # The columns of groups that are ranges of a number.
    ranges: tuple[Ranges, ...] = ()
    arguments: dict[str, Arguments] = field(default_factory=dict)
    # Whether a column without a role holds numbers, and so may be the predictions.
    has_unused_numbers: bool = False
    # The column that names the rows.
    row_title: str = "row"
    # The logarithm that all values were put on.
    transform: str | None = None
    # The names of the first few files, without their folders.
    files: tuple[str, ...] = ()
    # The keywords that it was read with.
    flags: frozenset[str] = frozenset()
    # The number of each position's row in its file, if there is one file with a line for each.
    records: Ints | None = None
    # The models whose spread is 0 throughout, which is how ALF writes that there is none.
    without_spread: tuple[str, ...] = ()
    # The unused columns that tell the rows apart otherwise for one model than for another.
    disputed: frozenset[str] = frozenset()
    # Of a logged campaign: each strategy's measurements so far, by position, if the log has them.
    spent: dict[str, Floats] = field(default_factory=dict)
    spent_in: str | None = None
    # If the rows are the queries of a suite: its name, the view, and the direction's target.
    suite: dict[str, str] | None = None


_FROM_ARRAYS = Origin()


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Measurements, the predictions of some models, and what each other column means.

    `calipers.read` makes one. Every analysis takes it in the place of `targets, predictions`.

    Attributes:
        targets: The measured value of each row.
        models: Each model's prediction by name, for the rows that the model covers.

    Examples:
        >>> data = cp.read("examples/gp.csv", by="fold")
        >>> len(data), list(data.models)
        (442, ['gp'])
    """

    observations: Observations
    models: dict[str, Prediction]
    roles: dict[Role, Labels] = field(default_factory=dict)
    weights: Floats | None = None
    # For a model that does not cover every row: the rows that it does, in ascending order.
    covered: dict[str, Ints] = field(default_factory=dict)
    maximize: bool = True
    # Each row's position in the input, once some have been left out.
    positions: Ints | None = None
    notes: tuple[Note, ...] = ()
    origin: Origin = _FROM_ARRAYS
    # These bear on intervals and tests, and never on a value. So they are kept apart from `roles`.
    inferred: tuple[Inferred, ...] = ()
    # If the models are `Scored`: each metric, and whether "higher" or "lower" scores are better.
    directions: dict[str, Any] = field(default_factory=dict)
    # The tasks on which the other way is better.
    task_directions: dict[str, str] = field(default_factory=dict)
    # Of the components of vectors: which way is better, where that was said.
    objectives: dict[str, str] = field(default_factory=dict)
    # For "target" and "mean", if it was not found: the error for an analysis that needs it.
    absent: dict[str, str] = field(default_factory=dict)
    # If the models' rows do not correspond: the error for an analysis that needs them to.
    mismatch: str | None = None
    # Whether the components of its vectors are in unlike units, and so are not pooled.
    has_unlike_units: bool = False
    # Before `resolve`: what is missing. After it: the policy, and the dataset as it was read.
    missing: Missing | None = None
    policy: Policy | None = None
    whole: "Dataset | None" = None
    # If rows were dropped because some models lack them: each model on all rows that it has.
    own_rows: "Dataset | None" = None

    @property
    def kind(self) -> Kind:
        if self.directions:
            return "scores"
        if "target" in self.absent:
            return "pool"
        return "measurements" if "mean" in self.absent else "predictions"

    @property
    def allows_gaps(self) -> bool:
        """Whether the user agreed to go on without what is missing."""
        return self.policy.drop_missing if self.policy else "drop_missing" in self.origin.flags

    @property
    def targets(self) -> Floats:
        return self.observations.values

    def __len__(self) -> int:
        return len(self.targets)

    def __repr__(self) -> str:
        roles = "".join(f", {role}: {len(x.names):,}" for role, x in self.roles.items())
        return f"<Dataset of {counted(len(self), 'row')}; models: {listed(self.models)}{roles}>"

    def take(self, chosen: Ints | slice) -> "Dataset":
        """Some rows, in the order given. A model that covers none of them is left out."""
        models, covered = {}, {}
        at = chosen if isinstance(chosen, slice) else _as_slice(chosen)
        rows = np.arange(*chosen.indices(len(self))) if isinstance(chosen, slice) else chosen
        for name, prediction in self.models.items():
            if name not in self.covered:
                models[name] = prediction[at]
                continue
            if not len(prediction):
                continue
            places = self.covered[name].searchsorted(rows).clip(max=len(prediction) - 1)
            found = np.flatnonzero(self.covered[name][places] == rows)
            if len(found):
                models[name] = prediction[places[found]]
            if 0 < len(found) < len(rows):
                covered[name] = found
        return replace(
            self,
            observations=self.observations.take(at),
            models=models,
            roles={role: labels[at] for role, labels in self.roles.items()},
            inferred=tuple(x._replace(labels=x.labels[at]) for x in self.inferred),
            weights=None if self.weights is None else self.weights[at],
            covered=covered,
            positions=rows if self.positions is None else self.positions[at],
        )

    def only(self, models: Iterable[str]) -> "Dataset":
        """Some of the models, on the rows that any of them covers."""
        data = self.with_models(models)
        kept, covered = data.models, data.covered
        if len(kept) == len(covered) == 1:
            (rows,) = covered.values()
            return replace(replace(self, models={}).take(rows), models=kept)
        if len(covered) < len(kept):
            return data
        return data.take(np.unique(np.concatenate(list(covered.values()))))

    def with_models(self, models: Iterable[str]) -> "Dataset":
        """Some of the models, on all the rows."""
        kept = {name: self.models[name] for name in models}
        return replace(
            self, models=kept, covered={x: self.covered[x] for x in kept if x in self.covered}
        )

    def under(self, policy: Policy) -> "Dataset":
        """As `replace` would make it, which is too slow for each batch of a training loop."""
        twin = object.__new__(Dataset)
        vars(twin).update(vars(self), policy=policy)
        return twin

    def as_if_declared(self) -> "Dataset":
        """This dataset with its inferred roles among the declared ones."""
        used = {x.role: x.labels for x in reversed(self.inferred) if x.is_used}
        return replace(self, roles=self.roles | used) if used else self

    def labels_without_role(self) -> dict[str, Labels]:
        at = slice(None) if self.positions is None else self.positions
        return {title: labels[at] for title, labels in self.origin.unused.items()}

    def covariates(self) -> Covariates:
        """The rows in which the columns without a role are known, and those columns."""
        if (known := self.origin.covariates) is None:
            return Covariates(np.zeros(0, np.intp), {})
        if self.positions is None:
            rows = known.positions
            at = np.arange(len(known.positions))
        else:
            _, rows, at = np.intersect1d(self.positions, known.positions, return_indices=True)
        order = rows.argsort()
        return Covariates(rows[order], {name: x[at[order]] for name, x in known.columns.items()})

    def count_runs(self) -> dict[str, int]:
        """How many runs each model has."""
        runs = self.as_if_declared().roles.get("run")
        return {
            name: len(runs[self.covered.get(name, slice(None))].names) if runs else 1
            for name in self.models
        }

    def used_by(self, usage: Usage) -> "Dataset":
        """This dataset without the roles that an analysis has no use for.

        One that would change the result is refused.
        """
        given = {*self.origin.flags, *self.roles, *([] if self.weights is None else ["weight"])}
        unused = usage.unused(given)
        return replace(
            self,
            roles={role: labels for role, labels in self.roles.items() if role not in unused},
            weights=None if "weight" in unused else self.weights,
            observations=self.observations._replace(scale=None, rms_scale=None)
            if {"scale", "history"} & {*unused}
            else self.observations,
            origin=replace(self.origin, flags=self.origin.flags.difference(unused)),
        )

    def without(self, *roles: Role) -> "Dataset":
        return replace(self, roles={role: x for role, x in self.roles.items() if role not in roles})

    def noting(self, *notes: Note) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def name_of(self, row: int) -> str:
        return self.origin.row_name(row if self.positions is None else int(self.positions[row]))


def _as_slice(rows: Ints) -> Ints | slice:
    """Consecutive rows need no copy."""
    is_span = len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return slice(rows[0], rows[-1] + 1) if is_span else rows
