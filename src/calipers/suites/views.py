"""What a model is shown of an episode. It always gets a copy, so it can change no score."""

import copy
import dataclasses
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import numpy as np

from calipers.data.arrays import as_array, as_floats, is_tensor
from calipers.errors import InputError
from calipers.suites.episode import DERIVED, fields_of, is_series, onset

View: TypeAlias = Literal["masked", "full", "blind", "history"]
_ANSWERS = frozenset({"y_true", "x_int", "y_oracle", "y_causal_effect", "y_obs_latent"})
_ATOMS = (int, float, str, bool, type(None))


class BlindEpisode(SimpleNamespace):
    """An episode's data without its answers."""

    def __getattr__(self, name: str) -> Any:
        if name in _ANSWERS:
            raise AttributeError(f'{name} is withheld from the model. Only view="full" shows it.')
        raise AttributeError(f"the episode has no {name!r}")


def are_alike(one: str, other: str) -> bool:
    """Whether a model that reads no answers sees the same in both views."""
    return one == other or {one, other} == {"full", "masked"}


def shown(episode: Any, view: View, impute: bool, is_copy: bool) -> Any:
    """`is_copy` says that nothing else holds the episode, as when it was just read from disk."""
    has_gaps = (
        impute and is_series(episode) and not np.isfinite(as_array(episode.x_obs, "x_obs")).all()
    )
    if is_copy and view == "full" and not has_gaps:
        return episode
    fields = fields_of(episode)
    if view in ("blind", "history"):
        fields = _copied(fields, _ANSWERS)
    elif not is_copy:
        fields = _copied(fields)
    if has_gaps:
        for run in fields.keys() & {"x_obs", "x_int"}:
            fields[run] = _filled(fields[run], onset(episode))
    if view == "full":
        return _with_fields(episode, fields)
    if view == "masked":
        return _masked(episode, fields)
    fields = {name: value for name, value in fields.items() if not name.startswith("_")}
    fields |= {name: _copied(getattr(episode, name)) for name in DERIVED if hasattr(episode, name)}
    if view == "history":
        if not is_series(episode):
            raise InputError('view="history" needs episodes with an x_obs and an intervention.')
        for name in ("x_obs", "obs_mask"):
            if fields.get(name) is not None:
                fields[name] = _copied(fields[name][: onset(episode)])
    return BlindEpisode(**fields)


def _masked(episode: Any, fields: dict[str, Any]) -> Any:
    """The same kind of object, with NaN for the answers. Nothing else holds the `fields`."""
    inherited = {name: getattr(episode, name) for name in _ANSWERS if _is_plain(episode, name)}
    for name, original in (inherited | fields_of(episode)).items():
        if name == "x_int" and is_series(episode) and original is not None:
            known = onset(episode)
            if len(asked := getattr(episode, "query_time_idx", ())):
                known = min(known, int(min(asked)))
            treated = fields.get(name, original)
            fields[name] = _blank(original)
            fields[name][:known] = treated[:known]
        elif name in _ANSWERS or (name.startswith("_") and original is episode.y_true):
            fields[name] = _blank(original)
        elif isinstance(original, Mapping) and (keys := _ANSWERS.intersection(original)):
            fields[name] = {**fields[name], **{key: _blank(original[key]) for key in keys}}
    twin = _with_fields(episode, fields)
    if not np.isnan(as_floats(twin.y_true, "y_true")).all():
        raise InputError(
            f"the class {type(episode).__name__} works out its y_true itself, so that cannot be "
            'masked. Give view="blind", or view="full" to show the model the answers.'
        )
    return twin


def _is_plain(episode: Any, name: str) -> bool:
    """Whether its class holds this as data, and not as a property."""
    return hasattr(type(episode), name) and not hasattr(getattr(type(episode), name), "__get__")


def _blank(values: Any) -> Any:
    """NaN, in the same shape and kind of container."""
    if isinstance(values, list | tuple):
        return type(values)(map(_blank, values))
    return None if values is None else values * np.nan


def _with_fields(instance: Any, fields: dict[str, Any]) -> Any:
    if hasattr(instance, "_replace"):
        return instance._replace(**fields)
    twin = copy.copy(instance)
    for name, value in fields.items():
        object.__setattr__(twin, name, value)
    return twin


def _copied(value: Any, withheld: frozenset[str] = frozenset()) -> Any:
    """A copy that shares no array or container with the original, and lacks the withheld keys."""
    if isinstance(value, _ATOMS):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)([x if type(x) in _ATOMS else _copied(x, withheld) for x in value])
    if type(value) is dict or (withheld and isinstance(value, Mapping)):
        return {key: _copied(x, withheld) for key, x in value.items() if key not in withheld}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _with_fields(value, {k: _copied(x, withheld) for k, x in fields_of(value).items()})
    if is_tensor(value):
        return value.detach().clone()
    return value.copy() if hasattr(value, "iloc") else value


def _filled(run: Any, onset: int) -> Any:
    """Carry each column's last value forward. With none, use its mean before the onset, or 0."""
    values = as_floats(run, "x_obs")
    known = np.isfinite(values)
    last = np.maximum.accumulate(np.where(known, np.arange(len(values))[:, None], -1), axis=0)
    seen = np.maximum(known[:onset].sum(axis=0), 1)
    usual = np.where(known, values, 0)[:onset].sum(axis=0) / seen
    filled = np.where(last >= 0, np.take_along_axis(values, last, axis=0), usual)
    return run.new_tensor(filled) if is_tensor(run) else filled.astype(np.asarray(run).dtype)
