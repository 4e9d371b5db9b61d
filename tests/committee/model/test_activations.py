"""Users' activations, and the square."""

import math

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import assert_agrees_with_simulation, committee, generic_overlaps, matrices
from scipy.integrate import quad

import tutelage as tl
from tutelage._committee.averages.error import error_of_overlaps
from tutelage._committee.model.activations import ACTIVATIONS
from tutelage._numerics.gaussian_pairs import mean_products


@tl.activation(derivative=lambda x: 1 / (1 + math.exp(-x)))
def softplus(x):
    return math.log1p(math.exp(x))


@tl.activation
def clipped(x, low=-0.5, high=1.3):
    return min(max(x, low), high), low < x < high


def errors(teacher, student, overlaps):
    problem = tl.Problem(teacher, student, tl.rules.Hebb(), tl.RandomStart())
    return error_of_overlaps(problem, overlaps[None], student.readout[None])[0]


CLOSED_FORMS = {
    ("sign", "sign"): lambda a, b, angle: 1 - 2 * angle / math.pi,
    ("relu", "relu"): lambda a, b, angle: (
        a * b * (math.sin(angle) + (math.pi - angle) * math.cos(angle)) / (2 * math.pi)
    ),
    ("erf", "erf"): lambda a, b, angle: (
        2 / math.pi * math.asin(a * b * math.cos(angle) / math.hypot(1, a) / math.hypot(1, b))
    ),
    ("square", "square"): lambda a, b, angle: (a * b) ** 2 * (2 + math.cos(2 * angle)),
    ("relu", "sign"): lambda a, b, angle: a * math.cos(angle) / math.sqrt(2 * math.pi),
}
SIZES = st.floats(-2, 3).map(lambda power: 10**power)
SMALL = st.floats(-7, 0.2).map(lambda power: 10**power)


@pytest.mark.parametrize("pair", CLOSED_FORMS, ids="-".join)
@given(SIZES, SIZES, SMALL | SMALL.map(lambda angle: math.pi - angle) | st.just(0.0))
def test_the_quadrature_meets_closed_forms_at_any_size_and_angle(pair, a, b, angle):
    g, h = (ACTIVATIONS[name].piecewise for name in pair)
    angles = (np.full((1, 1, 1), f(angle)) for f in (math.cos, math.sin))
    product = mean_products(g, h, np.array([[a]]), np.array([[b]]), *angles).item()
    sizes = [CLOSED_FORMS[name, name](x, x, 0) for name, x in zip(pair, (a, b), strict=True)]
    assert abs(product - CLOSED_FORMS[pair](a, b, angle)) < 1e-9 * math.sqrt(math.prod(sizes))


def test_kinks_away_from_zero_are_found_and_integrated():
    assert tl.Committee(1, clipped).g.edges == (-0.5, 1.3)
    assert tl.Committee(1, softplus).g.edges == ()
    # Parallel fields leave one dimension, which SciPy can integrate.
    g, overlaps = plain.OWN_ACTIVATIONS["clipped"][0], np.array([[1, 2.0], [2, 4]])
    density = lambda z: (g(z) - g(2 * z)) ** 2 * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)  # noqa: E731
    expected = quad(density, -9, 9, points=[-0.5, -0.25, 0.65, 1.3], epsabs=1e-13)[0] / 4
    unit = tl.Committee(1, clipped)
    assert errors(unit, unit, overlaps) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("teacher", [softplus, clipped, "tanh", "sign"], ids=str)
def test_the_error_agrees_with_sampling(teacher):
    start = generic_overlaps(3, 2)
    problem = committee(tl.rules.Hebb(), clipped, 3, 2, start)
    problem = problem.replace({"teacher.activation": teacher})
    Q, R, T = matrices(problem)
    expected, spread = plain.sampled_error(problem, Q, R, T)
    error = errors(problem.teacher, problem.student, np.block([[T, R.T], [R, Q]]))
    assert abs(error - expected) < 4 * spread


def test_a_users_activation_learns_as_its_theory_says_and_is_stored_without_its_code(tmp_path):
    problem = committee(tl.rules.SGD(0.7), clipped, 1, 1, tl.Overlaps(1.5, 0.2))
    assert_agrees_with_simulation(problem)
    runs = tl.simulate(problem, until=1, size=50, rng=0, inputs="binary")
    tl.save(runs, tmp_path / "runs.nc")
    stored = tl.load(tmp_path / "runs.nc")
    assert (
        "def clipped" in tl.provenance(stored)["problem"]["student"]["activation"]["code"]["source"]
    )
    assert "1 clipped(low = -0.5; high = 1.3) unit" in tl.summary(stored)
    assert tl.rerun(stored).equals(runs)
    assert tl.fate(problem).outcome == "learns"
    with pytest.raises(tl.InputError, match="stored code is never run"):
        tl.Problem.from_json(
            problem.to_json().replace(clipped.to_dict()["code"]["hash"], "another")
        )


def test_an_activations_parameter_has_a_dotted_name():
    unit = tl.Committee(1, clipped).replace({"activation.high": 2})
    assert unit == tl.Committee(1, clipped(high=2.0))
    assert unit.g.edges == (-0.5, 2)
    with pytest.raises(tl.InputError, match="did you mean 'high'"):
        clipped(hihg=2)


def test_square_sgd_has_the_drift_that_wicks_theorem_gives_by_hand():
    eta, Q, R = 0.05, 1.3, 0.4
    drift = tl.drift(committee(tl.rules.SGD(eta), "square", 1, 1, tl.Overlaps(Q, R)))
    noise = 3 * Q + 12 * R**2 - 6 * Q**2 - 24 * Q * R**2 + 15 * Q**3
    assert drift.method == "exact"
    assert drift.dR.item() == pytest.approx(6 * eta * R * (1 - Q))
    assert drift.dQ.item() == pytest.approx(
        4 * eta * (Q + 2 * R**2 - 3 * Q**2) + 4 * eta**2 * noise
    )


@pytest.mark.parametrize(
    ("function", "derivative", "message"),
    [
        (lambda x: math.tanh(x), lambda x: 1 - math.tanh(x), "derivative gives .* its slope is"),
        (lambda x: max(x, 0.0), lambda x: 1.0, "derivative gives 1 at -"),
        (lambda x: math.sqrt(x), lambda x: 1.0, "not a finite number at -"),
        (lambda x: x * x, None, r"returns the pair \(value, derivative\)"),
        (math.tanh, None, "wrap it in a def"),
    ],
)
def test_a_faulty_activation_is_refused_with_the_cause(function, derivative, message):
    with pytest.raises(tl.RuleError, match=message):
        tl.activation(function, derivative)


def test_where_an_activation_overflows_a_run_is_lost_and_a_start_is_refused():
    problem = committee(tl.rules.SGD(5.0), softplus, 1, 1, tl.Overlaps(1.0, 0.3))
    with pytest.warns(tl.DivergenceWarning):
        runs = tl.simulate(problem, until=100, size=100, rng=0)
    assert (runs.error.isnull() == (runs.time >= runs.diverged_at)).all()
    with pytest.raises(tl.RuleError, match="overflows"):
        tl.simulate(problem.replace({"start.Q": 1e6}), times=[0], size=100)
    with pytest.raises(tl.InputError, match=r"@tl\.activation"):
        tl.Committee(1, math.tanh)


def test_exponential_growth_is_integrated_far_into_the_tail():
    unit = tl.Committee(1, tl.activation(lambda x: (math.exp(x), math.exp(x))))
    expected = (math.exp(2) + math.exp(18) - 2 * math.exp(5 + 0.5)) / 4
    assert errors(unit, unit, np.array([[1, 0.5], [0.5, 9]])) == pytest.approx(expected, 1e-9)


def test_square_units_diverge_in_a_finite_time():
    assert (
        tl.fate(committee(tl.rules.SGD(0.5), "square", 1, 1, tl.Overlaps(1, 0.05))).outcome
        == "diverges"
    )
