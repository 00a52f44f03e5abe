"""What `select` returns."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from calipers.data import arrays
from calipers.data.labels import label_of
from calipers.data.logarithms import LOGARITHMS
from calipers.errors import InputError, counted, listed
from calipers.results import methods, paper
from calipers.results.cells import Cell, Figure, number, percent, with_interval
from calipers.results.document import Block, Heading, Table
from calipers.results.result import Result
from calipers.results.rows import or_none
from calipers.results.score_tables import without_empty_columns
from calipers.results.settings import SelectionSettings
from calipers.typing import ArrayLike, Bools, Floats

Basis: TypeAlias = Literal["exchangeable", "shifted", "withheld"]
_MOST_SHOWN = 20
_BASES = {
    "exchangeable": "Basis: exchangeable. The forecast holds if the candidates are like the "
    "validation's rows, as in a random split.",
    "shifted": "Basis: shifted, so the forecast is widened.",
    "withheld": "The forecast is withheld.",
}


@dataclass(frozen=True)
class Pick:
    """A candidate, by its position in the pool. The interval is for its measurement."""

    rank: int
    index: int
    id: str | None
    prediction: float
    low: float | None
    high: float | None
    # After `check`: what it measured, unless it failed.
    measured: float | None = None


@dataclass(frozen=True)
class Forecast:
    """What the picks will give ("mean", "hits"), or as many random ones ("random_mean", ...)."""

    quantity: str
    value: float
    low: float | None
    high: float | None
    note: str | None
    # None if that was not recorded.
    basis: Basis | None = None


@dataclass(frozen=True)
class Outcome:
    """What the picks measured. `mean_held` and `hits_held` are None where nothing was forecast."""

    n_measured: int
    n_failed: int
    mean: float | None
    mean_held: bool | None
    hits: int | None
    hits_held: bool | None
    # How many of the measured picks lie in their own intervals.
    n_inside: int | None
    # The ranks of the picks whose ids were not among the measurements.
    absent: tuple[int, ...] = ()


@dataclass(frozen=True, repr=False)
class Selection(Result):
    """What `select` returns.

    Attributes:
        rows: The picks, best first.
        forecast: Their mean and their number of hits, and those of random picks.
        notes: What happened to the pool, such as ties at the cut.
        settings: How it was made.
        outcome: After `check`: what was measured, and what held.

    Examples:
        >>> measured = cp.read("examples/gp.csv")
        >>> selection = cp.select(measured.models["gp"], 40, validation=measured)
        >>> selection.get("mean").low > selection.get("random_mean").high
        True
    """

    schema: ClassVar[str] = "calipers.selection/1"
    rows: tuple[Pick, ...]
    forecast: tuple[Forecast, ...]
    notes: tuple[str, ...]
    settings: SelectionSettings
    outcome: Outcome | None = None

    def get(self, quantity: str) -> Forecast:
        """One forecast: "mean", "hits", "random_mean" or "random_hits"."""
        found = {row.quantity: row for row in self.forecast}
        if quantity not in found:
            raise KeyError(f'there is no forecast of "{quantity}". There are: {listed(found)}.')
        return found[quantity]

    def check(self, measured: ArrayLike | Mapping[Any, float | None]) -> Self:
        """This selection, with what its picks measured beside the forecast.

        Args:
            measured: The picks' values, in the order of their ranks; or a mapping from id to value,
                which may hold other candidates too. A failed well is NaN or None. A pick whose id
                is absent is counted apart, as not measured.
        """
        values, is_absent = self._in_order(measured)
        settings = self.settings
        rows = [
            replace(x, measured=or_none(y)) for x, y in zip(self.rows, values.tolist(), strict=True)
        ]
        if not len(values := values[~np.isnan(values)]):
            raise InputError("no pick has a measurement.")
        if scale := LOGARITHMS.get(settings.get("transform") or ""):
            arrays.refuse(values <= -scale.shift, values, "measured", "{:g} has no logarithm", "")
        mean = float(np.mean(scale.forward(values) if scale else values))
        hits = None
        if (hit := settings["hit"]) is not None:
            hits = int(np.count_nonzero(values >= hit if settings["maximize"] else values <= hit))
        found = {row.quantity: row for row in self.forecast}
        inside = [_holds(row, row.measured) for row in rows if row.measured is not None]
        outcome = Outcome(
            n_measured=len(values),
            n_failed=len(rows) - len(values) - int(is_absent.sum()),
            mean=mean,
            mean_held=_holds(found.get("mean"), mean),
            hits=hits,
            # The forecast is for all picks, so the failed ones are taken to be like the rest.
            hits_held=_holds(found.get("hits"), hits and hits * len(rows) / len(values)),
            n_inside=None if None in inside else sum(map(bool, inside)),
            absent=tuple(x.rank for x, lacks in zip(rows, is_absent, strict=True) if lacks),
        )
        return replace(self, rows=tuple(rows), outcome=outcome)

    def _in_order(self, measured: Any) -> tuple[Floats, Bools]:
        """Each pick's value, and whether its id is absent."""
        is_absent = np.zeros(len(self), dtype=bool)
        names = [str(row.index) if row.id is None else label_of(row.id) for row in self.rows]
        if arrays.is_pandas(measured) and _are_ids(measured.index, names):
            measured = dict(measured)
        if isinstance(measured, Mapping):
            given = {label_of(name): value for name, value in measured.items()}
            _refuse_near_misses(names, given)
            if given.keys().isdisjoint(names):
                raise InputError(
                    f"no measurement has the id of a pick, such as {listed(names, 3)}."
                )
            is_absent = np.array([name not in given for name in names])
            measured = [given.get(name) for name in names]
        values = arrays.as_vector(measured, "measured")
        arrays.check_lengths({"the selection": self.rows, "measured": values})
        arrays.has_gaps(values, "measured")
        return values, is_absent

    def __iter__(self) -> Iterator[Pick]:
        return iter(self.rows)

    @classmethod
    def _from_dict(cls, stored: Mapping[str, Any]) -> Self:
        from calipers.results import schemas

        schemas.fields(stored, rows=schemas.some(Pick), settings=SelectionSettings)
        return schemas.typed(stored, cls)

    def _choice(self) -> str:
        settings = self.settings
        text = f"The best {len(self):,} of {counted(settings['n_pool'], 'candidate')}, by the "
        text += f"{'highest' if settings['maximize'] else 'lowest'} prediction"
        if settings["exploration"]:
            text += f" with {settings['exploration']:g} × std in its favour"
        if settings["max_per_cluster"]:
            text += f", and at most {settings['max_per_cluster']:,} of a cluster"
        return text

    def _opening(self) -> str:
        text = self._choice()
        settings = self.settings
        if not self.forecast or self.forecast[0].low is None:
            return f"{text}."
        return (
            f"{text}. In brackets: {percent(settings['confidence_level'])} forecasts for this very "
            f"batch, from {counted(settings['n_validation'], 'validation row')}."
        )

    def _verdict(self) -> list[str]:
        """The forecast in words, with each doubt about it once."""
        found = {row.quantity: row for row in self.forecast if not math.isnan(row.value)}
        sentences = []
        target = self.settings["columns"].get("target")
        if "mean" in found:
            ours, theirs = (
                with_interval(x.value, x.low, x.high) for x in (found["mean"], found["random_mean"])
            )
            what = f'"{target}"' if target else "measurement"
            if transform := self.settings.get("transform"):
                what = f"{transform} of the {what}"
            sentences.append(
                f"Expect the picks' mean {what} to be {ours}. Random picks would give {theirs}."
            )
        if "hits" in found:
            ours, theirs = (
                f"{x.value:,.0f} [{x.low:,.0f}, {x.high:,.0f}]"
                for x in (found["hits"], found["random_hits"])
            )
            side = "more" if self.settings["maximize"] else "less"
            sentences.append(
                f"Expect {ours} of the {len(self):,} picks to measure {self.settings['hit']:g} or "
                f"{side}. Of random picks, {theirs} would."
            )
        return sentences

    def _basis(self) -> list[str]:
        """What the forecast rests on."""
        if not self.forecast:
            return []
        first = self.forecast[0]
        if first.basis is None:
            return [f"The forecast: {first.note}"] if first.note else []
        return [" ".join(filter(None, [_BASES[first.basis], first.note]))]

    def _checked(self) -> list[str]:
        if (outcome := self.outcome) is None:
            return []
        held = {True: ", within the forecast", False: ", outside the forecast", None: ""}
        text = f"Measured: {outcome.n_measured:,} of {counted(len(self), 'pick')}"
        text += (
            f"; {outcome.n_failed:,} failed, and may be unlike the rest."
            if outcome.n_failed
            else "."
        )
        if absent := [x.id or x.index for x in self.rows if x.rank in outcome.absent]:
            text += (
                f" The measurements do not list {counted(len(absent), 'pick')}: {listed(absent)}."
            )
        whose = "The measured ones have a mean of" if absent else "Their mean is"
        text += f" {whose} {number(outcome.mean, 3)}{held[outcome.mean_held]}."
        if outcome.hits is not None:
            rate = (
                " for that many picks"
                if outcome.n_measured < len(self) and outcome.hits_held is not None
                else ""
            )
            text += f" They have {counted(outcome.hits, 'hit')}{held[outcome.hits_held]}{rate}."
        if outcome.n_inside is not None:
            level = percent(self.settings["level"])
            expected = self.settings["level"] * outcome.n_measured
            text += f" Inside their own {level} ranges: {outcome.n_inside:,}, where about "
            text += f"{expected:,.0f} would be right."
        return [text]

    def _summary(self) -> list[Block]:
        return [*self._checked(), *self._verdict(), self._opening(), *self._basis(), *self.notes]

    def _methods(self) -> Iterator[str]:
        yield f"The picks were t{self._choice()[1:]}."
        yield from (
            methods.of_forecast(self.forecast[0].basis, self.settings) if self.forecast else ()
        )

    def _paper(self) -> list[paper.Captioned]:
        text = paper.caption(self._opening(), *self._basis(), *self._verdict(), *self._checked())
        return [paper.Captioned(self._table(self.rows), text, {})]

    def _marked_blocks(self) -> list[Block]:
        return [*self._summary(), Heading("Picks"), self._table(self.rows)]

    def _blocks(self) -> list[Block]:
        return [*self._summary(), *self._tables()]

    def _table(self, shown: Sequence[Pick]) -> Table:
        has_ids = self.rows[0].id is not None
        level = percent(self.settings["level"])
        header = [
            "rank",
            "id" if has_ids else "index",
            "prediction",
            f"{level} range: from",
            "to",
            "measured",
        ]
        rows: list[list[Cell]] = [
            [
                Figure(pick.rank, form="rank"),
                str(pick.id if has_ids else pick.index),
                Figure(pick.prediction),
                *(Figure(end, form="brief") for end in (pick.low, pick.high)),
                ("absent" if pick.rank in self.outcome.absent else "failed")
                if self.outcome and pick.measured is None
                else Figure(pick.measured, form="brief"),
            ]
            for pick in shown
        ]
        return without_empty_columns(Table(header, rows, "><>>>>"))

    def _tables(self, roomy: bool = False) -> list[Block]:
        shown = self.rows[: 1000 if roomy else _MOST_SHOWN]
        blocks: list[Block] = [Heading("Picks"), self._table(shown)]
        if more := len(self) - len(shown):
            blocks.append(f"Not shown: {counted(more, 'more pick')}. The CSV format has them all.")
        return blocks


def _refuse_near_misses(picks: Sequence[str | None], measured: Collection[str | None]) -> None:
    """A pick that is absent may be there in another spelling: C431 for c431, or A01 for A1."""

    def loosely(name: str) -> str:
        return re.sub(r"(?<![\d.])0+(?=\d)|[\s_-]", "", name.casefold())

    others = {loosely(name): name for name in sorted(filter(None, {*measured} - {*picks}))}
    absent = (name for name in picks if name and name not in measured)
    if pairs := [(name, others[loosely(name)]) for name in absent if loosely(name) in others]:
        examples = "; ".join(f'"{theirs}" for "{ours}"' for ours, theirs in pairs[:5])
        raise InputError(
            f"the measurements lack the ids of {counted(len(pairs), 'pick')}, but have ids that "
            f"are nearly the same: {examples}.\nIf those are the picks, spell them alike. If not, "
            "list the picks too, with empty values."
        )


def _are_ids(index: Any, picks: Sequence[str | None]) -> bool:
    """Whole numbers may be no more than the rows' places in a frame."""
    if index.dtype.kind not in "iu" or index.name is not None:
        return True
    return list(index) != list(range(len(index))) and set(map(label_of, index)) == set(picks)


def _holds(row: Pick | Forecast | None, value: float | None) -> bool | None:
    if row is None or row.low is None or row.high is None or value is None:
        return None
    return row.low <= value <= row.high
