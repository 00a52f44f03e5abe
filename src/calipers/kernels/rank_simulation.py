"""Rank moments by simulation, in bounded memory."""

import numpy as np

from calipers.kernels.jit import kernel
from calipers.typing import Floats, Ints

_DRAWS_AT_ONCE = 1 << 16


def simulated_rank_moments(
    means: Floats, stds: Floats, draws: int = 10_000, seed: int | None = 42
) -> tuple[Floats, Floats]:
    """Mean and population variance of each row's rank over draws from its normal."""
    rng = np.random.default_rng(seed)
    n = len(means)
    step = max(1, _DRAWS_AT_ONCE // n)
    origin, total, squares = np.zeros((3, n))
    for done in range(0, draws, step):
        block = rng.normal(means, stds, (min(step, draws - done), n))
        _add_ranks(block, np.argsort(block, axis=1), origin, total, squares)
    return origin + total / draws, squares / draws - (total / draws) ** 2


@kernel()
def _add_ranks(draws: Floats, order: Ints, origin: Floats, total: Floats, squares: Floats) -> None:
    """Sum each row's ranks and their squares, measured from the first rank that it drew."""
    n = draws.shape[1]
    for draw in range(len(draws)):
        values = draws[draw]
        rows = order[draw]
        start = 0
        while start < n:
            stop = start + 1
            while stop < n and values[rows[stop]] == values[rows[start]]:
                stop += 1
            rank = n - (start + stop - 1) / 2
            for position in range(start, stop):
                row = rows[position]
                origin[row] = origin[row] or rank
                total[row] += rank - origin[row]
                squares[row] += (rank - origin[row]) ** 2
            start = stop
