"""Terms: each unit's part in the error of each model's value.

They are linear. A weighted sum of estimates, such as a difference or a mean of groups, has the
weighted sum of their terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from calipers.inference.training import Training
from calipers.typing import Floats

# Ours: checked by the study's section "uneven".
PRIOR_RUNS = 2


class Retraining(NamedTuple):
    """The terms along the runs. Draws with the same label have the same place, which pairs them."""

    # Each draw's departure from the mean, scaled so that their squares sum to its variance.
    effects: Floats  # (..., draws)
    # Each unit's influence on those effects.
    noise: Floats  # (..., draws, units)
    runs: Floats  # (...)

    @classmethod
    def of(
        cls, values: Floats, influences: Floats, has_run: Floats, training: Training
    ) -> "Retraining":
        """The terms of retraining, from each run's value and influences, which are 0 where there is
        no such run.

        A draw is the mean of its runs. Where several factors were drawn, their variances add.
        """
        if not training.factors:
            return cls._of_draws(values, influences, has_run)
        parts = []
        for members in (has_run[..., None, :] * factor for factor in training.factors):
            sizes = members.sum(axis=-1)
            shares = members / np.maximum(sizes, 1)[..., None]
            means = (shares @ values[..., None])[..., 0]
            parts.append(cls._of_draws(means, shares @ influences, 1.0 * (sizes > 0)))
        return cls.of_factors(parts)

    @classmethod
    def of_factors(cls, parts: "Sequence[Retraining]") -> "Retraining":
        """Their variances add, on the degrees of freedom of the one with the fewest draws."""
        effects, noise, counts = zip(*parts, strict=True)
        return cls(np.concatenate(effects, -1), np.concatenate(noise, -2), np.min(counts, axis=0))

    @classmethod
    def _of_draws(cls, values: Floats, influences: Floats, is_drawn: Floats) -> "Retraining":
        count = is_drawn.sum(axis=-1, keepdims=True)
        scale = is_drawn / np.sqrt(np.maximum(count * (count - 1), 1))
        effects = scale * (values - values.sum(axis=-1, keepdims=True) / count)
        mean_influence = influences.sum(axis=-2, keepdims=True) / count[..., None]
        return cls(effects, scale[..., None] * (influences - mean_influence), count[..., 0] * 1.0)

    def times(self, slope: Floats) -> "Retraining":
        return Retraining(
            self.effects * slope[..., None], self.noise * slope[..., None, None], self.runs
        )

    def combined(self, first: Any, second: Any, factors: tuple[Any, Any]) -> "Retraining":
        """A weighted sum of two models, which lie along the first axis."""
        (a, b), runs = _for_uneven_runs(self.effects, self.runs, (first, second), factors)
        return Retraining(
            a[..., None] * self.effects[first] + b[..., None] * self.effects[second],
            a[..., None, None] * self.noise[first] + b[..., None, None] * self.noise[second],
            runs,
        )


@dataclass(frozen=True)
class Variation:
    """How some estimates vary by chance."""

    # As (models, subsets, terms). NaN where a model has no value.
    terms: Floats
    retraining: Retraining | None = None
    # If the units are runs and the models have different ones: how many each model has.
    runs: Floats | None = None

    def times(self, slope: Floats) -> Self:
        """The terms of a smooth function of each estimate, by the delta method."""
        retraining = self.retraining and self.retraining.times(slope)
        return type(self)(self.terms * slope[..., None], retraining, self.runs)

    def of_models(self, models: list[int]) -> Self:
        retraining = self.retraining and Retraining._make(x[models] for x in self.retraining)
        runs = None if self.runs is None else self.runs[models]
        return type(self)(self.terms[models], retraining, runs)

    def combined(self, first: Any, second: Any, factors: tuple[Floats, Floats]) -> Self:
        """The terms of a weighted sum of two models, for many pairs at once."""
        retraining = self.retraining and self.retraining.combined(first, second, factors)
        runs = None
        if self.runs is not None:
            factors, runs = _for_uneven_runs(self.terms, self.runs, (first, second), factors)
        terms, other = self.terms[first], self.terms[second]
        terms *= factors[0][..., None]
        other *= factors[1][..., None]
        terms += other
        return type(self)(terms, retraining, runs)


@dataclass(frozen=True)
class Influences(Variation):
    """A term is one unit's part in the error, to first order: the infinitesimal jackknife."""

    # The ends of the bootstrap-t interval, where one was drawn. Otherwise NaN.
    studentised: Floats | None = None


@dataclass(frozen=True)
class Resamples(Variation):
    """A term is one bootstrap resample's value less the estimate. It is NaN if it is undefined."""


def _for_uneven_runs(
    effects: Floats, runs: Floats, pair: tuple[Any, Any], factors: tuple[Any, Any]
) -> tuple[tuple[Any, Any], Floats]:
    """The factors for two models' effects, and the number of runs that their sum is worth.

    A few runs may agree by luck, and would then win or lose by it. So the model with fewer is taken
    to vary at least as much as its variance does when moderated towards the other's (Smyth, 2004).
    That lends it `PRIOR_RUNS` degrees of freedom. A single run takes the other's variance.
    """
    counts = [runs[model] for model in pair]
    fewest, most = np.minimum(*counts), np.maximum(*counts)
    if (fewest == most).all():
        return factors, fewest
    squares = np.einsum("...d,...d->...", effects, effects) * runs
    first, second = (squares[model] * x**2 for model, x in zip(pair, factors, strict=True))
    first_has_more = counts[0] > counts[1]
    known, doubted = np.where(first_has_more, (first, second), (second, first))
    lent = np.where(fewest == 1, most - 1, np.minimum(most - fewest, PRIOR_RUNS))
    lacking = lent / np.maximum(fewest - 1 + lent, 1) * np.maximum(known - doubted, 0) / fewest
    # The better-known effects are scaled up to carry that variance too.
    scale = np.sqrt(1 + most * lacking / np.where(known > 0, known, 1))
    scales = np.where(first_has_more, scale, 1), np.where(first_has_more, 1, scale)
    return (factors[0] * scales[0], factors[1] * scales[1]), fewest + lent
