"""The same things are in several rows, and the user did not say so."""

import numpy as np

from calipers.analyses.findings.dependence import finest_clock
from calipers.analyses.findings.sample import MOST_ROWS, Sampler
from calipers.data import limits
from calipers.data.labels import numbered, spans
from calipers.inference import likeness
from calipers.results.rows import Finding


def rows_repeat(sampler: Sampler) -> Finding | None:
    targets, rng = sampler.data.targets, sampler.rng
    rows = np.arange(min(len(targets), MOST_ROWS))
    if len(rows) < len(targets):  # A range of targets, so that ties stay whole.
        some = np.unique(targets[rng.integers(len(targets), size=MOST_ROWS)])
        some = some[len(some) // 2 :][: max(30, MOST_ROWS * len(some) // len(targets))]
        rows = np.flatnonzero((targets >= some[0]) & (targets <= some[-1]))[: 10 * MOST_ROWS]
    if len(rows) - len(np.unique(targets[rows])) < likeness.FEWEST_REPEATS:
        return None
    rows = rng.permutation(rows)
    rows = rows[targets[rows].argsort()]
    ties = np.append(0, np.diff(targets[rows]) != 0).cumsum()
    if sampler.unit is not None:
        kept = numbered(ties, sampler.unit[rows])[1]
        rows, ties = rows[kept], ties[kept]
    if not likeness.are_repeated(targets[rows], sampler.predictions(rows).mean(axis=0)):
        return None
    copies = np.bincount(ties)
    fact = f"the same targets recur, most often {np.bincount(copies[copies > 1]).argmax()} times"
    effect = likeness.design_effect(sampler.errors(rows), ties)[0]
    if "id" in sampler.data.roles and effect < 1.1:  # Some measurements just happen to be equal.
        return None
    return sampler.finding("rows_repeat", fact, effect, _remedy(sampler))


def _remedy(sampler: Sampler) -> str:
    """An id has one target. A run has each id once."""
    data, columns = sampler.data, dict(sampler.columns)
    values = np.unique(data.targets, return_inverse=True)[1]
    if clock := finest_clock(columns):  # Forecasts from several cutoffs meet at one time.
        times = columns[clock].codes
        if len(numbered(values, times + 1)[1]) < 0.9 * len(data) and len(
            columns[clock].names
        ) < len(data):
            return f"Add: {sampler.to_paste(time=clock)}"
    ids = [
        title
        for title, own in columns.items()
        if len(own.names) < len(data) and not spans(own.codes + 1, values)
    ]
    if not ids:
        return (
            f"Name what was measured with {sampler.flag('id')}, and the seeds or folds with "
            f"{sampler.flag('run')}."
        )
    title = max(ids, key=lambda name: len(columns[name].names))
    if "run" in data.roles:
        return f"Add: {sampler.to_paste(id=title)}"
    if "by" in data.roles and data.roles["by"].title and not data.roles["by"].parts:
        columns[data.roles["by"].title] = data.roles["by"]
    for run, own in sorted(columns.items(), key=lambda entry: len(entry[1].names)):
        is_few = len(own.names) <= min(limits.RUNS, len(data) // 3)
        if is_few and len(numbered(columns[title].codes + 1, own.codes + 1)[1]) == len(data):
            return f"If these are seeds or folds, add: {sampler.to_paste(id=title, run=run)}"
    return f"Add: {sampler.to_paste(cluster=title)}"
