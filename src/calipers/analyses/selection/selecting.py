"""A selection: the picks, their forecast, and when that cannot be known."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from calipers.analyses.preparation import comparable, refuse_bounds
from calipers.analyses.selection.forecasting import BatchForecast
from calipers.analyses.selection.picking import Choice, Pool, best_of
from calipers.analyses.structure import as_keywords, not_taken, with_structure
from calipers.data import usage
from calipers.data.dataset import Dataset
from calipers.data.gathering import gather
from calipers.data.logarithms import LOGARITHMS
from calipers.data.notes import Note
from calipers.data.predictions import Prediction, as_prediction
from calipers.errors import InputError
from calipers.inference.settings import Settings
from calipers.results.selection import Forecast, Pick, Selection
from calipers.results.settings import SelectionSettings
from calipers.results.wording import worded
from calipers.typing import ArrayLike, Ints


def select(
    pool: ArrayLike | Prediction | Dataset,
    k: int,
    *,
    validation: tuple[ArrayLike, ArrayLike | Prediction] | Dataset | None = None,
    hit: float | None = None,
    exploration: float = 0,
    level: float = 0.9,
    cluster: ArrayLike = None,
    max_per_cluster: int | None = None,
    maximize: bool = True,
    independent: bool = False,
    confidence_level: float = 0.95,
    rng: Any = 0,
) -> Selection:
    """Pick the k most promising candidates, and forecast what measuring them will give.

    The forecast comes from the validation rows that are like the picks, never from the model's own
    error bars.

    Args:
        pool: One model's prediction for each candidate, or scores on any scale; or a dataset.
        k: How many to pick.
        validation: `(targets, prediction)` of the same model on measured rows that it was not
            trained on; or a dataset, which may have clusters, runs (as the folds of a
            cross-validation) and rounds. If both are datasets with ids, measured ids are not
            picked.
        hit: A target at least this good is a hit.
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
    choice = Choice.of(k, hit, exploration, level, max_per_cluster, maximize)
    if isinstance(pool, Dataset):
        data = gather(pool, cluster=cluster)
        if "mean" in data.absent or data.mismatch:
            raise InputError(data.mismatch or data.absent["mean"])
    else:
        prediction = as_prediction(pool, "pool")
        data = gather(np.zeros(len(prediction)), prediction, cluster=cluster)
    if not isinstance(validation, Dataset | None):
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise InputError("validation is a pair, (targets, prediction), or a dataset.")
        validation = gather(*validation)
    elif validation is not None:
        validation = gather(validation)
    if isinstance(pool, Dataset):
        data = data.used_by(usage.POOL if validation is None else usage.SELECTION)
    settings = Settings.of(confidence_level, 1, rng, independent=independent)
    return select_from(Pool.of(data), validation, choice, settings)


def select_from(
    pool: Pool, validation: Dataset | None, choice: Choice, settings: Settings
) -> Selection:
    if (choice.max_per_cluster is not None) and not pool.has("cluster"):
        raise InputError("max_per_cluster needs each candidate's cluster (--cluster).")
    centres = choice.centres(pool.prediction, "the pool")
    notes = list(pool.notes)
    scale = LOGARITHMS.get(pool.transform or "")
    if (every := pool.roles.get("id")) and len(every.names) < len(every):
        _refuse_repeats(list(every.texts()))
    if validation is not None:
        validation = with_structure(_checked(validation, pool), settings, for_forecast=True)
        notes += [*validation.notes, *not_taken(validation)]
    elif choice.hit is not None:
        usage.warn_unused("hit", "without a validation there is no forecast")
    is_clustered = validation is not None and "cluster" in validation.roles
    if pool.has("cluster") and choice.max_per_cluster is None and not is_clustered:
        usage.warn_unused(
            "cluster", "only --max-per-cluster, or a validation that has clusters, would use it"
        )
    is_measured = _measured(pool, validation)
    notes += [Note("already_measured", count=len(is_measured))] if len(is_measured) else []
    centres[is_measured] = -np.inf
    scores = choice.scores(pool.prediction, centres)
    picks, ties = best_of(
        pool, scores, choice.k, choice.max_per_cluster, settings.generator("ties")
    )
    bounds: Any = np.full((2, choice.k), None)
    forecasts: list[Forecast] = []
    if validation is None:
        notes.append(Note("no_validation"))
    else:
        asked = choice.on_scale(scale)
        level = settings.confidence_level
        forecast = BatchForecast(pool, centres, picks, validation, asked, level)
        forecasts = list(forecast.forecasts())
        if (ends := forecast.pick_intervals()) is not None:
            bounds = scale.back(ends) if scale else ends
        elif forecast.basis != "withheld":
            notes.append(
                Note("no_pick_intervals", level=choice.level, needed=forecast.rows_for_intervals)
            )
    named = next(filter(pool.has, ("id", "name")), None)
    ids: list[Any] = pool.labels(named, picks) if named else [None] * choice.k
    if pool.has("id"):  # Of a very large file, only the picks' ids are read.
        _refuse_repeats(ids)
    elif doubtful := _doubtful_names(ids, validation):
        notes.append(Note("repeated_names", names=doubtful))
    values = choice.sign * centres[picks]
    values = scale.back(values) if scale else values
    places = picks if pool.positions is None else pool.positions[picks]
    columns = places.tolist(), ids, values.tolist(), *bounds.tolist()
    recorded = settings.recorded() | choice._asdict() | {"transform": pool.transform}
    recorded |= {"n_pool": len(scores) - len(is_measured), "n_validation": len(validation or ())}
    recorded["inferred"] = as_keywords(validation) if validation else {}
    titles = {"id": pool.id_title} if pool.id_title else {}
    recorded["columns"] = titles | (validation.origin.column_names if validation else {})
    return Selection(
        tuple(Pick(rank, *row) for rank, row in enumerate(zip(*columns, strict=True), 1)),
        tuple(forecasts),
        tuple(map(worded, notes + ties)),
        cast(SelectionSettings, recorded),
    )


def _refuse_repeats(ids: Sequence[str | None]) -> None:
    ((commonest, count),) = Counter(ids).most_common(1)
    if count > 1:
        raise InputError(f'the pool has the id "{commonest}" more than once.')


def _checked(validation: Dataset, pool: Pool) -> Dataset:
    if validation.origin.transform != pool.transform:
        raise InputError("the pool and the validation must be read with the same transform.")
    validation = comparable(validation.used_by(usage.SELECTION))
    refuse_bounds(validation, "a forecast")
    return validation


def _measured(pool: Pool, validation: Dataset | None) -> Ints:
    """A validation row was tried even if it was left out, unless it lists every candidate."""
    filled_in = np.zeros(0, dtype=np.intp) if pool.measured is None else pool.measured
    if validation is None or not pool.has("id") or "id" not in validation.roles:
        return filled_in
    tried = np.union1d(
        filled_in, pool.rows_with_ids((validation.whole or validation).roles["id"].names)
    )
    if len(tried) < len(pool.prediction):
        return tried
    return np.union1d(filled_in, pool.rows_with_ids(validation.roles["id"].names))


def _doubtful_names(names: Sequence[str | None], validation: Dataset | None) -> list[str]:
    """The names of picks without ids that occur twice, or that the validation has too."""
    counts = Counter(name.strip() for name in names if name)
    if validation and (known := validation.origin.unused.get(validation.origin.row_title)):
        counts.update(counts.keys() & set(map(str.strip, known.names)))
    return [name for name, count in counts.items() if count > 1]
