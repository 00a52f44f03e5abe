"""An episode of a DoTime suite, with the attributes that models written for dotime rely on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from calipers.errors import InputError

# Attributes that dotime's episodes compute, and do not store.
DERIVED = ("length", "n_vars", "query_time_idx", "is_self_query")


class InterventionType(Enum):
    HARD = "hard"
    SOFT = "soft"
    TIME_VARYING = "time_varying"


@dataclass(frozen=True)
class Profile:
    """The value of an intervention as a function of the row."""

    name: str
    params: Mapping[str, Any]

    def __call__(self, t: float) -> float:
        p = self.params
        match self.name:
            case "StepIntervention":
                return -2.0 if t < p["step_time"] else 2.0
            case "RampIntervention":
                return float(4 * (t - p["start_time"]) / p["intervention_length"] - 2)
            case "SineIntervention":
                return 2 * math.sin(p["freq"] * (t - p["start_time"]))
            case "TrajectoryIntervention":
                return float(p["trajectory_dict"].get(f"{float(t):.0f}", 0.0))
        raise InputError(f'the intervention profile "{self.name}" is not known.')


@dataclass
class Intervention:
    """Which columns are treated, at which rows, and with what: a number, an array or a profile."""

    targets: list[int]
    times: list[int]
    intervention_type: InterventionType
    values: Any


@dataclass
class Episode:
    """Two runs of one system, untreated and treated, and queries about the treated one.

    The arrays are NumPy's or torch's. `x_obs`, `x_int` and `obs_mask` have shape (rows, columns).
    """

    x_obs: Any
    x_int: Any
    intervention: Intervention
    y_true: Any
    query_target: Any
    query_time: Any
    query_time_idx: Any
    structure: str | None = None
    scm_id: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    obs_times: Any = None
    obs_mask: Any = None

    @property
    def length(self) -> int:
        return int(self.x_obs.shape[0])

    @property
    def n_vars(self) -> int:
        return int(self.x_obs.shape[1])

    @property
    def is_self_query(self) -> bool:
        """Whether every query asks for a treated column."""
        asked = set(self.query_target.tolist())
        return bool(asked) and asked <= set(self.intervention.targets)


def onset(episode: Any) -> int:
    """The first treated row of any dotime-like episode, or its length if nothing is treated."""
    rows = len(episode.x_obs)
    return max(0, min(int(min(episode.intervention.times, default=rows)), rows))


def fields_of(instance: Any) -> dict[str, Any]:
    """The data that an object holds, whatever its class."""
    if hasattr(instance, "_asdict"):
        return dict(instance._asdict())
    slots = (name for kind in type(instance).__mro__ for name in getattr(kind, "__slots__", ()))
    held = {name: getattr(instance, name, None) for name in slots if not name.startswith("__")}
    return held | getattr(instance, "__dict__", {})


def is_series(episode: Any) -> bool:
    return hasattr(episode, "x_obs") and hasattr(getattr(episode, "intervention", None), "times")
