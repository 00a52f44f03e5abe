"""What is kept of an episode for scoring. It is taken before the model runs, and never sent on."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.arrays import Floats, as_array, as_floats, is_tensor
from calipers.errors import InputError
from calipers.suites.episode import is_series, onset


@dataclass(frozen=True, slots=True)
class Answer:
    position: int
    scm_id: Any
    structure: str | None
    # Episodes with the same simulation are not independent.
    simulation: str
    targets: Floats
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
    targets = as_floats(episode.y_true, f"y_true of {name}").flatten()
    if not np.isfinite(targets).all():
        raise InputError(f"y_true of {name} is not finite.")
    metadata = getattr(episode, "metadata", None) or {}
    checksum = zlib.crc32(repr((str(scm_id), structure)).encode() + targets.astype("<f8").tobytes())
    shares_noise = untreated = None
    if is_series(episode) and getattr(episode, "x_int", None) is not None:
        x_obs, x_int = as_array(episode.x_obs, "x_obs"), as_array(episode.x_int, "x_int")
        checksum = zlib.crc32(x_obs[:8].astype("<f8").tobytes(), checksum)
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
        untreated,
        shares_noise,
        is_tensor(episode.y_true),
        checksum,
    )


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
