"""Run a model over a suite, and score it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from calipers.data import arrays
from calipers.errors import InputError, listed
from calipers.suites.baselines import is_oracle
from calipers.suites.effects import DEFAULT_DIR_TARGET, DirTarget, NoiseCheck
from calipers.suites.published import MISORDERED
from calipers.suites.queries import Queries, direction_block
from calipers.suites.results import Results
from calipers.suites.running import Run
from calipers.suites.views import View
from calipers.typing import PathLike

NonFinite: TypeAlias = Literal["raise", "exclude"]


def evaluate(
    model: Any,
    suite: Iterable[Any],
    metrics: Mapping[str, Callable[..., float]] | None = None,
    dir_target: DirTarget = DEFAULT_DIR_TARGET,
    *,
    impute: bool = True,
    nonfinite: NonFinite = "raise",
    view: View = "masked",
    checkpoint: PathLike | None = None,
    workers: int = 1,
    executor: Any = None,
) -> Results:
    """Call the model on each episode, and score its queries, pooled and by structure.

    Args:
        model: Has `predict(episode)`, or is such a function. It returns one number for each query,
            or any prediction, which adds the uncertainty metrics.
        suite: Any iterable of episodes. Each needs `y_true`, and may have `structure` and `scm_id`.
        metrics: Names and functions of `(predictions, targets)`, in place of the error metrics.
            One with a further parameter `std` gets the predictions' spread.
        dir_target: Whether `dir_acc` scores the sign of the "level" or of the "effect". "auto" is
            the effect where the suite's two runs share their noise.
        impute: Whether to fill gaps in the runs, for a model that is not `mask_aware`.
        nonfinite: "exclude" counts non-finite predictions as wrong in direction, and leaves them
            out of the errors.
        view: "masked" has NaN for the answers, except for the model named "Oracle". "blind" leaves
            them out, and "history" also the untreated run from the onset on. "full" shows all.
            This guards against accidents, not against a hostile model.
        checkpoint: An SQLite file. A run that is stopped resumes from it, once the model has
            repeated up to five of its finished episodes.
        workers: The number of local processes to predict in.
        executor: A Dask client, or a `concurrent.futures` executor, to predict on instead.

    Returns:
        `Results`, with dotime's numbers and every prediction.

    Examples:
        >>> from types import SimpleNamespace
        >>> suite = [SimpleNamespace(x=x, y_true=[2 * x]) for x in range(30)]
        >>> cp.evaluation.evaluate(lambda episode: [episode.x], suite).pooled["mae"]
        14.5
    """
    choices = [
        ("dir_target", dir_target, DirTarget),
        ("nonfinite", nonfinite, NonFinite),
        ("view", view, View),
    ]
    for name, value, kind in choices:
        if value not in get_args(kind):
            raise InputError(f"{name} must be one of {listed(get_args(kind))}, not {value!r}.")
    if arrays.as_count(workers, "workers") > 1 and executor is not None:
        raise InputError("give workers or an executor, not both.")
    if not callable(getattr(model, "predict", model)):
        raise InputError(
            f"a model has a predict method or is a function, and {model!r} is neither."
        )
    if not isinstance(suite, Iterable) and not hasattr(suite, "__getitem__"):
        raise InputError(f"a suite is an iterable of episodes, and {suite!r} is not.")
    impute = impute and not getattr(model, "mask_aware", False)
    view = "full" if view == "masked" and is_oracle(model) else view
    run = Run(model, suite, view, impute, nonfinite == "exclude", dir_target == "effect")
    misordered = (run.suite_name, run.about_suite("version")) == MISORDERED
    misordered &= not getattr(suite, "_repaired", False)
    if misordered and dir_target == "effect":
        raise InputError(
            f"the effect cannot be read from {' '.join(MISORDERED)}, whose x_obs is in the wrong "
            "order. Load it with repair=True, or load a later version."
        )

    finished = run.finish(checkpoint, workers, executor)
    answers = [answer for answer, _ in finished]
    queries = Queries.of(finished)
    shares_noise = NoiseCheck.of(answer.pairing for answer in answers).shared
    has_effect = dir_target == "effect" or (shares_noise and not misordered)
    has_effect &= not np.isnan(queries.untreated).any()
    scored = "effect" if has_effect and dir_target != "level" else "level"

    def block(rows: Queries) -> dict[str, float]:
        values = rows.errors(metrics, answers[0].holds_tensors)
        values |= direction_block(rows.directions(effect=False), "_level")
        if has_effect:
            values |= direction_block(rows.directions(effect=True), "_effect")
        values |= direction_block(rows.directions(effect=scored == "effect"))
        return values | ({"n_nonfinite": int((~rows.finite).sum())} if run.allow_nonfinite else {})

    labels = dict.fromkeys(label for label in queries.structure if label is not None)
    checksums = np.array([answer.checksum for answer in answers], dtype="<u4")
    return Results(
        run.suite_name,
        run.model_name,
        len(answers),
        len(queries),
        block(queries),
        {label: block(queries[queries.structure == label]) for label in labels},
        scored,
        dir_target,
        shares_noise,
        suite_version=run.about_suite("version"),
        fingerprint=hashlib.sha256(checksums.tobytes()).hexdigest()[:16],
        view=view,
        _queries=queries,
    )
