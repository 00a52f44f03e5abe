"""Stored runs as datasets, for `score`, `compare`, `leaderboard` and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

from calipers.analyses.assessment import assess, by_model
from calipers.analyses.compare import compared, judge_of
from calipers.analyses.judging import Rules
from calipers.analyses.judging.rules import on_shared_levels
from calipers.analyses.leaderboard import Averaging, rank_dataset
from calipers.analyses.preparation import prepared
from calipers.analyses.score import scores_of
from calipers.data.dataset import Dataset, Origin, Role
from calipers.data.labels import as_labels
from calipers.data.missing import Gap, Missing, Policy
from calipers.data.notes import Note
from calipers.data.observations import Observations
from calipers.data.resolution import resolve, rows_of
from calipers.errors import InputError, listed
from calipers.inference.settings import Settings
from calipers.metrics import accuracy, lookup
from calipers.metrics.functions import custom
from calipers.metrics.lookup import MetricLike, Metrics, Plan
from calipers.metrics.record import Metric
from calipers.results.leaderboard import Leaderboard
from calipers.results.result import joined
from calipers.results.scores import Comparison, Scores
from calipers.results.settings import ComparisonSettings
from calipers.results.wording import code_of
from calipers.suites.queries import ERROR_METRICS, Queries, spread_metrics
from calipers.suites.views import are_alike

_DIR_ACC = replace(accuracy.direction_accuracy, name="dir_acc")

# What runs must share to be compared, and its name in a message.
_MUST_AGREE = {
    "suite": "suite",
    "n_queries": "number of queries",
    "fingerprint": "data's fingerprint",
    "dir_target": "dir_target",
    "view": "view",
}


class Stored(Protocol):
    baseline: str
    suite: str
    view: str
    dir_target: str
    _queries: Queries | None


Runs: TypeAlias = Iterable[Stored] | Mapping[str, Stored]


class ScoredRows(NamedTuple):
    """The errors, or the direction, which has rows of its own."""

    data: Dataset
    plan: Plan

    @property
    def shared(self) -> list[Metric]:
        """The metrics that every model has."""
        return [
            m
            for m, models in self.plan
            if len(models) == len(self.data.models) and not m.describes_targets
        ]


def score_runs(runs: Runs, metrics: Metrics, settings: Settings) -> Scores:
    return _joined([_scores(part, settings) for part in _parts(runs, metrics)])


def _scores(part: ScoredRows, settings: Settings) -> Scores:
    data, layout = prepared(part.data, settings)
    return scores_of(data, layout, part.plan, assess(layout, part.plan), settings)


def compare_runs(
    runs: Runs,
    *,
    baseline: str | None = None,
    margin: Mapping[str, float | str] | None = None,
    metrics: Metrics = None,
    independent: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
) -> Comparison:
    """Compare runs over one suite from their stored predictions, as `calipers.compare` does.

    Args:
        runs: `Results`, or a mapping from names to them. The other arguments are `compare`'s.

    Returns:
        A `Comparison`.

    Examples:
        >>> from types import SimpleNamespace
        >>> suite = [SimpleNamespace(x=x, y_true=[2 * x]) for x in range(30)]
        >>> runs = {k: cp.evaluation.evaluate(lambda e: [k * e.x], suite) for k in (2, 3)}
        >>> cp.evaluation.compare_runs(runs)["rmse"].verdict
        'a_better'
    """
    settings = Settings.of(confidence_level, n_resamples, rng, independent=independent)
    return compare_saved(runs, metrics, settings, Rules(baseline, margin))


def compare_saved(runs: Runs, metrics: Metrics, settings: Settings, rules: Rules) -> Comparison:
    _check_leading(runs := _reusable(runs), metrics := lookup.reusable(metrics))
    if (comparison := judged(runs, metrics, settings, rules)[1]) is None:
        raise InputError("these runs share no metric. Give each a mean, or the same levels.")
    return comparison


def _reusable(runs: Runs) -> Runs:
    return runs if isinstance(runs, Mapping) else list(runs)


def _check_leading(runs: Runs, metrics: Metrics) -> None:
    """The verdict and the gate go by the first metric, so no other may take its place."""
    named = [] if lookup.is_open(metrics) else lookup.items(metrics)
    if named and named[0] != _DIR_ACC.key:
        lookup.plan(named[:1], dataset_of(runs))


def judged(
    runs: Runs, metrics: Metrics, settings: Settings, rules: Rules
) -> tuple[Scores, Comparison | None]:
    """Each model's own scores; and the comparison by those that all have."""
    scores, found = [], []
    for part, part_rules in _contests(runs, metrics, rules):
        if not part.shared:
            scores.append(_scores(part, settings))
            continue
        data, layout = prepared(part.data, settings)
        both = compared(data, layout, part.plan, judge_of(data, layout, part.shared, part_rules))
        scores.append(both[0])
        found.append(both[1])
    if not found:
        return _joined(scores), None
    both_ways = {
        key: {k: x for comparison in found for k, x in comparison.settings[key].items()}
        for key in ("margin", "better")
    }
    rows = tuple(row for comparison in found for row in comparison.rows)
    return _joined(scores), Comparison(
        rows,
        _joined([comparison.scores for comparison in found]),
        cast(ComparisonSettings, found[0].settings | both_ways),
        found[0].chosen,
    )


def rank_runs(
    runs: Runs,
    metrics: Metrics,
    settings: Settings,
    rules: Rules,
    how: Averaging,
    allows_gaps: bool,
) -> Leaderboard:
    """The structures are the tasks. Only errors have ratios."""
    _check_leading(runs := _reusable(runs), metrics := lookup.reusable(metrics))
    boards = [
        rank_dataset(resolve(part.data, Policy(allows_gaps)), usable, settings, part_rules, how)
        for part, part_rules in _contests(runs, metrics, rules, allows_gaps)
        if (
            usable := [m for m in part.shared if how.aggregate != "geometric" or m.power or metrics]
        )
    ]
    if not boards:
        raise InputError("these runs share no metric. Give each a mean, or the same levels.")
    return replace(joined(boards), notes=_notes(boards), findings=boards[0].findings)


def _contests(
    runs: Runs, metrics: Metrics, rules: Rules, keeps_gaps: bool = False
) -> Iterator[tuple[ScoredRows, Rules]]:
    parts = _parts(runs, metrics, keeps_gaps or bool(rules.pairwise))
    for part in parts:
        part.plan[:] = [
            (on_shared_levels(m, part.data) if m in part.shared else m, models)
            for m, models in part.plan
        ]
    every = [metric.key for part in parts for metric in part.shared]
    return ((part, rules.of_part([m.key for m in part.shared], every)) for part in parts)


def _joined(parts: list[Scores]) -> Scores:
    models = dict.fromkeys(row.model for part in parts for row in part)
    places = {(row.scope, row.group): at for at, row in enumerate(max(parts, key=_count_groups))}
    rows = sorted(
        (row for part in parts for row in part), key=lambda row: places[row.scope, row.group]
    )
    records = {key: record for part in parts for key, record in part._metrics.items()}
    return replace(parts[0], rows=by_model(rows, models), notes=_notes(parts), _metrics=records)


def _notes(parts: Sequence[Scores | Leaderboard]) -> tuple[str, ...]:
    """The first part's, and those of another kind."""
    first, *others = (part.notes for part in parts)
    return *first, *(x for notes in others for x in notes if code_of(x) not in map(code_of, first))


def _count_groups(scores: Scores) -> int:
    return len({row.group for row in scores})


def dataset_of(runs: Runs, pairwise: bool = False) -> Dataset:
    """The queries that have a finite prediction from every run; or each run on all that it has."""
    return _of_errors(*_queries_by_name(runs), pairwise)


def _of_errors(queries: dict[str, Queries], run: Stored, pairwise: bool) -> Dataset:
    first = next(iter(queries.values()))
    whole = _dataset(first, first.target, {name: x.predicted() for name, x in queries.items()}, run)
    gaps = [
        Gap(~x.finite, name, whole.name_of) for name, x in queries.items() if not x.finite.all()
    ]
    if not gaps:
        return whole
    is_lost = rows_of(gaps, len(whole))
    if is_lost.all():
        raise InputError("no query has a finite prediction from every run.")
    whose = "The errors of all models" if len(queries) > 1 else "The errors"
    note = Note(
        "nonfinite_queries",
        count=int(is_lost.sum()),
        models=[gap.model for gap in gaps],
        whose="Their errors" if pairwise else whose,
    )
    kept = resolve(replace(whole, missing=Missing(tuple(gaps))), Policy(True, pairwise))
    # How the runs were made has settled their gaps, so no analysis resolves them again.
    return replace(kept, notes=(note,), whole=None, policy=None)


def _dataset(rows: Queries, targets: Any, models: dict[str, Any], run: Stored) -> Dataset:
    groups, clusters = as_labels(rows.structure, "by"), as_labels(rows.simulation, "cluster")
    roles: dict[Role, Any] = {"by": groups} if groups.names else {}
    roles |= {"cluster": clusters} if len(clusters.names) < len(rows) else {}
    names = {"by": "structure"}
    origin = Origin(lambda row: f"episode {rows.episode[row]}", names, suite=about(run))
    return Dataset(Observations(targets), models, roles, origin=origin)


def about(run: Stored) -> dict[str, str]:
    """What a result keeps of how its runs were made."""
    return {"name": run.suite, "view": run.view, "dir_target": run.dir_target}


def _parts(runs: Runs, metrics: Metrics, keeps_gaps: bool = False) -> list[ScoredRows]:
    """In the order in which their metrics were named."""
    queries, run = _queries_by_name(runs)
    first = next(iter(queries.values()))
    errors = _of_errors(queries, run, keeps_gaps)
    effect = run.dir_target == "effect"
    signs = {name: of_run.directions(effect).prediction for name, of_run in queries.items()}
    direction = ScoredRows(
        _dataset(first, first.directions(effect).targets, signs, run), [(_DIR_ACC, list(signs))]
    )
    if lookup.is_open(metrics := lookup.reusable(metrics)):
        usual = [
            metric for prediction in errors.models.values() for metric in spread_metrics(prediction)
        ]
        usual += [metric for metric, _ in lookup.plan(metrics, errors)] if metrics else []
        plan = [entry for entry in _plan([*ERROR_METRICS, *usual], errors) if entry[1]]
        return [ScoredRows(errors, plan), direction]
    named = lookup.items(metrics)
    plan = _plan((item for item in named if item != _DIR_ACC.key), errors)
    for metric, models in plan:  # This refuses one that no model has.
        lookup.plan(metric, errors.with_models(models or errors.models))
        if lacking := [name for name in errors.models if name not in models]:
            errors = errors.noting(Note("not_for_all", metric=metric.key, models=lacking))
    parts = [ScoredRows(errors, plan)] * bool(plan) + [direction] * (_DIR_ACC.key in named)
    if not parts:
        raise InputError("metrics is empty. Leave it out to get the usual ones.")
    return parts[::-1] if named[0] == _DIR_ACC.key else parts


def _plan(metrics: Iterable[MetricLike], data: Dataset) -> Plan:
    """Each metric, with the models that it applies to."""
    known = {m.key: m for m in (lookup.known(item) or custom(item) for item in metrics)}  # type: ignore[arg-type]
    return [
        (m, [name for name, prediction in data.models.items() if m.applies_to(prediction)])
        for m in known.values()
    ]


def _queries_by_name(runs: Runs) -> tuple[dict[str, Queries], Stored]:
    """Each run's queries; and the first run, with which all agree in how they were made."""
    named = (
        list(runs.items()) if isinstance(runs, Mapping) else [(run.baseline, run) for run in runs]
    )
    if not named or len(dict(named)) < len(named):
        raise InputError(f"the runs need different names, and have {listed(n for n, _ in named)}.")
    first = named[0][1]
    queries = {}
    for name, run in named:
        if run._queries is None:
            raise InputError(f'the run "{name}" holds no predictions.')
        for key, what in _MUST_AGREE.items():
            both = getattr(run, key), getattr(first, key)
            if both[0] != both[1] and not (key == "view" and are_alike(*both)):
                raise InputError(
                    f'the runs "{named[0][0]}" and "{name}" cannot be compared, as their {what} '
                    f"differs: {both[1]} and {both[0]}. Run both in the same way, on one suite."
                )
        queries[name] = run._queries
    return queries, first
