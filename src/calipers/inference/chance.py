"""The one model of chance: from a design and its units' terms to a spread.

The sampled factor gives the first variance. Each factor that cuts across it then adds what its own
variance has in excess of that of their cells, as in two-way clustering (Cameron, Gelbach and
Miller, 2011) or an analysis of variance with random effects. Retraining is the last such factor.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from calipers.data.labels import numbered, summed
from calipers.inference import cosines
from calipers.inference.autocorrelation import autocorrelation_time
from calipers.inference.balance import ClusterSizes
from calipers.inference.design import Design
from calipers.inference.factors import Factor
from calipers.inference.spread import Spread, error_and_skew, upper_quantile
from calipers.inference.terms import Retraining, Variation
from calipers.inference.timeline import TIMES_IN_A_BLOCK, Axis, Timeline
from calipers.inference.training import Training
from calipers.typing import Floats, Ints

# In a cross-validation each row also trains the models that the other rows test. So what two rows
# do to each other counts twice in the value, and once in the rows' spread. One split cannot show
# how much of the variance that is (Bengio and Grandvalet, 2004), so all of it is taken to be.
FOLD_VARIANCE = 2
# An estimate's autocorrelation time is taken to be at least this share of the errors', and this
# multiple of the cycle's. A short series shows only a part of its skew. Ours, set on 200 steps.
PILOT_SHARE = 0.75
CYCLE_FACTOR = 2
SKEW_OVER_TIME = 2
# The cosines are taken of at most so many stretches of equal weight.
_MOST_STRETCHES = 1024


def spread_of(design: Design, variation: Variation | Floats) -> Spread:
    """How far a sum of terms strays by chance. The terms lie along the last axis."""
    if not isinstance(variation, Variation):
        variation = Variation(variation)
    terms = variation.terms
    if design.terms != "influences":
        spread = _of_resamples(design, terms)
    elif design.timeline:
        spread = _over_time(design, design.timeline, terms)
    elif design.sampled:
        spread = _by_levels(design, terms, design.sampled.codes)
        for factor in design.crossed:
            spread = _with_crossed(spread, design, terms, design.sampled.codes, factor)
    else:
        spread = _of_units(design, terms, variation.runs)
    if variation.retraining:
        spread = _with_retraining(spread, design, variation.retraining)
    return spread


def _of_units(design: Design, terms: Floats, runs: Floats | None) -> Spread:
    """Units that were sampled one by one. Runs may still share a seed or a fold."""
    most_freedom: Any = np.inf if runs is None else np.maximum(runs - 1, 1)
    spread = Spread.of_independent(terms, design.balance).with_at_most(most_freedom)
    if design.is_of_values:  # A plain t-test: so few units cannot show a skew.
        spread = spread._replace(skew=0.0)
    independent = spread.standard_error**2
    for factor in design.crossed:
        if factor.codes.any():
            levels = _by_levels(design, terms, factor.codes, factor.count).widened(factor.overlap)
            spread = _with_excess(spread, levels.with_at_most(most_freedom), independent)
    return spread.widened(design.overlap)


def _by_levels(design: Design, terms: Floats, codes: Ints, count: float = np.inf) -> Spread:
    """The spread if one factor's levels were independent, counting at most `count` of them."""
    balance = ClusterSizes.of_units(summed(design.unit_weights, codes), design.rows)
    return Spread.of_independent(summed(terms, codes), balance.with_at_most(count - 1))


def _with_crossed(
    spread: Spread, design: Design, terms: Floats, sampled: Ints, factor: Factor
) -> Spread:
    if factor.codes.min() == factor.codes.max():
        return spread
    cells = _by_levels(design, terms, numbered(sampled, factor.codes)[0])
    return _with_excess(spread, _by_levels(design, terms, factor.codes), cells.standard_error**2)


def _with_excess(spread: Spread, levels: Spread, counted: Any) -> Spread:
    """Add the variance of another factor's levels to a spread, less the part that is `counted`
    already.
    """
    excess = np.maximum(levels.standard_error**2 - counted, 0)
    return spread.plus(excess, levels.degrees_of_freedom)


def _of_resamples(design: Design, terms: Floats) -> Spread:
    """The spread of bootstrap resamples, of which some may be undefined.

    Distances are bounds on the error, and never negative.
    """
    if design.terms == "distances":
        error = upper_quantile(np.abs(terms), 0.95) / ndtri(0.975)
    else:
        is_defined = np.isfinite(terms)
        error = np.sqrt((np.where(is_defined, terms, 0) ** 2).sum(axis=-1) / is_defined.sum(-1))
    return Spread(error, design.balance.inflation, design.balance.degrees_of_freedom)


@np.errstate(all="ignore")
def _over_time(design: Design, timeline: Timeline, terms: Floats) -> Spread:
    """The spread of terms that are ordered in time.

    Of several ways to lay out time, the widest counts.
    """
    flat = terms.reshape(-1, design.size)
    widest = np.zeros((len(Spread._fields), len(flat)))
    for axis in timeline.axes(design.unit_weights):
        spread = _by_cosines(design, timeline, axis, flat)
        blocks = timeline.blocks(axis)
        crossed = list(design.crossed)
        if axis.steps / (blocks.max() + 1) < TIMES_IN_A_BLOCK * timeline.cycle:
            # In a short series, the same hour of each day is alike too.
            crossed.insert(0, Factor("phase", timeline.places[timeline.step] % timeline.cycle))
        for factor in crossed:
            spread = _with_crossed(spread, design, flat, blocks, factor)
        fields = np.array(np.broadcast_arrays(*spread))
        is_wider = ~(spread.standard_error < Spread._make(widest).standard_error)
        widest[:, is_wider] = fields[:, is_wider]
    return Spread._make(widest.reshape(-1, *terms.shape[:-1]))


def _by_cosines(design: Design, timeline: Timeline, axis: Axis, terms: Floats) -> Spread:
    by_step = summed(terms, timeline.step)
    stretches = axis.cut(_MOST_STRETCHES)
    weights = design.unit_weights
    places = summed(weights * axis.share, stretches) / summed(weights, stretches)
    least_time = max(PILOT_SHARE * timeline.error_time, CYCLE_FACTOR * timeline.seasonal_time)
    n_cosines = cosines.count_cosines(
        axis.steps, np.fmax(autocorrelation_time(by_step), least_time)
    )
    variance, n_cosines = cosines.cosine_variance(summed(terms, stretches), places, n_cosines)
    # As n/(n − 1) does for independent steps. Influences fall that short for a curved metric.
    inflation = (1 + timeline.error_time / axis.steps) ** 0.5
    # So few waves cannot show a skew. That of the steps grows with their dependence.
    error, skew = error_and_skew(by_step)
    skew = SKEW_OVER_TIME * skew * np.fmax(np.sqrt(variance) * inflation / error, 1)
    return Spread(np.sqrt(variance), inflation, n_cosines, skew.clip(-1, 1), n_cosines=n_cosines)


def _with_retraining(spread: Spread, design: Design, retraining: Retraining) -> Spread:
    """The runs' values differ because training is random, and because each is judged on a sample
    of units. The second is counted already.
    """
    effects, noise, runs = retraining
    from_units = (spread_of(design, np.moveaxis(noise, -2, 0)).error ** 2).sum(axis=0)
    spread = spread.widened(_for_folds(design.training, spread, from_units, runs))
    # Few runs often agree by luck, so a little less than the units' part is taken off.
    counted = from_units * (1 - 1 / runs)
    excess = np.maximum((effects**2).sum(axis=-1) - counted, 0)
    both = spread.plus(excess, np.maximum(runs - 1, 1))
    before, after = (x.t_critical(0.95) * x.standard_error for x in (spread, both))
    share = np.where(after > 0, 1 - (before / after) ** 2, 0)
    return both._replace(retraining=share, of_runs=excess, of_runs_on_rows=counted)


def _for_folds(training: Training, spread: Spread, from_units: Floats, runs: Floats) -> Any:
    """The factor on the rows' variance. Repeats on other splits measure it, as
    1 + (K − 1)·within/between, up to `FOLD_VARIANCE`.

    "Within" is the variance of a row's loss over the repeats, which comes from swapping a K-th
    of the training rows. "Between" is that of the rows' means. It is a heuristic of ours,
    checked by the study's section "folds".
    """
    if not training.are_folds:
        return 1
    if not training.resplit_folds:
        return FOLD_VARIANCE
    within = (training.resplit_folds - 1) * runs * from_units
    measured = 1 + within / np.where(spread.error > 0, spread.error**2, 1)
    return np.where(runs > 1, np.minimum(measured, FOLD_VARIANCE), FOLD_VARIANCE)
