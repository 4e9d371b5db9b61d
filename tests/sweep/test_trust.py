"""A folder or a kept worker never gives stale numbers, and an unchanged script is never refused."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import released_jobs
import xarray as xr
from problems import ROOT, perceptron

import tutelage as tl
from tutelage._core.libraries import is_users

PROBLEM, GRID = perceptron(tl.rules.Hebb()), {"start.Q": [1.0, 2.0, 3.0]}
RELEASED = ROOT / "tests/data/format_1"


def swept(job, out, problem=PROBLEM, **arguments):
    return tl.sweep(job, problem, GRID, out=out, workers=1, **arguments)


def test_a_schedule_that_reads_a_class_is_seen_to_change(tmp_path):
    class Config:
        rate = 1.0

    problem = perceptron(tl.rules.Hebb(lambda time: Config.rate))
    theory, first = tl.solve(problem, 5), swept(tl.solve, tmp_path, problem, until=5)
    assert swept(tl.solve, tmp_path, problem, until=5).identical(first)
    assert tl.rerun(theory).identical(theory)
    Config.rate = 0.1
    with pytest.raises(tl.InputError, match="different sweep") as refusal:
        swept(tl.solve, tmp_path, problem, until=5)
    assert "delete" not in str(refusal.value)
    with pytest.raises(tl.InputError, match="same values"):
        tl.rerun(theory)


def test_a_change_that_no_record_can_show_is_found_by_recomputing(tmp_path):
    (data := tmp_path / "rate.txt").write_text("1")
    problem = perceptron(tl.rules.Hebb(lambda time: float(os.environ.get("RATE", 1)) + 0 * time))

    def job(problem):
        return float(data.read_text()) * problem.start.Q

    theory, _ = tl.solve(problem, 5), swept(job, tmp_path / "out")
    assert tl.rerun(theory.isel(time=-1)).identical(theory)
    data.write_text("2")
    with pytest.raises(tl.InputError, match=r"computed again, value is 1\.0 there and 2\.0 now"):
        swept(job, tmp_path / "out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RATE", "0.1")
        with pytest.raises(tl.InputError, match="no longer gives this result"):
            tl.rerun(theory)


def test_a_job_that_times_itself_is_not_refused(tmp_path):
    def job(problem):
        return {"Q": problem.start.Q, "clock": time.perf_counter_ns() % 10**6}

    assert swept(job, tmp_path).identical(swept(job, tmp_path))


def test_kept_workers_run_a_module_as_it_is_now(tmp_path, monkeypatch):
    def job(problem):
        from edited_module import gain

        return gain()

    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "edited_module.py").write_text("factor = 1\ndef gain(): return factor")
    try:
        assert (tl.sweep(job, PROBLEM, GRID, workers=2).value == 1).all()
        file.write_text("factor = 1\ndef gain(): return 20 * factor")
        module = importlib.reload(sys.modules["edited_module"])
        assert (tl.sweep(job, PROBLEM, GRID, workers=2).value == 20).all()
        module.factor = 3
        assert (tl.sweep(job, PROBLEM, GRID, workers=2).value == 60).all()
    finally:
        del sys.modules["edited_module"]


SCRIPT = """
import dataclasses, enum, sys, tutelage as tl, xarray as xr
NAMES = {"alpha", "beta", "gamma", "delta"}
Kind = enum.Enum("Kind", "A B")
@dataclasses.dataclass
class Settings:
    scale: float = 2.0
def job(problem):
    is_known = "beta" in {"alpha", "beta", "gamma", "delta"} and Kind.A.value
    return xr.Dataset({"value": len(NAMES) * is_known * Settings().scale})
problem = tl.Problem(tl.Committee(), tl.Committee(), tl.rules.Hebb(), tl.Overlaps(1, 0))
assert tl.sweep(job, problem, {"start.Q": [1, 2]}, out="out", workers=1).value[0] == 8
"""


def test_an_unchanged_script_is_accepted_by_any_process_and_any_python(tmp_path):
    def run(seed, script=SCRIPT):
        (tmp_path / "script.py").write_text(script)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "script.py"], **options).stderr

    assert run("1") == run("2") == ""
    record = tl.provenance(stored := tl.load(tmp_path / "out/sweep.nc"))
    record["arguments"]["job"] |= {"python": "3.99", "hash": "of other bytecode"}
    tl.save(stored.assign_attrs(provenance=json.dumps(record)), tmp_path / "out/sweep.nc")
    assert run("3") == ""
    assert "different sweep" in run("3", SCRIPT.replace("len(NAMES)", "4"))


def test_a_library_is_told_from_users_code_in_any_folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("installed_here", "written_here"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    (record := tmp_path / "installed_here-1.0.dist-info").mkdir()
    (record / "RECORD").write_text("installed_here/__init__.py,,")
    assert is_users("written_here.part")
    assert not any(map(is_users, ["installed_here", "json", xr.Dataset.__module__]))


@pytest.mark.parametrize("name", ["finished_sweep", "interrupted_sweep"])
def test_the_folders_of_version_0_2_resume_unless_their_code_has_changed(name, tmp_path):
    def resume():
        jobs, out = released_jobs, tmp_path / "out"
        return tl.sweep(jobs.last_error, jobs.PROBLEM, jobs.GRID, out=out, workers=1)

    shutil.copytree(RELEASED / name, tmp_path / "out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(released_jobs.Settings, "until", 20.0)
        with pytest.raises(tl.InputError, match="computed again"):
            resume()
    rates = np.array(released_jobs.GRID["rule.rate"])
    # Hebb's rule has R = √(2/π) η α and Q − R² = 1 + η² α.
    exact = np.arctan(np.sqrt((1 + 10 * rates**2) * np.pi / 2) / (10 * rates)) / np.pi
    assert resume().value.values == pytest.approx(exact, rel=1e-4)


def test_a_result_of_version_0_2_with_a_users_rule_and_eigenvalues_is_rerun():
    points = tl.load(RELEASED / "fixed_points.nc")
    assert points.eigenvalues.dtype == complex
    again = tl.rerun(points, rule=released_jobs.scaled_hebb)
    assert again.eigenvalues.values == pytest.approx(points.eigenvalues.values, rel=1e-3)


def slow(problem, log):
    with Path(log).open("a") as file:
        file.write(".")
    time.sleep(0.1)
    return problem.start.Q


def test_two_sweeps_at_once_share_their_folder(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(swept, slow, tmp_path / "out", log=tmp_path / "log") for _ in "abc"]
    assert all(call.result().value.values.tolist() == [1, 2, 3] for call in calls)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["sweep.nc"]


def test_any_name_of_a_result_is_kept(tmp_path):
    def job(problem, rng):
        return {"dR/dt": 1j * problem.start.Q, "time": 5.0, "error": tl.solve(problem, 1).error}

    result = swept(job, tmp_path)
    assert result["dR/dt"].values.tolist() == [1j, 2j, 3j]
    assert (result.job_time == 5).all()
    assert swept(job, tmp_path).identical(result)
