"""`--config FILE`: a study's keywords in TOML, so that they are typed once."""

import os
import tomllib
from pathlib import Path
from typing import Any

from calipers.data.usage import EVERY
from calipers.errors import InputError, suggestion
from calipers.typing import PathLike

# The keywords of the commands, beside those that describe the data.
OF_ANALYSES = frozenset(
    [
        *("files", "metrics", "minimize", "stream", "scheduler", "sequential", "independent"),
        *("confidence", "resamples", "seed", "format", "output", "method"),
        *("baseline", "margin", "pairwise", "require", "aggregate", "fixed_tasks"),
        *("k", "validation", "hit", "exploration", "max_per_cluster"),
        *("model", "version", "encoding", "tensors", "repair", "view", "dir_target", "impute"),
        *("nonfinite", "workers", "checkpoint", "save", "submission"),
    ]
)
_PYTHON_NAMES = {"confidence_level": "confidence", "n_resamples": "resamples", "rng": "seed"}
_PATHS = {"files", "truth", "task_info", "history", "validation", "output"}
_PATHS |= {"checkpoint", "save", "submission"}


def read_config(path: PathLike) -> dict[str, Any]:
    """The keywords by the flags' names. A table becomes a list of NAME=VALUE."""
    try:
        stored = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    found: dict[str, Any] = {}
    for key, value in stored.items():
        name = _PYTHON_NAMES.get(spelled := key.lower().replace("-", "_"), spelled)
        if name == "maximize" and isinstance(value, bool):
            name, value = "minimize", not value
        if name not in EVERY | OF_ANALYSES:
            hint = suggestion(key, sorted(EVERY | OF_ANALYSES))
            raise InputError(f'{path} has the keyword "{key}", which no command takes. {hint}')
        if name in found:
            raise InputError(f'{path} gives "{name}" twice.')
        if isinstance(value, dict):
            value = [f"{left}={x}" for left, right in value.items() for x in as_list(right)]
        if name in _PATHS:
            paths = [
                os.path.join(Path(path).parent, os.path.expanduser(str(x))) for x in as_list(value)
            ]
            paths = [x.removeprefix(f".{os.sep}") for x in paths]
            value = paths if isinstance(value, list) else paths[0]
        found[name] = value
    return found


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
