import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import perceptron
from scipy.integrate import solve_ivp

import tutelage as tl

C = np.sqrt(2 / np.pi)
DECADES = 10.0 ** np.arange(-2, 13)


def close(expected, rel=1e-7):
    return pytest.approx(expected, rel=rel, abs=0)


def test_hebb_follows_its_closed_form():
    theory = tl.solve(perceptron(tl.rules.Hebb(), Q=0.0), times=DECADES)
    assert theory.error.values == close(np.arctan(np.sqrt(np.pi / (2 * DECADES))) / np.pi)
    assert theory.Q.values.ravel() == close(DECADES + (C * DECADES) ** 2)
    assert tl.solve(perceptron(tl.rules.Hebb()), times=[5]).error.item() == close(0.17528, 3e-5)


def test_hebb_with_decay_settles_where_decay_balances_the_steps():
    theory = tl.solve(perceptron(tl.rules.Hebb(2.0, weight_decay=0.1), T=4.0), times=[1e12])
    assert theory.R.item() == close(2 * 2 * C / 0.1)
    assert theory.Q.item() == close((2 * C / 0.1) ** 2 + 4 / 0.2)


def test_rosenblatt_and_adatron_reach_their_asymptotes():
    rosenblatt = tl.solve(perceptron(tl.rules.Rosenblatt()), times=[100, 1e12]).error.values
    assert rosenblatt[0] == close(0.05968, 1e-4)
    assert rosenblatt[1] == close((2 / 3) ** (1 / 3) / np.pi * 1e-4, 1e-6)
    assert tl.solve(perceptron(tl.rules.AdaTron()), times=[1e12]).error.item() == close(
        1.5e-12, 1e-6
    )


def polar_velocity(rule, angle, norm):
    """dθ/dα and dq/dα, derived apart from the package's coordinates."""
    error = angle / np.pi
    if rule.name == "rosenblatt":
        turning, growth, noise = C * np.sin(angle) / 2, -C * np.sin(angle / 2) ** 2, error
    elif rule.name == "adatron":
        nodes, weights = np.polynomial.legendre.leggauss(20)
        wedge = angle / np.pi * weights @ np.sin(angle * (nodes + 1) / 2) ** 2
        turning, growth, noise = norm * np.sin(angle) ** 2 / np.pi, -norm * wedge, norm**2 * wedge
    else:
        L, rate = rule.episode_length, rule.hebb_rate
        k, w = (L**-2, 3) if rule.feedback == "hidden_instance" else (1 / L, 1)
        noise = rate**2 - 2 * rate * k * L * error + k * k * L * error * (1 + w * (L - 1) * error)
        turning = C * k * np.sin(angle) / 2
        growth = C * (rate - k * ((L - 1) * error + np.sin(angle / 2) ** 2))
    return -turning / norm + noise / np.tan(angle) / (2 * norm**2), growth + noise / (2 * norm)


@pytest.mark.parametrize(
    ("rule", "Q"),
    [
        (tl.rules.Rosenblatt(), 1.0),
        (tl.rules.AdaTron(), 3.0),
        (tl.rules.ARHebb(10, 0.02), 1e4),
        (tl.rules.ARHebb(10, 0.0118), 1e4),
        (tl.rules.ARHebb(3, 2e-5), 1e8),
        (tl.rules.ARHebb(5, 0.4, feedback="average_error"), 1.0),
    ],
)
def test_curves_match_polar_coordinates_out_to_the_end(rule, Q):
    def velocity(log_time, logs):
        return np.exp(log_time - logs) * polar_velocity(rule, *np.exp(logs))

    times, start = np.log1p(DECADES), np.log([np.pi / 2, np.sqrt(Q)])
    accuracy = {"rtol": 1e-13, "atol": 1e-13, "max_step": 0.01}
    expected = solve_ivp(velocity, (0, times[-1]), start, "LSODA", times, **accuracy)
    theory = tl.solve(perceptron(rule, Q), times=DECADES)
    assert theory.error.values == close(np.exp(expected.y[0]) / np.pi, 1e-6)
    assert theory.Q.values.ravel() == close(np.exp(2 * expected.y[1]), 1e-6)


def test_a_trapped_flow_ends_at_its_fixed_point():
    theory = tl.solve(perceptron(tl.rules.ARHebb(6, 0.015)), times=[1e12])
    assert theory.error.item() == close(0.42242724613, 1e-9)


def test_the_published_threshold_separates_learning_from_failure():
    problem = perceptron(tl.rules.ARHebb(10, 0.0), Q=1e4)
    below, above = (
        tl.solve(problem.replace({"rule.hebb_rate": rate}), times=[1e12]).error.item()
        for rate in (0.011700, 0.011720)
    )
    assert below > 0.4
    assert above < 1e-3


@given(
    st.sampled_from([tl.rules.Hebb, tl.rules.Rosenblatt]),
    st.floats(-4, 4),
    st.floats(-1, 1),
    st.floats(-3, 3),
)
def test_scaling_the_rate_with_the_norm_leaves_the_error_alone(rule, log_norm, cosine, log_scale):
    def errors(scale):
        norm = scale * 10**log_norm
        problem = perceptron(rule(scale), norm**2, cosine * norm)
        return tl.solve(problem, times=[0.1, 1e3, 1e9]).error.values

    assert errors(10**log_scale) == pytest.approx(errors(1.0), rel=1e-6, abs=1e-7)


def test_rosenblatt_leaves_zero_as_it_leaves_a_tiny_norm():
    zero, tiny = (tl.solve(perceptron(tl.rules.Rosenblatt(), Q), times=[1, 50]) for Q in (0, 1e-20))
    assert zero.error.values == close(tiny.error.values)


def test_a_diverging_flow_raises_with_the_part_before():
    with pytest.raises(tl.FlowError, match="diverge") as caught:
        tl.solve(perceptron(tl.rules.AdaTron(6.0)), until=1e4)
    partial = caught.value.partial
    assert 0.9 * caught.value.time < partial.time[-1] < caught.value.time < 1e4
    assert np.isfinite(partial.Q).all()
    assert "diverge" in partial.stopped


def test_a_collapsing_flow_raises():
    with pytest.raises(tl.FlowError, match="collapsed"):
        tl.solve(perceptron(tl.rules.AdaTron(weight_decay=1.0)), until=1e4)


def test_a_random_start_gives_the_theory_the_simulations_draws():
    problem = perceptron(tl.rules.Hebb()).replace({"start": tl.RandomStart()})
    arguments = {"until": 2, "size": 30, "runs": 3, "rng": 8}
    theory, runs = tl.solve(problem, **arguments), tl.simulate(problem, **arguments)
    assert (theory.time == runs.time).all()
    assert theory.R.values[:, 0] == pytest.approx(runs.R.values[:, 0], abs=1e-14)
    with pytest.raises(tl.InputError, match="size is missing"):
        tl.solve(problem, until=2)
