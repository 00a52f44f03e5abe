"""From the tables of a request to one dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast, get_args

import numpy as np

from calipers.data import arrays
from calipers.data.dataset import Dataset, Role
from calipers.data.gaps import PAIRWISE, losses, without_blanks
from calipers.data.gathering import blank_blocks, checked
from calipers.data.labels import Labels, numbered, stacked
from calipers.data.notes import Note
from calipers.data.observations import Observations
from calipers.data.predictions import Prediction
from calipers.data.predictions.scored import Scored
from calipers.errors import InputError, counted
from calipers.reading import matching
from calipers.reading.columns import Key
from calipers.reading.history import with_scales
from calipers.reading.measurements import measured, with_sorted_quantiles
from calipers.reading.models import Part, check_models, model_parts
from calipers.reading.origin import origin_of
from calipers.reading.ranges import cut_into_ranges
from calipers.reading.reader import MATCHED, Reader
from calipers.reading.request import OF_ROWS, plain
from calipers.reading.table import Records
from calipers.reading.task_info import task_info
from calipers.reading.transforms import Transforms
from calipers.typing import Bools

_ONLY_RUN = "only run"


class Coverage(NamedTuple):
    """What is missing from one part."""

    # For each model: the rows that it has, unless it has all; and those that it left blank.
    has_rows: list[Bools | None]
    blanks: list[Bools | None]
    # The rows that lack something other than a prediction.
    unusable: Bools


class Assembly:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.request = reader, reader.request
        self.has_values = "value" in self.request.named
        self.notes: list[Note] = []
        # For the note on dropped rows: each column's gaps, and the rows that could not be placed.
        self.causes: list[str] = []
        self.nameless = 0
        self.listed_ids: list[str] = []
        # The names of the metrics, if the columns are scores.
        self.metrics: list[str] = []
        # The first missing prediction, where another model could be judged without it.
        self.incomplete: str | None = None
        self.failed: dict[str, dict[Role, Labels]] = {}
        self.transforms = Transforms(self.request.transform)

    def dataset(self) -> Dataset:
        parts, self.metrics = model_parts(self.reader, self._placeable)
        parts = self._with_truth(parts)
        for where in (self.reader.where, self.reader.where_in_truth):
            where.check()
        if (where := self.reader.where).rows:
            self.notes.insert(0, Note("filtered", kept=where.kept, rows=where.rows))
        listed_parts, parts = (
            parts,
            [part._replace(table=self._prepared(part.table)) for part in parts],
        )
        self.notes += _infinite_scores(listed_parts) if self.has_values else []
        for before, after in zip(listed_parts, parts, strict=True):
            if before.table.keys("round") and None in before.table.chosen.tasks:
                self.failed |= dict.fromkeys(before.models, self._failed(before.table, after.table))
        if self.request.history is not None and not self.has_values and parts:
            tables, notes = with_scales(self.reader, [part.table for part in parts])
            parts = [part._replace(table=x) for part, x in zip(parts, tables, strict=True)]
            self.notes += notes
        if lost := [name for part in parts if not len(part.table) for name in part.models]:
            self.notes.append(Note("lost_models", names=lost))
        if not (parts := [part for part in parts if len(part.table)]):
            raise InputError(arrays.EMPTY + (" No row passes --where." if where.rows else ""))
        self.ranges = cut_into_ranges([part.table for part in parts])
        self.notes += self.transforms.notes() + _passed_over(parts)
        names = [name for part in parts for name in part.models]
        check_models(len(names))
        if len(set(names)) < len(names):
            raise InputError(f'the model "{max(names, key=names.count)}" is given twice.')
        return self._combined(parts)

    def _placeable(self, table: Records) -> Records:
        """Without the rows that do not say what they are of."""
        gaps = list(table.gaps(table.keys("model_column", *matching.IDENTITY)))
        if not gaps:
            return table
        is_nameless = self._allowed(table, gaps)
        self.nameless += int(is_nameless.sum())
        return table.take(~is_nameless)

    def _allowed(
        self, table: Records, gaps: Sequence[tuple[Key, Bools]], may_wait: bool = False
    ) -> Bools:
        """The rows that have any of these gaps. They are refused, unless they may be dropped.

        If the refusal `may_wait`, it is left to the analysis, which may judge pair by pair.
        """
        rows = np.logical_or.reduce([np.zeros(len(table), dtype=bool), *(gap for _, gap in gaps)])
        if gaps and not self.request.drop_missing:
            first = table.first_gap(*min(gaps, key=lambda found: found[1].argmax()))
            message = (
                f"{first}: the value is missing ({counted(int(rows.sum()), 'such row')}).\n"
                "Fill it in, or leave out incomplete rows with --drop-missing."
            )
            if not may_wait:
                raise InputError(message)
            self.incomplete = self.incomplete or f"{message} {PAIRWISE}"
        for key, gap in gaps[: max(0, 5 - len(self.causes))]:
            cause = f"{counted(int(gap.sum()), 'row')} (first at {table.first_gap(key, gap)})"
            self.causes += [] if cause in self.causes else [cause]
        return np.asarray(rows)

    def _with_truth(self, parts: list[Part]) -> list[Part]:
        reader, parts = self.reader, [part for part in parts if len(part.table)]
        if reader.truth is None or not parts:
            return parts
        truth = self._placeable(reader.truth)
        keys = [key for key in truth.keys(*MATCHED) if all(key in p.table.labels for p in parts)]
        tables, notes = matching.with_truth(
            {part.models[0]: part.table for part in parts},
            truth,
            keys,
            self.request.drop_missing,
            bool(self.request.where),
        )
        self.notes += notes
        joined = []
        for part in parts:
            table = tables[part.models[0]]
            for condition in reader.late_conditions:
                labels = table.labels["where", plain(condition.column)]
                passes = reader.where.passes(condition, labels)
                is_first = condition is reader.late_conditions[0]
                if is_first and len(reader.late_conditions) == len(self.request.where):
                    reader.where.rows += len(table)
                    reader.where.kept += len(table)
                reader.where.kept -= int((~passes).sum())
                table = table.take(passes)
            joined.append(part._replace(table=table))
        return joined

    def _prepared(self, table: Records) -> Records:
        if self.has_values:  # An infinite score is that of a run that has no result.
            blank = {key: np.where(at, np.nan, table.numbers[key]) for key, at in _infinite(table)}
            table = replace(table, numbers=table.numbers | blank)
        table.check_measurements()
        table = self.transforms.applied(table)
        may_drop = self.request.censored == "drop" or self.request.drop_missing
        if may_drop and (ids := table.role("id")):
            self.listed_ids += ids.names
        table, notes = measured(table, self.request)
        if self.request.sort_quantiles:
            notes += with_sorted_quantiles(table)
        self.notes += [note for note in notes if note not in self.notes]
        return table

    def _failed(self, listed: Records, kept: Records) -> dict[Role, Labels]:
        """Where the rows belong that were listed, and have no target or an infinite score."""
        targets = kept.numbers.get(("target", 0), np.zeros(len(kept)))
        if self.has_values:
            is_lost = np.logical_or.reduce(
                [np.zeros(len(listed), bool), *(x for _, x in _infinite(listed))]
            )
        elif len(kept) == len(listed) and not np.isnan(targets).any():
            return {}
        else:
            places = [table.sheet.astype(np.int64) << 40 | table.record for table in (listed, kept)]
            is_lost = ~np.isin(places[0], places[1][~np.isnan(targets)])
        lost = listed.take(is_lost)
        roles: list[Role] = ["task", "run", "round"]
        return {role: labels for role in roles if (labels := lost.role(role))}

    def _coverage(self, part: Part, is_alone: bool) -> Coverage:
        table, blocks = part.table, part.table.keys("task", "round", "run")
        shared: list[Key] = [(role, 0) for role in ("target", "target_std", *OF_ROWS)]
        shared = [key for key in shared if key in table.numbers]
        shared += table.keys("by", "cluster", "family", "balance")
        found = Coverage([], [], self._allowed(table, list(table.gaps(shared))))
        for model, name in enumerate(part.models):
            own, absent = list(table.gaps(table.model_keys(model))), None
            if self.has_values:
                scores = self._prediction(part, model).columns.values()
                absent, own = np.logical_and.reduce(list(map(np.isnan, scores))), []
            elif own and blocks and not is_alone:  # A model may lack a whole run, task or round.
                codes = numbered(*(table.labels[key].codes for key in blocks))[0]
                is_blank = np.logical_or.reduce([gap for _, gap in own])
                if (absent := blank_blocks(codes, is_blank)) is not None:
                    self.notes.append(Note("blank_blocks", model=name, count=int(absent.sum())))
                    own = [(key, left) for key, gap in own if (left := gap & ~absent).any()]
            may_wait = not is_alone and not table.keys("round")
            found.has_rows.append(None if absent is None or not absent.any() else ~absent)
            found.blanks.append(self._allowed(table, own, may_wait) if own else None)
        return found

    def _prediction(self, part: Part, model: int) -> Prediction:
        if not self.has_values:
            return part.table.prediction(model)
        numbers = part.table.numbers
        if part.models[1:]:
            return Scored({"value": numbers["mean", model]})
        names = [plain(own.name or "") for own in part.table.chosen.models]
        places = [names.index(plain(name)) for name in self.metrics] if names[1:] else [0]
        return Scored(
            {name: numbers["mean", at] for name, at in zip(self.metrics, places, strict=True)}
        )

    def _combined(self, parts: list[Part]) -> Dataset:
        is_alone = len(parts) == len(parts[0].models) == 1
        coverages = [self._coverage(part, is_alone) for part in parts]
        roles = self._roles([part.table for part in parts])
        alignment, mismatch = self._alignment(parts, roles)
        data = self._laid_out(parts, coverages, roles, alignment, mismatch)
        is_unusable, blanks = np.zeros(len(data), dtype=bool), dict[str, Bools]()
        for part, places, coverage in zip(parts, alignment.places, coverages, strict=True):
            is_unusable[places[coverage.unusable]] = True
            for name, is_blank in zip(part.models, coverage.blanks, strict=True):
                if is_blank is not None:
                    blanks[name] = np.isin(np.arange(len(data)), places[is_blank])
        is_incomplete = np.logical_or.reduce([is_unusable, *blanks.values()])
        data = data.coming_from(blanks={name: int(x.sum()) for name, x in blanks.items()})
        if (
            is_alone
            and "target" not in data.origin.absent
            and not self.has_values
            and is_unusable.any()
        ):
            is_open = np.isnan(data.targets) & ~np.logical_or.reduce(
                [np.zeros(len(data), bool), *blanks.values()]
            )
            data = data.coming_from(
                unmeasured=data.take(np.flatnonzero(is_open)) if is_open.any() else None
            )
        elif not is_alone and (blanks or alignment.unmatched.any()):
            own_rows = self._kept(
                without_blanks(data, blanks), is_unusable, np.zeros_like(is_unusable)
            )
            own_rows = own_rows.coming_from(mismatch=None if alignment.account else mismatch)
            if not self.request.drop_missing:
                return own_rows.coming_from(
                    mismatch=mismatch, incomplete=self.incomplete, with_gaps=own_rows
                )
            data = data.coming_from(with_gaps=own_rows)
        if unmatched := int(alignment.unmatched.sum()):
            self.notes.append(Note("unmatched", count=unmatched, account=alignment.account))
        return self._kept(data, is_incomplete, alignment.unmatched)

    def _kept(self, data: Dataset, is_incomplete: Bools, is_unmatched: Bools) -> Dataset:
        """Without some rows and those that no model covers, and with notes on all that went."""
        notes, is_covered = list(self.notes), np.zeros(len(data), dtype=bool)
        for name in data.models:
            is_covered[data.covered.get(name, slice(None))] = True
        if dropped := self.nameless + int((is_incomplete & ~is_unmatched).sum()):
            causes = "; ".join([*self.causes[:4], *(["..."] if self.causes[4:] else [])])
            notes.append(Note("dropped", count=dropped, causes=causes))
        if blank := int((~is_covered & ~is_incomplete).sum()):
            notes.append(Note("blank_rows", count=blank))
        is_kept = is_covered & ~is_incomplete & ~is_unmatched
        is_whole = is_kept.all() and all(map(len, data.models.values()))
        kept = checked((data if is_whole else data.take(np.flatnonzero(is_kept))).noting(*notes))
        if not len(kept) and not data.origin.with_gaps:
            raise InputError(f"{arrays.EMPTY} Every row is incomplete, or has weight 0.")
        if not len(kept) and data.origin.with_gaps:
            message = f"no row is complete for every model. {PAIRWISE}"
            return data.origin.with_gaps.coming_from(
                incomplete=message, with_gaps=data.origin.with_gaps
            )
        return kept.noting(*losses(data, kept))

    def _laid_out(
        self,
        parts: list[Part],
        coverages: list[Coverage],
        roles: dict[str, list[Labels]],
        alignment: matching.Alignment,
        mismatch: str | None,
    ) -> Dataset:
        """All rows of all tables, gaps and all."""
        size = len(alignment.firsts)

        def merged(columns: list[Any]) -> Any:
            if len(columns) == 1:
                return columns[0]
            is_labels = isinstance(columns[0], Labels)
            whole = stacked(columns) if is_labels else np.concatenate(columns)
            return whole if len(whole) == size else whole[alignment.firsts]

        def numbers(role: str) -> Any:
            own = [part.table.numbers.get((role, 0)) for part in parts]
            return None if any(column is None for column in own) else merged(own)

        models, covered = {}, {}
        for part, places, coverage in zip(parts, alignment.places, coverages, strict=True):
            order = None if (places[1:] > places[:-1]).all() else places.argsort()
            for model, (name, has) in enumerate(zip(part.models, coverage.has_rows, strict=True)):
                rows = order
                if has is not None:
                    rows = np.flatnonzero(has) if order is None else order[has[order]]
                prediction, own = (
                    self._prediction(part, model),
                    places if rows is None else places[rows],
                )
                if not len(own):
                    raise InputError(
                        f'the model "{name}" has no value. Leave it out{part.leaving_out(model)}.'
                    )
                models[name] = prediction if rows is None else prediction[rows]
                if len(own) < size:
                    covered[name] = own
        targets, signs = numbers("target"), numbers("censored")
        observations = Observations(
            np.full(size, np.nan) if targets is None else targets,
            numbers("target_std"),
            numbers("freedom"),
            signs if signs is not None and signs.any() else None,
            numbers("scale"),
        )
        final = {cast(Role, role): merged(own) for role, own in roles.items() if role != "key"}
        origin = replace(
            origin_of(self.reader, parts, self.metrics, alignment, final.get("id")),
            ranges=self.ranges,
            mismatch=mismatch,
            transform=self.transforms.only,
            listed_ids=tuple(self.listed_ids),
            failed={name: own for name, own in self.failed.items() if own},
        )
        if None not in parts[0].table.chosen.tasks and "id" not in final:
            # The targets on one line are of one thing.
            lines = numbered(merged([part.table.record for part in parts]))[0]
            final["id"] = Labels.of_codes(lines)
        if self.request.task_info is not None:
            final |= task_info(self.reader, final)
        return Dataset(observations, models, final, numbers("weight"), covered, origin=origin)

    def _roles(self, tables: list[Records]) -> dict[str, list[Labels]]:
        roles = {}
        for role in (*get_args(Role), "key"):
            own = [table.role(role) for table in tables]
            if role == "run" and any(own):
                own = [
                    x or Labels(np.zeros(len(t), np.intp), [_ONLY_RUN])
                    for x, t in zip(own, tables, strict=True)
                ]
            if all(own):
                roles[role] = cast(list[Labels], own)
            elif any(own) and role != "key":
                raise InputError(f"only some of the files have a {role}.")
            elif role == "run" and role in self.request.named:
                raise InputError(
                    f'no file has the column "{self.request.named[role][0]}" for --run.'
                )
        return roles

    def _alignment(
        self, parts: list[Part], roles: dict[str, list[Labels]]
    ) -> tuple[matching.Alignment, str | None]:
        """Where the models' rows do not correspond, each keeps its own; and why."""
        tables = {part.models[0]: part.table for part in parts}
        by_id = "id" in roles or (self.has_values and bool(roles.keys() & {"task", "round"}))
        ends = np.cumsum([len(table) for table in tables.values()])
        every = np.arange(ends[-1])
        apart = matching.Alignment(np.split(every, ends[:-1]), every, np.zeros(ends[-1], bool), "")
        if "round" in roles and all("mean" in t.chosen.absent for t in tables.values()):
            return apart, "each strategy measured rows of its own." if parts[1:] else None
        if len(parts) == 1 and (
            not by_id or len(roles.get("id", [Labels(every, [])])[0].names) == len(every)
        ):
            return apart, None
        try:
            alignment = matching.aligned(tables, roles, by_id)
            matching.check_agreement(tables, alignment, by_id)
        except matching.MismatchError as error:
            return apart, str(error)
        unmatched = int(alignment.unmatched.sum())
        kept = len(alignment.firsts) - unmatched
        if not unmatched or (self.request.drop_missing and "round" not in roles):
            return alignment, None
        # Each strategy of a campaign measures rows of its own.
        return apart if "round" in roles else alignment, (
            f"of {counted(kept + unmatched, 'id')}, {unmatched:,} are unmatched: "
            f"{alignment.account}.\nIds are text, so 01 is not 1. --drop-missing keeps "
            f"the {kept:,} that match. {PAIRWISE}"
        )


def _passed_over(parts: list[Part]) -> list[Note]:
    every = (
        table for part in parts for table in (part.table, part.table.truth) if table is not None
    )
    names = {x.chosen.header[at].strip(): x.chosen for x in every for at in x.chosen.passed_over}
    return [Note("passed_over", columns=list(names))] if names else []


def _infinite(table: Records) -> Iterator[tuple[Key, Bools]]:
    """The columns of scores that have infinite cells, with those."""
    for key, scores in table.numbers.items():
        if key[0] == "mean" and (is_infinite := np.isinf(scores)).any():
            yield key, is_infinite


def _infinite_scores(parts: list[Part]) -> list[Note]:
    found = [(part.table, *own) for part in parts for own in _infinite(part.table)]
    if not found:
        return []
    (table, key, at), count = found[0], sum(int(at.sum()) for *_, at in found)
    return [Note("infinite_scores", count=count, first=table.first_gap(key, at))]
