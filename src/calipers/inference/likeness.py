"""Tests of whether errors are alike where a design would take them to be independent.

Each takes several series of errors, as (series, units), and is corrected for their number by
Bonferroni's rule. NaN is a gap.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, fdtrc, ndtri

from calipers.data.labels import summed
from calipers.inference.autocorrelation import autocorrelation_time, cycle
from calipers.kernels.ranks import run_bounds
from calipers.typing import Floats, Ints

# Several tests are made of each dataset, and together they should fire in under 1 of 100.
SIGNIFICANCE = 0.001
# The design effect from which dependence matters.
LEAST_EFFECT = 1.3
FEWEST_REPEATS = 15
_FEWEST_STEPS = 20


class Likeness(NamedTuple):
    """How alike the units of one label are, in the series in which they are most so."""

    correlation: float = 0.0
    p_value: float = 1.0

    def design_effect(self, size: float) -> float:
        """Kish's factor on the variance of a mean, where a typical unit's label has so many."""
        return 1 + (size - 1) * self.correlation


@np.errstate(all="ignore")
def means_by(series: Floats, codes: Ints) -> Floats:
    """Each series' mean for each code from 0 up. NaN where it has no value."""
    is_known = ~np.isnan(series)
    means = np.full((len(series), codes.max() + 1), np.nan)
    sums = summed(np.where(is_known, series, 0), codes)
    means[:, np.bincount(codes) > 0] = sums / summed(is_known.astype(float), codes)
    return means


@np.errstate(all="ignore")
def likeness(series: Floats, codes: Ints) -> Likeness:
    """The intraclass correlation and its F test, from a one-way analysis of variance."""
    sizes = summed(np.isfinite(series).astype(float), codes)
    units = sizes.sum(axis=1)
    labels = np.count_nonzero(sizes, axis=1)
    centred = _centred(series)
    between = (summed(centred, codes) ** 2 / sizes.clip(1)).sum(axis=1)
    within = np.maximum((centred**2).sum(axis=1) - between, 1e-12 * between)
    ratio = between / (labels - 1) / (within / (units - labels))
    if not (is_tested := (labels > 1) & (labels < units) & (ratio > 0)).any():
        return Likeness()
    usual_size = (units - (sizes**2).sum(axis=1) / units) / (labels - 1)
    correlation = ((ratio - 1) / (ratio - 1 + usual_size))[is_tested].max()
    p_values = fdtrc(labels - 1, units - labels, ratio)[is_tested]
    return Likeness(float(np.clip(correlation, 0, 1)), float(len(p_values) * p_values.min()))


@np.errstate(all="ignore")
def between_neighbours(
    series: Floats, places: Ints, significance: float = SIGNIFICANCE, lags: int = 1
) -> float:
    """The design effect of steps that lie in order at these places of an even grid. It is 1 unless
    near steps, or steps that lie a cycle apart, are significantly alike.

    The test is of the first autocorrelations, summed with Bartlett's weights. Several `lags` also
    find a slow change that noise hides from direct neighbours.
    """
    if series.shape[1] < _FEWEST_STEPS or not len(series):
        return 1.0
    centred = _centred(series)
    weights = 1 - np.arange(lags) / lags
    products = [np.einsum("st,st->s", centred[:, k:], centred[:, :-k]) for k in range(1, lags + 1)]
    steps = np.count_nonzero(centred, axis=1)
    total = weights @ (products / (centred**2).sum(axis=1) + 1 / steps)
    is_alike = total * np.sqrt(steps / (weights @ weights)) > -ndtri(significance / len(series))
    effect = 1.0
    if is_alike.any():
        effect = float(
            max(autocorrelation_time(centred[is_alike]).max(), 1 + 2 * total[is_alike].max())
        )
    if effect <= LEAST_EFFECT:
        correlation = cycle(centred, places, caution=1)[1]
        effect = (1 + correlation) / (1 - correlation)
    return effect if effect > LEAST_EFFECT else 1.0


def _centred(series: Floats) -> Floats:
    """Each series minus its mean, with 0 in each gap."""
    is_known = np.isfinite(series)
    filled = np.where(is_known, series, 0)
    means = filled.sum(axis=1, keepdims=True) / is_known.sum(axis=1, keepdims=True).clip(1)
    return np.where(is_known, filled - means, 0)


def are_repeated(targets: Floats, predictions: Floats) -> bool:
    """Whether equal targets, of these ascending ones, are the same thing again.

    Rounding makes ties too. But those come in any number, and their predictions are no more alike
    than those of the next higher target.
    """
    bounds = run_bounds(targets)
    counts = np.diff(bounds)
    values = len(counts)
    usual = int(np.bincount(counts).argmax())
    if values >= FEWEST_REPEATS and usual > 1:
        multiples = np.count_nonzero(counts % usual == 0)
        if (
            multiples >= 0.9 * values
            and bdtrc(multiples - 1, values, 1 / usual + 0.1) < SIGNIFICANCE
        ):
            return True
    firsts = bounds[:-2][counts[:-1] > 1]
    if len(firsts) < FEWEST_REPEATS:
        return False
    centred = targets - targets.mean()
    left = predictions - centred * (centred @ predictions) / (centred @ centred)
    to_tied = np.abs(left[firsts] - left[firsts + 1])
    to_next = np.abs(left[firsts] - left[bounds[1:-1][counts[:-1] > 1]])
    nearer = np.count_nonzero(to_tied < to_next - 1e-9 * predictions.std())
    return bool(nearer >= 0.7 * len(firsts) and bdtrc(nearer - 1, len(firsts), 0.5) < SIGNIFICANCE)


def is_sorted(values: Floats) -> bool:
    """Whether rows were put in the order of these values: throughout, in parts or in classes."""
    steps = np.diff(values)
    up = np.count_nonzero(steps > 0)
    down = np.count_nonzero(steps < 0)
    if not up + down:
        return False
    # In a random order the rises have a variance of about n/12 (Moore and Wallis, 1943).
    if min(up, down) < 0.2 * (up + down) or abs(up - down) / 2 > 5 * ((up + down + 2) / 12) ** 0.5:
        return True
    inner = slice(len(values) // 20, -1 - len(values) // 20)
    return any(
        (np.maximum.accumulate(x)[:-1] <= np.minimum.accumulate(x[::-1])[::-1][1:])[inner].any()
        for x in (values, -values)
    )


def are_classes(codes: Ints, values: Floats) -> bool:
    """Whether the labels are just ranges into which these values were cut. Labels whose values
    are constant, or lie far apart, were not made so.
    """
    order = np.lexsort([codes, values])
    steps = np.diff(values[order])
    changes = np.diff(codes[order]) != 0
    labels = int(codes.max()) + 1
    if not 0 < changes.sum() < min(2 * labels, 1.2 * labels + 0.02 * len(codes), len(steps)):
        return False
    return bool(np.median(steps[changes]) < 10 * steps[~changes].mean())


def functional_dependence(x: Floats, y: Floats) -> float:
    """Chatterjee's ξ: near 0 if y is independent of x, and near 1 if it is any function of x."""
    shuffled = np.random.default_rng(0).permutation(len(x))  # Ties are broken at random.
    y, ordered = y[shuffled][x[shuffled].argsort(kind="stable")], np.sort(y)
    at_most = ordered.searchsorted(y, "right")
    at_least = len(y) - ordered.searchsorted(y)
    chance = 2.0 * at_least @ (len(y) - at_least)
    return float(1 - len(y) * np.abs(np.diff(at_most)).sum() / chance) if chance else 0.0
