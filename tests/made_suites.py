"""Small suites and models of our own. Workers and subprocesses import this module by name."""

import hashlib
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def stored_row(rng, scm_id, **changes):
    """An episode with three queries and a tensor-valued intervention, whose runs share noise."""
    x_obs = rng.normal(size=(20, 3)).astype(np.float32).astype(float)
    x_int = x_obs + (np.arange(20) >= 12)[:, None]
    rows, columns = [13, 15, 19], [2, 1, 2]
    values = {"kind": "tensor", "data": [[1.0], [2.0]]}
    intervention = {
        "targets": [0],
        "times": [12, 13],
        "intervention_type": "soft",
        "values": values,
    }
    return {
        "scm_id": 100 + scm_id,
        "structure": ["back_door", "mediator", ""][scm_id % 3],
        "tier": 0,
        "n_vars": 3,
        "length": 20,
        "x_obs": x_obs.ravel().tolist(),
        "x_int": x_int.ravel().tolist(),
        "intervention_json": json.dumps(intervention),
        "query_target": columns,
        "query_time": [row / 19 for row in rows],
        "y_true": x_int[rows, columns].tolist(),
        "metadata_json": json.dumps({"y_causal_effect": [1, 1, 1], "query_time_idx": rows}),
    } | changes


def write_suite(folder, episodes=30, seed=0, name="made", **changes):
    rng, folder = np.random.default_rng(seed), Path(folder)
    folder.mkdir(parents=True)
    rows, shards = [stored_row(rng, at, **changes) for at in range(episodes)], []
    for number, part in enumerate([rows[:7], rows[7:]]):
        path = folder / f"shard-{number:04}.parquet"
        pq.write_table(pa.Table.from_pylist(part), path)
        md5 = hashlib.md5(path.read_bytes()).hexdigest()
        shards.append({"file": path.name, "n_episodes": len(part), "md5": md5})
    manifest = {"name": name, "version": "1.0.0", "schema_version": "1", "n_episodes": episodes}
    (folder / "manifest.json").write_text(json.dumps(manifest | {"shards": shards}))
    return folder


def plain_suite(episodes=60):
    """A suite that has nothing to do with DoTime."""
    xs = np.random.default_rng(0).normal(size=(episodes, 2))
    return [SimpleNamespace(number=at, x=x, y_true=x + np.sin(at)) for at, x in enumerate(xs)]


class Logged:
    """Takes its time, and notes each episode that it starts, with its process."""

    def __init__(self, log=os.devnull, seconds=0.0, fails_at=None):
        self.log, self.seconds, self.fails_at = log, seconds, fails_at

    def predict(self, episode):
        with open(self.log, "a") as log:
            print(episode.number, os.getpid(), file=log)
        if episode.number == self.fails_at:
            raise ZeroDivisionError("no luck")
        time.sleep(self.seconds)
        return episode.x


def logged(path):
    """The (episode, process) pairs in a log."""
    return (
        [tuple(map(int, line.split())) for line in path.read_text().splitlines()]
        if path.exists()
        else []
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
