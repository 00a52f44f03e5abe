"""What is known of the published DoTime suites, and where to find one by name."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

from calipers.errors import InputError, listed, require, suggestion

Encoding: TypeAlias = Literal["step", "index/T", "index/(T-1)", "time/span"]

# Each suite's query-time encoding, which its manifest does not state; its versions, latest last.
SUITES: dict[str, tuple[Encoding, tuple[str, ...]]] = {
    "dot-Identifiability-v1": ("index/T", ("1.0.0", "1.1.0", "1.2.0")),
    "dot-RegimeSwitch-v1": ("step", ("1.0.0",)),
    "dot-Continuous-v1": ("index/(T-1)", ("1.0.0",)),
    "dot-Generic-100k": ("step", ("1.0.0",)),
    "dot-SeasonalTrend-v1": ("index/T", ("1.0.0",)),
    "dot-Wide-v1": ("step", ("1.0.0",)),
    "dot-Observed-v1": ("index/T", ("1.0.0",)),
    "dot-ContinuousIrregular-v1": ("time/span", ("1.0.0",)),
}
OLD_LABELS = {"rct_no_confounding": "bi_variate"}

# In this one release the columns of x_obs are in another order, and show the hidden confounder.
MISORDERED = ("dot-Identifiability-v1", "1.0.0")
# For each structure: the stored column that belongs at each place, and the place to hide.
REPAIRS: dict[str, tuple[list[int], list[int]]] = {
    "bi_variate": ([0, 1], []),
    "back_door": ([1, 0, 2], []),
    "observed_confounder": ([2, 0, 1], []),
    "mediator": ([0, 1, 2], []),
    "front_door": ([1, 0, 2, 3], [1]),
    "confounder_mediator": ([1, 0, 2, 3], []),
    "instrumental_variable": ([2, 0, 1, 3], [1]),
    "unobserved_confounder": ([1, 0, 2], [1]),
}


def folder_of(name: str, version: str | None) -> Path:
    """A published suite's folder: in dotime's cache, or else fetched from Hugging Face."""
    if name not in SUITES:
        raise InputError(
            f'"{name}" is no folder and no published suite. {suggestion(name, SUITES)}'
        )
    versions = SUITES[name][1]
    version = versions[-1] if version in (None, "latest") else version
    cache = Path(os.environ.get("DOTIME_CACHE") or "~/.cache/dotime").expanduser()
    if (cached := cache / f"{name}-{version}" / "manifest.json").is_file():
        return cached.parent
    hub = require("huggingface_hub", "suites")
    try:
        return Path(
            hub.snapshot_download(
                f"thummd/{name}",
                repo_type="dataset",
                revision=f"v{version}",
                allow_patterns=["manifest.json", "*.parquet"],
            )
        )
    except Exception as error:  # The hub's errors and its HTTP client's share no other base.
        raise InputError(
            f"{name} {version} is not in {cache}, and fetching it failed: {error}\n"
            f"Its known versions are {listed(versions)}. A suite's folder can be given instead."
        ) from error
