"""The exact averages and the flow, for more than one unit."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import assert_agrees_with_simulation, committee, generic_overlaps
from scipy import integrate, special, stats

import tutelage as tl
from tutelage._numerics.orthants import pattern_probabilities, pattern_pulls, sign_patterns

rules = tl.rules


def talk(K, M, R, rate=0.05):
    return committee(rules.ARHebb(5, rate), "sign", K, M, tl.Overlaps(1.0, R))


def one_factor_average(function):
    return integrate.quad(
        lambda z: function(z) * stats.norm.pdf(z), -9, 9, epsabs=1e-16, epsrel=1e-13
    )[0]


@pytest.mark.parametrize("count", [4, 7, 16])
def test_sign_patterns_match_a_one_factor_model(count):
    # Given the one factor that they share, the fields are independent.
    loadings = np.random.default_rng(count).uniform(-0.95, 0.95, count)
    own = np.sqrt(1 - loadings**2)
    units = np.column_stack([loadings, np.diag(own)])
    chances, pulls = pattern_probabilities(units[None])[0], pattern_pulls(units)
    for pattern in (0, 5, 2**count - 3):
        gains = sign_patterns(count)[:, pattern] * loadings / own

        def given_factor(z, gains=gains):
            return special.ndtr(gains * z).prod()

        assert chances[pattern] == pytest.approx(one_factor_average(given_factor), abs=1e-14)
        with_factor = one_factor_average(lambda z: z * given_factor(z))
        assert loadings @ pulls[:, pattern] == pytest.approx(with_factor, abs=1e-14)


@pytest.mark.parametrize(
    ("activation", "units", "feedback"),
    [("sign", 8, "hidden_instance"), ("sign", 8, "average_error"), ("erf", 4, "hidden_instance")],
)
def test_the_largest_exact_committees_agree_with_simulation(activation, units, feedback):
    rule = rules.ARHebb(3, 0.3, feedback=feedback)
    problem = committee(rule, activation, units, units, generic_overlaps(units, units))
    drift, time = tl.drift(problem), 1e-3
    assert drift.method == "exact"
    runs = tl.simulate(problem, times=[0, time], size=3 * 10**7, runs=100, rng=0)
    for name in ("Q", "R"):
        rates = runs[name].diff("time").squeeze("time") / time
        standard_error = rates.std("run", ddof=1) / 10
        assert (abs(rates.mean("run") - drift[f"d{name}"]) < 5 * standard_error).all()
        assert (abs(rates.mean("run") - 1.1 * drift[f"d{name}"]) > 5 * standard_error).any()


def test_the_symmetric_plateau_lasts_as_long_as_the_start_is_symmetric():
    for R, log_time in [(0.3, 3.0), (0.1, 4.4), (0.03, 6.7), (0.01, 8.6)]:
        before, after = tl.solve(
            talk(2, 2, R), times=10 ** (log_time + np.array([-0.06, 0.06]))
        ).error
        assert before > 0.14 > after
    forever = tl.solve(talk(2, 2, 0.0), times=[1e30]).isel(time=-1)
    assert forever.error == pytest.approx(0.16824023, abs=1e-7)  # the fixed point at Q = ∞
    assert np.ptp(forever.R.values) == 0
    trapped = tl.solve(talk(2, 2, 0.01, rate=0.04), times=[1e12])
    assert trapped.error.item() == pytest.approx(0.395, abs=1e-3)


def test_unrealizable_and_overrealizable_students_reach_their_limits():
    fewer = tl.solve(talk(1, 2, [[0.1, 0.0]]), times=[1e12]).error.item()
    assert fewer == pytest.approx((2 - np.sqrt(2)) / 4, abs=1e-6)
    more = tl.solve(talk(2, 1, [[0.1], [0.0]]), times=[1e8, 1e12, 1e24]).error.values
    excess = more - (np.sqrt(2) - 1) ** 2 / 4
    assert excess[0] > excess[1] > excess[2] > 0
    assert excess[2] < 1e-4


@pytest.mark.parametrize("activation", ["erf", "relu"])
def test_symmetric_and_identical_units_stay_so(activation):
    for start in (tl.Overlaps(1.0, 0.0), tl.Overlaps([[0.3] * 2] * 2, [[0.2, 0.1]] * 2)):
        theory = tl.solve(committee(rules.SGD(0.5), activation, 2, 2, start, 1.0), times=[1e5])
        assert (theory.R[0, 0] == theory.R[0, 1]).all()
        assert theory.error > 1e-3
    assert np.ptp(theory.Q.values) == 0


def test_identical_sign_units_act_as_one():
    three = committee(rules.ARHebb(4, 0.1), "sign", 3, 1, tl.Overlaps(np.ones((3, 3)), [[0.2]] * 3))
    one = committee(rules.ARHebb(4, 0.1), "sign", 1, 1, tl.Overlaps(1.0, 0.2))
    errors = [
        tl.solve(problem, times=[10, 1e10]).error.values
        for problem in (three.replace({"student.output_weights": 1 / 3}), one)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-7)


def test_a_plateau_grows_with_the_logarithm_of_a_tiny_asymmetry():
    def escape(R):
        problem = committee(rules.SGD(0.5), "erf", 2, 2, tl.Overlaps(1.0, R), 1.0)
        theory = tl.solve(problem, times=np.arange(100, 1200.0))
        return np.interp(-0.003, -theory.error, theory.time)

    # Each decade takes the same time, also below the integrator's usual tolerance.
    assert escape(1e-12) - escape(1e-11) == pytest.approx(escape(1e-9) - escape(1e-8), rel=0.01)


@pytest.mark.parametrize(
    "problem",
    [
        committee(rules.SGD(0.5), "erf", 2, 2, tl.Overlaps(1.0, 1.0)),
        committee(rules.SGD(0.5), "relu", 3, 3, tl.Overlaps(1.0, 1.0)),
        committee(rules.SGD(0.5), "linear", 2, 2, tl.Overlaps(1.0, 1.0)),
    ],
)
def test_perfect_learning_is_kept(problem):
    theory = tl.solve(problem, until=1e6)
    assert ((theory.error >= 0) & (theory.error < 1e-13)).all()


def test_the_relu_noise_term_matches_quadrature_in_the_plane():
    # With all vectors in one plane, the four-field average is an integral over one angle.
    angles, c = np.array([0.1, 1.3, 0.4, 1.0, 2.9]), np.array([1.0, 0.7, -0.5, -0.9, -0.3])
    C = np.cos(angles[:, None] - angles)
    start = tl.Overlaps(C[2:, 2:], C[2:, :2], C[:2, :2])
    networks = tl.Committee(2, "relu", c[:2]), tl.Committee(3, "relu", -c[2:])
    one, two = (
        tl.drift(tl.Problem(*networks, rules.SGD(rate), start)).dQ.values for rate in (1, 2)
    )
    edges = np.concatenate([angles + np.pi / 2, angles + 3 * np.pi / 2]) % (2 * np.pi)
    for k, j in itertools.product(range(3), repeat=2):

        def integrand(phi, k=k, j=j):
            z = np.cos(phi - angles)
            return (z[2 + k] > 0) * (z[2 + j] > 0) * (c @ np.maximum(z, 0)) ** 2 / np.pi

        expected = c[2 + k] * c[2 + j] * integrate.quad(integrand, 0, 2 * np.pi, points=edges)[0]
        assert (two - 2 * one)[k, j] / 2 == pytest.approx(expected, abs=1e-7)


def test_a_linear_student_follows_its_closed_form_and_diverges_past_its_critical_rate():
    problem = committee(rules.SGD(0.7), "linear", 1, 1, tl.Overlaps(2.0, 0.3), noise=0.4)
    theory, floor = tl.solve(problem, until=30), 0.7 * 0.16 / 1.3
    expected = floor + (2.4 - floor) * np.exp(-0.7 * 1.3 * theory.time)
    assert 4 * theory.error.values == pytest.approx(expected.values, rel=1e-8)
    with pytest.raises(tl.FlowError, match="diverge"):
        tl.solve(problem.replace({"rule.learning_rate": 2.5}), until=1e3)


def test_a_singular_teacher_is_allowed():
    start = tl.Overlaps(1.0, [[0.1, 0.1, 0.0], [0.0, 0.0, 0.2]], [[1, 1, 0], [1, 1, 0], [0, 0, 2]])
    assert_agrees_with_simulation(committee(rules.SGD(1.0), "erf", 2, 3, start))


def test_a_hard_sign_committee_has_an_exact_theory_under_ar_hebb():
    hard = tl.Committee(3, output="sign")
    problem = tl.Problem(hard, hard, rules.ARHebb(3, 0.2), generic_overlaps(3, 3))
    assert tl.drift(problem).method == "exact"
    assert_agrees_with_simulation(problem)


@given(
    st.sampled_from(["sign", "erf", "relu", "linear"]),
    st.sampled_from([(2, 2), (2, 1), (3, 2)]),
    st.floats(-2.5, 0),
    st.floats(-3, 3),
    st.sampled_from([0.0, 0.1]),
    st.integers(0, 1000),
)
def test_the_flow_keeps_the_overlaps_possible(activation, units, log_rate, log_norm, decay, seed):
    start, norm = generic_overlaps(*units, seed), 10**log_norm
    start = tl.Overlaps(norm**2 * np.array(start.Q), norm * np.array(start.R), start.T)
    rule = rules.SGD(10**log_rate, decay)
    if activation == "sign":
        rule = rules.ARHebb(3, 10**log_rate, weight_decay=decay)
    theory = tl.solve(committee(rule, activation, *units, start), times=[0.1, 10, 1e3])
    assert (theory.error >= 0).all()
    for Q, R in zip(theory.Q.values, theory.R.values, strict=True):
        overlaps = np.block([[Q, R], [R.T, theory["T"].values]])
        norms = np.sqrt(overlaps.diagonal())
        assert np.linalg.eigvalsh(overlaps / np.outer(norms, norms))[0] > -1e-13


@pytest.mark.parametrize("activation", ["erf", "relu", "linear"])
def test_a_student_that_decay_wipes_out_is_followed_to_the_end(activation):
    problem = committee(rules.SGD(0.5, 1.0, 0.3), activation, 2, 1, generic_overlaps(2, 1))
    last = tl.solve(problem, times=[1e6])
    silent = tl.drift(problem.replace({"student.output_weights": 0}))
    assert last.error.item() == pytest.approx(silent.error.item(), rel=1e-9)
    assert abs(last.Q).max() < 1e-12


def test_a_superfluous_relu_unit_does_not_stall_the_flow():
    problem = committee(rules.SGD(0.13), "relu", 3, 2, tl.Overlaps(1e-4, 1e-3))
    assert tl.solve(problem, until=1e8).error[-1] < 1e-12
