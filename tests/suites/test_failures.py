"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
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
