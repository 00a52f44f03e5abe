"""The two loops of `rank_moments`: normal rows are added to the curves S and Q, or integrate them.

Each has a twin in NumPy, which adds in the same order and so gives the same bits.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from calipers.kernels.jit import kernel, subroutine, where
from calipers.kernels.normal import density_and_tail
from calipers.kernels.slices import Slices
from calipers.typing import Floats, Ints

NODES = 16
NODE, NODE_WEIGHT = (leggauss(NODES)[0] + 1) / 2, leggauss(NODES)[1] / 2
# No row reaches as many cells to either side. These are their nodes' places and weights.
_CELLS = 8
_PLACE = (np.arange(-_CELLS, _CELLS)[:, None] + NODE).ravel()
_WEIGHT = np.tile(NODE_WEIGHT, 2 * _CELLS)
_ROWS_AT_ONCE = 128
_PATIENCE = 250_000


class Settled:
    """Rows, with the nodes of the cells from `start` up to `stop`. Lengths are in cells."""

    def __init__(
        self, line: Ints, offset: Floats, std: Floats, start: Ints, stop: Ints, copies: Floats
    ) -> None:
        self.counts = NODES * (stop - start)
        # Each row's first node, among those of the curves and in `_PLACE`.
        self.firsts = NODES * start, NODES * (start - line + _CELLS)
        self.normals = offset, 1 / std, copies

    def add_to(self, curves: Floats) -> None:
        if len(self.counts):
            _add(self.counts, *self.firsts, *self.normals, curves[0].ravel(), curves[1].ravel())

    def integrals(self, curves: Floats, origin: Floats) -> Floats:
        """The mean and mean square, from `origin`, of the number of other rows above each."""
        sums = np.zeros((2, len(origin)))
        if len(origin):
            flat = curves[0].ravel(), curves[1].ravel()
            _integrate(self.counts, *self.firsts, *self.normals, *flat, origin, sums)
        return sums


@subroutine
def _own_part(place: Any, offset: Any, scale: Any, copies: Any) -> tuple[Any, Any, Any]:
    """A row's density at a place, and its parts of S and Q there."""
    z = (place - offset) * scale
    density, tail = density_and_tail(z)
    above = copies * where(z > 0, tail, 1 - tail)
    return density * scale, above, copies * copies * tail * (1 - tail)


@subroutine
def _integrands(own: tuple[Any, Any, Any], weight: Any, s: Any, q: Any) -> tuple[Any, Any]:
    mass, above = own[0] * weight, s - own[1]
    return mass * above, mass * (above * above + (q - own[2]))


def _each_node(counts: Ints, nodes: Ints, places: Ints, *normals: Floats) -> Iterator[Any]:
    """For some rows at a time, and each of their nodes: its row, its two indices, and own part."""
    for first in range(0, len(counts), _ROWS_AT_ONCE):
        slices = Slices.of_sizes(counts[first : first + _ROWS_AT_ONCE])
        row, step = first + slices.numbers(), slices.places()
        place = places[row] + step
        yield row, nodes[row] + step, place, _own_part(_PLACE[place], *(x[row] for x in normals))


def _add_in_numpy(*arguments: Any) -> None:
    *rows, s, q = arguments
    for _, node, _, (_, above, variance) in _each_node(*rows):
        np.add.at(s, node, above)
        np.add.at(q, node, variance)


@kernel(patience=_PATIENCE, uncompiled=_add_in_numpy)
def _add(
    counts: Ints,
    nodes: Ints,
    places: Ints,
    offset: Floats,
    scale: Floats,
    copies: Floats,
    s: Floats,
    q: Floats,
) -> None:
    for i in range(len(counts)):
        place, own_s, own_q = _PLACE[places[i] :], s[nodes[i] :], q[nodes[i] :]
        a, b, c = offset[i], scale[i], copies[i]
        for k in range(counts[i]):
            _, above, variance = _own_part(place[k], a, b, c)
            own_s[k] += above
            own_q[k] += variance


def _integrate_in_numpy(*arguments: Any) -> None:
    *rows, s, q, origin, sums = arguments
    for row, node, place, own in _each_node(*rows):
        terms = _integrands(own, _WEIGHT[place], s[node] - origin[row], q[node])
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, row, term)


@kernel(patience=_PATIENCE, uncompiled=_integrate_in_numpy)
def _integrate(
    counts: Ints,
    nodes: Ints,
    places: Ints,
    offset: Floats,
    scale: Floats,
    copies: Floats,
    s: Floats,
    q: Floats,
    origin: Floats,
    sums: Floats,
) -> None:
    first, second = np.empty(len(_PLACE)), np.empty(len(_PLACE))
    for i in range(len(counts)):
        place, weight = _PLACE[places[i] :], _WEIGHT[places[i] :]
        own_s, own_q = s[nodes[i] :], q[nodes[i] :]
        a, b, c, d = offset[i], scale[i], copies[i], origin[i]
        for k in range(counts[i]):
            own = _own_part(place[k], a, b, c)
            first[k], second[k] = _integrands(own, weight[k], own_s[k] - d, own_q[k])
        x = y = 0.0
        for k in range(counts[i]):  # In the loop above, this would keep it from vectorising.
            x += first[k]
            y += second[k]
        sums[0, i], sums[1, i] = x, y
