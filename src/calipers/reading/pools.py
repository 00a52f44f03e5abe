"""A file of candidates. Of a large Parquet file, only the leaders' labels are ever read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calipers.analyses.selection.picking import Pool
from calipers.data.dataset import Dataset
from calipers.data.labels import as_labels
from calipers.data.missing import Policy
from calipers.data.notes import Note
from calipers.data.resolution import dropped_note, refuse_gaps, resolve, rows_of
from calipers.data.usage import warn_unused
from calipers.errors import InputError, listed, warn
from calipers.reading.columns import Chooser
from calipers.reading.intake import whole_dataset
from calipers.reading.measurements import with_sorted_quantiles
from calipers.reading.paths import files_of
from calipers.reading.read import predictions_in, reader_of
from calipers.reading.request import RARER_NAMES, USUAL_NAMES, Request, plain
from calipers.reading.rewriting import Rewriting
from calipers.reading.row_names import obvious_names
from calipers.reading.sources import Opener
from calipers.reading.sources.parquet import Parquet
from calipers.reading.transforms import Transforms
from calipers.results.selection import Pick
from calipers.typing import Ints

_MANY_ROWS = 300_000
_ROLES = ("id", "cluster")


class FilePool(Pool):
    """The flags serve the pool and the validation file. --where applies where its column is."""

    def __init__(self, path: str, request: Request, spread: bool) -> None:
        file, *others = files_of(path)
        if others:
            raise InputError("a pool is one file, with a line for each candidate.")
        self.request = request
        self.opener = Opener(request)
        source = self.opener.open(file.source)
        self.chooser = Chooser(source.name, source.header, request, source.kinds())
        of_pool = replace(
            request, where=tuple(x for x in request.where if self.chooser.has(x.column))
        )
        self.large = (
            source if isinstance(source, Parquet) and source.estimated_rows > _MANY_ROWS else None
        )
        # Either file may lack the clusters, but not both.
        self.has_clusters = all(map(self.chooser.has, self.chooser.label_names("cluster")))
        of_pool = of_pool if self.has_clusters else of_pool.without("cluster")
        if len(self.chooser.label_names("id")) > 1 or "cluster" in of_pool.named:
            self.large = None
        of_pool = of_pool.naming("measured", *self._measured_columns())
        wanted = "model_column", *(["measured"] if of_pool.named["measured"] else [])
        wanted += () if self.large else _ROLES
        table = predictions_in(path, of_pool, *wanted, spread=spread, opener=self.opener)
        if (models := table.role("model_column")) and models.names[1:]:
            raise InputError(
                f"a selection is by one model, and there are {listed(models.names)}. Keep its "
                "rows with --where."
            )
        self.model = models.names[0] if models else None
        if request.sort_quantiles:
            with_sorted_quantiles(table)
        table.check_measurements(request.seeks_codes)
        transforms = Transforms(request.transform)
        notes = list[Note]()
        table = transforms.applied(table)
        if gaps := table.gaps([*table.numbers, *table.labels]):
            refuse_gaps(gaps, Policy(request.drop_missing))
            is_blank = rows_of(gaps, len(table))
            notes.append(dropped_note(gaps, int(is_blank.sum())))
            table = table.take(~is_blank)
        self.sheet = table.sheets[0]
        self.records = table.record
        roles = {role: labels for role in _ROLES if (labels := table.role(role))}
        if not roles.keys() & {"id"} and not self.large:
            clusters = {table.column_name(key): table.labels[key] for key in table.keys("cluster")}
            free = clusters | table.unused
            roles |= {"name": free[title]} if (title := obvious_names(free)) else {}
        super().__init__(table.prediction(), roles, table.record, tuple(notes), transforms.only)
        self.id_title = " / ".join(self.chooser.label_names("id")) or None
        self.unused = table.unused
        filled = [column for (role, _), column in table.numbers.items() if role == "measured"]
        if filled and not (is_measured := np.logical_or.reduce(filled)).all():
            self.measured = np.flatnonzero(is_measured)

    def _measured_columns(self) -> list[str]:
        """The pool's columns that are named as the validation's targets are."""
        chooser = self.chooser
        named = self.request.named
        if "replicates" in named:
            with suppress(InputError):
                return chooser.chosen.names(chooser.find("replicates", named["replicates"][0]))
            return []
        kinds = dict(zip(map(plain, chooser.header), chooser.kinds, strict=True))
        rarer = [name for name in RARER_NAMES["target"] if kinds.get(name) != "text"]
        names = named.get("target") or [*USUAL_NAMES["target"], *rarer]
        return list(filter(chooser.has, names))[:1]

    def stands_alone(self) -> None:
        """Check a pool that has no validation, and so must itself have every column that is
        named.
        """
        for condition in self.request.where:
            self.chooser.find("where", condition.column)
        for name in self.chooser.label_names("cluster"):
            self.chooser.find("cluster", name)
        if "target" in self.request.named and self.measured is None:
            warn_unused(
                "target",
                "no row of the pool has a value in that column, and there is no validation",
            )

    def validation(self, path: str) -> Dataset:
        header = self.opener.open(files_of(path)[0].source).header
        theirs = Chooser(path, header, self.request, [])
        where = [
            x for x in self.request.where if theirs.has(x.column) or not self.chooser.has(x.column)
        ]
        request = replace(self.request, where=tuple(where))
        if self.has_clusters and not all(map(theirs.has, theirs.label_names("cluster"))):
            request = request.without("cluster")
        whole = whole_dataset(reader_of(path, request, self.opener))
        data = resolve(whole, Policy(request.drop_missing))
        if self.model and len(data.models) == 1 and self.model not in data.models:
            warn(
                f'the pool is predicted by "{self.model}", and the validation by '
                f"{listed(data.models)}. The forecast holds only if those are the same model."
            )
        return data

    def has(self, role: str) -> bool:
        return role == "id" and role in self.request.named if self.large else super().has(role)

    @property
    def _id_column(self) -> int:
        return self.chooser.find("id", self.chooser.label_names("id")[0])[0]

    def labels(self, role: str, rows: Ints) -> list[str | None]:
        if not self.large:
            return super().labels(role, rows)
        cells = self.large.cells_of(self.records[rows], [self._id_column])
        return list(as_labels([cell for (cell,) in cells], role).texts())

    def rows_with_ids(self, ids: Sequence[str]) -> Ints:
        if not self.large:
            return super().rows_with_ids(ids)
        if not ids:
            return np.zeros(0, dtype=np.intp)
        spellings = [*ids, *(f"{name}.0" for name in ids if name.isdecimal())]
        records = np.array(self.large.records_with(self._id_column, spellings), dtype=np.intp)
        rows = self.records.searchsorted(records).clip(max=len(self.records) - 1)
        return np.asarray(rows[self.records[rows] == records])

    def as_delimited(self, picks: Sequence[Pick], delimiter: str | None) -> str:
        """The picks' own lines, best first, with their ranks and intervals."""
        new = np.array([(pick.rank, pick.low, pick.high) for pick in picks], dtype=float)
        added = dict(zip(["pick_rank", "pick_low", "pick_high"], new.T, strict=True))
        rewriting = Rewriting(self.sheet, np.arange(len(picks)), added)
        cells = self.sheet.source.cells_of(np.array([pick.index for pick in picks]))
        return "".join(rewriting.lines(enumerate(cells), delimiter))
