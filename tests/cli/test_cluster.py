"""Runs on a real cluster of two worker processes, one of which is killed while it has work."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.io.makers import blobs


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def run_and_kill(cluster, arguments, step):
    """Run the command, and kill the first worker seen on a task of `step` once another such task has started."""
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
    status, seen, killed = [], set(), False
    command = threading.Thread(
        target=lambda: status.append(main([*arguments, "--scheduler", cluster.scheduler_address]))
    )
    command.start()
    while command.is_alive() and not killed:
        for address, worker in list(cluster.scheduler.workers.items()):
            keys = {task.key for task in list(worker.processing) if str(task.key).startswith(step)}
            if keys and len(seen := seen | keys) > 1 and not killed:
                os.kill(pids[address], signal.SIGKILL)
                killed = True
        time.sleep(0.002)
    command.join()
    assert killed
    assert status == [0]


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_batch_survives_a_killed_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # not the workers' folder
    for seed in range(12):
        write_image(f"{seed}.png", blobs((200, 200), seed))
    assert main([".", "-o", "here"]) == 0
    run_and_kill(cluster, [".", "-o", "there"], "_attempt")
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_tiles_survive_a_killed_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zarr.create_array("a.zarr", data=np.tile(blobs((300, 400), count=40), (5, 5)), chunks=(256, 256))
    assert main(["a.zarr", "-o", "here"]) == 0
    run_and_kill(cluster, ["a.zarr", "-o", "there"], "segmenting")
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
