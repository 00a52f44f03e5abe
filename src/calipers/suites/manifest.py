"""A suite's manifest, and the check that its shards are what it says they are."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from calipers.errors import InputError, require
from calipers.results import storage
from calipers.runtime.threads import in_parallel


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    n_episodes: int
    # Each shard's path and number of episodes.
    shards: tuple[tuple[Path, int], ...]
    # Changes whenever any shard does.
    checksum: str


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a suite: it has no manifest.json.")
    stored = storage.read_json(path)
    try:
        if stored["schema_version"] not in ("1", "2"):
            version = json.dumps(stored["schema_version"])
            raise InputError(f'{path} has schema_version {version}. calipers reads "1" and "2".')
        checked = list(in_parallel(partial(_checked_shard, folder), stored["shards"]))
        name = str(stored["name"])
        version = str(stored["version"])
        stated = stored["n_episodes"]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole manifest: {error!r}.") from None
    total = sum(count for _, count, _ in checked)
    if total != stated:
        raise InputError(f"{path} counts {stated} episodes, but its shards hold {total:,}.")
    checksum = hashlib.sha256("".join(md5 for _, _, md5 in checked).encode()).hexdigest()
    return Manifest(name, version, total, tuple(shard[:2] for shard in checked), checksum)


def _checked_shard(folder: Path, entry: dict[str, Any]) -> tuple[Path, int, str]:
    name = entry["file"]
    remedy = "Delete the suite's folder and fetch it again."
    path = folder / name
    homes = [home := folder.resolve()]
    if home.parent.name == "snapshots":
        # Hugging Face's cache links each file to the blobs of its repository, or to shared ones.
        homes += [home.parents[1], home.parents[1].parent / "blobs"]
    spellings = PurePosixPath(name), PureWindowsPath(name)
    climbs_out = any(p.anchor or ".." in p.parts for p in spellings)
    if climbs_out or not any(path.resolve().is_relative_to(home.resolve()) for home in homes):
        raise InputError(f'the manifest in {folder} points outside its folder, to "{name}".')
    if not path.is_file():
        raise InputError(f"{path} is listed in the manifest, but is missing. {remedy}")
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if md5 != (entry.get("md5") or md5):
        raise InputError(f"{path} is truncated or damaged: its md5 checksum is wrong. {remedy}")
    parquet = require("pyarrow.parquet", "suites")
    try:
        count = parquet.read_metadata(path).num_rows
    except (ValueError, OSError) as error:
        raise InputError(f"{path} is truncated or damaged: {error} {remedy}") from None
    if count != entry.get("n_episodes", count):
        raise InputError(
            f"{path} holds {count:,} episodes, but is listed with {entry['n_episodes']}."
        )
    return path, count, md5
