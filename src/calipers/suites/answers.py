"""What is kept of an episode for scoring. It is taken before the model runs, and never sent on."""

import dataclasses
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.data.arrays import as_array, as_floats, is_pandas, is_tensor, unwrapped
from calipers.errors import InputError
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
    # Whether the two runs agree before the onset. None if this episode cannot show it.
    shares_noise: bool | None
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
    shares_noise = untreated = None
    if is_series(episode) and getattr(episode, "x_int", None) is not None:
        x_obs, x_int = as_array(episode.x_obs, "x_obs"), as_array(episode.x_int, "x_int")
        if len(episode.intervention.times):
            shares_noise = _agree_before(onset(episode), x_obs, x_int)
        untreated = _untreated(episode, x_obs, metadata)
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
        shares_noise,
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


def _agree_before(onset: int, x_obs: Floats, x_int: Floats) -> bool | None:
    # A run that diverged is stored as zeros, and says nothing about the noise.
    if not onset or not all(np.count_nonzero(np.abs(run) > 0) for run in (x_obs, x_int)):
        return None
    before = x_obs[:onset], x_int[:onset]
    return np.array_equal(*before) or np.array_equal(*before, equal_nan=True)


def _untreated(episode: Any, x_obs: Floats, metadata: Any) -> Floats | None:
    if (latent := metadata.get("y_obs_latent")) is not None:
        values = as_floats(latent, "y_obs_latent").flatten()
    elif hasattr(episode, "query_time_idx") and hasattr(episode, "query_target"):
        at = np.asarray(episode.query_time_idx), np.asarray(episode.query_target)
        values = x_obs[at].astype(np.float64).ravel()
    else:
        return None
    return values if np.isfinite(values).all() else None
