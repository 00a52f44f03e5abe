"""Whether a suite shows each intervention's effect, under the names that dotime has for that.

An episode has an untreated and a treated run. If the two share their noise, the answer less the
untreated value is the effect. If not, it is mostly the difference of two draws.
"""

import dataclasses
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from calipers.data.arrays import as_array, as_floats, is_tensor, unwrapped
from calipers.errors import InputError, listed
from calipers.suites.episode import is_series, onset
from calipers.typing import Floats

DirTarget: TypeAlias = Literal["auto", "level", "effect"]
DEFAULT_DIR_TARGET: DirTarget = "auto"
# What one episode shows. A run that diverged is stored as zeros.
Pairing: TypeAlias = Literal["shared", "apart", "zeroed", "no history"]


def pairing_of(episode: Any) -> Pairing:
    """Runs that share their noise are equal until the onset."""
    if not is_series(episode) or getattr(episode, "x_int", None) is None:
        return "no history"
    runs = as_array(episode.x_obs, "x_obs"), as_array(episode.x_int, "x_int")
    if not all(np.count_nonzero(np.abs(run) > 0) for run in runs):
        return "zeroed"
    if not len(episode.intervention.times) or not (start := onset(episode)):
        return "no history"
    before = runs[0][:start], runs[1][:start]
    is_equal = np.array_equal(*before) or np.array_equal(*before, equal_nan=True)
    return "shared" if is_equal else "apart"


@dataclass(frozen=True)
class NoiseCheck:
    """What `check_shared_noise` returns.

    Attributes:
        n_episodes: All episodes.
        n_checked: Those that can show whether their two runs share their noise.
        n_shared: Those of them that do.
        n_zeroed: Those that cannot, as a run diverged.
        n_no_history: Those that cannot, as there is no row before the onset.

    Examples:
        >>> cp.evaluation.NoiseCheck(10, 8, 8, 2, 0).shared
        True
    """

    n_episodes: int
    n_checked: int
    n_shared: int
    n_zeroed: int
    n_no_history: int

    @classmethod
    def of(cls, pairings: Iterable[Pairing]) -> "NoiseCheck":
        """From what each episode shows."""
        count = Counter(pairings)
        checked = count["shared"] + count["apart"]
        return cls(count.total(), checked, count["shared"], count["zeroed"], count["no history"])

    @property
    def shared(self) -> bool:
        """Whether some episodes show it, and none contradicts them."""
        return 0 < self.n_shared == self.n_checked


def check_shared_noise(episodes: Iterable[Any]) -> NoiseCheck:
    """Count the episodes whose two runs are equal before the onset.

    Args:
        episodes: A suite, or any iterable of its episodes.

    Returns:
        A `NoiseCheck`.

    Examples:
        >>> cp.evaluation.check_shared_noise(cp.evaluation.load_suite("my_suite")).n_episodes
        30
    """
    return NoiseCheck.of(map(pairing_of, episodes))


def resolve_dir_target(
    dir_target: str, noise: NoiseCheck | None = None, *, warn: bool = True
) -> str:
    """Whose sign `dir_acc` scores.

    Args:
        dir_target: "level" or "effect", which are kept; or "auto".
        noise: What "auto" goes by.
        warn: Whether to log it when "auto" has to take the level.

    Returns:
        "level" or "effect".

    Examples:
        >>> cp.evaluation.resolve_dir_target("auto", cp.evaluation.NoiseCheck(8, 8, 8, 0, 0))
        'effect'
    """
    if dir_target not in get_args(DirTarget):
        raise InputError(f"dir_target is one of {listed(get_args(DirTarget))}, not {dir_target!r}.")
    if dir_target != "auto":
        return dir_target
    if noise is None:
        raise InputError('"auto" goes by the episodes. Pass check_shared_noise(suite) too.')
    if warn and not noise.shared:
        logging.getLogger("calipers").warning(describe_dir_target("auto", "level", noise))
    return "effect" if noise.shared else "level"


def describe_dir_target(mode: str, target: str, noise: NoiseCheck | None = None) -> str:
    """A sentence on whose sign `dir_acc` scores, and why.

    Args:
        mode: What was asked for.
        target: What `resolve_dir_target` made of it.
        noise: What that went by.

    Returns:
        The sentence.

    Examples:
        >>> cp.evaluation.describe_dir_target("level", "level")
        'dir_acc scores the sign of the level.'
    """
    why = ""
    if mode == "auto" and noise is not None:
        why = (
            f", as the runs share their noise in {noise.n_shared:,} of {noise.n_checked:,} episodes"
        )
    return f"dir_acc scores the sign of the {target}{why}."


def add_dir_target_argument(parser: Any) -> None:
    """Give a command line the flag --dir-target.

    Args:
        parser: An `argparse.ArgumentParser`.

    Returns:
        Nothing.

    Examples:
        >>> import argparse
        >>> cp.evaluation.add_dir_target_argument(parser := argparse.ArgumentParser())
        >>> parser.parse_args([]).dir_target
        'auto'
    """
    parser.add_argument(
        "--dir-target",
        choices=get_args(DirTarget),
        default=DEFAULT_DIR_TARGET,
        help="Whose sign dir_acc scores.",
    )


def untreated_values(episode: Any) -> Floats | None:
    """The value that each query would have had without treatment, if that can be told."""
    if (latent := (getattr(episode, "metadata", None) or {}).get("y_obs_latent")) is not None:
        return as_floats(latent, "y_obs_latent").flatten()
    if not (hasattr(episode, "query_time_idx") and hasattr(episode, "query_target")):
        return None
    cells = unwrapped(episode.query_time_idx).ravel(), unwrapped(episode.query_target).ravel()
    return np.asarray(as_array(episode.x_obs, "x_obs")[cells], np.float64)


def query_obs_levels(episode: Any) -> Any:
    """The value that each query would have had without treatment.

    Args:
        episode: One of a DoTime suite.

    Returns:
        One number for each query: a tensor if the episode holds tensors, and otherwise an array.

    Examples:
        >>> cp.evaluation.query_obs_levels(cp.evaluation.load_suite("my_suite")[0]).shape
        (3,)
    """
    values = untreated_values(episode)
    if values is None or len(values) != np.prod(episode.query_target.shape):
        raise InputError("this episode does not give one untreated value for each query.")
    return episode.x_obs.float().new_tensor(values) if is_tensor(episode.x_obs) else values


def realign_episode(
    episode: Any, canonical_perm: Iterable[int], hidden_canonical: Iterable[int] = ()
) -> Any:
    """An episode with the columns of its untreated run in another order.

    For Identifiability 1.0.0, `load_suite(..., repair=True)` does this to every episode.

    Args:
        episode: One of a DoTime suite. It is not changed.
        canonical_perm: For each new column, the old one that it is taken from.
        hidden_canonical: The new columns that are set to 0.

    Returns:
        An episode of the same class.

    Examples:
        >>> episode = cp.evaluation.load_suite("my_suite")[0]
        >>> cp.evaluation.realign_episode(episode, [1, 0]).n_vars
        2
    """
    order = list(map(int, canonical_perm))
    x_obs = episode.x_obs[:, order]
    x_obs[:, list(map(int, hidden_canonical))] = 0
    mask = None if episode.obs_mask is None else episode.obs_mask[:, order]
    return dataclasses.replace(episode, x_obs=x_obs, obs_mask=mask)
