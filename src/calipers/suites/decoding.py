"""From one stored row to an episode."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.errors import InputError, require
from calipers.suites.episode import Episode, Intervention, InterventionType, Profile
from calipers.suites.published import OLD_LABELS, REPAIRS, Encoding


@dataclass(frozen=True)
class Decoder:
    encoding: Encoding | None
    tensors: bool
    repair: bool

    def episode(self, row: dict[str, Any]) -> Episode:
        """Every array is a new one, so that none leads back to the shard or to another."""
        wrap: Callable[[Any], Any] = np.asarray
        if self.tensors:
            wrap = require("torch").from_numpy
        shape = (row["length"], row["n_vars"])
        structure = label(row["structure"])
        x_obs, x_int = (row[run].reshape(shape).astype(np.float32) for run in ("x_obs", "x_int"))
        if self.repair:
            order, hidden = REPAIRS[structure or ""]
            x_obs = np.ascontiguousarray(x_obs[:, order])
            x_obs[:, hidden] = 0
        times, mask = row.get("obs_times"), row.get("obs_mask")
        metadata = json.loads(row["metadata_json"] or "{}")
        query_rows = self._query_rows(row, metadata)
        if not len(query_rows) == len(row["query_target"]) == len(row["y_true"]):
            raise ValueError("its queries and answers differ in number")
        if not all(0 <= column < shape[1] for column in row["query_target"].tolist()):
            raise ValueError("a query asks for a column that does not exist")
        metadata["y_oracle"] = wrap(row["y_true"].astype(np.float32))
        return Episode(
            x_obs=wrap(x_obs),
            x_int=wrap(x_int),
            intervention=_intervention(json.loads(row["intervention_json"]), wrap),
            y_true=wrap(row["y_true"].astype(np.float32)),
            query_target=wrap(row["query_target"].astype(np.int64)),
            query_time=wrap(row["query_time"].astype(np.float32)),
            query_time_idx=wrap(np.array(query_rows, dtype=np.int64)),
            structure=structure,
            scm_id=row["scm_id"] if row["scm_id"] >= 0 else None,
            metadata=metadata,
            obs_times=None if times is None else wrap(times.reshape(shape[0]).copy()),
            obs_mask=None if mask is None else wrap(mask.reshape(shape).copy()),
        )

    def _query_rows(self, row: dict[str, Any], metadata: dict[str, Any]) -> list[int]:
        length = row["length"]
        if (stated := metadata.get("query_time_idx")) is not None:
            if len(stated) != len(row["query_time"]) or not all(0 <= at < length for at in stated):
                raise ValueError(f"its query rows, {stated}, do not fit its {length} rows")
            return list(stated)
        if self.encoding is None:
            raise InputError(
                "this suite does not say how its query times map to rows. Name the encoding "
                '(encoding=, or --encoding): "step", "index/T", "index/(T-1)" or "time/span".'
            )
        return [
            self._decoded(time, length, row.get("obs_times")) for time in row["query_time"].tolist()
        ]

    def _decoded(self, time: float, length: int, times: Any) -> int:
        if self.encoding == "time/span":
            if times is None:
                raise ValueError(
                    'the encoding "time/span" needs observation times, and it has none'
                )
            gaps = np.abs((times - times[0]) / (times[-1] - times[0] or 1) - time)
            nearest = int(gaps.argmin())
            fits = gaps.min() <= 1e-6
        else:
            spans = {"index/T": length, "index/(T-1)": length - 1}
            position = time * spans.get(self.encoding or "", 1)
            nearest = round(position)
            fits = abs(position - nearest) <= max(1e-3, length * 1e-6)
        if not fits:
            raise ValueError(f'its query time {time:g} is on no row, read as "{self.encoding}"')
        return min(max(nearest, 0), length - 1)


def label(stored: str | None) -> str | None:
    return OLD_LABELS.get(stored, stored) if stored else None


def _intervention(stored: dict[str, Any], wrap: Callable[[Any], Any]) -> Intervention:
    given = stored["values"]
    values: Any
    match given["kind"]:
        case "scalar":
            values = float(given["data"])
        case "tensor":
            values = wrap(np.array(given["data"], dtype=np.float32))
        case "profile":
            values = Profile(given["name"], given["params"])
        case kind:
            raise ValueError(f'its intervention is of the unknown kind "{kind}"')
    kind_of = InterventionType(stored["intervention_type"])
    return Intervention(stored["targets"], stored["times"], kind_of, values)
