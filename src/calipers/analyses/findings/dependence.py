"""Errors are alike within a column's labels, or between neighbours, and the user did not say so."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from calipers.analyses.findings.sample import MOST_ROWS, Sampler, means_by
from calipers.data.labels import Labels, numbered, spans
from calipers.data.times import are_dates, moments
from calipers.data.variants import site_of
from calipers.errors import InputError
from calipers.inference import likeness
from calipers.inference.timeline import even_grid
from calipers.results.rows import Finding

_FEWEST_LABELS = 10
_CLOCK = re.compile(r"(?i)(.*[_ ])?(t|ds|time(stamp|step)?|step|date|hour|day|week|month|year)")


class Suspect(NamedTuple):
    effect: float = 1.0
    where: str = ""
    remedy: str = ""


def rows_dependent(sampler: Sampler) -> Finding | None:
    columns = {x: own for x, own in sampler.columns.items() if len(own.names) >= _FEWEST_LABELS}
    clocks = [title for title, labels in columns.items() if _is_clock(title, labels)]
    suspects = [_in_labels(sampler, x, own) for x, own in columns.items() if x not in clocks]
    finest = finest_clock(columns)
    # Where series are the declared sample, a mere count may be each one's own, and join none.
    if finest and ("cluster" not in sampler.data.roles or are_dates(columns[finest].names)):
        suspects.append(_in_time(sampler, finest, columns[finest]))
    if (worst := max(suspects, default=Suspect())).effect == 1:
        worst = _in_order_of_rows(sampler)
    if worst.effect == 1:
        return None
    fact = f"errors are alike {worst.where}"
    return sampler.finding("rows_dependent", fact, worst.effect, worst.remedy)


def finest_clock(columns: dict[str, Labels]) -> str | None:
    clocks = (
        x for x, own in columns.items() if len(own.names) >= _FEWEST_LABELS and _is_clock(x, own)
    )
    return max(
        clocks,
        key=lambda title: (len(columns[title].names), bool(_CLOCK.fullmatch(title))),
        default=None,
    )


def _is_clock(title: str, labels: Labels) -> bool:
    is_counted = _CLOCK.fullmatch(title) and labels.names[0].strip().lstrip("-").isdecimal()
    return bool(is_counted) or are_dates(labels.names)


def _in_labels(sampler: Sampler, title: str, labels: Labels) -> Suspect:
    where = f'within each "{title}"'
    if all(map(site_of, labels.names[:20])):
        rows = np.flatnonzero((labels.codes >= 0) & (labels.codes < 3 * MOST_ROWS))
        sites = labels[rows].renamed(map(site_of, labels[rows].names))
        labels = Labels(np.full(len(labels), -1), sites.names)
        labels.codes[rows] = sites.codes
        title, where = f"{title}:site", f'among the variants of one site in "{title}"'
    effect = _within(sampler, labels) if len(labels.names) >= _FEWEST_LABELS else 1.0
    return Suspect(effect, where, f"Add: {sampler.to_paste(cluster=title)}")


def _within(sampler: Sampler, labels: Labels) -> float:
    """The design effect of some labels. Those that cut across the design's units have none."""
    if len(labels.names) == len(labels):
        return 1.0
    rows, unit, rng = np.flatnonzero(labels.codes >= 0), sampler.unit, sampler.rng
    if unit is not None:
        if spans(unit[rows], labels.codes[rows]):
            return 1.0
        rows = rows[numbered(unit[rows])[1]]
    sizes = np.bincount(labels.codes[rows])
    if sizes.max() < 2:
        return 1.0
    if len(rows) > MOST_ROWS:  # Whole clusters if they are many, and else a part of each.
        is_many = len(sizes) > MOST_ROWS // 10
        luck = rng.random(len(sizes))[labels.codes[rows]] if is_many else rng.random(len(rows))
        rows = rows[luck < MOST_ROWS / len(rows)]
    if not len(rows):
        return 1.0
    codes = numbered(labels.codes[rows])[0]
    effect = likeness.within_labels(sampler.errors(rows), codes, float(sizes @ sizes / sizes.sum()))
    if effect > 1 and any(likeness.are_classes(codes, x) for x in sampler.sort_keys(rows)):
        return 1.0
    return effect


def _in_time(sampler: Sampler, title: str, labels: Labels) -> Suspect:
    rows, effect = np.flatnonzero(labels.codes >= 0)[:MOST_ROWS], _within(sampler, labels)
    own = labels[rows]
    with suppress(InputError):
        times, step = np.unique(moments([x.strip() for x in own.names]), return_inverse=True)
        errors = means_by(sampler.errors(rows), step[own.codes])
        effect *= likeness.between_neighbours(errors, even_grid(times))
    where = f'between neighbours in "{title}"'
    return Suspect(effect, where, f"Add: {sampler.to_paste(time=title)}")


def _in_order_of_rows(sampler: Sampler) -> Suspect:
    if sampler.unit is not None:
        return Suspect()
    rows = np.arange(min(len(sampler.data), MOST_ROWS))
    effect = likeness.between_neighbours(sampler.errors(rows), rows)
    if effect == 1 or any(map(likeness.is_sorted, sampler.sort_keys(rows))):
        return Suspect()
    remedy = (
        f"If they are in order of time, say so with {sampler.flag('time')}; if like ones stand "
        f"together, with {sampler.flag('cluster')}."
    )
    return Suspect(effect, "between neighbouring rows", remedy)
