"""Real processes, really killed."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from made_suites import Logged, logged, plain_suite, wait_for

from calipers.evaluation import EpisodeError, evaluate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_run_resumes_and_loses_under_a_second(tmp_path, workers):
    first, second, checkpoint = tmp_path / "first", tmp_path / "second", tmp_path / "run.sqlite"
    script = (
        "from made_suites import *; from calipers.evaluation import evaluate;"
        f"evaluate(Logged({str(first)!r}, 0.02), plain_suite(400),"
        f"checkpoint={str(checkpoint)!r}, workers={workers})"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1]) as process:
        wait_for(lambda: len(logged(first)) > 200)
        process.kill()
    resumed = evaluate(Logged(second), plain_suite(400), checkpoint=checkpoint)
    whole = evaluate(Logged(), plain_suite(400))
    assert (resumed.to_dict(), resumed.rows) == (whole.to_dict(), whole.rows)
    repeated = {episode for episode, _ in logged(first)} & {
        episode for episode, _ in logged(second)
    }
    assert len(repeated) <= workers / 0.02


def test_a_local_worker_that_dies_is_reported():
    with pytest.raises(EpisodeError, match="a worker died"):
        evaluate(Fatal(), plain_suite(), workers=2)


def test_a_model_that_kills_every_dask_worker_is_reported(cluster):
    cluster.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    with pytest.raises(EpisodeError, match="a worker died, on episode 0"):
        evaluate(lambda episode: os._exit(1), plain_suite(1), executor=cluster)


class Fatal:
    def predict(self, episode):
        os._exit(1)


def test_one_process_two_workers_and_dask_agree_though_a_worker_is_killed(cluster, tmp_path):
    log, suite = tmp_path / "log", plain_suite(200)

    def kill_a_worker():
        wait_for(lambda: len(logged(log)) > 50)
        os.kill(logged(log)[-1][1], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_worker)
    killer.start()
    on_dask = evaluate(Logged(log, 0.02), suite, executor=cluster)
    killer.join()
    assert os.getpid() not in {process for _, process in logged(log)}
    for other in (evaluate(Logged(), suite), evaluate(Logged(), suite, workers=2)):
        assert (on_dask.to_dict(), on_dask.rows) == (other.to_dict(), other.rows)


def test_bench_on_a_scheduler(cluster, cli):
    command = (
        "bench",
        "made_suites:plain_suite",
        "--model",
        "made_suites:Logged",
        "--format",
        "json",
    )
    remote = cli(*command, "--scheduler", cluster.scheduler.address)
    assert (remote.code, remote.out) == (0, cli(*command).out)


def test_quick_episodes_are_kept_though_a_slow_one_is_killed(tmp_path):
    checkpoint = tmp_path / "run.sqlite"
    script = (
        "from made_suites import *; from calipers.evaluation import evaluate\n"
        "class Logged:\n"
        "    def predict(self, episode):\n"
        "        if episode.number == 200: print(flush=True); time.sleep(60)\n"
        "        return episode.x\n"
        f"evaluate(Logged(), plain_suite(201), checkpoint={str(checkpoint)!r})"
    )
    command, folder = [sys.executable, "-c", script], Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(2)
        with pytest.raises(ValueError, match="in use by another run"):
            evaluate(Logged(), plain_suite(201), checkpoint=checkpoint)
        process.kill()
    evaluate(Logged(tmp_path / "log"), plain_suite(201), checkpoint=checkpoint)
    repeated = [0, 50, 100, 149, 199]
    assert [episode for episode, _ in logged(tmp_path / "log")] == [*repeated, 200]
    with pytest.raises(ValueError, match=r"the folder .* does not exist"):
        evaluate(Logged(), plain_suite(), checkpoint=tmp_path / "no/run.sqlite")


def test_threads_of_a_worker_do_not_mix_up_a_models_buffer():
    class Frugal:
        buffer = np.empty(1)

        def predict(self, episode):
            self.buffer[:] = episode.x
            time.sleep(0.005)
            return self.buffer

    suite = [SimpleNamespace(y_true=[at], x=at) for at in range(40)]
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with Client(host="127.0.0.1", **options) as client, ThreadPoolExecutor(2) as threads:
        assert [evaluate(Frugal(), suite, executor=x).pooled["mae"] for x in (client, threads)] == [
            0,
            0,
        ]


def test_bench_outlasts_a_model_that_prints_or_exits(tmp_path):
    (tmp_path / "own.py").write_text(
        "import os, sys, types\n"
        "suite, number = [types.SimpleNamespace(y_true=[at]) for at in range(5)], 3\n"
        "def chatty(episode): print('a'); os.write(1, b'b'); return [0]\n"
        "def quitter(episode): sys.exit(0)\n"
    )

    def bench(suite, model):
        flags = f"bench own:{suite} --model own:{model} --format json".split()
        command = [sys.executable, "-m", "calipers", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert json.loads(bench("suite", "chatty").stdout)["rows"][1]["value"] == 2
    quitter, number = bench("suite", "quitter"), bench("number", "chatty")
    assert (quitter.returncode, "failed on episode 0" in quitter.stderr) == (1, True)
    assert (number.returncode, "a suite is an iterable" in number.stderr) == (2, True)
