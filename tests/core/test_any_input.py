"""Any file gives a result or a clear error, and sizes past a limit are refused."""

import io
import json
import operator
import re
import resource
import subprocess
import sys
import tomllib
import warnings
from itertools import takewhile

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import ROOT

import tutelage as tl
from tutelage._experiment.file import read_experiment

STORED = ROOT / "tests/data/format_1"
EXPERIMENTS = [
    text
    for path in tl.example_files().values()
    if path.suffix == ".toml" and ".py:" not in (text := path.read_text(encoding="utf-8"))
]
KEYS = sorted(set(re.findall(r"^([\w.]+) = ", "\n".join(EXPERIMENTS), re.MULTILINE)))
KEYS += [
    "T",
    "flip",
    "noise",
    "spherical",
    "stop_below",
    "sample",
    "times",
    "effort",
    "step",
    "code",
]
NUMBERS = st.sampled_from(
    ["0", "1", "-1", "3", "0.5", "1e-320", "1e9", "1e300", "inf", "nan", "9" * 30]
)
WORDS = st.sampled_from(
    ["sgd", "random", "continuation", "relu", "sign", "log", "fate", "x.py:f", ""]
)
VALUES = st.recursive(
    NUMBERS | WORDS.map(json.dumps) | st.sampled_from(["true", "2020-01-01", "12:00:00"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(
            st.sampled_from(["start", "stop", "count", "name", "code"]), inner, max_size=3
        ).map(lambda items: "{" + ", ".join(map(" = ".join, items.items())) + "}")
    ),
    max_leaves=4,
)


@st.composite
def changed_experiments(draw):
    lines = draw(st.sampled_from(EXPERIMENTS)).splitlines()
    for _ in range(draw(st.integers(1, 2))):
        place = draw(st.integers(0, len(lines) - 1))
        own = lines[place].split(" = ")[0].strip("[]") or "x"
        key = draw(st.just(own) | st.sampled_from(KEYS))
        lines[place] = draw(st.just("") | VALUES.map(f"{key} = {{}}".format))
    return "\n".join(lines).encode()


@settings(max_examples=400)
@given(changed_experiments() | st.binary(max_size=40))
def test_any_experiment_file_is_read_or_its_fault_is_named(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "any.toml").write_bytes(content)
    try:
        experiment = read_experiment(path)
    except tl.InputError as error:
        assert "any.toml" in str(error)  # noqa: PT017
    else:
        assert experiment.jobs.keys() == tomllib.loads(content.decode()).keys() & {
            "solve",
            "simulate",
        }
        problem, tables = experiment.problem, tomllib.loads(content.decode())
        assert type(problem).from_json(problem.to_json()) == problem
        for part in tables.keys() & {"teacher", "student", "rule", "start"}:
            stored = problem.to_dict()[part]
            for key in tables[part].keys() & stored.keys() - {"name"}:
                assert np.all(np.array(stored[key], object) == np.array(tables[part][key], object))


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


BITS = np.random.default_rng(0).random(28) > 0.5
SERIES = {
    ".npy": npy(BITS),
    ".csv": b"Title\nday;rain\n"
    + b"".join(b"%d.1.2020;%d,5\n" % (day + 1, bit) for day, bit in enumerate(BITS)),
}


def differing(one, other):
    """How many entries the longer series has apart from their common beginning and end."""

    def shared(a, b):
        return len(list(takewhile(bool, map(operator.eq, a, b, strict=False))))

    head = shared(one, other)
    tail = shared(one[head:][::-1], other[head:][::-1])
    return max(len(one), len(other)) - head - tail


@pytest.mark.parametrize("suffix", SERIES)
def test_damage_changes_only_its_own_rows_or_gives_a_clear_error(tmp_path, suffix):
    path, content, read = tmp_path / f"any{suffix}", SERIES[suffix], []

    @settings(max_examples=150)
    @given(st.integers(0, len(content)), st.binary(max_size=4), st.integers(0, 4))
    def check(at, inserted, removed):
        path.write_bytes(content[:at] + inserted + content[at + removed :])
        try:
            with warnings.catch_warnings(action="ignore", category=tl.SeriesWarning):
                series = tl.read_series(path, above=0.7)
        except tl.InputError:
            return
        read.append(series)
        # A row of the array is one byte, so bytes that are put in shift all later rows.
        touched = 2 if suffix == ".csv" else max(4, len(content) - at if inserted else 0)
        assert differing((series.cat.codes > 0).tolist(), BITS.tolist()) <= touched

    check()
    assert len(read) > 5


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    result = tl.load(STORED / "simulation.nc")
    tl.save(result, path := tmp_path_factory.mktemp("files") / "runs.nc")
    return result, path.read_bytes(), path


@settings(max_examples=100)
@given(st.floats(0, 1, exclude_max=True), st.binary(max_size=9), st.sampled_from([0, 1, 9, 10**6]))
def test_a_damaged_result_is_named_as_such_or_is_whole(saved, share, inserted, removed):
    result, content, path = saved
    at = int(share * len(content))
    path.write_bytes(content[:at] + inserted + content[at + removed :])
    try:
        assert tl.load(path).identical(result)
    except tl.InputError as error:
        assert "damaged" in str(error)  # noqa: PT017


def test_one_changed_digit_of_the_seed_is_noticed(saved):
    _, content, path = saved
    path.write_bytes(content.replace(b'"rng": 0', b'"rng": 1'))
    with pytest.raises(tl.InputError, match="checksum"):
        tl.load(path)


def test_files_of_format_1_open_whole_and_their_jobs_can_be_repeated():
    theory, runs, sweep = (
        tl.load(STORED / f"{name}.nc") for name in ("theory", "simulation", "sweep")
    )
    hebb = np.arctan(np.sqrt(np.pi / 2 / theory.time.values)) / np.pi
    assert theory.error.values == pytest.approx(hebb, 1e-8)
    assert sweep.error.values.ravel() == pytest.approx([hebb[1]] * 2, 1e-6)
    assert abs(tl.compare(theory, runs).z_score).max() < 4
    for result in (theory, runs):
        xr.testing.assert_allclose(tl.rerun(result), result)
    assert "8 runs at N = 200" in tl.summary(theory, runs, sweep)
    model = tl.load(STORED / "model.nc")
    assert (abs(model.weights_ - [0.5, -0.3]) < 4 * model.standard_errors_).all()


PAST_THE_LIMITS = """
import h5netcdf, tutelage as tl
unit, start, hebb = tl.Committee(), tl.Overlaps(1, 0), tl.rules.Hebb()
problem = tl.Problem(unit, unit, hebb, start)
wide = problem.replace({'student.units': 1000})
bits = lambda order: tl.BitGenerator([0.1] * order)
with open("huge", "wb") as file:
    file.truncate(3 * 10**9)
with h5netcdf.File("huge.nc", "w") as file:
    file.attrs.update(format_version=1, provenance='{"job": "solve"}')
    file.dimensions = {"time": 10**9}
    file.create_variable("time", ("time",), float, chunks=(1000,))
for job in [
    lambda: tl.simulate(problem, 1, size=10**16),
    lambda: tl.simulate(problem, 1e-9, size=5 * 10**7, inputs="binary"),
    lambda: tl.Committee(10**6),
    lambda: tl.simulate(wide, 10, size=2000, runs=10),
    lambda: tl.solve(wide, 10),
    lambda: tl.simulate(problem.replace({"rule.episode_length": 10**6}), 1, size=10),
    lambda: tl.simulate(problem, 1, size=10, runs=10**8),
    lambda: tl.simulate(problem, 1, size=10, runs=5 * 10**6),
    lambda: tl.solve(problem, times=range(10**10)),
    lambda: tl.solve(problem, 1e70),
    lambda: tl.simulate(problem, 1e20, size=10),
    lambda: tl.sweep(tl.fate, problem, {"start.Q": range(1, 10**4), "start.T": range(1, 10**4)}),
    lambda: tl.SequenceProblem(bits(2), bits(2), horizon=10**9),
    lambda: bits(30).stationary(),
    lambda: bits(2).generate(10**10),
    lambda: tl.geometry(tl.SequenceProblem(bits(40), bits(40))).error,
    lambda: tl.SeriesModel(10**6).fit([0, 1] * 50),
    lambda: tl.read_series("huge"),
    lambda: tl.run_experiment("huge"),
    lambda: tl.load("huge.nc"),
]:
    try:
        job()
    except tl.InputError as error:
        print(" ".join(str(error).split()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce the cap.")
def test_sizes_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))

    command = [sys.executable, "-c", PAST_THE_LIMITS]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == PAST_THE_LIMITS.count("    lambda: "), done.stdout
    assert done.stdout.count("GB is available") >= 4
