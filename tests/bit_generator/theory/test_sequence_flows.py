import math

import enumeration
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from problems import BIT_GENERATOR, from_zero, gaussian_generator
from scipy import optimize

import tutelage as tl
from tutelage import closed_forms

from_x = tl.BitGenerator.from_x
THREE = tl.BitGenerator([-0.7906, 0.5492, 0.2708], beta=2.0)


@pytest.mark.parametrize(
    "case", BIT_GENERATOR["flows"], ids=lambda c: f"{c['method']}-{c['N']}-{c['n']}"
)
def test_reference_flows(case):
    teacher, student = (tl.BitGenerator(case[name], case["beta"]) for name in ("teacher", "start"))
    descent = "natural" if case["method"] == "ngd" else "ordinary"
    problem = tl.SequenceProblem(teacher, student, case["horizon_weights"], descent, case["rate"])
    flow = tl.solve(problem, times=case["times"])
    for name, key in [("weights", "w"), ("error", "error"), ("excess", "excess")]:
        assert flow[name].values == pytest.approx(np.array(case[key]), rel=1e-6, abs=0)


def coordinates(flow, beta):
    w = flow.weights.values
    return np.tanh(beta * (w if w.shape[1] == 1 else w @ [[1, 1], [1, -1]]))


@pytest.mark.parametrize(
    ("x", "X"), [([0.5], [0.8]), ([0.1, 0.4], [0.6, -0.3]), ([0.2, 0.1], [0.7, 0.0])]
)
def test_flows_follow_their_closed_forms(x, X):
    make = (
        (lambda x: from_x(*x, 1.5))
        if len(x) == 2
        else lambda x: tl.BitGenerator(np.arctanh(x) / 1.5, 1.5)
    )
    problem = tl.SequenceProblem(make(X), make(x), learning_rate=0.7)
    times = np.array([1, 10, 150])
    natural = tl.solve(problem, times=times)
    assert coordinates(natural, 1.5) == pytest.approx(closed_forms.natural_path(times, x, X, 0.7))
    assert natural.excess[-1] == pytest.approx(
        closed_forms.natural_excess(150, x, X, 0.7), rel=1e-6, abs=1e-17 * (0 in X)
    )
    assert natural.error[-1] == pytest.approx(closed_forms.optimal_error(X))
    ordinary = tl.solve(problem.replace({"descent": "ordinary"}), times=[20, 1e12])
    assert ordinary.excess[-1] == pytest.approx(
        closed_forms.ordinary_excess(1e12, X, 1.5, 0.7), rel=1e-4, abs=0
    )
    if all(X):
        assert closed_forms.ordinary_time(
            coordinates(ordinary, 1.5)[0], x, X, 1.5, 0.7
        ) == pytest.approx(20)


@pytest.mark.parametrize(("order", "seed"), [(3, 0), (4, 1), (5, 2), (8, 0)])
def test_above_order_two_natural_decay_is_exponential_and_ordinary_is_one_over_t(order, seed):
    teacher = gaussian_generator(order, 2.0, seed)
    windows = enumeration.all_windows(order)
    fields = windows @ teacher.weights
    rate = np.tanh(2 * abs(fields)).min()
    times = np.array([300, 310]) / rate
    natural = tl.solve(from_zero(teacher), times=times).excess.values
    assert np.log(natural[0] / natural[1]) == pytest.approx(10, rel=1e-3)
    if order > 5:  # whose plateaus outlast any time that a float can hold
        return
    flow = tl.solve(from_zero(teacher, descent="ordinary"), times=[1e29, 1e30])
    # The tail is set by the widest margin that separates the windows as the student does by then.
    ordinary, last = flow.excess.values, flow.weights.values[-1]
    margins = optimize.LinearConstraint(np.sign(windows @ last)[:, None] * windows, 1, np.inf)
    widest = optimize.minimize(lambda w: w @ w, last, constraints=margins, tol=1e-12).fun
    assert ordinary[0] / ordinary[1] == pytest.approx(10, rel=0.01)
    assert 1e30 * ordinary[1] == pytest.approx(widest / 16, rel=0.05)


def test_ordinary_descent_leaves_a_plateau_after_thirty_seven_decades():
    natural = tl.solve(from_zero(THREE), times=[345, 360, 1e12])
    best = natural.error[-1].item()
    assert natural.excess[0] > 1e-12 > natural.excess[1]
    ordinary = tl.solve(from_zero(THREE, descent="ordinary"), times=[10**36.8, 1e37, 1e40])
    assert ordinary.error[0] - best == pytest.approx(1.9e-4, rel=0.03)
    assert ordinary.error[1] == pytest.approx(best, abs=1e-14)
    assert 0 < ordinary.excess[2] < 1e-39


def test_the_thesis_two_named_teachers():
    hovering = tl.solve(
        from_zero(from_x(-0.85, -0.99), horizon=2), times=[50, 150, 1e4]
    ).error.values
    assert hovering[:2] - hovering[2] == pytest.approx(2.28e-3, abs=1e-5)
    stuck = from_zero(from_x(-0.5, -0.99), horizon=2)
    assert tl.solve(stuck, times=[1e12]).error.item() == pytest.approx(0.00993, abs=5e-6)
    free = tl.solve(stuck.replace({"descent": "ordinary"}), times=[1e12])
    assert free.error.item() == pytest.approx(0.00828, abs=5e-6)


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
def test_an_optimum_on_an_edge_keeps_its_finite_field(descent):
    problem = from_zero(from_x(0.1, 0.7), horizon=2, descent=descent)

    def error_on_edge(x_plus):
        return tl.geometry(problem.replace({"student": from_x(x_plus, 1 - 1e-15)})).error

    best = optimize.minimize_scalar(error_on_edge, bounds=(-0.999, 0.999), options={"xatol": 1e-9})
    assert abs(best.x) < 0.99
    assert tl.solve(problem, times=[1e12]).error.item() == pytest.approx(best.fun, abs=1e-11)


@given(
    st.integers(1, 5),
    st.integers(1, 3),
    st.sampled_from(["natural", "ordinary"]),
    st.integers(0, 999),
)
def test_the_error_never_rises_along_a_flow(order, horizon, descent, seed):
    teacher = gaussian_generator(order, 1.5, seed, bias=0.2 * (seed % 3 == 0))
    flow = tl.solve(
        from_zero(teacher, horizon=horizon, descent=descent), times=10.0 ** np.arange(13)
    )
    assert np.diff(flow.error).max() < 1e-10


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
def test_discrete_steps_are_the_gradient_steps(descent):
    problem = from_zero(THREE, horizon=2, descent=descent, learning_rate=0.5)
    steps = tl.solve(problem, times=[0.3, 0.7], step=0.3)
    for weights in steps.weights.values:
        geometry = tl.geometry(problem)
        direction = geometry.natural_gradient if descent == "natural" else geometry.gradient
        assert weights == pytest.approx(problem.student.weights - 0.15 * direction)
        problem = problem.replace({"student.weights": weights})
    xr.testing.assert_identical(tl.rerun(steps), steps)


def test_steps_that_overflow_raise():
    with pytest.raises(tl.FlowError, match="overflow"):
        tl.solve(from_zero(THREE, loss="log", learning_rate=50), until=100, step=1)


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
def test_a_flow_on_the_sphere_takes_the_steepest_way_to_a_constrained_minimum(descent):
    problem = tl.SequenceProblem(THREE, tl.BitGenerator([1, 2, 2], 2.0), 2, descent, spherical=True)
    start, soon, last = tl.solve(problem, times=[0, 1e-6, 1e12]).weights.values
    geometry = tl.geometry(problem)
    metric = geometry.metric if descent == "natural" else np.eye(3)
    bordered = np.block([[metric, start[:, None]], [start, 0]])
    velocity = np.linalg.solve(bordered, [*-geometry.gradient, 0])[:3]
    assert (soon - start) / 1e-6 == pytest.approx(velocity, rel=1e-4)
    assert np.linalg.norm(last) == pytest.approx(1)
    assert (
        abs(np.cross(tl.geometry(problem.replace({"student.weights": last})).gradient, last)).max()
        < 1e-9
    )


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
def test_the_log_loss_leads_to_the_teacher(descent):
    problem = tl.SequenceProblem(THREE, tl.BitGenerator([0] * 4), loss="log", descent=descent)
    assert tl.solve(problem, times=[1e6]).weights.values[0] == pytest.approx(
        [*2 * np.array(THREE.weights), 0], abs=1e-8
    )


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
def test_a_noise_free_sample_with_fewer_windows_than_weights_is_learnt(descent):
    teacher = gaussian_generator(9, math.inf)
    sample = teacher.generate(9 + 5, rng=0)
    problem = tl.SequenceProblem(teacher, tl.BitGenerator([0] * 9), descent=descent, sample=sample)
    flow = tl.solve(problem, times=[1e9])
    assert flow.error < 1e-8
    student = tl.BitGenerator(flow.weights.values[0], math.inf)
    assert (student.generate(5, window=sample[8::-1]) == sample[9:]).all()


def test_a_small_sample_is_overfitted():
    teacher = gaussian_generator(6, 0.7)
    flow = tl.solve(from_zero(teacher, sample=teacher.generate(30, rng=0)), times=[100]).squeeze()
    assert flow.error < tl.solve(from_zero(teacher), times=[1e4]).error < flow.generalisation_error
