"""A selection: the picks, their forecast, and when that cannot be known."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from calipers.analyses.selection.arguments import (
    as_picks,
    leave_out_measured,
    pool_of,
    validation_of,
)
from calipers.analyses.selection.choice import Choice, centres
from calipers.analyses.selection.forecasting import BatchForecast
from calipers.analyses.selection.picking import (
    Picked,
    Pool,
    best_of,
    given,
    refuse_repeats,
    with_fdr,
    with_recall,
)
from calipers.analyses.selection.validation import ValidationTable
from calipers.analyses.structure import as_keywords, not_taken
from calipers.data import usage
from calipers.data.criteria import Hit
from calipers.data.dataset import Dataset
from calipers.data.logarithms import LOGARITHMS
from calipers.data.notes import Note
from calipers.data.predictions import Prediction
from calipers.errors import InputError
from calipers.inference.chances import HitModel
from calipers.inference.settings import Settings
from calipers.results.picks import Forecast, Pick
from calipers.results.selection import Selection
from calipers.results.settings import SelectionSettings
from calipers.results.wording import as_cause, worded
from calipers.runtime.progress import progress
from calipers.typing import ArrayLike, Floats, Ints

Columns = dict[str, list[Any]]


def select(
    pool: ArrayLike | Prediction | Dataset,
    k: int | None = None,
    *,
    validation: tuple[ArrayLike, ArrayLike | Prediction] | Dataset | None = None,
    hit: Hit = None,
    fdr: float | None = None,
    recall: float | None = None,
    picks: Iterable[Any] | None = None,
    exploration: float = 0,
    level: float = 0.9,
    cluster: ArrayLike = None,
    max_per_cluster: int | None = None,
    maximize: bool = True,
    independent: bool = False,
    confidence_level: float = 0.95,
    rng: Any = 0,
) -> Selection:
    """Pick the most promising candidates, and forecast what measuring them will give.

    The forecast comes from the validation rows that are like the picks, never from the model's own
    error bars.

    Args:
        pool: One model's prediction for each candidate, or scores on any scale; or a dataset.
            For several criteria, a frame with a column for each target.
        k: How many to pick. With `fdr`, the most.
        validation: `(targets, prediction)` of the same model on measured rows that it was not
            trained on; or a dataset, which may have clusters, runs (as the folds of a
            cross-validation) and rounds. If both have ids, or an index of names, measured
            candidates are not picked. For several criteria, two frames, with NaN for what was not
            measured.
        hit: A target at least this good is a hit. Or criteria such as `["logD>=1.5", "CL<=20"]`,
            all of which a hit meets. Candidates are then ranked by their chance of that.
        fdr: Pick the longest list of which, on average, at most this share are not hits.
        recall: Or the shortest list that, on average, keeps this share of the pool's hits.
        picks: Or forecast these candidates, which were chosen elsewhere: ids, or positions.
        exploration: How many standard deviations are added to each mean.
        level: The probability that each pick's interval holds its measurement.
        cluster: A label for each candidate, such as its site or scaffold.
        max_per_cluster: The most picks that may share a cluster.
        maximize: Whether high targets are the good ones.
        independent: Whether to infer no folds or clusters from the validation.
        confidence_level: How often the forecast's intervals should hold.
        rng: The seed that breaks ties.

    Returns:
        A `Selection`.

    Examples:
        >>> [pick.index for pick in cp.select([0.2, 0.9, 0.5], 2)]
        [1, 2]
    """
    choice = Choice.of(
        k,
        hit=hit,
        fdr=fdr,
        recall=recall,
        is_given=picks is not None,
        exploration=exploration,
        level=level,
        max_per_cluster=max_per_cluster,
        maximize=maximize,
    )
    candidates = pool_of(pool, choice, cluster, validation is not None)
    leave_out_measured(candidates, pool, validation)
    settings = Settings.of(confidence_level, 1, rng, independent=independent)
    chosen = None if picks is None else as_picks(picks)
    return select_from(candidates, validation_of(validation, choice), choice, settings, chosen)


@progress("Selecting")
def select_from(
    pool: Pool,
    validation: Dataset | None,
    choice: Choice,
    settings: Settings,
    chosen: Sequence[Any] | None = None,
) -> Selection:
    _check(pool, validation, choice)
    known = None if validation is None else ValidationTable.of(validation, choice, settings)
    hits = _hit_model(known, choice)
    values = [centres(prediction, "the pool") for prediction in pool.predictions]
    scores = [values[at] if sign > 0 else -values[at] for at, sign in choice.columns]
    merits = hits.merits_of(scores) if hits and choice.has_several else scores[0].copy()
    is_measured = _measured(pool, known.data if known else None)
    merits[is_measured] = -np.inf
    if len(is_measured) == len(pool):
        raise InputError("every candidate of the pool has been measured already.")
    picked = _picked(pool, merits, hits, choice, chosen, settings.generator("ties"))

    rows = picked.rows
    notes = [*pool.notes, *([*known.data.notes, *not_taken(known.data)] if known else [])]
    notes += [Note("already_measured", count=len(is_measured))] if len(is_measured) else []
    columns = _names_of(pool, rows, known, notes) | _predictions_of(pool, values, rows, choice)
    forecasts: tuple[Forecast, ...] = ()
    if known is None:
        notes.append(Note("no_validation"))
    else:
        level = settings.confidence_level
        forecast = BatchForecast(pool, scores, merits, rows, known, hits, choice, level)
        columns |= _forecasts_of_picks(forecast, notes)
        forecasts = tuple(forecast.forecasts())
    each = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    recorded = settings.recorded() | choice.recorded() | dict(picked.settings)
    recorded |= {"k": len(rows), "n_pool": len(pool) - len(is_measured)}
    recorded |= {"transform": pool.transform} | ({"pool": pool.file} if pool.file else {})
    recorded |= _of_validation(known, pool, choice)
    return Selection(
        tuple(Pick(rank, **fields) for rank, fields in enumerate(each, 1)),
        forecasts,
        tuple(map(worded, notes + picked.notes)),
        cast(SelectionSettings, recorded),
    )


def _check(pool: Pool, validation: Dataset | None, choice: Choice) -> None:
    if choice.max_per_cluster and not pool.has("cluster"):
        raise InputError("max_per_cluster needs each candidate's cluster (--cluster).")
    if (ids := pool.roles.get("id")) and len(ids.names) < len(ids):
        refuse_repeats(list(ids.texts()))
    if validation is None and (choice.has_several or choice.has_risk or choice.is_given):
        raise InputError("--fdr, --recall, --picks and several --hit each need a --validation.")
    if validation is None and choice.criteria:
        usage.warn_unused("hit", "without a validation there is no forecast")
    if validation is not None and validation.origin.transform != pool.transform:
        raise InputError("the pool and the validation must be read with the same transform.")
    for name in ("exploration", "max_per_cluster") if choice.is_given else ():
        if getattr(choice, name):
            usage.warn_unused(name, "the picks are given")


def _hit_model(known: ValidationTable | None, choice: Choice) -> HitModel | None:
    """A bare threshold only adds a forecast to the best k, and so these can do without it."""
    if known is None or not choice.criteria:
        return None
    if (obstacle := known.obstacle(choice.criteria)) is None:
        return HitModel(known.scores, known.outcomes)
    if choice.targets or choice.has_risk:
        raise InputError(as_cause(obstacle))
    return None


def _picked(
    pool: Pool,
    merits: Floats,
    hits: HitModel | None,
    choice: Choice,
    chosen: Sequence[Any] | None,
    rng: np.random.Generator,
) -> Picked:
    if chosen is not None:
        return given(pool, merits, chosen, choice.k)
    if hits and choice.fdr:
        return with_fdr(pool, merits, hits, choice, rng)
    if hits and choice.recall:
        return with_recall(pool, merits, hits, choice.recall, rng)
    assert choice.k
    scores = choice.scores(pool.predictions[0], merits)
    return best_of(pool, scores, choice.k, choice.max_per_cluster, rng)


def _names_of(pool: Pool, rows: Ints, known: ValidationTable | None, notes: list[Note]) -> Columns:
    ids: list[Any] = [None] * len(rows)
    if pool.naming and len(rows):
        ids = pool.labels(pool.naming, rows)
    if pool.has("id"):  # Of a very large file, only the picks' ids are read.
        refuse_repeats(ids)
    elif doubtful := _doubtful_names(ids, known.data if known else None):
        notes.append(Note("repeated_names", names=doubtful))
    return {"index": (rows if pool.positions is None else pool.positions[rows]).tolist(), "id": ids}


def _predictions_of(pool: Pool, values: list[Floats], rows: Ints, choice: Choice) -> Columns:
    predicted = _in_file_units(np.column_stack([x[rows] for x in values]), pool.transform)
    columns: Columns = {
        "prediction": [None] * len(rows) if values[1:] else predicted[:, 0].tolist()
    }
    if values[1:]:
        columns["predictions"] = [
            dict(zip(choice.targets, x, strict=True)) for x in predicted.tolist()
        ]
    return columns


def _in_file_units(values: Floats, transform: str | None) -> Floats:
    return LOGARITHMS[transform].back(values) if transform else values


def _forecasts_of_picks(forecast: BatchForecast, notes: list[Note]) -> Columns:
    choice, rows = forecast.choice, forecast.picks
    is_apart = any(note.code == "pool_apart" for note in forecast.reasons)
    if forecast.basis == "withheld" and (choice.has_risk or (choice.has_several and is_apart)):
        raise InputError(as_cause(forecast.reasons[0]))
    columns = Columns()
    if (chances := forecast.chances()) is not None:
        columns["chance"] = chances.tolist()
    if forecast.hits and choice.has_several:
        weakest = forecast.hits.each([scores[rows] for scores in forecast.scores]).argmin(axis=1)
        is_window = len(choice.targets) < len(choice.criteria)
        names = [str(x) if is_window else x.target for x in choice.criteria]
        columns["limiting"] = [names[at] for at in weakest]
    elif len(rows) and (ends := forecast.pick_intervals()) is not None:
        columns["low"], columns["high"] = _in_file_units(ends, forecast.pool.transform).tolist()
    elif len(rows) and forecast.basis != "withheld":
        needed = forecast.rows_for_intervals
        notes.append(Note("no_pick_intervals", level=choice.level, needed=needed))
    return columns


def _of_validation(known: ValidationTable | None, pool: Pool, choice: Choice) -> dict[str, Any]:
    """What the result records of the validation."""
    is_clustered = known is not None and known.clusters is not None
    if pool.has("cluster") and not (choice.max_per_cluster or choice.is_given or is_clustered):
        usage.warn_unused(
            "cluster", "only --max-per-cluster, or a validation that has clusters, would use it"
        )
    titles = {"id": pool.id_title} if pool.id_title else {}
    if known is None:
        return {"n_validation": 0, "inferred": {}, "columns": titles}
    return {
        "n_validation": len(known.scores if choice.has_several else known.data),
        "inferred": as_keywords(known.data),
        "columns": titles | known.data.origin.column_names,
    } | ({"sparse": True} if np.isnan(known.outcomes).any() and choice.has_several else {})


def _measured(pool: Pool, validation: Dataset | None) -> Ints:
    """A validation row was tried even if it was left out, unless it lists every candidate."""
    filled_in = np.zeros(0, dtype=np.intp) if pool.measured is None else pool.measured
    if validation is None or not pool.has("id") or "id" not in validation.roles:
        return filled_in
    tried = np.union1d(
        filled_in, pool.rows_with_ids((validation.whole or validation).roles["id"].names)
    )
    if len(tried) < len(pool):
        return tried
    return np.union1d(filled_in, pool.rows_with_ids(validation.roles["id"].names))


def _doubtful_names(names: Sequence[str | None], validation: Dataset | None) -> list[str]:
    """The names of picks without ids that occur twice, or that the validation has too."""
    counts = Counter(name.strip() for name in names if name)
    if validation and (known := validation.origin.unused.get(validation.origin.row_title)):
        counts.update(counts.keys() & set(map(str.strip, known.names)))
    return [name for name, count in counts.items() if count > 1]
