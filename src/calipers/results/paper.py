"""A result as a paper shows it: models down the side, metrics along the top, and a caption."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from calipers.data.dataset import UNNAMED
from calipers.results.cells import Cell, Figure, Words, percent
from calipers.results.document import Table
from calipers.results.methods import every
from calipers.results.rows import Direction
from calipers.results.standing import Entry, Standing


class Captioned(NamedTuple):
    table: Table
    caption: str
    # By the titles of the columns.
    better: Mapping[str, Direction]


def by_metric(
    entries: Iterable[Entry],
    leads: Callable[[Any], bool] = lambda entry: False,
    corner: str = "model",
    name: Callable[[Any], str] = lambda entry: entry.model,
) -> Table:
    cells = {(name(x), x.metric): Figure(x.value, x.low, x.high, leads=leads(x)) for x in entries}
    models, keys = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    rows: list[list[Cell]] = [
        [
            Words(model, is_model=corner == "model" and model != UNNAMED),
            *(cells.get((model, key), "") for key in keys),
        ]
        for model in models
    ]
    return Table([corner, *keys], rows, "<" + ">" * len(keys))


def of_standings(standings: list[Standing], corner: str = "model") -> Table:
    """A table of several metrics' standings, with the models in the order of the first."""
    leading = {
        (standing.metric, x.model)
        for standing in standings
        for x in standing.ranking
        if standing.leads(x.model)
    }
    entries = (entry for standing in standings for entry in standing.ranking)
    return by_metric(entries, lambda entry: (entry.metric, entry.model) in leading, corner)


def arrows(better: Iterable[Direction]) -> str:
    found = set(better)
    meanings = ["↓ lower is better"] * ("lower" in found) + ["↑ higher is better"] * (
        "higher" in found
    )
    meanings += ["→ gives the ideal value"] * any(isinstance(x, int | float) for x in found)
    return f"{'; '.join(meanings)}." if meanings else ""


def bold(standings: Sequence[Standing], baseline: str | None = None) -> str:
    """What the bold figures are. With a `baseline`, no other pairs were tested."""
    if all(row.p_adjusted is None for standing in standings for row in standing.pairs):
        return "Bold: the best value. Nothing was tested."
    settings = standings[0].settings
    level = percent(round(1 - settings["confidence_level"], 12))
    text = (
        f"Bold: the best, and those that are not significantly worse (paired tests at {level}, "
        "corrected for the number of pairs in a column)."
    )
    if baseline:
        text += (
            f" Only differences from {baseline} were tested, so a plain figure need not be worse."
        )
    elif untested := [x for standing in standings for x in standing.models("not tested")]:
        text += f" Not tested against the best, and so not shown to be worse: {every(untested)}."
    if any(settings.get("disqualified", {}).values()):
        text += " Error bars that fail to hold their level cannot be the best in width."
    return text + (" The best is by relative skill." if settings.get("pairwise") else "")


def caption(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
