"""DoTime suites on disk, read a few episodes at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import numpy as np

from calipers.errors import InputError, listed, require, warn
from calipers.suites import published
from calipers.suites.decoding import Decoder, label
from calipers.suites.episode import Episode
from calipers.suites.manifest import Manifest, read_manifest
from calipers.suites.published import Encoding
from calipers.typing import PathLike

_BATCH = 64


@dataclass(frozen=True, repr=False)
class Suite:
    """What `load_suite` returns: a sequence of episodes, which are read as they are asked for."""

    meta: Manifest
    _decoder: Decoder
    _chosen: tuple[int, ...]

    @property
    def _repaired(self) -> bool:
        return self._decoder.repair

    def __repr__(self) -> str:
        return f"<Suite {self.meta.name} {self.meta.version}, {len(self):,} episodes>"

    def __len__(self) -> int:
        return len(self._chosen)

    def __getitem__(self, index: int) -> Episode:
        """One episode. This reads its shard up to it, so iterate to visit many."""
        return next(iter(replace(self, _chosen=(self._chosen[index],))))

    def __iter__(self) -> Iterator[Episode]:
        wanted = set(self._chosen)
        first = 0
        for path, count in self.meta.shards:
            rows = wanted.intersection(range(first, first + count))
            for at, row in _stored_rows(path, {row - first for row in rows}):
                try:
                    episode = self._decoder.episode(row)
                except InputError:
                    raise
                except (ValueError, KeyError, TypeError, AttributeError) as error:
                    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                    raise InputError(f"{path}, row {at}, is not an episode: {cause}.") from error
                yield episode
            first += count

    def filter(self, structure: str) -> "Suite":
        """The episodes of one structure."""
        return self._having(label(structure))

    def by_structure(self) -> Iterator[tuple[str, "Suite"]]:
        """Each label with its episodes, in order. Unlabelled episodes come under "_all"."""
        for name in sorted({self._labels[at] for at in self._chosen}, key=lambda x: x or "_all"):
            yield name or "_all", self._having(name)

    def _having(self, name: str | None) -> "Suite":
        return replace(self, _chosen=tuple(at for at in self._chosen if self._labels[at] == name))

    @cached_property
    def _labels(self) -> list[str | None]:
        parquet = require("pyarrow.parquet", "suites")
        tables = (parquet.ParquetFile(path).read(["structure"]) for path, _ in self.meta.shards)
        return [label(name) for table in tables for name in table["structure"].to_pylist()]


def _stored_rows(path: Path, wanted: set[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    if not wanted:
        return
    parquet = require("pyarrow.parquet", "suites")
    first = 0
    with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(_BATCH, use_threads=False):
            if here := [at for at in range(len(batch)) if first + at in wanted]:
                columns = {name: _cells(batch[name]) for name in batch.schema.names}
                for at in here:
                    yield first + at, {name: cells[at] for name, cells in columns.items()}
            first += len(batch)


def _cells(column: Any) -> list[Any]:
    """A column's cells. Lists become views of one array, never lists of Python numbers."""
    if not hasattr(column, "offsets"):
        return list(column.to_pylist())
    values = column.values
    if values.null_count or values.type == "bool":
        flat = np.array(values.to_pylist(), dtype=bool if values.type == "bool" else float)
    else:
        flat = np.from_dlpack(values)  # Unlike to_numpy, this does not import pandas.
    spans = zip(pairwise(column.offsets.to_pylist()), column.is_valid().to_pylist(), strict=True)
    return [flat[start:stop] if valid else None for (start, stop), valid in spans]


def load_suite(
    path_or_name: PathLike,
    *,
    version: str | None = None,
    tensors: bool = False,
    encoding: Encoding | None = None,
    repair: bool | None = None,
) -> Suite:
    """Open a DoTime suite, and check its shards' checksums and counts.

    Args:
        path_or_name: A suite's folder, or the name of a published suite. A name is looked up in
            dotime's cache, and otherwise fetched from Hugging Face.
        version: For a name, the version to load; by default the latest.
        tensors: Whether episodes hold torch tensors, as models written for dotime expect.
        encoding: How query times map to rows, for a suite that is not published and does not say.
        repair: Whether to put the columns of Identifiability 1.0.0 in order. If this is not given
            they stay as published, with a warning.

    Returns:
        A sequence of episodes, which are read as they are asked for.

    Examples:
        >>> len(cp.evaluation.load_suite("my_suite"))
        30
    """
    folder = Path(path_or_name).expanduser()
    folder = folder.parent if folder.name == "manifest.json" else folder
    meta = read_manifest(
        folder if folder.is_dir() else published.folder_of(str(path_or_name), version)
    )
    if version not in (None, "latest", meta.version):
        raise InputError(f"{path_or_name} is version {meta.version}, not {version}.")
    if encoding not in (None, *get_args(Encoding)):
        raise InputError(f'the encoding is one of {listed(get_args(Encoding))}, not "{encoding}".')
    if encoding is None and meta.name in published.SUITES:
        encoding = published.SUITES[meta.name][0]
    misordered = (meta.name, meta.version) == published.MISORDERED
    if misordered and repair is None:
        warn(
            f"{meta.name} {meta.version} stores the columns of x_obs in the wrong order, and shows "
            "the hidden confounder. repair=True (--repair) mends both; repair=False (--no-repair) "
            "keeps them, as the published table did."
        )
    decoder = Decoder(encoding, tensors, misordered and bool(repair))
    suite = Suite(meta, decoder, tuple(range(meta.n_episodes)))
    next(iter(suite), None)  # So that a missing encoding is asked for now.
    return suite
