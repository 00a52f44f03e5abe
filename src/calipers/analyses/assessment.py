"""The pipeline that `score`, `compare`, streams, recalibration and the report share."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from calipers.data import limits
from calipers.data.dataset import Dataset
from calipers.data.notes import Note
from calipers.errors import counted, warn
from calipers.inference.contrasts import Pairs, Tests, paired_tests
from calipers.inference.design import Settings
from calipers.inference.estimates import Estimates
from calipers.inference.intervals import Intervals, is_biased
from calipers.inference.layout import Layout
from calipers.metrics.lookup import Plan
from calipers.results.rows import Difference, Direction, Score, Verdict, or_none, shortfall
from calipers.results.wording import paragraph
from calipers.runtime.progress import progress


@dataclass(frozen=True)
class Comparing:
    """Which pairs of models to test. `margins` has each metric that is compared, by its key."""

    pairs: Pairs
    margins: Mapping[str, float | None]
    # For a metric of width: the models that cannot win by it, as their intervals fail.
    disqualified: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass
class Assessment:
    scores: list[Score] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    # Whether rows or retraining make most of the uncertainty, in the leading figures.
    source: Note | None = None


def assess(
    layout: Layout,
    plan: Plan,
    settings: Settings,
    maximize: bool,
    comparing: Comparing | None = None,
) -> Assessment:
    """Every metric of the plan, in every scope. The scores are by model, scope and metric."""
    most = max(len(models) for _, models in plan) * settings.n_resamples
    limits.check(most, limits.REPLICATES, "models times resamples", "Ask for fewer resamples.")
    design = layout.design
    if settings.n_resamples and design.noun == "cluster" and design.size < design.enough:
        warn(
            f"with only {counted(design.size, 'cluster')}, intervals are rough and may be too "
            f"narrow. They need about {design.enough}."
        )
    places = {None: -1} | {name: at for at, name in enumerate(layout.group_names)}

    def place(row: Score | Difference) -> int:
        return len(places) if row.scope == "mean_of_groups" else places[row.group]

    whole = Assessment()
    conclude = partial(concluded, settings=settings, maximize=maximize, comparing=comparing)
    with progress("Scoring", len(plan) * layout.steps) as advance:
        for metric, models in plan:
            differences = []
            for part in layout.for_metric(metric).evaluate(metric, models, conclude):
                whole.scores += part.scores
                whole.source = whole.source or part.source
                differences += part.differences
                advance(1)
            whole.differences += sorted(differences, key=place)
    whole.scores.sort(key=place)
    return whole


def by_model(scores: Iterable[Score], models: Iterable[str]) -> tuple[Score, ...]:
    places = {model: at for at, model in enumerate(models)}
    return tuple(sorted(scores, key=lambda score: places[score.model]))


@np.errstate(all="ignore")
def concluded(
    estimates: Estimates, settings: Settings, maximize: bool, comparing: Comparing | None = None
) -> Assessment:
    intervals = Intervals(estimates, settings.confidence_level)
    found = Assessment(list(_scores(estimates, intervals)))
    names, spread, what = estimates.models, intervals.spread, estimates.metric.key
    if comparing and estimates.metric.key in comparing.margins:
        tests = paired_tests(estimates, comparing.pairs, settings)
        names = [f"{names[a]} − {names[b]}" for a, b in zip(*comparing.pairs, strict=True)]
        spread, what = tests.spread, f"the differences of {what}"
        judge = _Judge(estimates, intervals, estimates.metric.direction(maximize), settings)
        margin = comparing.margins[estimates.metric.key]
        barred = comparing.disqualified.get(estimates.metric.key, ())
        found.differences = list(judge.differences(comparing.pairs, tests, margin, barred))
    is_retrained = estimates.retraining and (estimates.retraining.runs > 1).any()
    if spread and is_retrained and estimates.subsets[0].scope != "group":
        found.source = _main_source(
            names, np.where(spread.error > 0, spread.retraining, np.nan), what
        )
    return found


def _main_source(names: Sequence[str], of_retraining: Any, what: str) -> Note | None:
    shares = {x: y for x, y in zip(names, of_retraining[:, 0].tolist(), strict=True) if y >= 0}
    if not shares:
        return None
    least, most = min(shares.values()), max(shares.values())
    if most < 0.5:
        return Note("mostly_rows", most=max(most, 0.01), what=what)
    if least >= 0.5:
        return Note("mostly_runs", least=min(least, 0.99), what=what)
    runs = [name for name, share in shares.items() if share >= 0.5]
    return Note("rows_and_runs", least=least, most=most, what=what, runs=runs)


def _scores(estimates: Estimates, intervals: Intervals) -> Iterator[Score]:
    reference = np.full((*estimates.values.shape, 3), np.nan)
    if estimates.reference is not None:
        reference = np.where(np.isfinite(estimates.values)[..., None], estimates.reference, np.nan)
        if estimates.metric.no_interval and estimates.design.unit is not None:
            for at in np.ndindex(estimates.values.shape):
                intervals.notes[at].append(Note("independent_reference"))
    columns = (
        *(estimates.values, intervals.low, intervals.high, intervals.error, estimates.rows),
        *(intervals.method, reference[..., 0], reference[..., 2]),
    )
    key = estimates.metric.key
    for m, model in enumerate(estimates.models):
        cells = zip(estimates.subsets, *(column[m].tolist() for column in columns), strict=True)
        for s, (subset, value, low, high, error, n, method, least, most) in enumerate(cells):
            notes = intervals.notes.get((m, s))
            yield Score(
                model=model,
                scope=subset.scope,
                group=subset.group,
                metric=key,
                value=value,
                low=or_none(low),
                high=or_none(high),
                standard_error=or_none(error),
                n=n,
                method=method,
                reference_low=or_none(least),
                reference_high=or_none(most),
                note=paragraph(notes) if notes else None,
            )


@dataclass
class _Judge:
    """Turns the tests of one metric into rows with verdicts."""

    estimates: Estimates
    intervals: Intervals
    better: Direction
    settings: Settings

    def differences(
        self, pairs: Pairs, tests: Tests, margin: float | None, barred: Sequence[str]
    ) -> Iterator[Difference]:
        estimates, common = self.estimates, self._common_notes()
        values, rows = estimates.values.T.tolist(), estimates.rows.T.tolist()
        biased = np.zeros(estimates.values.shape, dtype=bool)
        if self.intervals.spread and estimates.subsets[0].scope == "mean_of_groups":
            biased = is_biased(estimates, self.intervals.spread)
        for s, subset in enumerate(estimates.subsets):
            columns = (*pairs, *(column[:, s] for column in tests[:5]))
            for a, b, difference, low, high, p, p_adjusted in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                if math.isfinite(difference):
                    notes = self._notes(low, high, biased[a, s] or biased[b, s]) + common
                else:
                    lacking = b if math.isfinite(values[s][a]) else a
                    notes = [Note("no_finite_value", model=estimates.models[lacking])]
                    notes += estimates.notes.get((lacking, s), [])
                pair, bounds = (values[s][a], values[s][b]), (low, high)
                found = verdict(pair, bounds, p_adjusted, self.better, margin, self.settings)
                if barred and estimates.models[a if difference < 0 else b] in barred:
                    found, notes = "undecided", [Note("bars_fail")]
                yield Difference(
                    model_a=estimates.models[a],
                    model_b=estimates.models[b],
                    scope=subset.scope,
                    group=subset.group,
                    metric=estimates.metric.key,
                    difference=difference,
                    low=or_none(low),
                    high=or_none(high),
                    p_value=or_none(p),
                    p_adjusted=or_none(p_adjusted),
                    verdict=found,
                    n=rows[s][a],
                    note=paragraph(notes) if notes else None,
                )

    def _common_notes(self) -> list[Note]:
        estimates, notes = self.estimates, []
        is_tested = estimates.deviations is not None
        if is_tested and estimates.design.least_p_value > 1 - self.settings.confidence_level:
            notes.append(Note("never_sure", noun=estimates.design.noun))
        if estimates.metric.caveat:
            notes.append(Note("caveat", text=estimates.metric.caveat))
        if self.better is None:
            notes.append(Note("no_direction"))
        elif isinstance(self.better, float):
            notes.append(Note("nearer_ideal", ideal=self.better))
        return notes

    def _notes(self, low: float, high: float, is_biased: bool) -> list[Note]:
        estimates, noun = self.estimates, self.estimates.design.noun
        if estimates.why_not:
            return [estimates.why_not]
        if math.isnan(low) and self.settings.n_resamples:
            shows_spread = np.all(estimates.design.shows_spread)
            return [Note("untested") if shows_spread else Note("one_unit", noun=noun)]
        notes = [Note("small_slices")] if is_biased else []
        return notes + ([Note("no_width", noun=noun)] if low == high else [])


def verdict(
    values: Sequence[float],
    bounds: tuple[float, float],
    p_adjusted: float,
    better: Direction,
    margin: float | None,
    settings: Settings,
) -> Verdict:
    if margin and -margin < bounds[0] and bounds[1] < margin:
        return "equivalent"
    if better is not None and p_adjusted <= settings.significance:
        a_wins = shortfall(values[0], better) < shortfall(values[1], better)
        return "a_better" if a_wins else "b_better"
    return "undecided"


def recorded(data: Dataset, layout: Layout, settings: Settings) -> dict[str, Any]:
    """What a result keeps of how it was made."""
    clusters = data.roles.get("cluster")
    return asdict(settings) | {
        "maximize": data.maximize,
        "clustered": clusters is not None,
        "n_clusters": None if clusters is None else len(clusters.names),
        "weighted": data.weights is not None,
        "covers": layout.covers(),
        "columns": data.origin.column_names,
    }
