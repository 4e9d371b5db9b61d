"""The sphere, schedules, flipped labels and rules that see the overlaps, in theory and analysis."""

import math

import numpy as np
import pytest
from problems import (
    annealed,
    assert_agrees_with_simulation,
    committee,
    generic_overlaps,
    on_sphere,
    perceptron,
    reward,
    watchful,
)
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import tutelage as tl

rules = tl.rules


def phase_retrieval(rate):
    return on_sphere(committee(rules.SGD(rate), "square", 1, 1, tl.Overlaps(1.0, 0.01)))


def test_the_sphere_and_the_overlaps_have_a_theory_that_the_runs_follow():
    problem = on_sphere(committee(watchful(episode_length=5), "erf", 3, 2, generic_overlaps(3, 2)))
    assert_agrees_with_simulation(problem)


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
def test_a_shrinking_rule_cannot_lead_off_the_sphere(inputs):
    """Off the sphere these norms would fall exponentially, and so amplify any rounding."""
    start = tl.RandomStart(Q=np.diag([1.0, 2.0, 0.5]))
    problem = on_sphere(committee(watchful(weight_decay=3.0), "erf", 3, 2, start))
    Q = tl.simulate(problem, until=300, size=40, runs=2, rng=0, inputs=inputs).Q.values
    assert np.diagonal(Q, 0, 2, 3) / [1, 2, 0.5] == pytest.approx(1, abs=1e-12)


def test_phase_retrieval_has_its_fixed_points_and_its_critical_rate():
    # By Wick's theorem, dρ/dα = 4η ρ (1 − ρ²)(1 − 6η), where ρ is the overlap with the teacher.
    eta = 0.05
    points, growth = tl.fixed_points(phase_retrieval(eta)), 4 * eta * (1 - 6 * eta)
    assert sorted(points.state.sel(coordinate="rho_1_1").values) == pytest.approx(
        [-1, 0, 1], abs=1e-6
    )
    assert points.eigenvalues.real.values.ravel() == pytest.approx(
        [-2 * growth] * 2 + [growth], 1e-5
    )
    assert tl.threshold(phase_retrieval(eta), "rule.learning_rate").value == pytest.approx(
        1 / 6, 1e-5
    )
    theory = tl.solve(phase_retrieval(eta), times=[10, 40])
    expected = (1 + (1e4 - 1) * np.exp(-2 * growth * theory.time.values)) ** -0.5
    assert theory.R.values.ravel() == pytest.approx(expected, 1e-8)


def test_a_committee_on_the_sphere_has_no_eigenvalues_for_its_norms():
    problem = on_sphere(committee(rules.SGD(0.5), "erf", 2, 2, tl.Overlaps(1.0, 0.01), 1.0))
    points = tl.fixed_points(problem)
    assert points.sizes["mode"] == 7 - 2
    assert np.diagonal(points.Q.values, 0, 1, 2) == pytest.approx(1)
    assert (points.error[0], points.stable[0]) == (0, True)
    plateau = tl.solve(problem.replace({"start.R": 0.0}), times=[1e4]).error.item()
    assert np.abs(points.error.values - plateau).min() < 1e-9


@pytest.mark.parametrize("flip", [0.0, 0.2])
def test_rosenblatt_on_the_sphere_rests_where_pull_and_noise_balance(flip):
    def velocity(angle, eta=0.3):
        wrong = flip + (1 - 2 * flip) * angle / math.pi
        pull = (1 - 2 * flip) * math.sin(angle) ** 2 / math.sqrt(2 * math.pi)
        return eta * pull - eta**2 * wrong * math.cos(angle) / 2

    problem = on_sphere(perceptron(rules.Rosenblatt(0.3), flip=flip))
    expected = brentq(velocity, 1e-3, 1.5, xtol=1e-14) / math.pi
    points = tl.fixed_points(problem)
    assert tl.solve(problem, times=[1e4]).error.item() == pytest.approx(expected, 1e-8)
    assert tl.fate(problem).error.item() == pytest.approx(expected, 1e-7)
    assert points.error[points.stable].values == pytest.approx([expected], 1e-7)


def test_the_reinforcement_perceptron_follows_its_equation():
    """An example is rewarded if it is right, and if the L − 1 others are."""
    L, rate, penalty = 4, 1.0, 0.4

    def velocity(time, rho):
        right = 1 - np.arccos(rho) / math.pi
        gain = (rate + penalty) * right ** (L - 1) * (1 + rho) / math.sqrt(2 * math.pi)
        noise = (rate**2 - penalty**2) * right**L + penalty**2
        return gain * (1 - rho) - rho * noise / 2

    problem = on_sphere(perceptron(reward(rate, penalty, episode_length=L)))
    theory = tl.solve(problem, times=[2, 20])
    expected = solve_ivp(velocity, (0, 20), [0], t_eval=[2, 20], rtol=1e-10, atol=1e-12).y[0]
    assert (abs(theory.R.values.ravel() - expected) < theory.R_uncertainty).all()
    assert (theory.R_uncertainty < 0.01).all()


@pytest.mark.parametrize("rule", [rules.Hebb, rules.Rosenblatt, rules.AdaTron])
def test_flipped_labels_keep_a_perceptrons_exact_averages(rule):
    problem = perceptron(rule(0.7), R=0.3, flip=0.15)
    assert tl.drift(problem).method == "exact"
    assert_agrees_with_simulation(problem)


def test_a_schedule_keeps_the_exact_averages():
    # For one linear unit, d ln ε/dα = η² − 2η.
    problem = committee(rules.SGD(annealed), "linear", 1, 1, tl.Overlaps(1.0, 0.0))
    theory = tl.solve(problem, until=50)
    slowing = 1 + theory.time.values / 2
    assert theory.method == "exact"
    expected = 0.5 * np.exp(0.8**2 * 2 * (1 - 1 / slowing)) * slowing**-3.2
    assert theory.error.values == pytest.approx(expected, 1e-7)
    assert tl.rerun(theory).equals(theory)
    assert tl.fate(problem).outcome == "learns"
    with pytest.raises(tl.Undecided):  # This error passes 1e100, and would come back.
        tl.fate(problem.replace({"rule.learning_rate.first": 30}))
    with pytest.raises(tl.InputError, match="depends on the time"):
        tl.fixed_points(problem)


def test_runs_follow_a_schedule_of_ar_hebbs_rate():
    problem = perceptron(rules.ARHebb(3, annealed))
    assert tl.drift(problem).method == "exact"
    assert_agrees_with_simulation(problem)


def test_a_brief_pulse_is_not_leapt_over_and_its_parameter_can_be_swept():
    def pulse(time, height=1.0):
        return height if 700 < time < 701 else 0.0

    problem, grid = perceptron(rules.Hebb(pulse)), {"rule.learning_rate.height": [1.0, 3.0]}
    R = tl.sweep(tl.solve, problem, grid, times=[1000], workers=1).R.values.ravel()
    assert pytest.approx(np.array([1, 3]) * math.sqrt(2 / math.pi), 1e-7) == R


def test_a_schedule_may_end_at_zero_but_not_go_below():
    problem = perceptron(rules.Hebb(lambda time: 1 - time / 10))
    assert tl.solve(problem, until=10).R[-1].item() == pytest.approx(5 * math.sqrt(2 / math.pi))
    for job, arguments in ((tl.solve, {}), (tl.simulate, {"size": 10})):
        with pytest.raises(tl.RuleError, match=r"schedule lambda gave -.* at time 10"):
            job(problem, until=11, **arguments)
    with pytest.raises(tl.InputError, match=r"ZeroDivisionError .* at time 0"):
        perceptron(rules.Hebb(lambda time: 1 / time))


def test_bad_input_is_refused():
    with pytest.raises(tl.InputError, match="one is 0"):
        on_sphere(perceptron(rules.Hebb(), Q=0.0))
    with pytest.raises(tl.InputError, match="needs binary labels"):
        tl.Committee(1, "erf", flip=0.1)
    with pytest.raises(tl.RuleError, match=r"overlaps=True\) it also has the matrices"):
        tl.simulate(perceptron(tl.rule(lambda unit: unit.Q[0, 0])()), until=1, size=10)
