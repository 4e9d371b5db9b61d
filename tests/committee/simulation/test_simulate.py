import os
import signal
import threading
import time
import tracemalloc

import numpy as np
import plain
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from problems import committee, generic_overlaps, matrices, perceptron

import tutelage as tl
from tutelage._committee.averages.error import error_of_overlaps
from tutelage._core.workers import available_cores

INPUTS = ["gaussian", "binary"]
NOISY = committee(tl.rules.SGD(0.8, 0.05, 0.5), "erf", 3, 2, tl.RandomStart(), noise=0.1)
EPISODIC = perceptron(tl.rules.ARHebb(3, 0.3))


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("problem", [NOISY, EPISODIC], ids=["noisy", "episodic"])
def test_a_run_depends_on_its_seed_and_number_alone(problem, inputs):
    def simulate(**changes):
        arguments = {"times": [7.0, 900.0], "size": 67, "runs": 5, "rng": 4, "threads": 1}
        return tl.simulate(problem, inputs=inputs, **arguments | changes)

    reference = simulate()
    xr.testing.assert_identical(simulate(threads=3), reference)
    xr.testing.assert_equal(simulate(runs=2), reference.isel(run=[0, 1]))
    ends = ["last_weights", "last_time"]
    crowded = simulate(times=np.union1d(np.linspace(0, 1000, 777), [7, 900]))
    xr.testing.assert_equal(
        *(x.drop_vars(ends, errors="ignore") for x in (crowded.sel(time=[7, 900]), reference))
    )
    assert (simulate(rng=5).error != reference.error).all()
    assert len(np.unique(reference.error)) == reference.error.size


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0), 2**100])
def test_any_simulation_can_be_rerun(rng):
    runs = tl.simulate(NOISY, until=3, size=20, runs=2, rng=rng)
    xr.testing.assert_identical(tl.rerun(runs), runs)


def test_records_come_after_the_last_whole_episode():
    runs = tl.simulate(EPISODIC, times=[0, 0.02, 0.03, 0.29, 0.57], size=100, rng=0)
    assert runs.examples.values.tolist() == [0, 0, 3, 27, 57]
    assert runs.Q[0, 0] == runs.Q[0, 1] != runs.Q[0, 2]
    assert runs.R.dims == ("run", "time", "unit", "teacher_unit")


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize(
    "rule", [tl.rules.Rosenblatt(2.0), tl.rules.ARHebb(3, 0.3)], ids=lambda rule: rule.name
)
@pytest.mark.slow
def test_means_approach_the_theory_as_the_size_grows(rule, inputs):
    problem = perceptron(rule, Q=0.3)
    theory = tl.solve(problem, times=[6.0])
    gaps = {}
    for size, runs in [(5, 6000), (20, 6000), (2001, 200)]:
        simulated = tl.simulate(problem, times=[6.0], size=size, runs=runs, rng=0, inputs=inputs)
        gaps[size] = tl.compare(theory, simulated).squeeze()
    bias = {size: abs(gap["mean"] - gap.theory) for size, gap in gaps.items()}
    assert bias[5] - bias[20] > 4 * np.hypot(gaps[5].standard_error, gaps[20].standard_error)
    assert bias[2001] < bias[5] / 5
    assert abs(gaps[2001].z_score) < 4


@pytest.mark.parametrize("student", plain.ACTIVATIONS)
@pytest.mark.parametrize("teacher", plain.ACTIVATIONS)
def test_the_error_is_the_mean_square_difference(teacher, student):
    networks = tl.Committee(2, teacher, [0.9, -0.4]), tl.Committee(3, student, [0.5, 1.1, 0.2])
    problem = tl.Problem(*networks, tl.rules.Hebb(), generic_overlaps(3, 2), error_scale=0.5)
    Q, R, T = matrices(problem)
    overlaps = np.block([[T, R.T], [R, Q]])
    expected, standard_error = plain.sampled_error(problem, Q, R, T)
    error = error_of_overlaps(problem, overlaps[None], problem.student.readout[None])[0]
    assert error == pytest.approx(expected, abs=4 * standard_error)


@given(st.integers(0, 10**6), st.integers(5, 40), st.sampled_from(INPUTS))
def test_runs_start_at_the_given_overlaps_and_stay_possible(seed, size, inputs):
    start = generic_overlaps(3, 2, seed)
    runs = tl.simulate(
        NOISY.replace({"start": start}), times=[0, 2], size=size, rng=seed, inputs=inputs
    )
    Q, R, T = runs.Q.values[0], runs.R.values[0], runs["T"].values
    assert Q[0] == pytest.approx(np.array(start.Q), abs=1e-12)
    assert R[0] == pytest.approx(np.array(start.R), abs=1e-12)
    assert np.linalg.eigvalsh(np.block([[Q[1], R[1]], [R[1].T, T]]))[0] > -1e-12


def test_a_random_start_has_the_overlaps_of_gaussian_weights():
    size, runs = 12, 20_000
    start = tl.RandomStart(Q=2.0, T=[[1.0, 0.5], [0.5, 3.0]], output_std=0.3)
    first = tl.simulate(NOISY.replace({"start": start}), times=[0], size=size, runs=runs, rng=0)
    Q, R = first.Q.values[:, 0], first.R.values[:, 0]
    for sample, mean in [
        (Q[:, 2, 2], 2.0),
        ((Q[:, 2, 2] - 2) ** 2, 8 / size),
        (Q[:, 0, 2] ** 2, 4 / size),
        (R[:, 1, 1] ** 2, 6 / size),
        (R[:, 1, 0] * R[:, 1, 1], 1 / size),
        (first.output_weights.values[:, 0, 1] ** 2, 0.09),
    ]:
        assert sample.mean() == pytest.approx(mean, abs=4 * sample.std() / np.sqrt(runs))


@pytest.mark.parametrize("inputs", INPUTS)
def test_identical_units_stay_identical(inputs):
    problem = committee(tl.rules.SGD(1.0), "erf", 2, 2, tl.Overlaps(0.0, 0.0), weights=1.0)
    last = tl.simulate(problem, times=[3000], size=20, rng=0, inputs=inputs).squeeze()
    assert (last.R[0] == last.R[1]).all()
    assert last.error > 1e-3


def test_the_chain_reaches_perfect_learning():
    problem = committee(tl.rules.SGD(1.0), "erf", 2, 2, tl.RandomStart(), weights=1.0)
    runs = tl.simulate(problem, times=[3000], size=50, runs=4, rng=0)
    assert ((runs.error >= 0) & (runs.error < 1e-14)).all()


@pytest.mark.parametrize("inputs", INPUTS)
def test_divergence_is_reported_with_its_time_and_spares_other_runs(inputs):
    # The step's size grows with the square of a random output weight, so only some runs survive.
    problem = committee(tl.rules.SGD(2.0), "linear", 1, 2, tl.RandomStart(output_std=1.0))
    with pytest.warns(tl.DivergenceWarning, match="of 20 runs diverged"):
        runs = tl.simulate(problem, until=300, size=50, runs=20, rng=1, inputs=inputs)
    lost, rate = runs.status == "diverged", 2 * runs.output_weights[:, 0, 0] ** 2
    assert 0 < lost.sum() < 20
    assert lost[rate > 2.5].all()
    assert not lost[rate < 1.9].any()
    assert (runs.error.isnull() == (runs.time >= runs.diverged_at)).all()
    assert "DIVERGED" in tl.summary(runs)
    with pytest.warns(tl.DivergenceWarning):
        coarse = tl.simulate(problem, times=[300], size=50, runs=20, rng=1, inputs=inputs)
    xr.testing.assert_equal(coarse.diverged_at, runs.diverged_at)


def peak_memory(**arguments):
    tl.simulate(EPISODIC, rng=0, **arguments)
    tracemalloc.start()
    tl.simulate(EPISODIC, rng=0, **arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_grows_neither_with_the_examples_nor_with_the_chains_size():
    assert peak_memory(times=[1e-6], size=10**12) < 2 * peak_memory(times=[1], size=10)
    long, short = (peak_memory(times=[time], size=100, inputs="binary") for time in (1e4, 1))
    assert long < 2 * short


@pytest.mark.parametrize("inputs", INPUTS)
def test_ctrl_c_stops_every_thread(inputs):
    tl.simulate(EPISODIC, until=1, size=1000, inputs=inputs)
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        tl.simulate(EPISODIC, until=1e8, size=1000, runs=4, inputs=inputs)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < 1
    assert not [thread for thread in threading.enumerate() if "ThreadPool" in thread.name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 1}, "size = 1 has too few dimensions"),
        ({"size": 10.5}, "size = 10.5"),
        ({"runs": 0}, "runs = 0"),
        ({"runs": True}, "not true or false"),
        ({"until": float("nan")}, "until = nan.*finite"),
        ({"until": None}, "either until"),
        ({"times": [1, 2]}, "not both"),
        ({"until": None, "times": [2, 1]}, "should increase"),
        ({"until": None, "times": [-1, 1]}, "between 0"),
        ({"inputs": "gausian"}, "did you mean 'gaussian'"),
        ({"rng": -1}, "rng = -1"),
        ({"size": 10**12, "inputs": "binary"}, "GB of memory.*'gaussian'"),
        ({"runs": 10**7, "until": None, "times": np.arange(10**5)}, "GB of memory.*fewer"),
        ({"until": 1e20}, "examples; lower"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(tl.InputError, match=message):
        tl.simulate(NOISY, **{"until": 1, "size": 10} | arguments)


@pytest.mark.parametrize("inputs", INPUTS)
def test_a_run_whose_weights_underflow_is_not_called_ok(inputs):
    problem = perceptron(tl.rules.AdaTron(weight_decay=0.1))
    with pytest.warns(tl.DivergenceWarning, match="collapsed"):
        runs = tl.simulate(problem, times=[1000, 5000], size=50, rng=0, inputs=inputs).squeeze()
    assert runs.status == "collapsed"
    assert runs.error[0] < 0.01
    assert runs.error[1].isnull()


def test_an_array_as_inputs_needs_its_spectrum():
    with pytest.raises(tl.InputError, match="from_data"):
        tl.simulate(perceptron(tl.rules.Hebb()), 1, size=10, inputs=np.ones((5, 10)))


def test_the_cores_respect_a_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which loky counts like a container's
    assert available_cores() == 1
