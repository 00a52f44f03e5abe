"""Rank moments by simulation, in bounded memory."""

import numpy as np

from calipers.kernels.ranks import Order
from calipers.kernels.slices import Slices
from calipers.typing import Floats

_DRAWS_AT_ONCE = 1 << 14


def simulated_rank_moments(
    means: Floats, stds: Floats, draws: int = 10_000, seed: int | None = 42
) -> tuple[Floats, Floats]:
    """Mean and population variance of each row's rank over draws from its normal."""
    rng = np.random.default_rng(seed)
    n = len(means)
    step = max(1, _DRAWS_AT_ONCE // n)
    # Ranks are measured from those of the means, so that their squares lose no digits.
    origin = Order.of(means).centred_ranks()
    total, squares = np.zeros((2, n))
    for done in range(0, draws, step):
        block = rng.normal(means, stds, (min(step, draws - done), n))
        order = Order.of(block.ravel(), Slices.of_sizes([n] * len(block)))
        moves = order.centred_ranks().reshape(block.shape) - origin
        total += moves.sum(axis=0)
        squares += np.einsum("dr,dr->r", moves, moves)
    return (n + 1) / 2 - origin - total / draws, squares / draws - (total / draws) ** 2
