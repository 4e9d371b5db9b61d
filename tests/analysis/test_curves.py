"""Fits of decay, plateaus and escape times."""

import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from problems import committee, from_zero, on_sphere, one_unit, perceptron

import tutelage as tl

TIMES = np.geomspace(0.1, 1e4, 201)


def curve(values, times=TIMES):
    return xr.DataArray(values, {"time": times})


@given(
    st.sampled_from([0.0, 0.01, 0.3]),
    st.floats(0.2, 2),
    st.floats(2, 500),
    st.sampled_from([1, -1]),
)
def test_both_laws_are_recovered(limit, exponent, time_constant, sign):
    power = tl.fit_decay(curve(limit + sign * (TIMES / 3) ** -exponent))
    assert power.law == "power"
    assert [power.exponent, power.time_constant] == pytest.approx([exponent, 3], rel=2e-3)
    assert power.limit == pytest.approx(limit, abs=1e-4)
    exponential = tl.fit_decay(curve(limit + sign * 0.2 * np.exp(-TIMES / time_constant)))
    assert exponential.law == "exponential"
    assert exponential.time_constant == pytest.approx(time_constant, rel=1e-4)
    assert exponential.limit == pytest.approx(limit, abs=1e-9)


@pytest.mark.parametrize(
    ("rule", "exponent"),
    [
        (tl.rules.Hebb(), 1 / 2),
        (tl.rules.Rosenblatt(), 1 / 3),
        (tl.rules.AdaTron(), 1),
        (tl.rules.ARHebb(10, 0.04), 1 / 8),
    ],
)
def test_the_perceptrons_exponents(rule, exponent):
    fit = tl.fit_decay(tl.solve(perceptron(rule), until=1e20 if exponent < 0.2 else 1e9))
    assert (fit.law, fit.limit) == ("power", 0)
    assert fit.exponent == pytest.approx(exponent, rel=0.01)
    assert fit.quality > 0.99


def test_the_bit_generators_laws():
    teacher = tl.BitGenerator.from_x(0.6, -0.3)
    natural = tl.fit_decay(tl.solve(from_zero(teacher), until=1e4))
    ordinary = tl.fit_decay(tl.solve(from_zero(teacher, descent="ordinary"), until=1e6))
    assert (natural.law, ordinary.law) == ("exponential", "power")
    assert [natural.limit, ordinary.limit] == pytest.approx([0.254545] * 2, abs=1e-6)
    assert natural.time_constant == pytest.approx(1 / 0.3, rel=0.01)
    assert [ordinary.exponent, ordinary.time_constant] == pytest.approx([1, 0.25], rel=0.01)


def test_runs_are_fitted_through_their_noise():
    runs = tl.simulate(perceptron(tl.rules.Hebb()), until=3e3, size=200, runs=16, rng=0)
    fit = tl.fit_decay(runs)
    # One run's error scatters by 1/√(2N) of itself, and the window is 3.5 in ln α.
    assert fit.law == "power"
    assert fit.exponent == pytest.approx(0.5, abs=5 / math.sqrt(2 * 200 * 16) / 3.5)


@pytest.mark.parametrize(
    "values",
    [
        0.3 + 0.1 * np.sin(TIMES / 300),
        np.full(len(TIMES), 0.3),
        1 - TIMES / 2e4,
        1 - np.log(TIMES) / 20,
        0.5 - 0.3 * (TIMES > 3000) + 1 / TIMES,
        np.random.default_rng(0).random(len(TIMES)),
        np.where(TIMES < 100, 1 / TIMES, np.nan),
    ],
    ids=["waves", "constant", "straight", "logarithm", "step", "noise", "diverged"],
)
def test_a_fit_that_does_not_fit_says_so(values):
    fit = tl.fit_decay(curve(values))
    assert fit.law == "none"
    assert np.isnan([fit.limit, fit.exponent, fit.time_constant]).all()
    assert "no law fits" in tl.summary(fit)


def test_one_run_needs_its_law_and_limit():
    run = tl.simulate(perceptron(tl.rules.Hebb()), until=1e3, size=100, rng=0)
    with pytest.raises(tl.InputError, match="several runs"):
        tl.fit_decay(run)
    fit = tl.fit_decay(run, law="power", limit=0)
    assert fit.exponent == pytest.approx(0.5, abs=5 / math.sqrt(2 * 100) / 3.5)


@pytest.mark.parametrize("times", [np.geomspace(1, 1e4, 500), np.linspace(0, 270, 541)])
def test_an_exponential_after_a_long_plateau_is_fitted(times):
    fit = tl.fit_decay(curve(0.2 + 0.01 * (1 - np.tanh((times - 200) / 4)), times))
    assert (fit.law, fit.time_constant) == ("exponential", pytest.approx(2, rel=1e-2))


def test_a_window_a_limit_and_a_law_can_be_given():
    values = curve(np.where(TIMES < 100, TIMES**-0.5, 10 / TIMES))
    early = tl.fit_decay(values, window=(1, 90), limit=0)
    assert [early.exponent, tl.fit_decay(values).exponent] == pytest.approx([0.5, 1])
    assert 1 <= early.window_start < early.window_end <= 90
    assert tl.fit_decay(values, law="exponential").law == "none"


def soft_committee(start):
    return committee(tl.rules.SGD(1.0), "erf", 2, 2, start, weights=1.0)


def test_the_plateau_is_the_fixed_point_and_a_plain_decay_has_none():
    problem = soft_committee(tl.Overlaps(1.0, 1e-6))
    found = tl.plateaus(theory := tl.solve(problem, until=2e3))
    assert found.level.item() == pytest.approx(tl.fixed_points(problem).error[1].item(), rel=5e-3)
    assert 4 * found.start < found.end < tl.escape_times(theory, 1e-3).escape_time
    for rule in (tl.rules.Hebb(), tl.rules.ARHebb(10, 0.3), tl.rules.ARHebb(6, 0.015)):
        assert not tl.plateaus(tl.solve(perceptron(rule), until=1e9)).sizes["plateau"]


def test_the_thesiss_plateau():
    theory = tl.solve(from_zero(tl.BitGenerator.from_x(-0.85, -0.99), horizon=2), until=2e3)
    found = tl.plateaus(theory)
    assert found.level.item() - theory.error[-1] == pytest.approx(2.28e-3, rel=0.01)
    assert found.start < 20 < 200 < found.end


def test_escape_times_are_interpolated_and_the_rest_are_marked():
    rows = [np.exp(-TIMES / 40), 0.5 + 0 * TIMES, np.where(TIMES < 5, 1, np.nan), 0 * TIMES]
    found = tl.escape_times(xr.DataArray(rows, {"run": range(4), "time": TIMES}), below=0.01)
    assert found.status.values.tolist() == ["escaped", "never", "lost", "escaped"]
    np.testing.assert_allclose(found.escape_time, [40 * math.log(100), np.nan, np.nan, 0.1])
    assert found.escaped.values.tolist() == [True, False, False, True]


def test_the_escape_time_grows_by_the_logarithm_of_the_size():
    problem, sizes = soft_committee(tl.RandomStart()), [10**8, 10**12]
    theory = tl.sweep(tl.solve, problem, {"size": sizes}, until=1e3, runs=4, rng=0, workers=1)
    delay = tl.escape_times(theory, below=1e-3).escape_time.diff("size")
    rate = tl.fixed_points(problem).eigenvalues[1, 0].real.item()
    # The same draws give a splitting that is √10⁴ times smaller.
    np.testing.assert_allclose(delay, math.log(100) / rate, rtol=0.03)


@pytest.mark.parametrize("rate", [1 / 12, lambda time: 1 / 12], ids=["constant", "schedule"])
def test_a_theorys_escape_does_not_depend_on_the_recorded_times(rate):
    problem = on_sphere(one_unit(tl.rules.SGD(rate), "square", R=1e-9))
    for times in ({"until": 1000}, {"times": [0, 100, 200]}):
        found = tl.escape_times(tl.solve(problem, **times), 0.5)
        assert found.escape_time == pytest.approx(124.34, abs=0.005)
    swept = tl.sweep(tl.solve, problem, {"start.R": [1e-3, 1e-9]}, until=1000, workers=1)
    assert tl.escape_times(swept, 0.5).escape_time[1] == pytest.approx(124.34, abs=0.005)


def test_a_theory_that_cannot_be_solved_again_states_its_doubt():
    theory = tl.solve(on_sphere(one_unit(tl.rules.SGD(1 / 12), "square", R=1e-9)), 1000)
    theory["error"] *= 2  # no longer the curve of its problem
    found = tl.escape_times(theory, 1.0)
    assert 0.01 < abs(found.escape_time - 124.34) < found.escape_time_uncertainty < 8


def test_each_run_of_a_committee_has_one_plateau_and_a_plain_decay_has_none():
    runs = tl.simulate(soft_committee(tl.RandomStart()), until=400, size=1000, runs=8, rng=0)
    assert tl.plateaus(runs).level.values == pytest.approx(np.full((8, 1), 0.011), rel=0.15)
    runs = tl.simulate(one_unit(tl.rules.SGD(0.1), "linear"), until=100, size=100, runs=40, rng=0)
    assert not tl.plateaus(runs).sizes["plateau"]


@pytest.mark.parametrize(
    "problem",
    [perceptron(tl.rules.ARHebb(6, 0.015)), one_unit(tl.rules.SGD(0.5), "relu", noise=0.3)],
    ids=["spiral", "two rates"],
)
def test_a_curve_at_rest_has_the_law_of_its_slowest_mode(problem):
    fit, points = tl.fit_decay(tl.solve(problem, 1e5)), tl.fixed_points(problem)
    rest = points.isel(point=abs(points.error - fit.limit).argmin("point"))
    assert (fit.law, fit.limit) == ("exponential", pytest.approx(rest.error.item(), rel=1e-7))
    assert fit.time_constant == pytest.approx(-1 / rest.eigenvalues.values[0].real, rel=0.01)


def test_runs_at_rest_have_their_law():
    problem = one_unit(tl.rules.SGD(0.3), "linear", noise=0.5)
    fit = tl.fit_decay(tl.simulate(problem, 1000, size=300, runs=16, rng=0))
    assert fit.time_constant == pytest.approx(1 / (0.6 - 0.3**2), rel=0.05)
    assert fit.limit == pytest.approx(0.25 * 0.3 * 0.5**2 / 1.7, rel=0.02)
