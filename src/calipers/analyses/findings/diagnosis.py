"""What is wrong with a model, in words: the fact, its yardstick, and the next step.

A finding needs a test that respects clusters, at 1%, and an effect large enough to matter. Causes
are tried from the most specific to the most general, and each is taken out of the rows before the
next is tried, so that one cause gives one finding.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, pdtrc

from calipers.analyses.findings.evidence import SIGNIFICANCE, Evidence, Misses, times
from calipers.data.dataset import Dataset
from calipers.data.predictions import Ensemble, Normal, Point, Quantiles, z_of
from calipers.metrics import accuracy, calibration, uncertainty
from calipers.metrics.rows import Rows
from calipers.results.rows import Finding
from calipers.typing import Bools, Floats

ORDER = [
    "no_better_than_mean",
    "spread_looks_like_variance",
    "spread_looks_like_std",
    "biased",
    "intervals_too_narrow",
    "uncertainty_uninformative",
    "group_undercovered",
    "heavy_tails",
    "intervals_too_wide",
]
FEWEST_ROWS = 10
# Effects that matter: a bias in standard deviations of the error; a factor on the error bars.
LEAST_BIAS = 0.2
LEAST_FACTOR = 1.15
FAR_OUT = 4.0
REPAIR = "`calipers recalibrate fit` repairs that."


def findings(data: Dataset, models: dict[str, Rows]) -> tuple[Finding, ...]:
    evidence = Evidence(data)
    if len(data) < FEWEST_ROWS or not evidence.design.shows_spread:
        return ()
    with np.errstate(all="ignore"):
        found = [
            Finding(model, code, message)
            for model, rows in models.items()
            for code, message in _diagnose(rows, data, evidence)
        ]
    return tuple(sorted(found, key=lambda finding: ORDER.index(finding.code)))


def _diagnose(rows: Rows, data: Dataset, evidence: Evidence) -> Iterator[tuple[str, str]]:
    offset = 0.0
    if rows.prediction._offers("mean"):
        offset = _bias(rows, evidence)
        if useless := _no_better_than_mean(rows, offset, evidence):
            yield "no_better_than_mean", useless
        elif offset:
            yield "biased", _biased(rows, offset, evidence)
    level = rows.prediction._usual_level
    if level is None:
        return
    actual = Misses.of(rows, level, 0.0, evidence)
    misses = Misses.of(rows, level, offset, evidence) if offset else actual

    if misread := _misread_spread(rows, offset, misses, actual):
        yield misread
        return
    if data.groups is not None:
        failing = _failing_groups(misses, data)
        others = np.ones(len(rows), dtype=bool)
        for at in failing.values():
            others[at] = False
        if failing and others.mean() >= 0.5 and not misses.among(others).too_narrow(LEAST_FACTOR):
            yield "group_undercovered", _groups_message(failing, misses)
            misses = misses.among(others)
    if useless := _uninformative(rows, actual, evidence):
        yield "uncertainty_uninformative", useless
        # A spread that varies at random makes misses by itself. Only its overall size is left.
        size = math.sqrt(
            evidence.mean((rows.error - offset) ** 2) / evidence.mean(rows.prediction.var)
        )
        if 1 / LEAST_FACTOR**2 < size < LEAST_FACTOR**2:
            return
    elif (far := _far_rows(rows, misses)) is not None:
        yield "heavy_tails", _far_message(far, misses, data)
        misses = misses.among(~far)
    if misses.too_narrow(LEAST_FACTOR) and actual.too_narrow(1):
        yield "intervals_too_narrow", _narrow_message(rows, actual, misses)
    elif wide := _too_wide(rows, actual):
        yield "intervals_too_wide", wide


def _bias(rows: Rows, evidence: Evidence) -> float:
    """The mean error, if it is both sure and large. Otherwise 0.

    Quantiles predict a median, which under skew is rightly not the mean. They get the median error.
    """
    offset, error = evidence.mean_and_error(rows.error)
    scatter = math.sqrt(evidence.mean((rows.error - offset) ** 2))
    lean = offset
    if isinstance(rows.prediction, Quantiles):
        lean, error = evidence.mean_and_error(np.sign(rows.error))
        offset = evidence.quantile(rows.error, 0.5)
    rounding = 1e-12 * float(np.abs(rows.targets).max())
    sure = abs(lean) > evidence.critical * error
    return offset if sure and abs(offset) > max(LEAST_BIAS * scatter, rounding) else 0.0


def _biased(rows: Rows, offset: float, evidence: Evidence) -> str:
    side, chance = "high" if offset > 0 else "low", evidence.mean_and_error(rows.error)[1]
    fact = (
        f"the predictions are too {side} by {abs(offset):.3g} on average, against an RMSE of "
        f"{accuracy.rmse.value(rows):.3g}; chance would explain up to "
        f"{evidence.critical * chance:.2g}."
    )
    if isinstance(rows.prediction, Quantiles):
        fact = (
            f"the predicted medians are too {side} by about {abs(offset):.3g}; they are so in "
            f"{evidence.mean(rows.error * offset > 0):.0%} of the rows, where half would be right."
        )
    return f"{fact} Look for a shift between the training data and these rows, or correct for it."


def _no_better_than_mean(rows: Rows, offset: float, evidence: Evidence) -> str | None:
    """R² is at most 0.01 and surely below 0.1, and not merely because of an offset."""
    r2 = accuracy.r2.value(rows)
    if not r2 <= 0.01:
        return None
    squares = (rows.targets - evidence.mean(rows.targets)) ** 2
    gain, error = evidence.mean_and_error(0.9 * squares - rows.squared_error)
    # Skewed targets blur that test. But R² is never above twice the ratio of the two spreads.
    is_flat = rows.prediction.mean.std() < 0.01 * rows.targets.std()
    sure = is_flat or gain + evidence.critical * error <= 0
    shifted = Rows(rows.targets, Point._of(mean=rows.prediction.mean - offset), rows.weights)
    if not sure or accuracy.r2.value(shifted) > 0.1:
        return None
    return (
        f"its RMSE is {accuracy.rmse.value(rows):.3g}, and always predicting the targets' mean "
        f"gives {math.sqrt(evidence.mean(squares)):.3g} (R² = {r2:.2g}). Do not trust its values. "
        "Check the units and the matching of rows; Spearman tells if its order is still of use."
    )


def _misread_spread(
    rows: Rows, offset: float, misses: Misses, actual: Misses
) -> tuple[str, str] | None:
    """The bars are off, but are right if the column is read the other way, which fits best."""
    prediction = rows.prediction
    off = misses.too_narrow(LEAST_FACTOR**2) or misses.too_wide(LEAST_FACTOR**2)
    if not isinstance(prediction, Normal) or not off or not prediction.std.all():
        return None
    given = "std" if "std" in prediction._given else "var"
    other = "var" if given == "std" else "std"
    mean, evidence = prediction.mean - offset, misses.evidence

    def read(**spread: Floats) -> Rows:
        return Rows(rows.targets, Normal._of(mean=mean, **spread), rows.weights)

    reread = read(**{other: prediction._given[given]})
    factor = math.sqrt(evidence.mean((mean - rows.targets) ** 2 / prediction.var))
    rescaled = uncertainty.nll.value(read(std=factor * prediction.std))
    mended = Misses.of(reread, misses.level, 0.0, evidence)
    if (
        mended.too_narrow(LEAST_FACTOR)
        or mended.too_wide(LEAST_FACTOR)
        or not 1 / LEAST_FACTOR**2 < calibration.mean_squared_z.value(reread) < LEAST_FACTOR**2
        or not uncertainty.nll.value(reread) <= rescaled + 3 / evidence.design.units
    ):
        return None
    words = {"std": "standard deviations", "var": "variances"}
    return (
        "spread_looks_like_variance" if other == "var" else "spread_looks_like_std",
        f"read as {words[given]}, {actual.statement} Read as {words[other]}, the same numbers "
        f"hold {mended.share:.0%}. If that is what they are, pass them as {other}= or --{other}. "
        f"If not, {REPAIR}",
    )


def _failing_groups(misses: Misses, data: Dataset) -> dict[str, np.ndarray]:
    assert data.groups is not None
    groups = data.groups.rows_by_name()
    significance = SIGNIFICANCE / len(groups)
    return {
        name: at
        for name, at in groups.items()
        if misses.among(at).too_narrow(LEAST_FACTOR**2, significance)
    }


def _groups_message(failing: dict[str, np.ndarray], misses: Misses) -> str:
    parts = sorted(
        ((misses.among(at), name) for name, at in failing.items()), key=lambda p: p[0].share
    )
    (worst, name), others = parts[0], [f'"{name}" ({part.share:.0%})' for part, name in parts[1:]]
    more = f" They also fail in {', '.join(others[:3])}{', ...' * (len(others) > 3)}."
    return (
        f'in group "{name}", {worst.statement}{more if others else ""} In the other groups they '
        "hold. `calipers recalibrate fit --method conformal --by` repairs each group on its own."
    )


def _uninformative(rows: Rows, actual: Misses, evidence: Evidence) -> str | None:
    """Spread and error hardly correlate, and surely less than if the spread were right."""
    if not rows.prediction._offers("std"):
        return None
    observed = uncertainty.residual_spearman.value(rows)
    if not observed < 0.1:
        return None
    # What this spread would reach if it were right: each of 64 of its values meets 64 even draws.
    steps = (np.arange(64) + 0.5) / 64
    stds = rows.prediction.std[rows.by_std.rows[(steps * len(rows)).astype(np.intp)]].repeat(64)
    ideal = Rows(stds * np.tile(ndtri(0.5 + steps / 2), 64), Normal._of(mean=0 * stds, std=stds))
    expected = uncertainty.residual_spearman.value(ideal)
    a, b = (order.mid_ranks() / len(rows) - 0.5 for order in (rows.by_std, rows.by_absolute_error))
    error = 12 * evidence.mean_and_error(a * b)[1]
    if not (expected > max(0.1, 3 * observed, observed + evidence.critical * error)):
        return None
    return (
        f"the spread varies from row to row, but its rank correlation with the error is "
        f"{observed:.2f}; a spread like this that was right would reach about {expected:.2f}. Do "
        f"not use it to rank rows by risk. Its {actual.level:.0%} intervals hold "
        f"{actual.share:.0%}; `calipers recalibrate fit --method affine` evens it out."
    )


def _bulk_factor(misses: Misses) -> float:
    """How much wider normal error bars must be to fit four rows in five."""
    return max(1.0, misses.quantile(0.8) * z_of(misses.level) / z_of(0.8))


def _far_rows(rows: Rows, misses: Misses) -> Bools | None:
    """Rows far outside their bars, even when the bars are widened to fit the bulk of the rows."""
    if not rows.prediction._offers("density"):
        return None
    sigmas = misses.ratio * z_of(misses.level)
    far = misses.kept & (sigmas > FAR_OUT)
    if not far.any():
        return None
    bulk = _bulk_factor(misses)
    far &= sigmas > FAR_OUT * bulk
    chance = math.erfc(FAR_OUT / math.sqrt(2))
    if isinstance(rows.prediction, Ensemble):  # A mixture may have foreseen these tails.
        far[far] = rows.prediction[far]._central_level(rows.targets[far]) > 1 - chance
    events, expected = misses.evidence.clusters_among(far), chance * misses.kept.sum()
    if not events:
        return None
    many = events > max(1, 10 * expected) and pdtrc(events - 1, expected) < SIGNIFICANCE / 10
    return far if many or sigmas[far].max() > 2 * FAR_OUT * bulk else None


def _far_message(far: Bools, misses: Misses, data: Dataset) -> str:
    at = np.flatnonzero(far)
    worst = at[np.argsort(-misses.ratio[at], kind="stable")[:3]]
    bulk = _bulk_factor(misses)
    sigmas = misses.ratio[worst] * z_of(misses.level) / bulk
    widened = f"with the bars widened {times(bulk)} times to fit most rows, " * (bulk >= 1.05)
    named = ", ".join(
        f"{data.name_of(row)} ({f'{size:.3g}σ' if size < math.inf else 'with no spread'})"
        for row, size in zip(worst.tolist(), sigmas, strict=True)
    )
    return (
        f"{widened}{len(at):,} of {len(far):,} rows {'misses' if len(at) == 1 else 'miss'} by over "
        f"{FAR_OUT:g} standard deviations, as 1 in 16,000 would under normal errors. The worst: "
        f"{named}. Check those rows. If they are right, use conformal intervals, which "
        "assume no shape: `calipers recalibrate fit --method conformal`."
    )


def _narrow_message(rows: Rows, actual: Misses, misses: Misses) -> str:
    prediction, factor = rows.prediction, misses.factor
    size = f"They are about {times(factor)} times too narrow."
    if math.isinf(factor):
        return f"{actual.statement} Many that miss have no width at all, so no factor mends them."
    if factor > 100:
        return f"{actual.statement} {size} Check that all columns are in the same units."
    if isinstance(prediction, Ensemble) and not prediction._offers("density"):
        members = prediction._members.shape[1]
        reach = actual.level * (members - 1) / (members + 1)
        if reach < actual.level - 0.01:
            size += f" Even {members} perfect members would hold only {reach:.0%}."
    if not isinstance(prediction, Normal):
        return f"{actual.statement} {size} {REPAIR.replace('fit', 'fit --method conformal')}"
    return f"{actual.statement} {size} {REPAIR}"


def _too_wide(rows: Rows, actual: Misses) -> str | None:
    if not actual.too_wide(LEAST_FACTOR):
        return None
    shown = actual if actual.surely_over(SIGNIFICANCE) else actual.halved()
    repair = (
        REPAIR
        if isinstance(rows.prediction, Normal)
        else REPAIR.replace("fit", "fit --method conformal")
    )
    if not actual.factor:
        return f"{shown.statement} The errors are zero: check that the targets did not leak."
    return f"{shown.statement} They are about {times(1 / actual.factor)} times too wide. {repair}"
