"""What is kept of an episode for scoring. It is taken before the model runs, and never sent on."""

import dataclasses
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data.arrays import as_floats, is_pandas, is_tensor, unwrapped
from calipers.errors import InputError
from calipers.suites.effects import Pairing, pairing_of, untreated_values
from calipers.suites.episode import DERIVED, fields_of, is_series, onset
from calipers.typing import Floats


@dataclass(frozen=True, slots=True)
class Answer:
    position: int
    scm_id: Any
    structure: str | None
    # Episodes with the same simulation are not independent.
    simulation: str
    targets: Floats
    shape: tuple[int, ...]
    # The value that each query would have had without treatment, if that can be told.
    untreated: Floats | None
    pairing: Pairing
    holds_tensors: bool
    checksum: int

    @property
    def title(self) -> str:
        return title(self.position, self.scm_id)


def title(position: int, scm_id: Any) -> str:
    return f"episode {position if scm_id is None else scm_id}"


def answer_of(position: int, episode: Any, needs_effect: bool) -> Answer:
    scm_id, structure = getattr(episode, "scm_id", None), getattr(episode, "structure", None)
    name = title(position, scm_id)
    if not hasattr(episode, "y_true"):
        raise InputError(f"{name} has no attribute y_true, so it cannot be scored.")
    given = as_floats(episode.y_true, f"y_true of {name}")
    targets = given.flatten()
    if not np.isfinite(targets).all():
        raise InputError(f"y_true of {name} is not finite.")
    metadata = getattr(episode, "metadata", None) or {}
    has_runs = is_series(episode) and getattr(episode, "x_int", None) is not None
    untreated = untreated_values(episode) if has_runs else None
    if untreated is not None and (
        len(untreated) != len(targets) or not np.isfinite(untreated).all()
    ):
        untreated = None
    if needs_effect and untreated is None:
        raise InputError(f"the effect cannot be scored: {name} gives no untreated value.")
    return Answer(
        position,
        scm_id,
        None if structure is None else str(structure),
        f"latent {metadata['latent_row']}" if "latent_row" in metadata else f"episode {position}",
        targets,
        given.shape,
        untreated,
        pairing_of(episode),
        is_tensor(episode.y_true),
        _checksum([str(scm_id), structure, targets, _question(episode)]),
    )


def _question(episode: Any) -> Any:
    """What the model is asked. For DoTime, the part that dotime's episodes and ours hold alike."""
    if is_series(episode):
        return [episode.x_obs, onset(episode), getattr(episode, "query_target", None)]
    fields = fields_of(episode)
    return {n: x for n, x in fields.items() if n[0] != "_" and n not in (*DERIVED, "y_true")}


def _checksum(value: Any, crc: int = 0) -> int:
    """Of the numbers and text in a value. Checkpoints and saved runs keep it, so it cannot change.

    Objects of other classes count for nothing: their text may hold an address.
    """
    if isinstance(value, np.ndarray | np.generic) or is_tensor(value) or is_pandas(value):
        array = unwrapped(value)
        if array.dtype.kind in "fiub":
            return zlib.crc32(np.ascontiguousarray(array, "<f8").data, crc)
        value = array.tolist()
    if dataclasses.is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        for item in value:
            crc = _checksum(item, crc)
    elif isinstance(value, str | bytes | int | float):
        crc = zlib.crc32(ascii(value).encode(), crc)
    return crc
