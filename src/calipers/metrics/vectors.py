"""Scores of whole vectors. Where a row is one number, that is a vector of one component."""

from collections.abc import Callable
from math import inf
from typing import Any, Unpack

import numpy as np

from calipers.data.labels import numbered, rows_by_code, stable_order
from calipers.data.predictions.joint import members_of
from calipers.metrics.kinds import RowMetric, rowwise_metric
from calipers.metrics.record import Traits
from calipers.metrics.rows import Rows, UndefinedError
from calipers.metrics.uncertainty import crps
from calipers.typing import Floats, Ints

Shares = tuple[Floats, Floats]
# The members of so many cells are held at a time.
_CELLS_AT_ONCE = 1 << 12


def _vector_metric(**traits: Unpack[Traits]) -> Callable[[Callable[..., Shares]], RowMetric]:
    """A mean over vectors. Its function shares each vector's score out among the cells."""
    usual: Traits = {"of_vectors": True}
    return rowwise_metric(lambda score, count: score / count, **usual | traits)


def _vectors(rows: Rows) -> Ints:
    """Each cell's vector, numbered from 0."""
    vector = rows.observations.vector
    return np.arange(len(rows)) if vector is None else numbered(vector)[0]


def _shared_out(scores: Floats, vector: Ints) -> Shares:
    share = 1 / np.bincount(vector)[vector]
    return scores[vector] * share, share


def _lengths(values: Floats, vector: Ints) -> Floats:
    return np.sqrt(np.bincount(vector, values**2))


@_vector_metric(better="lower", bounds=(0, inf), power=1, formula="mean ‖m − y‖")
def distance(rows: Rows) -> Shares:
    """The mean Euclidean length of a row's error.

    Examples:
        >>> cp.metrics.distance([[0, 0], [1, 1]], [[3, 4], [1, 1]])
        2.5
    """
    vector = _vectors(rows)
    return _shared_out(_lengths(rows.error, vector), vector)


def _product_of_lengths(rows: Rows) -> Floats:
    vector = _vectors(rows)
    return (_lengths(rows.targets, vector) * _lengths(rows.prediction.mean, vector))[vector]


@_vector_metric(
    better="higher", bounds=(-1, 1), divisor=_product_of_lengths, formula="mean m·y / (‖m‖·‖y‖)"
)
def cosine(rows: Rows) -> Shares:
    """The mean cosine between a row's predicted and true vectors.

    Examples:
        >>> cp.metrics.cosine([[1, 0], [1, 0]], [[2, 0], [0, 2]])
        0.5
    """
    if not (lengths := _product_of_lengths(rows)).all():
        raise UndefinedError("some vectors have a length of 0")
    vector = _vectors(rows)
    cosines = np.bincount(vector, rows.targets * rows.prediction.mean / lengths)
    return _shared_out(np.asarray(cosines, np.float64), vector)


def _of_members(rows: Rows, score: Callable[[Floats, Floats, Ints], Any]) -> Shares:
    """Apply `score(members, targets, vector)` to a few whole vectors at a time."""
    assert rows.observations.component is not None
    vector = _vectors(rows)
    order = stable_order(vector)
    starts = np.unique(vector[order].searchsorted(vector[order][::_CELLS_AT_ONCE]))
    scores = []
    for at in np.split(order, starts[1:]):
        members = members_of(rows.prediction[at], rows.observations.component[at])
        if members is None:
            raise UndefinedError("whole vectors can be drawn only from an ensemble or a normal")
        scores.append(score(members, rows.targets[at], vector[at] - vector[at[0]]))
    return _shared_out(np.concatenate(scores), vector)


@_vector_metric(
    needs="distribution",
    better="lower",
    bounds=(0, inf),
    power=1,
    formula="mean (E‖X − y‖ − E‖X − X'‖ / 2)",
    source=crps.source,
)
def energy_score(rows: Rows, *, fair: bool = False) -> Shares:
    """The CRPS of a vector: how far its members lie from the truth, less half their scatter.

    Args:
        fair: For members without spreads, remove the penalty for having few of them.

    Examples:
        >>> cp.metrics.energy_score([[0, 0]], cp.Ensemble([[[0, 3], [0, 4]]]))
        1.25
    """
    from scipy.spatial.distance import pdist

    if rows.observations.vector is None:
        return crps.function(rows, fair=fair), np.ones(len(rows))
    is_fair = fair and "draws" in rows.prediction.columns

    def score(members: Floats, targets: Floats, vector: Ints) -> Any:
        size = members.shape[1]
        errors = (members - targets[:, None]).T
        each = [np.ascontiguousarray(errors[:, at]) for at in rows_by_code(vector)]
        misses = np.array([np.sqrt(np.einsum("md,md->m", x, x)).mean() for x in each])
        return misses - np.array([pdist(x).sum() for x in each]) / (size * (size - is_fair))

    return _of_members(rows, score)


@_vector_metric(
    template="variogram_score_{order}",
    needs="distribution",
    better="lower",
    bounds=(0, inf),
    power=1,
    formula="mean Σᵢ Σⱼ (E|Xᵢ − Xⱼ|^order − |yᵢ − yⱼ|^order)²",
    source="Scheuerer and Hamill (2015)",
)
def variogram_score(rows: Rows, *, order: float = 0.5) -> Shares:
    """How well the members foretell the differences between components, and so their dependence.

    Args:
        order: The power to which each difference is raised.

    Examples:
        >>> cp.metrics.variogram_score([[0, 4]], cp.Ensemble([[[0, 0], [1, 1]]]))
        2.0
    """
    if rows.observations.vector is None:
        raise UndefinedError("it needs targets of several components")

    def score(members: Floats, targets: Floats, vector: Ints) -> Floats:
        total = np.zeros(vector[-1] + 1)
        for lag in range(1, np.bincount(vector).max()):
            first = np.flatnonzero(vector[:-lag] == vector[lag:])
            expected = (np.abs(members[first] - members[first + lag]) ** order).mean(axis=1)
            seen = np.abs(targets[first] - targets[first + lag]) ** order
            total += 2 * np.bincount(vector[first], (expected - seen) ** 2, len(total))
        return total

    return _of_members(rows, score)
