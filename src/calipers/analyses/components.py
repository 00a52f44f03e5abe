"""Whether the components of vectors may be pooled, and whether they are a curve."""

import re
from dataclasses import replace

import numpy as np

from calipers.data import limits
from calipers.data.dataset import Dataset
from calipers.data.labels import Labels, joined
from calipers.data.notes import Note
from calipers.metrics import lookup
from calipers.metrics.lookup import Metrics

# Components whose targets differ so much in spread are taken to be in unlike units. The larger
# would have 25 times the weight in a pooled squared error.
_UNLIKE = 5
# Fewer rows cannot show a spread well enough, and fewer components make no curve.
_FEWEST_ROWS, _FEWEST_IN_CURVE = 10, 6
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def places_along(names: list[str]) -> list[float] | None:
    """The number in each name, if the names differ in nothing else, as h1 and h2 do."""
    numbers = [_NUMBER.findall(name) for name in names]
    stems = {_NUMBER.sub("", name) for name in names}
    is_curve = len(names) >= _FEWEST_IN_CURVE and len(stems) == 1 and all(numbers)
    return [float(found[-1]) for found in numbers] if is_curve else None


def unlike_components(data: Dataset) -> Note | None:
    """A note on the widest and the narrowest component, if their units seem to differ.

    A curve is in one unit, so long as its spread changes by smaller steps along it.
    """
    components = data.roles["component"]
    counts = np.bincount(components.codes)
    means = np.bincount(components.codes, data.targets) / counts
    squares = np.bincount(components.codes, (data.targets - means[components.codes]) ** 2)
    spreads = np.sqrt(squares / counts)
    shown = np.flatnonzero((counts >= _FEWEST_ROWS) & (spreads > 1e-12 * np.abs(means)))
    if not len(shown) or spreads[shown].max() <= _UNLIKE * spreads[shown].min():
        return None
    if places := places_along(components.names):
        along = spreads[shown[np.array(places)[shown].argsort()]]
        if np.abs(np.diff(np.log(along))).max() < np.log(_UNLIKE):
            return None
    wide, narrow = shown[spreads[shown].argmax()], shown[spreads[shown].argmin()]
    names = {"wide": components.names[wide], "narrow": components.names[narrow]}
    return Note("unlike_units", **names, ratio=spreads[wide] / spreads[narrow])


def with_units(data: Dataset, metrics: Metrics) -> Dataset:
    """Components in unlike units are never pooled, just as tasks are not. To ask for a score of
    whole vectors is to say that they share a unit.
    """
    if "component" not in data.roles or lookup.asks_for_whole_vectors(metrics):
        return data
    if (note := unlike_components(data)) is None:
        return data
    names = data.origin.column_names
    title = " / ".join(names.get(x, x) for x in ("task", "component") if x in data.roles)
    tasks = joined([data.roles[x] for x in ("task", "component") if x in data.roles])
    return replace(
        data.noting(note),
        roles=data.roles | {"task": tasks},
        origin=replace(data.origin, column_names=names | {"task": title}),
        has_unlike_units=True,
    )


def as_groups(data: Dataset) -> Labels | None:
    """The components, unless the rows have other groups or there are too many to score."""
    components = data.roles.get("component")
    if components is None or data.roles.keys() & {"by", "task", "round"}:
        return None
    return components if len(components.names) <= limits.GROUPS else None
