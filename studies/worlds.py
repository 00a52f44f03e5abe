"""Simulated data whose truth is known."""

from collections.abc import Iterator

import numpy as np

import calipers as cp
from calipers.typing import Floats

# Each kind of error, with how far the log of its standard deviation is spread from row to row.
ERRORS = {"normal": 0.0, "Laplace": 0.0, "spread 0.5": 0.5, "spread 0.75": 0.75}


def generators(trials: int, seed: int = 0) -> Iterator[tuple[int, np.random.Generator]]:
    """Each trial's number, which seeds its resamples, and a generator for its data."""
    return ((trial, np.random.default_rng([seed, trial, 1])) for trial in range(trials))


def world(
    rng: np.random.Generator, rows: int, errors: str = "normal", cluster_size: int = 1
) -> tuple[Floats, cp.Normal]:
    """Targets and a model that knows each row's spread to within about 20%.

    Rows of one cluster share their true spread, and 70% of their error's variance.
    """
    draw = (lambda n: rng.laplace(0, 0.5**0.5, n)) if errors == "Laplace" else rng.standard_normal
    clusters, noise = rows // cluster_size, draw(rows)
    if cluster_size > 1:
        noise = 0.3**0.5 * noise + 0.7**0.5 * draw(clusters).repeat(cluster_size)
    std = 0.5 * np.exp(ERRORS[errors] * rng.normal(size=clusters)).repeat(cluster_size)
    mean = rng.normal(size=rows)
    return mean + std * noise, cp.Normal(mean, std=std * np.exp(0.2 * rng.normal(size=rows)))
