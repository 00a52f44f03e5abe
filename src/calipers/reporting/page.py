"""The report: one HTML file that needs nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calipers.analyses.judging import Rules
from calipers.analyses.overview import Overview, overview_of
from calipers.data.dataset import Dataset
from calipers.data.gathering import NanPolicy, Predictions, gather
from calipers.inference.settings import Settings
from calipers.metrics.lookup import Metrics
from calipers.reporting import campaigns, leaderboards, scores, selections
from calipers.reporting.markup import as_html, require_extra
from calipers.reporting.outline import Page, Section, methods_of
from calipers.results import storage
from calipers.results.campaign import Campaign
from calipers.results.leaderboard import Leaderboard
from calipers.results.result import Shown
from calipers.results.scores import Comparison, Scores
from calipers.results.selection import Selection
from calipers.results.wording import code_of
from calipers.runtime.progress import progress
from calipers.typing import ArrayLike, PathLike


def report(
    targets: ArrayLike | Dataset | Shown,
    predictions: Predictions = None,
    *,
    path: PathLike = "report.html",
    baseline: str | None = None,
    margin: Mapping[str, float | str] | None = None,
    pairwise: bool = False,
    metrics: Metrics = None,
    by: ArrayLike = None,
    cluster: ArrayLike = None,
    id: ArrayLike = None,
    run: ArrayLike = None,
    time: ArrayLike = None,
    sample_weight: ArrayLike = None,
    target_std: ArrayLike = None,
    scale: ArrayLike = None,
    maximize: bool = True,
    independent: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    rng: Any = 0,
    nan_policy: NanPolicy = "raise",
) -> Path:
    """Write one HTML page that works offline. It needs the extra `report`.

    The other arguments are those of `score` and `compare`.

    Args:
        targets: As for `score`. Or a result, such as a `Leaderboard`, with only `path`.
        path: Where to write it.

    Returns:
        That path.

    Examples:
        >>> cp.report(cp.read("examples/gp.csv"), path="gp.html").name
        'gp.html'
    """
    if isinstance(targets, Shown):
        call = f"calipers.report({type(targets).__name__.lower()})"
        write_report(path, targets, call)
        return Path(path)
    settings = Settings.of(confidence_level, n_resamples, rng, independent=independent)
    columns = {"by": by, "cluster": cluster, "id": id, "run": run, "time": time}
    columns |= {"sample_weight": sample_weight, "target_std": target_std, "scale": scale}
    data = gather(
        targets, predictions, **columns, maximize=maximize, nan_policy=nan_policy, pairwise=pairwise
    )
    options = {
        "baseline": baseline,
        "margin": margin,
        "pairwise": pairwise or None,
        "metrics": metrics,
        "maximize": maximize,
        "independent": independent or None,
        "confidence_level": confidence_level,
        "n_resamples": n_resamples,
        "rng": settings.seed,
        "nan_policy": nan_policy,
    }
    given = [f"{name}={name}" for name, column in columns.items() if column is not None]
    given += [f"{name}={value!r}" for name, value in options.items() if value is not None]
    inputs = "data" if isinstance(targets, Dataset) else "targets, predictions"
    call = f"calipers.report({inputs}, {', '.join(given)})"
    require_extra()
    write_report(
        path, overview_of(data, metrics, settings, Rules(baseline, margin, pairwise)), call
    )
    return Path(path)


def write_report(path: PathLike, subject: Overview | Shown, command: str) -> None:
    storage.write_text(path, as_html(page_of(subject), command))


@progress("Drawing")
def page_of(subject: Overview | Shown) -> Page:
    """The page for a dataset's overview, or for any result."""
    page = _laid_out(subject)
    first, *others = page.answers
    inferred = [note for note in page.notes if code_of(note).startswith("inferred_")]
    return page._replace(  # The answer rests on what was inferred, and so shows it.
        answers=[first._replace(parts=[*first.parts, *inferred]), *others],
        notes=[note for note in page.notes if note not in inferred],
    )


def _laid_out(subject: Overview | Shown) -> Page:
    match subject:
        case Overview():
            return scores.page_of(subject.scores, subject.comparison, subject)
        case Comparison():
            return scores.page_of(subject.scores, subject)
        case Scores():
            return scores.page_of(subject, None)
        case Leaderboard():
            return leaderboards.page_of(subject)
        case Campaign():
            return campaigns.page_of(subject)
        case Selection():
            return selections.page_of(subject)
    first, *others = subject._blocks()
    sections = [Section("The details", [*others]), methods_of(subject)]
    title = f"A {getattr(subject, 'method', '')} fix for a model's error bars"
    return Page(title, [Section("What does it do?", [first])], [], sections)
