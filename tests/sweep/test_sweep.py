"""Sweeps: their shape, their workers, and that they lose nothing."""

import errno
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from problems import ROOT, committee, from_zero, perceptron
from typer.testing import CliRunner

import tutelage as tl
from tutelage.cli import app

PROBLEM = perceptron(tl.rules.ARHebb(5, 0.02))
GRID = {"rule.hebb_rate": [0.01, 0.05, 0.03], "start.Q": [1.0, 100.0]}
RATES = {"rule.hebb_rate": np.arange(1, 25) / 100}
RECHECKED = 3  # finished cells that are computed again, to see that the job is the same


def rate_of(problem):
    return problem.rule.hebb_rate


def test_each_cell_is_the_job_on_its_own_problem():
    result = tl.sweep(tl.solve, PROBLEM, GRID, until=1e9, workers=1)
    assert result.R.dims == (*GRID, "time", "unit", "teacher_unit")
    for rate, Q in [(0.01, 1.0), (0.05, 100.0), (0.03, 100.0)]:
        single = tl.solve(PROBLEM.replace({"rule.hebb_rate": rate, "start.Q": Q}), until=1e9)
        cell = result.sel({"rule.hebb_rate": rate, "start.Q": Q}, drop=True)
        xr.testing.assert_allclose(cell[list(single)], single, rtol=1e-6, atol=1e-9)
    assert tl.rerun(result).identical(result)


def test_lengths_that_differ_are_padded():
    points = tl.sweep(tl.fixed_points, PROBLEM, {"rule.hebb_rate": [0.05, 0.02]}, workers=1)
    assert points.error.notnull().sum("point").values.tolist() == [2, 4]
    problem = committee(tl.rules.SGD(0.5), "erf", 1, 2, tl.Overlaps(1.0, 0.1))
    grid = {"student.units": [1, 3], "until": [7.5, 2.0]}
    result = tl.sweep(tl.solve, problem, grid, workers=1)
    single = tl.solve(problem, until=2.0)
    assert (np.diff(result.time) > 0).all()
    assert (
        result.Q[0, 1].sel(time=single.time)[:, :1, :1].values.tolist() == single.Q.values.tolist()
    )
    assert result.Q[0, :, :, 1:].isnull().all()


def test_a_job_may_return_a_number_or_a_dict_and_take_swept_arguments():
    def job(problem, scale, offset):
        return {"y": scale * rate_of(problem) + offset, "large": scale > 1, "word": "a" * scale}

    result = tl.sweep(job, PROBLEM, {**RATES, "scale": [1, 3]}, offset=1, workers=1)
    np.testing.assert_array_equal(result.y, np.outer(RATES["rule.hebb_rate"], [1, 3]) + 1)
    assert result.large[0].values.tolist() == [False, True]
    assert result.word[0].values.tolist() == ["a", "aaa"]
    rules = [tl.rules.Hebb(), tl.rules.AdaTron()]
    names = tl.sweep(lambda problem: problem.rule.name, PROBLEM, {"rule": rules}, workers=1)
    assert names.value.values.tolist() == ["hebb", "adatron"]


def troubled(problem):
    if problem.rule.hebb_rate == 0.02:
        raise tl.Undecided("no idea")
    return 1 / (problem.rule.hebb_rate - 0.03)


def test_a_cell_without_a_result_keeps_its_status_and_is_drawn_as_such():
    grid = {"rule.hebb_rate": [-1, 0.01, 0.02, 0.03, 0.04], "start.Q": [1, 2]}
    with pytest.warns(tl.SweepWarning, match="2 invalid, 2 undecided, 2 failed"):
        result = tl.sweep(troubled, PROBLEM, grid, workers=1)
    assert result.status[:, 0].values.tolist() == ["invalid", "ok", "undecided", "failed", "ok"]
    assert "ZeroDivisionError" in result.reason[3, 0].item()
    ax = tl.plot(result)
    assert ax.collections[0].get_array().mask[0].tolist() == [True, False, True, True, False]
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {
        "invalid",
        "undecided",
        "failed",
    }


def test_a_theory_that_stops_keeps_its_first_part():
    with pytest.warns(tl.SweepWarning, match="1 stopped"):
        result = tl.sweep(
            tl.solve,
            perceptron(tl.rules.AdaTron()),
            {"rule.learning_rate": [1, 9]},
            until=1e4,
            workers=1,
        )
    assert result.status.values.tolist() == ["ok", "stopped"]
    assert result.error[1].notnull().values[[1, -1]].tolist() == [True, False]


@pytest.mark.parametrize(
    ("grid", "arguments", "words"),
    [
        ({"rule.hebbrate": [1]}, {"until": 1}, "did you mean 'hebb_rate'"),
        ({"hebb_rate": [1]}, {"until": 1}, "did you mean 'rule.hebb_rate'"),
        ({"start.Q": 1.0}, {"until": 1}, "should be a list"),
        ({"start.Q": [1, 1.0]}, {"until": 1}, "twice"),
        ({"start.Q": []}, {"until": 1}, "1 to"),
        ({"until": [1]}, {"until": 1}, "give it once"),
        ({"start.Q": [1]}, {"until": -1}, "No cell is valid.*until"),
        ({"start.Q": range(10**4), "start.R": range(10**4)}, {}, "limit"),
        ({"start.Q": [1]}, {"until": 1, "executor": 4}, "Executor"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_sweep_behind(grid, arguments, words, tmp_path):
    with pytest.raises(tl.InputError, match=words):
        tl.sweep(tl.solve, PROBLEM, grid, out=tmp_path, workers=1, **arguments)
    assert not list(tmp_path.iterdir())


X = np.linspace(-0.9, 0.9, 13)
JOBS = [
    (
        tl.fate,
        from_zero(tl.BitGenerator([0, 0]), horizon=2),
        {"teacher.x_plus": X, "teacher.x_minus": X},
        {},
    ),
    (tl.solve, PROBLEM, GRID, {"until": 1e4}),
    (tl.simulate, PROBLEM, {"size": [20, 50]}, {"until": 5, "runs": 2, "rng": 1}),
]


@pytest.mark.parametrize(
    ("job", "problem", "grid", "arguments"), JOBS, ids=["fate", "solve", "simulate"]
)
def test_the_result_does_not_depend_on_the_workers(job, problem, grid, arguments, tmp_path):
    one = tl.sweep(job, problem, grid, workers=1, **arguments)
    with ThreadPoolExecutor(3) as threads:
        assert tl.sweep(job, problem, grid, executor=threads, **arguments).identical(one)
    assert tl.sweep(job, problem, grid, out=tmp_path, **arguments).identical(one)
    assert tl.load(tmp_path / "sweep.nc").identical(one)


def logged(problem, log, pause=0.0):
    with Path(log).open("a") as file:
        file.write(f"{problem.rule.hebb_rate}\n")
    time.sleep(pause)
    return problem.rule.hebb_rate**2


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_killed_sweep_does_only_the_rest_and_leaves_no_workers(tmp_path):
    log, out, arguments = (
        tmp_path / "log",
        tmp_path / "out",
        {"log": str(tmp_path / "log"), "pause": 0.1},
    )
    script = (
        f"from sweep.test_sweep import *; tl.sweep(logged, PROBLEM, RATES, out={str(out)!r}, "
        f"workers=2, **{arguments})"
    )
    process = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "tests")
    wait_for(lambda: len(list(out.glob("sweep_cells/*.npz"))) >= 5)
    workers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGKILL)
    process.wait()
    wait_for(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
    kept = sorted(out.glob("sweep_cells/*.npz"))
    kept[0].write_bytes(kept[0].read_bytes()[:-40])  # as a failing disk might leave it
    log.unlink()

    result = tl.sweep(logged, PROBLEM, RATES, out=out, workers=1, **arguments)
    whole = sum(len(range(*map(int, path.stem.split("-")))) for path in kept[1:])
    assert 0 < len(log.read_text().split()) - RECHECKED == 24 - whole
    assert result.value.values.tolist() == (RATES["rule.hebb_rate"] ** 2).tolist()
    log.unlink()
    assert tl.sweep(logged, PROBLEM, RATES, out=out, **arguments).identical(result)
    assert len(log.read_text().split()) == RECHECKED


def test_after_a_full_disk_only_the_rest_is_done(tmp_path, monkeypatch):
    log, out, sync, calls = tmp_path / "log", tmp_path / "out", os.fsync, iter(range(100))

    def filling(descriptor):
        if next(calls) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        with pytest.raises(OSError, match="No space"):
            tl.sweep(logged, PROBLEM, RATES, out=out, log=str(log), workers=1)
    assert [path.suffix for path in (out / "sweep_cells").iterdir()] == [".npz"] * 2
    log.unlink()
    result = tl.sweep(logged, PROBLEM, RATES, out=out, log=str(log), workers=1)
    assert log.read_text().split()[RECHECKED] == "0.06"  # after blocks of 1 and 4 cells
    assert result.value.values.tolist() == (RATES["rule.hebb_rate"] ** 2).tolist()


def test_a_cell_that_kills_its_worker_fails_alone_and_is_tried_again(tmp_path):
    def job(problem, poison):
        if problem.rule.hebb_rate == 0.03 and os.path.exists(poison):  # noqa: PTH110
            os._exit(1)
        return problem.rule.hebb_rate

    (poison := tmp_path / "poison").touch()
    grid, arguments = (
        {"rule.hebb_rate": [0.01, 0.02, 0.03]},
        {"out": tmp_path, "poison": str(poison)},
    )
    with pytest.warns(tl.SweepWarning, match="worker died"):
        assert tl.sweep(job, PROBLEM, grid, **arguments).status.values.tolist() == [
            "ok",
            "ok",
            "failed",
        ]
    poison.unlink()
    assert tl.sweep(job, PROBLEM, grid, workers=1, **arguments).value.values.tolist() == [
        0.01,
        0.02,
        0.03,
    ]


def test_a_different_sweep_is_refused(tmp_path):
    def scaled(settings):
        return lambda problem, shift=0: settings["factor"] * problem.rule.hebb_rate + shift

    job, same = scaled({"factor": 2}), {"out": tmp_path, "workers": 1}
    first = tl.sweep(job, PROBLEM, GRID, **same)
    for call, words in [
        (lambda: tl.sweep(job, PROBLEM.replace({"start.R": 0.1}), GRID, **same), "start.R"),
        (lambda: tl.sweep(job, PROBLEM, {**GRID, "start.Q": [1.0, 99.0]}, **same), "grid.start.Q"),
        (lambda: tl.sweep(job, PROBLEM, dict(reversed(GRID.items())), **same), "grid.names"),
        (lambda: tl.sweep(job, PROBLEM, GRID, shift=1, **same), "shift"),
        (lambda: tl.sweep(scaled({"factor": 3}), PROBLEM, GRID, **same), "job.hash"),
    ]:
        with pytest.raises(tl.InputError, match=f"different sweep.*{words}"):
            call()
    assert tl.sweep(scaled({"factor": 2}), PROBLEM, GRID, **same).identical(first)


JOBS = {
    "class": "class S:\n    x = 1\ndef job(problem):\n    return S.x",
    "instance": "class S:\n    x = 1\ns = S()\ndef job(problem):\n    return s.x",
    "method": "class S:\n    def x(self): return 1\ndef job(problem):\n    return S().x()",
    "cache": "from functools import cache\nX = 1\n@cache\ndef x(): return X\njob = lambda p: x()",
    "import": "x = 1\ndef job(problem):\n    import own_job\n    return own_job.x",
}


@pytest.mark.parametrize("kind", JOBS)
def test_a_change_in_what_a_job_reads_is_seen(kind, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def sweep(text):
        (tmp_path / "own_job.py").write_text(text)
        job = runpy.run_path(tmp_path / "own_job.py")["job"]
        return tl.sweep(job, PROBLEM, GRID, out=tmp_path / "out", workers=1)

    assert sweep(JOBS[kind]).identical(sweep(JOBS[kind]))
    with pytest.raises(tl.InputError, match="different sweep"):
        sweep(JOBS[kind].replace("1", "2"))


def test_a_sweep_of_one_parameter_is_a_curve():
    ax = tl.plot(tl.sweep(rate_of, PROBLEM, RATES, workers=1))
    assert (ax.lines[0].get_ydata() == RATES["rule.hebb_rate"]).all()


def test_an_unseeded_sweep_keeps_its_seed(tmp_path):
    def draw(problem, rng=None):
        return np.random.default_rng(rng).random()

    first, again, other = (
        tl.sweep(draw, PROBLEM, GRID, out=tmp_path / name, workers=1) for name in "aab"
    )
    assert first.identical(again)
    assert not first.value.equals(other.value)


EXPERIMENT = """
[teacher]
[student]
[rule]
name = "ar_hebb"
episode_length = 5
hebb_rate = 0.02
[start]
Q = 1
R = 0
[sweep]
job = "threshold"
parameter = "rule.hebb_rate"
[sweep.grid]
start.Q = { start = 1, stop = 1e4, count = 3, spacing = "log" }
"rule.episode_length" = [3, 5]
"""


def run_file(folder, text, *options):
    (folder / "a.toml").write_text(text)
    return CliRunner().invoke(
        app, ["run", str(folder / "a.toml"), "--out", str(folder / "out"), *options]
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"threshold"', '"treshold"', "did you mean 'threshold'"),
        ("count = 3", "cout = 3", "sweep.grid.start.Q.cout"),
        ("start.Q", "start.X", "start.X is not a known key"),
        ('parameter = "rule.hebb_rate"', "", "parameter"),
        ("[3, 5]", "3", "should be a list"),
    ],
)
def test_a_bad_sweep_table_names_its_fault(old, new, words, tmp_path):
    outcome = run_file(tmp_path, EXPERIMENT.replace(old, new))
    assert outcome.exit_code == 2
    assert words in outcome.output


def test_a_file_runs_on_a_dask_cluster_that_loses_a_worker(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    scheduler = [
        *dask,
        "scheduler",
        *local,
        "--port",
        str(port),
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = [
        *dask,
        "worker",
        address,
        *local,
        "--nthreads",
        "1",
        "--no-nanny",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    processes = [subprocess.Popen(command, **quiet) for command in (scheduler, worker, worker)]

    def job(problem, poison):
        try:
            os.unlink(poison)  # noqa: PTH108
        except FileNotFoundError:
            return problem.rule.hebb_rate
        os._exit(1)

    try:
        (tmp_path / "poison").touch()
        result = tl.sweep(job, PROBLEM, RATES, executor=address, poison=str(tmp_path / "poison"))
        assert result.value.values.tolist() == RATES["rule.hebb_rate"].tolist()
        assert [process.poll() is None for process in processes].count(True) == 2
        outcome = run_file(tmp_path, EXPERIMENT, "--scheduler", address)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert outcome.exit_code == 0, outcome.output
    stored = tl.load(tmp_path / "out/sweep.nc")
    assert stored.value[1, 1] == pytest.approx(0.01828043952, rel=1e-7)
    assert stored.identical(tl.rerun(stored))
    assert (tmp_path / "out/sweep.png").stat().st_size > 10_000
    assert "different sweep" in run_file(tmp_path, EXPERIMENT.replace("[3, 5]", "[3]")).output
