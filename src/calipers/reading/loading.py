"""From files of predictions to a dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calipers.data import limits
from calipers.data.dataset import UNNAMED, Dataset, check_groups, gather
from calipers.errors import InputError, counted
from calipers.reading import cells as reading
from calipers.reading import matching
from calipers.reading.cells import Cells
from calipers.reading.columns import PREDICTION, Chosen, Columns, choose, plain
from calipers.reading.sources import STDIN, Source, opened

OF_ROWS = ("by", "cluster", "weight")
# Measured with the default metrics: memory for each row, and for each of its cells.
_ROW_BYTES, _CELL_BYTES = 200, 30


@dataclass(frozen=True)
class Request:
    """What the user asked to have read. `tell` receives remarks on how it was read."""

    files: Sequence[str]
    columns: Columns
    # The columns of further models in the same file.
    rivals: Sequence[Columns] = ()
    truth: str | None = None
    drop_missing: bool = False
    maximize: bool = True
    tell: Callable[[str], None] = lambda remark: None

    def choose(self, source: Source, parts: Sequence[str], quietly: bool = False) -> Chosen:
        """The columns of a file that is to hold one model's."""
        if self.rivals:
            raise InputError("this takes the columns of one model, so give each flag once.")
        return self.choose_all(source, parts, quietly)[0]

    def choose_all(
        self, source: Source, parts: Sequence[str], quietly: bool = False
    ) -> list[Chosen]:
        rivals = self.rivals if "mean" in parts else ()
        # Among several models, a column called y_std could belong to any.
        every = [
            choose(source.name, source.header, own, parts, not rivals)
            for own in (self.columns, *rivals)
        ]
        hints = every[0].hints() if "mean" in parts else []
        for remark in [] if quietly else [*(x.describe() for x in every), *source.notes, *hints]:
            self.tell(remark)
        return every


def model_names(files: Sequence[str]) -> list[str]:
    """Each file's name without its endings, or its whole path where that leaves two alike."""
    if len(set(files)) < len(files):
        raise InputError("the same file is given twice.")
    limits.check(len(files), limits.MODELS, "models", "Score them in several calls.")
    stems = [UNNAMED if f == STDIN else Path(f.removesuffix(".gz")).stem or f for f in files]
    return stems if len(set(stems)) == len(stems) else list(files)


def split_models(name: str, cells: Cells, prefix: bool) -> dict[str, Cells]:
    """A file's models: itself, or in long format each value of its model column."""
    models = cells.column("model_column")
    if models is None:
        return {name: cells}
    limits.check(len(models.names), limits.MODELS, "models", "Is --model-column the right column?")
    rows = models.rows_by_name()
    return {f"{name}: {model}" if prefix else model: cells[rows[model]] for model in models.names}


class Loaded:
    """The files of a request, read and checked one by one, but not yet against each other."""

    def __init__(self, request: Request, stack: ExitStack) -> None:
        self.request, self.stack = request, stack
        self.models: dict[str, Cells] = {}
        self.notes: list[str] = []
        # For each file, the rows that were dropped for having no id or no model.
        self.nameless: dict[str, int] = {}
        self.truth: Cells | None = None
        parts = ["target", *PREDICTION, "model_column", "id", *OF_ROWS]
        if request.truth is not None:
            if not request.columns.id:
                raise InputError("--truth needs --id, the column by which rows are matched.")
            source = self._open(request.truth)
            self.truth = self._read(
                source, *request.choose_all(source, self._parts_in_truth(source))
            )
            parts = [part for part in parts if part == "id" or part not in self.truth.chosen.parts]
        for file, name in zip(request.files, model_names(request.files), strict=True):
            source, several_files = self._open(file), len(request.files) > 1
            every = request.choose_all(source, parts)
            for chosen in every:
                title = name
                if request.rivals:
                    title = f"{name}: " * several_files + chosen.title(every)
                    if title in self.models:
                        raise InputError(f'the model "{title}" is given twice.')
                cells = self._read(source, chosen)
                self.models |= split_models(
                    title, cells, prefix=several_files or bool(request.rivals)
                )

    def _parts_in_truth(self, source: Source) -> list[str]:
        """Groups, clusters and weights may stand in either file."""
        names, named = set(map(plain, source.header)), self.request.columns.named()
        return ["target", "id", *(p for p in OF_ROWS if p in named and plain(named[p][0]) in names)]

    def _open(self, file: str) -> Source:
        return self.stack.enter_context(opened(file, self.request.columns.recognises))

    def _read(self, source: Source, chosen: Chosen) -> Cells:
        _refuse_too_large(source, chosen)
        cells = reading.read(source, chosen)
        if not len(cells):
            raise InputError(f"{source.name} has a header but no rows.")
        if (groups := cells.column("by")) is not None:
            check_groups(len(groups.names), 1)
        cells.check_targets_and_weights()
        if not self.request.drop_missing:
            cells.refuse_gaps()
        for at, gap in cells.gaps():
            where = cells.where(int(gap.argmax()), at)
            self.notes.append(f"{counted(int(gap.sum()), 'row')} (first at {where})")
        nameless = [gap for _, gap in cells.gaps(("id", "model_column"))]
        if not nameless:
            return cells
        named = ~np.logical_or.reduce(nameless)
        self.nameless[source.name] = len(cells) - int(named.sum())
        return cells[named]

    def dataset(self, names: Sequence[str] | None = None) -> Dataset:
        """These models, by default all, on the same rows."""
        request, notes = self.request, list[str]()
        models = {name: self.models[name] for name in (self.models if names is None else names)}
        tables = {f'"{name}"': cells for name, cells in models.items()}
        if not tables:
            raise InputError("no row names its model.")
        if self.truth is not None:
            tables = {self.truth.source.name: self.truth} | tables
        if request.columns.id:
            error = InputError if self.truth is not None else matching.MismatchError
            rows, notes = matching.by_id(tables, request.drop_missing, error)
            tables = {title: cells[rows[title]] for title, cells in tables.items()}
        own = {name: tables[f'"{name}"'] for name in models}
        matching.check_same_rows(
            {f'"{name}"': x for name, x in own.items()}, not request.columns.id
        )

        def column(part: str) -> object:
            return next(
                (x for cells in tables.values() if (x := cells.column(part)) is not None), None
            )

        data = gather(
            column("target"),
            {name: cells.prediction(request.columns.level) for name, cells in own.items()},
            by=column("by"),
            cluster=column("cluster"),
            sample_weight=column("weight"),
            maximize=request.maximize,
            nan_policy="omit",
        )
        first = next(iter(own.values()))
        notes += [note for note in data.notes if not note.startswith("Dropped")]
        if self.notes:
            causes = "; ".join(self.notes[:4]) + "; ..." * (len(self.notes) > 4)
            dropped = counted(sum(self.nameless.values()) + _incomplete(tables.values()), "row")
            notes.append(f"Dropped {dropped} with missing values: {causes}.")
        return replace(data, notes=tuple(notes), namer=lambda row: _row_name(first, row))


def _incomplete(tables: Iterable[Cells]) -> int:
    """How many of these matched rows lack a value in any of the tables."""
    return int(np.logical_or.reduce([gap for cells in tables for _, gap in cells.gaps()]).sum())


def _row_name(cells: Cells, row: int) -> str:
    if "id" in cells.chosen.parts:
        return " / ".join(matching.ids_of(cells[np.array([row])])[0])
    return cells.source.locate(int(cells.records[row]))


def _refuse_too_large(source: Source, chosen: Chosen) -> None:
    """DuckDB's own limit is 80% of the memory that the machine or its container allows."""
    ((setting,),) = source.database.execute("SELECT current_setting('memory_limit')").fetchall()
    size, unit = setting.split()
    available = float(size) * 1024 ** "bKMGTP".index(unit[0])
    cells = sum(map(len, chosen.parts.values()))
    if (needed := source.estimated_rows * (_ROW_BYTES + _CELL_BYTES * cells)) > available:
        raise InputError(
            f"{source.name} has about {source.estimated_rows:,} rows, which need about "
            f"{needed / 2**30:,.0f} GiB of memory, and {setting} can be had.\n"
            "`calipers score --stream` scores a file of any size."
        )


@contextmanager
def loaded(request: Request) -> Iterator[Loaded]:
    """The files stay open for the block, so that a row can still be named by its line."""
    with ExitStack() as stack:
        yield Loaded(request, stack)
