"""The manual's batch script, on the loopback address."""

import asyncio
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from problems import ROOT, perceptron

import tutelage as tl

EXPERIMENT = """
[teacher]
[student]
[rule]
name = "hebb"
[start]
Q = 1
R = 0
[sweep]
job = "job.py:job"
grid.start.Q = [1, 2]
"""
JOB = """
import pathlib, time
def job(problem):
    pathlib.Path("begun").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
    return problem.start.Q
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="The script is for bash.")
def test_the_batch_script_serves_only_the_holder_of_its_certificate(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    manual = (ROOT / "docs/sweeps.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```sh\n(#!/bin/bash.*?)```", manual, re.DOTALL)
    stand_ins = 'hostname() { echo 127.0.0.1; }; srun() { "$@"; }\n'
    (tmp_path / "thresholds.toml").write_text(EXPERIMENT)
    (tmp_path / "job.py").write_text(JOB)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    batch = subprocess.Popen(
        ["bash", "-c", stand_ins + script.replace("8786", str(port))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "HOME": str(tmp_path)},
        start_new_session=True,
    )
    try:
        deadline = time.monotonic() + 90
        while not (tmp_path / "begun").exists():
            assert time.monotonic() < deadline
            assert batch.poll() is None
            time.sleep(0.1)
        (key,) = tmp_path.glob(".dask-*/key.pem")
        assert not key.parent.stat().st_mode & 0o077
        with pytest.raises(OSError, match=r"Timed out|closed"):
            Client(f"tcp://127.0.0.1:{port}", timeout=2)
        # This one trusts the scheduler, so only the scheduler can be what turns it away.
        context = ssl.create_default_context(cafile=key.with_name("cert.pem"))
        context.check_hostname = False
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 5)) as stream:
            try:
                greeting = stream.recv(1)
            except ssl.SSLError, ConnectionError:
                greeting = b""
        assert not greeting
        (tmp_path / "go").touch()
        assert batch.wait(60) == 0
    finally:
        os.killpg(batch.pid, signal.SIGKILL)
    assert tl.load(tmp_path / "results/thresholds/sweep.nc").value.values.tolist() == [1, 2]
    assert not key.exists()


@pytest.mark.slow
def test_a_lost_scheduler_is_named_and_the_finished_cells_are_kept(tmp_path):
    def job(problem):
        time.sleep(0.3)
        return problem.start.Q

    problem, grid = perceptron(tl.rules.Hebb()), {"start.Q": range(1, 9)}
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **local) as cluster:
        client = Client(cluster, set_as_default=False, timeout=1)

        async def crash():
            while not list(tmp_path.glob("sweep_cells/*.npz")):
                await asyncio.sleep(0.02)
            await cluster.scheduler.close()

        client.loop.add_callback(crash)
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            tl.sweep(job, problem, grid, executor=client, out=tmp_path)
    assert list(tmp_path.glob("sweep_cells/*.npz"))
